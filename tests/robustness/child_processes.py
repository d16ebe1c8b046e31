"""Child processes that tests kill or limit. The fork server preloads veu, which saves a second per process."""

import multiprocessing
import os

ROUNDS = int(os.environ.get("VEU_ROUNDS", 1))
"""The multiplier of each test's iteration count. Above 1, the slow commands are tested too."""

PROCESS_CONTEXT = multiprocessing.get_context("forkserver")
PROCESS_CONTEXT.set_forkserver_preload(["veu.cli", "veu.cli.views", "veu.pipeline.mask", "pyarrow.parquet"])


def start_process(function, *arguments):
    process = PROCESS_CONTEXT.Process(target=function, args=arguments, daemon=True)
    process.start()
    return process


def wait_for_exit(process, timeout=120):
    """Return the exit code of `process`. Kill it and fail if it runs for over `timeout` seconds."""
    process.join(timeout)
    if process.is_alive():
        process.kill()
        raise AssertionError(f"still running after {timeout} s")
    return process.exitcode

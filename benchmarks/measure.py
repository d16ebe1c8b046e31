"""Measure whole processes, and create isolated environments for peer tools."""

import compileall
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

VEU = str(Path(sys.executable).with_name("veu"))


@dataclass(frozen=True, order=True)
class ProcessCost:
    seconds: float
    megabytes: float
    cpu_seconds: float


@cache
def _compile_veu() -> None:
    """Compile veu to bytecode, as pip has done for the peers. A checkout may have none."""
    compileall.compile_dir(Path(find_spec("veu").origin).parent, quiet=1)


def measure_command(*command: object) -> ProcessCost:
    """Return the time and peak RSS of `command`. A small launcher excludes this process's memory."""
    _compile_veu()
    launcher = (
        "import os, subprocess, sys, time; start = time.perf_counter();"
        "child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); _, status, usage = os.wait4(child.pid, 0);"
        "print(time.perf_counter() - start, usage.ru_maxrss, usage.ru_utime + usage.ru_stime);"
        "sys.exit(bool(status))"
    )
    process = subprocess.run(
        [sys.executable, "-c", launcher, *map(str, command)], stdout=subprocess.PIPE, check=True
    )
    seconds, peak, cpu_seconds = map(float, process.stdout.split())
    return ProcessCost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), cpu_seconds)


def measure_median_cost(run_count: int, *command: object) -> ProcessCost:
    return sorted(measure_command(*command) for _ in range(run_count))[run_count // 2]


def prepare_peer_python(name: str, *requirements: str) -> Path:
    """Return the interpreter of a cached environment with `requirements`. Peers are not veu's dependencies."""
    environment = Path(__file__).parent / ".peers" / name
    python = environment / "bin" / "python"
    if not (environment / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (environment / "ready").touch()
    return python

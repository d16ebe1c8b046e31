"""A signal or a full disk leaves a command's inputs unchanged, and no partial output that appears complete."""

import os
import shutil
import signal
from pathlib import Path
from random import Random

import pytest
import writing_commands
from child_processes import PROCESS_CONTEXT, ROUNDS, wait_for_exit

from veu.actions.generate.modelfile import GeneratorModel

SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    writing_commands.create_inputs(directory := tmp_path_factory.mktemp("inputs"))
    return directory


@pytest.fixture
def run_with_fault(inputs, monkeypatch):
    """Return a function that runs a command with an injected fault.

    It returns the exit code, the visible output files, and whether any hidden file remains.
    """
    monkeypatch.chdir(inputs)

    def run_with_fault(command, **fault):
        shutil.rmtree("out", ignore_errors=True)
        original_inputs = read_files(inputs)
        Path("out").mkdir()
        for name, content in get_existing_outputs(command).items():
            Path("out", name).parent.mkdir(exist_ok=True)
            Path("out", name).write_bytes(content)
        (
            process := PROCESS_CONTEXT.Process(
                target=writing_commands.run_command, args=[command], kwargs=fault
            )
        ).start()
        exit_code = wait_for_exit(process)
        assert {
            name: content for name, content in read_files(inputs).items() if name[:4] != "out/"
        } == original_inputs
        outputs = read_files(inputs / "out")
        visible = {name: content for name, content in outputs.items() if not name.startswith(".")}
        if visible.pop("m.model.checkpoint", None) is not None:  # A checkpoint may remain, and must load.
            GeneratorModel.load(Path("out/m.model.checkpoint"), finished=False)
        return exit_code, visible, any(name.startswith(".") for name in os.listdir("out"))  # noqa: PTH208

    return run_with_fault


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".log")
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def get_existing_outputs(command):
    """Return the files that exist before `command` runs, for it to overwrite."""
    names = (
        name for name in writing_commands.EXISTING_OUTPUTS if f"out/{name.partition('/')[0]} " in command
    )
    return {name: writing_commands.EXISTING_OUTPUTS[name] for name in names if "--overwrite" in command}


def is_complete(name, content, expected):
    """Return whether `content` is complete. Randomized outputs are compared by size or by their last bytes."""
    if name.endswith((".enc", ".key")):
        return len(content) == len(expected)
    if name in ("ids.csv", "scores.csv", "noisy.csv", "release.csv", "study.csv", "pairs.csv"):
        return content.endswith(b"\n") and content.count(b"\n") == expected.count(b"\n")
    if name.endswith((".html", ".svg")):
        return content[-8:] == expected[-8:]
    return content == expected


@pytest.mark.parametrize("command", writing_commands.COMMANDS)
def test_interrupted_command_leaves_old_or_complete_output(command, run_with_fault):
    exit_code, complete, _ = run_with_fault(command)
    assert exit_code == 0, Path("output.log").read_text()
    seconds, existing, random = (
        float(Path("seconds.log").read_text()),
        get_existing_outputs(command),
        Random(command),
    )
    assert seconds > 0

    for _ in range(ROUNDS):
        for stop_signal in (signal.SIGKILL, random.choice(SIGNALS)):
            exit_code, visible, has_hidden_files = run_with_fault(
                command, stop_signal=stop_signal, delay=random.uniform(0, seconds)
            )
            assert visible in (existing, {}) or all(
                is_complete(name, visible[name], complete[name]) for name in visible
            ), stop_signal
            if "directory" in command and visible not in (existing, {}):
                assert visible == complete
            assert exit_code != 0 or visible.keys() == complete.keys()
            assert stop_signal == signal.SIGKILL or not (has_hidden_files or (existing and not visible)), (
                stop_signal
            )

        exit_code, visible, has_hidden_files = run_with_fault(
            command, max_file_size=random.randrange(max(map(len, complete.values())) * 9 // 10)
        )
        output = Path("output.log").read_text()
        assert (exit_code, has_hidden_files) == (2, False), output
        assert any(phrase in output for phrase in ("cannot be written", "disk", "Set TMPDIR"))
        assert all(
            visible[name] == existing.get(name) or is_complete(name, visible[name], complete[name])
            for name in visible
        )
        assert visible.keys() >= existing.keys()

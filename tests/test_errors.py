import subprocess
import sys

import polars as pl
import pytest

import veu
from veu.actions.replace import Replace
from veu.errors import MissingExtraError

FAILING_COMMAND = """
from veu.actions.replace import Replace
from veu.cli import main

def fail(self, values, context):
    raise TypeError(f"cannot handle {values[0]}")

Replace.apply = fail
main()
"""


def run_failing_mask(directory, *options):
    (directory / "in.csv").write_text("cpf\n529.982.247-25\n")
    command = [sys.executable, "-c", FAILING_COMMAND, *options]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def test_internal_error_has_its_own_exit_status(tmp_path):
    result = run_failing_mask(tmp_path, "mask", "in.csv", "out.csv")
    assert result.returncode == 3
    assert 'internal error: in, column "cpf": TypeError' in result.stderr
    assert "529.982" not in result.stderr
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("options", ["--debug mask in.csv out.csv", "mask in.csv out.csv --debug"])
def test_debug_prints_frames_and_no_values(tmp_path, options):
    result = run_failing_mask(tmp_path, *options.split())
    assert result.returncode == 3
    assert "in fail\n" in result.stderr
    assert "529.982" not in result.stderr


def test_internal_error_is_not_a_veu_error(monkeypatch):
    monkeypatch.setattr(Replace, "apply", lambda self, values, context: int(values[0]))
    with pytest.raises(veu.InternalError, match="ValueError") as caught:
        veu.mask(pl.DataFrame({"cpf": ["529.982.247-25"]}))
    assert not isinstance(caught.value, veu.VeuError)
    assert "529.982" not in str(caught.value)


def test_missing_extra_hint_names_the_libraries_of_nested_extras():
    message = str(MissingExtraError.from_extra("ui", "The page"))
    assert all(f'"{name}>=' in message for name in ("fastapi", "uvicorn", "numba"))
    assert '"veu' not in message

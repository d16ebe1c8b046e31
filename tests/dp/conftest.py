import pytest
from click.testing import CliRunner

from veu.cli import app


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """A function that runs a veu command in `tmp_path` and returns its standard output."""
    monkeypatch.chdir(tmp_path)

    def run_command(arguments, stdin=None):
        result = CliRunner().invoke(app, arguments.split(), input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run_command

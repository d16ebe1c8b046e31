import os
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE_PLUGIN = Path(__file__).parents[2] / "examples/plugin"


@pytest.fixture(scope="session")
def plugin_directory(tmp_path_factory):
    """A directory into which pip has built and installed the example plugin, without network access."""
    directory = tmp_path_factory.mktemp("site-packages")
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "--target", directory, EXAMPLE_PLUGIN], check=True
    )
    return directory


@pytest.fixture
def run_python(tmp_path, plugin_directory, monkeypatch):
    """Run Python in `tmp_path`, with the example plugin and any distribution in `tmp_path` installed."""
    paths = [str(plugin_directory), str(tmp_path), os.environ.get("PYTHONPATH")]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, paths)))
    monkeypatch.chdir(tmp_path)

    def run_python(*arguments, expected_status=0):
        result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
        assert result.returncode == expected_status, result.stdout + result.stderr
        return result

    return run_python


@pytest.fixture
def run_veu(run_python):
    return lambda command, **options: run_python("-m", "veu", *command.split(), **options)

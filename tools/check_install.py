"""Install veu outside the checkout in each supported way, and run smoke tests on each installation.

    python tools/check_install.py [PYTHON ...] [--only NAME ...]

It checks the last commit, on each interpreter given. It needs uv on the PATH, the package registry, and what the
tests need: Java, PostgreSQL and MariaDB. It is too slow for `make test`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import urllib.request
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests/databases"))
import servers  # noqa: E402

SPARK_SCRIPT = """
import os, sys, veu.spark
from pyspark.sql import SparkSession
os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
    df = spark.read.csv("customers.csv", header=True)
    assert not {row.cpf for row in df.collect()} & {row.cpf for row in veu.spark.mask(df).collect()}
"""


class SmokeTestError(Exception):
    """A command or a smoke test failed."""

    pass


def run_command(*command: object, directory: Path = ROOT) -> str:
    """Run `command` in `directory` and return its stdout. Raise `SmokeTestError` with its stderr if it fails."""
    process = subprocess.run(list(map(str, command)), cwd=directory, capture_output=True, text=True)
    if process.returncode:
        raise SmokeTestError(process.stderr)
    return process.stdout


class Installation:
    """A new virtual environment, with a copy of the examples as its working directory."""

    def __init__(
        self, root: Path, python: str, requirement: str, databases: dict[str, servers.Server]
    ) -> None:
        self.bin_directory, self.directory, self.databases = root / "venv/bin", root / "work", databases
        shutil.copytree(ROOT / "examples", self.directory)
        run_command("uv", "venv", "--no-project", "--python", python, root / "venv", directory=root)
        run_command(
            "uv", "pip", "install", "--python", self.bin_directory / "python", requirement, directory=root
        )

    def run_veu(self, command: str) -> str:
        return run_command(self.bin_directory / "veu", *command.split(), directory=self.directory)

    def check_core(self) -> None:
        for name in ("safe.csv", "safe.parquet", "safe.xlsx", "safe.jsonl"):
            self.run_veu(f"mask customers.csv {name}")
        assert "529.982.247-25" in (self.directory / "customers.csv").read_text("utf-8")
        assert "529.982.247-25" not in (self.directory / "safe.csv").read_text("utf-8")
        self.run_veu("mask deliveries.csv korean.csv --report report.html")
        self.run_veu("audit safe.csv --original customers.csv")

    def check_train(self) -> None:
        (classes := self.directory / "classes").mkdir(exist_ok=True)
        rows = [line.split(",") for line in (self.directory / "hospital.csv").read_text("utf-8").splitlines()]
        for name, index in (("person_name", 1), ("code", 2)):
            (classes / f"{name}.txt").write_text("\n".join(row[index] for row in rows), "utf-8")
        self.run_veu("detector train classes forest.npz --method digram-forest")

    def check_database(self, engine: str) -> None:
        server = self.databases[engine]
        source, copy = server.create_database(), server.create_database()
        rows = "CREATE TABLE people (email varchar(80)); INSERT INTO people VALUES ('ana@gmail.com');"
        servers.run_client(server.build_client_command(source), rows)
        self.run_veu(f"mask {server.build_url(source)} {server.build_url(copy)}")
        assert "@example" in servers.run_client(
            server.build_client_command(copy), "SELECT email FROM people;"
        )

    def check_link(self) -> None:
        mapping = "--map name=given_name+surname --map birth_date=born --map mother_name=mother"
        self.run_veu(f"link run hospital.csv registry.csv pairs.csv --id id {mapping}")
        assert len((self.directory / "pairs.csv").read_text().splitlines()) > 70

    def check_dp(self) -> None:
        self.run_veu("dp query hospital.csv count --person id --epsilon 1")

    def check_generator(self) -> None:
        self.run_veu(
            "generator train deliveries.csv names.model --column recipient --steps 200 --rounds 0 --pool 1000"
        )
        assert len(self.run_veu("generator sample names.model -n 5").splitlines()) == 5

    def check_ui(self) -> None:
        command = [self.bin_directory / "veu", "ui", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
            try:
                if not (url := server.stdout.readline().strip()):
                    raise SmokeTestError(server.stderr.read())
                handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
                with urllib.request.build_opener(*handlers).open(url, timeout=60) as page:
                    assert b"<html" in page.read()
            finally:
                server.terminate()

    def check_spark(self) -> None:
        run_command(self.bin_directory / "python", "-c", SPARK_SCRIPT, directory=self.directory)

    def get_smoke_test(self, extra: str) -> Callable[[], None]:
        """Return the smoke test of `extra`."""
        return (
            partial(self.check_database, extra)
            if extra in self.databases
            else getattr(self, f"check_{extra}")
        )

    def check_missing_extra(self, extra: str) -> None:
        """Raise `SmokeTestError` unless the smoke test of `extra` fails with that extra's install command."""
        try:
            self.get_smoke_test(extra)()
        except SmokeTestError as error:
            if f'pip install ".[{extra}]"' not in str(error):
                raise
        else:
            raise SmokeTestError("The feature ran although its extra is not installed.")


def build_wheel(directory: Path) -> Path:
    """Build the last commit's wheel in `directory` and return its path. Exit if it lacks a file of src/."""
    run_command("git", "clone", "--quiet", ROOT, clone := directory / "clone")
    run_command("uv", "build", "--out-dir", directory, directory=clone)
    (wheel,) = directory.glob("*.whl")
    sources = {
        name.removeprefix("src/")
        for name in run_command("git", "ls-files", "src", directory=clone).splitlines()
    }
    with zipfile.ZipFile(wheel) as archive:
        if missing := sources - set(archive.namelist()):
            sys.exit(f"The wheel lacks {', '.join(sorted(missing))}")
    print(f"{wheel.name}: {wheel.stat().st_size / 1e6:.1f} MB, with all {len(sources)} files of src/")
    return wheel


def check_installation(installation: Installation, name: str, extras: list[str]) -> None:
    """Run the smoke tests that apply to the installation variant `name`."""
    if name in ("wheel", "git", "all"):
        installation.check_core()
    for extra in extras:
        if name == "wheel":
            installation.check_missing_extra(extra)
        elif name in (extra, "all"):
            installation.get_smoke_test(extra)()


def main() -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [name for name in project["optional-dependencies"] if name != "all"]
    names = ["wheel", "git", *extras, "all"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable])
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    arguments, failure_count = parser.parse_args(), 0
    os.environ.pop("PYTHONPATH", None)
    os.environ["UV_PYTHON_DOWNLOADS"] = "never"
    with ExitStack() as stack:
        temporary_directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        wheel = build_wheel(temporary_directory)
        databases = {
            "postgres": stack.enter_context(servers.start_postgres()),
            "mysql": stack.enter_context(servers.start_mysql()),
        }
        requirements = {"wheel": str(wheel), "git": f"git+{(temporary_directory / 'clone').as_uri()}"}
        for python in arguments.pythons:
            for name in arguments.only:
                with tempfile.TemporaryDirectory() as root:
                    try:
                        requirement = requirements.get(name, f"{wheel}[{name}]")
                        check_installation(
                            Installation(Path(root), python, requirement, databases), name, extras
                        )
                        outcome = "ok"
                    except (SmokeTestError, AssertionError) as error:
                        outcome, failure_count = (
                            f"FAILED\n{repr(error) if not str(error) else str(error)[-2000:]}",
                            failure_count + 1,
                        )
                print(f"{run_command(python, '-V').strip()}, {name}: {outcome}", flush=True)
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()

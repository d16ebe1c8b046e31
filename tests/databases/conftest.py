"""One temporary server for each engine, and new databases on it for each test."""

import importlib.util
import os
import sqlite3
import sys
import tomllib
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from veu import Plan
from veu.pipeline.mask import open_mask_job
from veu.planning.binding import scan_source

sys.path.insert(0, str(Path(__file__).parent))
import servers


@dataclass
class ServerDatabase:
    server: servers.Postgres | servers.MySQL
    name: str

    @property
    def url(self):
        return self.server.build_url(self.name)

    def execute(self, script, *, admin=False):
        """Execute `script` and return the result rows as lines of tab-separated cells."""
        return servers.run_client(
            self.server.build_client_command(self.name, admin=admin), script
        ).splitlines()

    def dump_sql(self, *, include_rows=True):
        lines = (
            servers.run_client(self.server.build_dump_command(self.name, include_rows=include_rows))
            .replace(self.name, "NAME")
            .splitlines()
        )
        return "\n".join(line for line in lines if "restrict " not in line)

    def create_sibling(self):
        return ServerDatabase(self.server, self.server.create_database())

    def is_empty(self):
        return "CREATE " not in self.dump_sql(include_rows=False)


@dataclass
class SqliteDatabase:
    path: Path

    @property
    def url(self):
        return str(self.path)

    def execute(self, script, *, admin=False):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            connection.execute("PRAGMA foreign_keys = ON")
            if script.startswith(("SELECT", "PRAGMA")):
                cells = connection.execute(script)
                return ["\t".join("" if cell is None else str(cell) for cell in row) for row in cells]
            connection.executescript(script)
            return []

    def dump_sql(self, *, include_rows=True):
        definitions = self.execute("SELECT sql FROM sqlite_master ORDER BY name")
        return "\n".join(definitions) + self.path.read_bytes().decode(errors="replace") * include_rows

    def create_sibling(self):
        return SqliteDatabase(self.path.with_name(f"copy-of-{self.path.name}"))

    def is_empty(self):
        return not self.path.exists()


def _start_server(driver, start, *settings):
    with ExitStack() as stack:
        try:
            if not importlib.util.find_spec(driver):
                raise servers.NotInstalledError(f"{driver} is not installed")
            yield stack.enter_context(start(*settings))
        except servers.NotInstalledError as reason:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


@pytest.fixture(scope="session")
def postgres_server():
    yield from _start_server("psycopg", servers.start_postgres, "fsync=off")


@pytest.fixture(scope="session")
def mysql_server():
    yield from _start_server(
        "pymysql", servers.start_mysql, "innodb-flush-log-at-trx-commit=0", "innodb-file-per-table=0"
    )


@pytest.fixture
def pgbouncer(postgres_server, request):
    """A pooler in front of `postgres_server`. An indirect parameter is its pool mode."""
    yield from _start_server(
        "psycopg", servers.start_pgbouncer, postgres_server, getattr(request, "param", "transaction")
    )


@pytest.fixture
def postgres(postgres_server):
    yield ServerDatabase(postgres_server, postgres_server.create_database())
    # Files are cheap to delete before the kernel has flushed them, so drop the databases now.
    query = "SELECT 'DROP DATABASE ' || datname || ' (FORCE)' FROM pg_database WHERE datname ~ '^db' \\gexec"
    servers.run_client(postgres_server.build_client_command("postgres", admin=True), query)


@pytest.fixture
def mysql(mysql_server):
    return ServerDatabase(mysql_server, mysql_server.create_database())


@pytest.fixture
def sqlite(tmp_path):
    return SqliteDatabase(tmp_path / "source.db")


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def source(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def build_plan():
    """Return a function that scans a database and overrides rules. `None` excludes a table's rows."""

    scan_to_toml = cache(lambda url: scan_source(url).plan.to_toml())

    def build_plan(source, **changes):
        document = tomllib.loads(scan_to_toml(source.url))
        for table, rules in changes.items():
            columns = document["tables"][table]["columns"]
            document["tables"][table] = {"rows": False} if rules is None else {"columns": columns | rules}
        return Plan.from_dict(document)

    return build_plan


@pytest.fixture
def mask(key):
    """Return a function that masks a database into a new one or `destination`, and sets `copy.notes`."""

    def mask(source, plan=None, destination=None, *, overwrite=False, progress=lambda *_: None):
        copy = source.create_sibling() if destination is None else destination
        with open_mask_job(getattr(source, "url", source), plan, key) as job:
            result = job.mask(getattr(copy, "url", copy), overwrite=overwrite, progress=progress)
        if hasattr(copy, "url"):
            copy.notes = "\n".join(result.skipped)
        return copy

    return mask

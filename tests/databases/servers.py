"""Temporary PostgreSQL, MariaDB, MySQL and PgBouncer servers on loopback, for the tests and the benchmark.

The `mysqld` that VEU_MYSQLD names is used instead of MariaDB.
"""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

USER, PASSWORD = "app", "pa55:w@rd/Zq"
"""The owner of every database, a role without superuser rights."""
_database_ids = itertools.count(1)


class NotInstalledError(Exception):
    pass


@dataclass(frozen=True)
class Server:
    port: int
    directory: Path
    bin_directory: Path

    scheme = ""

    @property
    def log(self) -> str:
        return (self.directory / "log").read_text(errors="replace")

    def build_url(self, database: str, user: str = USER) -> str:
        return f"{self.scheme}://{user}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{database}"


class Postgres(Server):
    scheme = "postgresql"

    def build_command(self, program: str, user: str = "postgres") -> list[str]:
        """Return the command line of `program`, which connects through the Unix socket without a password."""
        return [
            str(self.bin_directory / program),
            f"--host={self.directory}",
            f"--port={self.port}",
            f"--username={user}",
        ]

    def build_client_command(self, database: str, *, admin: bool = False) -> list[str]:
        return [
            *self.build_command("psql", "postgres" if admin else USER),
            "-XqAtF\t",
            "-vON_ERROR_STOP=1",
            database,
        ]

    def build_dump_command(self, database: str, *, include_rows: bool = True) -> list[str]:
        return [
            *self.build_command("pg_dump"),
            "--no-owner",
            "--no-privileges",
            *["--schema-only"] * (not include_rows),
            database,
        ]

    def create_database(self, name: str | None = None) -> str:
        name = name or f"db{next(_database_ids)}"
        run_client(self.build_client_command("postgres", admin=True), f"CREATE DATABASE {name} OWNER {USER}")
        return name


class MySQL(Server):
    scheme = "mysql"

    @property
    def is_mariadb(self) -> bool:
        return not os.environ.get("VEU_MYSQLD")

    def build_command(self, program: str, user: str = "root") -> list[str]:
        program = (
            program.replace("mysqldump", "mariadb-dump").replace("mysql", "mariadb")
            if self.is_mariadb
            else program
        )
        options = [f"--socket={self.directory}/socket", f"--user={user}", "--default-character-set=utf8mb4"]
        return [str(self.bin_directory / program), "--no-defaults", *options]

    def build_client_command(self, database: str, *, admin: bool = False) -> list[str]:
        user = (
            self.build_command("mysql")
            if admin
            else [*self.build_command("mysql", USER), f"--password={PASSWORD}"]
        )
        return [*user, "--batch", "--skip-column-names", "--binary-mode", "--local-infile", database]

    def build_dump_command(self, database: str, *, include_rows: bool = True) -> list[str]:
        options = [
            "--routines",
            "--events",
            "--hex-blob",
            "--skip-comments",
            *["--no-data"] * (not include_rows),
        ]
        return [
            *self.build_command("mysqldump"),
            *options,
            *["--set-gtid-purged=OFF"] * (not self.is_mariadb),
            database,
        ]

    def create_database(self, name: str | None = None) -> str:
        name = name or f"db{next(_database_ids)}"
        statements = f"CREATE DATABASE {name} CHARSET utf8mb4; GRANT ALL ON {name}.* TO {USER}"
        run_client(self.build_client_command("mysql", admin=True), statements)
        return name


def run_client(command: list[str], script: str = "") -> str:
    """Run `command` with `script` as stdin and return its stdout. Raise `RuntimeError` if it fails."""
    process = subprocess.run(command, input=script.encode(), capture_output=True)
    if process.returncode:
        raise RuntimeError(process.stderr.decode())
    return process.stdout.decode(errors="backslashreplace")


@contextmanager
def start_postgres(*settings: str) -> Iterator[Postgres]:
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    bin_directory = _find_program("initdb", *installed).resolve().parent
    with _create_server_directory() as directory:
        server = Postgres(_find_free_port(), directory, bin_directory)
        _start_process(
            [
                bin_directory / "initdb",
                "--username=postgres",
                "--auth-host=scram-sha-256",
                "--auth-local=trust",
            ],
            ["--encoding=UTF8", "--locale=C", "--no-sync", directory / "data"],
            directory,
        ).wait()
        command = [
            bin_directory / "postgres",
            "-D",
            directory / "data",
            "-h",
            "127.0.0.1",
            "-p",
            server.port,
            "-k",
            directory,
        ]
        process = _start_process(command, [f"--{setting}" for setting in settings], directory)
        with _manage_server(server, process, "postgres", signal.SIGQUIT):
            run_client(
                server.build_client_command("postgres", admin=True),
                f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'",
            )
            yield server


@contextmanager
def start_mysql(*settings: str) -> Iterator[MySQL]:
    custom_daemon = os.environ.get("VEU_MYSQLD")
    daemon = Path(custom_daemon) if custom_daemon else _find_program("mariadbd", Path("/usr/sbin"))
    bin_directory = daemon.parent if custom_daemon else _find_program("mariadb").parent
    with _create_server_directory() as directory:
        server = MySQL(_find_free_port(), directory, bin_directory)
        common = ["--no-defaults", f"--datadir={directory}/data"]
        if custom_daemon:
            _start_process([daemon, *common], ["--initialize-insecure"], directory).wait()
        else:
            options = ["--auth-root-authentication-method=normal", "--skip-test-db"]
            _start_process([_find_program("mariadb-install-db"), *common], options, directory).wait()
        listen_options = [f"--port={server.port}", "--bind-address=127.0.0.1", f"--socket={directory}/socket"]
        options = [
            "--skip-log-bin",
            "--local-infile",
            "--loose-mysqlx=OFF",
            *(f"--{setting}" for setting in settings),
        ]
        with _manage_server(
            server,
            _start_process([daemon, *common, *listen_options], options, directory),
            "mysql",
            signal.SIGKILL,
        ):
            run_client(
                server.build_client_command("mysql", admin=True),
                f"CREATE USER {USER} IDENTIFIED BY '{PASSWORD}'",
            )
            yield server


@contextmanager
def start_pgbouncer(server: Postgres, pool_mode: str = "transaction") -> Iterator[Postgres]:
    """Yield a pooler in front of `server`, with one server connection for each database."""
    program = _find_program("pgbouncer", Path("/usr/sbin"))
    with _create_server_directory() as directory:
        pooler = Postgres(_find_free_port(), directory, server.bin_directory)
        (directory / "users").write_text(f'"{USER}" ""\n"postgres" ""\n')
        settings = [
            "[databases]",
            f"* = host={server.directory} port={server.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {pooler.port}",
            f"unix_socket_dir = {directory}",
            "auth_type = trust",
            f"auth_file = {directory}/users",
            f"pool_mode = {pool_mode}",
            "default_pool_size = 1",
            "query_wait_timeout = 20",
        ]
        (directory / "pgbouncer.ini").write_text("\n".join([*settings, ""]))
        with _manage_server(
            pooler,
            _start_process([program], [directory / "pgbouncer.ini"], directory),
            "postgres",
            signal.SIGKILL,
        ):
            yield pooler


def _find_program(program: str, *directories: Path) -> Path:
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *map(str, directories)]))
    if not path:
        raise NotInstalledError(f"{program} is not installed")
    return Path(path)


def _find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _create_server_directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="veu-server-") as name:
        if os.geteuid() == 0:
            shutil.chown(name, "nobody")
        yield Path(name)


def _start_process(command: list, options: list, directory: Path) -> subprocess.Popen:
    """Start `command` with its output in the log of `directory`. Under root, run it as `nobody`."""
    with (directory / "log").open("a") as log:
        user = "nobody" if os.geteuid() == 0 else None
        arguments = [str(argument) for argument in command + options]
        return subprocess.Popen(
            arguments, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=directory, user=user
        )


@contextmanager
def _manage_server(
    server: Postgres | MySQL, process: subprocess.Popen, database: str, stop_signal: int
) -> Iterator[None]:
    """Wait until `server` accepts connections, and send it `stop_signal` on exit."""
    try:
        deadline = time.monotonic() + 60
        while subprocess.run(
            server.build_client_command(database, admin=True), input=b"", capture_output=True
        ).returncode:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"The server did not start:\n{server.log}")
            time.sleep(0.05)
        yield
    finally:
        process.send_signal(stop_signal)
        process.wait()

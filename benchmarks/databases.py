"""Time `veu mask` from database to database, against each engine's unmasked copy and two in-place peers.

python benchmarks/databases.py [--rows 1000000] [--only postgres mysql sqlite peers wide] [--ten-times]

The servers are temporary, with default settings. The peers change a clone in place, and the time that making
the clone takes is not counted against them. pganonymize gets a fifth of the rows, or it would take minutes.
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from customers import write_customers
from measure import VEU, ProcessCost, measure_command, prepare_peer_python

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/databases"))
import servers

CREATE_TABLE_SQL = """
    CREATE TABLE {} (
        id integer PRIMARY KEY, name varchar(100) NOT NULL, email varchar(100) NOT NULL, cpf varchar(14),
        phone varchar(20), address varchar(200), birth_date date, city varchar(50), status varchar(10),
        balance numeric(10, 2)
    );
"""
FAKER_METHODS = {
    "name": "name",
    "email": "email",
    "cpf": "cpf",
    "phone": "phone_number",
    "address": "street_address",
    "birth_date": "date_of_birth",
}
SUITES = ["postgres", "peers", "mysql", "sqlite", "wide"]
WIDE_TABLE_COUNT, WIDE_ROW_COUNT = 500, 200


def print_comparison(title: str, run_count: int, candidates: dict[str, Callable[[], ProcessCost]]) -> None:
    """Print the median cost of each of `candidates`, relative to the first. Runs are interleaved to equalize load."""
    rounds = [[run_benchmark() for run_benchmark in candidates.values()] for _ in range(run_count)]
    costs = [sorted(samples)[run_count // 2] for samples in zip(*rounds, strict=True)]
    print(f"\n{title}", flush=True)
    for name, cost in zip(candidates, costs, strict=True):
        print(
            f"  {name:28}{cost.seconds:7.2f} s{cost.megabytes:6.0f} MB{cost.seconds / costs[0].seconds:6.2f} x"
        )


def measure_pipeline(first: list[str], second: list[str]) -> ProcessCost:
    return measure_command("bash", "-o", "pipefail", "-c", f"{shlex.join(first)} | {shlex.join(second)}")


def measure_silently(*command: object) -> ProcessCost:
    """Return the cost of `command`, with stderr discarded to hide progress bars."""
    return measure_command("bash", "-c", 'exec "$@" 2> /dev/null', "bash", *command)


def load_database(server: servers.Postgres | servers.MySQL, csv_path: Path) -> str:
    """Create a database on `server`, load the customers at `csv_path`, and return its name."""
    name = server.create_database()
    dialect = "FIELDS TERMINATED BY ',' ENCLOSED BY '\"' IGNORE 1 LINES"
    load = f"LOAD DATA LOCAL INFILE '{csv_path}' INTO TABLE customers {dialect}"
    if isinstance(server, servers.Postgres):
        load = f"\\copy customers FROM '{csv_path}' CSV HEADER\nVACUUM ANALYZE"
    servers.run_client(server.build_client_command(name), CREATE_TABLE_SQL.format("customers") + load)
    return name


def wrap_with_new_database(
    server: servers.Postgres | servers.MySQL, copy: Callable[[str], ProcessCost]
) -> Callable[[], ProcessCost]:
    """Return a benchmark that calls `copy` with a new database's name, and then drops that database."""

    def run_benchmark() -> ProcessCost:
        name = server.create_database()
        cost = copy(name)
        system = "postgres" if isinstance(server, servers.Postgres) else "mysql"
        servers.run_client(server.build_client_command(system, admin=True), f"DROP DATABASE {name}")
        return cost

    return run_benchmark


def build_copy_benchmarks(
    server: servers.Postgres | servers.MySQL, source: str, baseline_label: str
) -> dict[str, Callable[[], ProcessCost]]:
    """Return benchmarks of an unmasked dump and restore, named `baseline_label`, and of `veu mask`."""
    return {
        baseline_label: wrap_with_new_database(
            server,
            lambda name: measure_pipeline(
                server.build_dump_command(source), server.build_client_command(name)
            ),
        ),
        "veu mask": wrap_with_new_database(
            server,
            lambda name: measure_command(VEU, "mask", server.build_url(source), server.build_url(name)),
        ),
    }


def build_in_place_benchmark(
    server: servers.Postgres, source: str, peer: Callable[..., ProcessCost], directory: Path
) -> Callable[[], ProcessCost]:
    """Return a benchmark of `peer` on a clone of `source`, excluding the time to clone."""

    def run_benchmark(name: str) -> ProcessCost:
        measure_pipeline(server.build_dump_command(source), server.build_client_command(name))
        return peer(server, name, directory / "rules.yml")

    return wrap_with_new_database(server, run_benchmark)


def run_pynonymizer(server: servers.Postgres, database: str, rules: Path) -> ProcessCost:
    rules.write_text(json.dumps({"locale": "pt_BR", "tables": {"customers": {"columns": FAKER_METHODS}}}))
    program = prepare_peer_python("pynonymizer", "pynonymizer==2.5.0").with_name("pynonymizer")
    connection_options = [
        "-d",
        server.directory,
        "-P",
        server.port,
        "-n",
        database,
        "-u",
        servers.USER,
        "-p",
        "unused",
    ]
    return measure_silently(
        program, "-t", "postgres", "-s", rules, "--only-step", "ANONYMIZE_DB", *connection_options
    )


def run_pganonymize(server: servers.Postgres, database: str, rules: Path) -> ProcessCost:
    fields = [{column: {"provider": {"name": f"fake.{fake}"}}} for column, fake in FAKER_METHODS.items()]
    faker = {"locales": ["pt_BR"], "default_locale": "pt_BR"}
    rules.write_text(json.dumps({"tables": [{"customers": {"fields": fields}}], "options": {"faker": faker}}))
    program = prepare_peer_python("pganonymize", "pganonymize==0.13.0", "psycopg2-binary").with_name(
        "pganonymize"
    )
    connection_options = [
        "--host",
        server.directory,
        "--port",
        server.port,
        "--dbname",
        database,
        "--user",
        servers.USER,
    ]
    return measure_silently(program, "--schema", rules, *connection_options)


def time_postgres(directory: Path, row_count: int, run_count: int, suites: list[str]) -> None:
    with servers.start_postgres() as server:
        if "postgres" in suites or "peers" in suites:
            source = load_database(server, directory / "customers.csv")
            candidates = build_copy_benchmarks(server, source, "pg_dump | psql")
        if "postgres" in suites:
            print_comparison(f"PostgreSQL, {row_count:,} rows", run_count, candidates)
        if "peers" in suites:
            peer = build_in_place_benchmark(server, source, run_pynonymizer, directory)
            print_comparison(
                f"PostgreSQL, {row_count:,} rows",
                1,
                {"veu mask": candidates["veu mask"], "pynonymizer": peer},
            )
            write_customers(directory / "fifth.csv", row_count // 5)
            source = load_database(server, directory / "fifth.csv")
            veu, peer = (
                build_copy_benchmarks(server, source, "")["veu mask"],
                build_in_place_benchmark(server, source, run_pganonymize, directory),
            )
            print_comparison(
                f"PostgreSQL, {row_count // 5:,} rows", 1, {"veu mask": veu, "pganonymize": peer}
            )
        if "wide" in suites:
            write_customers(directory / "few.csv", WIDE_ROW_COUNT)
            source = load_database(server, directory / "few.csv")
            copies = (
                f"{CREATE_TABLE_SQL.format(f't{n}')} INSERT INTO t{n} TABLE customers;"
                for n in range(1, WIDE_TABLE_COUNT)
            )
            servers.run_client(server.build_client_command(source), f"BEGIN; {''.join(copies)} COMMIT")
            title = f"PostgreSQL, {WIDE_TABLE_COUNT} such tables of {WIDE_ROW_COUNT} rows"
            print_comparison(
                title, 1, {"veu scan": lambda: measure_command(VEU, "scan", server.build_url(source))}
            )


def time_mysql(directory: Path, row_count: int) -> None:
    with servers.start_mysql() as server:
        source = load_database(server, directory / "customers.csv")
        print_comparison(
            f"{'MariaDB' if server.is_mariadb else 'MySQL'}, {row_count:,} rows",
            1,
            build_copy_benchmarks(server, source, "dump | client"),
        )


def load_sqlite(csv_path: Path) -> Path:
    load = f".import --csv --skip 1 '{csv_path}' customers"
    servers.run_client(
        ["sqlite3", str(csv_path.with_suffix(".db"))], CREATE_TABLE_SQL.format("customers") + load
    )
    return csv_path.with_suffix(".db")


def time_sqlite(directory: Path, row_count: int) -> None:
    source = load_sqlite(directory / "customers.csv")
    candidates = {
        "sqlite3 .dump | sqlite3": lambda: measure_pipeline(
            ["sqlite3", str(source), ".dump"], ["sqlite3", f"{source}.plain"]
        ),
        "veu mask": lambda: measure_command(VEU, "mask", source, f"{source}.masked"),
    }
    print_comparison(f"SQLite, {row_count:,} rows", 1, candidates)


def time_engines(row_count: int, run_count: int, suites: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_customers(directory / "customers.csv", row_count)
        if {"postgres", "peers", "wide"} & set(suites):
            time_postgres(directory, row_count, run_count, suites)
        if "mysql" in suites:
            time_mysql(directory, row_count)
        if "sqlite" in suites:
            time_sqlite(directory, row_count)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--ten-times", action="store_true", help="also copy ten times the rows in PostgreSQL")
    arguments = parser.parse_args()
    time_engines(arguments.rows, 3, arguments.only)
    if arguments.ten_times:
        time_engines(10 * arguments.rows, 1, ["postgres"])


if __name__ == "__main__":
    main()

"""Mask public files and sample databases with default settings, and audit each copy against its original.

python benchmarks/audit_sources.py DATA [--keys 3]

DATA holds CSV files at any depth, and databases/ with the scripts of Chinook, Pagila and Sakila.
"""

import argparse
import gzip
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from databases import servers

import veu
from veu.pipeline.mask import open_mask_job

# Each database's name, which all but Pagila's scripts create themselves, and its scripts.
POSTGRES = {
    "chinook": ["chinook/Chinook_PostgreSql"],
    "pagila": ["pagila/pagila-schema", "pagila/pagila-data"],
}
MYSQL = {
    "Chinook": ["chinook/Chinook_MySql"],
    "sakila": ["sakila/sakila-mv-schema", "sakila/sakila-mv-data"],
}


def iterate_sources(data: Path, directory: Path) -> Iterator[tuple[str, str, Callable[[], str]]]:
    """Yield a label, a source and a function that creates a destination, for each data set in `data`."""

    def read_scripts(*names: str) -> str:
        files = (data / "databases" / f"{name}.sql.gz" for name in names)
        return "".join(gzip.decompress(file.read_bytes()).decode("utf-8-sig") for file in files)

    for path in sorted([*data.rglob("*.csv"), *data.rglob("*.csv.gz")]):
        yield str(path.relative_to(data)), str(path), lambda: str(directory / "copy.csv")
    with closing(sqlite3.connect(directory / "chinook.db")) as database:
        database.executescript(read_scripts("chinook/Chinook_Sqlite"))
    yield "chinook, sqlite", str(directory / "chinook.db"), lambda: str(directory / "copy.db")
    for start, scripts in ((servers.start_postgres, POSTGRES), (servers.start_mysql, MYSQL)):
        with start() as server:
            for name, files in scripts.items():
                first = server.create_database(name if name == "pagila" else None)
                servers.run_client(server.build_client_command(first, admin=True), read_scripts(*files))
                grant = "ALL ON *.*" if scripts is MYSQL else "pg_read_all_data"
                servers.run_client(
                    server.build_client_command(name, admin=True), f"GRANT {grant} TO {servers.USER}"
                )
                yield (
                    f"{name}, {server.scheme}",
                    server.build_url(name),
                    lambda engine=server: engine.build_url(engine.create_database()),
                )


def find_leaks(source: str, destination: str) -> Iterator[str]:
    """Mask `source` into `destination`, and yield a description of each leak that the audit finds."""
    with open_mask_job(source, None, veu.Key.generate()) as job:
        job.mask(destination, overwrite=True, progress=lambda *_: None)
    for table in veu.audit(destination, source).tables:
        for finding in table.survivals:
            if finding.leaks:
                yield (
                    f"{table.name}.{finding.column} contains {finding.original_column} "
                    f"in {finding.leaks:,} cells, {finding.rows}"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keys", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for label, source, create_destination in iterate_sources(arguments.data, Path(directory)):
            runs = [list(find_leaks(source, create_destination())) for _ in range(arguments.keys)]
            print(
                f"{label}: {runs.count([])} of {len(runs)} pass",
                *sorted(set().union(*runs)),
                sep="\n  ",
                flush=True,
            )

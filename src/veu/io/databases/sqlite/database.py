"""Read a SQLite file, and write its copy."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import Any

from veu.database_url import is_url, redact_url
from veu.errors import VeuError
from veu.files import is_same_file, validate_destination, write_atomically
from veu.io.databases import errors
from veu.io.databases.batch import MAX_BATCH_BYTES, RowSelection
from veu.io.databases.database import Database
from veu.io.databases.metadata import TableMetadata
from veu.io.databases.sink import DatabaseSink
from veu.io.databases.sqlite.catalog import read_catalog
from veu.io.databases.sqlite.rows import SQLiteBatch
from veu.io.databases.sqlite.text import decode_losslessly, format_text_literal, has_invalid_bytes
from veu.io.sink import TableTask, Writers

_MIN_SQLITE_VERSION = (3, 37)
_COPIED_PRAGMAS = ("encoding", "page_size", "auto_vacuum", "user_version", "application_id")
_FETCH_ROWS = 64
_BATCH_CELLS = 300_000  # Each is a Python object, several times its own size.
_CELLS_PER_INSERT = 2000
_PRIME, _MULTIPLIER = 2**31 - 1, 1_327_217_885
_CORRUPT_REASON = "is damaged or encrypted. Check it with PRAGMA integrity_check"
_REASONS = {
    "SQLITE_CONSTRAINT_UNIQUE": errors.UNIQUE_VIOLATION,
    "SQLITE_CONSTRAINT_PRIMARYKEY": errors.UNIQUE_VIOLATION,
    "SQLITE_CONSTRAINT_CHECK": errors.CHECK_VIOLATION,
    "SQLITE_CONSTRAINT": errors.TYPE_MISMATCH,
    "SQLITE_MISMATCH": errors.TYPE_MISMATCH,
    "SQLITE_BUSY": "is locked by another program. Wait until that has finished writing",
    "SQLITE_CORRUPT": _CORRUPT_REASON,
    "SQLITE_NOTADB": _CORRUPT_REASON,
    "SQLITE_FULL": "the disk is full. Free some space, or choose another destination",
    "SQLITE_IOERR": "the disk could not be read or written. Check its free space",
    "SQLITE_CANTOPEN": "cannot be opened. Check its permissions and those of its directory",
    "SQLITE_READONLY": "needs recovery, or a writable directory for its log. Open it once with sqlite3",
}


class SQLite(Database):
    """A read-only snapshot of the file at `path`."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        if sqlite3.sqlite_version_info < _MIN_SQLITE_VERSION:
            raise VeuError(f"{path}: needs SQLite 3.37 or later, and Python has {sqlite3.sqlite_version}.")
        self.path = path
        with _translate_errors(path):
            self.connection = sqlite3.connect(
                f"{path.resolve().as_uri()}?mode=ro", uri=True, isolation_level=None
            )
            cleanup.callback(self.connection.close)
            self.connection.execute("BEGIN")
            self.catalog = read_catalog(self.connection)
            self.connection.text_factory = decode_losslessly
        super().__init__(self.catalog.tables, self, self.catalog.skipped)

    def count_rows(self, table: TableMetadata) -> int:
        with _translate_errors(self.path, table.name):
            return int(_fetch_value(self.connection, f"SELECT count(*) FROM {table.sql}"))

    def read_rows(self, table: TableMetadata, selection: RowSelection) -> Iterator[Callable[[], SQLiteBatch]]:
        with _translate_errors(self.path, table.name):
            cursor = self.connection.execute(self._build_query(table, selection))
            cells: list[Any] = []
            column_count, byte_count, is_first = len(cursor.description), 0, True
            while rows := cursor.fetchmany(_FETCH_ROWS):
                cells += chain.from_iterable(rows)
                byte_count += len(rows) * sum(
                    len(cell) if isinstance(cell, str | bytes) else 8 for cell in rows[0]
                )
                if len(cells) >= _BATCH_CELLS or byte_count > MAX_BATCH_BYTES:
                    yield partial(SQLiteBatch, table, cells, column_count)
                    cells, byte_count, is_first = [], 0, False
            if cells or is_first:
                yield partial(SQLiteBatch, table, cells, column_count)

    def _build_query(self, table: TableMetadata, selection: RowSelection) -> str:
        names = table.columns_sql
        if selection.distinct:
            return (
                f"SELECT DISTINCT {names} FROM {table.sql} WHERE {names} IS NOT NULL{selection.limit_clause}"
            )
        if selection.shuffled:  # A row whose rowid is NULL gets the next one in the copy.
            null_row_id = ", NULL" * (table.name in self.catalog.implicit_row_id_tables)
            return f"SELECT {names}{null_row_id} FROM {table.sql} ORDER BY random()"
        if not selection.fraction:
            return (
                f"SELECT {', '.join(self.get_copied_columns(table))} FROM {table.sql} NOT "
                f"INDEXED{selection.limit_clause}"
            )
        rows, row_id = table.sql, self.catalog.row_ids.get(table.name)
        if not row_id:
            rows, row_id = f"(SELECT *, row_number() OVER () AS veu_row FROM {table.sql})", "veu_row"
        # Multiples of the golden ratio are evenly distributed over any range of rowids.
        row_hash = f"abs({row_id} % {_PRIME}) * {_MULTIPLIER} % {_PRIME}"
        return f"SELECT {names} FROM {rows} WHERE {row_hash} < {int(selection.fraction * _PRIME)}"

    def get_copied_columns(self, table: TableMetadata) -> list[str]:
        """Return the quoted column names of `table`, then its rowid if no column is an alias of that."""
        row_id = (
            [self.catalog.row_ids[table.name]] if table.name in self.catalog.implicit_row_id_tables else []
        )
        return [column.sql for column in table.columns.values()] + row_id

    def _create_database_sink(self, destination: str, overwrite: bool) -> SQLiteSink:
        return SQLiteSink(self, destination, overwrite)


class SQLiteSink(DatabaseSink[SQLite]):
    """A new SQLite file."""

    def validate(self) -> None:
        if is_url(self.destination):
            raise VeuError(
                f"{redact_url(self.destination)}: a database is copied to its own engine. Give a file name such "
                "as safe.db, or a directory name that ends in /."
            )
        path = Path(self.destination)
        if is_same_file(path, self.source.path):
            raise VeuError(f"{path}: is the source itself, which veu never changes. Choose another name.")
        validate_destination(path, overwrite=self.overwrite)
        for log in (f"{path}-wal", f"{path}-journal"):
            if os.path.lexists(log):
                raise VeuError(
                    f"{path}: is in use, or {log} was left behind. Close it, or choose another name."
                )

    def open_writers(self, tasks: Sequence[TableTask]) -> Writers:
        with (
            write_atomically(Path(self.destination), overwrite=self.overwrite) as temporary_path,
            _translate_errors(self.destination),
            closing(sqlite3.connect(temporary_path, isolation_level=None)) as copy,
        ):
            for name in _COPIED_PRAGMAS:
                copy.execute(f"PRAGMA {name} = {_fetch_value(self.source.connection, f'PRAGMA {name}')!r}")
            copy.executescript("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF; BEGIN")
            for statement in self.source.catalog.pre_data:
                copy.execute(statement)
            for task in tasks:
                table = self.source.metadata[task.table.name]
                insert = partial(_insert_rows, copy, table, self.source.get_copied_columns(table))
                with _translate_errors(self.destination, table.name):
                    yield self.create_writer(task, lambda cells: cells, insert)
            for statement in self.source.catalog.post_data:
                copy.execute(statement)
            self._copy_counters(copy)
            self.verify_foreign_keys(
                self.destination, partial(_fetch_value, self.source.connection), partial(_fetch_value, copy)
            )
            copy.execute("COMMIT")
            if _fetch_value(self.source.connection, "PRAGMA journal_mode") == "wal":
                copy.execute("PRAGMA journal_mode = WAL")

    def _copy_counters(self, copy: sqlite3.Connection) -> None:
        """Give each AUTOINCREMENT counter its value in the source, or the highest masked key if that is greater."""
        if _fetch_value(copy, "SELECT count(*) FROM sqlite_master WHERE name = 'sqlite_sequence'"):
            query = "SELECT name, seq FROM sqlite_sequence"
            counters = dict(copy.execute(query))
            for name, position in self.source.connection.execute(query):
                if name not in self.source.catalog.shadow_tables:
                    counters[name] = max(position, counters.get(name, position))
            copy.execute("DELETE FROM sqlite_sequence")
            copy.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", counters.items())


def _insert_rows(copy: sqlite3.Connection, table: TableMetadata, names: list[str], cells: list[Any]) -> None:
    """Insert the row-major `cells`, many rows per statement, since each statement must reacquire the GIL."""
    placeholders, chunk_size = (
        f"({', '.join('?' * len(names))})",
        max(1, _CELLS_PER_INSERT // len(names)) * len(names),
    )
    # OR ABORT overrides a table's ON CONFLICT, which would silently drop rows.
    insert = f"INSERT OR ABORT INTO {table.sql} ({', '.join(names)}) VALUES"
    for start in range(0, len(cells), chunk_size):
        chunk = cells[start : start + chunk_size]
        rows = ", ".join([placeholders] * (len(chunk) // len(names)))
        try:
            copy.execute(f"{insert} {rows}", chunk)
        except UnicodeEncodeError:  # The driver binds only valid text, and has not executed the statement.
            encoding = _fetch_value(copy, "PRAGMA encoding")
            terms = (
                format_text_literal(cell, encoding) if has_invalid_bytes(cell) else "?" for cell in chunk
            )
            rows = ", ".join(
                f"({', '.join(row_terms)})" for row_terms in batched(terms, len(names), strict=True)
            )
            copy.execute(f"{insert} {rows}", [cell for cell in chunk if not has_invalid_bytes(cell)])


def _fetch_value(connection: sqlite3.Connection, query: str) -> Any:
    return connection.execute(query).fetchone()[0]


@contextmanager
def _translate_errors(label: object, table: str | None = None) -> Iterator[None]:
    """Convert the block's SQLite errors to a `VeuError` that names `label` and `table`, and quotes no cell."""
    try:
        yield
    except sqlite3.Error as error:
        code, message = getattr(error, "sqlite_errorname", ""), str(error)
        reason = next((reason for start, reason in _REASONS.items() if code.startswith(start)), None)
        if message.startswith("Could not decode to UTF-8"):
            reason = (
                "its schema has a name, default or comment that is not UTF-8. Convert the schema to UTF-8"
            )
        if missing := re.search(
            r"(?:no such|unknown) (?:collation sequence|function|module|tokenizer): \S+", message
        ):
            reason = f"needs something that only its application has ({missing[0]}). Write it to a directory instead"
        # These messages name columns and constraints, never values.
        object_name = (
            message.partition("constraint failed: ")[2] if code.startswith("SQLITE_CONSTRAINT") else None
        )
        raise errors.create_database_error(
            label, reason or f"SQLite failed ({code}). Please report it", table, object_name
        ) from None

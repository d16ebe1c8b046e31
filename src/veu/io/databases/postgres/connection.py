"""A connection to PostgreSQL that leaves no session state, and whose errors quote no cell and no password."""

import re
import select
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg import pq

from veu.database_url import DatabaseUrl
from veu.errors import VeuError
from veu.io.databases import errors
from veu.io.databases.metadata import quote_sql
from veu.io.databases.postgres.connect import connect

# Values are formatted losslessly and canonically, whatever the server's settings, and rows keep their order.
# Each setting ends with the transaction, since a pooler then gives the session to another client.
_SETTINGS = """
    SET LOCAL search_path = ''; SET LOCAL DateStyle = 'ISO, MDY'; SET LOCAL IntervalStyle = postgres;
    SET LOCAL TimeZone = UTC; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex;
    SET LOCAL lc_monetary = 'C'; SET LOCAL standard_conforming_strings = on; SET LOCAL row_security = off;
    SET LOCAL synchronize_seqscans = off; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off;
    SELECT set_config(name, '0', true) FROM pg_settings WHERE name IN
        ('statement_timeout', 'lock_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout');
    SELECT set_config('application_name', 'veu', true) WHERE current_setting('application_name') = ''
"""
_PREPARED_STATEMENTS = "SELECT name FROM pg_prepared_statements WHERE from_sql"
_STATEMENT_POOLING = "the connection pooler allows no transactions. Use a pool_mode of transaction or session"
_REASONS = {
    "23505": errors.UNIQUE_VIOLATION,
    "23P01": errors.UNIQUE_VIOLATION,
    "23503": errors.FOREIGN_KEY_VIOLATION,
    "23514": errors.CHECK_VIOLATION,
    "22P05": "has a character that one of the two databases' encodings lacks. Use UTF8 for the copy",
    "22021": "holds text that is not UTF-8. Fix it first",
    "22": errors.TYPE_MISMATCH,
    "23": errors.TYPE_MISMATCH,
    "08": errors.CONNECTION_LOST,
    "57": errors.CONNECTION_LOST,
}
# The messages of these classes name objects and settings, never values.
_ADVICE = {
    "42501": "Grant that privilege, or connect as the database's owner",
    "53200": "Raise the server's max_locks_per_transaction, or give it more memory",
    "53": "Give the server more disk space or memory",
    **dict.fromkeys(
        ("0A", "25", "3F", "42", "58"), "The copy's server needs the source's version, roles and extensions"
    ),
}


class PostgresConnection:
    """One transaction, which is a snapshot if `read_only`. A pooler keeps it on one server connection."""

    def __init__(self, url: DatabaseUrl, *, read_only: bool) -> None:
        self.url = url
        self._driver = connect(url)
        self.version = self._driver.info.server_version
        self._unread: Iterator[bytes] = iter(())
        try:
            self.execute(
                f"BEGIN {'ISOLATION LEVEL REPEATABLE READ, READ ONLY' if read_only else ''}; {_SETTINGS}"
            )
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Roll back and disconnect. The explicit rollback lets a pooler reuse its server connection."""
        with suppress(psycopg.Error):
            if self._driver.info.transaction_status == pq.TransactionStatus.INTRANS:
                self._driver.rollback()
        self._driver.close()

    def commit(self) -> None:
        """Commit, without the values of `currval` that `setval` leaves in the session."""
        self.execute("DISCARD SEQUENCES; COMMIT")

    @contextmanager
    def isolate_session_state(self) -> Iterator[None]:
        """On exit, undo the block's settings, and deallocate its prepared statements, which survive a rollback."""
        existing = set(self.execute(_PREPARED_STATEMENTS))
        self.execute("SAVEPOINT session_state")
        try:
            yield
        finally:
            # A query that was interrupted is still running. `close` then disconnects, which ends the session.
            if self._driver.info.transaction_status != pq.TransactionStatus.ACTIVE:
                self.execute("ROLLBACK TO session_state; RELEASE session_state")
                for (name,) in set(self.execute(_PREPARED_STATEMENTS)) - existing:
                    self.execute(f"DEALLOCATE {quote_sql(name)}")

    def get_parameter(self, name: bytes) -> bytes:
        """Return the value that the server last reported for the run-time parameter `name`."""
        return self._driver.pgconn.parameter_status(name) or b""

    def execute_raw(self, query: bytes) -> pq.abc.PGresult:
        """Return the last result of `query`, even if it is an error. Raise `VeuError` if the connection is lost."""
        self._finish_reading()
        with self._translate_errors(None):
            self._driver.pgconn.send_query(query)
            return list(iter(self._wait_for_result, None))[-1]

    def execute(self, statements: str, table: str | None = None) -> list[tuple[Any, ...]]:
        """Execute `statements`, and return the first one's rows. Raise `VeuError`, naming `table`, on failure."""
        self._finish_reading()
        with self._translate_errors(table):
            cursor = self._driver.execute(statements.encode())
            return cursor.fetchall() if cursor.description else []

    def read_lines(self, query: str, table: str) -> Iterator[bytes]:
        """Stream the rows of `query` in COPY's text format."""
        self._finish_reading()
        self._unread = self._copy_out(query, table)
        return self._unread

    @contextmanager
    def open_copy(self, target: str, table: str) -> Iterator[Callable[[bytes], None]]:
        """Yield a function that sends COPY data to `target`.

        After a failure the connection must be closed. psycopg's own COPY would send the error to the server's log.
        """
        pgconn = self._driver.pgconn

        def send(data: bytes) -> None:
            while not pgconn.put_copy_data(data):
                self._flush_output()
            self._flush_output()

        with self._translate_errors(table):
            self._start_copy(f"COPY {target} FROM STDIN")
            yield send
            while not pgconn.put_copy_end():
                self._flush_output()
            self._finish_copy()

    def _copy_out(self, query: str, table: str) -> Iterator[bytes]:
        pgconn = self._driver.pgconn
        with self._translate_errors(table):
            self._start_copy(f"COPY ({query}) TO STDOUT")
            while True:
                size, line = pgconn.get_copy_data(1)
                if size > 0:
                    yield line  # type: ignore[misc]  # A memoryview works like bytes here.
                elif size == 0:
                    self._receive_input()
                else:
                    break
            self._finish_copy()

    def _finish_reading(self) -> None:
        """Drain the pending COPY, since cancelling it would abort the snapshot."""
        for _ in self._unread:
            pass

    def _start_copy(self, statement: str) -> None:
        self._driver.pgconn.send_query(statement.encode())
        self._get_next_result()

    def _finish_copy(self) -> None:
        while self._get_next_result():
            pass

    def _wait_for_result(self) -> pq.abc.PGresult | None:
        self._flush_output()
        while self._driver.pgconn.is_busy():
            self._receive_input()
        return self._driver.pgconn.get_result()

    def _get_next_result(self) -> pq.abc.PGresult | None:
        result = self._wait_for_result()
        if result and result.status == pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
        return result

    def _receive_input(self) -> None:
        select.select([self._driver.pgconn.socket], [], [])
        self._driver.pgconn.consume_input()

    def _flush_output(self) -> None:
        pgconn = self._driver.pgconn
        while pgconn.flush():
            if select.select([pgconn.socket], [pgconn.socket], [])[0]:
                pgconn.consume_input()

    @contextmanager
    def _translate_errors(self, table: str | None) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            raise self._convert_error(error, table) from None

    def _convert_error(self, error: psycopg.Error, table: str | None) -> VeuError:
        """Return `error` as a `VeuError` that quotes no cell."""
        code, details = error.sqlstate or "08", error.diag
        if code.startswith("08") and "statement pooling mode" in str(error):
            reason = _STATEMENT_POOLING
        elif advice := _ADVICE.get(code) or _ADVICE.get(code[:2]):
            reason = f"{details.message_primary}. {advice}"
        else:
            reason = (
                _REASONS.get(code)
                or _REASONS.get(code[:2])
                or f"failed with SQLSTATE {code}. See the server's log"
            )
        column = re.match(r'COPY [^\n]*?, line \d+, column ([^:\n]+): "', details.context or "")
        object_name = details.constraint_name or details.column_name or (column[1] if column else None)
        return errors.create_database_error(self.url, reason, table or details.table_name, object_name)

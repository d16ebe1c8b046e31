"""A connection to MySQL or MariaDB whose errors quote no cell and no password."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pymysql

from veu.database_url import DatabaseUrl
from veu.errors import VeuError
from veu.io.databases import errors

_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "charset")
_TIMEOUT_SECONDS = 86_400
# Values are read and written as they are stored, zero dates and a key of 0 included, and none is truncated.
SQL_MODE = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION"
_SETTINGS = (
    f"SET sql_mode = '{SQL_MODE}', time_zone = '+00:00', sql_quote_show_create = 1, "
    f"net_write_timeout = {_TIMEOUT_SECONDS}, net_read_timeout = {_TIMEOUT_SECONDS}, wait_timeout = {_TIMEOUT_SECONDS}"
)
TOO_LARGE = "has a row that is too large for max_allowed_packet. Raise that setting on the server"
_TLS_FAILED = f"{errors.TLS_FAILED}. Check ssl_ca, ssl_cert and ssl_key"
_REASONS = {
    (1045, 1698): errors.BAD_LOGIN,
    (1049,): errors.NO_DATABASE,
    (2002, 2003): errors.UNREACHABLE,
    (2026,): errors.TLS_UNSUPPORTED,
    (3159,): f"{errors.TLS_REQUIRED}. Give its certificate authority's file as ssl_ca",
    (0, 1053, 1317, 1927, 2006, 2013): errors.CONNECTION_LOST,
    (1062, 1586): errors.UNIQUE_VIOLATION,
    (1526, 3819, 4025): errors.CHECK_VIOLATION,
    (1048, 1264, 1265, 1292, 1366, 1406, 1416, 3140, 3616, 3617): errors.TYPE_MISMATCH,
    (1153, 1301): TOO_LARGE,
    (1021, 1114): "the server's disk is full. Free some space",
    (1412,): "was altered while veu was reading. Run veu again",
    (
        1418,
        1419,
    ): "the binary log forbids this user triggers and functions. Set log_bin_trust_function_creators",
}
# These messages name users and objects, never values.
_ACCESS_DENIED_CODES = (1044, 1142, 1143, 1227, 1370)
_MISSING_OBJECT_CODES = (1054, 1146, 1305, 1356)
_UNSUPPORTED_CODES = (*_MISSING_OBJECT_CODES, 1115, 1273, 1286)
_OBJECT_NAME = re.compile(
    r"(?:for key|for column|constraint|CONSTRAINT) (?:`[^`]*`\.){0,2}['`]([^'`]+)['`]"
    r"(?: at row \d+| is violated\.| failed for .*)?$"
)


class MissingObjectError(VeuError):
    """A statement names a table, column or function that the database lacks."""


class MySQLConnection:
    """An autocommit connection. Its methods raise `VeuError`, naming `table`, in place of the driver's errors."""

    def __init__(self, url: DatabaseUrl) -> None:
        self.url = url
        if not set(url.options) <= set(_OPTIONS):
            raise errors.create_database_error(
                url, f"has an option that veu does not know. Use only {', '.join(_OPTIONS)}"
            )
        options: dict[str, Any] = {**url.options, "charset": "utf8mb4"}
        if "ssl_ca" in options:
            options |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
        with self._translate_errors(None):
            try:
                self._driver = pymysql.connect(
                    host=url.host or "localhost",
                    port=int(url.port) if url.port.isdecimal() else 3306,
                    user=url.user or None,
                    password=(url.password or os.environ.get("MYSQL_PWD", "")).encode(),
                    database=url.database,
                    autocommit=True,
                    max_allowed_packet=1 << 30,
                    **options,
                )
            except OSError:  # From loading a certificate or key. PyMySQL wraps the errors of its socket.
                raise errors.create_database_error(url, _TLS_FAILED) from None
        self._unread: Iterator[bytes] = iter(())
        self.is_mariadb = "MariaDB" in self.fetch_value("SELECT version()")
        self.execute(_SETTINGS)
        self.execute(f"SET {'max_statement_time' if self.is_mariadb else 'max_execution_time'} = 0")

    def close(self) -> None:
        # PyMySQL would otherwise read an abandoned result to its end, from a closed socket.
        if result := getattr(self._driver, "_result", None):
            result.unbuffered_active = False
        if self._driver.open:
            self._driver.close()

    def execute(self, statement: str | bytes, table: str | None = None) -> list[dict[str, Any]]:
        """Execute `statement`, and return its rows as dictionaries."""
        self._finish_reading()
        with self._translate_errors(table):
            cursor = self._driver.cursor(pymysql.cursors.DictCursor)
            cursor.execute(statement)  # type: ignore[arg-type]
            return list(cursor.fetchall())

    def fetch_value(self, query: str, table: str | None = None) -> Any:
        """Return the first value of the first row of `query`."""
        return next(iter(self.execute(query, table)[0].values()))

    def read_lines(self, query: str, table: str) -> Iterator[bytes]:
        """Stream the rows of `query`, which selects one binary column."""
        self._finish_reading()
        self._unread = self._stream_lines(query, table)
        return self._unread

    def _stream_lines(self, query: str, table: str) -> Iterator[bytes]:
        with self._translate_errors(table):
            cursor = self._driver.cursor(pymysql.cursors.SSCursor)
            cursor.execute(query)
            for (line,) in cursor.fetchall_unbuffered():
                if line is None:
                    raise errors.create_database_error(self.url, TOO_LARGE, table)
                yield line

    def _finish_reading(self) -> None:
        for _ in self._unread:
            pass

    @contextmanager
    def _translate_errors(self, table: str | None) -> Iterator[None]:
        """Convert the driver's errors in the block to `VeuError`."""
        try:
            yield
        except pymysql.Error as error:
            code, message = error.args if len(error.args) == 2 else (0, "")
            reason = next((reason for codes, reason in _REASONS.items() if code in codes), None)
            if code == 2003 and isinstance(error.__context__, ssl.SSLError):
                reason = _TLS_FAILED
            elif code in _ACCESS_DENIED_CODES:
                reason = f"{message}. Check that the database exists, and grant this user that privilege"
            elif code in _UNSUPPORTED_CODES:
                reason = f"{message}. The copy's server should be of the source's product and version"
            object_name = (
                _OBJECT_NAME.search(message)
                if reason in (errors.UNIQUE_VIOLATION, errors.CHECK_VIOLATION, errors.TYPE_MISMATCH)
                else None
            )
            reason = (
                reason
                or f"failed with error {code}. The copy's server should be of the source's product and version"
            )
            failure = errors.create_database_error(
                self.url, reason, table, object_name[1] if object_name else None
            )
            raise (MissingObjectError(str(failure)) if code in _MISSING_OBJECT_CODES else failure) from None

"""Run pg_dump inside the transaction of an open connection.

On a connection of its own, pg_dump changes session settings outside a transaction, and a pooler in transaction mode
passes them on to other clients. So pg_dump connects to a loopback port with a one-time password, and veu executes its
queries in a savepoint that is rolled back. It thus sees veu's snapshot, and needs none of the source's credentials.

The messages are those of https://www.postgresql.org/docs/current/protocol-message-formats.html. pg_dump uses only
the simple query protocol.
"""

import os
import secrets
import select
import socket
import struct
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path

from psycopg import pq

from veu.io.databases.postgres.connection import PostgresConnection

_LOGIN_TIMEOUT_SECONDS = 10
_MAX_LOGIN_MESSAGE_BYTES = 10_000
_POLL_INTERVAL_SECONDS = 0.05
_REPORTED_PARAMETERS = (b"server_version", b"client_encoding", b"standard_conforming_strings")
# The connection is in a transaction already, and must stay in it.
_IGNORED_STATEMENTS = (b"BEGIN", b"COMMIT")
_NULL = struct.pack("!i", -1)


def run_in_transaction(
    source: PostgresConnection, command: Sequence[str | Path]
) -> subprocess.CompletedProcess[bytes]:
    """Run the libpq program `command` on `source`, and return its exit status and output.

    Raise `OSError` if it cannot be started, and `VeuError` if the connection is lost.
    """
    password = secrets.token_hex()
    with socket.create_server(("127.0.0.1", 0)) as listener, source.isolate_session_state():
        host, port = listener.getsockname()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        environment |= {"PGHOST": host, "PGPORT": str(port), "PGUSER": "veu", "PGPASSWORD": password}
        environment |= {"PGSSLMODE": "disable", "PGGSSENCMODE": "disable"}
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment
        )
        with ThreadPoolExecutor(1) as executor:
            output = executor.submit(process.communicate)
            try:
                while not output.done():
                    if select.select([listener], [], [], _POLL_INTERVAL_SECONDS)[0]:
                        # If the program dies, its exit status reports that.
                        with (
                            suppress(ConnectionError, TimeoutError),
                            listener.accept()[0] as client,
                            client.makefile("rb") as reader,
                        ):
                            if _authenticate_client(client, reader, password):
                                _serve_client(source, client, reader)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.wait(), *output.result())


def _authenticate_client(client: socket.socket, reader: BufferedIOBase, password: str) -> bool:
    """Read the start-up message, and return whether `client` then sends `password`."""
    client.settimeout(_LOGIN_TIMEOUT_SECONDS)
    _read_payload(reader, _MAX_LOGIN_MESSAGE_BYTES)
    cleartext_password_request = _encode_message(b"R", struct.pack("!i", 3))
    client.sendall(cleartext_password_request)
    message = reader.read(1) + _read_payload(reader, _MAX_LOGIN_MESSAGE_BYTES)
    client.settimeout(None)
    return secrets.compare_digest(message, f"p{password}\0".encode())


def _serve_client(source: PostgresConnection, client: socket.socket, reader: BufferedIOBase) -> None:
    """Complete the login, then answer queries until `client` sends any other message."""
    ready_for_query = _encode_message(b"Z", b"T")
    authentication_ok = _encode_message(b"R", struct.pack("!i", 0))
    parameters = (
        _encode_message(b"S", b"%b\0%b\0" % (name, source.get_parameter(name)))
        for name in _REPORTED_PARAMETERS
    )
    backend_key = _encode_message(b"K", struct.pack("!ii", 0, 0))
    client.sendall(b"".join([authentication_ok, *parameters, backend_key, ready_for_query]))
    while reader.read(1) == b"Q":
        query = _read_payload(reader).removesuffix(b"\0")
        if query in _IGNORED_STATEMENTS:
            response = _encode_message(b"C", query + b"\0")
        else:
            response = b"".join(_encode_result(source.execute_raw(query)))
        client.sendall(response + ready_for_query)


def _read_payload(reader: BufferedIOBase, max_bytes: int = 1 << 30) -> bytes:
    """Read a message's length, which includes its own 4 bytes, and return the bytes that follow."""
    return reader.read(min(max(int.from_bytes(reader.read(4)) - 4, 0), max_bytes))


def _encode_message(message_type: bytes, payload: bytes) -> bytes:
    return message_type + struct.pack("!i", len(payload) + 4) + payload


def _encode_result(result: pq.abc.PGresult) -> Iterator[bytes]:
    """Yield an ErrorResponse, or else any RowDescription and DataRow messages and a CommandComplete."""
    if result.status == pq.ExecStatus.FATAL_ERROR:
        fields = (
            pq.DiagnosticField.SEVERITY,
            pq.DiagnosticField.SQLSTATE,
            pq.DiagnosticField.MESSAGE_PRIMARY,
        )
        payload = b"".join(b"%c%b\0" % (field, result.error_field(field) or b"") for field in fields)
        yield _encode_message(b"E", payload + b"\0")
        return
    if result.status == pq.ExecStatus.TUPLES_OK:
        columns, column_count = range(result.nfields), struct.pack("!h", result.nfields)
        descriptions = (
            (result.fname(column) or b"") + struct.pack("!xIhIhih", 0, 0, result.ftype(column), -1, -1, 0)
            for column in columns
        )
        yield _encode_message(b"T", column_count + b"".join(descriptions))
        for row in range(result.ntuples):
            values = [result.get_value(row, column) for column in columns]
            cells = [_NULL if value is None else len(value).to_bytes(4) + value for value in values]
            yield _encode_message(b"D", column_count + b"".join(cells))
    yield _encode_message(b"C", (result.command_status or b"") + b"\0")

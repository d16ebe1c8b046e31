"""A disconnect at any byte leaves the source unchanged, and the copy complete, empty or marked unfinished."""

import os
import select
import socket
import threading
from contextlib import contextmanager, suppress
from random import Random

import pytest

from veu import VeuError

DISCONNECT_COUNT = 3 * int(os.environ.get("VEU_ROUNDS", 1))
ROW_COUNT = 1500


class DisconnectingProxy:
    """A TCP proxy for a test server. It closes the connection that transfers the byte at `cut_offset`."""

    def __init__(self, port, cut_offset):
        self.port, self.cut_offset, self.transferred_bytes = port, cut_offset, 0

    def accept_connections(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._forward_data, args=[listener.accept()[0]], daemon=True).start()

    def _forward_data(self, client):
        with client, socket.create_connection(("127.0.0.1", self.port)) as server, suppress(OSError):
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65536):
                remaining, self.transferred_bytes = (
                    self.cut_offset - self.transferred_bytes,
                    self.transferred_bytes + len(data),
                )
                (server if ready is client else client).sendall(data[:remaining] if remaining >= 0 else data)
                if 0 <= remaining < len(data):
                    return


@contextmanager
def open_proxy(database, cut_offset=-1):
    proxy = DisconnectingProxy(database.server.port, cut_offset)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=proxy.accept_connections, args=[listener], daemon=True).start()
        yield database.url.replace(f":{proxy.port}/", f":{listener.getsockname()[1]}/"), proxy
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("side", ["source", "copy"])
@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_disconnect_leaves_no_partial_copy(engine, side, request, mask, build_plan):
    source = request.getfixturevalue(engine)
    rows = ", ".join(f"({number}, 'ana{number}@gmail.com')" for number in range(ROW_COUNT))
    for table in ("people", "staff"):
        source.execute(
            f"CREATE TABLE {table} (id int PRIMARY KEY, email text); INSERT INTO {table} VALUES {rows}"
        )
    source.execute("CREATE VIEW everyone AS SELECT * FROM people UNION ALL SELECT * FROM staff")
    original_dump, plan = source.dump_sql(), build_plan(source)

    def mask_through_proxy(copy, cut_offset=-1):
        with open_proxy(source if side == "source" else copy, cut_offset) as (url, proxy):
            mask(url if side == "source" else source.url, plan, url if side == "copy" else copy.url)
        return proxy.transferred_bytes

    total_bytes, random, failure_count = (
        mask_through_proxy(complete := source.create_sibling()),
        Random(engine + side),
        0,
    )
    for number in range(DISCONNECT_COUNT):
        copy = source.create_sibling()
        # Rows are most of the bytes, so also target the messages before and after them.
        cut_offset = [
            random.randrange(total_bytes),
            total_bytes - random.randrange(1500),
            random.randrange(total_bytes // 8),
        ][number % 3]
        try:
            mask_through_proxy(copy, cut_offset)
        except VeuError as error:
            failure_count += 1
            assert "gmail" not in str(error)
            assert "pa55" not in str(error)
            # The server may execute the last statement although its response is lost.
            assert (
                copy.is_empty()
                or copy.dump_sql() == complete.dump_sql()
                or "veu_unfinished_copy" in copy.dump_sql()
            ), cut_offset
        else:
            assert copy.dump_sql() == complete.dump_sql(), cut_offset
    assert failure_count
    assert source.dump_sql() == original_dump

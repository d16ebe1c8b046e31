"""Every command that writes files, with its inputs and a runner that injects faults."""

import os
import resource
import shutil
import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import polars as pl
from child_processes import ROUNDS

import veu
import veu.cli
import veu.link

TESTS = Path(__file__).parents[1]
LINK_OPTIONS = "--schema link.toml --key-file link.key --id id"
FAST_COMMANDS = [
    "mask people.csv out/copy.csv --key-file veu.key --overwrite",
    "mask people.csv out/copy.xlsx --key-file veu.key",
    "mask directory out/directory --key-file veu.key --overwrite",
    "mask people.db out/copy.db --key-file veu.key",
    "scan people.csv --write-plan out/veu.toml",
    "keygen out/new.key",
    "dp budget out/new.budget --epsilon 1",
    f"link encode hospital.csv out/a.enc --ids out/ids.csv {LINK_OPTIONS}",
]
SLOW_COMMANDS = [
    "mask people.csv out/copy.parquet --key-file veu.key",
    "mask people.csv out/copy.jsonl.gz --key-file veu.key",
    "mask people.db out/tables --key-file veu.key",
    "mask people.csv out/copy.csv --key-file veu.key --k 2 --profile partner",
    "mask people.csv out/copy.csv --key-file veu.key --report out/report.html",
    "audit people.csv --report out/report.html",
    "unmask people.csv out/copy.csv --plan veu.toml --key-file veu.key",
    "detector train classes out/detector.npz",
    "generator train deliveries.csv out/m.model --column phone --steps 100 --rounds 0 --pool 1000",
    "dp noise people.csv out/noisy.csv --column id --bounds 0,10 --epsilon 1",
    "link schema hospital.csv out/link.toml",
    "link match a.enc b.enc out/pairs.csv --scores out/scores.csv --epsilon 5",
    "link evaluate a.enc b.enc --plot out/plot.svg",
    "link run hospital.csv hospital.csv out/pairs.csv --id id",
    "link release hospital.csv pairs.csv out/release.csv --id id --ids a.csv",
    "link join pairs.csv release_a.csv release_b.csv out/study.csv",
    "link study scores.csv out/study.html",
]
COMMANDS = FAST_COMMANDS + SLOW_COMMANDS * (ROUNDS > 1)
EXISTING_OUTPUTS = {"copy.csv": b"last month's copy\n", "directory/a.csv": b"last month's directory\n"}
"""The existing files that --overwrite replaces."""


def create_inputs(directory):
    people = pl.read_csv(TESTS.parent / "examples/customers.csv", infer_schema=False)
    people = pl.concat([people] * 40).with_columns(id=pl.row_index() + 1)
    (directory / "directory").mkdir()
    for name in ("people.csv", "directory/a.csv", "directory/b.csv"):
        people.write_csv(directory / name)
    with closing(sqlite3.connect(directory / "people.db")) as database, database:
        database.execute(f"CREATE TABLE people ({', '.join(people.columns)})")
        database.executemany(f"INSERT INTO people VALUES ({', '.join('?' * people.width)})", people.rows())
    shutil.copy(TESTS.parent / "examples/hospital.csv", directory)
    veu.Key(bytes(32)).save(directory / "veu.key")
    (key := veu.Key(bytes(32), "linkage")).save(directory / "link.key")
    (schema := veu.link.schema(directory / "hospital.csv")).save(directory / "link.toml")
    if ROUNDS > 1:
        _create_slow_inputs(directory, people, schema, key)


def _create_slow_inputs(directory, people, schema, key):
    veu.scan(people).plan.save(directory / "veu.toml")
    shutil.copy(TESTS.parent / "examples/deliveries.csv", directory)
    (directory / "classes").mkdir()
    for name in ("name", "birth_date"):
        pl.read_csv(directory / "hospital.csv").select(name).write_csv(
            directory / f"classes/{name}.txt", include_header=False
        )
    sides = {side: veu.link.encode(directory / "hospital.csv", schema, key, id="id") for side in "ab"}
    (links := veu.link.match(*(result.encodings for result in sides.values()))).save(directory / "pairs.csv")
    for side, encoded in sides.items():
        encoded.save(directory / f"{side}.enc", directory / f"{side}.csv")
        release = veu.link.release(directory / "hospital.csv", links.pairs, id="id", ids=encoded.ids)
        release.write_csv(directory / f"release_{side}.csv")
    pairs = pl.DataFrame({"id1": range(40), "id2": range(40, 80), "is_match": [0, 1] * 20})
    pairs.with_columns(dice=pl.col("is_match") / 2 + pl.col("id1") / 100).write_csv(directory / "scores.csv")


def run_command(command, *, max_file_size=None, stop_signal=None, delay=0.0):
    """Run `command` with an injected fault. Call this in a child process.

    Files are limited to `max_file_size` bytes, and `stop_signal` is sent `delay` seconds after the first
    write. The output goes to output.log, and the time spent writing to seconds.log.
    """
    write_start = []

    def handle_audit_event(event, arguments):
        if (
            event in ("open", "os.mkdir", "sqlite3.connect")
            and "out/" in str(arguments[0])
            and not write_start
        ):
            is_reading = event == "open" and not arguments[2] & os.O_CREAT
            write_start.extend([] if is_reading else [time.monotonic()])
            if stop_signal and write_start:
                timer = threading.Timer(delay, os.kill, [os.getpid(), stop_signal])
                timer.daemon = True
                timer.start()

    sys.addaudithook(handle_audit_event)
    sys.argv = ["veu", *command.split()]
    read_descriptor, write_descriptor = os.pipe()
    os.dup2(write_descriptor, 1), os.dup2(write_descriptor, 2)
    if max_file_size is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, -1))
    try:
        veu.cli.main()
    finally:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
        Path("seconds.log").write_text(str(time.monotonic() - write_start[0] if write_start else 0))
        print(flush=True)
        Path("output.log").write_bytes(os.read(read_descriptor, 65536))

"""A source that changes between the scan and the end of the copy stops the run, with nothing written."""

import os
import shutil
import time

import pytest

from veu.errors import VeuError
from veu.io import TableTransform, open_source
from veu.pipeline.loop import copy_source

PEOPLE = "id,name\n" + "".join(f"{number},Ann Smith\n" for number in range(40))
EXTENSIONS = ["csv", "csv.gz", "parquet", "json", "jsonl", "xlsx"]


def rewrite_file(path):
    """Keep the inode, the size and the modification time."""
    status, data = path.stat(), path.read_bytes()
    time.sleep(0.02)  # Exceeds the resolution of the kernel's file timestamps.
    path.write_bytes(data[::-1])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace_file(path):
    shutil.copy2(path, path.with_name("replacement")).replace(path)


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


def append_row(path):
    with path.open("ab") as file:
        file.write(b"40,Bob Jones\n")


def assert_copy_stops(workspace, location, destination, modify, stage):
    pending = [modify]

    def modify_once(current_stage):
        if current_stage == stage and pending:
            pending.pop()()

    with open_source(location) as source:
        transforms = {table.name: TableTransform() for table in source.tables}
        last_table = source.tables[-1]
        transforms[last_table.name] = TableTransform(verify=lambda: modify_once("end"))
        last_table.sample(10)
        modify_once("scan")
        with pytest.raises(VeuError, match="changed while veu was reading"):
            copy_source(
                source,
                source.create_sink(str(destination), overwrite=False),
                transforms,
                progress=lambda *_: modify_once("batch"),
            )
    assert not [name for name in workspace.list_files() if not name.startswith(("in", "seed"))]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("stage", ["scan", "batch", "end"])
@pytest.mark.parametrize("modify", [rewrite_file, replace_file, truncate_file, append_row, os.unlink])
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_modified_file_stops_the_copy(workspace, extension, modify, stage):
    path = workspace.copy(workspace.save(PEOPLE, "seed.csv"), f"in.{extension}")
    assert_copy_stops(workspace, path, workspace.directory / f"out.{extension}", lambda: modify(path), stage)


@pytest.mark.parametrize(
    "modify", [rewrite_file, os.unlink, lambda path: shutil.copy(path, path.with_name("c.csv"))]
)
def test_modified_directory_stops_the_copy(workspace, modify):
    first_path, _ = (workspace.save(PEOPLE, f"in/{name}.csv") for name in "ab")
    assert_copy_stops(
        workspace, first_path.parent, workspace.directory / "out", lambda: modify(first_path), "end"
    )


def test_modified_redirected_input_prints_nothing(workspace, monkeypatch, capsysbinary):
    path = workspace.save(PEOPLE)
    with path.open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert_copy_stops(workspace, "-", "-", lambda: truncate_file(path), "end")
    assert not capsysbinary.readouterr().out


def test_new_skipped_file_does_not_stop_a_directory(workspace):
    path = workspace.save(PEOPLE, "in/a.csv")
    output_directory = workspace.copy(
        path.parent, "out", transform=lambda rows: workspace.save("", "in/.lock") and rows
    )
    assert (output_directory / "a.csv").read_text() == PEOPLE

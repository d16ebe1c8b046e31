import errno
import gzip
import io
import sys
from pathlib import Path

import polars as pl
import pytest

from veu.errors import VeuError
from veu.io import Layout, open_source

PEOPLE = "id,name\n" + "".join(f"{i},Ann\n" for i in range(40))


def set_stdin(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ("in.csv", "is the source itself"),
        ("directory/../in.csv", "is the source itself"),
        ("soft.csv", "is the source itself"),
        ("hard.csv", "is the source itself"),
        ("directory", "is a directory"),
        ("out.docx", "not a format that veu writes"),
        ("absent/out.csv", "does not exist"),
        ("x" * 300 + ".csv", "too long"),
    ],
)
def test_invalid_destination_is_rejected_with_overwrite(workspace, to, message):
    path = workspace.save(PEOPLE)
    (workspace.directory / "soft.csv").symlink_to(path)
    (workspace.directory / "hard.csv").hardlink_to(path)
    (workspace.directory / "directory").mkdir()
    with pytest.raises(VeuError, match=message):
        workspace.copy(path, to)
    assert path.read_text() == PEOPLE


def test_existing_file_requires_overwrite(workspace):
    path, old = workspace.save(PEOPLE), workspace.save("old", "out.csv")
    with pytest.raises(VeuError, match="--overwrite"):
        workspace.copy(path, overwrite=False)
    assert old.read_text() == "old"
    assert workspace.copy(path).read_text() == PEOPLE


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("to", ["out.csv", "out.csv.gz", "out.parquet", "-"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError])
def test_failure_preserves_existing_destination(workspace, capsysbinary, to, failure):
    def fail_late(rows):
        if "39" in rows["id"]:
            raise failure
        return rows

    path, old = workspace.save(PEOPLE), workspace.save("old", to)
    with pytest.raises(failure):
        workspace.copy(path, to, transform=fail_late)
    assert (old.read_text(), set(workspace.list_files())) == ("old", {"in.csv", to})
    assert not capsysbinary.readouterr().out


@pytest.mark.parametrize("to", ["out.csv", "out.csv.gz", "out.parquet"])
def test_full_disk_leaves_no_output(workspace, monkeypatch, to):
    class FullDiskFile(io.FileIO):
        def write(self, data):
            if self.tell() + len(data) > 50:
                raise OSError(errno.ENOSPC, "full")
            return super().write(data)

    path, opener = workspace.save(PEOPLE), Path.open
    monkeypatch.setattr(
        Path, "open", lambda p, mode: FullDiskFile(p, "x") if mode == "xb" else opener(p, mode)
    )
    with pytest.raises(VeuError, match="no space left"):
        workspace.copy(path, to)
    assert workspace.list_files() == ["in.csv"]


@pytest.mark.usefixtures("small_chunks")
def test_conversion_chain_preserves_rows(workspace):
    path = workspace.save(PEOPLE)
    for step, extension in enumerate(["csv.gz", "parquet", "parquet.gz", "tsv", "CSV"]):
        workspace.progress.clear()
        path = workspace.copy(path, f"{step}.{extension}")
        assert workspace.progress == sorted(workspace.progress)
        assert len(workspace.progress) > 1
        assert workspace.progress[-1] == (40, 1.0)
    assert path.read_text() == PEOPLE


def test_gzip_output_is_deterministic(workspace):
    path = workspace.save(gzip.compress(PEOPLE.encode()), "people.csv.gz")
    with open_source(path) as source:
        assert source.tables[0].name == "people"
    first = workspace.copy(path, "a.csv.gz").read_bytes()
    assert first == workspace.copy(path, "b.csv.gz").read_bytes()
    assert gzip.decompress(first).decode() == PEOPLE


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_stdin_can_be_reopened_and_copied_to_stdout(workspace, monkeypatch, capsysbinary, compress):
    data = "nome;idade\r\nJoão Araújo;3\r\n".encode("cp1252")
    set_stdin(monkeypatch, compress(data))
    assert workspace.read("-", Layout(header=False))[1].height == 2
    workspace.copy("-", "-")
    assert capsysbinary.readouterr().out == data


def test_parquet_is_copied_from_stdin_to_stdout(workspace, monkeypatch, capsysbinary):
    set_stdin(monkeypatch, workspace.copy(workspace.save(PEOPLE), "a.parquet").read_bytes())
    workspace.copy("-", "-")
    assert pl.read_parquet(capsysbinary.readouterr().out).height == 40


@pytest.fixture
def source_directory(workspace):
    for name in ["a.csv", "deep/b.tsv", "photo.jpg", "README.txt", ".git/c.csv"]:
        workspace.save(PEOPLE, f"in/{name}")
    (workspace.directory / "in/loop").symlink_to(workspace.directory / "in")
    return workspace.directory / "in"


def test_directory_source_skips_non_tables(workspace, source_directory):
    with open_source(source_directory, {"a.csv": Layout(header=False)}) as source:
        assert [(t.name, t.layout.header) for t in source.tables] == [("a.csv", False), ("deep/b.tsv", True)]
        assert [line.split(":")[0] for line in source.skipped] == [".git", "README.txt", "loop", "photo.jpg"]
    for _ in range(2):
        workspace.copy(source_directory, "out")
        assert [name for name in workspace.list_files() if not name.startswith("in/")] == [
            "out/a.csv",
            "out/deep/b.tsv",
        ]
        assert workspace.progress[-1] == (80, 1.0)


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ("in", "is the source itself"),
        ("in/loop", "is the source itself"),
        ("in/deep/out", "inside the source"),
        (".", "holds the source"),
        ("out.csv", "Give a directory name"),
        ("-", "Give a directory name"),
        ("mine", "holds thesis.csv"),
        ("note", "is a file or a link"),
    ],
)
def test_directory_copy_rejects_unsafe_destination(workspace, source_directory, to, message):
    workspace.save("mine", "mine/thesis.csv")
    workspace.save("mine", "note")
    before = workspace.list_files()
    with pytest.raises(VeuError, match=message):
        workspace.copy(source_directory, to)
    assert workspace.list_files() == before


def test_damaged_file_preserves_previous_directory_output(workspace, source_directory):
    workspace.copy(source_directory, "out")
    workspace.save(PEOPLE + "1,2,3\n", "in/deep/b.tsv")
    before = workspace.list_files()
    with pytest.raises(VeuError, match=r"b\.tsv, line 42"):
        workspace.copy(source_directory, "out")
    assert workspace.list_files() == before


def test_directory_without_tables_is_rejected(workspace):
    with pytest.raises(VeuError, match="holds no"), open_source(workspace.directory):
        pass

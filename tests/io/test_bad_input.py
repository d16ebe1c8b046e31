"""Each error names its cause and location, quotes no cell, and leaves no output file."""

import gzip
import io
import traceback

import polars as pl
import pytest

from veu.errors import VeuError
from veu.io import Layout, limits

MARKER = "Zyxwv"
CSV_PREFIX = ('id,name\r\n1,"two\r\nlines"\r\n' + f"2,{MARKER}\r\n" * 30).encode()


def create_parquet():
    buffer = io.BytesIO()
    pl.DataFrame({"name": [MARKER] * 9}).write_parquet(buffer, compression="uncompressed")
    return buffer.getvalue()


def get_copy_error(workspace, path, layout=None):
    with pytest.raises(VeuError) as caught:
        workspace.copy(path, layout=layout)
    assert MARKER not in "".join(traceback.format_exception(caught.value))
    assert set(workspace.list_files()) <= {path.name}
    assert str(caught.value).startswith(str(path))
    return str(caught.value)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.csv", b"", "is empty"),
        ("in.csv", b"\xef\xbb\xbf", "is empty"),
        ("in.csv", b"\r\n\r\n", "is empty"),
        ("in.csv", CSV_PREFIX + b"3,Zyxwv,x\r\n4,a\r\n", "line 34: 3 cells in a table of 2 columns"),
        ("in.csv", CSV_PREFIX + b"3,Zyxwv,\r\n", "line 34: 3 cells"),
        ("in.csv", b"id,name\n1,Zyxwv,x\n2,Zyxwv,y\n", "line 2: 3 cells"),
        ("in.csv", CSV_PREFIX + b'3,"Zyxwv\r\n4,a\r\n', "line 34: the quote that opens cell 2"),
        ("in.csv", CSV_PREFIX + b'3,"Zyxwv\r\n4,"a"\r\n', "line 34: the quote that opens cell 2"),
        ("in.csv", CSV_PREFIX + b'"Zyxwv" x,a\r\n', "line 34: the quote that opens cell 1"),
        ("in.csv", b'id,"Zyxwv\n1,a\n', "line 1: the quote that opens cell 2"),
        ("in.csv", b'sep=;\n"Zyxwv\n', "line 2: the quote that opens cell 1"),
        ("in.csv", "id,Zyxwv\n".encode("utf-16")[:-1], "encoding"),
        ("in.csv", b"PK\x03\x04Zyxwv", "binary data"),
        ("in.csv", bytes(range(32)) * 9, "binary data"),
        ("in.csv", b"id" + b",c" * limits.MAX_COLUMNS, "16,385 columns"),
        ("in.pdf", CSV_PREFIX, "not a format that veu reads"),
        ("in.csv.gz", gzip.compress(CSV_PREFIX)[:-9], "damaged or cut short"),
        ("in.parquet", CSV_PREFIX, "not Parquet"),
        ("in.parquet", create_parquet()[:-20], "not Parquet"),
        ("in.parquet", create_parquet().replace(b"Zyxwv", b"Zyxw\xff"), "not Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_copy_rejects_damaged_file(workspace, name, content, message):
    assert message in get_copy_error(workspace, workspace.save(content, name))


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (Layout(encoding="utf-8"), "line 34: not valid utf-8"),
        (Layout(delimiter="ab"), "`delimiter` must be"),
        (Layout(title_rows=99), "no row was found below 99 title rows"),
        (Layout(title_rows=-1), "negative"),
    ],
)
def test_copy_rejects_invalid_layout(workspace, layout, message):
    assert message in get_copy_error(workspace, workspace.save(CSV_PREFIX + b"3,Zyxwv Jo\xe3o\r\n"), layout)


def test_copy_rejects_missing_file(workspace):
    assert "no such file" in get_copy_error(workspace, workspace.directory / "absent.csv")


def test_copy_rejects_oversized_row(workspace):
    path = workspace.save(CSV_PREFIX + b'3,"' + b"Zyxwv\n" * (limits.MAX_ROW_BYTES // 5))
    assert "line 34: the row runs past the limit of 16 MB" in get_copy_error(workspace, path)


def test_copy_rejects_gzip_bomb(workspace, monkeypatch):
    monkeypatch.setattr(limits, "RATIO_EXEMPT_BYTES", 1000)
    assert "unpacks to over" in get_copy_error(
        workspace, workspace.save(gzip.compress(b"1,2\n" * 900_000), "in.csv.gz")
    )

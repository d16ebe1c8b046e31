"""INT96, BSON, GEOMETRY and GEOGRAPHY columns keep their values and their Parquet types."""

import datetime as dt
import gzip
import struct

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from veu.io import TableTransform, open_source
from veu.pipeline.loop import copy_source

TIMESTAMP = pa.timestamp("us")
TIMES = [
    dt.datetime(1, 1, 1),
    dt.datetime(1500, 6, 7, 8, 9, 10),
    dt.datetime(1969, 12, 31, 23, 59, 59, 999_999),
    None,
    dt.datetime(2020, 1, 2, 12),
    dt.datetime(9999, 12, 31, 23, 59, 59, 999_999),
]
NESTINGS = {
    "flat": (TIMESTAMP, TIMES),
    "list": (pa.list_(TIMESTAMP), [TIMES, None, [], TIMES[:2], [None], TIMES[4:]]),
    "fixed_list": (pa.list_(TIMESTAMP, 2), [[time, TIMES[-1]] for time in TIMES]),
    "map": (pa.map_(pa.string(), TIMESTAMP), [None, *([("a", time)] for time in TIMES)]),
    "struct": (
        pa.struct([("n", pa.int8()), ("times", pa.list_(pa.struct([("at", TIMESTAMP)])))]),
        [None, *({"n": 1, "times": [{"at": time}, None]} for time in TIMES)],
    ),
}
POINT = struct.pack("<BIdd", 1, 1, -46.6, -23.5)
# Thrift `SchemaElement.logicalType` fields that follow a name, in the compact protocol.
LOGICAL_TYPES = {
    "BSON": b"\x6c\xdc\x00\x00",
    "GEOMETRY": b"\x6c\x0c\x22\x18\x0cprojjson:crs\x00\x00",
    "GEOGRAPHY": b"\x6c\x0c\x24\x18\x09srid:4326\x15\x02\x00\x00",
}


def save_int96(workspace, table):
    path = workspace.directory / "in.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True)
    return path


def save_annotated(workspace, logical_type):
    """Save a file whose binary columns named `shape`, one of them nested, have `logical_type`."""
    path = workspace.directory / "in.parquet"
    table = pa.table({"id": [1, 2], "shape": [POINT, None], "site": [{"n": 1, "shape": POINT}, None]})
    with pq.ParquetWriter(path, table.schema, store_schema=False, write_statistics=False) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"crs": "{}", "note": "Zyxwv"})
    data = path.read_bytes()
    offset = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    footer = data[offset:-8].replace(b"\x18\x05shape\x00", b"\x18\x05shape" + logical_type + b"\x00")
    path.write_bytes(data[:offset] + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    return path


def get_column_types(path):
    return {
        column.path: (column.physical_type, str(column.logical_type))
        for column in pq.read_metadata(path).schema
    }


def read_microseconds(path):
    return pq.read_table(path, coerce_int96_timestamp_unit="us")


@pytest.mark.parametrize("nesting", NESTINGS)
def test_int96_values_and_type_survive_transform(workspace, nesting):
    arrow_type, values = NESTINGS[nesting]
    path = save_int96(workspace, pa.table({"c": pa.array(values, arrow_type)}))
    copy = workspace.copy(path, "out.parquet", transform=lambda rows: rows[list(range(rows.height))[::-1]])
    assert read_microseconds(copy)["c"].to_pylist() == values[::-1]
    assert get_column_types(copy) == get_column_types(path)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("nesting", NESTINGS)
def test_kept_int96_column_is_unchanged(workspace, nesting):
    arrow_type, values = NESTINGS[nesting]
    table = pa.table({"c": pa.array(values, arrow_type)})
    copy = workspace.copy(save_int96(workspace, table), "out.parquet.gz")
    copy = workspace.save(gzip.decompress(copy.read_bytes()), "out.parquet")
    assert workspace.read(copy)[1].equals(pl.from_arrow(table))
    assert "INT96" in str(get_column_types(copy))


def test_int96_reaches_other_formats_and_readers(workspace):
    path = save_int96(workspace, pa.table({"c": pa.array(TIMES, TIMESTAMP)}))
    assert workspace.copy(path).read_text().splitlines()[-1] == "9999-12-31 23:59:59.999999"
    copy = workspace.copy(path, "out.parquet", transform=pl.DataFrame.reverse)
    assert pl.read_parquet(copy)["c"].to_list() == TIMES[::-1]


def test_kept_int96_column_keeps_nanoseconds_when_shuffled(workspace):
    nanoseconds = [-1, 1_600_000_000_123_456_789]
    path = save_int96(workspace, pa.table({"c": pa.array(nanoseconds, pa.timestamp("ns"))}))
    with open_source(path) as source:
        transforms = {"in": TableTransform(shuffle_key=bytes(32))}
        copy_source(
            source,
            source.create_sink(str(workspace.directory / "out.parquet"), overwrite=False),
            transforms,
            progress=lambda *_: None,
        )
    assert (
        sorted(pq.read_table(workspace.directory / "out.parquet")["c"].cast("int64").to_pylist())
        == nanoseconds
    )


def test_int96_survives_beside_dropped_and_retyped_columns(workspace):
    times = pa.array(TIMES, TIMESTAMP)
    nested = pa.StructArray.from_arrays([times, times], ["text", "at"])
    path = save_int96(workspace, pa.table({"dropped": times, "year": times, "c": nested}))
    retyped = pl.col("c").struct.with_fields(pl.field("text").cast(pl.String))
    copy = workspace.copy(
        path, "out.parquet", transform=lambda rows: rows.select(pl.col("year").dt.year(), retyped)
    )
    assert [physical for physical, _ in get_column_types(copy).values()] == ["INT32", "BYTE_ARRAY", "INT96"]
    assert [cell["at"] for cell in read_microseconds(copy)["c"].to_pylist()] == TIMES


@pytest.mark.parametrize("name", LOGICAL_TYPES)
def test_binary_logical_type_survives(workspace, name):
    path = save_annotated(workspace, LOGICAL_TYPES[name])
    expected = get_column_types(path)
    assert str(expected).upper().count(name) == 2
    copy = workspace.copy(path, "out.parquet")
    assert get_column_types(copy) == expected
    assert pq.read_table(copy).to_pylist() == pq.read_table(path).to_pylist()
    assert (b"crs" in pq.read_metadata(copy).metadata) == (name == "GEOMETRY")
    assert b"Zyxwv" not in copy.read_bytes()

    transformed = workspace.copy(
        path, "out.parquet", transform=lambda rows: rows.reverse().select("site", shape=pl.lit("x"))
    )
    types = get_column_types(transformed)
    assert (types["site.shape"], types["shape"]) == (expected["site.shape"], ("BYTE_ARRAY", "String"))


@pytest.mark.parametrize(("value", "expected"), [(None, "Geometry"), (b"redacted", "None")])
def test_geometry_stays_when_blanked_and_becomes_binary_when_overwritten(workspace, value, expected):
    path = save_annotated(workspace, LOGICAL_TYPES["GEOMETRY"])
    copy = workspace.copy(
        path, "out.parquet", transform=lambda rows: rows.with_columns(shape=pl.lit(value, pl.Binary))
    )
    assert get_column_types(copy)["shape"][1].startswith(expected)

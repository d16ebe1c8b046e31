import datetime as dt
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from veu.errors import VeuError
from veu.io import open_source

MARKER = "Zyxwv"
NOON = dt.datetime(2020, 1, 2, 12)
DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())
TYPED_VALUES = [
    (pa.string(), "a"),
    (pa.large_string(), "a"),
    (pa.string_view(), "a"),
    (pa.binary(), b"\xff"),
    (pa.binary(2), b"ab"),
    (pa.uuid(), b"0123456789abcdef"),
    (pa.json_(), "{}"),
    (pa.bool_(), True),
    (pa.int8(), 1),
    (pa.uint64(), 2**63),
    (pa.float16(), 1.5),
    (pa.float32(), 1.5),
    (pa.decimal128(5, 2), Decimal("1.50")),
    (pa.decimal256(50, 2), Decimal("1.50")),
    (pa.date32(), NOON.date()),
    (pa.time32("ms"), NOON.time()),
    (pa.timestamp("ms", "America/Sao_Paulo"), NOON),
    (pa.timestamp("us", "+09:00"), NOON),
    (pa.timestamp("ns"), NOON),
    (pa.duration("s"), dt.timedelta(1)),
    (pa.null(), None),
    (DICTIONARY_TYPE, "a"),
    (pa.list_(DICTIONARY_TYPE), ["a"]),
    (pa.list_(pa.int16(), 2), [1, 2]),
    (pa.map_(pa.string(), pa.int32()), [("a", 1)]),
    (pa.struct([("tags", pa.list_(pa.string())), ("n", pa.int8())]), {"tags": ["a"], "n": 1}),
]


def save_table(workspace, table, **options):
    path = workspace.directory / "in.parquet"
    pq.write_table(table, path, **options)
    return path


@pytest.mark.parametrize(
    ("arrow_type", "value"), TYPED_VALUES, ids=[str(arrow_type) for arrow_type, _ in TYPED_VALUES]
)
def test_types_are_preserved_with_and_without_transform(workspace, arrow_type, value):
    path = save_table(workspace, pa.table({"c": pa.array([value, None], arrow_type)}))
    original = pq.read_table(path)
    assert pq.read_table(workspace.copy(path, "out.parquet")).equals(original)
    reversed_table = pq.read_table(workspace.copy(path, "out.parquet", transform=pl.DataFrame.reverse))
    assert (reversed_table.schema, reversed_table.to_pylist()) == (
        original.schema,
        original.to_pylist()[::-1],
    )
    assert workspace.copy(path).read_text().count("\n") == 3


@pytest.mark.usefixtures("small_chunks")
def test_transform_drops_retypes_and_nulls_columns(workspace):
    fields = [pa.field(name, pa.int32(), nullable=False) for name in ["kept", "gone", "text", "blank"]]
    path = save_table(workspace, pa.table([list(range(10))] * 4, schema=pa.schema(fields)))
    copy = workspace.copy(
        path,
        "out.parquet",
        transform=lambda rows: rows.select(
            "kept", pl.col("text").cast(pl.String), blank=pl.lit(None, pl.Int32)
        ),
    )
    assert pq.read_schema(copy) == pa.schema([fields[0], ("text", pa.large_string()), ("blank", pa.int32())])
    assert pq.read_table(copy).to_pylist()[-1] == {"kept": 9, "text": "9", "blank": None}


def test_output_omits_metadata_and_unused_dictionary_values(workspace):
    note = {"note": MARKER}
    unused = pa.DictionaryArray.from_arrays(
        pa.array([2, 0], pa.int8()), ["low", MARKER, "high"], ordered=True
    )
    nested = pa.struct([pa.field("n", pa.int8(), metadata=note)])
    schema = pa.schema(
        [pa.field("kept", unused.type, metadata=note), ("name", DICTIONARY_TYPE), ("nested", nested)], note
    )
    path = save_table(workspace, pa.table([unused, [MARKER, "b"], [{"n": 1}] * 2], schema=schema))
    copy = workspace.copy(path, "out.parquet", transform=lambda rows: rows.with_columns(name=pl.lit("x")))
    table = pq.read_table(copy)
    assert MARKER.encode() not in copy.read_bytes() + table.schema.serialize().to_pybytes()
    assert [column.chunk(0).dictionary.to_pylist() for column in table.columns[:2]] == [
        ["low", "high"],
        ["x"],
    ]


def test_type_mismatch_error_omits_value(workspace):
    path = save_table(workspace, pa.table({"code": pa.array([b"ab"], pa.binary(2))}))
    with pytest.raises(VeuError, match="column 'code' do not fit") as caught:
        workspace.copy(
            path, "out.parquet", transform=lambda rows: rows.with_columns(code=pl.lit(MARKER.encode()))
        )
    assert MARKER not in str(caught.value)


def test_nested_columns_are_read_as_structs_and_written_to_csv_as_json(workspace):
    path = save_table(workspace, pa.table({"id": [1], "who": [{"tags": ["é"]}]}))
    assert workspace.read(path)[1].schema["who"] == pl.Struct({"tags": pl.List(pl.String)})
    assert workspace.copy(path).read_bytes().decode() == 'id,who\n1,"{""tags"":[""é""]}"\n'


def test_empty_table_with_duplicate_names_round_trips(workspace):
    path = save_table(workspace, pa.table([pa.array([], pa.int8())] * 2, names=["a", "a"]))
    assert workspace.read(path)[1].columns == ["a", "a_2"]
    assert pq.read_schema(workspace.copy(path, "out.parquet")) == pq.read_schema(path)


@pytest.mark.parametrize("group_rows", [1000, 60_000])
def test_sample_covers_whole_file(workspace, group_rows):
    with open_source(
        save_table(workspace, pa.table({"id": range(100_000)}), row_group_size=group_rows)
    ) as source:
        ids = source.tables[0].sample(500)["id"]
    assert (ids.n_unique(), (ids // 25_000).n_unique()) == (500, 4)


def test_read_rejects_excessive_nesting(workspace):
    value = 1
    for _ in range(70):
        value = {"a": value}
    with pytest.raises(VeuError, match="nests deeper"):
        workspace.read(save_table(workspace, pa.table({"c": [value]})))

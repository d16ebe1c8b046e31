"""The copies of two profiles cannot be joined on surrogates, row keys or row order."""

import json
import tomllib

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import veu
from veu.io import shuffling
from veu.pipeline.mask import open_mask_job
from veu.planning.compiled_plan import MaskOptions

ROW_COUNT = 400
PEOPLE = pl.DataFrame(
    {
        "id": range(1, ROW_COUNT + 1),
        "email": [f"p{row}@uol.com.br" for row in range(ROW_COUNT)],
        "age": [20 + row % 50 for row in range(ROW_COUNT)],
        "status_id": [1 + row % 3 for row in range(ROW_COUNT)],
        "mark": [f'{row}; "é"\nx' for row in range(ROW_COUNT)],
    }
)
PLAN = """
version = 1
[tables.people.columns]
id = "keep"
email = { action = "replace", kind = "email" }
age = { action = "keep", kind = "age" }
status_id = "keep"
mark = "keep"

[profiles.analyst]
[profiles.partner]
k = 20
[profiles.partner.tables.people]
email = "hash"
id = "keep"
status_id = "drop"
"""


@pytest.fixture
def mask(tmp_path, key):
    def mask(source, copy, profile="analyst"):
        with open_mask_job(tmp_path / source, None, key, MaskOptions(profile)) as job:
            job.mask(tmp_path / copy, overwrite=True, progress=lambda *_: None)
        return tmp_path / copy

    return mask


def assert_rows_permuted(copy):
    indices = copy["mark"].str.extract(r"^(\d+)").cast(int)
    assert abs(np.corrcoef(indices, np.arange(ROW_COUNT))[0, 1]) < 0.2
    kept = ["age", "status_id", "mark"]
    assert copy[indices.arg_sort()][kept].cast(pl.String).equals(PEOPLE[kept].cast(pl.String))


def test_profiles_share_no_keys_and_preserve_joins(tmp_path, mask):
    (tmp_path / "shop").mkdir()
    PEOPLE.write_csv(tmp_path / "shop/customers.csv")
    pl.DataFrame({"": range(30), "customer_id": [7, 8, 300] * 10}).write_csv(tmp_path / "shop/orders.csv")
    copies = [mask("shop", name, name) for name in ("analyst", "partner")]
    first, second = (pl.read_csv(path / "customers.csv").sort("mark") for path in copies)
    assert not set(first["email"]) & set(second["email"])
    assert (first["id"] == second["id"]).mean() < 0.05
    assert first["status_id"].equals(second["status_id"]), "A code with a meaning is no row key."
    orders = pl.read_csv(copies[0] / "orders.csv").join(first, left_on="customer_id", right_on="id")
    assert sorted(orders["mark"]) == sorted(PEOPLE[[6, 7, 299] * 10]["mark"])
    assert set(orders.to_series()) != set(range(30))


def test_shuffle_preserves_csv_formatting(tmp_path, mask):
    text = "Relatório\r\n" + PEOPLE.write_csv(separator=";", line_terminator="\r\n").removesuffix("\r\n")
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    copy = mask("a.csv", "b.csv").read_bytes()
    assert copy.startswith("Relatório\r\nid;email;".encode("cp1252"))
    assert_rows_permuted(pl.read_csv(copy.decode("cp1252").encode(), separator=";", skip_rows=1))
    assert mask("a.csv", "c.csv").read_bytes() == copy


@pytest.mark.parametrize("destination", ["parquet", "json", "jsonl", "xlsx"])
@pytest.mark.parametrize("source", ["parquet", "json", "jsonl", "xlsx"])
def test_shuffle_works_between_all_formats(tmp_path, mask, source, destination):
    names = {"xlsx": "excel", "jsonl": "ndjson"}
    getattr(PEOPLE, f"write_{names.get(source, source)}")(tmp_path / f"a.{source}")
    copy = mask(f"a.{source}", f"b.{destination}")
    if destination == "xlsx":
        header, *rows = openpyxl.load_workbook(copy).active.values
        assert_rows_permuted(pl.DataFrame(rows, header, orient="row"))
    else:
        assert_rows_permuted(getattr(pl, f"read_{names.get(destination, destination)}")(copy))


def test_shuffle_preserves_parquet_types(tmp_path, mask):
    types = [pa.string_view(), pa.dictionary(pa.int8(), pa.string()), pa.large_string()]
    columns = {f"c{n}": pa.array(["a", "b"] * 20, arrow_type) for n, arrow_type in enumerate(types)}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=7)
    copy = pq.read_table(mask("a.parquet", "b.parquet"))
    assert copy.schema.types == pq.read_table(tmp_path / "a.parquet").schema.types
    assert copy["c0"].to_pylist() == copy["c1"].to_pylist() != ["a", "b"] * 20


def test_shuffle_rejects_single_json_object(tmp_path, mask):
    (tmp_path / "a.json").write_text(json.dumps({"people": PEOPLE.to_dicts()}))
    with pytest.raises(veu.VeuError, match="no rows to shuffle"):
        mask("a.json", "b.json")


def test_shuffle_order_is_independent_of_batch_size_and_memory(monkeypatch):
    def compute_order(size):
        batches = pa.table({"n": range(1000)}).to_batches(size)
        return pa.Table.from_batches(shuffling.shuffle_batches(batches, bytes(32)))["n"].to_pylist()

    expected = compute_order(1000)
    monkeypatch.setattr(shuffling, "_PARTITION_BYTES", 500)
    assert compute_order(37) == expected != sorted(expected) == list(range(1000))


def test_shuffle_resets_pandas_index(key):
    copy = veu.mask(PEOPLE.to_pandas(), key=key, profile="analyst")
    assert copy.index.equals(pd.RangeIndex(ROW_COUNT))
    assert_rows_permuted(pl.from_pandas(copy))


def test_plan_applies_rules_per_profile(key):
    plan = veu.Plan.from_dict(tomllib.loads(PLAN))
    reloaded = veu.Plan.from_dict(tomllib.loads(plan.to_toml()))
    assert reloaded == plan
    assert reloaded.fingerprint == plan.fingerprint != veu.Plan(plan.tables).fingerprint
    analyst, partner = (veu.mask(PEOPLE, plan, key, profile=name).sort("mark") for name in plan.profiles)
    assert analyst["age"].equals(PEOPLE.sort("mark")["age"])
    assert partner["age"].value_counts()["count"].min() >= 20
    assert partner["id"].equals(PEOPLE.sort("mark")["id"])
    assert "status_id" not in partner
    with pytest.raises(veu.VeuError, match='Did you mean "partner"'):
        veu.mask(PEOPLE, plan, key, profile="partnr")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("k = 20", "kk = 20", 'unknown key "kk"'),
        ("k = 20", "k = 0", ">= 1"),
        ('status_id = "drop"', 'status = "drop"', "no column"),
    ],
)
def test_plan_rejects_invalid_profile(old, new, problem):
    with pytest.raises(veu.VeuError, match=problem):
        veu.Plan.from_dict(tomllib.loads(PLAN.replace(old, new)))


@pytest.mark.parametrize(
    ("values", "is_key"),
    [
        ([str(2024000 + row) for row in range(40)], True),
        ([f"AT-24-{row * 7 % 40:04}" for row in range(40)], True),
        ([f"E{1000 + row}" for row in range(40)], True),
        ([str(1980 + row) for row in range(40)], False),
        ([f"2024-03-{1 + row:02}" for row in range(30)], False),
        ([str(20240301 + row) for row in range(30)], False),
        ([str(30000 + row * 250) for row in range(40)], False),
        ([f"J{10 + row}" for row in range(40)], False),
    ],
)
def test_profile_rekeys_serial_column_under_any_name(values, is_key):
    copy = veu.mask(pl.DataFrame({"x": values}), build_keep_plan("x"), profile="analyst")
    assert (set(copy["x"]) != set(values)) == is_key


def build_keep_plan(column):
    return veu.Plan.from_dict({"version": 1, "tables": {"t": {"columns": {column: "keep"}}}})

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import veu
from veu.cli import app

ROOT = Path(__file__).parents[2]


def run_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_audit_docs_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/hospital.csv", ".")
    page = (ROOT / "docs/audit.md").read_text(encoding="utf-8")
    output = ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        invocation = run_cli(*line.split("#")[0].split()[1:])
        assert invocation.exit_code == 0, line
        output += invocation.stdout
    assert re.search(r"```text\n(.*?)```", page, re.DOTALL)[1] in output
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], namespace)
    assert namespace["result"].compared


def test_audit_exits_1_on_leak_without_printing_values(original, copy, tmp_path):
    original = original.head(100)
    original.write_csv(tmp_path / "in.csv")
    copy.head(100).with_columns(original["cpf"]).write_parquet(tmp_path / "out.parquet")
    text_result, json_result = (
        run_cli("audit", tmp_path / "out.parquet", "--original", tmp_path / "in.csv", *flags)
        for flags in ([], ["--json"])
    )
    assert (text_result.exit_code, json_result.exit_code, json.loads(json_result.stdout)["leaks"]) == (
        1,
        1,
        100,
    )
    assert re.search(r"cpf +cpf \(CPF\) +100 +1, 2, 3, 4, 5", text_result.stdout)
    for name in ("name", "email", "cpf", "phone", "address", "city", "status"):
        assert not any(value in text_result.output + json_result.output for value in original[name])


def test_audit_passes_shuffled_rekeyed_generalized_database(original, tmp_path):
    with closing(sqlite3.connect(tmp_path / "in.db")) as database, database:
        database.execute(
            "CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, cpf TEXT, birth_date TEXT, city TEXT)"
        )
        database.execute("CREATE TABLE orders (buyer INTEGER REFERENCES people (id), total REAL)")
        rows = (
            original.head(300)
            .select("id", "name", "cpf", pl.col("birth_date").cast(pl.String), "city")
            .rows()
        )
        database.executemany("INSERT INTO people VALUES (?, ?, ?, ?, ?)", rows)
        database.executemany("INSERT INTO orders VALUES (?, ?)", [(n % 300 + 1, n / 4) for n in range(500)])
    for copy in (tmp_path / "out", tmp_path / "out.db"):
        assert run_cli("mask", tmp_path / "in.db", copy, "--k", 6, "--profile", "partner").exit_code == 0
        result = veu.audit(copy, tmp_path / "in.db")
        tables = {table.original: table for table in result.tables}
        assert result.leaks == 0 and 6 <= tables["people"].risk.k < 12
        assert [(join.before, join.after) for join in tables["orders"].utility.joins] == [(500, 500)]
    assert (
        veu.audit(tmp_path / "out").tables[1].risk.k
        == veu.audit(tmp_path / "out", tmp_path / "in.db").tables[1].risk.k
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quasi": ["citi"]}, 'no column "citi". Did you mean "city"'),
        ({"quasi": "city", "sensitive": "city"}, "Choose one"),
        ({"plan": veu.Plan({})}, "names no column"),
        ({"original": [1]}, "Expected a pandas"),
    ],
)
def test_audit_rejects_invalid_options(original, options, message):
    with pytest.raises(veu.VeuError, match=message):
        veu.audit(original.head(20), **options)


def test_audit_accepts_empty_tables_and_unusual_types(original):
    table = original.head(6).with_columns(
        nothing=None,
        photo=pl.lit(b"\xff\x00"),
        wait=pl.duration(days="id"),
        tags=pl.concat_list("status"),
        ok=True,
    )
    for copy, source in ((table.clear(), table), (table, table.clear()), (table.clear(), table.clear())):
        result = veu.audit(copy, source)
        assert (result.leaks, result.tables[0].rows) == (0, copy.height)
    assert veu.audit(veu.mask(table).to_pandas(), table.to_arrow()).leaks == 0
    assert (
        veu.audit(table, table, quasi=["wait", "tags[]", "nothing"], sensitive=["ok"]).tables[0].risk.k == 1
    )


def test_audit_rejects_swapped_copy_and_original(original, copy):
    with pytest.raises(veu.VeuError, match="swapped"):
        veu.audit(original.head(50), copy.head(50))
    assert veu.audit(veu.mask(copy.head(50)), copy.head(50)).leaks == 0

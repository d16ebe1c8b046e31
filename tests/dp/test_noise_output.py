"""With the mechanism's output fixed, two sources that differ only in the noised column give identical copies."""

import csv
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from veu import VeuError

NAMES = ["Ana Souza", "Bruno Lima", "Carla Nunes", "Daniel Rocha", "Elisa Prado", "Fábio Reis"]
OPTIONS = "--column pay --bounds 0,5000 --epsilon 0.01 --key-file key --overwrite"
PLAN = """version = 1
[tables.pay.columns]
name = { action = "replace", kind = "full_name" }
note = { action = "constant", value = "x" }
pay = { action = "noise", bounds = [0, 5000], epsilon = 1, person = "name" }
"""


@pytest.fixture(autouse=True)
def fix_noise(run_command, monkeypatch):
    monkeypatch.setattr("veu.actions.noise.add_bounded_noise", lambda values, *_: np.full(len(values), 743.5))
    run_command("keygen key")
    Path("plan.toml").write_text(PLAN)


@pytest.mark.parametrize(
    "command",
    [
        f"dp noise pay.csv out.csv {OPTIONS}",
        "mask pay.csv out.csv --plan plan.toml --key-file key --overwrite",
    ],
)
def test_csv_copy_does_not_depend_on_original_values(run_command, command):
    results = set()
    for value in ["743.00", '"1,482.00"', '"743"', "743.5", "1.234", "52998224725", "€ 5"]:
        rows = "".join(f'{name},"a, b",{value if index % 2 else 9}\n' for index, name in enumerate(NAMES))
        Path("pay.csv").write_text(f"name,note,pay\n{rows}")
        results.add((run_command(command), Path("out.csv").read_text()))
    ((_, copy),) = results
    assert copy.count(",743.5\n") == len(NAMES)


def test_workbook_copy_does_not_depend_on_original_formats(run_command):
    copies = set()
    for value, number_format in [(743.5, "General"), (1482, "#,##0.00"), (9, '0.0" k"'), ("743.5", "@")]:
        book = openpyxl.Workbook()
        sheet = book.active
        for row in [["name", "pay"], *([name, value] for name in NAMES)]:
            sheet.append(row)
        sheet["B2"].number_format = number_format
        sheet["A3"].font = openpyxl.styles.Font(bold=True)
        sheet.column_dimensions["B"].width = len(number_format)
        book.save("pay.xlsx")
        run_command(f"dp noise pay.xlsx out.xlsx {OPTIONS}")
        copies.add(Path("out.xlsx").read_bytes())
    assert len(copies) == 1
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet["B2"].value, sheet["A3"].font.bold) == (743.5, True)


def create_database(declared_type, value):
    Path("pay.db").unlink(missing_ok=True)
    with closing(sqlite3.connect("pay.db")) as database, database:
        database.execute(f"CREATE TABLE staff (name TEXT, pay {declared_type})")
        database.executemany("INSERT INTO staff VALUES (?, ?)", [(NAMES[0], 5), (NAMES[1], value)])


@pytest.mark.parametrize(
    ("declared_type", "expected"), [("NUMERIC", 743.5), ("INTEGER", 744), ("TEXT", "743.5")]
)
@pytest.mark.parametrize("value", [7, 7.25, "1,482.00"])
def test_sqlite_rounding_depends_only_on_the_declared_type(run_command, declared_type, expected, value):
    create_database(declared_type, value)
    run_command(f"dp noise pay.db out.db {OPTIONS}")
    with closing(sqlite3.connect("out.db")) as database:
        assert database.execute("SELECT pay FROM staff").fetchall() == [(expected,)] * 2


def test_sqlite_column_without_affinity_is_rejected(run_command):
    create_database("", 7)
    with pytest.raises(VeuError, match="declared type"):
        run_command(f"dp noise pay.db out.db {OPTIONS}")


def test_other_columns_are_masked_by_default(run_command):
    emails = [f"user{index}@gmail.com" for index in range(len(NAMES))]
    source = pl.DataFrame({"name": NAMES, "email": emails, "status": "active", "pay": 5})
    source.write_csv("pay.csv")
    run_command(f"dp noise pay.csv out.csv {OPTIONS}")
    copy = Path("out.csv").read_text()
    assert not any(value in copy for value in [*NAMES, *emails])
    run_command("mask pay.csv masked.csv --key-file key")
    assert pl.read_csv("out.csv").drop("pay").equals(pl.read_csv("masked.csv").drop("pay"))
    run_command(f"dp noise pay.csv out.csv {OPTIONS} --no-mask")
    assert pl.read_csv("out.csv").drop("pay").equals(source.drop("pay"))


def test_every_table_of_a_directory_is_masked(run_command):
    Path("export").mkdir()
    pl.DataFrame({"name": NAMES, "pay": 5}).write_csv("export/pay.csv")
    pl.DataFrame({"name": NAMES, "team": "a"}).write_csv("export/teams.csv")
    run_command(f"dp noise export out --table pay.csv {OPTIONS}")
    assert pl.read_csv("out/pay.csv")["pay"].to_list() == [743.5] * len(NAMES)
    assert not set(pl.read_csv("out/teams.csv")["name"]) & set(NAMES)


def test_declared_layout_is_kept(run_command):
    rows = "".join(f"{name};2.500\n" for name in NAMES)
    Path("pay.csv").write_text(f"Payroll\nname;pay\n{rows}", encoding="cp1252")
    with pytest.raises(VeuError, match="--encoding"):
        run_command(f"dp noise pay.csv out.csv {OPTIONS} --title-rows 1")
    run_command(f"dp noise pay.csv out.csv {OPTIONS} --title-rows 1 --encoding cp1252")
    lines = Path("out.csv").read_text(encoding="cp1252").splitlines()
    assert [row[-1] for row in csv.reader(lines, delimiter=";")] == [
        "Payroll",
        "pay",
        *["743,5"] * len(NAMES),
    ]

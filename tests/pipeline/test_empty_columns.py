"""Rules that were proposed for empty columns, and the independence of `veu mask` from its output flags."""

import re
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import veu
from veu.cli import app

NAMES = ["Ana Silva", "John Smith", "Mary Johnson", "Carlos Souza", "Paula Lima", "Robert Miller"] * 5
FLAGS = ["true", "false"] * 15
FILLED = pl.DataFrame({"id": range(30), "extra": NAMES, "phone": FLAGS, "city": "Recife"})
EMPTY = FILLED.with_columns(pl.lit(None, pl.String).alias(name) for name in ("extra", "phone"))


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch, key):
    monkeypatch.chdir(tmp_path)
    key.save("veu.key")
    EMPTY.write_csv("empty.csv")
    FILLED.write_csv("filled.csv")
    veu.scan("empty.csv").plan.save("plan.toml")


def run_command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def edit_plan(pattern, replacement):
    Path("plan.toml").write_text(re.sub(pattern, replacement, Path("plan.toml").read_text()))
    return veu.Plan.load("plan.toml")


def test_plan_records_only_empty_columns():
    assert veu.Plan.load("plan.toml").tables["empty"].proposed_when_empty == {
        "extra": "keep",
        "phone": "replace",
    }


def test_mask_reclassifies_filled_columns():
    result = run_command("mask filled.csv copy.csv --plan plan.toml --key-file veu.key")
    copy = pl.read_csv("copy.csv", infer_schema=False)
    assert result.exit_code == 0
    assert 'column "extra": was empty when the plan was written' in result.stderr
    assert not set(copy["extra"]) & set(NAMES)
    assert copy["phone"].to_list() == FLAGS
    run_command("unmask copy.csv back.csv --plan plan.toml --key-file veu.key")
    assert pl.read_csv("back.csv", infer_schema=False)["phone"].to_list() == FLAGS


def test_python_interface_reclassifies_like_default_run(key):
    assert veu.mask(FILLED, veu.scan(EMPTY).plan, key)["phone"].to_list() == FLAGS
    assert not set(veu.mask(FILLED, veu.scan(EMPTY).plan, key)["extra"]) & set(NAMES)


def test_table_without_rows_is_reclassified(key):
    assert not set(veu.mask(FILLED, veu.scan(FILLED.clear()).plan, key)["extra"]) & set(NAMES)


def test_new_json_paths_get_rules(key):
    documents = FILLED.with_columns(extra=pl.lit('{"email": "ana@gmail.com", "active": "yes"}'))
    masked = veu.mask(documents, veu.scan(EMPTY).plan, key)["extra"][0]
    assert "ana@gmail.com" not in masked and '"active": "yes"' in masked


def test_edited_rule_is_not_reclassified(key):
    plan = edit_plan(
        r'\nphone = \{ action = "replace"[^}]*proposed', '\nphone = { action = "blank", proposed'
    )
    assert not set(veu.mask(FILLED, plan, key)["phone"]) & set(FLAGS)


def test_invalid_option_is_rejected():
    with pytest.raises(veu.VeuError, match="proposed_when_empty must name an action"):
        edit_plan('proposed_when_empty = "keep"', "proposed_when_empty = true")


@pytest.mark.parametrize(
    ("rule", "options", "exit_code"),
    [
        (None, "", 0),
        ('"keep"', "", 1),
        ('{ action = "keep", kind = "full_name" }', "", 0),
        (None, "--audit", 0),
        ('"copy"', "--audit", 1),
    ],
)
def test_output_flags_change_neither_exit_status_nor_copy(rule, options, exit_code):
    if rule:
        edit_plan("\nextra = .*", f"\nextra = {rule}")
    copies = set()
    for index, flag in enumerate(["", "--json", "--report report.html"]):
        result = run_command(
            f"mask filled.csv {index}.csv --plan plan.toml --key-file veu.key {options} {flag}"
        )
        assert result.exit_code == exit_code, flag
        assert "Wrote 30 rows" in result.output
        copies.add(Path(f"{index}.csv").read_bytes())
    assert len(copies) == 1

import hashlib
import json
from base64 import b64encode
from urllib.parse import quote

import polars as pl
import pytest
from click.testing import CliRunner

import veu
from veu.cli import app


def list_leaking_columns(copy, original, **options):
    tables = veu.audit(copy, original, **options).tables
    return {finding.column for table in tables for finding in table.survivals if finding.leaks}


def run_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def people(original):
    return original.head(40).select("id", "name", "email", "phone", "status")


@pytest.fixture(scope="module")
def masked(people, key):
    return veu.mask(people, key=key)


@pytest.mark.parametrize(
    "build_value",
    [
        lambda row: hashlib.sha256(str(row["id"]).encode()).hexdigest()[:14],
        lambda row: "".join(word[0] for word in row["name"].split()),
        lambda row: f"https://shop.example/u/{b64encode(row['email'].encode()).decode()}",
        lambda row: f"https://shop.example/?q={quote(quote(row['name']))}",
        lambda row: "4111111111111111" if row["id"] == 7 else "cash",
        lambda row: "gate code 5512" if row["id"] == 7 else "porch",
    ],
    ids=["token", "initials", "base64", "double percent", "bare card", "door code"],
)
def test_audit_detects_unexplained_survivors(people, masked, build_value):
    extra = pl.Series("aux", [build_value(row) for row in people.to_dicts()])
    assert list_leaking_columns(masked.with_columns(extra), people.with_columns(extra)) == {"aux"}


def test_audit_accepts_explained_survivors_and_lists_row_keys(people, masked):
    extra = {
        "id": pl.col("id") + 100_000,
        "weight": pl.col("id") * 1.37 + 50.001,
        "comment_karma": pl.lit(0),
    }
    result = veu.audit(masked.with_columns(**extra), people.with_columns(**extra))
    assert result.leaks == 0
    assert [(item.column, item.reason) for item in result.tables[0].unverified] == [("id", "row_key")]


def test_audit_ignores_match_that_splits_a_word(people, masked):
    original = people.with_columns(people["name"].clone().scatter(3, "Carla Malta"))
    for text, expected in (("Carl Amalta", set()), ("carla_malta", {"status"})):
        assert (
            list_leaking_columns(masked.with_columns(masked["status"].clone().scatter(3, text)), original)
            == expected
        )


def test_audit_rejects_unrelated_original(original, copy):
    with pytest.raises(veu.VeuError, match="no column in common"):
        veu.audit(copy.head(30), pl.DataFrame({"part": ["bolt", "nut"]}))
    with pytest.raises(veu.VeuError, match="unrelated"):
        veu.audit(copy.head(60), original.tail(60))


def test_audit_reports_undeclared_join_and_its_surviving_keys(people, masked, tmp_path):
    numbers = pl.Series("prontuario", [48_000 + 37 * index for index in range(40)])
    for directory, table in (
        ("in", people.with_columns(numbers)),
        ("out", masked.with_columns(numbers + 9001)),
    ):
        (tmp_path / directory).mkdir()
        table.write_csv(tmp_path / directory / "people.csv")
        pl.DataFrame({"who": numbers.to_list() * 2, "days": range(80)}).write_csv(
            tmp_path / directory / "stays.csv"
        )
    result = run_cli("audit", tmp_path / "out", "--original", tmp_path / "in")
    assert result.exit_code == 1 and "Broken join: who" in result.stdout


def test_audit_detects_personal_header_without_printing_it(tmp_path):
    for name in ("in.csv", "out.csv"):
        (tmp_path / name).write_text("Month,Sent to ana.prado@mail.example\n2024-01,yes\n2024-02,no\n")
    for flags in ([], ["--json"]):
        result = run_cli("audit", tmp_path / "out.csv", "--original", tmp_path / "in.csv", *flags)
        assert result.exit_code == 1 and "prado" not in result.output


def test_audit_accepts_json_wrapped_in_object(people, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps({"data": people.to_dicts()}))
    assert run_cli("mask", tmp_path / "in.json", tmp_path / "out.json").exit_code == 0
    assert veu.audit(tmp_path / "out.json", tmp_path / "in.json").leaks == 0


def test_report_follows_and_records_declared_kind(people, tmp_path):
    people.select("name", "status").write_csv(tmp_path / "in.csv")
    plan = tmp_path / "plan.toml"
    plan.write_text(
        'version = 1\n[tables.t.columns]\nname = { action = "keep", kind = "other" }\nstatus = "keep"\n'
    )
    veu.Plan.load(plan).save(plan, overwrite=True)
    for arguments in (
        ("mask", tmp_path / "in.csv", tmp_path / "out.csv"),
        ("audit", tmp_path / "out.csv", "--original", tmp_path / "in.csv"),
    ):
        result = run_cli(*arguments, "--plan", plan, "--json")
        (table,) = json.loads(result.stdout)["tables"]
        assert (result.exit_code, table["columns"][0]["kinds"], table["columns"][0]["corrected"]) == (
            0,
            ["other"],
            True,
        )
        assert table["unverified"] == [{"column": "name", "reason": "declared"}]

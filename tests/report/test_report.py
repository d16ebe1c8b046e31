import hashlib
import json
import os
import re
import shlex
import shutil
from html import unescape
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import veu
from veu.cli import app
from veu.i18n import LANGUAGES
from veu.pipeline.report import build_audit_report
from veu.report.names import find_personal_names
from veu.report.page import render_report

ROOT = Path(__file__).parents[2]
HOSPITAL = pl.read_csv(ROOT / "examples/hospital.csv", infer_schema=False)
SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    HOSPITAL.write_csv("hospital.csv")


def run_command(command, expected_exit_code=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == expected_exit_code, result.output
    return result.stdout


def read_page_text(page):
    body = Path(page).read_text("utf-8").partition("</style>")[2]
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def test_documented_commands_produce_consistent_html_and_json():
    manual = (ROOT / "docs/report.md").read_text("utf-8")
    mask_command, comparison_command, audit_command = re.search(r"```sh\n(.*?)\n```", manual, re.DOTALL)[
        1
    ].split("\n")
    report_json = json.loads(run_command(mask_command.removeprefix("veu") + " --json"))
    (table,) = report_json["tables"]
    assert (report_json["verdict"], report_json["leaks"], report_json["masking"]["key"]) == (
        "unique",
        0,
        "forgotten",
    )
    assert report_json["plan"] == veu.scan("hospital.csv").plan.fingerprint
    assert report_json["sha256"] == hashlib.sha256(Path("safe.csv").read_bytes()).hexdigest()
    assert [(column["action"], column["row_key"]) for column in table["columns"][:2]] == [
        ("keep", True),
        ("replace", False),
    ]
    assert ["lgpd", "sensitive", ["health"], 1, 1] in [list(law.values()) for law in report_json["laws"]]

    page = read_page_text("report.html")
    assert f"{table['risk']['unique']} of 200 people" in page
    for expected in (
        report_json["plan"],
        report_json["sha256"],
        "Row keys in this data: id.",
        "art. 5, II",
        "Signature",
    ):
        assert expected in page
    assert not [
        value
        for column in HOSPITAL
        for value in column.drop_nulls()
        if value in page + json.dumps(report_json)
    ]

    run_command(comparison_command.removeprefix("veu"))
    assert f"{table['risk']['unique']} de 200 pessoas" in read_page_text("relatorio.html")
    assert (
        json.loads(run_command(audit_command.removeprefix("veu").partition(">")[0]))["verdict"]
        == "identified"
    )


def test_report_describes_k_anonymity_without_plan_values():
    plan = veu.scan("hospital.csv").plan.to_toml()
    plan = re.sub("mother_name = .*", 'mother_name = { action = "constant", value = "Xanadu" }', plan)
    Path("veu.toml").write_text(plan, encoding="utf-8")
    HOSPITAL.select(pl.col("city").unique(), region=pl.lit("Atlantis")).write_csv(
        "regions.csv", include_header=False
    )
    options = "--plan veu.toml --profile partner --k 5 --hierarchy city=regions.csv --report r.html --json"
    report_json = json.loads(output := run_command(f"mask hospital.csv safe.csv {options}"))
    (table,) = report_json["tables"]
    assert (report_json["verdict"], report_json["masking"]["k"]) == ("grouped", 5)
    assert table["risk"]["k"] >= 5
    city = next(column for column in table["columns"] if column["name"] == "city")
    assert (city["action"], city["kept"], city["tells"], 0 < city["loss"] <= 1) == (
        "generalize",
        False,
        True,
        True,
    )
    assert not any(column["row_key"] for column in table["columns"])
    assert "two recipients can still link their copies" in read_page_text("r.html")
    assert not re.search("Xanadu|Atlantis", output + read_page_text("r.html"))


def test_mask_reports_leak_and_exits_1():
    plan = re.sub("\nname = .*", '\nname = "copy"', veu.scan("hospital.csv").plan.to_toml())
    Path("veu.toml").write_text(plan, encoding="utf-8")
    run_command("mask hospital.csv safe.csv --plan veu.toml --report r.html", expected_exit_code=1)
    assert "Do not release: original identifiers" in read_page_text("r.html")
    assert HOSPITAL["name"][0] not in read_page_text("r.html")


def test_report_redacts_names_that_contain_data():
    Path("ward").mkdir()
    HOSPITAL.with_columns(diagnosis_C50=1, **{"ana@gmail.com": 2}).write_csv("ward/maria_silva.csv")
    report = build_audit_report("ward")
    assert report.hidden == 3
    assert not re.search("C50|gmail|maria", json.dumps(report.to_dict()) + render_report(report))


@pytest.mark.parametrize(
    "name",
    [
        "Ana Paula da Silva",
        "김민수.csv",
        "laudos/529.982.247-25.csv",
        "scores.joao_pereira",
        "cpf_52998224725",
    ],
)
def test_personal_names_are_detected(name):
    ordinary_names = [
        *HOSPITAL.columns,
        "first_name",
        "정류장명",
        "시장유형",
        "sales_2024-01-31.csv",
        "author.email",
    ]
    assert find_personal_names([[name, *ordinary_names]], [pl.Series(["email"])]) == [name]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("safe.csv --report nowhere/r.html", "does not exist"),
        ("safe.csv --report taken.html", "already exists"),
        ("safe.csv --report hospital.csv --overwrite", "End its name in .html"),
        ("safe.html --report safe.html", "part of the source or of the copy"),
        (f"safe.csv --report {'r' * 300}.html", "too long"),
    ],
)
def test_invalid_report_path_is_rejected_before_masking(options, message):
    Path("taken.html").touch()
    with pytest.raises(veu.VeuError, match=message):
        run_command(f"mask hospital.csv {options}")
    assert sorted(path.name for path in Path().iterdir()) == ["hospital.csv", "taken.html"]


def test_page_escapes_headers_and_has_no_requests_or_overflow():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not installed")
    from playwright.sync_api import sync_playwright

    HOSPITAL.rename({"city": f"city {SCRIPT}", "id": "w" * 300}).write_csv("odd.csv")
    report = build_audit_report("odd.csv", "odd.csv")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page, events = browser.new_page(viewport={"width": 720, "height": 900}), []
        for event in ("console", "dialog", "request"):
            page.on(event, lambda payload: events.append(payload))
        for language in LANGUAGES:
            page.set_content(render_report(report, language))
            assert f"city {SCRIPT}" in page.inner_text("body")
            assert page.evaluate("document.scripts.length") == 0
            assert page.evaluate("document.styleSheets.length") == 1
            assert page.evaluate("document.documentElement.scrollWidth") == 720
    assert not events

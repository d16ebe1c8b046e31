"""The installed example plugin is known to the scan, the plan, the page and the audit."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import polars as pl
import pytest

import veu

ROOT = Path(__file__).parents[2]
CODES = [f"LK-{number * 7919:06}" for number in range(13, 53)]
ROWS = pl.DataFrame(
    {"locker": CODES, "status": "open", "memo": [f"see {code} today" for code in CODES[::-1]]}
)
PLAN = """version = 1
[tables.gym.columns]
locker = { action = "replace", kind = "locker" }
status = { action = "truncate", length = 2 }
memo = "keep"
"""


@pytest.fixture(autouse=True)
def write_inputs(tmp_path):
    ROWS.write_ipc(tmp_path / "gym.feather")
    (tmp_path / "plan.toml").write_text(PLAN)


def test_example_has_fewer_than_60_lines():
    assert sum(len(path.read_text("utf-8").splitlines()) for path in ROOT.glob("examples/plugin/*.py")) < 60


def test_public_names_resolve_when_plugin_is_imported_first(run_python):
    run_python("-c", "import veu_example_plugin; from veu.plugin import *")


def test_scan_proposes_plugin_kind_for_plugin_format(run_veu):
    assert "locker code" in run_veu("scan gym.feather --write-plan proposed.toml").stdout
    assert 'locker = { action = "replace", kind = "locker" }' in Path("proposed.toml").read_text("utf-8")


def test_scan_does_not_keep_text_that_plugin_recognizer_matches(run_python):
    ROWS.select("memo").write_csv("memos.csv")
    script = "import veu; print(veu.scan('memos.csv').plan.tables['memos'].columns['memo'].name)"
    assert veu.scan("memos.csv").plan.tables["memos"].columns["memo"].name == "keep"
    assert run_python("-c", script).stdout.strip() != "keep"


def test_mask_applies_plugin_kind_action_and_recognizer(run_veu):
    run_veu("mask gym.feather safe.feather --plan plan.toml --report report.html")
    masked = pl.read_ipc("safe.feather")
    assert not set(masked["locker"]) & set(CODES)
    assert set(masked["status"]) == {"op"}
    assert masked["memo"].to_list() == [f"see {code} today" for code in masked["locker"].reverse()]
    assert "Only the first characters of each value." in Path("report.html").read_text("utf-8")


def test_plan_validates_options_of_plugin_action(run_veu):
    Path("plan.toml").write_text(PLAN.replace("length = 2", "length = 0"))
    assert "length" in run_veu("mask gym.feather safe.feather --plan plan.toml", expected_status=2).stderr


@pytest.mark.parametrize("length", [3, 100, -20])
def test_scan_rejects_truncated_file_of_plugin_format(run_veu, length):
    Path("bad.feather").write_bytes(Path("gym.feather").read_bytes()[:length])
    assert "bad.feather: is not a Feather file" in run_veu("scan bad.feather", expected_status=2).stderr


def test_audit_reports_leaks_of_plugin_kind(run_veu):
    audit = json.loads(run_veu("audit gym.feather --original gym.feather --json", expected_status=1).stdout)
    leaks = {(leak["column"], leak["kind"]) for table in audit["tables"] for leak in table["survivals"]}
    assert {("locker", "locker"), ("memo", "free_text")} <= leaks


def test_audit_finds_plugin_recognizer_matches_without_original(run_veu):
    ROWS.select("memo").write_csv("memos.csv")
    assert "locker code" in run_veu("audit memos.csv").stdout


@pytest.mark.usefixtures("run_python")
def test_page_falls_back_to_english_labels_of_plugin():
    command = [sys.executable, "-m", "veu", "ui", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(
                base_url=server.stdout.readline().strip(),
                headers={"Accept-Language": "ko"},
                follow_redirects=True,
                trust_env=False,
                timeout=60,
            ) as client:
                content = Path("gym.feather").read_bytes()
                client.put(
                    "uploads/batch", params={"name": "gym.feather"}, content=content
                ).raise_for_status()
                page = client.post("open/files", data={"upload": "batch"}).raise_for_status().text
        finally:
            server.terminate()
    assert 'lang="ko"' in page
    assert "locker code" in page
    assert ">Truncate<" in page

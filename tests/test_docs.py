"""The examples in the docs run, the links resolve, and the generated reference is up to date."""

import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import veu

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_reference_is_up_to_date():
    generated = runpy.run_path(str(ROOT / "tools/reference.py"))["build_reference"]() + "\n"
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == generated, "Run `make reference`."


@pytest.fixture
def run_shell_examples(tmp_path, monkeypatch):
    """Return a function that runs a page's shell examples in an empty directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return lambda page: subprocess.run(
        ["sh", "-e"], input="".join(read_code_blocks(page, "sh")), text=True, check=True
    )


def test_masking_examples_run(run_shell_examples):
    shutil.copy(ROOT / "examples/customers.csv", ".")
    run_shell_examples("docs/masking.md")
    source, restored = (pl.read_csv(name, infer_schema=False) for name in ("customers.csv", "restored.csv"))
    assert restored["cpf"].equals(source["cpf"])

    namespace = {}
    exec(*read_code_blocks("docs/masking.md", "python"), namespace)
    assert namespace["same_each_time"].equals(pl.read_csv("safe.csv", infer_schema=False))
    Path("page.toml").write_text(*read_code_blocks("docs/masking.md", "toml"), encoding="utf-8")
    assert veu.mask(source, veu.Plan.load("page.toml"))["cpf"][0] == "***.982.247-**"


def test_anonymity_examples_run(run_shell_examples):
    shutil.copy(ROOT / "examples/hospital.csv", ".")
    run_shell_examples("docs/anonymity.md")
    assert pl.read_csv("partner.csv").group_by("birth_date", "city").len()["len"].min() >= 10
    Path("page.toml").write_text(
        veu.scan("hospital.csv").plan.to_toml() + "".join(read_code_blocks("docs/anonymity.md", "toml")),
        encoding="utf-8",
    )
    copy = veu.mask(pl.read_csv("hospital.csv"), veu.Plan.load("page.toml"), profile="partner")
    assert "mother_name" not in copy


@pytest.mark.parametrize(
    ("page", "example"), [("inicio-rapido.md", "customers.csv"), ("quick-start-ko.md", "deliveries.csv")]
)
def test_quick_start_examples_run(run_shell_examples, page, example):
    Path("examples").mkdir()
    shutil.copy(ROOT / "examples" / example, "examples")
    run_shell_examples(f"docs/{page}")
    assert len(list(Path().glob("*.html"))) == 1


def test_readme_commands_run(run_shell_examples):
    for name in ("customers.csv", "in.csv"):
        shutil.copy(ROOT / "examples/customers.csv", name)
    commands = re.findall(r"veu (?:mask|audit) \w+\.csv[^`\n]*", PAGES[0].read_text(encoding="utf-8"))
    for command in (candidate for candidate in commands if "--learn" not in candidate):
        subprocess.run(command.split(), check=True)
    assert {"safe.csv", "out.csv", "report.html"} < {path.name for path in Path().iterdir()}


def test_sqlite_examples_run(run_shell_examples):
    with closing(sqlite3.connect("app.db")) as database:
        database.executescript("CREATE TABLE users (email TEXT); INSERT INTO users VALUES ('ana@gmail.com')")
    lines = "".join(read_code_blocks("docs/databases.md", "sh")).splitlines()
    subprocess.run(
        ["sh", "-e"], input="\n".join(line for line in lines if "://" not in line), text=True, check=True
    )
    for copy in (pl.read_parquet("safe/users.parquet"), pl.read_csv("safe.csv/users.csv")):
        assert copy["email"][0].endswith("@example.com")


def test_detector_example_returns_documented_classes():
    namespace = {}
    exec(*read_code_blocks("docs/detector.md", "python"), namespace)
    assert list(namespace["detector"].classify(namespace["values"])) == [
        "person_name",
        "street_address",
        "product",
    ]


def test_links_resolve():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in anchors, f"{page.name}: {name}#{anchor}"


def test_privacy_examples_run(run_shell_examples):
    pl.DataFrame({"patient": range(1, 301), "ward": ["A", "B", "C"] * 100, "days": 4}).write_csv("visits.csv")
    run_shell_examples("docs/privacy.md")
    assert pl.read_csv("noisy.csv")["days"].n_unique() > 100

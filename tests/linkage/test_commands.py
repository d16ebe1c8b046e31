"""The three-party walkthrough in docs/linkage.md, and the commands' input validation."""

import json
import random
import re
import secrets
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from veu import VeuError, link
from veu.cli import app

ROOT = Path(__file__).parents[2]
ENCODE = "link encode hospital.csv {} --schema link.toml --key-file link.key --id id --ids {} --overwrite"


def read_code_blocks(language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs/linkage.md").read_text(encoding="utf-8"), re.DOTALL
    )


def run_command(line):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def read_csv(name):
    return pl.read_csv(name, infer_schema=False)


def read_linked_ids():
    ids = [dict(read_csv(f"{owner}_ids.csv").rows()) for owner in ("hospital", "registry")]
    rows = [(ids[0][a], ids[1][b]) for a, b in read_csv("pairs.csv").rows()]
    return pl.DataFrame(rows, ["id_a", "id_b"], orient="row")


@pytest.fixture(scope="module")
def walkthrough(tmp_path_factory):
    """A directory in which every documented command has been run, and their combined output."""
    directory = tmp_path_factory.mktemp("walkthrough")
    for name in ("hospital", "registry", "known_pairs"):
        shutil.copy(ROOT / f"examples/{name}.csv", directory)
    lines = "".join(read_code_blocks("sh")).replace("\\\n", " ").splitlines()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.setattr(secrets, "token_bytes", random.Random(1).randbytes)
        return directory, "".join(
            run_command(line.removeprefix("veu ")).output for line in lines if line.startswith("veu ")
        )


@pytest.fixture
def walkthrough_output(walkthrough, tmp_path, monkeypatch):
    shutil.copytree(walkthrough[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return walkthrough[1]


def test_walkthrough_links_known_pairs(walkthrough_output):
    pairs = read_csv("pairs.csv")
    assert pairs.columns == ["handle_a", "handle_b"]
    assert pairs["handle_a"].is_sorted()
    known = set(read_csv("known_pairs.csv").rows())
    for actual in (read_linked_ids(), read_csv("id_pairs.csv")):
        assert known <= set(actual.rows())
        assert len(actual) <= 85
    assert f"Linked {len(pairs)} pairs between 200 and 200 records." in walkthrough_output
    assert Path("hospital_ids.csv").stat().st_mode & 0o777 == 0o600
    assert Path("scores.svg").read_text(encoding="utf-8").startswith("<svg")


def test_join_includes_columns_of_both_owners(walkthrough_output):
    hospital, registry, study = read_csv("hospital.csv"), read_csv("registry.csv"), read_csv("study.csv")
    joined = read_linked_ids().join(hospital, left_on="id_a", right_on="id")
    joined = joined.join(registry, left_on="id_b", right_on="id")
    assert sorted(study.select("a_city", "a_diagnosis", "b_pension").rows()) == sorted(
        joined.select("city", "diagnosis", "pension").rows()
    )
    assert study["id"].to_list() == [str(number) for number in range(1, len(joined) + 1)]
    assert not re.search("h[0-9a-f]{16}", Path("study.csv").read_text(encoding="utf-8"))


def test_shared_files_contain_no_name_or_id(walkthrough_output):
    hospital = read_csv("hospital.csv")
    names = ("link.toml", "hospital.enc", "pairs.csv", "hospital_release.csv", "study.csv", "scores.svg")
    shared_content = walkthrough_output.encode() + b"".join(Path(name).read_bytes() for name in names)
    assert not [value for value in [*hospital["id"], *hospital["name"]] if value.encode() in shared_content]


def test_documented_python_example_builds_study(walkthrough_output):
    names = {}
    exec("".join(read_code_blocks("python")), names)
    assert len(names["study"]) == len(names["links"]) >= 80


def test_evaluate_prints_json(walkthrough_output):
    ids = "--ids-a hospital_ids.csv --ids-b registry_ids.csv"
    actual = json.loads(
        run_command(f"link evaluate hospital.enc registry.enc --truth known_pairs.csv {ids} --json").stdout
    )
    links = len(read_csv("pairs.csv"))
    assert (actual["links"], actual["recall"], actual["precision"]) == (links, 1, 80 / links)
    assert actual["exposure_a"]["commonest_filter"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("link match hospital.enc registry.enc pairs.csv", "already exists"),
        ("link match hospital.enc registry.enc hospital.enc --overwrite", "inputs"),
        ("link match hospital.enc registry.enc link.key --overwrite", "is a key"),
        ("link match hospital.csv registry.enc new.csv", "not a file of encodings"),
        ("link match missing.enc registry.enc new.csv", "cannot read"),
        (ENCODE.format("new.enc", "new.enc"), "two outputs"),
        (ENCODE.format("new.enc", "hospital.csv"), "inputs"),
        (ENCODE.format("new.enc", "nowhere/ids.csv"), "does not exist"),
        ("link schema hospital.csv new.toml --fields name,birth_dat", 'Did you mean "birth_date"'),
        ("link evaluate hospital.enc registry.enc --truth known_pairs.csv", "--ids-a and --ids-b"),
        ("link join pairs.csv registry_release.csv hospital_release.csv new.csv", "Give A before B"),
        ("link join pairs.csv hospital.csv registry.csv new.csv", "veu link release"),
        (
            "link release registry.csv pairs.csv new.csv --id id --ids hospital_ids.csv",
            "lacks 8. of the linked ids",
        ),
    ],
)
def test_invalid_command_modifies_no_file(walkthrough_output, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(VeuError, match=message):
        run_command(line)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_join_writes_empty_study_without_links(walkthrough_output):
    Path("pairs.csv").write_text("handle_a,handle_b\n")
    run_command(
        "link release hospital.csv pairs.csv hospital_release.csv --id id --ids hospital_ids.csv --overwrite"
    )
    run_command("link join pairs.csv hospital_release.csv registry_release.csv study.parquet")
    assert pl.read_parquet("study.parquet").shape == (0, 12)


def test_encode_preserves_ids_as_text(people, schema, link_key, tmp_path):
    ids = ["007", "7", "1e3", "-5", "=1+1", "'=1+1", "@x", 'a,"b"']
    table = people.generate_tables(8, 0)[0].with_columns(id=pl.Series(ids))
    encoded = link.encode(table, schema, link_key, id="id")
    encoded.save(tmp_path / "a.enc", tmp_path / "ids.csv")
    assert read_csv(tmp_path / "ids.csv")["id"].to_list() == [*ids[:4], "'=1+1", "''=1+1", "'@x", 'a,"b"']
    pairs = encoded.ids.select(handle_a="handle", handle_b="handle")
    assert len(link.release(table, pairs, id="id", ids=tmp_path / "ids.csv")) == 8


def test_match_names_missing_extra(walkthrough_output):
    code = "import sys; sys.modules['numba'] = None; from veu.cli import main; main()"
    arguments = "link match hospital.enc registry.enc new.csv".split()
    process = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert (process.returncode, 'pip install "numba>=' in process.stderr) == (2, True)

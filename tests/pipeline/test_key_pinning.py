"""A plan's key_fingerprint, through the command line, the Python API and the web UI's job."""

from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import veu
from veu import Key, Plan, VeuError
from veu.cli import app
from veu.pipeline.mask import open_mask_job
from veu.web.plan_editor import PlanEditor

ROWS = pl.DataFrame({"cpf": ["529.982.247-25", "123.456.789-09"]})
OTHER_KEY = Key(bytes(32))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, key):
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("people.csv")
    key.save("right.key")
    OTHER_KEY.save("wrong.key")


def run_command(arguments, exit_code=0):
    result = CliRunner().invoke(app, arguments.split())
    if isinstance(result.exception, VeuError):  # `main` prints it and exits with status 2.
        result.exit_code, result.output_bytes = 2, str(result.exception).encode()
    assert result.exit_code == exit_code, result.output
    return result.output


def test_commands_reject_keys_other_than_pinned_key():
    run_command("scan people.csv --write-plan plan.toml --key-file right.key")
    run_command("mask people.csv safe.csv --plan plan.toml --key-file right.key")
    for command, expected in [
        ("mask people.csv out.csv --key-file wrong.key", "different fingerprint"),
        ("mask people.csv out.csv", "no key was given"),
        ("unmask safe.csv out.csv --key-file wrong.key", "different fingerprint"),
    ]:
        assert expected in run_command(f"{command} --plan plan.toml", 2)
        assert not Path("out.csv").exists()
    assert "verified" not in run_command("unmask safe.csv out.csv --plan plan.toml --key-file right.key")
    assert pl.read_csv("out.csv").equals(ROWS)


def test_unpinned_plan_warns_until_the_printed_line_is_added(key):
    run_command("scan people.csv --write-plan plan.toml")
    output = run_command("mask people.csv safe.csv --plan plan.toml --key-file right.key")
    unmask = "unmask safe.csv out.csv --plan plan.toml --key-file wrong.key --overwrite"
    assert "key could not be verified" in run_command(unmask)
    line = output[output.index("key_fingerprint") :].splitlines()[0]
    Path("plan.toml").write_text(f"{line}\n{Path('plan.toml').read_text()}")
    assert "different fingerprint" in run_command(unmask, 2)
    assert Plan.load("plan.toml").key_fingerprint == key.fingerprint


def test_scan_does_not_overwrite_or_ignore_the_key_file(key):
    assert "requires --write-plan" in run_command("scan people.csv --key-file right.key", 2)
    run_command("scan people.csv --write-plan right.key --key-file right.key --overwrite", 2)
    assert Key.load("right.key") == key


@pytest.mark.parametrize("profile", [None, "partner"])
def test_python_mask_verifies_the_key_and_keeps_its_surrogates(key, profile):
    plan = veu.scan(ROWS).plan
    pinned = plan.pin_key(key)
    assert veu.mask(ROWS, pinned, key, profile=profile).equals(veu.mask(ROWS, plan, key, profile=profile))
    for wrong_key in (OTHER_KEY, None):
        with pytest.raises(VeuError, match="pins a key"):
            veu.mask(ROWS, pinned, wrong_key, profile=profile)


def test_python_unmask_verifies_the_key_or_warns(key):
    plan = veu.scan(ROWS).plan
    masked = veu.mask(ROWS, plan, key)
    assert veu.unmask(masked, plan.pin_key(key), key).equals(ROWS)
    with pytest.raises(VeuError, match="different fingerprint"):
        veu.unmask(masked, plan.pin_key(key), OTHER_KEY)
    with pytest.warns(UserWarning, match=r"key could not be verified.*cpf") as caught:
        veu.unmask(masked, plan, OTHER_KEY)
    assert caught[0].filename == __file__


def test_web_job_verifies_the_key(key):
    plan = PlanEditor.open("people.csv", OTHER_KEY, veu.scan(ROWS).plan.pin_key(key)).plan
    with pytest.raises(VeuError, match="different fingerprint"), open_mask_job("people.csv", plan, OTHER_KEY):
        pass


def test_secret_pasted_as_fingerprint_is_rejected_and_not_quoted(key):
    with pytest.raises(VeuError, match="key_fingerprint") as caught:
        Plan.from_dict({"version": 1, "tables": {}, "key_fingerprint": key.secret.hex()})
    assert key.secret.hex() not in str(caught.value)

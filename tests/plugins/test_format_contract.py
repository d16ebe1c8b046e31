"""The contract of a file format. Every registered format is enrolled, including those of installed plugins."""

from pathlib import Path, PurePath

import polars as pl
import pytest
from click.testing import CliRunner

import veu
from veu.actions.keep import Copy
from veu.actions.replace import Replace
from veu.cli import app
from veu.io.formats import FORMATS, FileName

# The formats that veu only reads cannot make a round trip, and are tested against sample files in tests/io.
EXTENSIONS = [
    name for name in FORMATS if (file := FileName.from_path(PurePath(f"a.{name}"))) == file.output_name
]
ROWS = pl.DataFrame(
    {
        "email": [f"user{index}@gmail.com" for index in range(60)],
        "label": [f'ação "{index}", 홍' for index in range(60)],
    }
)


@pytest.fixture
def mask_file(tmp_path, monkeypatch, key):
    """Mask with `copy` for the labels and the given rule for the e-mail addresses."""
    monkeypatch.chdir(tmp_path)
    ROWS.write_csv("data.csv")
    key.save(tmp_path / "veu.key")

    def mask_file(source, destination, *options, email_rule=None):
        plan = veu.scan(source).plan
        (table,) = plan.tables.values()
        table.columns.update(email=email_rule or Copy(), label=Copy())
        Path("plan.toml").write_text(plan.to_toml(), encoding="utf-8")
        arguments = ["mask", source, destination, "--plan", "plan.toml", "--key-file", "veu.key", *options]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output

    return mask_file


@pytest.mark.parametrize("extension", EXTENSIONS)
class TestFormatContract:
    @pytest.mark.parametrize("compression", ["", ".gz"])
    def test_rows_round_trip(self, mask_file, extension, compression):
        mask_file("data.csv", f"first.{extension}{compression}")
        mask_file(f"first.{extension}{compression}", f"second.{extension}{compression}")
        mask_file(f"second.{extension}{compression}", "result.csv")
        assert pl.read_csv("result.csv").equals(ROWS)

    def test_profile_shuffles_and_masks_rows(self, mask_file, extension):
        mask_file("data.csv", f"first.{extension}")
        rule = Replace(kind="email")
        mask_file(f"first.{extension}", f"second.{extension}", "--profile", "analyst", email_rule=rule)
        mask_file(f"second.{extension}", "result.csv")
        result = pl.read_csv("result.csv")
        assert result["label"].sort().equals(ROWS["label"].sort())
        assert not result["label"].equals(ROWS["label"])
        assert not set(result["email"]) & set(ROWS["email"])


def test_example_plugin_satisfies_contract(run_python):
    result = run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "feather")
    assert "3 passed" in result.stdout

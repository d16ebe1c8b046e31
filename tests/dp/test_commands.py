import json
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from veu import VeuError
from veu.dp.budget import Budget

NOISE = "dp noise pay.csv noisy.csv --column pay --budget b"


@pytest.fixture(autouse=True)
def create_source_and_budget(run_command):
    Path("pay.csv").write_text(
        "id;uf;pay\n" + "".join(f"{row // 3 + 1};SP;2.500\n" for row in range(600)) + "201;RJ;\n"
    )
    run_command("dp budget b --epsilon 10 --delta 1e-5")


def test_noise_resamples_one_column_and_reports_cost(run_command):
    output = run_command(f"{NOISE} --bounds 0,5000 --epsilon 1 --person id --decimal ,")
    assert "ε = 1 for each value, and ε = 3 for each person" in output
    assert all(phrase in output for phrase in ("only this column", "add up", "ε = 3 spent"))
    old, new = (pl.read_csv(name, separator=";", decimal_comma=True) for name in ("pay.csv", "noisy.csv"))
    assert new.drop("pay").equals(old.drop("pay"))
    assert new["pay"][-1] is None
    assert new["pay"].mean() == pytest.approx(2500, abs=2200)
    first = Path("noisy.csv").read_text()
    run_command(f"{NOISE} --bounds 0,5000 --epsilon 1 --decimal , --overwrite")
    assert Path("noisy.csv").read_text() != first


def test_mask_charges_budget_for_noised_column(run_command):
    Path("veu.toml").write_text(
        'version = 1\n[tables.pay.columns]\nid = "rekey"\nuf = "keep"\npay = { action = "noise", bounds = [0, 5000], '
        'epsilon = 2, mechanism = "gaussian", delta = 1e-6, person = "id", decimal = "," }'
    )
    output = run_command("mask pay.csv safe.csv --plan veu.toml --budget b")
    assert 2 < float(re.search(r"ε = ([\d.]+), δ = 1e-06 for each person", output)[1]) < 6
    assert "noise in pay" in run_command("dp budget b")


def test_query_prints_groups_with_intervals(run_command):
    command = (
        "dp query pay.csv mean --column pay --bounds 0,5000 --person id --by uf --delta 1e-9 "
        "--epsilon 8 --budget b"
    )
    (answer,) = json.loads(run_command(f"{command} --json"))["answers"]
    assert answer["uf"] == "SP"
    assert answer["low"] < answer["mean"] < answer["high"]
    assert answer["mean"] == pytest.approx(2500, abs=200)
    with pytest.raises(VeuError, match="cannot pay"):
        run_command(command)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"{NOISE} --bounds 0,1 --epsilon 0", "positive and finite"),
        (f"{NOISE} --bounds 0,1 --epsilon inf", "positive and finite"),
        (f"{NOISE} --bounds 0,1 --epsilon 1 --mechanism gaussian", "needs a delta"),
        (f"{NOISE} --bounds 5,1 --epsilon 1", "lower first"),
        (f"{NOISE} --bounds 0,1 --epsilon 1 --person who", '"who"'),
        (f"{NOISE} --bounds 0,1 --epsilon 1 --person pay", "which is noised"),
        (f"{NOISE} --bounds 0,1 --epsilon 4 --person id --decimal ,", "cannot pay"),
        ("dp noise pay.csv b --column pay --bounds 0,1 --epsilon 1 --overwrite", "never overwritten"),
        ("dp query pay.csv sum --column pay --person id --epsilon 1 --budget b", "bounds"),
        ("dp query pay.csv count --person ID --epsilon 1 --budget b", 'no column "ID"'),
    ],
)
def test_rejected_release_charges_and_writes_nothing(run_command, arguments, message):
    with pytest.raises(VeuError, match=message):
        run_command(arguments)
    assert not Budget("b").read_statement().charges
    assert not Path("noisy.csv").exists()


def test_study_reports_true_and_nominal_epsilon(run_command):
    pairs = {
        "id1": [1] * 20,
        "id2": range(2, 22),
        "<script>": [0.9] * 5 + [0.2] * 15,
        "is_match": [1] * 5 + [0] * 15,
    }
    pl.DataFrame(pairs).write_csv("pairs.csv")
    run_command("link study pairs.csv study.html --score <script>")
    page = Path("study.html").read_text(encoding="utf-8")
    assert "not a private release" in page
    assert "<td>Laplace<td>0.025<td>0.78<td>31.2<td>624<td>" in page
    assert "<script>" not in page
    with pytest.raises(VeuError, match="row 1: should be a score"):
        run_command("link study pairs.csv other.html --score id2")


def test_match_writes_noisy_scores_with_conditional_epsilon(run_command):
    shutil.copy(Path(__file__).parents[2] / "examples/hospital.csv", ".")
    run_command("link schema hospital.csv link.toml")
    run_command("keygen link.key --for linkage")
    for name in "xy":
        run_command(
            f"link encode hospital.csv {name}.enc --schema link.toml --key-file link.key --id id --ids {name}.csv"
        )
    match = "link match x.enc y.enc pairs.csv --scores scores.csv --measures dice,entropy --budget b"
    with pytest.raises(VeuError, match="cannot pay"):
        run_command(f"{match} --epsilon 11")
    assert not Path("pairs.csv").exists()

    output = run_command(f"{match} --epsilon 10")
    assert all(phrase in output for phrase in ("conditional", "ε = 10 for each record", "ε = 10 spent"))
    scores = pl.read_csv("scores.csv")
    assert scores.drop("dice", "entropy").equals(pl.read_csv("pairs.csv"))
    # Every pair is identical, and two measures share the epsilon.
    assert np.abs(scores.select("dice", "entropy").to_numpy() - 1).mean() == pytest.approx(2 / 10, rel=0.4)

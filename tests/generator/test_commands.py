"""End-to-end training, with reduced step and sample counts."""

import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import msgspec
import polars as pl
import pytest

import veu
from veu import VeuError
from veu.actions.generate.modelfile import GeneratorModel
from veu.cli import app
from veu.generator import seqgan, training
from veu.generator.filtering import SampleFilter
from veu.generator.record import TrainingState
from veu.generator.rollouts import sample_sequences

ROOT = Path(__file__).parents[2]
DELIVERIES = pl.read_csv(ROOT / "examples/deliveries.csv", infer_schema=False)
TRAIN = "generator train deliveries.csv names.model --column recipient --rounds 1"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/deliveries.csv", ".")
    reduced_limits = {
        "_MIN_STEPS": 100,
        "_MAX_STEPS": 100,
        "_SAMPLES_TO_SCORE": 500,
        "_TEMPERATURES": (0.7, 1.0),
    }
    reduced_limits |= {
        "_MAX_POOL_SIZE": 3000,
        "_LEARNING_RATE": 0.05,
        "_FIRST_DISCRIMINATOR_STEPS": 2,
        "_DISCRIMINATOR_STEPS": 1,
    }
    for name, value in (reduced_limits | {"_POLICY_STEPS": 1}).items():
        monkeypatch.setattr(training, name, value)
    monkeypatch.setattr(seqgan, "ROLLOUT_COUNT", 2)
    settings = partial(training.Settings, hidden=16)
    monkeypatch.setattr("veu.pipeline.learn.Settings", partial(settings, rounds=0))
    monkeypatch.setattr(training, "Settings", settings)

    def run(command):
        app(shlex.split(command), standalone_mode=False)
        return "".join(capsys.readouterr())

    return run


def test_documentation_examples_run_in_order(run):
    page = (ROOT / "docs/generator.md").read_text(encoding="utf-8")
    blocks = {
        language: re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
        for language in ("sh", "python", "toml")
    }
    learned, trained, sampled = (
        run(line.removeprefix("veu ")) for line in "".join(blocks["sh"]).splitlines()
    )
    exec(*blocks["python"], {})
    assert "in address were learned from 2,400 addresses" in learned
    assert pl.read_csv("safe.csv")["phone"].n_unique() == DELIVERIES["phone"].n_unique()
    assert (
        not SampleFilter("street_address", DELIVERIES["address"])
        .is_real(pl.read_csv("safe.csv")["address"])
        .any()
    )

    path = Path("recipients.model")
    model = GeneratorModel.load(path)
    assert "phase won" in trained
    assert len(sampled.splitlines()) == len(set(sampled.splitlines()) & set(model.values)) == 5
    assert path.stat().st_mode & 0o777 == 0o600
    content = path.read_bytes()
    assert not any(
        name.encode() in content
        for name in DELIVERIES["recipient"]
        if len(name) == 3 and name not in model.pool
    )
    assert not set(model.values) & set(DELIVERIES["recipient"])

    # Unfiltered samples do contain real values.
    resumed = training.GeneratorTrainer("full_name", DELIVERIES["recipient"], training.Settings(), path)
    raw = resumed.vocabulary.decode(
        sample_sequences(resumed.state.pretrained, 500, resumed.length, resumed._create_rng(0))
    )
    assert len(set(raw) & set(DELIVERIES["recipient"])) > 25

    rule = re.sub('"[0-9a-f]{16}"', f'"{model.fingerprint}"', *blocks["toml"])
    assert rule in trained
    run("scan deliveries.csv --write-plan veu.toml")
    plan = re.sub("(?m)^recipient = .*\n", rule, Path("veu.toml").read_text(encoding="utf-8"))
    Path("veu.toml").write_text(plan, encoding="utf-8")
    assert set(veu.mask(DELIVERIES, veu.Plan.load("veu.toml"))["recipient"]) <= set(model.values)


def test_resume_reproduces_uninterrupted_model(run, monkeypatch):
    run(TRAIN.replace("names.model", "whole.model"))

    def interrupt(*arguments):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(seqgan.SeqGan, "train_policy", interrupt)
        run(TRAIN)
    assert not Path("names.model").exists()
    assert Path("names.model.checkpoint").stat().st_mode & 0o777 == 0o600
    assert "Pre-training" not in run(f"{TRAIN} --resume").split("Add --resume to continue")[1]
    assert Path("names.model").read_bytes() == Path("whole.model").read_bytes()
    assert not Path("names.model.checkpoint").exists()

    assert "time ran out" in run(f"{TRAIN} --resume --rounds 3 --seconds 0.001")
    with pytest.raises(VeuError, match="trained on other values"):
        run(f"{TRAIN} --resume --column phone")


def test_resume_loads_v1_model():
    path = Path(__file__).parent / "v1/phones.model"
    resumed = training.GeneratorTrainer("phone", DELIVERIES["phone"], training.Settings(rounds=1), path)
    assert resumed.state.record.adversarial.rounds == 1
    assert TrainingState.load(path).to_bytes() == GeneratorModel.load(path).training


@pytest.mark.parametrize(
    ("change", "filler"),
    [({"plain": None}, None), ({"plain": {"rounds": 0, "temperature": 0, "score": 0}}, None), ({}, b"\xff")],
)
def test_resume_rejects_invalid_state(tmp_path, change, filler):
    model = GeneratorModel.load(Path(__file__).parent / "v1/phones.model")
    record, arrays = msgspec.msgpack.decode(model.training)
    state = record | change, [filler * len(array) if filler else array for array in arrays]
    GeneratorModel("phone", model.pool, msgspec.msgpack.encode(state)).save(
        path := tmp_path / "m", overwrite=True
    )
    with pytest.raises(VeuError, match="damaged"):
        training.GeneratorTrainer("phone", DELIVERIES["phone"], training.Settings(), path)


def test_learn_preserves_joins_and_split_names(run):
    names = DELIVERIES["recipient"].unique(maintain_order=True)
    with closing(sqlite3.connect("shop.db")) as shop, shop:
        shop.executescript("""
            CREATE TABLE customers (full_name TEXT PRIMARY KEY, address TEXT);
            CREATE TABLE orders (full_name TEXT REFERENCES customers);
            CREATE TABLE staff (first_name TEXT, last_name TEXT);
            CREATE TABLE visitors (full_name TEXT);
        """)
        shop.executemany(
            "INSERT INTO customers VALUES (?, ?)",
            zip(names, DELIVERIES["address"][:9].to_list() * 300, strict=False),
        )
        shop.executemany("INSERT INTO orders VALUES (?)", zip(names[:50]))
        shop.executemany("INSERT INTO visitors VALUES (?)", zip(names[:50]))
        shop.executemany("INSERT INTO staff VALUES (?, ?)", ((name[1:], name[0]) for name in names[:50]))
    summary = run("mask shop.db safe.db --learn")
    assert "The addresses in address have built-in" in summary
    with closing(sqlite3.connect("safe.db")) as safe:
        assert safe.execute("SELECT count(*) FROM orders JOIN customers USING (full_name)").fetchone() == (
            50,
        )
        staff = safe.execute("SELECT last_name || first_name FROM staff").fetchall()
        # The visitors join the customers, so their names carry the suffix that keeps that key unique.
        visitors = safe.execute("SELECT full_name FROM visitors JOIN customers USING (full_name)").fetchall()
        assert staff == [(name.split()[0],) for (name,) in visitors]
        assert not {name for (name,) in staff} & set(names)


def test_learn_excludes_real_names_from_fallback_surrogates(run):
    """The source names come from the word lists, so many fallback surrogates would collide by chance."""
    seeds = pl.DataFrame({"name": [chr(0xAC00 + number) + "민수" for number in range(4000)]})
    plan = {"version": 1, "tables": {"t": {"columns": {"name": {"action": "replace", "kind": "full_name"}}}}}
    names = veu.mask(seeds, veu.Plan.from_dict(plan), veu.Key(bytes(32)))["name"]
    cells = pl.concat([names[:2000], names[2000:3000] + " 고객님", names[3000:3500] + "/" + names[3500:]])
    cells.to_frame().write_csv("people.csv")
    assert "were learned" in run("mask people.csv safe.csv --learn")
    new = pl.read_csv("safe.csv")["name"]
    assert new[2000:3000].str.ends_with(" 고객님").all()
    assert not set(re.findall(r"\w+", " ".join(new))) & set(names)


def test_learn_prints_summary_with_report(run):
    DELIVERIES.head(50).write_csv("few.csv")
    assert "have built-in" in run("mask few.csv safe.csv --learn --report report.html")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--column few", "has 40 distinct, well-formed values, and training requires 500"),
        ("--column note", "only names, addresses and phone numbers"),
        ("--column note --kind street_address", "has 0 distinct, well-formed values"),
        ("--column notes", 'Did you mean "note"'),
        ("--column NOTE", 'Did you mean "note"'),
        ("--column few --resume", "no training to resume"),
    ],
)
def test_train_rejects_invalid_options(run, options, message):
    note = (
        "The parcel for " + DELIVERIES["waybill"] + " was left at the door, as nobody answered the bell." * 4
    )
    few = DELIVERIES["recipient"].unique(maintain_order=True)[:40].to_list() * 75
    pl.DataFrame({"few": few, "note": note}).write_csv("odd.csv")
    with pytest.raises(VeuError, match=message):
        run(f"generator train odd.csv odd.model {options}")
    assert not list(Path().glob("odd.model*"))

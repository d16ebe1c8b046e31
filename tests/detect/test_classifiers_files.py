"""Detector files: version 1 files give unchanged predictions, and invalid files are rejected."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from veu.detect.classifiers import load, modelfile
from veu.errors import VeuError

# Trained on the invented fruit and tools of test_classifiers_training.py. Never regenerate them.
FIXTURES = Path(__file__).with_name("classifiers_v1")
VALUES = pl.Series(["BANANA verde", "serrote velho", "김철수 12"])
FRUIT_PROBABILITIES = {
    "ngram": [0.9961, 0.0019, 0.4473],
    "digram-forest": [0.99, 0.0, 0.3],
    "digram-mlp": [0.7966, 0.0401, 0.0761],
}


def write_modified_fixture(tmp_path, fixture, save=np.savez, **changes):
    with np.load(FIXTURES / f"{fixture}.npz") as archive:
        arrays = dict(archive)
    save(
        tmp_path / "altered.npz", **arrays | {name: change(arrays[name]) for name, change in changes.items()}
    )
    return tmp_path / "altered.npz"


@pytest.mark.parametrize(("method", "expected"), FRUIT_PROBABILITIES.items())
def test_v1_predictions_are_unchanged_without_scikit_learn(method, expected, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    detector = load(FIXTURES / f"{method}.npz")
    assert detector.classes == ("fruit", "tool")
    assert detector.probabilities(VALUES)[:, 0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"MARKER\n" * 50,
        lambda content: content[: len(content) // 2],
        lambda content: content[:-1],
        lambda content: content[:3000] + b"MARKER" + content[3006:],
    ],
    ids=["empty", "text", "half", "last byte", "overwritten"],
)
@pytest.mark.parametrize("method", FRUIT_PROBABILITIES)
def test_load_rejects_corrupt_bytes(tmp_path, method, damage):
    (tmp_path / "damaged").write_bytes(damage((FIXTURES / f"{method}.npz").read_bytes()))
    with pytest.raises(VeuError, match="damaged, or not a detector") as error:
        load(tmp_path / "damaged")
    assert "MARKER" not in str(error.value)


@pytest.mark.parametrize(
    ("fixture", "array", "change"),
    [
        ("ngram", "weights", lambda weights: weights[:-1]),
        ("ngram", "unit", lambda unit: unit * np.float32("nan")),
        ("ngram", "classes", lambda classes: classes[[0, 0]]),
        ("ngram", "classes", lambda classes: classes.astype(object)),
        ("ngram", "method", lambda _: "digram-mlp"),
        ("digram-mlp", "chosen", lambda chosen: chosen + 676),
        ("digram-mlp", "output_bias", lambda bias: bias[:1]),
        ("digram-forest", "children", lambda children: children.clip(max=1)),
        ("digram-forest", "votes", lambda votes: votes * 0),
        ("digram-forest", "feature", lambda feature: feature + 20),
    ],
)
def test_load_rejects_inconsistent_arrays(tmp_path, fixture, array, change):
    with pytest.raises(VeuError, match="damaged"):
        load(write_modified_fixture(tmp_path, fixture, **{array: change}))


def test_load_rejects_compressed_archive(tmp_path):
    with pytest.raises(VeuError, match="not a detector"):
        load(write_modified_fixture(tmp_path, "ngram", np.savez_compressed))


def test_load_rejects_newer_format(tmp_path):
    with pytest.raises(VeuError, match="Upgrade veu"):
        load(write_modified_fixture(tmp_path, "ngram", veu_detector=lambda version: version + 1))


def test_save_and_load_reject_oversized_detector(tmp_path, monkeypatch):
    detector = load(FIXTURES / "ngram.npz")
    monkeypatch.setattr(modelfile, "MAX_DETECTOR_FILE_BYTES", 100)
    with pytest.raises(VeuError, match="too large"):
        load(FIXTURES / "ngram.npz")
    with pytest.raises(VeuError, match="fewer examples"):
        detector.save(tmp_path / "large")
    assert not list(tmp_path.iterdir())


def test_save_replaces_file_only_with_overwrite(tmp_path):
    detector, path = load(FIXTURES / "ngram.npz"), tmp_path / "things.model"
    path.write_text("mine")
    with pytest.raises(VeuError, match="already exists"):
        detector.save(path)
    detector.save(path, overwrite=True)
    assert load(path).classes == detector.classes

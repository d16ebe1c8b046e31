"""Training on a directory of examples, and the digram methods compared with scikit-learn."""

import gzip
import sys
from itertools import product

import numpy as np
import polars as pl
import pytest

from veu.detect.classifiers import examples, load, train
from veu.detect.classifiers.digrams import DIGRAMS, DigramVectorizer
from veu.detect.classifiers.estimators import fit_forest, fit_network
from veu.detect.classifiers.forest import ForestModel
from veu.detect.classifiers.network import MlpModel
from veu.errors import VeuError

METHODS = ("ngram", "digram-forest", "digram-mlp")
QUALITIES = ("azul", "grande", "pequeno", "clássico", "rápido", "antigo", "novo", "comum")
THINGS = {
    "fruit": ("maçã", "banana", "mamão", "limão"),
    "tool": ("martelo", "serrote", "alicate", "formão"),
    "vehicle": ("ônibus", "bicicleta", "caminhão", "trem"),
}
EXAMPLES = {name: [" ".join(pair) for pair in product(things, QUALITIES)] for name, things in THINGS.items()}
UNSEEN = pl.Series(["BANANA verde", "serrote velho", "onibus escolar"])


@pytest.fixture
def examples_directory(tmp_path):
    for name, values in EXAMPLES.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(values), encoding="utf-8")
    return tmp_path


@pytest.mark.parametrize("method", METHODS)
def test_trained_detector_round_trips_through_file(examples_directory, method):
    detector = train(examples_directory, method)
    detector.save(examples_directory / "things.npz")
    assert detector.classify(UNSEEN).to_list() == list(THINGS)
    assert np.array_equal(
        load(examples_directory / "things.npz").probabilities(UNSEEN), detector.probabilities(UNSEEN)
    )


def test_training_is_deterministic(examples_directory):
    assert np.array_equal(
        train(examples_directory).probabilities(UNSEEN), train(examples_directory).probabilities(UNSEEN)
    )


def test_digram_features_match_scikit_learn():
    from sklearn.feature_extraction.text import TfidfVectorizer

    values = [*EXAMPLES["fruit"], "RUA São João, 12", "", "김"]
    reference = TfidfVectorizer(
        analyzer="char", ngram_range=(2, 2), strip_accents="unicode", vocabulary=DIGRAMS
    )
    expected = reference.fit_transform(values).toarray()
    digrams = DigramVectorizer.fit(pl.Series(values))
    assert np.allclose(digrams.compute_features(pl.Series(values)), expected[:, digrams.chosen], atol=1e-6)
    assert (np.diff(expected.mean(axis=0)[digrams.chosen]) < 1e-6).all()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("fit", "model"), [(fit_forest, ForestModel), (fit_network, MlpModel)])
def test_exported_model_matches_scikit_learn(fit, model, classes):
    values, labels = examples.flatten_examples(
        {name: pl.Series(EXAMPLES[name]) for name in list(THINGS)[:classes]}
    )
    digrams = DigramVectorizer.fit(values).select_top(20)
    estimator = fit(digrams.compute_features(values), labels)
    queries = pl.concat([values, UNSEEN])
    expected = estimator.predict_proba(digrams.compute_features(queries))
    assert np.allclose(
        model.from_estimator(digrams, estimator).predict_probabilities(queries), expected, atol=1e-3
    )


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *product(["utf-8", "utf-8-sig", "utf-16", "cp1252"], [EXAMPLES["fruit"]]),
        ("cp949", ("빨간 사과", "노란 바나나", "제주 감귤")),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_read_values_accepts_encodings_and_line_endings(tmp_path, encoding, words, line_end):
    values = [f"{word} {number}" for word in words for number in range(3)]
    (tmp_path / "a.txt").write_bytes(line_end.join([*values, "", f" {values[0]} ", ""]).encode(encoding))
    assert examples.read_values(tmp_path / "a.txt").to_list() == values


def test_examples_include_gzip_and_ignore_other_files(examples_directory):
    (examples_directory / "Bird.TXT.gz").write_bytes(
        gzip.compress("\n".join(f"ave {n}" for n in range(30)).encode())
    )
    (examples_directory / "README.md").write_text("notes")
    (examples_directory / "._fruit.txt").write_bytes(b"\0\5")
    assert list(examples.read_examples(examples_directory)) == ["Bird", *THINGS]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bird.txt", b"MARKER\n" * 100, r"too few examples \(1 distinct\)"),
        ("bird.txt", b"", "empty"),
        ("bird.txt", b"MARKER\0\x81\x8d\xff" * 51, "not text"),
        ("bird.txt.gz", gzip.compress(b"MARKER" * 100, mtime=0)[:-9], "damaged"),
        ("fruit.txt.gz", b"", "already holds the class fruit"),
    ],
    ids=["repeats", "empty", "binary", "truncated", "twice"],
)
def test_train_names_invalid_file_without_quoting_it(examples_directory, name, content, message):
    (examples_directory / name).write_bytes(content)
    with pytest.raises(VeuError, match=message) as error:
        train(examples_directory)
    assert name in str(error.value)
    assert "MARKER" not in str(error.value)


def test_train_rejects_oversized_decompressed_file(examples_directory, monkeypatch):
    monkeypatch.setattr(examples, "MAX_EXAMPLE_FILE_BYTES", 5000)
    (examples_directory / "bird.txt.gz").write_bytes(gzip.compress(b"a" * 5001))
    with pytest.raises(VeuError, match="Train on a sample"):
        train(examples_directory)


def test_train_requires_directory_with_two_classes(tmp_path):
    with pytest.raises(VeuError, match="cannot read the directory"):
        train(tmp_path / "absent")
    with pytest.raises(VeuError, match="at least two classes"):
        train(tmp_path)


@pytest.mark.parametrize(
    ("method", "features", "message"),
    [
        ("ngram", 85, "Leave it out"),
        ("digram-mlp", 0, "from 1 to 676"),
        ("digram-forest", 677, "from 1 to 676"),
        ("svm", None, "Unknown method"),
    ],
)
def test_train_rejects_invalid_options(examples_directory, method, features, message):
    with pytest.raises(VeuError, match=message):
        train(examples_directory, method, features)


def test_digram_methods_reject_classes_without_digrams(examples_directory):
    for name in ("과일", "도구"):
        (examples_directory / f"{name}.txt").write_text(
            "\n".join(f"{name} {n}" for n in range(30)), encoding="utf-8"
        )
    with pytest.raises(VeuError, match="Use --method ngram"):
        train(examples_directory, "digram-forest")


def test_only_digram_training_requires_scikit_learn(examples_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert train(examples_directory).classes == tuple(THINGS)
    with pytest.raises(VeuError, match=r'pip install "scikit-learn>='):
        train(examples_directory, "digram-mlp")

"""Train a detector from a directory of examples."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, get_args

import polars as pl

from veu.detect.classifiers.adagrad import fit_ngrams
from veu.detect.classifiers.characters import normalize_values
from veu.detect.classifiers.detector import Detector
from veu.detect.classifiers.digrams import DIGRAMS, MAX_DIGRAM_TEXT_LENGTH, DigramVectorizer
from veu.detect.classifiers.estimators import fit_forest, fit_network, require_scikit_learn
from veu.detect.classifiers.examples import flatten_examples, read_examples
from veu.detect.classifiers.forest import ForestModel
from veu.detect.classifiers.network import MlpModel
from veu.errors import VeuError

type Method = Literal["ngram", "digram-forest", "digram-mlp"]


def train(folder: Path, method: Method = "ngram", features: int | None = None) -> Detector:
    """Return a detector with one class for each `NAME.txt` or `NAME.txt.gz` in the directory `folder`.

    `features` is the number of digrams that a digram method keeps, most relevant first; all 676 by default. Raise
    `VeuError` if the options or the examples are invalid.
    """
    _validate_options(method, features)
    return fit_detector(read_examples(folder), method, features)


def fit_detector(
    examples: Mapping[str, pl.Series], method: Method = "ngram", features: int | None = None
) -> Detector:
    """Return a detector fitted to `examples`, which maps each class name to its values."""
    classes = tuple(examples)
    values, labels = flatten_examples(examples)
    if method == "ngram":
        return Detector(classes, fit_ngrams(values, labels))
    _validate_digram_coverage(examples)
    digrams = DigramVectorizer.fit(values).select_top(features or len(DIGRAMS))
    if method == "digram-forest":
        return Detector(
            classes, ForestModel.from_estimator(digrams, fit_forest(digrams.compute_features(values), labels))
        )
    return Detector(
        classes, MlpModel.from_estimator(digrams, fit_network(digrams.compute_features(values), labels))
    )


def _validate_options(method: Method, features: int | None) -> None:
    if method not in get_args(Method.__value__):
        raise VeuError(f"Unknown method. Choose one of: {', '.join(get_args(Method.__value__))}.")
    if method == "ngram":
        if features is not None:
            raise VeuError("--features counts digrams. Leave it out, or choose a digram method.")
        return
    if features is not None and not 1 <= features <= len(DIGRAMS):
        raise VeuError(f"--features must be from 1 to {len(DIGRAMS)}, the number of digrams.")
    require_scikit_learn()


def _validate_digram_coverage(examples: Mapping[str, pl.Series]) -> None:
    """Raise `VeuError` if two or more classes mostly lack digrams, which would make them indistinguishable."""
    classes_without_digrams = [
        name
        for name, values in examples.items()
        if 2 * normalize_values(values, MAX_DIGRAM_TEXT_LENGTH).str.contains("[a-z]{2}").sum() < len(values)
    ]
    if len(classes_without_digrams) > 1:
        raise VeuError(
            "The digram methods read only the letters a to z, "
            f"which most examples of {', '.join(classes_without_digrams)} lack. Use --method ngram."
        )

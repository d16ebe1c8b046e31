"""A trained classifier of single values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from veu.detect.classifiers import modelfile
from veu.detect.classifiers.arrays import ClassifierModel, Float32Array
from veu.errors import VeuError

SHIPPED_DETECTOR_PATH = Path(__file__).parent / "shipped" / "detector.npz"
# A batch's working arrays should fit the processor's cache.
_BATCH_SIZE = 2048


@dataclass(frozen=True, eq=False)
class Detector:
    """Classifies single values as one of `classes`."""

    classes: tuple[str, ...]
    model: ClassifierModel = field(repr=False)

    def probabilities(self, values: pl.Series) -> Float32Array:
        """Return a matrix with a row for each of `values`, summing to 1, and a column for each class.

        A null is read as empty text. Raise `VeuError` if `values` cannot be cast to text.
        """
        text = _as_text(values)
        probabilities = np.empty((len(text), len(self.classes)), np.float32)
        for start in range(0, len(text), _BATCH_SIZE):
            probabilities[start : start + _BATCH_SIZE] = self.model.predict_probabilities(
                text.slice(start, _BATCH_SIZE)
            )
        return probabilities

    def classify(self, values: pl.Series, among: Sequence[str] | None = None) -> pl.Series:
        """Return the most probable class of each of `values`, or null for a null.

        `among` restricts the candidate classes. Raise `VeuError` if it is empty or has an unknown class.
        """
        candidates = self.classes if among is None else among
        if not candidates or not set(candidates) <= set(self.classes):
            raise VeuError(
                f"--among must list one or more of this detector's classes: {', '.join(self.classes)}."
            )
        columns = [self.classes.index(name) for name in candidates]
        best = self.probabilities(values)[:, columns].argmax(axis=1)
        return pl.Series(values.name, candidates).gather(best).set(values.is_null(), None)

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Write the detector to `path`. Raise `VeuError` if the file exists, unless `overwrite` is true."""
        modelfile.write_detector(path, self.classes, self.model, overwrite=overwrite)


def load(path: Path | None = None) -> Detector:
    """Return the detector saved at `path`, or the shipped one. Raise `VeuError` if the file is invalid."""
    return _load_shipped() if path is None else Detector(*modelfile.read_detector(path))


@cache
def _load_shipped() -> Detector:
    return load(SHIPPED_DETECTOR_PATH)


def _as_text(values: pl.Series) -> pl.Series:
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise VeuError(f"Column {values.name}: only text, numbers and dates can be classified.") from None

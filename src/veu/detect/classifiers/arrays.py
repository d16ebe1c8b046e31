"""The protocol that every classifier model implements, and array helpers for the models."""

from typing import Any, Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

Float32Array = NDArray[np.float32]
IndexArray = NDArray[np.intp]

_MAX_WEIGHT = np.float32(1e6)


class ClassifierModel(Protocol):
    """A frozen dataclass of NumPy arrays. Its field names are the keys of the detector file, so they cannot change."""

    def predict_probabilities(self, values: pl.Series) -> Float32Array:
        """Return a matrix with a row for each of `values` and a column for each class."""

    def is_valid(self, class_count: int) -> bool:
        """Return whether the arrays, as read from a file, are consistent with each other and with `class_count`."""


def is_valid_array(array: NDArray[Any], dtype: type[np.generic], *shape: int) -> bool:
    """Return whether `array` has `dtype` and `shape`, and no weight so large that sums could overflow."""
    if array.dtype != dtype or array.shape != shape:
        return False
    return array.dtype.kind != "f" or bool((np.abs(array) < _MAX_WEIGHT).all())


def compute_softmax(scores: Float32Array) -> Float32Array:
    """Return each row of `scores` as probabilities."""
    exponentials = np.exp(scores - scores.max(axis=1, keepdims=True))
    exponentials /= exponentials.sum(axis=1, keepdims=True)
    return exponentials

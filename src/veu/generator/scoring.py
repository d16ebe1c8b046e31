"""A single score for a generator's quality and diversity."""

import numpy as np
import polars as pl

from veu.arrays import Floats
from veu.text.ragged import RaggedArray

_HASH_BITS, _MAX_NGRAM_LENGTH = 13, 4
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SMOOTHING = 5


class SampleScorer:
    """Scores the distance of samples from the validation values. Lower is better; the training values score 1.

    The score is the chi-squared distance between character n-gram frequencies, divided by the fraction of samples
    that are distinct. It grows with both spurious and missing n-grams.
    """

    def __init__(self, training: pl.Series, validation: pl.Series) -> None:
        self._target = _compute_ngram_frequencies(validation)
        training_frequencies = _compute_ngram_frequencies(training)
        self._weights = 1 / (training_frequencies + _SMOOTHING / len(training))
        self._baseline_distance = self._compute_distance(training_frequencies)

    def __call__(self, samples: pl.Series) -> float:
        if samples.is_empty():
            return np.inf
        return (
            self._compute_distance(_compute_ngram_frequencies(samples))
            / self._baseline_distance
            * len(samples)
            / samples.n_unique()
        )

    def _compute_distance(self, frequencies: Floats) -> float:
        return float(np.sum(self._weights * (frequencies - self._target) ** 2))


def _compute_ngram_frequencies(values: pl.Series) -> Floats:
    """Return the mean count of each hashed n-gram per element of `values`."""
    code_points = RaggedArray.from_characters(values + "\n" * (_MAX_NGRAM_LENGTH - 1)).items.astype(np.uint64)
    hashes, counts = np.zeros_like(code_points), np.zeros(2**_HASH_BITS)
    for offset in range(_MAX_NGRAM_LENGTH):
        hashes = (hashes + np.roll(code_points, offset)) * _HASH_MULTIPLIER
        counts += np.bincount((hashes >> np.uint64(64 - _HASH_BITS)).astype(np.intp), minlength=len(counts))
    return counts / len(values)

"""The features of Labres, Grégio and Silva: TF-IDF over the 676 pairs of letters.

The paper computes them with scikit-learn, so these are its defaults: a smoothed IDF and L2-normalized rows.
"""

from dataclasses import dataclass
from string import ascii_lowercase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.detect.classifiers.arrays import Float32Array, is_valid_array
from veu.detect.classifiers.characters import PackedText

DIGRAMS = tuple(first + second for first in ascii_lowercase for second in ascii_lowercase)
MAX_DIGRAM_TEXT_LENGTH = 1000
_BATCH_SIZE = 4096


@dataclass(frozen=True)
class DigramVectorizer:
    """Each digram's inverse document frequency (`idf`), and the selected digrams (`chosen`), most relevant first."""

    idf: Float32Array
    chosen: NDArray[np.int16]

    @classmethod
    def fit(cls, values: pl.Series) -> DigramVectorizer:
        """Return a vectorizer with all digrams, ranked by their mean TF-IDF in `values`."""
        counts = count_digrams(values)
        idf = (np.log((1 + len(values)) / (1 + np.count_nonzero(counts, axis=0))) + 1).astype(np.float32)
        relevance = _compute_tf_idf(counts, idf).mean(axis=0, dtype=np.float64)
        return cls(idf, np.argsort(-relevance, kind="stable").astype(np.int16))

    def select_top(self, feature_count: int) -> DigramVectorizer:
        """Return a vectorizer with only the `feature_count` most relevant digrams."""
        return DigramVectorizer(self.idf, self.chosen[:feature_count])

    def get_feature_names(self) -> list[str]:
        return [DIGRAMS[index] for index in self.chosen]

    def compute_features(self, values: pl.Series) -> Float32Array:
        """Return a TF-IDF matrix with a row for each of `values` and a column for each selected digram."""
        return _compute_tf_idf(count_digrams(values), self.idf).take(self.chosen, axis=1)

    def has_valid_digrams(self) -> bool:
        """Return whether `idf` and `chosen`, as read from a file, have valid types, shapes and indices."""
        return (
            is_valid_array(self.idf, np.float32, len(DIGRAMS))
            and is_valid_array(self.chosen, np.int16, self.chosen.size)
            and 0 < self.chosen.size <= len(DIGRAMS)
            and bool(((self.chosen >= 0) & (self.chosen < len(DIGRAMS))).all())
        )


def count_digrams(values: pl.Series) -> Float32Array:
    """Return a matrix of the count of each digram in each of `values`."""
    counts = np.zeros((len(values), len(DIGRAMS)), np.float32)
    for start in range(0, len(values), _BATCH_SIZE):
        characters = PackedText.from_values(values.slice(start, _BATCH_SIZE), MAX_DIGRAM_TEXT_LENGTH)
        letters = characters.code_points.astype(np.intp) - ord("a")
        is_letter = (letters >= 0) & (letters < len(ascii_lowercase))
        positions = np.flatnonzero(is_letter[:-1] & is_letter[1:])
        digrams = letters[positions] * len(ascii_lowercase) + letters[positions + 1]
        np.add.at(counts, (start + characters.get_value_indices()[positions], digrams), 1)
    return counts


def _compute_tf_idf(counts: Float32Array, idf: Float32Array) -> Float32Array:
    weighted = counts * idf
    weighted /= np.linalg.norm(weighted, axis=1, keepdims=True).clip(min=1)
    return weighted

"""The shipped method: a linear model over hashed character n-grams and words.

Saved weights are indexed by these hashes, so changing them requires a new format version.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.detect.classifiers.arrays import Float32Array, compute_softmax, is_valid_array
from veu.detect.classifiers.characters import SPACE, START, PackedText

MAX_TEXT_LENGTH = 48
MAX_NGRAM_LENGTH = 5
_GOLDEN_RATIO = np.uint32(0x9E3779B1)
_BASE_MULTIPLIER = 0x2C1B3C6D  # Each feature type multiplies its hashes by the next odd number from this one.

Hashes32 = NDArray[np.uint32]


@dataclass(frozen=True)
class NgramModel:
    """An int8 weight for each bucket and class, and the quantization scale `unit`."""

    weights: NDArray[np.int8]
    unit: Float32Array

    def predict_probabilities(self, values: pl.Series) -> Float32Array:
        characters = PackedText.from_values(values, MAX_TEXT_LENGTH)
        by_character = np.zeros((len(characters.code_points), self.weights.shape[1]), np.int16)
        for bucket in compute_buckets(characters, len(self.weights)):
            by_character += self.weights.take(bucket, axis=0)
        by_value = np.add.reduceat(by_character, characters.starts, dtype=np.int32).astype(np.float32)
        return compute_softmax(by_value * self.unit * compute_length_scale(characters))

    def is_valid(self, class_count: int) -> bool:
        bucket_count = self.weights.size // class_count
        return (
            bucket_count > 1
            and bucket_count.bit_count() == 1
            and is_valid_array(self.weights, np.int8, bucket_count, class_count)
            and is_valid_array(self.unit, np.float32)
        )


def compute_buckets(characters: PackedText, bucket_count: int) -> Iterator[Hashes32]:
    """Yield, for each feature type, the bucket of the feature that ends at each character.

    `bucket_count` must be a power of two.
    """
    shift = np.uint32(33 - bucket_count.bit_length())
    for feature_type, hashes in enumerate(_hash_features(characters)):
        scattered = hashes * np.uint32(_BASE_MULTIPLIER + 2 * feature_type)
        scattered >>= shift
        yield scattered


def compute_length_scale(characters: PackedText) -> Float32Array:
    """Return a factor per value that gives its features about the same norm, whatever its length."""
    return (characters.lengths**-0.5).astype(np.float32)[:, None]


def _hash_features(characters: PackedText) -> Iterator[Hashes32]:
    """Yield, per character, hashes of the last 1 to 5 characters, the word so far, and that with the previous word."""
    points = characters.code_points
    ngrams = unigrams = _mix_bits(points)
    yield ngrams
    for _ in range(MAX_NGRAM_LENGTH - 1):
        preceding = np.roll(ngrams, 1)
        preceding[characters.starts] = 0
        ngrams = preceding * _GOLDEN_RATIO + unigrams
        yield ngrams

    # A word includes its trailing space. Its hash sums its characters' hashes, each salted with its position.
    word_starts = np.flatnonzero(np.roll(points == ord(SPACE), 1) | (points == ord(START)))
    word_lengths = np.diff(word_starts, append=len(points))
    positions = np.arange(len(points), dtype=np.uint32) - word_starts.astype(np.uint32).repeat(word_lengths)
    salted = _mix_bits(unigrams + positions)
    sums = salted.cumsum(dtype=np.uint32)
    words = sums - (sums[word_starts] - salted[word_starts]).repeat(word_lengths)
    yield words

    previous = np.where(points[word_starts] == ord(START), np.uint32(0), words[word_starts - 1])
    yield (previous * _GOLDEN_RATIO).repeat(word_lengths) + words


def _mix_bits(numbers: Hashes32) -> Hashes32:
    mixed = numbers * _GOLDEN_RATIO
    mixed ^= mixed >> np.uint32(15)
    mixed *= np.uint32(0x85EBCA6B)
    return mixed

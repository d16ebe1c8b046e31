"""Classify words without context, using the weights that tools/train_lexicon.py fits.

Words are stored as 32-bit hashes, which keeps the table small.
"""

from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Floats, Hashes, Indices, Integers
from veu.text.ragged import RaggedArray

WEIGHTS_PATH = Path(__file__).with_name("lexicon.npz")
BUCKET_COUNT = 1 << 17
STEPS_PER_UNIT = 16  # Weights are stored as integer multiples of 1/16.

_MAX_NGRAM_LENGTH = 4
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class WordRole(IntEnum):
    """The lexical class of a word. The values are stored in `lexicon.npz`."""

    GIVEN = 0
    GIVEN_OR_WORD = 1
    """Rosa, Mark."""
    FAMILY = 2
    FAMILY_OR_WORD = 3
    """Campos, Baker."""
    ORDINARY = 4
    PROPER = 5
    """Capitalized, but rarely a person: Europa, Visa."""
    UNKNOWN = 6


def get_word_roles(canonical_keys: pl.Series) -> Integers:
    """Return the `WordRole` of each word in `canonical_keys`."""
    known_hashes, known_roles = _load_weights()["fingerprints"], _load_weights()["roles"]
    hashes = hash_words(canonical_keys)
    indices = np.minimum(known_hashes.searchsorted(hashes), len(known_hashes) - 1)
    return np.where(known_hashes[indices] == hashes, known_roles[indices], WordRole.UNKNOWN)


def compute_name_log_odds(canonical_keys: pl.Series) -> Floats:
    """Return the log odds that each word in `canonical_keys` is a name, from its character n-grams alone."""
    word_indices, buckets = hash_ngrams(canonical_keys)
    return np.bincount(word_indices, _load_weights()["grams"][buckets], len(canonical_keys)) / STEPS_PER_UNIT


def hash_words(canonical_keys: pl.Series) -> NDArray[np.uint32]:
    """Return a 32-bit hash of each word in `canonical_keys`."""
    characters = RaggedArray.from_characters(canonical_keys)
    terms = _mix_bits(
        characters.items.astype(np.uint64) + (characters.positions.astype(np.uint64) << np.uint64(32))
    )
    sums = np.append(np.uint64(0), np.cumsum(terms))[characters.offsets]
    return (np.diff(sums) >> np.uint64(32)).astype(np.uint32)


def hash_ngrams(canonical_keys: pl.Series) -> tuple[Indices, Indices]:
    """Return the word index and the hash bucket of every character n-gram in `canonical_keys`."""
    characters = RaggedArray.from_characters("^" + canonical_keys + "$")
    word_indices, code_points = characters.row_indices, characters.items.astype(np.uint64)
    remaining_lengths = characters.lengths[word_indices] - characters.positions
    hashes, ngrams = np.zeros(len(code_points), np.uint64), []
    for length in range(_MAX_NGRAM_LENGTH):
        hashes = _mix_bits(hashes + np.roll(code_points, -length))
        ngrams.append(
            (
                word_indices[remaining_lengths > length],
                hashes[remaining_lengths > length] % np.uint64(BUCKET_COUNT),
            )
        )
    ngram_word_indices, buckets = map(np.concatenate, zip(*ngrams, strict=True))
    return ngram_word_indices, buckets.astype(np.int64)


def _mix_bits(numbers: Hashes) -> Hashes:
    for _ in range(2):
        numbers = numbers * _MULTIPLIER
        numbers ^= numbers >> np.uint64(29)
    return numbers


@cache
def _load_weights() -> dict[str, Integers]:
    with np.load(WEIGHTS_PATH) as arrays:
        return dict(arrays)

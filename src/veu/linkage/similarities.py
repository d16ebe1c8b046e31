"""Five similarity measures for Bloom filters. Each is symmetric, ranges from 0 to 1, and is 1 for equal filters.

Each takes two arrays with one filter per row, and compares them row by row.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from veu.arrays import Bytes, Floats, Indices, Integers

type Filters = NDArray[np.uint64]
"""Bloom filters, one per row, packed into 64-bit words."""


def count_set_bits(filters: Filters) -> Indices:
    """Return the number of set bits in each filter."""
    return np.asarray(np.bitwise_count(filters).sum(axis=-1, dtype=np.int64))


def unpack_bits(filters: Filters) -> Bytes:
    """Return `filters` with one byte per bit."""
    return np.unpackbits(np.ascontiguousarray(filters).view(np.uint8), axis=-1, bitorder="little")


def compute_dice(a: Filters, b: Filters) -> Floats:
    return _divide_counts(2 * count_set_bits(a & b), count_set_bits(a) + count_set_bits(b), a, b)


def compute_jaccard(a: Filters, b: Filters) -> Floats:
    return _divide_counts(count_set_bits(a & b), count_set_bits(a | b), a, b)


def compute_overlap(a: Filters, b: Filters) -> Floats:
    return _divide_counts(count_set_bits(a & b), np.minimum(count_set_bits(a), count_set_bits(b)), a, b)


def compute_hamming_similarity(a: Filters, b: Filters) -> Floats:
    """Return the fraction of bit positions at which the filters agree."""
    return np.asarray(1 - count_set_bits(a ^ b) / (8 * a.itemsize * a.shape[-1]))


def compute_entropy_similarity(a: Filters, b: Filters) -> Floats:
    """Return 1 minus the Jensen-Shannon divergence, in bits, between uniform distributions over the set bits."""
    x, y = np.maximum(count_set_bits(a), 1), np.maximum(count_set_bits(b), 1)
    per_shared_bit = np.log2((x + y) / y) / x + np.log2((x + y) / x) / y
    return np.minimum(
        _divide_counts(count_set_bits(a & b) * per_shared_bit, 2 * (count_set_bits(a | b) > 0), a, b), 1
    )


def _divide_counts(numerator: Integers | Floats, denominator: Integers, a: Filters, b: Filters) -> Floats:
    """Return the quotient. Where `denominator` is 0, return 1 if the filters `a` and `b` are equal, else 0."""
    return np.where(denominator > 0, numerator / np.maximum(denominator, 1), (a == b).all(axis=-1))


SIMILARITIES: dict[str, Callable[[Filters, Filters], Floats]] = {
    "dice": compute_dice,
    "jaccard": compute_jaccard,
    "overlap": compute_overlap,
    "hamming": compute_hamming_similarity,
    "entropy": compute_entropy_similarity,
}

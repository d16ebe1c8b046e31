"""Prefix counts over a boolean mask, without a cumulative sum for every element."""

import numpy as np

from veu.arrays import Indices, Mask


class PrefixCounter:
    """Counts the true elements before any index of a mask, from one cumulative sum per 64-bit word."""

    def __init__(self, mask: Mask) -> None:
        self.bits = packed = np.packbits(mask, bitorder="little")
        self._words = np.zeros(len(mask) // 64 + 1, "<u8")  # The extra word allows the index `len(mask)`.
        self._words.view(np.uint8)[: len(packed)] = packed
        self._totals = np.cumsum(np.bitwise_count(self._words), dtype=np.intp)

    def count_before(self, indices: Indices) -> Indices:
        """Return the number of true elements before each of `indices`."""
        words = indices >> 6
        remaining = np.bitwise_count(self._words.take(words) >> (indices & 63).astype(np.uint8))
        counts: Indices = self._totals.take(words) - remaining
        return counts

    def compute_prefix_parity(self) -> Mask:
        """Return whether the count of true elements up to and including each index is odd.

        The result is padded past the end of the mask.
        """
        words = self._words.copy()
        for shift in (1, 2, 4, 8, 16, 32):
            words ^= words << np.uint64(shift)
        words[1:] ^= (-(self._totals[:-1] & 1)).view(np.uint64)
        return np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_)

"""Hash any substring of a cell, ignoring punctuation, case and accents.

The hash is a polynomial in the normalized characters, so prefix sums give any substring's hash in one
subtraction. The digit 0 has the coefficient 0, so leading zeros do not affect a hash, and all zeros hash to 0.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from veu.arrays import Bytes, Hashes, Indices, Integers, Mask
from veu.text.counting import PrefixCounter
from veu.text.normalization import canonicalize_code_points, normalize_nfc
from veu.text.ragged import RaggedArray

type HashPredicate = Callable[[Hashes], Mask]

SUFFIX_LENGTH = 8
"""Shorter values, except Korean names, match only as whole cells."""
_KOREAN_NAME_LENGTH, _MAX_WORDS, _MAX_RUN_LENGTH = 3, 40, 160
_BASE = 0x9E3779B97F4A7C15
_FIRST_SYLLABLE = ord("가")


class SubstringHasher:
    """Prefix sums over `values`. All offsets refer to `text`, the normalized characters without separators."""

    def __init__(self, values: pl.Series) -> None:
        self.characters = RaggedArray.from_characters(normalize_nfc(values))
        symbols = canonicalize_code_points(self.characters.items)
        self.separator_indices = np.flatnonzero(symbols == 0)
        self.text = RaggedArray(symbols, self.characters.offsets).filter_items(symbols != 0)
        count = len(self.text.items)
        self._powers, inverses = _compute_powers(count.bit_length())
        self._sums = np.zeros(count + 1, np.uint64)
        np.multiply(self.text.items - ord("0"), inverses[:count], out=self._sums[1:])
        np.cumsum(self._sums, out=self._sums)

    def hash_ranges(self, starts: Indices, ends: Indices) -> Hashes:
        """Return the hash of each range from `starts` to `ends`."""
        return np.asarray((self._sums.take(ends) - self._sums.take(starts)) * self._powers.take(ends))

    def count_digits(self, starts: Indices, ends: Indices) -> Integers:
        """Return the number of digits in each range from `starts` to `ends`."""
        return np.asarray(self._digit_counter.count_before(ends) - self._digit_counter.count_before(starts))

    @property
    def cell_bounds(self) -> tuple[Indices, Indices]:
        """The start and end offsets of the cells."""
        return self.text.offsets[:-1], self.text.offsets[1:]

    @property
    def suffix_hashes(self) -> Hashes:
        """The hash of the last `SUFFIX_LENGTH` characters of each cell."""
        starts, ends = self.cell_bounds
        return self.hash_ranges(np.maximum(starts, ends - SUFFIX_LENGTH), ends)

    @property
    def punctuation_checksums(self) -> Bytes:
        """A one-byte checksum of each cell's separators."""
        totals = np.append(0, np.cumsum(self.characters.items[self.separator_indices], dtype=np.int64))
        return np.asarray(np.diff(totals[self.characters.offsets - self.text.offsets]), np.uint8)

    def find_word_runs(self, accepts_suffix: HashPredicate) -> Iterator[tuple[Indices, Indices, Indices]]:
        """Yield the cell indices, starts and ends of runs of words whose suffix hash passes `accepts_suffix`.

        Whole cells are excluded.
        """
        boundaries, cells = self.find_word_boundaries()
        cell_starts, cell_ends = (offsets.take(cells) for offsets in self.cell_bounds)
        if (self.text.items.max(initial=0)) >= _FIRST_SYLLABLE:
            # Korean appends particles and titles to a name without a space.
            is_name = (self.text.items[boundaries[:-1]] >= _FIRST_SYLLABLE) & (
                np.diff(boundaries) >= _KOREAN_NAME_LENGTH
            )
            is_name &= cell_ends - cell_starts > _KOREAN_NAME_LENGTH
            yield cells[is_name], boundaries[:-1][is_name], boundaries[:-1][is_name] + _KOREAN_NAME_LENGTH
        words = np.flatnonzero(boundaries[1:] - cell_starts >= SUFFIX_LENGTH)
        ends = boundaries.take(words + 1)
        words = words[accepts_suffix(self.hash_ranges(ends - SUFFIX_LENGTH, ends))]
        for extra_words in range(_MAX_WORDS):
            if not words.size:
                break
            starts, ends = boundaries.take(words - extra_words), boundaries.take(words + 1)
            is_first, lengths = starts == cell_starts.take(words), ends - starts
            selected = np.flatnonzero(
                (lengths >= SUFFIX_LENGTH) & ~(is_first & (ends == cell_ends.take(words)))
            )
            yield cells.take(words.take(selected)), starts.take(selected), ends.take(selected)
            words = words[~is_first & (lengths < _MAX_RUN_LENGTH)]

    def find_word_boundaries(self) -> tuple[Indices, Indices]:
        """Return the word boundaries and each word's cell. A separator or a change of script ends a word.

        The scripts are digits, Latin and Hangul.
        """
        items = self.text.items
        script = (items > ord("9")).view(np.uint8) + (items >= _FIRST_SYLLABLE)
        is_boundary = np.ones(len(items) + 1, bool)
        is_boundary[1:-1] = script[1:] != script[:-1]
        is_boundary[self.separator_indices - np.arange(len(self.separator_indices))] = is_boundary[
            self.text.offsets
        ] = True
        counts = np.diff(PrefixCounter(is_boundary).count_before(self.text.offsets))
        return np.flatnonzero(is_boundary), np.repeat(np.arange(len(self.text)), counts)

    @cached_property
    def _digit_counter(self) -> PrefixCounter:
        return PrefixCounter(self.text.items <= ord("9"))


@lru_cache(maxsize=24)
def _compute_powers(bits: int) -> tuple[Integers, Integers]:
    """Return `2**bits` powers of `_BASE` and of its inverse, modulo 2**64."""

    def compute_series(base: int) -> Integers:
        return np.cumprod(np.full(1 << bits, base, np.uint64))

    return compute_series(_BASE), compute_series(pow(_BASE, -1, 1 << 64)) * np.uint64(_BASE)

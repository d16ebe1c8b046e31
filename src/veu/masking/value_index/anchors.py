"""Anchors: keyed hashes of the last characters before a word boundary, which rule out most values cheaply.

A value has one anchor, of the greatest of `ANCHOR_LENGTHS` that fits in it. A boundary in a cell has one of each
length, so a cell that contains a value has that value's anchor.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from veu.arrays import Bytes, Hashes, Indices, Mask
from veu.crypto.digest import hash_integers, hash_strings
from veu.crypto.key import Key
from veu.text.normalization import canonicalize_bytes
from veu.text.ragged import RaggedArray
from veu.text.substring_hashes import HashPredicate, SubstringHasher

type Anchors = NDArray[np.uint32]

ANCHOR_LENGTHS = (3, 5, 7, 9, 12, 16)
MAX_VALUE_LENGTH = 160
"""In letters and digits. Longer values are not indexed."""
_FIRST_UNSPACED_CODE_POINT = 0x3040  # Kana, Han and Hangul, in which a name is not always a separate word.
_NEIGHBOR_DISTANCE = 4


class KeyedHasher:
    """Applies the masking `key` to hashes, so that nobody can test a guess against the index without it."""

    def __init__(self, key: Key) -> None:
        self._key = key.derive("value-index")

    def hash_keys(self, hashes: Hashes) -> Hashes:
        """Return the keyed form of the `SubstringHasher` `hashes`."""
        return np.ascontiguousarray(hash_integers(self._key, hashes))

    def hash_anchors(self, hashes: Hashes) -> Anchors:
        """Return the anchors for the `SubstringHasher` `hashes` of suffixes."""
        return hash_integers(self._key, hashes).astype(np.uint32)

    def hash_spellings(self, values: pl.Series) -> Anchors:
        """Return hashes of `values` that ignore letter case, but not punctuation, accents or leading zeros."""
        return hash_strings(self._key, values.str.to_lowercase())[:, 0].astype(np.uint32)


class AnchorFilter:
    """A Bloom filter of anchors, with one hash function. The length of `bits` is a power of two."""

    def __init__(self, bits: Bytes) -> None:
        self.bits = bits

    def add_anchors(self, anchors: Anchors) -> None:
        np.bitwise_or.at(self.bits, *self._locate_bits(anchors))

    def contains_anchors(self, anchors: Anchors) -> Mask:
        """Return a mask that is true for all the `anchors` that were added, and for few others."""
        indices, bit_masks = self._locate_bits(anchors)
        return np.asarray(self.bits.take(indices) & bit_masks != 0)

    def _locate_bits(self, anchors: Anchors) -> tuple[Indices, Bytes]:
        indices = ((anchors >> 3) & (len(self.bits) - 1)).astype(np.intp)
        return indices, np.uint8(1) << (anchors & 7).astype(np.uint8)


class SegmentedText(SubstringHasher):
    """Cells, divided at every offset at which a value may start or end."""

    @cached_property
    def character_indices(self) -> Indices:
        """For each offset of `text`, the index of its character in `characters`."""
        return np.delete(np.arange(len(self.characters.items)), self.separator_indices)

    @cached_property
    def boundaries(self) -> Indices:
        """The word boundaries, those inside camelCase, and those around each character of an unspaced script."""
        is_boundary = np.zeros(len(self.text.items) + 1, bool)
        is_boundary[self.find_word_boundaries()[0]] = True
        characters = self.characters.items.take(self.character_indices)
        is_boundary[1:-1] |= (characters[1:] - ord("A") < 26) & (characters[:-1] >= ord("a"))
        is_unspaced = self.text.items >= _FIRST_UNSPACED_CODE_POINT
        is_boundary[1:] |= is_unspaced
        is_boundary[:-1] |= is_unspaced
        return np.flatnonzero(is_boundary)

    @cached_property
    def segment_cells(self) -> Indices:
        """The cell index of each segment, which lies between two consecutive `boundaries`."""
        return np.repeat(np.arange(len(self.text)), np.diff(self.boundaries.searchsorted(self.text.offsets)))

    def iterate_anchors(self, hasher: KeyedHasher) -> Iterator[tuple[Indices, Anchors]]:
        """For each of `ANCHOR_LENGTHS`, yield the segments that have an anchor of that length, and the anchors."""
        available = self.boundaries[1:] - self.text.offsets.take(self.segment_cells)
        for length in ANCHOR_LENGTHS:
            segments = np.flatnonzero(available >= length)
            ends = self.boundaries.take(segments + 1)
            yield segments, hasher.hash_anchors(self.hash_ranges(ends - length, ends))

    def find_anchored_ranges(self, hasher: KeyedHasher, anchors: AnchorFilter) -> tuple[Indices, Indices]:
        """Return the first and last segment of each run of segments that may be a value with one of `anchors`."""
        max_lengths = np.zeros(len(self.segment_cells), np.intp)
        for (segments, cell_anchors), limit in zip(
            self.iterate_anchors(hasher), (*ANCHOR_LENGTHS[1:], MAX_VALUE_LENGTH), strict=True
        ):
            max_lengths[segments[anchors.contains_anchors(cell_anchors)]] = limit
        last = np.flatnonzero(max_lengths)
        ends = self.boundaries.take(last + 1)
        # The anchor leaves out leading zeros, which may lengthen the run.
        earliest = np.maximum(
            ends - max_lengths.take(last) - ANCHOR_LENGTHS[-1], self.text.offsets[self.segment_cells[last]]
        )
        counts = last + 1 - self.boundaries.searchsorted(earliest)
        last = np.repeat(last, counts)
        return last - (np.arange(len(last)) - np.repeat(np.cumsum(counts) - counts, counts)), last


def hash_values(values: pl.Series) -> Hashes:
    """Return the unkeyed hash of each of `values`."""
    hasher = SubstringHasher(values)
    return hasher.hash_ranges(*hasher.cell_bounds)


def hash_value_anchors(values: pl.Series) -> tuple[Hashes, Indices]:
    """Return the unkeyed hash of the anchor of each of `values`, and the value's length without leading zeros."""
    text = canonicalize_bytes(RaggedArray.from_utf8(values))
    starts, ends = text.offsets[:-1].copy(), text.offsets[1:]
    is_zero = np.append(text.items == ord("0"), False)
    if (padded := np.flatnonzero(is_zero.take(starts))).size:
        zero_ends = np.flatnonzero(is_zero[:-1] > is_zero[1:]) + 1
        starts[padded] = zero_ends[zero_ends.searchsorted(starts[padded], side="right")]
    lengths, hashes = np.maximum(ends - starts, 0), np.zeros(len(values), np.uint64)
    for length, limit in pairwise((*ANCHOR_LENGTHS, len(text.items) + 1)):
        if (indices := np.flatnonzero((lengths >= length) & (lengths < limit))).size:
            windows = sliding_window_view(text.items, length)[ends.take(indices) - length]
            hashes[indices] = np.einsum("ij,j->i", windows - ord("0"), _compute_coefficients()[-length:])
    return hashes, lengths


def find_anchored_ends(utf8: RaggedArray, contains_anchors: HashPredicate) -> Indices:
    """Return the rows of `utf8` at whose end a value may end whose unkeyed anchor passes `contains_anchors`.

    A cell that has an anchor also has the shorter ones, so only the two shortest are tested. The value may begin in
    a preceding row. If it begins inside its row, it must have at least `ANCHOR_LENGTHS[2]` characters.
    """
    text, (short, medium, long) = canonicalize_bytes(utf8), ANCHOR_LENGTHS[:3]
    if not text.items.size:
        return np.empty(0, np.intp)

    def contains_suffixes(ends: Indices, length: int) -> Mask:
        hashes = np.zeros(len(ends), np.uint64)
        for distance, coefficient in enumerate(_compute_coefficients()[::-1][:length], 1):
            hashes += (text.items.take(ends - distance, mode="clip") - ord("0")) * coefficient
        return contains_anchors(hashes)

    rows = np.flatnonzero(contains_suffixes(text.offsets[1:], short))
    starts, ends = text.offsets[rows], text.offsets[rows + 1]
    offsets = ends[:, None] - np.arange(medium, long + 1)
    # Leading zeros do not count towards a value's length.
    is_significant = (offsets >= starts[:, None]) & (text.items.take(offsets, mode="clip") != ord("0"))
    return np.asarray(rows[~is_significant.any(axis=1) | contains_suffixes(ends, medium)])


def iterate_neighbor_hashes(hashes: Hashes) -> Iterator[Hashes]:
    """Yield the unkeyed `hashes` as they would be if their last digit were slightly lower or higher."""
    unit = _compute_coefficients()[-1:]
    for distance in range(1, _NEIGHBOR_DISTANCE + 1):
        yield hashes + unit * np.uint64(distance)
        yield hashes - unit * np.uint64(distance)


@cache
def _compute_coefficients() -> Hashes:
    """Return the factor in the hash of each character of the longest anchor."""
    return hash_values(pl.Series(["1" + "0" * count for count in reversed(range(ANCHOR_LENGTHS[-1]))]))

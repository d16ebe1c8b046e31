"""Substrings of a column's cells: search, extraction and replacement."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Bytes, Indices, Mask
from veu.text.columns import factorize_arrow, restrict_digit_class
from veu.text.normalization import canonicalize_code_points
from veu.text.ragged import RaggedArray, compute_offsets, find_character_starts


@dataclass(frozen=True)
class Spans:
    """Non-overlapping substrings in column order. `starts` and `ends` are byte offsets into `cells.items`."""

    cells: RaggedArray
    rows: Indices
    starts: Indices
    ends: Indices

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, selection: NDArray[Any]) -> Spans:
        selection = np.flatnonzero(selection) if selection.dtype == bool else selection
        return Spans(self.cells, *(array.take(selection) for array in (self.rows, self.starts, self.ends)))

    def narrow_to_suffixes(self, suffixes: pl.Series) -> Spans:
        """Return each span narrowed to its suffix, given by `suffixes`."""
        return Spans(self.cells, self.rows, self.ends - suffixes.str.len_bytes().to_numpy(), self.ends)

    def map_to_column(self, cells: RaggedArray, rows: Indices) -> Spans:
        """Return the same spans within the larger column `cells`, in which `self.cells` are the given `rows`."""
        shift = (cells.offsets[rows] - self.cells.offsets[:-1])[self.rows]
        return Spans(cells, rows[self.rows], self.starts + shift, self.ends + shift)

    def with_cells(self, cells: RaggedArray) -> Spans:
        """Return spans at the same offsets in `cells`, whose rows must have the same lengths."""
        return Spans(cells, self.rows, self.starts, self.ends)

    @cached_property
    def text(self) -> pl.Series:
        return pl.Series(self._extract_arrow())

    def factorize_text(self) -> tuple[pl.Series, Indices]:
        """Return the unique texts, and the index of each span's text among them."""
        return factorize_arrow(self._extract_arrow())

    def _extract_arrow(self) -> Any:
        boundaries = np.zeros(2 * len(self) + 1, np.int64)
        boundaries[1::2], boundaries[2::2] = self.starts, self.ends
        return RaggedArray(self.cells.items, boundaries).take_rows(np.arange(1, 2 * len(self), 2))

    @cached_property
    def counts(self) -> Indices:
        """The number of spans in each cell."""
        return np.bincount(self.rows, minlength=len(self.cells))

    @cached_property
    def positions(self) -> Indices:
        """The index of each span among the spans of its cell."""
        return np.arange(len(self)) - compute_offsets(self.counts)[self.rows]

    def get_byte_before(self, distance: int = 1) -> Bytes:
        """Return the byte `distance` before each span, or 0 outside its cell."""
        return self._get_byte(self.starts - distance)

    def get_byte_after(self, distance: int = 1) -> Bytes:
        """Return the byte `distance` after each span, or 0 outside its cell."""
        return self._get_byte(self.ends + distance - 1)

    def _get_byte(self, index: Indices) -> Bytes:
        """Return the byte at `index` for each span, or 0 if that is outside the span's cell."""
        inside = (index >= self.cells.offsets[self.rows]) & (index < self.cells.offsets[self.rows + 1])
        return np.asarray(self.cells.items.take(index, mode="clip") * inside)

    def replace(self, new_text: pl.Series) -> pl.Series:
        """Return the full cells, with each span replaced by its element of `new_text`."""
        return self.replace_from(RaggedArray.from_utf8(new_text), np.arange(len(self)))

    def replace_from(self, candidates: RaggedArray, indices: Indices) -> pl.Series:
        """Return the full cells, with span `i` replaced by row `indices[i]` of `candidates`."""
        # The segments are the old text, split at both ends of each span, followed by the candidates.
        last = 2 * len(self)
        boundaries = np.zeros(last + len(candidates) + 2, np.int64)
        boundaries[1:last:2], boundaries[2 : last + 1 : 2] = self.starts, self.ends
        boundaries[last + 1 :] = candidates.offsets + len(self.cells.items)
        order = np.arange(last + 1)
        order[1::2] = indices + (last + 1)
        segments = RaggedArray(np.concatenate([self.cells.items, candidates.items]), boundaries).take_rows(
            order
        )
        _, offsets, data = segments.buffers()
        # A cell starts in the segment before its first span, at an unchanged offset within that segment.
        first_segment = 2 * compute_offsets(self.counts)
        starts = (
            np.frombuffer(offsets, np.int64)[first_segment] + self.cells.offsets - boundaries[first_segment]
        )
        return RaggedArray(np.frombuffer(data, np.uint8), starts).to_series()


def find_words(values: pl.Series) -> Spans:
    """Return the runs of letters of any script. An apostrophe is part of `O'Brien`, but not of `John's`."""
    cells = RaggedArray.from_utf8(values)
    data = cells.items
    is_letter = np.zeros(len(data) + 2, bool)  # Padded by one element at each end.
    is_letter[1:-1] = ((data | 0x20) - 0x61 < 26) | (data >= 0x80)
    special = np.flatnonzero((data == 0xC2) | (data == 0xE2) | (data == ord("'")))
    for lead, length in ((0xC2, 2), (0xE2, 3)):  # The UTF-8 blocks of spaces, dashes and symbols.
        is_letter[special[data[special] == lead] + 1 + np.arange(length)[:, None]] = False
    apostrophes = special[data[special] == ord("'")] + 1
    is_possessive = (data.take(apostrophes, mode="clip") | 0x20 == ord("s")) & ~is_letter.take(
        apostrophes + 2, mode="clip"
    )
    is_letter[apostrophes] = is_letter[apostrophes - 1] & is_letter[apostrophes + 1] & ~is_possessive
    return find_runs(cells, is_letter[1:-1])


def find_runs(cells: RaggedArray, mask: Mask) -> Spans:
    """Return each run of bytes where `mask` is true. This is many times faster than `find_spans`."""
    continues = np.zeros(len(mask) + 1, bool)
    np.logical_and(mask[:-1], mask[1:], out=continues[1:-1])
    continues[cells.offsets] = False
    is_start = mask > continues[:-1]
    rows = np.repeat(np.arange(len(cells)), cells.count_per_row(is_start))
    return Spans(cells, rows, np.flatnonzero(is_start), np.flatnonzero(mask > continues[1:]) + 1)


def find_spans(values: pl.Series, pattern: str) -> Spans:
    """Return every match of `pattern`, which must not match the empty string."""
    cells, pattern, values = (
        RaggedArray.from_utf8(values),
        restrict_digit_class(pattern),
        values.fill_null(""),
    )
    matched = values.str.extract_all(pattern)
    between = pl.select(pl.lit(values).str.split(pattern, literal=False)).to_series()
    rows = np.repeat(np.arange(len(values)), matched.list.len().to_numpy())
    lengths, gaps = (
        segments.explode(empty_as_null=False).str.len_bytes().to_numpy() for segments in (matched, between)
    )
    # A cell has one more gap than matches, so match number `i` follows gap number `i + row`.
    starts = compute_offsets(lengths)[:-1] + compute_offsets(gaps)[np.arange(len(rows)) + rows + 1]
    return Spans(cells, rows, starts, starts + lengths)


def find_canonical_matches(values: pl.Series, keys: pl.Series) -> Spans:
    """Return each substring of a cell whose canonical key equals that row's element of `keys`."""
    cells, characters = RaggedArray.from_utf8(values), RaggedArray.from_characters(values)
    folded = canonicalize_code_points(characters.items)
    canonical = RaggedArray(folded, characters.offsets).filter_items(folded != 0)
    # Splitting on the key gives the gaps between its occurrences; no canonical key contains `#`.
    keys = keys.fill_null("").replace("", "#")
    between = canonical.to_series().str.split(keys)
    rows = np.repeat(np.arange(len(values)), between.list.len().to_numpy().astype(np.int64) - 1)
    lengths = keys.str.len_chars().to_numpy()[rows].astype(np.int64)
    gaps = between.explode(empty_as_null=False).str.len_chars().to_numpy()
    first = compute_offsets(lengths)[:-1] + compute_offsets(gaps)[np.arange(len(rows)) + rows + 1]
    kept, byte_offsets = np.flatnonzero(folded), find_character_starts(cells.items)
    return Spans(cells, rows, byte_offsets[kept[first]], byte_offsets[kept[first + lengths - 1] + 1])


def find_overlaps(spans: Spans, others: Spans) -> Mask:
    """Return a mask of the `spans` that share a byte with one of `others`, which are in the same column."""
    return np.asarray(
        others.ends.searchsorted(spans.starts, side="right") < others.starts.searchsorted(spans.ends)
    )


def resolve_overlaps(
    cells: RaggedArray, replacements: Sequence[tuple[Spans, pl.Series]]
) -> tuple[Spans, pl.Series]:
    """Merge several pairs of spans in `cells` and new text into one pair.

    Of two overlapping spans, the earlier remains, or the longer if they start together.
    """
    replacements = [(spans, new_text) for spans, new_text in replacements if len(spans)]
    if not replacements:
        return Spans(cells, *np.empty((3, 0), np.intp)), pl.Series(dtype=pl.String)
    rows, starts, ends = (
        np.concatenate([getattr(spans, part) for spans, _ in replacements])
        for part in ("rows", "starts", "ends")
    )
    order = np.argsort(starts, kind="stable")
    if (np.diff(starts[order]) == 0).any():
        order = np.lexsort((-ends, starts))
    while True:
        # A span that overlaps no earlier one is applied, and discards those that overlap it.
        is_applied = np.append(True, starts[order[1:]] >= np.maximum.accumulate(ends[order[:-1]]))
        if is_applied.all():
            break
        order = order[is_applied | (starts[order] >= np.maximum.accumulate(ends[order] * is_applied))]
    new_text = pl.concat([new_text.alias("") for _, new_text in replacements])
    return Spans(cells, rows, starts, ends)[order], new_text[order]


def replace_spans(values: pl.Series, replacements: Sequence[tuple[Spans, pl.Series]]) -> pl.Series:
    """Apply several pairs of spans and new text at once. `resolve_overlaps` decides between overlapping spans."""
    if not (replacements := [(spans, new_text) for spans, new_text in replacements if len(spans)]):
        return values
    spans, new_text = resolve_overlaps(replacements[0][0].cells, replacements)
    result = spans.replace(new_text)
    return result.zip_with(values.is_not_null(), values) if values.has_nulls() else result

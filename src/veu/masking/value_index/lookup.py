"""Search kept cells for the entries of a value index."""

import threading
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import polars as pl

from veu.arrays import Hashes, Indices, Mask
from veu.crypto.key import Key
from veu.errors import VeuError
from veu.kinds import Category, Kind
from veu.masking.value_index.anchors import (
    AnchorFilter,
    KeyedHasher,
    SegmentedText,
    hash_values,
    iterate_neighbor_hashes,
)
from veu.masking.value_index.context import (
    CONTEXT_LENGTH,
    accept_hits,
    contains_uuid,
    select_searchable_cells,
)
from veu.masking.value_index.errors import IndexBuildError
from veu.masking.value_index.formatting import format_surrogates
from veu.masking.value_index.storage import SortedEntries, expand_ranges, get_array
from veu.recognizers import Cells, Match, Recognizer
from veu.text.ragged import RaggedArray, compute_offsets, find_character_starts
from veu.text.spans import Spans

_FILTER_BYTES_PER_ENTRY, _MIN_FILTER_BYTES, _MAX_FILTER_BYTES = 4, 4096, 64 << 20
_MIN_NEIGHBOR_COUNT = 2
_MAX_CHUNK_BYTES = 1 << 20  # Bounds the working memory of a search, which is proportional to its text.


class ValueIndex:
    """The `entries` that were collected with `key`. Read-only, so threads may share it."""

    def __init__(self, entries: SortedEntries, key: Key) -> None:
        self._entries, self._hasher = entries, KeyedHasher(key)
        size = min(max(_MIN_FILTER_BYTES, _FILTER_BYTES_PER_ENTRY * len(entries)), _MAX_FILTER_BYTES)
        self._anchors = AnchorFilter(np.zeros(1 << (size - 1).bit_length(), np.uint8))
        for partition in entries.partitions:
            self._anchors.add_anchors(get_array(partition, "anchor"))

    def find_spans(self, cells: Cells) -> Iterator[Spans]:
        """Yield the occurrences of indexed values in `cells`. Spans of different results may overlap."""
        if not len(self._entries):
            return
        indices = np.arange(len(cells))
        if 2 * len(cells.unique_values) <= len(cells):  # Skip the duplicates of values without a match.
            has_match = np.zeros(len(cells.unique_values), bool)
            for rows, spans in self._search_chunks(Cells(cells.unique_values, cells.category)):
                has_match[rows[spans.rows]] = True
            indices = np.flatnonzero(cells.expand_to_cells(has_match))
        for rows, spans in self._search_chunks(cells[indices]):
            yield spans.map_to_column(cells.utf8, indices[rows])

    def get_surrogates(self, text: pl.Series) -> pl.Series:
        """Return the surrogate of each element of `text`, which `find_spans` found, in that element's format."""
        positions, entries = self._look_up(hash_values(text))
        hits = self._compare_spellings(entries, text.gather(positions)).with_columns(position=positions)
        best = hits.sort("position", ~pl.col("is_exact"), maintain_order=True).filter(
            pl.col("position").is_first_distinct()
        )
        return text.clear(len(text)).scatter(best["position"], format_surrogates(best))

    def _search_chunks(self, cells: Cells) -> Iterator[tuple[Indices, Spans]]:
        """Yield the indices of a chunk of `cells` with each group of spans that is found in that chunk."""
        for rows in split_into_chunks(cells.values):
            yield from ((rows, spans) for spans in self._search_chunk(cells[rows]))

    def _search_chunk(self, cells: Cells) -> Iterator[Spans]:
        text = SegmentedText(cells.values)
        first, last = text.find_anchored_ranges(self._hasher, self._anchors)
        starts, ends = text.boundaries.take(first), text.boundaries.take(last + 1)
        hashes = text.hash_ranges(starts, ends)
        positions, entries = self._look_up(hashes)
        if not positions.size:
            return
        rows, lengths = text.segment_cells[last[positions]], (ends - starts)[positions]
        starts, ends = (
            text.character_indices[starts[positions]],
            text.character_indices[ends[positions] - 1] + 1,
        )
        characters = text.characters
        hits = self._compare_spellings(entries, _slice_text(characters, starts, ends)).with_columns(
            length=lengths,
            before=_slice_text(
                characters, np.maximum(starts - CONTEXT_LENGTH, characters.offsets[rows]), starts
            ),
            after=_slice_text(
                characters, ends, np.minimum(ends + CONTEXT_LENGTH, characters.offsets[rows + 1])
            ),
            is_sequential=self._is_sequential(hashes[positions], entries["is_serial"].to_numpy()),
            in_path=cells.is_path[rows],
            in_uuid=contains_uuid(cells)[rows],
        )
        byte_offsets = find_character_starts(cells.utf8.items)
        spans = Spans(cells.utf8, rows, byte_offsets[starts], byte_offsets[ends])
        yield from _split_overlaps(spans[accept_hits(hits, cells.category)])

    def _look_up(self, hashes: Hashes) -> tuple[Indices, pl.DataFrame]:
        """Return the entries that have one of the unkeyed `hashes`, and for each its index in `hashes`."""
        return self._entries.find_entries(self._hasher.hash_keys(hashes))

    def _compare_spellings(self, entries: pl.DataFrame, text: pl.Series) -> pl.DataFrame:
        is_exact = entries["spelling"].to_numpy() == self._hasher.hash_spellings(text)
        return entries.with_columns(text=text, is_exact=is_exact)

    def _is_sequential(self, hashes: Hashes, is_serial: Mask) -> Mask:
        """Return a mask of the serial ids that have neighbors, so that any similar number would be an id too."""
        indices, neighbor_counts = np.flatnonzero(is_serial), np.zeros(len(hashes), np.intp)
        for neighbors in iterate_neighbor_hashes(hashes[indices]) if indices.size else ():
            neighbor_counts[indices[self._look_up(neighbors)[0]]] += 1
        return neighbor_counts >= _MIN_NEIGHBOR_COUNT


class ValueIndexRecognizer(Recognizer):
    """Recognizes the values of the index that `build_index` returns. It is called when a cell first needs it."""

    def __init__(self, build_index: Callable[[], ValueIndex]) -> None:
        self._build_index, self._lock = build_index, threading.Lock()
        self._result: ValueIndex | IndexBuildError | None = None
        self._kind = Kind(
            name="indexed_value",
            category=Category.PERSON_ID,
            label="value of a personal column",
            examples=(),
            replace=lambda values, _config: self.load_index().get_surrogates(values),
        )

    def load_index(self) -> ValueIndex:
        """Return the index, building it on the first call. Other threads wait for it.

        Raise `IndexBuildError` if a table cannot be read, or a temporary file cannot be written.
        """
        with self._lock:
            if self._result is None:
                try:
                    self._result = self._build_index()
                except VeuError as error:
                    self._result = IndexBuildError(str(error))
        if isinstance(self._result, IndexBuildError):
            raise self._result
        return self._result

    def select_candidates(self, text: Cells, min_score: float) -> Mask:
        return select_searchable_cells(text)

    def find_spans(self, text: Cells) -> Iterable[Match]:
        """Return the matches in `text`, of a kind whose surrogates are those of the index."""
        return (Match(self._kind, spans) for spans in self.load_index().find_spans(text))


def split_into_chunks(values: pl.Series) -> list[Indices]:
    """Return the indices of `values`, in consecutive chunks of about `_MAX_CHUNK_BYTES`."""
    chunk_numbers = np.cumsum(values.str.len_bytes().to_numpy(), dtype=np.int64) // _MAX_CHUNK_BYTES
    return np.split(np.arange(len(values)), np.flatnonzero(np.diff(chunk_numbers)) + 1) if len(values) else []


def _slice_text(characters: RaggedArray, starts: Indices, ends: Indices) -> pl.Series:
    """Return the substrings of `characters` from `starts` to `ends`, which may overlap."""
    lengths = ends - starts
    return RaggedArray(characters.items[expand_ranges(starts, lengths)], compute_offsets(lengths)).to_series()


def _split_overlaps(spans: Spans) -> Iterator[Spans]:
    """Yield `spans` in groups without overlaps, leaving out those that are inside another."""
    spans = spans[np.lexsort((-spans.ends, spans.starts))]
    spans = spans[spans.ends > np.append(0, np.maximum.accumulate(spans.ends))[:-1]]
    while len(spans):
        is_separate = spans.starts >= np.append(0, spans.ends[:-1])
        yield spans[is_separate]
        spans = spans[~is_separate]

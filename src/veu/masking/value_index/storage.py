"""Sort and store the entries of a value index in bounded memory.

Entries that exceed one partition go to anonymous temporary files, which are memory-mapped. Like the entries, those hold
only keyed hashes and surrogates.
"""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from veu.arrays import Hashes, Indices
from veu.errors import VeuError
from veu.text.ragged import compute_offsets

ENTRY_SCHEMA = pl.Schema(
    {
        "hash": pl.UInt64,
        "form": pl.UInt8,
        "spelling": pl.UInt32,
        "anchor": pl.UInt32,
        "is_serial": pl.Boolean,
        "surrogate": pl.String,
    }
)
_PARTITION_ENTRY_COUNT = 500_000


class SortedEntries:
    """Distinct entries in `partitions` of ascending hashes. No partition is empty, and no two share a hash."""

    def __init__(self, partitions: list[pa.RecordBatch]) -> None:
        self.partitions = partitions
        self._hashes: list[Hashes] = [get_array(partition, "hash") for partition in partitions]
        self._first_hashes = np.array([hashes[0] for hashes in self._hashes], np.uint64)

    def __len__(self) -> int:
        return sum(map(len, self.partitions))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Return the entries in `data`, a result of `to_bytes`, without copying them."""
        return cls(list(pa.ipc.open_stream(data)))

    def to_bytes(self) -> bytes:
        """Return the entries as an Arrow stream."""
        buffer = pa.BufferOutputStream()
        with pa.ipc.new_stream(buffer, _to_arrow(ENTRY_SCHEMA.to_frame()).schema) as stream:
            for partition in self.partitions:
                stream.write_batch(partition)
        return bytes(buffer.getvalue())

    def find_entries(self, hashes: Hashes) -> tuple[Indices, pl.DataFrame]:
        """Return the entries that have one of the keyed `hashes`, and for each its index in `hashes`.

        The entries for one index are consecutive and in stored order.
        """
        order = hashes.argsort()
        ranges = pairwise([*hashes[order].searchsorted(self._first_hashes), len(hashes)])
        indices, entries = [np.empty(0, np.intp)], [ENTRY_SCHEMA.to_frame()]
        for partition, stored, (start, end) in zip(self.partitions, self._hashes, ranges, strict=True):
            queries = hashes[order[start:end]]
            first = stored.searchsorted(queries)
            if (found := np.flatnonzero(stored.take(first, mode="clip") == queries)).size:
                counts = stored.searchsorted(queries[found], side="right") - first[found]
                indices.append(np.repeat(order[start + found], counts))
                rows = pl.Series(expand_ranges(first[found], counts)).to_arrow()
                entries.append(pl.DataFrame(partition.take(rows)))
        return np.concatenate(indices), pl.concat(entries, rechunk=True)


class EntrySorter:
    """An external sort: each full buffer becomes a sorted run on disk, then one range of hashes at a time is merged."""

    def __init__(self) -> None:
        self._buffer, self._runs = ENTRY_SCHEMA.to_frame(), list[pa.RecordBatch]()

    def add_entries(self, entries: pl.DataFrame) -> None:
        """Add `entries`. Raise `VeuError` if a temporary file cannot be written."""
        self._buffer = pl.concat([self._buffer, entries])
        if self._buffer.height > _PARTITION_ENTRY_COUNT:
            self._spill_buffer()

    def merge_entries(self) -> SortedEntries:
        """Return the distinct entries. Raise `VeuError` if a temporary file cannot be written."""
        if not self._runs:
            return SortedEntries(_sort_distinct(self._buffer).to_batches() if self._buffer.height else [])
        self._spill_buffer()
        return SortedEntries(_write_mapped_file(self._iterate_partitions()))

    def _spill_buffer(self) -> None:
        if self._buffer.height:
            self._runs += _write_mapped_file([_sort_distinct(self._buffer)])
            self._buffer = ENTRY_SCHEMA.to_frame()

    def _iterate_partitions(self) -> Iterator[pa.Table]:
        count = sum(map(len, self._runs)) // _PARTITION_ENTRY_COUNT + 1
        bounds = np.arange(count, dtype=np.uint64) * np.uint64((2**64 - 1) // count)
        run_offsets = [[*get_array(run, "hash").searchsorted(bounds), len(run)] for run in self._runs]
        for index in range(count):
            entries = pa.Table.from_batches(
                run[offsets[index] : offsets[index + 1]]
                for run, offsets in zip(self._runs, run_offsets, strict=True)
            )
            if len(entries):
                yield _sort_distinct(pl.DataFrame(entries))


def get_array(entries: pa.RecordBatch, name: str) -> NDArray[Any]:
    """Return a view of the numeric column `name`. Arrow's own conversion would import pandas, which is slow."""
    return pl.Series(entries[name]).to_numpy()


def expand_ranges(starts: Indices, counts: Indices) -> Indices:
    """Return the concatenation of the ranges of `counts` integers from `starts`."""
    return np.asarray(np.arange(counts.sum()) + np.repeat(starts - compute_offsets(counts)[:-1], counts))


def _sort_distinct(entries: pl.DataFrame) -> pa.Table:
    """Return the distinct `entries`, sorted, in one chunk.

    Of entries that differ only in their surrogate, as namesakes' family names do, the lowest is kept.
    """
    is_first = pl.any_horizontal(
        pl.col(name).ne_missing(pl.col(name).shift()) for name in ("hash", "form", "spelling")
    )
    return _to_arrow(entries.sort(ENTRY_SCHEMA.names()).filter(is_first))


def _to_arrow(entries: pl.DataFrame) -> pa.Table:
    # The oldest format copies the surrogates out of buffers that they may share with original values.
    return entries.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).combine_chunks()


def _write_mapped_file(tables: Iterable[pa.Table]) -> list[pa.RecordBatch]:
    """Write `tables` to a temporary file, and return them memory-mapped. The file is deleted with the result."""
    try:
        with tempfile.TemporaryFile() as file:
            with pa.ipc.new_stream(file, _to_arrow(ENTRY_SCHEMA.to_frame()).schema) as stream:
                for table in tables:
                    stream.write_table(table)
            file.flush()
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
            return list(pa.ipc.open_stream(pa.py_buffer(mapping)))
    except OSError as error:
        raise VeuError(
            f"Cannot write the value index to a temporary file: {error.strerror}. "
            "Free disk space, or set TMPDIR to another directory."
        ) from None

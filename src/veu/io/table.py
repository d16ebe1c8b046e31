"""The reading side of I/O: a source has tables, and a table is read as batches."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import msgspec
import numpy as np
import polars as pl

lazy from veu.io.databases.metadata import TableMetadata
lazy from veu.io.memory.table import MemoryTable
lazy from veu.io.shuffling import compute_row_ranks
lazy from veu.io.sink import Sink

# Polars takes `*` and `^...$` for patterns that select other columns.
_UNUSABLE = re.compile(r"\s*|\*|\^.*\$", re.DOTALL)
_MAX_SEARCH_RESULTS = 2**31 - 1


class Layout(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How a table is laid out in its file. The format detects each field that is None, and the plan records it."""

    encoding: Literal["utf-8", "utf-16", "cp1252", "cp949"] | None = None
    delimiter: str | None = None
    title_rows: int | None = None
    header: bool | None = None


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table."""

    rows: pl.DataFrame
    formatting: Any = None
    """How the source stored `rows`, such as their quoting. Only a writer of the same format interprets it."""


@dataclass(frozen=True)
class LazyBatch:
    """A batch that is not parsed yet, so that a worker thread can parse it."""

    load: Callable[[], Batch]
    progress: float | None
    """The fraction of the table up to the end of this batch. None if `Source.get_size` is a row count."""


class Table(ABC):
    """One table of a source. A subclass implements `read_batches`, and overrides what it can do more cheaply."""

    name: str
    schema: pl.Schema
    """Column names are unique, even where the file repeats or omits its headers."""
    layout: Layout = Layout()
    """The layout in use, with None for whatever the format does not have."""
    constraints: TableMetadata | None = None
    """The declared column types, keys and checks. None if the source declares none."""
    formatting: object = None
    """How the source stored the table, such as its header line. Only a writer of the same format interprets it."""
    samples_by_index = False
    """Whether the rows that `sample` selects are independent of the values and their sizes."""
    supports_concurrent_reads = True
    """Whether another thread may read the source while `read_batches` is being iterated."""

    @abstractmethod
    def read_batches(self) -> Iterator[LazyBatch]:
        """Yield every row, in order. A table without rows yields one empty batch."""

    def read_frames(self) -> Iterator[pl.DataFrame]:
        """Yield the rows of each batch, parsed on the calling thread."""
        return (batch.load().rows for batch in self.read_batches())

    def sample(self, row_count: int) -> pl.DataFrame:
        """Return about `row_count` rows from all over the table, the same ones each time."""
        return sample_evenly(
            pl.concat(sample_evenly(batch, row_count) for batch in self.read_frames()), row_count
        )

    def list_titles(self) -> list[str]:
        """Return the non-empty cells above the header."""
        return []

    def head(self, row_count: int) -> pl.DataFrame:
        """Return at most the first `row_count` rows."""
        return next(self.read_frames()).head(row_count)

    def sample_matching_values(
        self, names: Sequence[str], select: Callable[[pl.Series], pl.Series], limit: int
    ) -> dict[str, pl.Series]:
        """Search the whole table for about `limit` values that `select` keeps, in each of the columns `names`."""
        values = {name: select(pl.Series(name, dtype=self.schema[name])) for name in names}
        for batch in self.read_frames():
            for name in names:
                values[name] = pl.concat([values[name], select(batch[name]).head(limit)])
            if not (names := [name for name in names if len(values[name]) < limit]):
                break
        return values

    def search_values(
        self, names: Sequence[str], select: Callable[[pl.Series], pl.Series]
    ) -> dict[str, pl.Series]:
        """Return all that `select` returns for the batches of each of the columns `names`, in one pass."""
        return self.sample_matching_values(names, select, _MAX_SEARCH_RESULTS)

    def shuffle_rows(self, key: bytes) -> Table:
        """Return the table with its rows in an order derived from `key`. This default loads all of them."""
        rows = pl.concat(self.read_frames())
        return MemoryTable(rows[compute_row_ranks(key, 0, rows.height).argsort()], self.name, self.layout)


Progress = Callable[[int, float], None]
"""Receives the number of rows done so far, and the fraction of the work that is done."""


class Source(Protocol):
    """An open file, directory or database."""

    @property
    def tables(self) -> list[Table]: ...

    @property
    def skipped(self) -> list[str]:
        """One message for each file or object that was skipped."""

    def get_size(self, table_name: str) -> float:
        """Return the table's weight in progress reports, in any unit that the source's tables share."""

    def create_sink(self, destination: str, *, overwrite: bool) -> Sink[Any]:
        """Return the type of sink that can hold this source at `destination`. Nothing is opened yet."""


def sample_evenly(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    """Return at most `count` of the `rows`, evenly spaced from the first to the last."""
    if rows.height <= count:
        return rows
    return rows[np.arange(count) * (rows.height - 1) // max(count - 1, 1)]


def make_unique_names(headers: Sequence[str | None]) -> list[str]:
    """Return unique names for `headers`: `column_3` if the third is blank, `name_2` for a second `name`."""
    original_headers = set(headers)
    names: dict[str, None] = {}
    duplicate_counts: Counter[str] = Counter()
    for position, header in enumerate(headers, 1):
        name = base = header if header and not _UNUSABLE.fullmatch(header) else f"column_{position}"
        while name in names or (name != header and name in original_headers):
            duplicate_counts[base] += 1
            name = f"{base}_{duplicate_counts[base] + 1}"
        names[name] = None
    return list(names)

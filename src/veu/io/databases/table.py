"""One table of a database."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import polars as pl

from veu.io.databases import batch as stored
from veu.io.databases.batch import DatabaseReader, RowSelection
from veu.io.databases.metadata import ColumnMetadata, TableMetadata
from veu.io.databases.types import Binary
from veu.io.table import Batch, LazyBatch, Table

_MAX_SAMPLED_BINARY_BYTES = 2000


class DatabaseTable(Table):
    """A table that is read through its engine's `reader`."""

    samples_by_index = True
    supports_concurrent_reads = False

    def __init__(self, metadata: TableMetadata, reader: DatabaseReader[Any]) -> None:
        self.metadata, self.reader, self.name = metadata, reader, metadata.name
        self.constraints = metadata
        self.schema = pl.Schema({name: column.type.dtype for name, column in metadata.columns.items()})
        self._selection = RowSelection()
        self._samples: dict[int, pl.DataFrame] = {}

    @cached_property
    def row_count(self) -> int:
        return self.reader.count_rows(self.metadata)

    def sample(self, row_count: int) -> pl.DataFrame:
        if row_count not in self._samples:
            fraction = row_count / self.row_count if self.row_count > row_count else None
            self._samples[row_count] = self._read_selection(
                self._select_columns(self.metadata.columns), RowSelection(fraction=fraction)
            )
        return self._samples[row_count]

    def read_batches(self) -> Iterator[LazyBatch]:
        return (
            LazyBatch(partial(_load_batch, load), None)
            for load in self.reader.read_rows(self.metadata, self._selection)
        )

    def shuffle_rows(self, key: bytes) -> Self:
        """Return the table in a random order, which the database chooses without `key`."""
        table = copy.copy(self)
        table._selection = replace(self._selection, shuffled=True)
        return table

    def head(self, row_count: int) -> pl.DataFrame:
        return self._read_selection(self.metadata, RowSelection(limit=row_count))

    def sample_matching_values(
        self, names: Sequence[str], select: Callable[[pl.Series], pl.Series], limit: int
    ) -> dict[str, pl.Series]:
        """Apply `select` to up to `limit` distinct values of each column, which the database finds itself."""
        selection = RowSelection(limit=limit, distinct=True)
        return {
            name: select(self._read_selection(self._select_columns([name]), selection).to_series())
            for name in names
        }

    def search_values(
        self, names: Sequence[str], select: Callable[[pl.Series], pl.Series]
    ) -> dict[str, pl.Series]:
        """Read only the columns `names`, one batch at a time."""
        loads = self.reader.read_rows(self._select_columns(names), RowSelection())
        batches = [[select(column) for column in load().decoded] for load in loads]
        return {name: pl.concat(batch[index] for batch in batches) for index, name in enumerate(names)}

    def _select_columns(self, names: Iterable[str]) -> TableMetadata:
        """Return metadata for only the columns `names`, with binary values truncated to bound a sample's memory."""

        def truncate_binary(column: ColumnMetadata) -> ColumnMetadata:
            is_unbounded = isinstance(column.type, Binary) and not column.type.width
            return (
                replace(column, sql=f"substr({column.sql}, 1, {_MAX_SAMPLED_BINARY_BYTES})")
                if is_unbounded
                else column
            )

        return replace(
            self.metadata, columns={name: truncate_binary(self.metadata.columns[name]) for name in names}
        )

    def _read_selection(self, metadata: TableMetadata, selection: RowSelection) -> pl.DataFrame:
        return pl.concat(
            [load().decoded for load in self.reader.read_rows(metadata, selection)], rechunk=True
        )


def _load_batch(load: Callable[[], stored.DatabaseBatch[Any]]) -> Batch:
    stored_rows = load()
    return Batch(stored_rows.decoded, stored_rows)

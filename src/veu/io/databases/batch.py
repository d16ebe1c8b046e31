"""Batches of a table's rows, in both the database's representation and the one that a transform receives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.io.databases.metadata import TableMetadata

MAX_BATCH_ROWS = 50_000
MAX_BATCH_BYTES = 6 << 20


class ColumnChange(NamedTuple):
    """The cells of a column that a transform changed, and their new values."""

    rows: Mask
    values: pl.Series


class DatabaseBatch[Stored](Protocol):
    """Rows as the engine sent them. `decoded` holds their Polars values."""

    @property
    def decoded(self) -> pl.DataFrame: ...

    def to_stored_rows(self, changes: dict[str, ColumnChange]) -> Stored:
        """Return the rows to insert: `changes` coerced to their column types, and other cells as they were read."""

    def to_exported_rows(self, transformed: pl.DataFrame, *, typed: bool) -> pl.DataFrame:
        """Return the `transformed` rows for a file, which has column types if `typed` and otherwise only text."""


@dataclass(frozen=True)
class RowSelection:
    """Which rows to read."""

    fraction: float | None = None
    """If set, read about this fraction of the rows, the same ones each time."""
    limit: int | None = None
    distinct: bool = False
    """Whether to read only the distinct non-null values of a single column."""
    shuffled: bool = False

    @property
    def limit_clause(self) -> str:
        return "" if self.limit is None else f" LIMIT {self.limit}"


class DatabaseReader[Stored](Protocol):
    """An engine's connection to the source, inside one read-only snapshot."""

    def count_rows(self, table: TableMetadata) -> int: ...

    def read_rows(
        self, table: TableMetadata, selection: RowSelection
    ) -> Iterator[Callable[[], DatabaseBatch[Stored]]]:
        """Yield a loader for each batch, at least one. A loader parses its batch, and can run on any thread."""


def find_changes(original: pl.DataFrame, transformed: pl.DataFrame) -> dict[str, ColumnChange]:
    """Return the cells that differ, by column name. A dropped column becomes null, since the copy still has it."""
    changes = {}
    for old in original:
        new = transformed.get_column(old.name, default=old.clear(len(old)))
        differs = old.ne_missing(new) if old.dtype == new.dtype else old.is_not_null() | new.is_not_null()
        if differs.any():
            changes[old.name] = ColumnChange(np.asarray(differs.to_numpy()), new.filter(differs))
    return changes

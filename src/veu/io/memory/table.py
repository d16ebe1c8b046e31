"""A Polars DataFrame as a table."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from veu.io.table import Batch, Layout, LazyBatch, Table, sample_evenly
lazy from veu.io.databases.metadata import TableMetadata

_BATCH_ROWS, _BATCH_CELLS = 50_000, 2_500_000


class MemoryTable(Table):
    """A table whose `rows` are in memory."""

    def __init__(
        self,
        rows: pl.DataFrame,
        name: str = "data",
        layout: Layout = Table.layout,
        constraints: TableMetadata | None = None,
    ) -> None:
        self.rows, self.name, self.layout, self.constraints = rows, name, layout, constraints
        self.schema = rows.schema

    def sample(self, row_count: int) -> pl.DataFrame:
        return sample_evenly(self.rows, row_count)

    def read_batches(self) -> Iterator[LazyBatch]:
        batch_size, row_count = (
            min(_BATCH_ROWS, _BATCH_CELLS // max(self.rows.width, 1)),
            max(self.rows.height, 1),
        )
        for start in range(0, row_count, batch_size):
            yield LazyBatch(
                partial(Batch, self.rows.slice(start, batch_size)), min(1, (start + batch_size) / row_count)
            )

"""The writing side of I/O: a sink opens a writer for each table, and `pipeline.loop` feeds it batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, ClassVar

import polars as pl

from veu.io.table import Batch, Table


@dataclass(frozen=True)
class TableTransform:
    """What to do to one table. The default changes nothing. Both transforms run on several threads."""

    transform_batch: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows
    """Keeps the rows and their order, but may drop columns or change a column's type."""
    transform_metadata_text: Callable[[pl.Series], pl.Series] = lambda text: text
    """Rewrites text outside the rows, such as titles above the header."""
    shuffle_key: bytes = b""
    """If given, the key to a new order for the rows."""
    verify: Callable[[], None] = lambda: None
    """Called after the last batch. If it raises, the output is not published."""
    unformatted: frozenset[str] = frozenset()
    """Columns whose output must not depend on the quoting, cell type, style or size of their original values."""
    sheet_names: Mapping[str, str] = field(default_factory=dict)
    """New names for sheets. Any other sheet name goes through `transform_metadata_text`."""


@dataclass(frozen=True, eq=False)
class TableTask:
    """A table to copy, with its transform."""

    table: Table
    transform: TableTransform = field(default_factory=TableTransform)


@dataclass(frozen=True)
class OutputBatch:
    """A batch after its transform."""

    index: int
    """0 for a table's first batch."""
    original: Batch
    rows: pl.DataFrame
    """One transformed row for each row of `original`."""


@dataclass(frozen=True)
class TableWriter:
    """The functions that write the batches of `task`."""

    task: TableTask
    write: Callable[[Any], object]
    """Receives each result of `encode`, in order, on the calling thread."""
    encode: Callable[[OutputBatch], Any] = attrgetter("rows")
    """Runs on worker threads."""


type Writers = Generator[TableWriter]
"""Yields a writer for each table. As in a context manager, each `yield` returns once the table is written and
verified, or raises the error that stopped it."""


@dataclass
class Sink[SourceType](ABC):
    """A destination for the tables of `source`, whose file names or database schema it reproduces."""

    source: SourceType
    destination: str
    overwrite: bool
    skipped: list[str] = field(default_factory=list)
    """One message for each object that the destination cannot store."""
    is_database: ClassVar[bool] = False
    """Whether the destination enforces the source's column types and constraints."""

    @abstractmethod
    def validate(self) -> None:
        """Raise `VeuError` if the destination cannot or must not be written."""

    @abstractmethod
    def open_writers(self, tasks: Sequence[TableTask]) -> Writers:
        """Yield the writers for `tasks`, then publish the destination. Publication is atomic."""

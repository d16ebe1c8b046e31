"""Open the input tables of `veu link`, from a location or from memory, and write its output tables."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from veu.errors import VeuError
from veu.files import write_atomically
from veu.io import Layout, Table, TableTransform, open_source, redact_url
from veu.pipeline.loop import copy_source
from veu.plan.reading import suggest_name
from veu.text.normalization import to_canonical_key
from veu.text.typed import as_text
lazy from veu.io.memory.adapters import create_adapter
lazy from veu.io.memory.table import MemoryTable
lazy from veu.planning.profiling import open_and_profile_source

type Data = Any
"""A path or a database URL, or a pandas, Polars or Arrow table."""


@dataclass(frozen=True)
class LinkInput:
    """An open table, and the label that names it in error messages."""

    table: Table
    label: str

    def resolve_column(self, name: str, advice: str) -> str:
        """Return `name`, or else the only column name that equals it ignoring case, spaces and punctuation.

        Raise `VeuError` if there is none, with `advice` appended, or if the column is nested.
        """
        names = self.table.schema.names()
        requested_key, *canonical_keys = to_canonical_key(pl.Series([name, *names]))
        if name not in names:
            if canonical_keys.count(requested_key) != 1:
                # Suggest only a close match: in a file without a header, the names may be personal data.
                raise VeuError(f'{self.label}: has no column "{name}".{suggest_name(name, names)} {advice}')
            name = names[canonical_keys.index(requested_key)]
        if self.table.schema[name].is_nested():
            raise VeuError(f'{self.label}: the column "{name}" holds lists or objects. Flatten it first.')
        return name

    def read_batches(self) -> Iterator[pl.DataFrame]:
        return map(drop_empty_rows, self.table.read_frames())

    def read_all_rows(self) -> pl.DataFrame:
        return pl.concat(self.read_batches(), how="vertical_relaxed")


def drop_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    """Return `batch` without the all-blank rows that spreadsheets leave below a table."""
    is_non_blank = (
        pl.col(name) != "" if dtype == pl.String else pl.col(name).is_not_null()
        for name, dtype in batch.schema.items()
    )
    return batch.filter(pl.any_horizontal(is_non_blank))


@contextmanager
def open_link_input(
    data: Data, table: str | None = None, *, expected_column: str | None = None
) -> Iterator[LinkInput]:
    """Open `table` of `data`. Raise `VeuError` if it is missing, or if it is None and there are several tables.

    An `expected_column` implies that the first row is a header, unless it is a generated name. Otherwise a scan
    decides.
    """
    if not isinstance(data, str | os.PathLike):
        yield LinkInput(MemoryTable(create_adapter(data).frame), "the table")
        return
    location = os.fspath(data)
    label = redact_url(location)
    if expected_column is None or expected_column.startswith("column_"):
        with open_and_profile_source(location) as (source, _):
            yield _select_table(source.tables, table, label)
        return
    with open_source(location) as source:
        link_input = _select_table(source.tables, table, label)
        if link_input.table.layout.header is not False or location == "-":
            yield link_input
            return
        layouts = {link_input.table.name: Layout(header=True)}
    with open_source(location, layouts) as source:
        yield _select_table(source.tables, table, label)


def _select_table(tables: list[Table], name: str | None, label: str) -> LinkInput:
    """Return the table `name`, or the only one if `name` is None. Raise `VeuError` if there is no such table."""
    if name is None and len(tables) == 1:
        return LinkInput(tables[0], label)
    for table in tables:
        if table.name == name:
            return LinkInput(table, f"{label}, table {name}")
    problem = f"has {len(tables)} tables" if name is None else f'has no table "{name}"'
    raise VeuError(
        f"{label}: {problem}. Choose one with --table: {', '.join(table.name for table in tables)}."
    )


def read_text_columns(data: Data, *names: str, advice: str) -> pl.DataFrame:
    """Return the columns `names` of `data` as text. Raise `VeuError`, with `advice`, if one is missing."""
    with open_link_input(data, expected_column=names[0]) as source:
        columns = {name: source.resolve_column(name, advice) for name in names}
        rows = source.read_all_rows()
    return pl.DataFrame({name: as_text(rows[column]) for name, column in columns.items()})


def write_table(rows: pl.DataFrame, destination: Path, *, overwrite: bool) -> None:
    """Write the already masked `rows` in the format given by the extension of `destination`."""
    with tempfile.TemporaryDirectory(prefix="veu-") as directory:
        rows.write_parquet(buffer := io.BytesIO())  # Polars gives no reason when it cannot write a file.
        with write_atomically(path := Path(directory, "linked.parquet")) as temporary_path:
            temporary_path.write_bytes(buffer.getbuffer())
        with open_source(path) as source:
            sink = source.create_sink(str(destination), overwrite=overwrite)
            copy_source(source, sink, {source.tables[0].name: TableTransform()})

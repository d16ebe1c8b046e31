"""SQLite columns in a private release. Their inferred types depend on every row, so they are not used."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeGuard

import polars as pl

from veu.actions.noise import Noise
from veu.errors import VeuError
from veu.io import Table
from veu.io.databases.batch import RowSelection
from veu.io.databases.table import DatabaseTable
from veu.io.databases.types import Text
lazy from veu.io.databases.sqlite.database import SQLite

_AS_TEXT = (
    "CAST(CASE WHEN typeof({0}) = 'blob' THEN lower(hex({0})) "
    "WHEN typeof({0}) = 'real' AND {0} = CAST({0} AS INTEGER) THEN CAST({0} AS INTEGER) ELSE {0} END AS TEXT)"
)


def is_sqlite(table: Table) -> TypeGuard[DatabaseTable]:
    """Return whether `table` is in a SQLite database."""
    return isinstance(table, DatabaseTable) and isinstance(table.reader, SQLite)


def read_as_text(table: DatabaseTable, names: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Yield the columns `names`, with each value converted to text by its own storage class."""
    columns = {
        name: replace(column, sql=_AS_TEXT.format(column.sql), type=Text("TEXT"))
        for name, column in table.metadata.columns.items()
        if name in names
    }
    return (
        load().decoded
        for load in table.reader.read_rows(replace(table.metadata, columns=columns), RowSelection())
    )


def get_declared_dtype(table: DatabaseTable, column: str) -> pl.DataType:
    """Return the type of the column's affinity.

    Raises `VeuError` if it has none, since each noised value would then keep its original's storage class.
    """
    declared = table.metadata.columns[column].type.name.upper()
    if "INT" in declared:
        return pl.Int64()
    if re.search("CHAR|CLOB|TEXT", declared):
        return pl.String()
    if declared in ("", "ANY") or "BLOB" in declared:
        raise VeuError(
            f'{table.name}, column "{column}": noise needs a declared type, such as INTEGER or REAL.'
        )
    return pl.Float64()


def cast_for_noise(values: pl.Series, rule: Noise, dtype: pl.DataType) -> pl.Series:
    """Return `values` as `dtype`, which decides whether `rule` rounds its output to integers."""
    if dtype == pl.String:
        return values
    numbers = rule.parse_numbers(values).clip(*rule.bounds)
    return (numbers.round() if dtype.is_integer() else numbers).cast(dtype).alias(values.name)

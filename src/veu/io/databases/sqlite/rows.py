"""SQLite's rows, in which each cell has its own storage class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from veu.io.databases.batch import ColumnChange
from veu.io.databases.metadata import ColumnMetadata, TableMetadata
from veu.io.databases.sqlite.text import decode_invalid_bytes
from veu.io.databases.types import Binary, Number

type Cells = Sequence[Any]


class SQLiteBatch:
    """A `DatabaseBatch` of Python values."""

    def __init__(self, table: TableMetadata, cells: list[Any], column_count: int) -> None:
        """`cells` are in row-major order. A row may end with its rowid, which is copied but not decoded."""
        self._columns = list(table.columns.values())
        self._cells: list[Cells] = [cells[index::column_count] for index in range(column_count)]
        self.decoded = pl.DataFrame(list(map(_decode_column, self._columns, self._cells, strict=False)))

    def to_stored_rows(self, changes: dict[str, ColumnChange]) -> list[Any]:
        """Return the cells in row-major order, with `changes` applied."""
        columns = list(self._cells)
        for index, column in enumerate(self._columns):
            if change := changes.get(column.name):
                columns[index] = _apply_change(column, columns[index], change)
        cells: list[Any] = [None] * (len(columns) * self.decoded.height)
        for index, column_cells in enumerate(columns):
            cells[index :: len(columns)] = column_cells
        return cells

    def to_exported_rows(self, transformed: pl.DataFrame, *, typed: bool) -> pl.DataFrame:
        return transformed


def _decode_column(column: ColumnMetadata, cells: Cells) -> pl.Series:
    """Return `cells` as a Series of the dtype of `column`, converting those of other storage classes."""
    dtype = column.type.dtype
    try:
        return pl.Series(column.name, cells, dtype)
    except TypeError, UnicodeEncodeError:
        return pl.Series(column.name, [_convert_cell(cell, dtype) for cell in cells], dtype)


def _convert_cell(cell: Any, dtype: pl.DataType) -> Any:
    if cell is None or (dtype.is_numeric() and cell == ""):
        return None
    if dtype.is_numeric():
        return float(cell) if dtype.is_float() else cell
    if dtype == pl.Binary:
        return cell if isinstance(cell, bytes) else str(cell).encode(errors="surrogateescape")
    return cell.decode(errors="replace") if isinstance(cell, bytes) else decode_invalid_bytes(str(cell))


def _apply_change(column: ColumnMetadata, cells: Cells, change: ColumnChange) -> Cells:
    """Return `cells` with `change` applied, coerced to the type of `column`."""
    values = change.values
    empty: bytes | int | str = 0
    if isinstance(column.type, Binary):
        values, empty = values.cast(pl.Binary), b""
    elif not isinstance(column.type, Number):
        values, empty = column.type.coerce_text(values), column.type.empty
    new = (values.fill_null(empty) if column.required else values).to_list()
    if len(new) == len(cells) and set(map(type, cells)) == {str}:
        return new
    result = list(cells)
    for row, value in zip(np.flatnonzero(change.rows).tolist(), new, strict=True):
        result[row] = _match_storage_class(cells[row], value)
    return result


def _match_storage_class(old: Any, new: Any) -> Any:
    """Return `new` in the storage class of `old`, if that loses nothing."""
    if isinstance(old, bytes) and isinstance(new, str):
        return new.encode()
    if isinstance(old, int | float) and isinstance(new, str | float):
        try:
            number = type(old)(new)
        except ValueError, OverflowError:
            return new
        return number if abs(number) < 2**63 and (isinstance(new, str) or new == number) else new
    return new

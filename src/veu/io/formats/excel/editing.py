"""Build the cells of an output sheet, from a transformed source sheet or from a table of another format."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from veu.errors import VeuError
from veu.io import limits
from veu.io.as_text import convert_columns_to_text
from veu.io.formats.excel.book import (
    BOOLEAN,
    CELL_SCHEMA,
    CELL_TYPE,
    MAX_ROWS,
    NUMBER,
    TEXT,
    CellStyle,
    ColumnWidth,
    Sheet,
)
from veu.io.formats.excel.styles import BOLD_FONT
from veu.io.formats.excel.table import SheetFormatting
from veu.io.formats.excel.values import CellCodec
from veu.io.sink import OutputBatch, TableTransform

_MAX_NOTE_ROWS = 40

CONVERSION_STYLES = [
    *(CellStyle(), CellStyle(font=BOLD_FONT)),
    *(CellStyle("yyyy\\-mm\\-dd"), CellStyle("yyyy\\-mm\\-dd\\ hh:mm:ss"), CellStyle("hh:mm:ss")),
]
_DEFAULT, _HEADER, _DATE, _DATETIME, _TIME = range(len(CONVERSION_STYLES))

_row, _column = pl.col("row"), pl.col("column")


class CellBatch(NamedTuple):
    """A batch of output cells."""

    cells: pl.DataFrame
    sheet: Sheet
    """Provides the widths, merged cells and frozen panes, which depend on the columns that the transform keeps."""


def build_output_cells(
    table: SheetFormatting,
    transform: TableTransform,
    values: CellCodec,
    notes: pl.Expr,
    cells: pl.DataFrame,
    batch: OutputBatch,
) -> CellBatch:
    """Return the row range of the sheet's `cells` that `batch` came from, with the batch's new values."""
    cell_range, grid = batch.original.formatting
    cells, rows = cells[cell_range], convert_columns_to_text(batch.rows)

    # The extra cell, at index -1, is the default for missing cells that the transform fills.
    original_formats = cells.select(
        pl.col("style").extend_constant(0, 1), pl.col("type").extend_constant(TEXT, 1)
    )
    is_kept = np.ones(original_formats.height, np.bool_)
    changes, dropped = [], []
    for original, column, cell_indices in zip(grid.rows, table.columns, grid.cell_indices, strict=True):
        if original.name not in rows:
            dropped.append(int(column))
            continue
        changed = rows[original.name].ne_missing(original).to_numpy()
        # A value that equals its original must not keep its stored form.
        if original.name in transform.unformatted:
            changed = changed | original.is_not_null().to_numpy()
        is_kept[cell_indices[changed]] = False
        changes.append(
            original_formats[cell_indices[changed]].with_columns(
                row=pl.Series(grid.row_numbers[changed]),
                column=pl.lit(column, pl.Int32),
                text=rows[original.name].filter(changed),
            )
        )

    is_dropped = _column.is_in(dropped) & (_row >= table.top)
    cells = cells.filter(pl.Series(is_kept[:-1]), ~is_dropped)
    is_note = notes & (pl.col("text") != "").fill_null(False)
    frames = [cells.filter(~is_note), values.encode_cells(pl.concat(changes))]
    if (note_cells := cells.filter(is_note)).height:
        note_cells = note_cells.with_columns(new=transform.transform_metadata_text(note_cells["text"]))
        is_unchanged = pl.col("new").eq_missing(pl.col("text"))
        frames += [
            note_cells.filter(is_unchanged),
            values.encode_cells(note_cells.filter(~is_unchanged).with_columns(text="new")),
        ]
    cells = pl.concat(frame.select(CELL_SCHEMA.names()) for frame in frames).sort("row", "column")
    return _shift_columns(table, cells, dropped)


def build_note_mask(table: SheetFormatting) -> pl.Expr:
    """Return a mask of the cells that go through `transform_metadata_text`: titles and possible notes.

    An ambiguous cell is first masked as data, and is treated as a note only if that leaves it unchanged.
    """
    counts = dict(table.non_empty_cells.filter(_row >= table.first_row)["column"].value_counts().iter_rows())
    runs = np.split(table.columns, np.flatnonzero(np.diff(table.columns) > 1) + 1)
    main_columns = set(max(runs, key=lambda run: sum(counts.get(column, 0) for column in run)))
    header_columns = (
        set(table.non_empty_cells.filter(_row == table.top)["column"]) if table.has_header else set()
    )
    row_numbers = table.row_numbers

    side_columns = [
        column
        for column in table.columns
        if 2 * counts.get(column, 0) <= len(row_numbers)
        and not (column in main_columns and column in header_columns)
    ]
    suspect_header_columns = [
        column
        for column in header_columns
        if column not in main_columns or column not in counts or 2 * len(header_columns) <= len(main_columns)
    ]
    last_rows = row_numbers[-_MAX_NOTE_ROWS - 1 :]
    after_gaps = last_rows[1:][np.diff(last_rows) > 1]
    first_note_row = after_gaps[0] if len(after_gaps) else MAX_ROWS
    if not table.has_header and len(row_numbers) <= _MAX_NOTE_ROWS:  # Such as a cover sheet.
        first_note_row = 0
    # A note below the table is identified by its position in the source.
    source_row = (
        _row if table.shuffled_row_numbers is None else _row.replace(table.shuffled_row_numbers, row_numbers)
    )
    is_single_cell = (
        (pl.col("text").count().over("row") == 1) & (source_row >= last_rows[0])
        if len(main_columns) > 2 and len(last_rows)
        else False
    )
    return (
        (_row < table.top)
        | ((_row < table.first_row) & _column.is_in(suspect_header_columns))
        | (
            (_row >= table.first_row)
            & (_column.is_in(side_columns) | (source_row >= first_note_row) | is_single_cell)
        )
    )


def _shift_columns(table: SheetFormatting, cells: pl.DataFrame, dropped: list[int]) -> CellBatch:
    """Shift the table's columns left to fill the `dropped` column indices. Titles do not move."""
    sheet = table.sheet
    if not dropped:
        return CellBatch(cells, sheet)
    new_indices = np.arange(limits.MAX_COLUMNS + 1) - np.searchsorted(
        dropped, np.arange(limits.MAX_COLUMNS + 1)
    )
    column = pl.Series(new_indices, dtype=pl.Int32).gather(cells["column"])
    return CellBatch(
        cells.with_columns(column=pl.when(_row < table.top).then(_column).otherwise(column)),
        replace(
            sheet,
            widths={
                int(new_indices[old]): width for old, width in sheet.widths.items() if old not in dropped
            },
            merged=[area for area in sheet.merged if area.bottom < table.top],
            frozen=(sheet.frozen[0], int(new_indices[min(sheet.frozen[1], limits.MAX_COLUMNS)])),
        ),
    )


def create_batch_converter(label: str, values: CellCodec) -> Callable[[pl.DataFrame], CellBatch]:
    """Return a function that converts consecutive batches of another format to cells under a header.

    The function raises `VeuError` if the sheet would exceed `MAX_ROWS`.
    """
    next_row = 0

    def convert_batch(rows: pl.DataFrame) -> CellBatch:
        nonlocal next_row
        frames = []
        if not next_row:
            frames.append(
                _create_cells(pl.Series(rows.columns), TEXT, _HEADER, row=0, column=pl.int_range(rows.width))
            )
            next_row = 1
        if next_row + rows.height > MAX_ROWS:
            raise VeuError(f"{label}: a sheet holds at most {MAX_ROWS:,} rows. Write CSV or Parquet instead.")
        numbers = pl.int_range(next_row, next_row + rows.height)
        for index, (dtype, text) in enumerate(zip(rows.dtypes, convert_columns_to_text(rows), strict=True)):
            frames.append(_create_cells(text, *_get_type_and_style(dtype), row=numbers, column=index))
        next_row += rows.height
        cells = values.encode_cells(pl.concat(frames).drop_nulls("text")).sort("row", "column")
        widths = {
            index: ColumnWidth(_compute_width(column))
            for index, column in enumerate(convert_columns_to_text(rows.head(100)))
        }
        return CellBatch(cells, Sheet("", cells, widths=widths, frozen=(1, 0)))

    return convert_batch


def _create_cells(text: pl.Series, type_: str, style: int, **position: int | pl.Expr) -> pl.DataFrame:
    cells = text.to_frame("text").with_columns(type=pl.lit(type_, CELL_TYPE), style=style, **position)
    return cells.with_columns(pl.col("row", "column", "style").cast(pl.Int32))


def _get_type_and_style(dtype: pl.DataType) -> tuple[str, int]:
    if isinstance(dtype, pl.Datetime):
        return (TEXT, _DEFAULT) if dtype.time_zone else (NUMBER, _DATETIME)
    if dtype in (pl.Date, pl.Time):
        return NUMBER, _DATE if dtype == pl.Date else _TIME
    return NUMBER if dtype.is_numeric() else BOOLEAN if dtype == pl.Boolean else TEXT, _DEFAULT


def _compute_width(column: pl.Series) -> int:
    return min(2 + max([len(column.name), 8, *column.drop_nulls().str.len_chars()]), 50)

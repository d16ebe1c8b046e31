"""Remove all formatting that could depend on the original values of `TableTransform.unformatted` columns."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from veu.io.formats.excel.book import CELL_TYPE, NUMBER, Sheet
from veu.io.formats.excel.table import SheetFormatting


def reset_formats(
    tables: Sequence[SheetFormatting], unformatted: Sequence[frozenset[str]]
) -> Sequence[SheetFormatting]:
    """Return the tables of one workbook with the default style, type and width in their unformatted columns.

    The styles are renumbered by first use, because the source's numbering shows which ones those columns used.
    """
    if not any(unformatted):
        return tables
    book = tables[0].book
    sheets = {id(sheet): sheet for sheet in book.sheets}
    sheets |= {
        id(table.sheet): _reset_sheet(table, names) for table, names in zip(tables, unformatted, strict=True)
    }

    style_indices = {book.styles[0]: 0}
    for sheet_id, sheet in sheets.items():
        new_indices = {
            index: style_indices.setdefault(book.styles[index], len(style_indices))
            for index in sheet.cells["style"].unique(maintain_order=True)
        }
        sheets[sheet_id] = replace(
            sheet, cells=sheet.cells.with_columns(pl.col("style").replace(new_indices))
        )

    book = replace(book, sheets=list(sheets.values()), styles=list(style_indices))
    copies = [copy.copy(table) for table in tables]
    for table in copies:
        table.book, table.sheet = book, sheets[id(table.sheet)]
    return copies


def _reset_sheet(table: SheetFormatting, names: frozenset[str]) -> Sheet:
    indices = [int(index) for name, index in zip(table.schema, table.columns, strict=True) if name in names]
    is_reset = pl.col("column").is_in(indices) & (pl.col("row") >= table.first_row)
    cells = table.sheet.cells.with_columns(
        style=pl.when(is_reset).then(0).otherwise("style"),
        type=pl.when(is_reset).then(pl.lit(NUMBER, CELL_TYPE)).otherwise("type"),
    )
    widths = {index: width for index, width in table.sheet.widths.items() if index not in indices}
    return replace(table.sheet, cells=cells, widths=widths)

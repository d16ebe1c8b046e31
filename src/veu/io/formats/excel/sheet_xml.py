"""Serialize one sheet as XML."""

from itertools import groupby

import polars as pl

from veu.errors import VeuError
from veu.io.formats.excel.book import MAX_CELL_LENGTH, TEXT, Sheet, to_column_letters
from veu.io.formats.excel.markup import escape_xml_text

_row, _stored = pl.col("row"), pl.col("stored")


def format_prologue(sheet: Sheet) -> str:
    """Return the XML that precedes the rows of `sheet`: frozen panes and column widths."""
    row_count, column_count = sheet.frozen
    xml = ""
    if row_count > 0 or column_count > 0:
        active = "topRight" if not row_count else "bottomRight" if column_count else "bottomLeft"
        xml += (
            '<sheetViews><sheetView workbookViewId="0">'
            f'<pane xSplit="{column_count}" ySplit="{row_count}" state="frozen" '
            f'topLeftCell="{_format_reference(row_count, column_count)}" '
            f'activePane="{active}"/></sheetView></sheetViews>'
        )
    widths = ""
    for (_, width), run in groupby(
        enumerate(sorted(sheet.widths)), key=lambda item: (item[1] - item[0], sheet.widths[item[1]])
    ):
        numbers = [column + 1 for _, column in run]
        widths += (
            f'<col min="{numbers[0]}" max="{numbers[-1]}" width="{width.characters}" customWidth="1" '
            f'hidden="{width.hidden:d}"/>'
        )
    return xml + (widths and f"<cols>{widths}</cols>") + "<sheetData>"


def format_epilogue(sheet: Sheet) -> str:
    """Return the XML that follows the rows of `sheet`: merged cells."""
    merged = "".join(
        f'<mergeCell ref="{_format_reference(area.top, area.left)}:{_format_reference(area.bottom, area.right)}"/>'
        for area in sheet.merged
    )
    return "</sheetData>" + (merged and f"<mergeCells>{merged}</mergeCells>")


def format_rows(cells: pl.DataFrame, label: str) -> bytes:
    """Serialize `cells`, which are sorted complete rows. Raise `VeuError` if a cell exceeds `MAX_CELL_LENGTH`.

    Strings are inline, so that no unused shared string can remain.
    """
    if cells.is_empty():
        return b""
    _validate_lengths(cells, label)
    columns = cells["column"].unique()
    number = (_row + 1).cast(pl.String)
    is_text, is_empty = pl.col("type") == TEXT, _stored.is_null()
    parts = cells.with_columns(stored=escape_xml_text(cells["stored"])).select(
        pl.when(_row.ne_missing(_row.shift(1))).then('<row r="' + number + '">').alias("start"),
        pl.col("column").replace_strict(
            columns, [f'<c r="{to_column_letters(column)}' for column in columns]
        ),
        number,
        pl.when(pl.col("style") != 0).then('" s="' + pl.col("style").cast(pl.String)).alias("style"),
        pl.when(is_empty)
        .then(pl.lit('"/>'))
        .when(is_text & _stored.str.contains(r"^\s|\s$|\n"))
        .then(pl.lit('" t="inlineStr"><is><t xml:space="preserve">'))
        .when(is_text)
        .then(pl.lit('" t="inlineStr"><is><t>'))
        .otherwise(pl.col("type").replace_strict({"b": '" t="b"><v>', "e": '" t="e"><v>'}, default='"><v>'))
        .alias("before"),
        _stored,
        pl.when(is_text & ~is_empty)
        .then(pl.lit("</t></is></c>"))
        .when(~is_empty)
        .then(pl.lit("</v></c>"))
        .alias("after"),
        pl.when(_row.ne_missing(_row.shift(-1))).then(pl.lit("</row>")).alias("end"),
    )
    xml: bytes = parts.select(pl.concat_str(pl.all(), ignore_nulls=True).str.join().cast(pl.Binary)).item()
    return xml


def _validate_lengths(cells: pl.DataFrame, label: str) -> None:
    long_cells = cells.filter(_stored.str.len_bytes() > MAX_CELL_LENGTH)
    for row, column, text in long_cells.select("row", "column", "stored").iter_rows():
        if len(text.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH:
            raise VeuError(
                f"{label}, cell {_format_reference(row, column)}: a cell holds at most {MAX_CELL_LENGTH:,} characters. "
                "Write CSV or Parquet instead, or drop the column."
            )


def _format_reference(row: int, column: int) -> str:
    return f"{to_column_letters(column)}{row + 1}"

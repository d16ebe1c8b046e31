"""A sheet as a table of text."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.errors import VeuError
from veu.io import header_detection, limits
from veu.io.content import Content
from veu.io.formats.excel.archive import WorkbookArchive, translate_parse_errors
from veu.io.formats.excel.book import MAX_ROWS, Sheet, Workbook, create_damaged_error, create_limit_error
from veu.io.formats.excel.ods import read_ods
from veu.io.formats.excel.values import CellCodec
from veu.io.formats.excel.xls import COMPOUND_FILE_SIGNATURE, read_xls
from veu.io.formats.excel.xlsx import read_xlsx
from veu.io.formats.format import Input
from veu.io.limits import MEGABYTE
from veu.io.shuffling import compute_row_ranks
from veu.io.table import Batch, Layout, LazyBatch, Table, make_unique_names, sample_evenly

BATCH_CELLS = 400_000
_BATCH_BYTES = 8 * MEGABYTE

_row, _column = pl.col("row"), pl.col("column")


def read(source: Input) -> list[SheetTable]:
    """Return a table for each non-empty sheet. Raise `VeuError` if all sheets are empty."""
    label = source.content.label
    book = _read_book(source.content)
    values = CellCodec(book.styles, book.from_1904)
    names = make_unique_names([sheet.name for sheet in book.sheets])
    tables = []
    for number, (sheet, name) in enumerate(zip(book.sheets, names, strict=True), 1):
        sheet.cells = values.decode_cells(_sort_cells(sheet.cells, label))
        if sheet.cells["text"].str.len_bytes().max():
            name = f"{source.name}/{name}" if source.in_directory else name
            tables.append(
                SheetTable(
                    name, SheetFormatting(f"{label}, sheet {number}", book, sheet, source.get_layout(name))
                )
            )
    if not tables:
        raise VeuError(f"{label}: every sheet is empty. Check that the export finished.")
    if book.omitted_features:
        source.report_skipped(
            f"left out, because they can hide values: {', '.join(sorted(book.omitted_features))}."
        )
    return tables


def _read_book(content: Content) -> Workbook:
    """Read `content` in the format of its signature, since exports often have the wrong extension."""
    if content.read(0, len(COMPOUND_FILE_SIGNATURE)) == COMPOUND_FILE_SIGNATURE:
        return read_xls(content)
    if content.read(0, 2) != b"PK":
        raise VeuError(
            f"{content.label}: is not a workbook, whatever its name says. If it is text, name it .csv; "
            "otherwise open it in Excel and save it as .xlsx."
        )
    with translate_parse_errors(content.label):
        archive = WorkbookArchive(content)
        return read_ods(archive) if "content.xml" in archive.names else read_xlsx(archive)


def _sort_cells(cells: pl.DataFrame, label: str) -> pl.DataFrame:
    """Return the `cells` that have a value or style, sorted by position.

    Raise `VeuError` if they exceed a limit or a position is duplicated.
    """
    cells = cells.filter(pl.col("stored").is_not_null() | (pl.col("style") != 0))
    if cells.select(pl.col("stored").str.len_bytes().cast(pl.Int64).sum()).item() > limits.MAX_WORKBOOK_BYTES:
        raise create_limit_error(label, f"{limits.MAX_WORKBOOK_BYTES >> 30} GB")
    if not cells.select((_row.is_between(0, MAX_ROWS - 1) & (_column < limits.MAX_COLUMNS)).all()).item():
        raise create_limit_error(label, f"{MAX_ROWS:,} rows or {limits.MAX_COLUMNS:,} columns")
    position = _row.cast(pl.Int64) * limits.MAX_COLUMNS + _column
    if cells.select((position.diff() > 0).all()).item():
        return cells
    if cells.select(position.is_duplicated().any()).item():
        raise create_damaged_error(label)
    return cells.sort(position)


@dataclass(frozen=True)
class SheetGrid:
    """The table's rows within one batch of cells."""

    rows: pl.DataFrame
    row_numbers: NDArray[np.int32]
    """The sheet row of each of `rows`."""
    cell_indices: NDArray[np.int32]
    """The index of each cell in the batch, by column and row, or -1 if it is missing."""


class SheetTable(Table):
    """All values below the titles and the header of a sheet, without blank rows and columns."""

    formatting: SheetFormatting

    def __init__(self, name: str, formatting: SheetFormatting) -> None:
        self.name, self.formatting, self.schema = name, formatting, formatting.schema
        self.layout = Layout(title_rows=formatting.top, header=formatting.has_header)

    def read_batches(self) -> Iterator[LazyBatch]:
        cells = self.formatting.get_cells()
        for cell_range in self.formatting.split_batches(cells):
            yield LazyBatch(partial(self._load_batch, cells, cell_range), cell_range.stop / cells.height)

    def list_titles(self) -> list[str]:
        return self.formatting.non_empty_cells.filter(_row < self.formatting.top)["text"].to_list()

    def sample(self, row_count: int) -> pl.DataFrame:
        row_numbers = sample_evenly(pl.DataFrame({"row": self.formatting.row_numbers}), row_count)["row"]
        return self.formatting.build_grid(
            self.formatting.sheet.cells.filter(_row.is_in(row_numbers.implode()))
        ).rows

    def shuffle_rows(self, key: bytes) -> SheetTable:
        formatting = copy.copy(self.formatting)
        row_numbers = formatting.row_numbers
        formatting.shuffled_row_numbers = row_numbers[np.argsort(compute_row_ranks(key, 0, len(row_numbers)))]
        return SheetTable(self.name, formatting)

    def _load_batch(self, cells: pl.DataFrame, cell_range: slice) -> Batch:
        grid = self.formatting.build_grid(cells[cell_range])
        return Batch(grid.rows, (cell_range, grid))


class SheetFormatting:
    """A sheet's cells and styles, and the position of its table among them."""

    def __init__(self, label: str, book: Workbook, sheet: Sheet, requested_layout: Layout) -> None:
        self.book, self.sheet = book, sheet
        self.shuffled_row_numbers: NDArray[np.int32] | None = None
        """The new row for each of `row_numbers`, if the table is shuffled."""
        self.non_empty_cells = sheet.cells.filter(pl.col("text") != "").select("row", "column", "text")
        self.top, self.has_header = self._find_head(requested_layout, label)
        self.first_row = self.top + self.has_header

        table_cells = self.non_empty_cells.filter(_row >= self.top)
        self.columns = table_cells["column"].unique().sort().to_numpy()
        self.row_numbers = table_cells.filter(_row >= self.first_row)["row"].unique().sort().to_numpy()
        if len(self.columns) * len(self.row_numbers) > limits.MAX_WORKBOOK_CELLS:
            raise create_limit_error(label, f"{limits.MAX_WORKBOOK_CELLS:,} cells")
        header = dict(table_cells.filter(_row < self.first_row).select("column", "text").iter_rows())
        names = make_unique_names([header.get(column) for column in self.columns])
        self.schema = pl.Schema(dict.fromkeys(names, pl.String()))

    def get_cells(self) -> pl.DataFrame:
        """Return all the sheet's cells, with the table's rows in their new positions if it is shuffled."""
        if self.shuffled_row_numbers is None:
            return self.sheet.cells
        return self.sheet.cells.with_columns(_row.replace(self.row_numbers, self.shuffled_row_numbers)).sort(
            "row", "column"
        )

    def split_batches(self, cells: pl.DataFrame) -> Iterator[slice]:
        """Split `cells`, the result of `get_cells`, into ranges of whole rows."""
        row_count = len(self.row_numbers)
        size = self.non_empty_cells["text"].str.len_bytes().cast(pl.Int64).sum()
        step = max(1, min(BATCH_CELLS // len(self.columns), _BATCH_BYTES * row_count // int(size)))
        boundaries = [0, *cells["row"].to_numpy().searchsorted(self.row_numbers[step::step]), cells.height]
        return (slice(int(start), int(end)) for start, end in pairwise(boundaries))

    def build_grid(self, cells: pl.DataFrame) -> SheetGrid:
        """Pivot `cells`, a range of complete sheet rows, into table rows."""
        row, column = cells["row"].to_numpy(), cells["column"].to_numpy()
        row_numbers = cells["row"].unique().sort().to_numpy()
        row_numbers = row_numbers[np.isin(row_numbers, self.row_numbers)]
        table_indices = np.flatnonzero(np.isin(row, row_numbers) & np.isin(column, self.columns))
        cell_indices = np.full((len(self.columns), len(row_numbers)), -1, np.int32)
        cell_indices[
            self.columns.searchsorted(column[table_indices]), row_numbers.searchsorted(row[table_indices])
        ] = table_indices
        text = cells["text"].extend_constant(None, 1).rechunk()
        rows = pl.DataFrame(
            {name: text.gather(indices) for name, indices in zip(self.schema, cell_indices, strict=True)}
        )
        return SheetGrid(rows, row_numbers, cell_indices)

    def _find_head(self, requested_layout: Layout, label: str) -> tuple[int, bool]:
        """Return the table's top row and whether it is a header, detected in the same way as for CSV."""
        if (requested_layout.title_rows or 0) < 0:
            raise VeuError(f"{label}: `title_rows` cannot be negative. Correct the plan.")
        cells = self.non_empty_cells.filter(_row >= (requested_layout.title_rows or 0))
        if cells.is_empty():
            raise VeuError(
                f"{label}: no row was found below {requested_layout.title_rows} title rows. Lower `title_rows`."
            )
        row_numbers = cells["row"].unique().sort().head(header_detection.HEADER_SAMPLE_ROWS).to_list()
        cells = cells.filter(_row <= row_numbers[-1])
        columns = cells["column"].unique().sort().to_list()
        text_by_position = {(row, column): text for row, column, text in cells.iter_rows()}
        rows = [[text_by_position.get((row, column), "") for column in columns] for row in row_numbers]

        title_count = (
            header_detection.count_title_rows(rows)
            if requested_layout.title_rows is None and requested_layout.header is not False
            else 0
        )
        header = (
            header_detection.is_header(rows[title_count], rows[title_count + 1 :])
            if requested_layout.header is None
            else requested_layout.header
        )
        return row_numbers[title_count], header

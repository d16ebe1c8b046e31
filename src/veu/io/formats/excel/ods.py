"""Read `.ods`, the OpenDocument spreadsheet."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

import polars as pl

from veu.io import limits
from veu.io.formats.excel.archive import WorkbookArchive, strip_namespace
from veu.io.formats.excel.book import (
    BOOLEAN,
    DATE,
    ERROR,
    FORMULAS,
    MAX_CELL_LENGTH,
    MAX_ROWS,
    NUMBER,
    TEXT,
    CellRange,
    CellRecord,
    ColumnWidth,
    Sheet,
    Workbook,
    create_cell_frame,
    create_encrypted_error,
    create_limit_error,
)
from veu.io.formats.excel.ods_styles import OdsStyles

_OFFICE, _TABLE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table"))
_CALC_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_DURATION = re.compile(r"(-)?P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_BATCH_CELLS = 100_000

_OMITTED_FEATURES = {
    "annotation": "comments",
    "a": "hyperlinks",
    "frame": "charts, images and shapes",
    "named-range": "defined names",
    "content-validation": "data validations",
    "data-pilot-table": "pivot tables",
    "database-range": "filters",
    "tracked-changes": "tracked changes",
    "table-source": "external links",
}


def read_ods(archive: WorkbookArchive) -> Workbook:
    """Return the workbook in `archive`. Raise `VeuError` if it is encrypted or exceeds a limit."""
    manifest = "meta-inf/manifest.xml"
    if manifest in archive.names and archive.read_tree(manifest).find(".//encryption-data") is not None:
        raise create_encrypted_error(archive.label)
    styles = OdsStyles()
    if "styles.xml" in archive.names:
        styles.add_definitions(archive.read_tree("styles.xml"))
    book = Workbook([], styles.cell_styles, omitted_features={"document properties"})
    reader = _SheetReader(styles, book.omitted_features, archive.label)
    for path, element in _iterate_elements(archive):
        tag = path[-1]
        if tag in _OMITTED_FEATURES:
            book.omitted_features.add(_OMITTED_FEATURES[tag])
        elif tag == "automatic-styles":
            styles.add_definitions(element)
        elif path[2:4] != ["spreadsheet", "table"] or path.count("table") > 1:
            continue
        elif tag == "table-column":
            reader.add_column(element)
        elif tag == "table-row":
            reader.add_row(element)
            element.clear()
        elif tag == "table":
            if not reader.is_link_cache(element):
                book.sheets.append(reader.build_sheet(element))
            reader = _SheetReader(styles, book.omitted_features, archive.label)
            element.clear()
    return book


def _iterate_elements(archive: WorkbookArchive) -> Iterator[tuple[list[str], Element]]:
    """Yield each element of `content.xml` once it is complete, with the tags of its path."""
    path: list[str] = []
    with archive.open_part("content.xml") as part:
        for event, element in iterparse(part, ["start", "end"]):
            if event == "start":
                path.append(strip_namespace(element.tag))
            else:
                yield path, element
                path.pop()


class _SheetReader:
    """Accumulates the columns and rows of one sheet."""

    def __init__(self, styles: OdsStyles, omitted_features: set[str], label: str) -> None:
        self._styles, self._omitted_features, self._label = styles, omitted_features, label
        self._records: list[CellRecord] = []
        self._frames: list[pl.DataFrame] = []
        self._cell_count = self._row = 0
        self._column_styles: list[str | None] = []
        self._widths: dict[int, ColumnWidth] = {}
        self._merged: list[CellRange] = []

    def add_column(self, column: Element) -> None:
        first = len(self._column_styles)
        count = min(_get_count(column, "columns-repeated"), limits.MAX_COLUMNS - first)
        self._column_styles += [column.get(f"{_TABLE}default-cell-style-name")] * count
        hidden = column.get(f"{_TABLE}visibility") == "collapse"
        width = ColumnWidth(self._styles.get_width(column.get(f"{_TABLE}style-name")), hidden)
        self._widths |= dict.fromkeys(range(first, first + count), width)

    def add_row(self, row: Element) -> None:
        rows = range(self._row, self._row + _get_count(row, "rows-repeated"))
        self._row, end = rows.stop, 0
        for cell in row:
            columns = range(end, end := end + _get_count(cell, "columns-repeated"))
            if f"{_TABLE}formula" in cell.attrib:
                self._omitted_features.add(FORMULAS)
            if value := _read_value(cell):
                self._add_cells(cell, rows, columns, *value)

    def is_link_cache(self, table: Element) -> bool:
        """Return whether `table` caches another file, as a hidden sheet named `'file:///other.ods'#Sheet`."""
        return "'#" in table.get(f"{_TABLE}name", "") and table.find(f"{_TABLE}table-source") is not None

    def build_sheet(self, table: Element) -> Sheet:
        return Sheet(
            table.get(f"{_TABLE}name", ""),
            pl.concat([*self._frames, create_cell_frame(self._records)], rechunk=True),
            "hidden" if self._styles.is_hidden(table.get(f"{_TABLE}style-name")) else "visible",
            self._widths,
            self._merged,
        )

    def _add_cells(self, cell: Element, rows: range, columns: range, type_: str, stored: str) -> None:
        self._cell_count += len(rows) * len(columns)
        if (
            self._cell_count > limits.MAX_WORKBOOK_CELLS
            or rows.stop > MAX_ROWS
            or columns.stop > limits.MAX_COLUMNS
        ):
            raise create_limit_error(
                self._label, f"{limits.MAX_WORKBOOK_CELLS:,} cells, or Excel's rows and columns,"
            )
        for column in columns:
            inherited = self._column_styles[column] if column < len(self._column_styles) else None
            style = self._styles.get_index(
                cell.get(f"{_TABLE}style-name", inherited), cell.get(f"{_OFFICE}value-type")
            )
            self._records += [(row, column, style, type_, stored) for row in rows]
            if len(self._records) > _BATCH_CELLS:
                self._frames.append(create_cell_frame(self._records))
                self._records = []
        height, width = _get_count(cell, "rows-spanned"), _get_count(cell, "columns-spanned")
        if height > 1 or width > 1:
            self._merged.append(CellRange(rows[0], columns[0], rows[0] + height - 1, columns[0] + width - 1))


def _get_count(element: Element, attribute_name: str) -> int:
    return max(1, int(element.get(f"{_TABLE}number-{attribute_name}", 1)))


def _read_value(cell: Element) -> tuple[str, str] | None:
    """Return the type and the stored value of `cell`, or None if it is empty."""
    value_type = cell.get(f"{_OFFICE}value-type")
    if value_type == "float" and cell.get(f"{_TABLE}formula") in ("of:=TRUE()", "of:=FALSE()"):
        return BOOLEAN, cell.attrib[f"{_OFFICE}value"]
    if value_type in ("float", "percentage", "currency"):
        return NUMBER, cell.attrib[f"{_OFFICE}value"]
    if value_type == "date":
        return DATE, cell.attrib[f"{_OFFICE}date-value"]
    if value_type == "boolean":
        return BOOLEAN, "1" if cell.get(f"{_OFFICE}boolean-value") == "true" else "0"
    if value_type == "time" and (duration := _DURATION.fullmatch(cell.attrib[f"{_OFFICE}time-value"])):
        days, hours, minutes, seconds = (float(part or 0) for part in duration.groups()[1:])
        return NUMBER, f"{duration[1] or ''}{days + (hours * 3600 + minutes * 60 + seconds) / 86_400}"
    text = "\n".join(_read_text(child) for child in cell if strip_namespace(child.tag) == "p")
    if cell.get(_CALC_TYPE) == "error":
        return ERROR, text
    text = cell.get(f"{_OFFICE}string-value") or text
    return (TEXT, text) if text else None


def _read_text(element: Element) -> str:
    """Return the text of `element`, without annotations, phonetic guides and frames."""
    text = element.text or ""
    for child in element:
        match strip_namespace(child.tag):
            case "s":
                text += " " * min(int(next(iter(child.attrib.values()), 1)), MAX_CELL_LENGTH - len(text))
            case "tab":
                text += "\t"
            case "line-break":
                text += "\n"
            case "annotation" | "ruby-text" | "frame":
                pass
            case _:
                text += _read_text(child)
        text += child.tail or ""
    return text

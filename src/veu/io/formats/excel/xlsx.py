"""Read `.xlsx` and `.xlsm` with ElementTree, since python-calamine gives no number formats or styles."""

import posixpath
import re
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element, tostring

import polars as pl

from veu.io import limits
from veu.io.formats.excel.archive import WorkbookArchive, parse_xml, strip_namespace
from veu.io.formats.excel.book import (
    BOOLEAN,
    DATE,
    ERROR,
    FORMULAS,
    MAX_ROWS,
    NUMBER,
    TEXT,
    CellRange,
    CellRecord,
    CellStyle,
    ColumnWidth,
    Sheet,
    Visibility,
    Workbook,
    create_cell_frame,
    create_limit_error,
    to_column_index,
    to_column_letters,
)
from veu.io.formats.excel.markup import decode_escapes
from veu.io.formats.excel.styles import read_styles

_BATCH_CELLS = 100_000
_AREA = re.compile(r"([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})")
_HIDDEN: dict[str | None, Visibility] = {"hidden": "hidden", "veryHidden": "veryHidden"}

_OMITTED_PARTS = {
    "comments": "comment",
    "document properties": "docprops/|customxml/",
    "pivot tables": "pivot",
    "external links": "externallink|connections",
    "charts": "chart",
    "images and shapes": r"media/|embeddings/|drawings/drawing",
    "macros": "vbaproject|macrosheet",
    "filters": "tables/table",
}
_OMITTED_ELEMENTS = {
    "hyperlinks": "hyperlinks",
    "dataValidations": "data validations",
    "autoFilter": "filters",
    "headerFooter/*": "page headers and footers",
    "conditionalFormatting": "conditional formats",
    "definedNames/*": "defined names",
}


class _Relationship(NamedTuple):
    role: str
    part: str


def read_xlsx(archive: WorkbookArchive) -> Workbook:
    """Return the workbook in `archive`, noting the features that the output will omit."""
    main_part = {
        relationship.role: relationship.part for relationship in _read_relationships(archive, "").values()
    }["officeDocument"]
    workbook, relationships = archive.read_tree(main_part), _read_relationships(archive, main_part)
    parts = {
        relationship.role: relationship.part
        for relationship in relationships.values()
        if relationship.part.lower() in archive.names
    }

    book = Workbook([], [CellStyle()], omitted_features=_find_omitted_features(workbook))
    book.from_1904 = any(element.get("date1904") in ("1", "true") for element in workbook.iter("workbookPr"))
    book.omitted_features |= {
        feature for feature, name in _OMITTED_PARTS.items() if re.search(name, " ".join(archive.names))
    }
    if "styles" in parts:
        theme = archive.read_tree(parts["theme"]) if "theme" in parts else None
        book.styles = read_styles(archive.read_tree(parts["styles"]), theme)
    strings = []
    if "sharedStrings" in parts:
        strings = _read_shared_strings(archive, parts["sharedStrings"], book.omitted_features)

    for entry in workbook.iterfind("sheets/sheet"):
        relationship = relationships.get(entry.get("id", ""))
        if relationship and relationship.role == "worksheet":
            cells, settings = _read_sheet(archive, relationship.part, strings, book)
            sheet = Sheet(entry.attrib["name"], cells, _HIDDEN.get(entry.get("state"), "visible"))
            _apply_settings(sheet, settings)
            book.sheets.append(sheet)
            book.omitted_features |= _find_omitted_features(settings)
        else:
            book.omitted_features.add("sheets without cells")
    return book


def _read_relationships(archive: WorkbookArchive, part: str) -> dict[str, _Relationship]:
    """Return the relationships of `part`, by id."""
    directory, name = posixpath.split(part)
    return {
        relationship.attrib["Id"]: _Relationship(
            posixpath.basename(relationship.attrib["Type"]),
            posixpath.normpath(posixpath.join(directory, relationship.attrib["Target"])).lstrip("/"),
        )
        for relationship in archive.read_tree(posixpath.join(directory, "_rels", f"{name}.rels"))
    }


def _find_omitted_features(root: Element) -> set[str]:
    return {feature for path, feature in _OMITTED_ELEMENTS.items() if root.find(path) is not None}


def _read_shared_strings(archive: WorkbookArchive, part: str, omitted_features: set[str]) -> list[str]:
    """Return the strings in `part`. Add to `omitted_features` if any has a phonetic guide."""
    strings = []
    for item in archive.iterate_elements(part, "si"):
        namespace = item.tag.removesuffix("si")
        strings.append(_join_runs(item, namespace))
        if item.find(f"{namespace}rPh") is not None:
            omitted_features.add("phonetic guides")
    return strings


def _join_runs(item: Element, namespace: str) -> str:
    """Return the text of an `<si>` or `<is>` element, without its phonetic guides."""
    runs = [item, *item.findall(f"{namespace}r")]
    return decode_escapes("".join([run.findtext(f"{namespace}t", "") for run in runs]))


def _read_sheet(
    archive: WorkbookArchive, part: str, strings: list[str], book: Workbook
) -> tuple[pl.DataFrame, Element]:
    """Return the cells of the sheet `part`, and its XML tree without them. Add to `book.omitted_features`.

    Raise `VeuError` above `limits.WORKBOOK_CELLS`, and `LookupError` or `ValueError` for a malformed cell.
    """
    style_indices: dict[str | None, int] = {str(index): index for index in range(len(book.styles))}
    column_indices, settings = _get_column_indices(), Element("worksheet")
    frames: list[pl.DataFrame] = []
    records: list[CellRecord] = []
    row_number = cell_count = 0
    for element in archive.iterate_elements(part, "row", "sheetData", "worksheet"):
        if strip_namespace(element.tag) == "worksheet":
            settings = parse_xml(tostring(element))
        if strip_namespace(element.tag) != "row":
            continue
        namespace = element.tag.removesuffix("row")
        # A row or cell without a reference follows the previous one.
        row_number, column = int(element.get("r", row_number + 1)), -1
        for cell in element.findall(f"{namespace}c"):
            column += 1
            if reference := cell.get("r"):
                letters = reference.rstrip("0123456789")
                column, row_number = column_indices[letters], int(reference[len(letters) :])
            # Clamped to fit Int32. A row outside Excel's range is reported later.
            row = row_number - 1 if 0 < row_number <= MAX_ROWS else MAX_ROWS
            records.append(
                (row, column, style_indices.get(cell.get("s"), 0), *_read_value(cell, namespace, strings))
            )
        if next(element.iter(f"{namespace}f"), None) is not None:
            book.omitted_features.add(FORMULAS)
        if (cell_count := cell_count + len(element)) > limits.MAX_WORKBOOK_CELLS:
            raise create_limit_error(archive.label, f"{limits.MAX_WORKBOOK_CELLS:,} cells")
        if len(records) > _BATCH_CELLS:
            frames.append(create_cell_frame(records))
            records = []
    return pl.concat([*frames, create_cell_frame(records)], rechunk=True), settings


def _read_value(cell: Element, namespace: str, strings: list[str]) -> tuple[str, str | None]:
    """Return the type and the stored value of a `<c>` element. The value is None for an empty cell."""
    cell_type, value = cell.get("t", NUMBER), cell.findtext(f"{namespace}v") or None
    if cell_type in (NUMBER, BOOLEAN, ERROR, DATE):
        return cell_type, value
    if cell_type == "s" and value:
        if (index := int(value)) < 0:
            raise IndexError("The shared string index is negative.")
        return TEXT, strings[index]
    if (item := cell.find(f"{namespace}is")) is not None:
        return TEXT, _join_runs(item, namespace)
    return TEXT, value and decode_escapes(value)


@cache
def _get_column_indices() -> dict[str, int]:
    return {to_column_letters(index): index for index in range(limits.MAX_COLUMNS)}


def _apply_settings(sheet: Sheet, settings: Element) -> None:
    """Set the column widths, merged cells and frozen panes of `sheet` from the XML tree `settings`."""
    for column in settings.findall("cols/col")[: limits.MAX_COLUMNS]:
        width = ColumnWidth(float(column.get("width", 9)), column.get("hidden") in ("1", "true"))
        first = max(int(column.attrib["min"]) - 1, 0)
        sheet.widths |= dict.fromkeys(range(first, min(int(column.attrib["max"]), limits.MAX_COLUMNS)), width)
    for merge in settings.iterfind("mergeCells/mergeCell"):
        if match := _AREA.fullmatch(merge.get("ref", "")):
            left, top, right, bottom = match.groups()
            sheet.merged.append(
                CellRange(int(top) - 1, to_column_index(left), int(bottom) - 1, to_column_index(right))
            )
    for pane in settings.iterfind("sheetViews/sheetView/pane"):
        if pane.get("state", "").startswith("frozen"):
            sheet.frozen = int(float(pane.get("ySplit", 0))), int(float(pane.get("xSplit", 0)))

"""Write a new `.xlsx` file, from a workbook or from any other table."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import IO

import polars as pl

from veu.errors import VeuError
from veu.io.formats.excel import sheet_xml
from veu.io.formats.excel.book import CellStyle, Sheet, Workbook
from veu.io.formats.excel.editing import (
    CONVERSION_STYLES,
    build_note_mask,
    build_output_cells,
    create_batch_converter,
)
from veu.io.formats.excel.format_reset import reset_formats
from veu.io.formats.excel.markup import escape_xml_attribute
from veu.io.formats.excel.number_formats import transform_literals
from veu.io.formats.excel.styles import format_styles_xml
from veu.io.formats.excel.table import SheetFormatting
from veu.io.formats.excel.values import CellCodec
from veu.io.formats.format import Output
from veu.io.sink import OutputBatch, TableTask, TableTransform, TableWriter, Writers

_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN_NAMESPACE = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONSHIP_TYPES = f"{_SCHEMAS}/officeDocument/2006/relationships"
_CONTENT_TYPE_PREFIX = "application/vnd.openxmlformats-"
_MAX_SHEET_NAME_LENGTH = 31
# A larger part needs Zip64, which not every spreadsheet program reads.
_MAX_SHEET_BYTES = 2_000_000_000


def write(tasks: Sequence[TableTask], output: Output) -> Writers:
    """Yield a writer for each sheet of a workbook, or for the one table of any other source."""
    # A zip archive is written with seeks, which gzip and pipes lack.
    with tempfile.TemporaryFile() as temporary_file:
        with zipfile.ZipFile(temporary_file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            formattings = [task.table.formatting for task in tasks]
            if sheets := [sheet for sheet in formattings if isinstance(sheet, SheetFormatting)]:
                tables = reset_formats(sheets, [task.transform.unformatted for task in tasks])
                book = yield from _copy_book(archive, dict(zip(tables, tasks, strict=True)), output)
            else:
                book = yield from _convert_table(archive, tasks[0], output)
            for name, xml in _build_metadata_parts(book).items():
                with archive.open(name, "w") as part:  # Unlike `writestr`, this records no time.
                    part.write((_DECLARATION + xml).encode())
        temporary_file.seek(0)
        shutil.copyfileobj(temporary_file, output.file)


class _SheetPart:
    """A sheet being written. Its settings come from the first call to `write_rows`."""

    def __init__(self, file: IO[bytes], label: str) -> None:
        self.label = label
        self.sheet: Sheet | None = None
        self._file = file
        self._size = 0

    def write_rows(self, sheet: Sheet, rows: bytes) -> None:
        if self.sheet is None:
            self.sheet = sheet
            self._file.write(
                f"{_DECLARATION}<worksheet {_MAIN_NAMESPACE}>{sheet_xml.format_prologue(sheet)}".encode()
            )
        self._size += len(rows)
        if self._size > _MAX_SHEET_BYTES:
            raise VeuError(f"{self.label}: would be over 2 GB unpacked. Write CSV or Parquet instead.")
        self._file.write(rows)


@contextmanager
def _open_sheet_part(archive: zipfile.ZipFile, number: int, output: Output) -> Iterator[_SheetPart]:
    with archive.open(f"xl/worksheets/sheet{number}.xml", "w") as file:
        part = _SheetPart(file, f"{output.label}, sheet {number}")
        yield part
        assert part.sheet
        file.write(f"{sheet_xml.format_epilogue(part.sheet)}</worksheet>".encode())


def _copy_book(
    archive: zipfile.ZipFile, tasks: Mapping[SheetFormatting, TableTask], output: Output
) -> Generator[TableWriter, None, Workbook]:
    """Yield a writer for each table in `tasks`. Return the workbook with its sheet names and formats redacted."""
    first_table = next(iter(tasks))
    book = first_table.book
    values = CellCodec(book.styles, book.from_1904)
    sheets, styles = [], [CellStyle()] * len(book.styles)
    for number, sheet in enumerate(book.sheets, 1):
        table = next((table for table in tasks if table.sheet is sheet), None)
        task = tasks[table or first_table]
        with _open_sheet_part(archive, number, output) as part:
            if table:
                yield _create_sheet_writer(part, table, task, values)
            else:
                part.write_rows(sheet, sheet_xml.format_rows(sheet.cells, part.label))
        redact_text = _create_text_redactor(task.transform)
        sheets.append(
            replace(sheet, name=task.transform.sheet_names.get(sheet.name) or redact_text(sheet.name))
        )
        for style_index in {0, *sheet.cells["style"].unique()}:
            style = book.styles[style_index]
            code = style.number_format
            styles[style_index] = (
                style
                if isinstance(code, int)
                else replace(style, number_format=transform_literals(code, redact_text))
            )
    return Workbook(sheets, styles, book.from_1904)


def _create_sheet_writer(
    part: _SheetPart, table: SheetFormatting, task: TableTask, values: CellCodec
) -> TableWriter:
    notes, cells = build_note_mask(table), table.get_cells()

    def encode(batch: OutputBatch) -> tuple[Sheet, bytes]:
        batch_cells, sheet = build_output_cells(table, task.transform, values, notes, cells, batch)
        if table.shuffled_row_numbers is not None:
            sheet = replace(sheet, merged=[area for area in sheet.merged if area.bottom < table.first_row])
        return sheet, sheet_xml.format_rows(batch_cells, part.label)

    return TableWriter(task, lambda payload: part.write_rows(*payload), encode)


def _convert_table(
    archive: zipfile.ZipFile, task: TableTask, output: Output
) -> Generator[TableWriter, None, Workbook]:
    """Yield a writer of `task` to a single sheet, and return the resulting workbook."""
    convert_batch = create_batch_converter(output.label, CellCodec(CONVERSION_STYLES, from_1904=False))
    with _open_sheet_part(archive, 1, output) as part:

        def write_batch(rows: pl.DataFrame) -> None:
            converted = convert_batch(rows)
            part.write_rows(converted.sheet, sheet_xml.format_rows(converted.cells, output.label))

        yield TableWriter(task, write_batch)
    # The source's file name must not appear in the output.
    return Workbook([Sheet("Sheet1", pl.DataFrame())], CONVERSION_STYLES)


def _create_text_redactor(transform: TableTransform) -> Callable[[str], str]:
    return cache(lambda text: transform.transform_metadata_text(pl.Series("titles", [text]))[0] or "")


def _sanitize_sheet_names(sheets: Sequence[Sheet]) -> list[str]:
    """Return names that Excel accepts: short, without reserved characters, and unique ignoring case."""
    names: dict[str, str] = {}
    for number, sheet in enumerate(sheets, 1):
        name = base = (
            re.sub(r"[\[\]:*?/\\]", "_", sheet.name)[:_MAX_SHEET_NAME_LENGTH].strip("'") or f"Sheet{number}"
        )
        suffix = 1
        while name.casefold() in names:
            suffix += 1
            name = f"{base[: _MAX_SHEET_NAME_LENGTH - len(f' ({suffix})')]} ({suffix})"
        names[name.casefold()] = name
    return list(names.values())


def _build_metadata_parts(book: Workbook) -> dict[str, str]:
    """Return the XML of every archive part except the sheets, by part name."""
    states = [sheet.visibility for sheet in book.sheets]
    if "visible" not in states:  # The only visible sheet was a chart.
        states[0] = "visible"
    sheets = "".join(
        f'<sheet name="{escape_xml_attribute(name)}" sheetId="{number}" state="{state}" r:id="rId{number}"/>'
        for number, (name, state) in enumerate(
            zip(_sanitize_sheet_names(book.sheets), states, strict=True), 1
        )
    )
    roles = {f"worksheets/sheet{number + 1}.xml": "worksheet" for number in range(len(states))}
    roles["styles.xml"] = "styles"
    types = "".join(
        f'<Override PartName="/xl/{name}" ContentType="{_CONTENT_TYPE_PREFIX}officedocument.spreadsheetml.{role}+xml"/>'
        for name, role in {"workbook.xml": "sheet.main", **roles}.items()
    )
    return {
        "[Content_Types].xml": (
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
            f'<Default Extension="rels" ContentType="{_CONTENT_TYPE_PREFIX}package.relationships+xml"/>'
            f'<Default Extension="xml" ContentType="application/xml"/>{types}</Types>'
        ),
        "_rels/.rels": _format_relationships({"xl/workbook.xml": "officeDocument"}),
        "xl/_rels/workbook.xml.rels": _format_relationships(roles),
        "xl/workbook.xml": (
            f'<workbook {_MAIN_NAMESPACE} xmlns:r="{_RELATIONSHIP_TYPES}"><workbookPr date1904="{book.from_1904:d}"/>'
            f'<bookViews><workbookView activeTab="{states.index("visible")}"/></bookViews>'
            f"<sheets>{sheets}</sheets></workbook>"
        ),
        "xl/styles.xml": f"<styleSheet {_MAIN_NAMESPACE}>{format_styles_xml(book.styles)}</styleSheet>",
    }


def _format_relationships(roles: Mapping[str, str]) -> str:
    relationships = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONSHIP_TYPES}/{role}" Target="{name}"/>'
        for number, (name, role) in enumerate(roles.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{relationships}</Relationships>'

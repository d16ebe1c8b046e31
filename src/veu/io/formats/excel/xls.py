"""Read `.xls`, the format of Excel until 2003."""

import io
from typing import Any

lazy import xlrd  # type: ignore[import-untyped, unused-ignore]
lazy from xlrd.compdoc import CompDoc  # type: ignore[import-untyped, unused-ignore]

from veu.io import limits
from veu.io.content import Content
from veu.io.formats.excel.book import (
    BOOLEAN,
    ERROR,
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
    create_damaged_error,
    create_encrypted_error,
    create_limit_error,
)
from veu.io.formats.excel.styles import BOLD_FONT

COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"
"""The signature of an `.xls` file, and of an encrypted `.xlsx` file."""

_VISIBILITIES: list[Visibility] = ["visible", "hidden", "veryHidden"]
_LOCAL_DATE_FORMATS = (14, 22)


def read_xls(content: Content) -> Workbook:
    """Return the workbook in `content`. Raise `VeuError` if it is too large, encrypted or damaged."""
    if content.size > limits.MAX_WORKBOOK_BYTES:
        raise create_limit_error(content.label, f"{limits.MAX_WORKBOOK_BYTES >> 30} GB")
    data = content.read(0, content.size)
    try:
        _validate_sector_chain(data)
        # Without `logfile`, xlrd prints its warnings, some of which quote the file.
        source = xlrd.open_workbook(
            file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
        # The default style goes first, since index 0 applies to every cell that a sheet does not list.
        styles = [CellStyle(), *(_read_style(source, entry) for entry in source.xf_list)]
        sheets = [_read_sheet(sheet) for sheet in source.sheets()]
    except Exception as error:  # A damaged file makes xlrd raise nearly anything.
        is_encrypted = "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in data
        raise (create_encrypted_error if is_encrypted else create_damaged_error)(content.label) from None
    return Workbook(
        sheets, styles, bool(source.datemode), {"any formulas, comments, charts, macros and properties"}
    )


def _validate_sector_chain(data: bytes) -> None:
    """Raise `KeyError` if a small workbook's sector chain has a cycle, on which xlrd would loop forever."""
    if not data.startswith(COMPOUND_FILE_SIGNATURE):
        return
    file = CompDoc(data, logfile=io.StringIO())
    for entry in file.dirlist:
        if entry.name.lower() in ("workbook", "book") and entry.tot_size < file.min_size_std_stream:
            sector, unvisited = entry.first_SID, dict(enumerate(file.SSAT))
            while sector >= 0:
                sector = unvisited.pop(sector)


def _read_style(source: Any, entry: Any) -> CellStyle:
    key = entry.format_key
    code = source.format_map[key].format_str if key in source.format_map else None
    if not code or code == "General" or key in _LOCAL_DATE_FORMATS:
        code = key if key < 164 else 0
    return CellStyle(code, BOLD_FONT if source.font_list[entry.font_index].bold else "")


def _read_sheet(source: Any) -> Sheet:
    records: list[CellRecord] = []
    for row in range(source.nrows):
        for column, cell in enumerate(source.row(row)):
            if cell.ctype == xlrd.XL_CELL_TEXT:
                value = TEXT, cell.value
            elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                value = BOOLEAN, str(cell.value)
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                value = ERROR, xlrd.error_text_from_code.get(cell.value, "#N/A")
            elif cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                value = NUMBER, repr(cell.value).removesuffix(".0")
            else:
                continue
            records.append((row, column, cell.xf_index + 1, *value))
    return Sheet(
        source.name,
        create_cell_frame(records),
        _VISIBILITIES[source.visibility],
        {
            column: ColumnWidth(info.width / 256, bool(info.hidden))
            for column, info in source.colinfo_map.items()
        },
        [CellRange(top, left, bottom - 1, right - 1) for top, bottom, left, right in source.merged_cells],
        (source.horz_split_pos, source.vert_split_pos) if source.panes_are_frozen else (0, 0),
    )

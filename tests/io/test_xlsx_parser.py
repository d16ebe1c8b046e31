import io
import zipfile
from contextlib import ExitStack

import openpyxl
import pytest

from veu.errors import VeuError
from veu.io.content import open_content
from veu.io.formats.excel.archive import WorkbookArchive, translate_parse_errors
from veu.io.formats.excel.xlsx import read_xlsx

SHEET_PART = "xl/worksheets/sheet1.xml"


@pytest.fixture
def read_rows(tmp_path):
    def read(rows_xml):
        workbook = openpyxl.Workbook()
        workbook.active.append(["text"])
        workbook.save(buffer := io.BytesIO())
        with zipfile.ZipFile(buffer) as source, zipfile.ZipFile(path := tmp_path / "a.xlsx", "w") as target:
            for name in set(source.namelist()) - {SHEET_PART}:
                target.writestr(name, source.read(name))
            target.writestr(SHEET_PART, f"<worksheet><sheetData>{rows_xml}</sheetData></worksheet>")
        with ExitStack() as cleanup, translate_parse_errors("a.xlsx"):
            book = read_xlsx(WorkbookArchive(open_content(path, cleanup)))
        return book.sheets[0].cells.select("row", "column", "stored").rows()

    return read


def test_reader_accepts_sparse_sheet(read_rows):
    rows_xml = '<row><c><v>1</v></c></row><row><c r="XFD1048576"><v>0.30000000000000004</v></c></row>'
    assert read_rows(rows_xml) == [(0, 0, "1"), (1_048_575, 16_383, "0.30000000000000004")]


def test_reader_rejects_negative_shared_string_index(read_rows):
    with pytest.raises(VeuError, match="damaged"):
        read_rows('<row><c t="s"><v>-1</v></c></row>')


def test_reader_limits_row_size_but_not_sheet_size(read_rows, monkeypatch):
    monkeypatch.setattr("veu.io.formats.excel.archive.TREE_BYTES", 100_000)
    assert len(read_rows("<row><c><v>1</v></c></row>" * 10_000)) == 10_000
    with pytest.raises(VeuError, match="damaged"):
        read_rows("<row>" + "<c><v>1</v></c>" * 15_000 + "</row>")

import io
import zipfile
from datetime import date, datetime, time
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Font, PatternFill
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.workbook.defined_name import DefinedName
from openpyxl.worksheet.datavalidation import DataValidation

from veu.errors import VeuError
from veu.io import Layout, open_source

MARKER = "Zyxwv"
SAMPLES = Path(__file__).parent / "samples"
PEOPLE = [["id", "name", "cpf"], [1, "Ana", 1234567890], [2, "Bia", "123.456.789-09"], [3, "Caio", None]]

# A value, its number format, and the text that a transform receives.
CELLS = [
    (1234567890, "General", "1234567890"),
    (1234567890, "000.000.000-00", "01234567890"),
    (1310100, "00000\\-000", "01310100"),
    (12.5, "#,##0.00", "12.5"),
    (-3, '0.00 "days"', "-3"),
    (1e-7, "0.00E+00", "1e-7"),
    ("007", "@", "007"),
    (" a & <b>\n김 ", "General", " a & <b>\n김 "),
    (True, "General", "TRUE"),
    ("#N/A", "General", "#N/A"),
    (datetime(1985, 3, 4), "dd/mm/yyyy", "1985-03-04"),
    (datetime(1985, 3, 4), "mm-dd-yy", "1985-03-04"),
    (datetime(1985, 3, 4), '[$-412]yyyy"년" m"월" d"일"', "1985-03-04"),
    (datetime(2020, 1, 2, 10, 11, 12), "yyyy-mm-dd h:mm", "2020-01-02 10:11:12"),
    (time(8, 30), "h:mm AM/PM", "08:30:00"),
]


def create_workbook(rows=PEOPLE):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def save_workbook(workspace, book, name="in.xlsx", modify=lambda parts: None):
    book.save(file := io.BytesIO())
    parts = read_parts(file)
    modify(parts)
    with zipfile.ZipFile(path := workspace.save(b"", name), "w", zipfile.ZIP_DEFLATED) as archive:
        for part, content in parts.items():
            archive.writestr(part, content)
    return path


def read_parts(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def save_sheet_xml(workspace, rows, modify=lambda xml: xml):
    def replace_sheet(parts):
        xml = '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
        parts["xl/worksheets/sheet1.xml"] = modify(f"{xml}<sheetData>{rows}</sheetData></worksheet>")

    return save_workbook(workspace, create_workbook(), modify=replace_sheet)


def read_values(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def read_cells(path):
    sheet = openpyxl.load_workbook(path).active
    return [(c.coordinate, c.value, c.data_type, c.number_format) for row in sheet for c in row]


def redact_marker(text):
    return text.str.replace_all(MARKER, "x")


def create_mixed_workbook(from_1904=False):
    book = create_workbook([["id", "value"]])
    if from_1904:
        book.epoch = CALENDAR_MAC_1904
    for number, (value, code, _) in enumerate(CELLS, 2):
        book.active.append([number, value])
        book.active.cell(number, 2).number_format = code
    return book


@pytest.mark.parametrize("from_1904", [False, True])
def test_mixed_cells_are_read_as_text_and_round_trip(workspace, monkeypatch, from_1904):
    monkeypatch.setattr("veu.io.formats.excel.table.BATCH_CELLS", 8)
    path = save_workbook(workspace, create_mixed_workbook(from_1904))
    assert workspace.read(path)[1]["value"].to_list() == [text for _, _, text in CELLS]
    assert read_cells(workspace.copy(path, "out.xlsx")) == read_cells(path)
    assert workspace.progress[-1] == (len(CELLS), 1.0)


@pytest.mark.parametrize(
    ("old", "code", "text", "new"),
    [
        (5, "General", "71", 71),
        (5, "General", "071", "071"),
        (5, "General", "1234567890123456", "1234567890123456"),
        (5, "General", "=1+1", "=1+1"),
        (5, "General", None, None),
        (5, "000.000.000-00", "00987654321", 987654321),
        ("5", "General", "71", "71"),
        (None, "General", "new", "new"),
        (True, "General", "false", False),
        (date(2000, 1, 1), "dd/mm/yyyy", "1999-12-25", datetime(1999, 12, 25)),
        (date(2000, 1, 1), "dd/mm/yyyy", "1900-01-05", datetime(1900, 1, 5)),
        (date(2000, 1, 1), "dd/mm/yyyy", "1899-12-25", "1899-12-25"),
        (date(2000, 1, 1), "dd/mm/yyyy", "1999", "1999"),
        (time(1), "h:mm", "02:30:00", time(2, 30)),
    ],
)
def test_changed_cell_keeps_type_when_valid(workspace, old, code, text, new):
    book = create_workbook([["id", "value"], [1, old]])
    book.active["B2"].number_format = code
    copy = workspace.copy(
        save_workbook(workspace, book), "out.xlsx", transform=lambda r: r.with_columns(value=pl.lit(text))
    )
    cell = openpyxl.load_workbook(copy).active["B2"]
    assert (cell.value, type(cell.value), cell.number_format) == (new, type(new), code)
    assert cell.data_type != "f"


def test_hidden_content_is_absent_from_output_and_messages(workspace):
    book = create_workbook([[f"Made by {MARKER}"], [], *PEOPLE, [4, MARKER, 5], [], [f"Ask {MARKER}"]])
    sheet = book.active
    sheet.title = f"Of {MARKER}"
    sheet["F3"] = sheet["F5"] = f"Note by {MARKER}"
    sheet["A4"].comment = Comment(MARKER, MARKER)
    sheet["B4"].hyperlink = f"mailto:{MARKER}@example.com"
    sheet["A5"].number_format = f'0 "{MARKER}"'
    sheet["A6"].number_format = "0" + "".join(f"\\{letter}" for letter in MARKER) + f"[${MARKER}-416]"
    sheet["B5"].font = Font(name=MARKER)
    sheet["C6"] = f'=LEN("{MARKER}")'
    sheet.oddHeader.center.text = MARKER
    sheet.auto_filter.ref = "A3:C7"
    sheet.auto_filter.add_filter_column(1, [MARKER])
    sheet.add_data_validation(DataValidation("list", f'"{MARKER}"', sqref="B4"))
    (chart := BarChart()).add_data(Reference(sheet, 1, 4, 1, 6))
    chart.title = MARKER
    sheet.add_chart(chart)
    book.properties.creator = book.properties.title = MARKER
    book.defined_names[MARKER] = DefinedName(MARKER, attr_text=f'"{MARKER}"')
    book.create_sheet(f"Empty {MARKER}")
    for state in ("hidden", "veryHidden"):
        book.create_sheet(state).sheet_state = state
        book[state].append(["name"])
        book[state].append([MARKER])

    def insert_markers(parts):
        for name in (
            "pivotCache/pivotCacheRecords1.xml",
            "externalLinks/a.xml",
            "media/a.png",
            "vbaProject.bin",
        ):
            parts[f"xl/{name}"] = MARKER
        parts["xl/strings.xml"] = (
            f"<sst><si><t>{MARKER}</t></si><si><t>Ana</t><rPh><t>{MARKER}</t></rPh></si></sst>"
        )
        link = '<Relationship Id="s" Type="x/sharedStrings" Target="strings.xml"/></Relationships>'
        links, first = "xl/_rels/workbook.xml.rels", "xl/worksheets/sheet1.xml"
        parts[links] = parts[links].replace("</Relationships>", link)
        parts[first] = parts[first].replace('"inlineStr"><is><t>Ana</t></is>', '"s"><v>1</v>')
        assert "Ana" not in parts[first]
        unused = f'<numFmt numFmtId="300" formatCode="&quot;{MARKER}&quot;"/></numFmts>'
        parts["xl/styles.xml"] = parts["xl/styles.xml"].replace("</numFmts>", unused)

    path = save_workbook(workspace, book, "in.xlsm", insert_markers)
    copy = workspace.copy(
        path,
        "out.xlsx",
        transform=lambda r: r.with_columns(name=redact_marker(r["name"])),
        transform_text=redact_marker,
    )
    assert MARKER not in str(read_parts(copy)).replace("\\", "")
    assert [(sheet.title, sheet.sheet_state) for sheet in openpyxl.load_workbook(copy)] == [
        *(("Of x", "visible"), ("Empty x", "visible"), ("hidden", "hidden"), ("veryHidden", "veryHidden"))
    ]
    assert [row[0] for row in read_values(copy)] == ["Made by x", None, "id", 1, 2, 3, 4, None, "Ask x"]
    assert read_values(copy)[3][1] == "Ana"
    with open_source(path) as source:
        (message,) = source.skipped
    assert MARKER not in message
    for (
        feature
    ) in "comments pivot external hyperlinks validations filters headers charts formulas macros".split():
        assert feature in message


def test_offset_table_is_detected_and_keeps_styles(workspace):
    book = create_workbook([["Report"], [], *([None, None, *row] for row in PEOPLE)])
    sheet = book.active
    sheet.merge_cells("A1:E1")
    sheet.freeze_panes = "A4"
    sheet.column_dimensions["E"].width = 30
    sheet["E3"].font, sheet["E3"].fill = Font(bold=True), PatternFill("solid", fgColor="FFCC00")
    path = save_workbook(workspace, book)
    layout, rows = workspace.read(path)
    assert (layout, rows.columns, rows.height) == (Layout(title_rows=2, header=True), PEOPLE[0], 3)
    assert workspace.read(path, Layout(title_rows=2, header=False))[1].height == 4

    new = openpyxl.load_workbook(
        workspace.copy(path, "out.xlsx", transform=lambda rows: rows.drop("name"))
    ).active
    assert [cell.value for cell in new[4]][2:4] == [1, 1234567890]
    assert (new["A1"].value, str(new.merged_cells), new.freeze_panes) == ("Report", "A1:E1", "A4")
    assert (new["D3"].font.b, new["D3"].fill.fgColor.rgb, new.column_dimensions["D"].width) == (
        True,
        "00FFCC00",
        30,
    )


@pytest.mark.parametrize(("rows", "height"), [(PEOPLE[1:], 3), (PEOPLE[:1], 0), ([["Ana"]], 1)])
def test_sheet_without_header_or_rows_round_trips(workspace, rows, height):
    path = save_workbook(workspace, create_workbook(rows))
    assert workspace.read(path)[1].height == height
    assert read_values(workspace.copy(path, "out.xlsx")) == rows


@pytest.mark.parametrize(
    "rewrite_xml",
    [
        lambda xml: xml,
        lambda xml: xml.replace('"', "'"),
        lambda xml: xml.replace(' r="A2"', "").replace(' r="2"', "").replace(' r="A1"', ""),
        lambda xml: xml.replace("<", "<x:").replace("<x:/", "</x:").replace("xmlns", "xmlns:x"),
        lambda xml: xml.replace("><", ">\r\n  <"),
        lambda xml: xml.replace("A&amp;", "<![CDATA[A&]]>").replace("<row", "<!-- <c><v>9</v></c> --><row"),
    ],
)
def test_reader_accepts_xml_variants(workspace, rewrite_xml):
    rows = (
        '<row r="1"><c r="A1" t="inlineStr"><is><t>name</t></is></c><c t="str" r="B1"><f>X</f><v>id</v></c></row>'
        '<row r="2"><c r="A2" t="inlineStr"><is><r><rPr><b/></rPr><t>A&amp;</t></r><r><t xml:space="preserve">'
        ' &#233;_x0001__x005F_x0041_</t></r></is></c><c r="B2"><v>1.2345678909E10</v></c><c r="C2"/></row>'
    )
    path = save_sheet_xml(workspace, rows, rewrite_xml)
    expected = [{"name": "A& é\x01_x0041_", "id": "12345678909"}]
    assert (
        workspace.read(path)[1].to_dicts()
        == workspace.read(workspace.copy(path, "out.xlsx"))[1].to_dicts()
        == expected
    )


@pytest.mark.parametrize("name", ["people.xls", "people.ods"])
def test_xls_and_ods_convert_to_xlsx(workspace, name):
    workspace.save((SAMPLES / name).read_bytes(), f"in/{name}")
    with open_source(workspace.directory / "in") as source:
        assert [table.name for table in source.tables] == [f"{name}/People", f"{name}/Secret"]
        assert source.tables[0].sample(99)["value"].to_list() == [text for _, _, text in CELLS]
    copy = workspace.copy(workspace.directory / "in", "out") / "people.xlsx"
    assert [row[1] for row in read_values(copy)[1:]] == [value for value, _, _ in CELLS]
    assert openpyxl.load_workbook(copy)["Secret"].sheet_state == "hidden"
    assert MARKER not in str(read_parts(copy))


def test_conversion_writes_typed_cells_and_no_formulas(workspace):
    row = {"a": "=1+1", "b": 2, "c": 10**17, "d": True, "e": datetime(2020, 1, 2, 3), "f": time(4), "g": [1]}
    pl.DataFrame([row]).write_parquet(path := workspace.directory / "in.parquet")
    copy = workspace.copy(path, "out.xlsx")
    assert read_values(copy) == [list(row), list((row | {"c": str(10**17), "g": "[1]"}).values())]
    assert "f" not in [
        kind for _, _, kind, _ in read_cells(workspace.copy(workspace.save("name\n=A1\n"), "csv.xlsx"))
    ]


def test_csv_output_requires_single_sheet(workspace):
    book = create_workbook()
    assert workspace.copy(save_workbook(workspace, book)).read_text().splitlines()[:2] == [
        "id,name,cpf",
        "1,Ana,1234567890",
    ]
    book.create_sheet().append(["Ana"])
    with pytest.raises(VeuError, match="2 sheets"):
        workspace.copy(save_workbook(workspace, book))
    with pytest.raises(VeuError, match="not a format that veu writes"):
        workspace.copy(save_workbook(workspace, book), "out.xls")


def test_output_has_no_timestamp(workspace):
    path = save_workbook(workspace, create_mixed_workbook())
    assert workspace.copy(path, "a.xlsx").read_bytes() == workspace.copy(path, "b.xlsx").read_bytes()
    with zipfile.ZipFile(workspace.directory / "a.xlsx") as archive:
        assert {entry.date_time[0] for entry in archive.infolist()} == {1980}


def test_copy_rejects_data_over_excel_limits(workspace, monkeypatch):
    with pytest.raises(VeuError, match="cell A2: a cell holds at most"):
        workspace.copy(workspace.save("name\n" + "😀" * 17_000), "out.xlsx")
    monkeypatch.setattr("veu.io.formats.excel.editing.MAX_ROWS", 3)
    with pytest.raises(VeuError, match="at most 3 rows"):
        workspace.copy(workspace.save("id\n1\n2\n3\n"), "out.xlsx")
    assert workspace.list_files() == ["in.csv"]


@pytest.mark.parametrize(
    ("create_file", "message"),
    [
        (
            lambda b: b.save(b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "a.xlsx"),
            "password",
        ),
        (lambda b: b.save((SAMPLES / "people.xls").read_bytes()[:3000], "a.xls"), "damaged"),
        (lambda b: b.save(save_workbook(b, create_workbook()).read_bytes()[:-99], "a.xlsx"), "damaged"),
        (lambda b: b.save(f"<html>{MARKER}</html>", "a.xls"), "not a workbook"),
        (lambda b: save_workbook(b, create_workbook([])), "every sheet is empty"),
        (lambda b: save_sheet_xml(b, f'<row><c t="s"><v>{MARKER}</v></c></row>'), "damaged"),
        (lambda b: save_sheet_xml(b, f'<row><c r="{MARKER}"><v>1</v></c></row>'), "damaged"),
        (lambda b: save_sheet_xml(b, "<row><c><v>1</v></c></row>", lambda xml: xml[:-30]), "damaged"),
        (lambda b: save_sheet_xml(b, '<row r="2000000"><c><v>1</v></c></row>'), "past the limit"),
        (lambda b: save_sheet_xml(b, " " * 5_000_000), "unpacks to over"),
    ],
)
def test_read_rejects_invalid_workbook(workspace, monkeypatch, create_file, message):
    monkeypatch.setattr("veu.io.limits.RATIO_EXEMPT_BYTES", 1 << 20)
    with pytest.raises(VeuError, match=message) as caught:
        workspace.read(create_file(workspace))
    assert MARKER not in str(caught.value)

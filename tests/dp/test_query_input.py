"""One row changes a query's answer only by its own contribution, and never causes an error."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veu import VeuError
from veu.io import Layout
from veu.pipeline.dp.reading import open_query_input

ROWS = "".join(f"{index},São\n" for index in range(1, 1001))
DOCUMENTS = [{"id": index, "address": {"city": "São"}} for index in range(1, 1001)]


@pytest.fixture
def count_people(run_command):
    """At ε = 10,000 the noise is 0 with probability above 1 - 1e-300."""

    def count_people(source, options="--person id --by city=São", stdin=None):
        output = run_command(f"dp query {source} count --epsilon 10000 --json {options}", stdin)
        return json.loads(output)["answers"][0]["count"]

    return count_people


@pytest.mark.parametrize("row_index", [0, 500, 1000])
@pytest.mark.parametrize(
    "extra_row",
    [
        ("0," + "Conceição " * 600).encode("cp1252"),
        b"0,\x81\xff",
        b"0," + b"\0" * 9000,
        b"0,a,b,c",
        b'0,"unclosed',
        b'0,"closed"early',
        b"id,city",
        b'0,"' + "7777,São\n".encode() * 50 + b'"',
        b"0;1;2\t3|4",
    ],
    ids=lambda row: repr(row[:12]),
)
def test_one_csv_row_does_not_affect_other_rows(count_people, extra_row, row_index):
    lines = ROWS.encode().splitlines()
    lines.insert(row_index, extra_row)
    Path("people.csv").write_bytes(b"\n".join([b"id,city", *lines]))
    assert count_people("people.csv") == 1000


def test_delimiter_and_header_are_not_inferred_from_rows(count_people):
    Path("people.csv").write_text("person\nana\nbia\ncaio;x\n")
    assert count_people("people.csv", "--person person") == 3
    Path("people.csv").write_text("person\n")
    assert count_people("people.csv", "--person person") == 0


@pytest.mark.parametrize(
    ("text", "encoding", "options"),
    [
        ("id,city\n" + ROWS, "cp1252", ""),
        ("id,city\n" + ROWS, "utf-8-sig", ""),
        ("id,city\n" + ROWS, "utf-16", ""),
        ("id,city\n" + ROWS, "utf-16-be", ""),
        ('"id";"city"\r\n' + ROWS.replace(",", ";"), "utf-8", ""),
        ("sep=|\nid|city\n" + ROWS.replace(",", "|"), "utf-8", ""),
        ("id:city\n" + ROWS.replace(",", ":"), "utf-8", "--delimiter :"),
        ("Report; 2024\n\nid,city\n" + ROWS, "utf-8", "--title-rows 1"),
        ("id,city\n" + ROWS.replace("\n", ",\n"), "utf-8", ""),
    ],
    ids=range(9),
)
def test_layout_comes_from_header_and_options(count_people, text, encoding, options):
    Path("people.csv").write_bytes(text.encode(encoding))
    assert count_people("people.csv", f"--person id --by city=São {options}") == 1000


@pytest.mark.parametrize(("header", "options"), [("번호,지역", ""), ("id,city", "--encoding cp949")])
def test_cp949_comes_from_header_or_option(count_people, header, options):
    Path("people.csv").write_bytes(f"{header}\n1,서울\n2,서울\n".encode("cp949"))
    person, city = header.split(",")
    assert count_people("people.csv", f"--person {person} --by {city}=서울 {options}") == 2


def test_missing_header_must_be_declared(count_people):
    Path("people.csv").write_text(ROWS)
    with pytest.raises(VeuError, match="--no-header"):
        count_people("people.csv", "--person column_1")
    assert count_people("people.csv", "--person column_1 --no-header") == 1000


def test_directory_and_standard_input_are_read_like_a_file(count_people):
    content = b"id,city\n0,\xe7\xe3,x\n" + ROWS.encode()
    Path("export").mkdir()
    Path("export/people.csv").write_bytes(content)
    Path("export/other.csv").write_text("a,b\n1,2\n")
    assert count_people("export", "--table people.csv --person id --by city=São") == 1000
    assert count_people("-", stdin=content) == 1000


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(*[st.text('a,"\n\r é', max_size=5)] * 2), max_size=12),
    st.sampled_from(["", "x,y,z\r\n"]),
    st.integers(8, 40),
)
def test_chunked_parsing_matches_the_csv_module(tmp_path_factory, rows, malformed_row, chunk_bytes):
    csv.writer(buffer := io.StringIO()).writerows(rows)
    path = tmp_path_factory.getbasetemp() / "chunked.csv"
    path.write_bytes(f"a,b\r\n{malformed_row}{buffer.getvalue()}".encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("veu.pipeline.dp.reading.CHUNK_BYTES", chunk_bytes)
        with open_query_input(path, None, ["a", "b"], Layout()) as query_input:
            actual = pl.concat(query_input.batches).fill_null("").rows()
    assert [row for row in actual if any(row)] == [row for row in rows if any(row)]


@pytest.mark.parametrize(
    ("name", "text", "prefix"),
    [
        ("people.json", json.dumps(DOCUMENTS, indent=1), ""),
        ("people.json", json.dumps({"total": 1000, "data": DOCUMENTS}), "data[]."),
        ("people.jsonl", "\n".join(map(json.dumps, DOCUMENTS)), ""),
    ],
    ids=["array", "wrapper", "lines"],
)
def test_query_reads_json_paths(count_people, name, text, prefix):
    Path(name).write_text(text)
    assert count_people(name, f"--person {prefix}id --by {prefix}address.city=São") == 1000
    assert count_people(name, f"--person {prefix}absent") == 0


def test_query_pairs_array_items_with_their_document(run_command):
    documents = [{"id": 1, "visits": [{"days": 2}, {"days": 3.5}], "tags": []}, {"id": 2, "visits": []}]
    Path("people.json").write_text(json.dumps(documents))
    command = "dp query people.json sum --column visits[].days --bounds 0,10 --rows-each 2 --epsilon 10000"
    (answer,) = json.loads(run_command(f"{command} --person id --json"))["answers"]
    assert answer["sum"] == pytest.approx(5.5, abs=0.1)
    with pytest.raises(VeuError, match="separate arrays"):
        run_command(f"{command} --person tags[]")


@pytest.mark.parametrize(
    "extra_line",
    [
        b'{"id": 0, "address": ',
        b'{"id": "\xe7\\ud800", "address": [NaN]}',
        b"[" * 200_000,
        b"7",
        b'{"id": {}}',
    ],
    ids=range(5),
)
def test_one_json_line_does_not_affect_other_lines(count_people, extra_line):
    lines = (json.dumps(document, ensure_ascii=False).encode() for document in DOCUMENTS)
    Path("people.jsonl").write_bytes(b"\n".join([extra_line, *lines]))
    assert count_people("people.jsonl", "--person id --by address.city=São") == 1000


@pytest.mark.parametrize("text", ['[{"id": 1}, {"id": 2}', '[{"id": 1}, {"id": [2]', '{"id": '])
def test_truncated_json_file_is_rejected(count_people, text):
    Path("people.json").write_text(text)
    with pytest.raises(VeuError, match="not valid JSON"):
        count_people("people.json", "--person id")


@pytest.mark.parametrize("extra_row", [(0, b"\xff"), (0.5, None), ("x", 1)])
def test_one_sqlite_row_does_not_change_a_column_type(count_people, extra_row):
    with closing(sqlite3.connect("people.db")) as database, database:
        database.execute("CREATE TABLE people (id, city)")
        rows = [extra_row, *((2**60 + index, "São") for index in range(1000))]
        database.executemany("INSERT INTO people VALUES (?, ?)", rows)
    assert count_people("people.db") == 1000


@pytest.mark.parametrize("extra_row", [[], ["ana", "x", "a", "b", "c", "d", "e"]])
def test_one_sheet_row_does_not_move_the_header_or_add_columns(count_people, extra_row):
    book = openpyxl.Workbook()
    for row in [["person", "group"], extra_row, ["bia", "a"], ["caio", "a"]]:
        book.active.append(row)
    book.save("people.xlsx")
    assert count_people("people.xlsx", "--person person --by group=a") == 2
    with pytest.raises(VeuError, match="no column"):
        count_people("people.xlsx", "--person column_3")

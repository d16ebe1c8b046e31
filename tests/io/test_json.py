import io
import json
import sys
from datetime import date

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from veu.errors import VeuError
from veu.io import open_source

MARKER = "Zyxwv"


@pytest.fixture(autouse=True)
def tiny_chunks(monkeypatch):
    monkeypatch.setattr("veu.io.formats.json.splitting.CHUNK_BYTES", 32)
    monkeypatch.setattr("veu.io.formats.json.splitting.LARGE_ARRAY_BYTES", 40)


def read_documents(workspace, path):
    return workspace.read(path)[1]["$"].to_list()


def replace_name(rows):
    return rows.with_columns(pl.col("$").str.replace_all("Ana", "Beatriz"))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.jsonl", '{"a": "Ana"}\r\n\r\n  {"a":NaN} \n[1]', ['{"a": "Ana"}', '{"a":NaN}', "[1]"]),
        ("a.ndjson", '\ufeff{"a":"Ana\\\\"}\n', ['{"a":"Ana\\\\"}']),
        ("a.json", '{"a":"Ana"}\n{\n "a": 2\n}\n', ['{"a":"Ana"}', '{\n "a": 2\n}']),
        ("a.json", "[1]\n[2]\n", ["[1]", "[2]"]),
        ("a.json", '\ufeff [\n {"a":"Ana\\"],"} ,\t{}\n]\n', ['{"a":"Ana\\"],"}', "{}"]),
        ("a.json", '{"a": ["Ana"]}', ['{"a": ["Ana"]}']),
        ("a.json", '["Ana", 1, null, {}]', ['["Ana"]', "[1]", "[null]", "{}"]),
        ("a.jsonl", "[\n{},\n{}\n]", ["{}", "{}"]),
        ("a.json", "[ ]\n", []),
        ("a.json", "[]", []),
    ],
)
def test_documents_are_split_and_reassembled(workspace, name, text, expected):
    path = workspace.save(text, name)
    assert read_documents(workspace, path) == expected
    assert (
        workspace.copy(path, f"new{name}", transform=replace_name).read_bytes()
        == text.replace("Ana", "Beatriz").encode()
    )


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encoding_is_preserved(workspace, encoding):
    text = '[{"nome": "Ana da Conceição", "cidade": "São João"}]'
    copy = workspace.copy(workspace.save(text.encode(encoding), "a.json"), "b.json", transform=replace_name)
    assert copy.read_bytes() == text.replace("Ana", "Beatriz").encode(encoding)


def test_wrapper_array_elements_are_rows_with_full_paths(workspace):
    people = [{"name": "Ana", "tags": [index]} for index in range(9)]
    text = json.dumps({"by": ["Ana"], "result": {"records": people, "n": 9}, "more": ["Ana"] * 9}, indent=1)
    path = workspace.save(text, "a.json")
    assert [json.loads(document) for document in read_documents(workspace, path)] == [
        {"by": ["Ana"], "result": {"records": [], "n": 9}, "more": []},
        *({"result": {"records": [person]}} for person in people),
        *[{"more": ["Ana"]}] * 9,
    ]
    assert workspace.copy(path, "b.json", transform=replace_name).read_text() == text.replace(
        "Ana", "Beatriz"
    )
    with pytest.raises(VeuError, match="one object around large arrays"):
        workspace.copy(path, "b.csv")


ANY_TEXT = st.text('a"\\[]{},: \né', max_size=6)
ANY_JSON = st.recursive(
    st.none() | st.integers() | ANY_TEXT, lambda inner: st.lists(inner) | st.dictionaries(ANY_TEXT, inner)
)


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(ANY_JSON, st.sampled_from([None, 1]))
def test_arbitrary_json_round_trips(workspace, value, indent):
    path = workspace.save(json.dumps(value, indent=indent), "a.json")
    assert workspace.copy(path, "b.json").read_bytes() == path.read_bytes()


def test_replaced_document_remains_valid_json(workspace):
    copy = workspace.copy(
        workspace.save("[{}, 1]", "a.json"), "b.json", transform=lambda _: pl.DataFrame({"$": [None, 'x"']})
    )
    assert json.loads(copy.read_text()) == [None, 'x"']


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", "{}\n" * 30 + f'{{"a": {MARKER}}}\n', "line 31: not valid"),
        ("a.jsonl", f'{{}}\n{{"a": "{MARKER}}}\n' + "{}\n" * 30, "line 2: not valid"),
        ("a.jsonl", "{}\n" + '{"a": 1\n' * 99, "line 3: not valid"),
        ("a.jsonl", "{}\n{},{}\n", "line 2: not valid"),
        ("a.jsonl", "{}\n{}}\n", "line 2: not valid"),
        ("a.json", "[\n{},\n{},\n]", "line [34]: not valid"),
        ("a.json", "[{},\n,{}]", "line 2: not valid"),
        ("a.json", "[{},\n{}}", "line 2: not valid"),
        ("a.json", f'[{{}},\n{{"a": "{MARKER}', "line 2: not valid"),
        ("a.json", f"[{{}}]\n{MARKER}", "line 2: not valid"),
        ("a.json", '{"a": [' + "1,\n" * 30 + f"1], {MARKER}}}", "line 31: not valid"),
        ("a.json", "[" * 9999, "nests deeper"),
        ("a.json", '{"a":' * 65 + "1" + "}" * 65, "nests deeper"),
        ("a.json", '["' + "a" * 20_000 + '"]', "runs past the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_syntax_error_reports_line_without_value(workspace, monkeypatch, name, text, message):
    monkeypatch.setattr("veu.io.limits.MAX_ROW_BYTES", 8192)
    with pytest.raises(VeuError, match=message) as caught:
        workspace.copy(workspace.save(text, name), "b.json")
    assert MARKER not in str(caught.value)
    assert workspace.list_files() == [name]


def test_arrays_and_lines_convert_to_each_other(workspace):
    lines = workspace.copy(workspace.save('[\n {\n  "a": "x y"\n },\n 2\n]', "a.json"), "b.jsonl")
    assert lines.read_text() == '{"a": "x y"}\n2\n'
    assert json.loads(workspace.copy(lines, "c.json").read_text()) == [{"a": "x y"}, 2]
    assert json.loads(workspace.copy(workspace.save("name\n"), "d.json").read_text()) == []


def test_transformed_keys_become_columns(workspace):
    text = '{"id": 1, "n": 1.50}\n' * 9 + '{"id": null, "n": 2, "Ana": {"b": [1]}, "s": "\\"é", "t": true}\n'
    path = workspace.save(text, "a.jsonl")
    lines = workspace.copy(path, transform=replace_name).read_text().splitlines()
    assert [lines[0], lines[1], lines[-1]] == [
        "id,n,Beatriz,s,t",
        "1,1.50,,,",
        ',2,"{""b"": [1]}","""é",true',
    ]
    rows = pl.read_parquet(workspace.copy(path, "b.parquet"))
    assert rows.dtypes == [pl.Int64, pl.Float64, pl.String, pl.String, pl.Boolean]
    assert workspace.read(workspace.copy(path, "b.xlsx"))[1].shape == (10, 5)
    assert workspace.copy(workspace.save('[{"a": NaN}, 7]', "a.json")).read_text() == "a,value\n,\n,7\n"
    assert workspace.copy(workspace.save("[]", "a.json")).read_text() == "value\n"


def test_rows_convert_to_objects(workspace):
    copy = workspace.copy(workspace.save('id,name\n1,"A\n""b"\n2,\n'), "b.json")
    assert json.loads(copy.read_text()) == [{"id": "1", "name": 'A\n"b'}, {"id": "2", "name": None}]
    pl.DataFrame([{"a": 1, "b": date(2020, 1, 2), "c": b"\x01", "d": [{"e": 1.5}]}]).write_parquet(
        path := workspace.directory / "a.parquet"
    )
    expected = {"a": 1, "b": "2020-01-02", "c": "01", "d": [{"e": 1.5}]}
    assert json.loads(workspace.copy(path, "b.jsonl").read_text()) == expected


@pytest.mark.parametrize(
    ("text", "columns"),
    [('{"a":1}\n{"a":2}\n', ["$"]), (' [\n{"a":1}]', ["$"]), ("[id],[name]\n1,Ana\n", ["[id]", "[name]"])],
)
def test_json_is_detected_on_stdin(monkeypatch, text, columns):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    with open_source("-") as source:
        assert source.tables[0].schema.names() == columns

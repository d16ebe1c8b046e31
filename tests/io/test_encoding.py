import json
from contextlib import ExitStack

import pytest

from veu.io.content import open_content
from veu.io.formats.csv.encoding import find_encoding

HEADER = "id,name\n"
ASCII_ROW = "1,Ann Smith\n"
KOREAN_ROWS = "2,김수민\n3,박지훈\n4,이서연\n5,똠방각하\n"
PORTUGUESE_ROWS = "2,João Araújo\n3,Conceição Simões\n"


@pytest.fixture
def detect_encoding(tmp_path):
    def detect(data):
        (path := tmp_path / "input").write_bytes(data)
        with ExitStack() as cleanup:
            return find_encoding(open_content(path, cleanup), None).name

    return detect


@pytest.mark.parametrize("ascii_bytes", [300_000, 17 * 2**20])
@pytest.mark.parametrize(
    ("rows", "encoding"), [(KOREAN_ROWS, "cp949"), (PORTUGUESE_ROWS, "cp1252"), (KOREAN_ROWS, "utf-8")]
)
def test_detection_skips_ascii_prefix(detect_encoding, ascii_bytes, rows, encoding):
    text = HEADER + ASCII_ROW * (ascii_bytes // len(ASCII_ROW)) + rows
    assert detect_encoding(text.encode(encoding)) == encoding


def test_detection_skips_ascii_after_ambiguous_symbol(detect_encoding):
    text = HEADER + "0,±5\n" + ASCII_ROW * 30_000 + KOREAN_ROWS
    assert detect_encoding(text.encode("cp949")) == "cp949"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("김수민", "cp949"), ("João", "cp1252"), ("CONCEIÇÃO", "cp1252"), ("João", "utf-16")],
)
def test_detection_finds_single_name_among_ascii_rows(detect_encoding, name, encoding):
    rows = "".join(f"{number},Ann Smith,ann.smith@example.com\n" for number in range(200))
    assert detect_encoding(f"{rows}200,{name},\n{rows}".encode(encoding)) == encoding


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("row_count", [0, 1, 2, 1000])
def test_detection_finds_utf16_byte_order_mark(detect_encoding, codec, row_count):
    assert detect_encoding(f"\ufeff{HEADER}{KOREAN_ROWS}{ASCII_ROW * row_count}".encode(codec)) == "utf-16"


def test_detection_skips_ascii_within_one_line(detect_encoding):
    text = json.dumps(["Ann Smith"] * 30_000 + KOREAN_ROWS.split(), ensure_ascii=False)
    assert detect_encoding(text.encode("cp949")) == "cp949"


@pytest.mark.parametrize("encoding", ["cp949", "utf-8"])
def test_detection_preserves_character_across_segment_boundary(detect_encoding, encoding):
    # The second byte of this syllable is ASCII in CP949.
    text = "a" * 2047 + "똠" + "\n" * 5000 + KOREAN_ROWS
    assert detect_encoding(text.encode(encoding)) == encoding


@pytest.mark.parametrize("encoding", ["cp949", "utf-8"])
def test_detection_accepts_sample_truncated_within_character(detect_encoding, monkeypatch, encoding):
    monkeypatch.setattr("veu.io.formats.csv.encoding._DETECTION_BYTES", 2048)
    assert detect_encoding(("a" + "김수민박지훈 " * 1000).encode(encoding)) == encoding

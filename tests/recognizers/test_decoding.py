import base64
import json
import unicodedata
from urllib.parse import quote, quote_plus

import polars as pl
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from veu.recognizers.decoding import _ENCODINGS, ENCODED_PATTERN, decode_text
from veu.recognizers.decoding.escapes import CharacterEncoding
from veu.text.columns import contains_pattern
from veu.text.spans import find_spans

ENCODERS = {
    "percent": quote,
    "plus": quote_plus,
    "double_percent": lambda text: quote(quote(text)),
    "html": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
    "json": lambda text: json.dumps(text)[1:-1],
    "nfd": lambda text: unicodedata.normalize("NFD", text),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64_in_link": lambda text: quote(base64.b64encode(text.encode()).decode(), safe=""),
    "percent_in_json": lambda text: quote(text).replace("%", "\\u0025"),
}
WORDS = st.text("abnoszãçé김민수", min_size=3, max_size=8)


def replace_decoded(cell, pattern, new_text):
    decoded = decode_text(pl.Series(["%41 &amp;", cell, "\u200b"]))
    spans = find_spans(decoded.values, pattern)
    assert len(spans)
    text = pl.Series([new_text] * len(spans))
    for layer in reversed(decoded.layers):
        spans, text = layer.encode_replacements(spans, text)
    before, replaced, after = spans.replace(text)
    assert (before, after) == ("%41 &amp;", "\u200b")
    return replaced


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("?n=Jos%C3%A9+Ara%c3%bajo", "?n=José Araújo"),
        ("?n=Concei%E7%E3o", "?n=Conceição"),
        ("?n=" + quote("김민수", encoding="euc-kr"), "?n=김민수"),
        ("?u=a%2540b.org", "?u=a@b.org"),
        ("?u=a%2Bb%40c.org&t=%2B55", "?u=a+b@c.org&t=+55"),
        ("Jo&atilde;o &#64; &#x40; &amp;#64;", "João @ @ @"),
        (r"Jo\u00e3o \\uae40 %uBBFC \ud83d\ude00 a\/b", "João 김 민 😀 a/b"),
        ("https://a.test/unsub/YW5hQG1haWwub3Jn/x", 'https://a.test/unsub/"ana@mail.org"/x'),
        ("id_YW5hQG1haWwub3JnLmJy.html", 'id_"ana@mail.org.br".html'),
        ("/u/6rmA66+87IiY", '/u/"김민수"'),
        ("?u=6rmA66-87IiY", '?u="김민수"'),
        ("０１０－12\u200b3–4\u00a05", "010-123-4 5"),
    ],
)
def test_decode_text_returns_decoded_values(cell, expected):
    assert decode_text(pl.Series([cell])).values.to_list() == [expected]


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "1+1",
        "100%",
        "a%00b",
        "R&D; &notes;",
        r"C:\users\ud800",
        "wait—no",
        "getElementById",
        "ana+x@b.org",
    ],
)
def test_decode_text_preserves_plain_text(cell):
    assert not decode_text(pl.Series([cell, None])).layers


@seed(17)
@settings(max_examples=60, deadline=None, database=None)
@given(st.sampled_from(list(ENCODERS)), WORDS, WORDS, WORDS)
def test_replacement_is_encoded_like_original_and_inverts(encoder, prefix, old, new):
    def encode_cell(word):
        return f"https://a.test/?q={ENCODERS[encoder](f'Olá {prefix} X{word}X tudo é bom')}&n=1"

    cell = encode_cell(old)
    assert replace_decoded(cell, f"X{old}X", f"X{old}X") == cell
    replaced = replace_decoded(cell, f"X{old}X", f"X{new}X")
    assert (
        decode_text(pl.Series([replaced])).values[0] == decode_text(pl.Series([encode_cell(new)])).values[0]
    )
    if encoder in ("percent", "plus", "double_percent", "html", "json"):
        assert replaced == encode_cell(new)
        assert replace_decoded(replaced, f"X{new}X", f"X{old}X") == cell


@seed(17)
@settings(max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(list(ENCODERS)), st.text(max_size=20)), min_size=1, max_size=8))
def test_prefilters_skip_only_cells_without_escapes(pairs):
    cells = pl.Series([ENCODERS[encoder](text) for encoder, text in pairs])
    is_selected = contains_pattern(cells, ENCODED_PATTERN)
    for encoding in _ENCODINGS:
        if isinstance(encoding, CharacterEncoding):
            assert is_selected[encoding.find_escapes(cells)[0].rows].all()
    assert decode_text(cells).values.to_list() == [decode_text(pl.Series([cell])).values[0] for cell in cells]


@pytest.mark.parametrize(
    ("cell", "old", "new", "expected"),
    [
        ("&#97;&#110;&#97; &amp; x", "ana", "eva", "&#101;&#118;&#97; &amp; x"),
        ("Jo&atilde;o", "João", "José", "Jos&eacute;"),
        ("?n=Jo%e3o", "João", "José", "?n=Jos%e9"),
        ("０１２－３ x", "012-3", "987-6", "９８７－６ x"),
        ("\u200b1\u200b2–3\u200b", "12-3", "45-6", "\u200b45–6\u200b"),
        ("20%25 off, Ana", "Ana", "Inês Lima", "20%25 off, Inês Lima"),
        ("x=YW5hQG1haWwub3JnLg", "ana", "maria", "x=bWFyaWFAbWFpbC5vcmcu"),
        ("YW5hIGUgYW5hIGFxdWk=", "ana", "eva", "ZXZhIGUgZXZhIGFxdWk="),
    ],
)
def test_replacement_copies_style_of_original(cell, old, new, expected):
    assert replace_decoded(cell, old, new) == expected

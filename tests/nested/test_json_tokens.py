import json
import re

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from veu.text.json_scanner import find_tokens

TOKEN = re.compile(r'("(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*|true|false|null|NaN|-?Infinity)(\s*:)?')
TEXT = st.text('a"\\:,[{ é', max_size=5)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(DOCUMENTS, st.sampled_from([":", ": ", " \n: "]), st.none() | TEXT, st.none() | TEXT)
def test_find_tokens_matches_grammar_regardless_of_adjacent_cells(document, colon, before, after):
    text = json.dumps([document], separators=(",", colon), ensure_ascii=False)
    tokens, is_key = find_tokens(pl.Series([before, text, after]))
    in_document = tokens.rows == 1
    actual = list(zip(tokens[in_document].text, is_key[in_document], strict=True))
    assert actual == [(token, bool(colon)) for token, colon in TOKEN.findall(text)]

"""Scan JSON bytes with NumPy: the punctuation that splits a file, and the tokens of a column of documents."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Bytes, Indices, Mask
from veu.text.columns import fullmatch_pattern
from veu.text.counting import PrefixCounter
from veu.text.quotes import find_unescaped_quotes
from veu.text.ragged import RaggedArray
from veu.text.spans import Spans

_LITERAL = r"-?\d[\d.eE+-]*|true|false|null|NaN|-?Infinity"
_DEPTH_CHANGES = np.zeros(256, np.int8)
_DEPTH_CHANGES[list(b"[{")], _DEPTH_CHANGES[list(b"]}")] = 1, -1


@dataclass(frozen=True)
class JsonMarks:
    """The brackets and separators outside strings."""

    offsets: Indices
    characters: Bytes
    depths: NDArray[np.int32]
    """The number of open brackets after each mark."""


def find_marks(data: bytes, separator: bytes) -> JsonMarks:
    """Return the brackets and `separator` bytes of `data`, which must start outside a string."""
    text = np.frombuffer(data, np.uint8)
    offsets = np.flatnonzero(_classify_bytes(text, find_unescaped_quotes(text), separator)[1])
    characters = text[offsets]
    return JsonMarks(offsets, characters, np.cumsum(_DEPTH_CHANGES[characters], dtype=np.int32))


def find_tokens(values: pl.Series) -> tuple[Spans, Mask]:
    """Return the strings and literals in `values`, and a mask of those that are object keys.

    Invalid text is not a token. It remains between the tokens, so that its cell fails to parse.
    """
    cells = RaggedArray.from_utf8(values)
    text, quotes = cells.items, find_unescaped_quotes(cells.items)
    if (is_unclosed := cells.count_per_row(quotes) % 2 == 1).any():
        quotes &= ~np.repeat(is_unclosed, cells.lengths)
    in_string, is_mark = _classify_bytes(text, quotes, b",")
    colons = (text == ord(":")) & ~in_string
    is_literal = (text > 0x20) & ~(in_string | quotes | is_mark | colons)

    continues = np.zeros(len(text) + 1, bool)
    continues[1:-1] = is_literal[:-1] & is_literal[1:]
    continues[cells.offsets] = False
    is_start = (is_literal & ~continues[:-1]) | (quotes & in_string)
    is_last = (is_literal & ~continues[1:]) | (quotes & ~in_string)
    rows = np.repeat(np.arange(len(cells)), cells.count_per_row(is_start))
    tokens = Spans(cells, rows, np.flatnonzero(is_start), np.flatnonzero(is_last) + 1)

    is_key = (text.take(tokens.ends, mode="clip") == ord(":")) & (tokens.ends < len(text))
    if is_key.sum() != np.count_nonzero(colons):  # Whitespace precedes some colons.
        ends = np.append(tokens.starts[1:], len(text))
        counter = PrefixCounter(colons)
        is_key = counter.count_before(np.minimum(ends, cells.offsets[rows + 1])) > counter.count_before(
            tokens.ends
        )

    is_token = quotes.take(tokens.starts)
    literal_indices = np.flatnonzero(~is_token)
    is_token[literal_indices] = fullmatch_pattern(tokens[literal_indices].text, _LITERAL)
    return (tokens, is_key) if is_token.all() else (tokens[is_token], is_key[is_token])


def _classify_bytes(text: Bytes, quotes: Mask, separator: bytes) -> tuple[Mask, Mask]:
    """Return masks of the bytes in strings, opening quotes included, and of the marks outside strings."""
    in_string = PrefixCounter(quotes).compute_prefix_parity()[: len(text)]
    lowercased = text | 0x20  # Maps square brackets to curly brackets.
    return in_string, (
        (lowercased == ord("{")) | (lowercased == ord("}")) | (text == ord(separator))
    ) & ~in_string

"""Decode the values of JSON tokens, and encode their replacements."""

import json
from collections.abc import Callable

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.text.columns import (
    apply_where,
    concat_strings,
    contains_any_byte,
    contains_pattern,
    fullmatch_pattern,
    scatter_values,
    to_bool_array,
)
from veu.text.ragged import RaggedArray
from veu.text.spans import Spans

_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_QUOTE, _BACKSLASH = b'"\\'


def decode_tokens(tokens: Spans) -> pl.Series:
    """Return the values of `tokens`: strings unquoted, numbers as written, and a true/false field as booleans."""
    first = tokens.cells.items.take(tokens.starts)
    is_null, is_true = first == ord("n"), first == ord("t")
    if (is_null | is_true | (first == ord("f"))).all() and not is_null.all():
        values = pl.Series(is_true)
    else:
        values = _strip_quotes(tokens).text
        if contains_any_byte(values, b"\\"):
            values = apply_where(
                contains_pattern(values, r"\\"), values, lambda subset: pl.Series(map(_unescape, subset))
            )
    return scatter_values(values, is_null, values.clear(int(is_null.sum()))) if is_null.any() else values


def encode_changes(tokens: Spans, old: pl.Series, new: pl.Series) -> tuple[Spans, pl.Series]:
    """Return the `tokens` for which `new` differs from `old`, and their new JSON text, of the same JSON type."""
    new = new.cast(pl.String)
    changed = to_bool_array(new.ne_missing(old.cast(pl.String)))
    if not changed.all():
        tokens, new = tokens[changed], new.filter(changed)
    is_string, text = _is_string(tokens), RaggedArray.from_utf8(new)
    needs_escaping = (
        text.count_per_row((text.items == _QUOTE) | (text.items == _BACKSLASH) | (text.items < 0x20)) > 0
    )
    # Text that came with \u escapes may be in a file that cannot hold it any other way.
    escaped = np.zeros(len(new), bool)
    if (tokens.cells.items == _BACKSLASH).any():
        escaped = to_bool_array(tokens.text.str.contains("\\u", literal=True))
    if (is_string & ~needs_escaping & ~escaped).all():
        return _strip_quotes(tokens), new

    def create_encoder(ascii_only: bool) -> Callable[[pl.Series], pl.Series]:
        return lambda subset: pl.Series(
            [json.dumps(value, ensure_ascii=ascii_only) for value in subset.fill_null("")]
        )

    is_literal = ~is_string & (fullmatch_pattern(new, f"{_NUMBER}|true|false") | to_bool_array(new.is_null()))
    new = apply_where(
        is_literal, new, lambda subset: subset.str.replace(r"^(-?)0+([0-9])", "$1$2").fill_null("null")
    )
    new = apply_where(
        ~is_literal & ~escaped & ~needs_escaping,
        new,
        lambda subset: concat_strings('"', subset.fill_null(""), '"'),
    )
    new = apply_where(escaped, new, create_encoder(True))
    return tokens, apply_where(needs_escaping & ~escaped, new, create_encoder(False))


def _is_string(tokens: Spans) -> Mask:
    return np.asarray(tokens.cells.items.take(tokens.starts) == _QUOTE)


def _strip_quotes(tokens: Spans) -> Spans:
    quote_widths = _is_string(tokens)
    return Spans(tokens.cells, tokens.rows, tokens.starts + quote_widths, tokens.ends - quote_widths)


def _unescape(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"', strict=False)).encode(errors="replace").decode()
    except ValueError:  # A backslash that escapes nothing, as in a pasted Windows path.
        return text

"""Base64 tokens that hold UTF-8 text, in the standard or the URL-safe alphabet, with or without padding."""

import base64
import re

import polars as pl

from veu.recognizers.decoding.layer import Encoding, Original
from veu.text.columns import contains_pattern, fullmatch_pattern, get_byte_lengths
from veu.text.ragged import RaggedArray
from veu.text.spans import Spans, find_spans, resolve_overlaps

_MIN_TOKEN_LENGTH = 11
_ALPHABETS = ("[0-9A-Za-z+/]", "[0-9A-Za-z_-]", "[0-9A-Za-z]")
_SYMBOL = "[0-9A-Za-z+/_-]"
_MAX_PREFIX_COUNT = 6
"""The number of leading segments, such as `example/unsub/`, that may precede a token in a run of its alphabet."""
# Encoded text has a capital after another symbol, unless it is Hangul, in which each syllable starts with 6 or 7.
_CAPITAL, _HANGUL_SYLLABLES = "[0-9a-z+/_-][A-Z]", f"(?:[67]{_SYMBOL}{{3}}){{3}}"
_SIGNATURE = f"{_CAPITAL}|{_HANGUL_SYLLABLES}"
_CONTINUATION = "[89ab]."
_PRINTABLE_UTF8_HEX = (
    f"(?:0[9ad]|[2-6].|7[^f]|c2[ab].|(?:c[3-9a-f]|d.){_CONTINUATION}"
    f"|(?:e0[ab].|ed[89].|e[1-9abcef]{_CONTINUATION}|f09.{_CONTINUATION}){_CONTINUATION})+"
)
_DELIMITER = '"'
"""Surrounds a token's content, so that a match does not run into the text around the token."""


class Base64Encoding(Encoding):
    """Base64. A token is one escape, so a change inside it encodes the whole token again."""

    prefilter = (
        "|".join(
            f"{_SYMBOL}{{{count}}}(?:{_CAPITAL}){_SYMBOL}{{{_MIN_TOKEN_LENGTH - 2 - count}}}"
            for count in range(_MIN_TOKEN_LENGTH - 1)
        )
        + f"|{_HANGUL_SYLLABLES}"
    )

    def find_escapes(self, values: pl.Series) -> tuple[Spans, pl.Series]:
        """Return the longest tokens in `values` that decode to printable text, and that text."""
        tokens = []
        for alphabet in _ALPHABETS:
            spans = find_spans(values, f"{alphabet}{{{_MIN_TOKEN_LENGTH},}}={{0,2}}")
            for _ in range(_MAX_PREFIX_COUNT + 1):
                if len(spans):
                    spans = spans[contains_pattern(spans.text, _SIGNATURE)]
                if not len(spans):
                    break
                tokens.append(_decode_tokens(spans))
                suffixes = spans.text.str.extract(r"^[0-9A-Za-z]*[/_-](.*)", 1).fill_null("")
                spans = spans.narrow_to_suffixes(suffixes)[get_byte_lengths(suffixes) >= _MIN_TOKEN_LENGTH]
        return resolve_overlaps(RaggedArray.from_utf8(values), tokens)

    def encode_text(self, text: str, original: Original) -> str:
        """Return `text` as a token with the alphabet and padding of `original`, unless it is outside any token."""
        if not text.startswith(_DELIMITER) and not text.endswith(_DELIMITER):
            return text
        data = text.removeprefix(_DELIMITER).removesuffix(_DELIMITER).encode()
        # Where the original shows neither alphabet, a link needs the URL-safe one.
        is_url_safe = not re.search("[+/]", original.text) and (
            re.search("[_-]", original.text)
            or len(original.text) % 4
            or re.search(r"://\S*$", original.before)
        )
        token = (base64.urlsafe_b64encode if is_url_safe else base64.b64encode)(data).decode()
        return token.rstrip("=") if len(original.text) % 4 else token


def _decode_tokens(spans: Spans) -> tuple[Spans, pl.Series]:
    """Return the `spans` that are Base64 of printable text, and that text between delimiters."""
    symbols = spans.text.str.strip_chars_end("=").str.replace_many(["-", "_"], ["+", "/"])
    padding = pl.Series(["", "", "==", "="]).gather(get_byte_lengths(symbols) % 4)
    data = (symbols + padding).str.decode("base64", strict=False)
    is_text = fullmatch_pattern(data.bin.encode("hex"), _PRINTABLE_UTF8_HEX)
    return spans[is_text], _DELIMITER + data.filter(is_text).cast(pl.String) + _DELIMITER

"""Unicode text that looks like other text: dashes, spaces, full-width forms, invisible characters and NFD."""

import re
import unicodedata

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.recognizers.cells import is_digit
from veu.recognizers.decoding.escapes import CharacterEncoding
from veu.recognizers.decoding.layer import Encoding, Original
from veu.text.columns import contains_pattern, to_bool_array
from veu.text.normalization import DECOMPOSED_PATTERN
from veu.text.spans import Spans, find_spans

_HYPHENS = "\u2010\u2011\u2012\u2212\ufe63"
_PUNCTUATION_DASHES = "\u2013\u2014\u2015\ufe58\u30fc\u3161"
"""Between words these are punctuation or letters, so they are hyphens only next to a digit."""
_SPACES = "\u00a0\u2000-\u200a\u202f\u205f\u3000"
_INVISIBLE = "\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
_FULL_WIDTH = "\uff01-\uff5e"
_FULL_WIDTH_OFFSET = 0xFEE0


class VariantEncoding(CharacterEncoding):
    """Variants of ASCII characters, and invisible characters, which decode to nothing."""

    pattern = prefilter = f"[{_HYPHENS}{_PUNCTUATION_DASHES}{_SPACES}{_INVISIBLE}{_FULL_WIDTH}]"

    def select_escapes(self, values: pl.Series, spans: Spans) -> Mask:
        """Return a mask of the `spans` other than dashes that are not next to a digit."""
        is_numeric = is_digit(spans.get_byte_before()) | is_digit(spans.get_byte_after())
        return np.asarray(is_numeric | ~contains_pattern(spans.text, f"[{_PUNCTUATION_DASHES}]"))

    def decode_escape(self, escape: str) -> str:
        """Return the ASCII character that `escape` looks like, or "" if it is invisible."""
        if escape in _HYPHENS + _PUNCTUATION_DASHES:
            return "-"
        return "" if re.match(f"[{_INVISIBLE}]", escape) else unicodedata.normalize("NFKC", escape)

    def is_reserved(self, character: str, examples: list[str]) -> bool:
        """Return False: no character needs a variant."""
        return False

    def escape_character(self, character: str, examples: list[str]) -> str:
        """Return the full-width form of `character`, if it has one."""
        return chr(ord(character) + _FULL_WIDTH_OFFSET) if "!" <= character <= "~" else character


class DecomposedEncoding(Encoding):
    """Accents and Hangul syllables written as several code points (NFD)."""

    prefilter = DECOMPOSED_PATTERN
    _CLUSTER = r"(?s:.)[\p{M}\u1160-\u11ff]+|[^\x00-\x7f]"

    def find_escapes(self, values: pl.Series) -> tuple[Spans, pl.Series]:
        """Return the character clusters in `values` that NFC changes, and their NFC form."""
        clusters = find_spans(values, self._CLUSTER)
        composed = clusters.text.str.normalize("NFC")
        is_changed = to_bool_array(composed != clusters.text)
        return clusters[is_changed], composed.filter(is_changed)

    def encode_text(self, text: str, original: Original) -> str:
        """Return `text` in NFD if `original` is not in NFC."""
        return text if unicodedata.is_normalized("NFC", original.text) else unicodedata.normalize("NFD", text)

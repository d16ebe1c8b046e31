"""Canonical keys for text. Surrogates are derived from them, so the mapping must never change."""

import re
import unicodedata
from functools import cache

import numpy as np
import polars as pl

from veu.arrays import Bytes, Indices, Integers
from veu.text.columns import apply_where, contains_pattern
from veu.text.ragged import RaggedArray

DECOMPOSED_PATTERN = r"[\u0300-\u036f\u1100-\u11ff]"
_MAX_LATIN_1_BYTE = 0xC3  # The highest byte in UTF-8 text that stays within Latin-1.
_ALPHABETS = (range(0x530), range(0x1E00, 0x1F00), range(0xFF01, 0xFF5F))
_PUNCTUATION = (range(0x2000, 0x2C00), range(0x3000, 0x3040), range(0xFE00, 0xFF00))


def to_canonical_key(values: pl.Series) -> pl.Series:
    """Return only the letters and digits, lower-cased and unaccented: `João D'Ávila` gives `joaodavila`."""
    return canonicalize_bytes(RaggedArray.from_utf8(values)).to_series()


def canonicalize_bytes(utf8: RaggedArray) -> RaggedArray:
    """Apply `to_canonical_key` to text that is already a `RaggedArray` of UTF-8 bytes."""
    if utf8.items.max(initial=0) <= _MAX_LATIN_1_BYTE:
        # Latin-1 needs no decoding: an accented letter's first byte becomes its base letter, and the second
        # is dropped.
        lead_indices = np.flatnonzero(utf8.items >= 0xC2)
        letters = _build_fold_table()[
            (utf8.items[lead_indices] & 3) << 6 | utf8.items[lead_indices + 1] & 0x3F
        ]
        if letters.max(initial=0) < 0x80:
            items = utf8.items | 0x20  # Digits have this bit already.
            is_kept = (items - ord("a") < 26) | (utf8.items - ord("0") < 10)
            items[lead_indices], is_kept[lead_indices] = letters, letters != 0
            return RaggedArray(items, utf8.offsets).filter_items(is_kept)
    text = (
        RaggedArray.from_utf8(normalize_nfc(utf8.to_series())) if _may_be_decomposed(utf8.items) else utf8
    ).decode_utf8()
    items = canonicalize_code_points(text.items)
    return RaggedArray(items, text.offsets).filter_items(items != 0)


def canonicalize_code_points(code_points: Integers) -> Integers:
    """Return the canonical form of each code point, or 0 if it is neither a letter nor a digit."""
    return _build_fold_table().take(code_points, mode="clip")


def normalize_nfc(values: pl.Series) -> pl.Series:
    """Return `values` with accents and Hangul composed (NFC). Text from macOS is often decomposed."""
    if not _may_be_decomposed(RaggedArray.from_utf8(values).items):
        return values
    return apply_where(
        contains_pattern(values, DECOMPOSED_PATTERN), values, lambda subset: subset.str.normalize("NFC")
    )


def _may_be_decomposed(utf8: Bytes) -> bool:
    return bool(utf8.max(initial=0) > _MAX_LATIN_1_BYTE and ((utf8 - 0xCC < 2) | (utf8 == 0xE1)).any())


def strip_accents(values: pl.Series) -> pl.Series:
    """Return `values` without combining diacritical marks."""
    return values.str.normalize("NFD").str.replace_all(r"[\u0300-\u036f]", "").str.normalize("NFC")


def detect_letter_case(values: pl.Series) -> Indices:
    """Return a case code for each value: 0 for mixed or uncased, 1 for upper, 2 for lower."""
    upper, lower = contains_pattern(values, r"\p{Lu}"), contains_pattern(values, r"\p{Ll}")
    return np.select([upper & ~lower, lower & ~upper], [1, 2])


def copy_letter_case(templates: pl.Series, values: pl.Series) -> pl.Series:
    """Convert each of `values` to upper or lower case if the same row of `templates` is in that case."""
    case = detect_letter_case(templates)
    values = apply_where(case == 1, values, lambda subset: subset.str.to_uppercase())
    return apply_where(case == 2, values, lambda subset: subset.str.to_lowercase())


@cache
def _build_fold_table() -> Integers:
    """Return a table from each code point below 0x10000 to its canonical form, or 0."""
    table = np.arange(0x10000, dtype=np.uint16)
    for block in _PUNCTUATION:
        table[block.start : block.stop] = 0
    for block in _ALPHABETS:
        bases = (unicodedata.normalize("NFKD", chr(code_point).lower())[0] for code_point in block)
        table[block.start : block.stop] = [ord(base) if base.isalnum() else 0 for base in bases]
    table[[ord("ª"), ord("º"), 0xFFFF]] = 0
    return table


def normalize_text(text: str) -> str:
    """Return `text` in lower case, without accents or compatibility characters.

    It serves to match headers and word lists. Unlike the rest of this module, no surrogate depends on it.
    """
    if text.isascii():
        return text.lower()
    return unicodedata.normalize(
        "NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    ).lower()

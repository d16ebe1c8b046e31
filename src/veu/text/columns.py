"""Pattern tests on string columns, and helpers that apply a function to part of a column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from veu.arrays import Indices, Integers, Mask
from veu.text.ragged import RaggedArray, to_arrow

type SeriesTransform = Callable[[pl.Series], pl.Series]

HANGUL_PATTERN = "[가-힣]"


def contains_pattern(values: pl.Series, pattern: str) -> Mask:
    """Return a mask of the `values` that contain a match of `pattern`. Null does not match."""
    return to_bool_array(values.str.contains(restrict_digit_class(pattern)))


def contains_hangul(values: pl.Series) -> Mask:
    """Return a mask of the `values` that contain a Hangul syllable.

    In UTF-8 a syllable starts with a byte from EA to ED. EA and ED also start other letters, so only values
    that have those two need the regex.
    """
    text = RaggedArray.from_utf8(values)
    if text.items.max(initial=0) < 0xEA:
        return np.zeros(len(values), bool)
    matches = text.count_per_row(text.items - 0xEB < 2) > 0
    if (candidates := ~matches & (text.count_per_row(text.items - 0xEA < 4) > 0)).any():
        matches[candidates] = contains_pattern(values.filter(candidates), HANGUL_PATTERN)
    return matches


def contains_any_byte(values: pl.Series, byte_values: bytes) -> bool:
    """Return whether any of `values` contains one of `byte_values`: a cheap prefilter for a regex."""
    text = RaggedArray.from_utf8(values).items.tobytes()
    return any(byte in text for byte in byte_values)


def to_bool_array(booleans: pl.Series, *, null: bool = False) -> Mask:
    """Convert `booleans` to a NumPy mask, with `null` for nulls.

    Unpacking the bits is ten times faster than `to_numpy`.
    """
    bits = (booleans.fill_null(null) if booleans.has_nulls() else booleans).to_arrow()
    unpacked = np.unpackbits(np.frombuffer(bits.buffers()[1], np.uint8), bitorder="little")
    return unpacked[bits.offset : bits.offset + len(bits)].view(bool)


def get_byte_lengths(values: pl.Series) -> Integers:
    """Return the length of each value in bytes, with 0 for null."""
    lengths = values.str.len_bytes()
    return (lengths.fill_null(0) if lengths.has_nulls() else lengths).to_numpy()


def contains_substring(values: pl.Series, substrings: pl.Series) -> Mask:
    """Return a mask of the `values` that contain the element of `substrings` in the same row."""
    return to_bool_array(pl.select(pl.lit(values).str.contains(pl.lit(substrings), literal=True)).to_series())


def fullmatch_pattern(values: pl.Series, pattern: str) -> Mask:
    """Return a mask of the `values` that match `pattern` in full."""
    return contains_pattern(values, f"^(?:{pattern})$")


def restrict_digit_class(pattern: str) -> str:
    """Return `pattern` with `\\d`, which matches the digits of every script, restricted to ASCII."""
    return pattern.replace(r"\d", "[0-9]")


def strip_whitespace(values: pl.Series) -> pl.Series:
    """Strip leading and trailing whitespace. Return `values` itself if there is none, as in most columns."""
    candidates = may_need_stripping(RaggedArray.from_utf8(values))
    return (
        values.str.strip_chars()
        if candidates.any() and contains_pattern(values.filter(candidates), r"^\s|\s$").any()
        else values
    )


def may_need_stripping(text: RaggedArray) -> Mask:
    """Return a mask of the rows that may start or end with whitespace. False positives are possible.

    In UTF-8, non-ASCII whitespace is two bytes that start with C2, or three that start with E1 to E3.
    """
    first, last = text.get_from_start(0), text.get_from_end(1)
    candidates = (first <= 0x20) | (first == 0xC2) | (first - 0xE1 <= 2) | (last <= 0x20)
    if last.max(initial=0) >= 0x80:
        candidates |= (text.get_from_end(2) == 0xC2) | (text.get_from_end(3) - 0xE1 <= 2)
    return np.asarray(candidates & (text.lengths > 0))


def scatter_values(values: pl.Series, mask: Mask, replacements: pl.Series) -> pl.Series:
    """Return a copy of `values` with `replacements`, in order, in the rows where `mask` is true."""
    if mask.all():
        return replacements
    order = np.arange(len(values))
    order[np.flatnonzero(mask)] = np.arange(len(values), len(values) + len(replacements))
    return pl.concat([values.alias(""), replacements.alias("")], rechunk=True)[order]


def apply_where(
    mask: Mask, values: pl.Series, transform: SeriesTransform, otherwise: SeriesTransform | None = None
) -> pl.Series:
    """Apply `transform` to the rows where `mask` is true, and `otherwise`, if given, to the other rows."""
    if not mask.any():
        return otherwise(values) if otherwise and len(values) else values
    if mask.all():
        return transform(values)
    rest = apply_where(~mask, values, otherwise) if otherwise else values
    return scatter_values(rest, mask, transform(values.filter(mask)))


def factorize_values(values: pl.Series) -> tuple[pl.Series, Indices]:
    """Return the unique `values`, and the index of each row's value among them."""
    return factorize_arrow(to_arrow(values))


def factorize_arrow(text: Any) -> tuple[pl.Series, Indices]:
    """Return the unique values of the Arrow array `text`, and the index of each row's value among them."""
    encoded = text.dictionary_encode()
    codes = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(text))
    return pl.Series(encoded.dictionary, dtype=pl.String), codes.astype(np.intp)


def has_many_duplicates(values: pl.Series) -> bool:
    """Return whether a sample of `values` has enough duplicates to make deduplication worthwhile."""
    return values.head(1000).n_unique() <= 700


def map_unique(values: pl.Series, transform: SeriesTransform) -> pl.Series:
    """Return `transform(values)`, computed on the unique values alone if there are many duplicates."""
    if len(values) < 2000 or not has_many_duplicates(values):
        return transform(values)
    unique, codes = factorize_values(values)
    return transform(unique)[codes]


def concat_strings(*parts: pl.Series | str) -> pl.Series:
    """Concatenate `parts` row by row. A `str` is repeated in every row."""
    columns = [pl.lit(part) for part in parts]
    return pl.select(pl.concat_str(columns)).to_series()


def apply_between(values: pl.Series, before: str, after: str, transform: SeriesTransform) -> pl.Series:
    """Apply `transform` to the text between the patterns `before` and `after`, which may match empty text."""
    parts = values.str.extract_groups(f"(?s)^({before})(.*?)({after})$").struct.unnest()
    head, middle, tail = parts.get_columns()
    return concat_strings(head, transform(middle), tail)

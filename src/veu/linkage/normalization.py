"""Normalize values, so that formatting differences between two owners do not prevent a match.

Filters depend on every detail here, so any change requires a new version of the encodings format.
"""

import numpy as np
import polars as pl

from veu.kinds.surrogates import is_blank
from veu.linkage.schema import TokenizerName
from veu.text.columns import apply_where, contains_hangul, strip_whitespace
from veu.text.dates import DateConvention
from veu.text.normalization import canonicalize_code_points, normalize_nfc, to_canonical_key
from veu.text.ragged import RaggedArray

SPACE = ord(" ")

_MAX_VALUE_LENGTH = 200
_UNIX_EPOCH_SERIAL = 25_569  # The serial day number of 1970-01-01; unformatted date cells hold serials.
_PARTICLES = [f" {word} " for word in "da das de del della di do dos du e van von der y".split()]
_YEAR_LAST = r"^(\d\d)\D(\d\d)\D(\d{4})$"
_SEXES = {
    **dict.fromkeys("male man masc masculino homem 남 남자 남성".split(), "m"),
    **dict.fromkeys("female woman fem feminino mulher 여 여자 여성".split(), "f"),
}


def clear_placeholders(values: pl.Series) -> pl.Series:
    """Return `values` trimmed and truncated, with nulls and placeholders such as `N/A` replaced by empty strings."""
    values = strip_whitespace(values.fill_null("").str.head(_MAX_VALUE_LENGTH))
    return apply_where(is_blank(values), values, lambda blank: blank.str.head(0))


def normalize_values(values: pl.Series, tokeniser: TokenizerName, dates: DateConvention) -> pl.Series:
    """Return `values` normalized for `tokeniser`: lowercase letters and digits, with one space between words.

    `dates` gives the column's date format. A missing value becomes an empty string.
    """
    values = clear_placeholders(values)
    match tokeniser:
        case "name":
            # Koreans write a name with or without a space after the surname.
            names = _normalize_words(values)
            return _decompose_hangul(
                apply_where(contains_hangul(names), names, lambda subset: subset.str.replace_all(" ", ""))
            )
        case "text":
            return _decompose_hangul(_normalize_words(values))
        case "date":
            return _normalize_dates(values, dates)
        case "code":
            # Spreadsheets drop the leading zeros of codes.
            return to_canonical_key(values).str.strip_chars_start("0")
        case "category":
            return to_canonical_key(values).replace(_SEXES)


def _normalize_words(values: pl.Series) -> pl.Series:
    """Return `values` case-folded, without accents, punctuation or name particles."""
    text = RaggedArray.from_characters(normalize_nfc(values))
    letters = canonicalize_code_points(text.items)
    is_apostrophe = (text.items == ord("'")) | (text.items.astype(np.uint32) == ord("’"))
    spaced = (
        RaggedArray(np.where(letters == 0, SPACE, letters), text.offsets)
        .filter_items(~is_apostrophe)
        .to_series()
    )
    without_particles = (" " + spaced + " ").str.replace_many(_PARTICLES, [" "]).str.strip_chars(" ")
    # "Do" and "Van" are also whole names.
    return without_particles.zip_with(without_particles != "", spaced.str.strip_chars(" ")).str.replace_all(
        "  +", " "
    )


def _decompose_hangul(values: pl.Series) -> pl.Series:
    """Decompose Hangul syllables into jamo, so that a typo changes one character and not a whole syllable."""
    return apply_where(contains_hangul(values), values, lambda subset: subset.str.normalize("NFD"))


def _normalize_dates(values: pl.Series, dates: DateConvention) -> pl.Series:
    """Return dates as YYYYMMDD. An invalid date, such as 81/01/1953, keeps its digits, since most are correct."""
    days = values.str.extract(r"^(\d{5})(?:\.0)?$").cast(pl.Int32, strict=False) - _UNIX_EPOCH_SERIAL
    parts = dates.parse_dates(values).fill_null(days.cast(pl.Date)).dt
    number = parts.year() * 10_000 + parts.month().cast(pl.Int32) * 100 + parts.day()
    digits = number.cast(pl.String).str.zfill(8)
    if not digits.has_nulls():
        return digits
    reordered = values.str.replace(_YEAR_LAST, "$3$1$2" if dates.order == "mdy" else "$3$2$1")
    raw_digits = reordered.str.replace_all("[^0-9]", "").str.head(8).str.replace("^0+$", "")
    return digits.zip_with(digits.is_not_null(), raw_digits)

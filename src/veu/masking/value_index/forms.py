"""The forms in which a personal value may appear in a kept cell, such as `Booker, Sara` for `Sara Booker`.

A form is one expression, which is applied to both a value and its surrogate.
"""

from enum import IntEnum

import numpy as np
import polars as pl

from veu.arrays import Indices
from veu.kinds import Category, Kind
from veu.kinds.generic.name import SUFFIXES, TITLES
from veu.kinds.latin_words import PARTICLES
from veu.kinds.surrogates import expand_union_kinds
from veu.text.columns import apply_where, contains_pattern
from veu.text.ragged import RaggedArray

UNSPACED_LETTER = r"[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}]"
_INDEXED_CATEGORIES = (Category.PERSON_ID, Category.COMPANY_ID, Category.SECRET)
# Too few distinct values, or too similar to a version number. The pattern recognizers find IP addresses.
_EXCLUDED_KINDS = ("house_number", "ip_address")
_NUMERIC_CATEGORIES = (
    Category.PHONE,
    Category.NATIONAL_ID,
    Category.COMPANY_ID,
    Category.STREET_ADDRESS,
    Category.SECRET,
)
_TWO_WORDS = r"[^ .]{2}[ .]+(?:[^ .]\.? )*[^ .]{2}"
_NAME_WORD = r"\p{L}[\p{L}\p{M}'’]+"
_PHONE_SUFFIX_LENGTHS = (9, 10, 11)
_NAME_PREFIX, _NAME_SUFFIX = rf"(?i)^(?:(?:{'|'.join(TITLES)})\.? )+", rf"(?i),? (?:{'|'.join(SUFFIXES)})\.?$"


class Form(IntEnum):
    """How an entry derives from a personal value. If several entries match equally well, the lowest is used."""

    NAME = 0
    NAME_PART = 1
    """Some words of a name, or its words in another order."""
    ADDRESS = 2
    NUMBER = 3
    CODE = 4
    """Letters and digits."""
    LOGIN = 5
    LOCAL_PART = 6
    SECRET = 7
    INITIAL_AND_FAMILY_NAME = 8
    FAMILY_NAME = 9


NAME_FORMS = (Form.NAME, Form.NAME_PART, Form.INITIAL_AND_FAMILY_NAME, Form.FAMILY_NAME)

type FormRule = tuple[Form, pl.Expr, pl.Expr]
"""A form, a condition on the value, and the expression for its text. Both read the columns of `prepare_values`."""

_value, _words = pl.col("value"), pl.col("words")


def is_indexed_kind(kind: Kind) -> bool:
    """Return whether a value of `kind` is distinctive enough to be searched for outside its own row."""
    return (
        kind.category.is_direct or kind.category in _INDEXED_CATEGORIES
    ) and kind.name not in _EXCLUDED_KINDS


def add_condition_columns(frame: pl.DataFrame, kinds: tuple[Kind, ...]) -> pl.DataFrame:
    """Return `frame`, a result of `prepare_values`, with the columns that only the rules' conditions read."""
    if kinds[0].category != Category.PERSON_NAME:
        return frame.with_columns(
            has_digit=_value.str.contains("[0-9]"), has_letter=_value.str.contains(r"\p{L}")
        )
    return frame.with_columns(is_unspaced=_value.str.contains(UNSPACED_LETTER)).with_columns(
        is_full=pl.col("is_unspaced") | pl.col("natural").str.contains(_TWO_WORDS)
    )


def requires_digit(kinds: tuple[Kind, ...]) -> bool:
    """Return whether a cell without a digit cannot contain an indexed value of `kinds`."""
    return all(kind.category in _NUMERIC_CATEGORIES for kind in kinds)


def has_phone_kind(kinds: tuple[Kind, ...]) -> bool:
    """Return whether values of `kinds` have forms that consist of only their ASCII digits."""
    return any(kind.category == Category.PHONE for kind in expand_union_kinds(kinds))


def split_at_form_boundaries(utf8: RaggedArray, kinds: tuple[Kind, ...]) -> tuple[RaggedArray, Indices]:
    """Return the values `utf8` of `kinds` split where a form may start or end, and the value index of each piece.

    That is after the local part of an e-mail address, and before the login in a path. Names are not split.
    """
    names = {kind.name for kind in expand_union_kinds(kinds)}
    if not (separators := b"/\\" if "username" in names else b"@+" if "email" in names else b""):
        return utf8, np.arange(len(utf8))
    is_end = (utf8.items == separators[0]) | (utf8.items == separators[1])
    offsets = np.sort(np.concatenate([utf8.offsets, np.flatnonzero(is_end)]), kind="stable")
    return RaggedArray(utf8.items, offsets), np.repeat(np.arange(len(utf8)), utf8.count_per_row(is_end) + 1)


def prepare_values(values: pl.Series, kinds: tuple[Kind, ...]) -> pl.DataFrame:
    """Return the columns that the rules for `kinds` read, given `values` or their surrogates."""
    frame = pl.DataFrame({"value": values})
    if kinds[0].category != Category.PERSON_NAME:
        return (
            frame.with_columns(digits=_value.str.replace_all("[^0-9]+", ""))
            if has_phone_kind(kinds)
            else frame
        )
    # A pattern with one anchor reads only that end of a value, so it selects the few that need replacing quickly.
    natural = apply_where(
        contains_pattern(values, _NAME_PREFIX)
        | contains_pattern(values, _NAME_SUFFIX)
        | contains_pattern(values, ","),
        values,
        lambda subset: subset.str.replace_all(f"{_NAME_PREFIX}|{_NAME_SUFFIX}", "").str.replace(
            r"^([^,]+),\s*([^,]+)$", "$2 $1"
        ),
    )
    is_name_word = ~pl.element().str.to_lowercase().is_in(PARTICLES)
    return frame.with_columns(natural=natural).with_columns(
        words=pl.col("natural").str.extract_all(_NAME_WORD).list.filter(is_name_word)
    )


def list_form_rules(kinds: tuple[Kind, ...]) -> list[FormRule]:
    """Return the rules for the values of a column of `kinds`."""
    if kinds[0].category == Category.PERSON_NAME:
        return _list_name_rules()
    has_digit, has_letter = pl.col("has_digit"), pl.col("has_letter")
    if kinds[0].category == Category.STREET_ADDRESS:
        return [(Form.ADDRESS, has_digit & has_letter & (_value.str.len_chars() >= 10), _value)]
    if kinds[0].category == Category.SECRET:
        return [(Form.SECRET, has_digit & has_letter & (_value.str.len_chars() >= 8), _value)]
    names = {kind.name for kind in expand_union_kinds(kinds)}
    rules = [(Form.NUMBER, ~has_letter & (_value.str.len_chars() >= 4), _value)]
    if "username" in names:
        return [*rules, (Form.LOGIN, has_letter, _value.str.extract(r"([^/\\]+)/?$"))]
    is_opaque = _value.str.contains("^[!-~]{16,}$|@") | (has_digit & (_value.str.len_chars() >= 5))
    rules.append((Form.CODE, has_letter & is_opaque, _value))
    if "email" in names:
        rules.append((Form.LOCAL_PART, _value.str.contains("[A-Za-z].*@"), _value.str.extract("^([^@+]+)")))
    if "phone" in names:  # Without the country code or the area code.
        digits = pl.col("digits")
        rules += [
            (Form.NUMBER, ~has_letter & (digits.str.len_bytes() > length), digits.str.tail(length))
            for length in _PHONE_SUFFIX_LENGTHS
        ]
    return rules


def _list_name_rules() -> list[FormRule]:
    count, first, last = _words.list.len(), _words.list.first(), _words.list.last()
    is_unspaced, is_full = pl.col("is_unspaced"), pl.col("is_full")
    has_parts, has_middle = (count > 1) & ~is_unspaced, (count > 2) & ~is_unspaced
    return [
        (Form.NAME, is_full, _value),
        (Form.NAME, is_full & (pl.col("natural") != _value), pl.col("natural")),
        (Form.NAME, has_parts & (_words.list.join(" ") != _value), _words.list.join(" ")),
        (Form.NAME_PART, has_middle, first + " " + last),
        (Form.NAME_PART, has_middle, _words.list.head(2).list.join(" ")),
        (Form.NAME_PART, has_middle, _words.list.tail(2).list.join(" ")),
        (Form.NAME_PART, has_parts, last + " " + first),
        (Form.NAME_PART, has_middle, last + " " + _words.list.head(count.clip(1) - 1).list.join(" ")),
        (Form.INITIAL_AND_FAMILY_NAME, has_parts, first.str.head(1) + " " + last),
        (Form.FAMILY_NAME, ~is_unspaced, last),
    ]

"""Explain the columns that survived masking from their values alone, whatever the scan classified them as.

A survival is explained if it is a category, measurement, date, ordinary text or plain row key.
"""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
import polars as pl

from veu.auditing.columns import ColumnDigest
from veu.auditing.matches import TableComparison
from veu.auditing.records import LeakFinding, UnverifiedItem, UnverifiedReason
from veu.auditing.significance import is_significant
from veu.detect.header_analysis import analyze_header
from veu.kinds import Category
from veu.kinds.codes import UUID_KEY_PATTERN
from veu.kinds.surrogates import is_blank
from veu.text.columns import contains_pattern
from veu.text.normalization import to_canonical_key
from veu.text.typed import as_text

_MIN_VALUE_COUNT, _MAX_SAMPLE_ROWS = 3, 200
_MAJORITY_FRACTION, _MIN_UNIQUE_FRACTION = 0.8, 0.95
_MAX_KEY_GAP, _MIN_DERIVED_DIGITS, _MIN_TEXT_WORDS = 100, 6, 5
_FIXED_POINT_PROBABILITY = 0.03
_SOUNDEX_PATTERN = "^[a-z][0-6]{3}$"
_CODE_PATTERN = r"^[A-Za-z0-9_+/=-]{6,}$"
_DATE_PATTERN = (
    r"^(?:\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.](?:\d\d?|\p{L}{3})[-/.]\d\d|(?:19|20)\d\d[01]\d[0-3]\d$)"
)
_FOREIGN_NAME_PATTERN = (
    r"^(?:\p{Han}{2,4}|(?:[\p{L}\p{M}--\p{Latin}\p{Hangul}]+[ ・]){1,3}[\p{L}\p{M}--\p{Latin}]+)$"
)
_ARTICLE_WORDS = frozenset("sku product produto item model modelo version commit isbn ean 상품 제품".split())


def check_surviving_columns(
    comparison: TableComparison, sample: Mapping[str, pl.Series], *, is_about_people: bool
) -> Iterator[LeakFinding | UnverifiedItem]:
    """Yield a leak for each surviving column that singles people out, and an item for each that may.

    `sample` has the columns of the original.
    """
    if not (original := comparison.original):
        return
    texts = {
        name: as_text(values).fill_null("")
        for name, values in sample.items()
        if name in original.columns and not values.dtype.is_nested()
    }
    personal = {name: values for name, values in texts.items() if original.columns[name].is_personal}
    for name, text in texts.items():
        if name in personal or not (column := comparison.copy.columns.get(name)):
            continue
        values = text.filter(~is_blank(text))
        if values.is_empty() or not column.non_blank_count:
            continue
        if contains_pattern(values, rf"(?:\S+\s+){{{_MIN_TEXT_WORDS}}}").mean() > 1 - _MAJORITY_FRACTION:
            yield UnverifiedItem(name, "text")
            continue
        if (rows := find_surviving_rows(comparison, column)).is_empty():
            continue
        categories = {other: original.columns[other].rule.kinds[0].category for other in personal}
        if source := next((key for key in personal if _is_derived(text, personal[key], categories[key])), ""):
            kind = original.columns[source].rule.kinds[0].name
            yield LeakFinding.from_rows(name, original.name, source, kind, rows)
        elif is_about_people and column.rule.kinds[0].category == Category.OTHER:
            match _classify_rare_values(name, values):
                case "leak":
                    yield LeakFinding.from_rows(name, original.name, name, "other", rows)
                case str(reason):
                    yield UnverifiedItem(name, reason)


def find_surviving_rows(comparison: TableComparison, column: ColumnDigest) -> pl.Series:
    """Return the rows in which `column` has its original values, or none if chance explains them."""
    assert comparison.original
    original, cells = comparison.original.columns[column.name], column.cells.filter(pl.col("code") != 0)
    original_rows = comparison.pairing.original_rows[cells["row"].to_numpy()]
    if not (original_rows >= 0).any():
        return cells["row"].head(cells.height * column.has_same_values(original))
    same = cells.with_columns(original_row=original_rows).join(
        original.cells.select("code", original_row=pl.col("row").cast(pl.Int64)),
        on=["code", "original_row"],
        how="semi",
    )
    is_survival = is_significant(same["code"].n_unique(), len(column.counts[0]), _FIXED_POINT_PROBABILITY)
    return same["row"].head(same.height * (is_survival and 2 * same.height > cells.height))


def _classify_rare_values(name: str, values: pl.Series) -> UnverifiedReason | Literal["leak"] | None:
    """Return how the surviving non-blank `values` of the column `name` are unexplained, or None."""
    if len(values) < _MIN_VALUE_COUNT or values.n_unique() < _MIN_UNIQUE_FRACTION * len(values):
        return None

    def is_usual(pattern: str) -> bool:
        return bool(contains_pattern(values, pattern).mean() >= _MAJORITY_FRACTION)

    if is_usual(_FOREIGN_NAME_PATTERN):
        return "leak"
    if is_usual(_DATE_PATTERN) or is_usual(r"^-?\d+[.,]\d+$|^-?\d{1,4}$"):
        return None
    if is_usual(f"^(?:{UUID_KEY_PATTERN})$") or _is_serial(values):
        return "row_key"
    is_opaque = is_usual(_CODE_PATTERN) and is_usual(r"[A-Za-z].*\d|\d.*[A-Za-z]")
    return "leak" if is_opaque and _ARTICLE_WORDS.isdisjoint(analyze_header(name).tokens) else "rare"


def _is_serial(values: pl.Series) -> bool:
    """Return whether `values` are a counter after a few common prefixes, as in `1041` or `ORD-2024-0153`."""
    parts = values.str.extract_groups(r"^(?P<prefix>.*?)(?P<number>\d{1,18})\D{0,2}$").struct.unnest()
    numbers = parts["number"].cast(pl.Int64, strict=False).drop_nulls().sort()
    if len(numbers) < _MAJORITY_FRACTION * len(values) or 2 * parts["prefix"].n_unique() > len(values):
        return False
    return values.is_sorted() or bool(np.median(np.diff(numbers.to_numpy())) <= _MAX_KEY_GAP)


def _is_derived(values: pl.Series, sources: pl.Series, category: Category) -> bool:
    """Return whether `values` are the initials, Soundex code or many digits of `sources` in their rows."""
    if len(values) != len(sources):
        return False
    pairs = pl.DataFrame({"value": to_canonical_key(values.head(_MAX_SAMPLE_ROWS))})
    pairs = pairs.with_columns(source=sources.head(_MAX_SAMPLE_ROWS)).filter(pl.col("value") != "")
    value, source = pl.col("value"), pl.col("source")
    if pairs["value"].n_unique() < max(_MIN_VALUE_COUNT, pairs.height / 4):
        return False
    if category == Category.PERSON_NAME:
        initials = to_canonical_key(pairs["source"].str.replace_all(r"(\p{L})\p{L}*", "$1"))
        is_derived = value.str.len_chars().is_between(2, initials.str.len_chars()) & (
            (value.str.head(1) == initials.str.head(1)) & (value.str.tail(1) == initials.str.tail(1))
        )
        is_derived |= value.str.contains(_SOUNDEX_PATTERN) & (value.str.head(1) == initials.str.head(1))
    elif category in (Category.PHONE, Category.NATIONAL_ID, Category.PAYMENT):
        is_derived = source.str.replace_all(r"\D", "").str.contains(value, literal=True) & (
            value.str.len_chars() >= _MIN_DERIVED_DIGITS
        )
    else:
        return False
    return bool(pairs.select(is_derived.mean()).item() >= _MAJORITY_FRACTION)

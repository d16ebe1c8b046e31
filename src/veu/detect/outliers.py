"""Outliers in a categorical column: two e-mail addresses among a thousand statuses do not decide its kind."""

import re
from collections import Counter

import numpy as np
import polars as pl

from veu.arrays import Mask
from veu.detect.dates import DateSummary
from veu.detect.embedded_pii import contains_pii, is_whole_identifier
from veu.detect.sample import ColumnSample, ValueType, infer_value_type
from veu.kinds import get_all_kinds

_MIN_CATEGORY_COUNT = 10
_MAX_RANDOM_PASS_RATE = 0.01
_LONG_NUMBER = re.compile(r"\d(?:\D?\d){5}")
_MAX_TITLE_FRACTION, _MAX_FORMATTED_FRACTION, _MAX_OTHER_FRACTION = 0.1, 0.05, 0.01
"""The maximum fractions of the rows that outliers may occupy."""


def find_outlier_values(sample: ColumnSample) -> list[str]:
    """Return the values of `sample` that classification should ignore and leave to redaction.

    Redaction recognizes formatted identifiers, and unformatted ones with a strong checksum. Other rare values are
    outliers only if they are heterogeneous, because several numbers or names of one shape indicate the
    column's purpose.
    """
    if lines := _find_title_lines(sample):
        return lines
    if not 1 < len(sample.counts) <= sample.non_blank_count / 4:
        return []
    labels = [value for value, count in sample.counts.items() if count >= _MIN_CATEGORY_COUNT]
    rare = [value for value, count in sample.counts.items() if count < _MIN_CATEGORY_COUNT]
    rare_row_count = sum(sample.counts[value] for value in rare)
    if (
        not rare
        or rare_row_count > _MAX_FORMATTED_FRACTION * sample.non_blank_count
        or all(len(value) < 6 for value in rare)
    ):
        return []
    if contains_pii(labels).any():
        return []
    formatted = is_whole_identifier(rare)
    if all(infer_value_type(label) is ValueType.WORDS for label in labels):
        # Redaction would miss a number that fails its checksum, so one such number keeps them all in the sample.
        is_valid = formatted | _is_checked_identifier(rare)
        if all(valid or not _LONG_NUMBER.search(value) for value, valid in zip(rare, is_valid, strict=True)):
            formatted = is_valid
    unrecognized = [value for value, is_recognized in zip(rare, formatted, strict=True) if not is_recognized]
    shape_counts = Counter(
        len(value) if value.isdecimal() else (infer_value_type(value), " " in value) for value in unrecognized
    )
    are_categories = len(labels) > 1 and all(
        infer_value_type(label) is not ValueType.INTEGER for label in labels
    )
    is_heterogeneous = len(unrecognized) == 1 or (
        len(shape_counts) > 2 and max(shape_counts.values()) < 0.6 * len(unrecognized)
    )
    if (
        are_categories
        and is_heterogeneous
        and rare_row_count <= max(2, _MAX_OTHER_FRACTION * sample.non_blank_count)
    ):
        return rare
    return [value for value, is_recognized in zip(rare, formatted, strict=True) if is_recognized]


def _is_checked_identifier(values: list[str]) -> Mask:
    """Return a mask of the `values` that pass a direct identifier's strong checksum."""
    text, is_valid = pl.Series(values), np.zeros(len(values), bool)
    for kind in get_all_kinds().values():
        if kind.category.is_direct and kind.check and kind.random_pass_rate <= _MAX_RANDOM_PASS_RATE:
            is_valid |= kind.is_valid(text)
    return is_valid


def _find_title_lines(sample: ColumnSample) -> list[str]:
    """Return the few text lines in a date column: a printed report repeats its titles in its first column."""
    if ValueType.WORDS not in sample.type_counts or not DateSummary.from_values(
        [value for value, _ in sample.counts.most_common(1)]
    ):
        return []
    lines = [value for value in sample.counts if not DateSummary.from_values([value])]
    are_few = sum(sample.counts[line] for line in lines) <= _MAX_TITLE_FRACTION * sample.non_blank_count
    return lines if are_few and all(infer_value_type(line) is ValueType.WORDS for line in lines) else []

"""Check a column's values against the kind that its header names."""

import re
from collections.abc import Sequence

from veu.detect.dates import contains_date
from veu.detect.sample import ColumnSample, ValueType, sample_evenly
from veu.i18n import Message
from veu.kinds import Category, Kind
from veu.kinds.generic.birth_date import BIRTH_DATE
from veu.kinds.generic.name import FAMILY_NAME, FULL_NAME, GIVEN_NAME
from veu.kinds.generic.street_address import HOUSE_NUMBER, STREET_ADDRESS
from veu.kinds.generic.username import USERNAME
from veu.kinds.non_identifying import AGE, FREE_TEXT, LOCALITY
from veu.recognizers.word_lists import LexiconLabel, classify_value

YEAR_PATTERN = re.compile(r"(?:19|20)\d\d")
_EPOCH_OFFSET = re.compile(r"-?(?:[1-4]\d{4}|\d{8,13})")
# The expected value types of the categories that have no pattern.
_VALUE_TYPES = {
    Category.PERSON_NAME: {ValueType.WORDS},
    Category.STREET_ADDRESS: {ValueType.WORDS},
    Category.LOCALITY: {ValueType.WORDS, ValueType.CODE},
    Category.ORGANIZATION: {ValueType.WORDS, ValueType.CODE},
    Category.FREE_TEXT: {ValueType.WORDS},
    Category.BINARY: {ValueType.BLOB},
}


def find_contradiction(sample: ColumnSample, kind: Kind) -> Message | None:
    """Return the reason why the values are clearly not of `kind`, such as counts under `emails`, or None.

    Values that are merely malformed are not a contradiction.
    """
    if sample.value_type is ValueType.FLAG and sample.non_blank_count > 1 and kind is not AGE:
        return Message("evidence.values_boolean")
    if (kind.category.is_direct or kind is BIRTH_DATE) and kind is not HOUSE_NUMBER and sample.is_quantity:
        return Message("evidence.values_quantities")
    if (
        kind.category.is_direct
        and sample.is_counter
        and (kind is not HOUSE_NUMBER or _is_digit_count(sample))
    ):
        return Message("evidence.values_quantities")
    if kind.category in (Category.PERSON_NAME, Category.STREET_ADDRESS) and sample.is_path:
        return Message("evidence.values_paths")
    if (
        kind in (STREET_ADDRESS, FULL_NAME, GIVEN_NAME, FAMILY_NAME)
        and sample.value_type is ValueType.DECIMAL
    ):
        return Message("evidence.values_measurements")
    if kind is BIRTH_DATE and sample.estimate_fraction(YEAR_PATTERN.fullmatch) > 0.8:
        return Message("evidence.values_years")
    if (
        kind.category is Category.PAYMENT
        and sample.value_type is ValueType.WORDS
        and _contains_brand_names(sample)
    ):
        return Message("evidence.values_words")
    if kind is not BIRTH_DATE and (sample.value_type is ValueType.DATE or (kind is AGE and sample.dates)):
        return Message("evidence.values_dates")
    if kind is FREE_TEXT and sample.is_closed_set:
        return Message("evidence.values_repeat")
    return None


def _is_digit_count(sample: ColumnSample) -> bool:
    """Return whether the integers of `sample` include 0 and are below 10, unlike house numbers."""
    return "0" in sample.counts and all(len(value) == 1 for value in sample.counts)


def _contains_brand_names(sample: ColumnSample) -> bool:
    """Return whether the values resemble banks or card networks: no digits, and categorical or organizations."""
    if any(re.search(r"[\d@*]", value) for value in sample.counts):
        return False
    return (
        sample.is_categorical
        or sample.estimate_fraction(lambda value: classify_value(value) is LexiconLabel.ORGANIZATION) >= 0.5
    )


def compute_format_match_rate(sample: ColumnSample, items: Sequence[str], kind: Kind) -> float | None:
    """Return the fraction of `items` that have the format of `kind`, or None if the format is uninformative."""
    if kind is HOUSE_NUMBER:
        return 0 if sample.value_type in (ValueType.KEY, ValueType.DECIMAL) else None
    if kind is BIRTH_DATE:
        if sample.dates:
            return 1
        # A date may be a spreadsheet's day number or a Unix timestamp, or have other text around it.
        is_offset = sample.estimate_fraction(_EPOCH_OFFSET.fullmatch) > 0.8
        return None if is_offset else sample.estimate_fraction(contains_date)
    if kind is LOCALITY and sample.estimate_fraction(lambda value: len(value) == 2 and value.isupper()) > 0.6:
        return 1
    if (
        kind is STREET_ADDRESS
        and sample.is_categorical
        and sample.estimate_fraction(lambda value: " " in value) < 0.5
    ):
        return 0
    if kind.category in _VALUE_TYPES:
        return None if sample.value_type in _VALUE_TYPES[kind.category] else 0
    is_uuid = sample.value_type is ValueType.KEY and "-" in sample.values[0]
    if (kind is USERNAME and sample.is_serial) or (kind.category is Category.PERSON_ID and is_uuid):
        return 0
    patterns = [regex for part in kind.parts or [kind] if (regex := part.loose_pattern or part.pattern)]
    if not patterns:
        return None
    pattern, digits = (
        re.compile("|".join(patterns)),
        kind.zero_padding_lengths[1] if kind.zero_padding_lengths else 0,
    )
    padded = [item.zfill(digits) if len(item) >= digits - 2 else item for item in sample_evenly(items, 60)]
    return sum(1 for item in padded if pattern.fullmatch(item)) / max(1, len(padded))

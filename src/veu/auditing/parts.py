"""Extract the part of a value that its surrogate preserves, which can still act as a quasi-identifier."""

import polars as pl

from veu.actions import Action
from veu.actions.replace import Replace
from veu.auditing.records import PreservedPart
from veu.detect.dates import DateOrder, DateSummary
from veu.kinds import Category
from veu.kinds.generic.birth_date import BIRTH_DATE
from veu.kinds.generic.street_address import STREET_ADDRESS
from veu.kinds.surrogates import is_blank
from veu.text.columns import get_byte_lengths, scatter_values, to_bool_array
from veu.text.dates import DateConvention
from veu.text.normalization import normalize_nfc, to_canonical_key
from veu.text.numbers import parse_numbers
from veu.text.typed import as_text

_RESIDENT_NUMBER_KINDS = ("kr_rrn", "kr_foreigner_number")
_AGE_WITH_UNIT_PATTERN = (
    r"(?i)^\s*(?:만\s*)?(\d+(?:[.,]\d)?)\s*(?:a|anos?|y|yo|yrs?|years?(?: ?old)?|세|살)\.?\s*$"
)
_DATE_SAMPLE_SIZE = 500
HALF_YEAR_DAYS = 180
"""The maximum number of days by which a birth date is shifted back."""
DISTRICT_PATTERN = r"^\s*(?:[가-힣]{2,8}\s+)?[가-힣]{1,12}[시군구](?:\s+[가-힣]{1,4}구)?\s"


def get_preserved_part(rule: Replace) -> PreservedPart | None:
    """Return the part that the surrogates of `rule` preserve, or None if they preserve nothing."""
    kind = rule.kinds[0]
    if kind is BIRTH_DATE:
        return "half_year"
    if kind is STREET_ADDRESS:
        return "district"
    if kind.name in _RESIDENT_NUMBER_KINDS:
        return "year_and_sex"
    parts: dict[Category, PreservedPart] = {Category.POSTAL_CODE: "prefix", Category.COORDINATE: "whole"}
    return parts.get(kind.category)


def extract_part(values: pl.Series, part: PreservedPart, rule: Action) -> pl.Series:
    """Return `part` of each of `values`."""
    if part == "whole":
        return values
    if part == "half_year":
        # An attacker who knows the real date can exclude all but the 180 days before it.
        dates = parse_date_column(values, rule)
        return dates.cast(pl.Int32) // HALF_YEAR_DAYS
    text = as_text(values)
    if part == "district":
        return text.str.extract(DISTRICT_PATTERN, 0)
    digits = to_canonical_key(
        text if values.dtype == pl.String else rule.kinds[0].restore_leading_zeros(text)
    )
    return digits.str.head(3) if part == "prefix" else digits.str.head(2) + digits.str.slice(6, 1)


def strip_age_unit(text: pl.Series) -> pl.Series:
    """Strip the unit from ages in `text`: `37 anos` and `만 37세` become `37`."""
    return text.str.extract(_AGE_WITH_UNIT_PATTERN).fill_null(text)


def parse_amounts(text: pl.Series) -> pl.Series:
    """Parse numbers, including ages with a unit. Other values become null."""
    numbers = parse_numbers(text)
    return numbers.fill_null(parse_numbers(strip_age_unit(text))) if numbers.has_nulls() else numbers


def normalize_case(text: pl.Series) -> pl.Series:
    """Normalize case and outer whitespace. Punctuation is preserved, as the blood groups A+ and A- require."""
    return normalize_nfc(text).str.strip_chars().str.to_lowercase()


def infer_date_order(text: pl.Series, rule: Action) -> DateOrder | None:
    """Return the order of day, month and year if most of `text` is dates, or None.

    Six digits without separators count only as birth dates, since they are too often something else.
    """
    if rule.kinds[0] is BIRTH_DATE and isinstance(rule, Replace):
        return rule.dates
    text = text.filter(~is_blank(text))
    dates = DateSummary.from_values(text.gather_every(len(text) // _DATE_SAMPLE_SIZE + 1).to_list())
    if (
        dates
        and dates.packed
        and rule.kinds[0] is not BIRTH_DATE
        and (get_byte_lengths(text) <= len("850317")).any()
    ):
        return None
    return dates.to_convention("dmy").order if dates else None


def parse_date_column(values: pl.Series, rule: Action, order: DateOrder | None = None) -> pl.Series:
    """Parse `values` as dates in `order`, which defaults to that of `rule`. Other values become null."""
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.date()
    text = as_text(values).fill_null("")
    # ISO 8601, the most common format, parses several times faster on its own.
    dates = text.str.to_date("%Y-%m-%d", strict=False, cache=False)
    is_non_iso = to_bool_array(dates.is_null()) | (get_byte_lengths(text) != len("1985-03-17"))
    convention = DateConvention(order or getattr(rule, "dates", "dmy"))
    return (
        scatter_values(dates, is_non_iso, convention.parse_dates(text.filter(is_non_iso)))
        if is_non_iso.any()
        else dates
    )

"""Parsing numbers with thousands separators, currency symbols and either decimal separator."""

from typing import Literal

import polars as pl

from veu.errors import VeuError
from veu.text.columns import fullmatch_pattern, scatter_values, to_bool_array
from veu.text.typed import as_text, is_text

type DecimalSeparator = Literal[".", ","]

_AMBIGUOUS_NUMBER = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_WITH_POINT = r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"
_WITH_COMMA = r"[-+]?(?:\d{1,3}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?"
_CURRENCY_OR_SPACE = r"R\$|[$₩€원\s]"


def validate_unambiguous_numbers(values: pl.Series) -> None:
    """Raise `VeuError` if any of `values`, such as 1.234, depends on the choice of decimal separator."""
    if (
        is_text(values.dtype)
        and fullmatch_pattern(
            as_text(values).str.replace_all(_CURRENCY_OR_SPACE, ""), _AMBIGUOUS_NUMBER
        ).any()
    ):
        raise VeuError('a number such as 1.234 can be read two ways. Set decimal to "." or ",".')


def parse_numbers(values: pl.Series, decimal: DecimalSeparator = ".") -> pl.Series:
    """Parse `values` as floats, with null for each that is not a finite number.

    `decimal` applies only to ambiguous values.
    """
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        numbers = values.cast(pl.Float64)
    else:
        text = as_text(values)
        numbers = text.cast(pl.Float64, strict=False)
        unparsed = to_bool_array(numbers.is_null() & text.is_not_null())
        unparsed |= to_bool_array(text.str.contains(".", literal=True)) if decimal == "," else False
        if unparsed.any():
            numbers = scatter_values(numbers, unparsed, _parse_formatted(text.filter(unparsed), decimal))
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _parse_formatted(text: pl.Series, decimal: DecimalSeparator) -> pl.Series:
    """Parse `text` with both decimal separators, and prefer `decimal` where both succeed."""

    def parse_as(pattern: str, thousands: str) -> pl.Series:
        normalized = text.str.replace_all(thousands, "", literal=True).str.replace(",", ".", literal=True)
        return normalized.cast(pl.Float64, strict=False).set(
            pl.Series(~fullmatch_pattern(text, pattern)), None
        )

    text = text.str.replace_all(_CURRENCY_OR_SPACE, "")
    with_point, with_comma = parse_as(_WITH_POINT, ","), parse_as(_WITH_COMMA, ".")
    return with_point.fill_null(with_comma) if decimal == "." else with_comma.fill_null(with_point)

"""Generalization of numbers, dates and codes to coarser values."""

from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl

from veu.actions.action import ActionContext, DateParsingAction, describe_option
from veu.kinds import Kind
from veu.kinds.surrogates import assign_kinds, map_non_blank, strip_float_suffix
from veu.text.columns import concat_strings
from veu.text.numbers import DecimalSeparator, parse_numbers, validate_unambiguous_numbers
from veu.text.symbols import ASTERISK_SYMBOL, map_symbols
from veu.text.typed import as_text, is_text

_DATE_FORMATS = {"year": "%Y", "quarter": "%Y-Q%q", "month": "%Y-%m"}


class Generalize(DateParsingAction, frozen=True, kw_only=True):
    """A band of numbers, part of a date, or a prefix; `*` for a value that is not of that type. Gives text."""

    band: Annotated[float, describe_option("The width of each band of numbers", gt=0, le=1e15)] | None = None
    date: Annotated[
        Literal["year", "quarter", "month"] | None, describe_option("The part of a date to keep")
    ] = None
    prefix: Annotated[int, describe_option("How many letters and digits to keep", ge=1, le=10**6)] | None = (
        None
    )
    decimal: Annotated[DecimalSeparator | None, describe_option("The decimal mark, needed to read 1.234")] = (
        None
    )

    examples = (({"band": 10}, "37"), ({"date": "year"}, "17/03/1985"), ({"prefix": 3}, "01310-100"))
    supports_foreign_keys = True

    @classmethod
    def get_inactive_options(cls, kinds: Collection[Kind], options: Mapping[str, Any]) -> set[str]:
        prerequisites = {"dates": "date", "decimal": "band"}
        return {"padded"} | {
            name for name, prerequisite in prerequisites.items() if not options.get(prerequisite)
        }

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        if self.band and not self.decimal:
            validate_unambiguous_numbers(values)

        def generalize(non_blank: pl.Series) -> pl.Series:
            if self.band:
                return _format_bands(
                    parse_numbers(non_blank, self.decimal if self.decimal and is_text(values.dtype) else "."),
                    self.band,
                )
            non_blank = strip_float_suffix(non_blank)
            if self.date:
                return (
                    context.config.dates.parse_dates(non_blank)
                    .dt.strftime(_DATE_FORMATS[self.date])
                    .fill_null("*")
                )
            non_blank = assign_kinds(non_blank, self.kinds)[0]
            return map_symbols(
                non_blank,
                lambda block: np.where(np.indices(block.shape)[0] < self.prefix, block, ASTERISK_SYMBOL),
            )

        return map_non_blank(as_text(values), generalize)

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        if [self.band, self.date, self.prefix].count(None) != 2:
            yield 'give exactly one of "band", "date" and "prefix"'


def _format_bands(numbers: pl.Series, width: float) -> pl.Series:
    """Return the band of each of `numbers`: `30-39` for an integer `width`, `0.5-1.0` for a fractional one."""
    steps = (numbers / width).round(9).floor()
    if width.is_integer():
        low = (steps * width).cast(pl.Int64, strict=False)
        high = low + int(width) - 1
    else:
        decimal_places = -int(Decimal(repr(width)).as_tuple().exponent)
        low, high = (((steps + step) * width).round(decimal_places).fill_nan(None) for step in (0, 1))
    return concat_strings(low.cast(pl.String), "-", high.cast(pl.String)).fill_null("*")

"""Date shifting that preserves the intervals between the dates of one person."""

from collections.abc import Collection, Iterator
from typing import Annotated

import numpy as np
import polars as pl

from veu.actions.action import ActionContext, DateParsingAction, describe_option
from veu.crypto.digest import sample_integers
from veu.kinds.surrogates import is_blank, scramble_malformed, strip_float_suffix
from veu.text.columns import scatter_values
from veu.text.normalization import to_canonical_key
from veu.text.typed import as_text, as_type, is_text


class Shift(DateParsingAction, frozen=True, kw_only=True):
    """Dates moved by one keyed number of days for each person, in every table, so that intervals survive."""

    person: Annotated[
        str, describe_option("The column that identifies the person", extra={"names": "column"})
    ]
    days: Annotated[
        int, describe_option("The maximum shift in days, in either direction", ge=1, le=36_500)
    ] = 365

    examples = (({"person": "id"}, "2024-03-17"), ({"person": "id", "days": 30}, "17/03/2024 14:05"))
    sql_types = ("text", "number", "temporal")
    supports_unique = True

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        person_ids = to_canonical_key(
            strip_float_suffix(as_text(context.get_column(self.person)))
        ).str.strip_chars_start("0")
        offsets = (
            sample_integers(context.config.hash_values("shift", person_ids)[:, 0], 0, 2 * self.days)
            - self.days
        )
        offsets = (offsets + (offsets >= 0)).astype("timedelta64[D]")
        if values.dtype.is_temporal():
            return context.config.dates.shift_dates(values, lambda dates, rows: dates + offsets[rows])

        text = as_text(values)
        trimmed = text.str.strip_chars()
        shifted = context.config.dates.shift_dates(
            strip_float_suffix(trimmed), lambda dates, rows: dates + offsets[rows]
        )
        is_malformed = np.asarray(shifted.is_null().to_numpy() & ~is_blank(trimmed))
        if is_malformed.any():
            shifted = scatter_values(
                shifted, is_malformed, scramble_malformed(text.filter(is_malformed), context.config)
            )
        return as_type(shifted.fill_null(text), values.dtype)

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        if self.person not in columns:
            yield f'"person" names the column "{self.person}", which this table does not have'
        if not (is_text(dtype) or dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Null)):
            yield f"a column of type {dtype} holds no dates to shift"

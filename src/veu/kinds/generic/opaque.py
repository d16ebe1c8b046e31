"""Kinds that no header or format identifies. Planning assigns them from a column's relation to people."""

import numpy as np
import polars as pl

from veu.kinds.codes import make_scrambling_generator
from veu.kinds.generic.birth_date import BIRTH_DATE
from veu.kinds.kind import Category, Kind, SurrogateConfig

_SECONDS_PER_DAY = 86_400
_MAX_UNIX_SECONDS = 5 * 10**9
"""A Unix time of greater magnitude is in milliseconds."""


def _shift_unix_times(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    """Shift the Unix times `values` by as many days as the same birth dates are shifted in other formats."""
    times = values.cast(pl.Int64).to_numpy()
    day_lengths = np.where(np.abs(times) > _MAX_UNIX_SECONDS, 1000, 1) * _SECONDS_PER_DAY
    # Rounding to the nearest day gives the local date for midnight in any time zone.
    days = (times + day_lengths // 2 - 1) // day_lengths
    assert BIRTH_DATE.replace
    shifted = BIRTH_DATE.replace(pl.Series(days).cast(pl.Date), config).cast(pl.Int64).to_numpy()
    return pl.Series(times + (shifted - days) * day_lengths).cast(pl.String)


OPAQUE_CODE = Kind(
    name="opaque_code",
    category=Category.PERSON_ID,
    label="identifying code",
    examples=("7Q2K-99413", "58112094", "k3J9xQ2mVb7LpZ4t"),
    replace=make_scrambling_generator("id"),
    reversible=True,
)

BIRTH_TIMESTAMP = Kind(
    name="birth_timestamp",
    category=Category.BIRTH_DATE,
    label="date of birth as a Unix time",
    examples=("353376000", "-86400000", "644544000000"),
    pattern=r"-?[0-9]{1,13}",
    replace=_shift_unix_times,
)

"""The day and the month of a birth, in columns of their own. The year column is kept, as an age is.

A surrogate day is never past the 28th, so it makes a real date with any month.
"""

import numpy as np
import polars as pl

from veu.crypto.digest import hash_integers, sample_integers
from veu.kinds.kind import Category, Kind, SurrogateConfig, SurrogateGenerator


def _make_generator(label: str, count: int) -> SurrogateGenerator:
    """Return a generator that maps each number to a different one from 1 to `count`, keeping zero padding."""

    def replace(values: pl.Series, config: SurrogateConfig) -> pl.Series:
        numbers = values.cast(pl.Int64).to_numpy()
        seeds = hash_integers(config.key.derive(f"digest/{label}"), numbers.astype(np.uint64))
        new = pl.Series((numbers + sample_integers(seeds, 0, count - 1)) % count + 1).cast(pl.String)
        return new.str.zfill(2).zip_with(values.str.starts_with("0"), new)

    return replace


BIRTH_DAY = Kind(
    name="birth_day",
    category=Category.BIRTH_DATE,
    label="day of birth",
    examples=("17", "03", "31", "8", "22"),
    pattern=r"0?[1-9]|[12]\d|3[01]",
    replace=_make_generator("birth_day", 28),
)

BIRTH_MONTH = Kind(
    name="birth_month",
    category=Category.BIRTH_DATE,
    label="month of birth",
    examples=("3", "09", "12", "1", "06"),
    headers="생월 출생월",
    pattern=r"0?[1-9]|1[0-2]",
    replace=_make_generator("birth_month", 12),
)

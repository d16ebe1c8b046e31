"""Dates of birth. They are shifted back, so that none follows the person's other dates."""

import numpy as np
import polars as pl

from veu.arrays import Dates, Indices
from veu.crypto.digest import hash_integers, sample_integers
from veu.kinds.kind import Category, Kind, SurrogateConfig
from veu.text.columns import SeriesTransform, scatter_values, to_bool_array

_MAX_SHIFT_DAYS = 180
_EPOCH_SERIAL = 25_569


def _replace_values(values: pl.Series, config: SurrogateConfig) -> pl.Series:
    def shift_back(dates: Dates, rows: Indices) -> Dates:
        seeds = hash_integers(config.key.derive("digest/birth_date"), dates.view(np.uint64))
        return np.asarray(dates - (1 + sample_integers(seeds, 0, _MAX_SHIFT_DAYS)).astype("timedelta64[D]"))

    def shift_uniquely(dates: Dates, rows: Indices) -> Dates:
        """Permute each 90-day period onto the preceding one, so that no two dates collide."""
        periods, days = np.divmod(dates.view(np.int64), _MAX_SHIFT_DAYS // 2)
        permutation = config.derive_permutation("birth_date", independent=config.independent)
        days = permutation.permute_integers(days, _MAX_SHIFT_DAYS // 2, periods)
        return np.asarray((periods - 1) * (_MAX_SHIFT_DAYS // 2) + days).view(dates.dtype)

    def shift_dates(dates: pl.Series) -> pl.Series:
        return config.dates.shift_dates(dates, shift_uniquely if config.unique else shift_back)

    new = shift_dates(values)
    if values.dtype == pl.String and new.has_nulls():
        unparsed = to_bool_array(new.is_null())
        new = scatter_values(
            new, unparsed, _shift_partial_dates(values.filter(unparsed), shift_dates, config)
        )
    return new


def _shift_partial_dates(
    values: pl.Series, shift_dates: SeriesTransform, config: SurrogateConfig
) -> pl.Series:
    """Shift values that are dates only in context: no year, a spreadsheet serial, or 050304 as a number."""
    days = values.str.extract("^[0-9]{5}$", 0).cast(pl.Int32) - _EPOCH_SERIAL
    serials = (shift_dates(days.cast(pl.Date)).cast(pl.Int32) + _EPOCH_SERIAL).cast(pl.String)
    candidates = [shift_dates(values + "/2000").str.head(-5), shift_dates("2000년 " + values).str.slice(6)]
    if config.dates.order == "ymd":
        candidates.append(shift_dates(values.str.zfill(6)))
    return pl.select(pl.coalesce(*candidates, serials)).to_series()


BIRTH_DATE = Kind(
    name="birth_date",
    category=Category.BIRTH_DATE,
    label="date of birth",
    examples=("1985-03-17", "17/03/1985", "1985년 3월 17일", "19850317", "17 de março de 1985"),
    headers="""
        birth birthdate birthday birth_dt bday dob born dateofbirth nascimento nasc nascto nasci dtnasc dtnas
        aniversario nacimiento 생년월일 생일 출생일 출생일자 생년 nasceu gbdat 주민앞 주민번호앞
        주민번호앞자리 주민앞자리 태어난 태어났나요
    """,
    # Births are also counted.
    ambiguous_headers="dn bd brdt bdate brth brthdy dtn 생년월 births nascimentos nascidos nacimientos 출생 출생아",
    replace=_replace_values,
)

"""Features of phone numbers."""

from typing import Self

import numpy as np
import polars as pl

from veu.actions.generate.features import ValueFeatures, count_characters, hash_values
from veu.arrays import Indices, Mask
from veu.kinds import SurrogateConfig
from veu.text.columns import fullmatch_pattern
from veu.text.ragged import RaggedArray


def to_national_number(values: pl.Series) -> pl.Series:
    """Return the digits of `values`, without a leading zero or the country code of Brazil or Korea."""
    digits = values.str.replace(r"^\(?\+ ?(?:55|82)", "").str.replace_all("[^0-9]", "")
    return digits.str.replace("^(?:55|82)([0-9]{10,11})$", "$1").str.strip_chars_start("0")


class PhoneFeatures(ValueFeatures):
    """Matches numbers by the prefix that `replace` preserves: all before the last seven digits, or a mobile's eight."""

    def __init__(self, values: pl.Series, style: SurrogateConfig) -> None:
        self._values, number = values, to_national_number(values)
        self.seeds = style.hash_values("generate", number)[:, 0]
        self.replaced_lengths = 7 + fullmatch_pattern(number, r"(?:10|\d\d9)\d{8}")
        self._subscriber = number.str.tail(pl.Series(self.replaced_lengths))
        is_plain = fullmatch_pattern(values, r"[-+.() \d]+") & (count_characters(number) >= 7)
        prefix = number.str.strip_suffix(self._subscriber)
        self.bucket_keys = [(hash_values(prefix) + self.replaced_lengths.astype(np.uint64)) * is_plain]

    def overlaps_original(self, rows: Indices, pool: Self, pool_indices: Indices) -> Mask:
        return (self._subscriber.gather(rows) == pool._subscriber.gather(pool_indices)).to_numpy()

    def format_surrogates(self, rows: Indices, pool: Self, pool_indices: Indices) -> pl.Series:
        old = RaggedArray.from_utf8(self._values.gather(rows))
        digits = RaggedArray(np.arange(len(old.items)), old.offsets).filter_items(old.items - ord("0") < 10)
        is_replaced = digits.positions >= (digits.lengths - self.replaced_lengths[rows])[digits.row_indices]
        items = old.items.copy()
        items[digits.items[is_replaced]] = RaggedArray.from_utf8(pool._subscriber.gather(pool_indices)).items
        return RaggedArray(items, old.offsets).to_series()

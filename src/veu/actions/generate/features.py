"""The features by which a value is matched to a surrogate. They are computed for the pool's values too."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Hashes, Indices, Integers, Mask
from veu.kinds import SurrogateConfig


class ValueFeatures(ABC):
    """The features of a column of values. `rows` index that column, and `pool_indices` index the pool."""

    seeds: Hashes
    """The keyed hash of each value, which is the same for all its representations."""
    bucket_keys: list[NDArray[np.integer]]
    """Bucket keys that a surrogate should have in common with its original, strictest first. 0 matches no bucket."""
    replaced_lengths: NDArray[np.number]
    """The number of each value's characters that the surrogate replaces."""

    @abstractmethod
    def __init__(self, values: pl.Series, style: SurrogateConfig) -> None: ...

    @abstractmethod
    def overlaps_original(self, rows: Indices, pool: Self, pool_indices: Indices) -> Mask:
        """Return a mask of the candidates at `pool_indices` that would preserve part of their original."""

    @abstractmethod
    def format_surrogates(self, rows: Indices, pool: Self, pool_indices: Indices) -> pl.Series:
        """Return the candidates at `pool_indices`, each in the format of its original."""


def hash_values(text: pl.Series) -> Hashes:
    """Return a hash of each value, or 0 for null. Hashes vary between Polars versions, so only compare them."""
    return np.where(text.is_null().to_numpy(), np.uint64(0), text.hash().to_numpy())


def count_characters(text: pl.Series) -> Integers:
    """Return the length of each value in characters, or 0 for null."""
    return text.str.len_chars().fill_null(0).to_numpy().astype(np.intp)

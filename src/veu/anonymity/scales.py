"""Generalization scales for a quasi-identifier: ranges, sets, or the levels of a hierarchy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from veu.arrays import Floats, Indices, Mask
from veu.text.columns import concat_strings

SUPPRESSED = "*"


@dataclass(frozen=True)
class Scale:
    """A column's distinct values as text. A value's code is its index in `values`."""

    values: pl.Series
    is_ordered: ClassVar[bool] = True
    """Whether a split must fall between adjacent codes."""

    @property
    def off_scale_mask(self) -> Mask:
        """A mask, by code, of the values that have no position on the scale, such as a blank among numbers."""
        return np.zeros(len(self.values), bool)

    def compute_loss(self, low: Indices, high: Indices, count: Indices) -> Floats:
        """Return each group's information loss per cell, from 0 to 1.

        `low` and `high` are the groups' extreme codes, and `count` their numbers of distinct codes.
        """
        raise NotImplementedError

    def compute_cost(self, low: Indices, high: Indices, count: Indices) -> Floats:
        """Return the cost that a split minimizes. By default it is the loss."""
        return self.compute_loss(low, high, count)

    def format_labels(self, codes: pl.Series) -> pl.Series:
        """Return each group's generalized value, given its `codes` as an ascending list of two or more."""
        raise NotImplementedError


@dataclass(frozen=True)
class SetScale(Scale):
    """Generalizes unordered values to sets, such as `{a, b}`."""

    is_ordered = False

    def compute_loss(self, low: Indices, high: Indices, count: Indices) -> Floats:
        return np.asarray((count - 1) / max(len(self.values) - 1, 1))

    def format_labels(self, codes: pl.Series) -> pl.Series:
        members = _join_members(self.values, codes)
        return concat_strings("{", members, "}").set(codes.list.len() == len(self.values), SUPPRESSED)


@dataclass(frozen=True)
class RangeScale(Scale):
    """Generalizes numbers or dates to ranges, such as `30~39`."""

    numbers: Floats
    """Ascending. Off-scale values take the median, where they extend a group's range least."""
    lower_labels: pl.Series
    upper_labels: pl.Series
    """Each number's text as the lower and as the upper bound of a range, or null for an off-scale value."""

    @property
    def off_scale_mask(self) -> Mask:
        return self.lower_labels.is_null().to_numpy()

    def compute_loss(self, low: Indices, high: Indices, count: Indices) -> Floats:
        fraction = (self.numbers[high] - self.numbers[low]) / (self.numbers[-1] - self.numbers[0] or 1)
        return np.asarray(fraction)

    def format_labels(self, codes: pl.Series) -> pl.Series:
        is_off_scale = pl.element().is_in(np.flatnonzero(self.off_scale_mask).tolist())
        off_scale, on_scale = codes.list.filter(is_off_scale), codes.list.filter(~is_off_scale)
        low, high = (
            self.lower_labels.gather(on_scale.list.first()),
            self.upper_labels.gather(on_scale.list.last()),
        )
        # A spreadsheet would parse 10-12 as a date, so the separator is a tilde.
        ranges = low.zip_with((low == high).fill_null(True), concat_strings(low, "~", high))
        members = pl.concat_str(
            _join_members(self.values, off_scale), ranges, separator=", ", ignore_nulls=True
        )
        return ranges.zip_with(
            off_scale.list.len() == 0, concat_strings("{", pl.select(members).to_series(), "}")
        )


@dataclass(frozen=True)
class HierarchyScale(Scale):
    """Generalizes values to their lowest common ancestor. `values` is sorted so that each branch is contiguous."""

    levels: Sequence[pl.Series]
    """Each value's label at each level, most specific first. Above the last level, a value is suppressed."""
    branches: Indices
    """Branch IDs by level and code. They ascend with the code."""

    def compute_loss(self, low: Indices, high: Indices, count: Indices) -> Floats:
        size = np.full(len(low), len(self.values))
        for branch in self.branches[::-1]:
            size = np.where(branch[low] == branch[high], np.bincount(branch)[branch[low]], size)
        return np.asarray((low != high) * (size - 1) / max(len(self.values) - 1, 1))

    def compute_cost(self, low: Indices, high: Indices, count: Indices) -> Floats:
        """Average the loss with the span of codes, to favour splits that approach a more specific branch."""
        return np.asarray((self.compute_loss(low, high, count) + (high - low) / len(self.values)) / 2)

    def format_labels(self, codes: pl.Series) -> pl.Series:
        low, high = codes.list.first().to_numpy(), codes.list.last().to_numpy()
        labels = pl.repeat(SUPPRESSED, len(codes), eager=True)
        for names, branch in zip(self.levels[::-1], self.branches[::-1], strict=True):
            labels = (
                names.gather(low).fill_null(labels).zip_with(pl.Series(branch[low] == branch[high]), labels)
            )
        return labels


def _join_members(values: pl.Series, codes: pl.Series) -> pl.Series:
    """Return the `values` of each list of `codes`, separated by commas, with `?` for an empty one."""
    names = values.fill_null("").replace("", "?").str.replace_all(", ", ",", literal=True)
    members = pl.element().replace_strict(np.arange(len(names)), names, return_dtype=pl.String)
    return codes.list.eval(members).list.join(", ")

"""Differentially private counts, sums, means and histograms by group, each with a confidence interval.

Two tables are adjacent if they differ by all the rows of one person. No cell value causes an error.
"""

import itertools
import math
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.arrays import Floats, Indices
from veu.dp.bounding import bound_contributions
from veu.dp.privacy import Bounds, Privacy
from veu.dp.sampler import GRID_STEPS, NoiseSampler, select_groups
from veu.errors import VeuError
from veu.text.columns import strip_whitespace, to_bool_array
from veu.text.normalization import to_canonical_key
from veu.text.numbers import DecimalSeparator, parse_numbers
from veu.text.typed import as_text

type Statistic = Literal["count", "sum", "mean", "histogram"]

ALPHA = 0.05
"""The probability that a confidence interval does not contain the true value."""
_MAX_RESULT_ROWS, _MAX_CONTRIBUTIONS = 1_000_000, 10_000


@dataclass(frozen=True)
class Query:
    """A private aggregate over the people identified by column `person`. Construction raises `VeuError` if invalid."""

    statistic: Statistic
    person: str
    privacy: Privacy
    column: str | None = None
    bounds: Bounds | None = None
    by: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)
    """Each grouping column with its declared values, or None to select the groups that pass a private threshold."""
    bins: int = 10
    rows_each: int = 1
    """The maximum number of rows that one person contributes to one group."""
    groups_each: int = 1
    decimal: DecimalSeparator = "."

    def __post_init__(self) -> None:
        if self.statistic == "count" and (self.column or self.bounds):
            raise VeuError("A count takes no column or bounds. To count by a column, group by it.")
        if self.statistic != "count" and not (self.column and self.bounds):
            raise VeuError(
                f"A {self.statistic} needs a column and its bounds, as in --column age --bounds 0,110."
            )
        if not (
            1 <= self.rows_each <= _MAX_CONTRIBUTIONS
            and 1 <= self.groups_each <= _MAX_CONTRIBUTIONS
            and self.bins >= 1
        ):
            raise VeuError(
                f"--rows-each and --groups-each must be from 1 to {_MAX_CONTRIBUTIONS:,}, and --bins at least 1 "
                f"(got {self.rows_each}, {self.groups_each} and {self.bins})."
            )
        if math.prod(len(values or "1") for values in self.by.values()) * self.bins > _MAX_RESULT_ROWS:
            raise VeuError(
                f"The query has over {_MAX_RESULT_ROWS:,} result rows. Declare fewer groups or bins."
            )
        if self.has_undeclared_groups and not self.statistic_privacy.delta:
            raise VeuError(
                "Selecting undeclared groups requires a delta, such as --delta 1e-7. Or declare them: --by uf=SP,RJ."
            )
        if conflicts := {"from", "to", "low", "high", self.statistic, "count"} & set(self.by):
            raise VeuError(
                f'The result already has a column "{conflicts.pop()}". Rename that column to group by it.'
            )
        self.statistic_privacy.split_evenly(2)  # Raises if epsilon is too small to split.

    @property
    def has_undeclared_groups(self) -> bool:
        return None in self.by.values()

    @property
    def statistic_privacy(self) -> Privacy:
        """The privacy parameters left for the statistic. Group selection, if needed, consumes half."""
        return self.privacy.split_evenly(1 + self.has_undeclared_groups)

    @property
    def delta_used(self) -> float:
        return self.statistic_privacy.delta_used + self.statistic_privacy.delta * self.has_undeclared_groups

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([self.person, *self.by, *filter(None, [self.column])]))


class QueryEvaluator:
    """The evaluation of one query. Batches may be prepared on any thread."""

    def __init__(self, query: Query) -> None:
        self._query, self._seed = query, secrets.randbits(64)

    def prepare_batch(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the contributing rows of `batch`, with person and group hashed, and its distinct undeclared group
        keys.
        """
        query = self._query
        person = normalize_person_ids(batch[query.person])
        value = (
            parse_numbers(batch[query.column], query.decimal)
            if query.column
            else pl.zeros(len(batch), eager=True)
        )
        keys = pl.DataFrame([strip_whitespace(as_text(batch[name])).fill_null("") for name in query.by])
        group = self.hash_groups(keys) if query.by else pl.zeros(len(batch), pl.UInt64, eager=True)
        contributes = to_bool_array(person.is_not_null()) & to_bool_array(value.is_not_null())
        for name, declared in query.by.items():
            contributes &= to_bool_array(keys[name].is_in(list(declared))) if declared else True
        rows = pl.DataFrame({"person": person.hash(self._seed), "group": group, "value": value}).filter(
            contributes
        )
        return rows, keys.filter(
            to_bool_array(group.is_first_distinct())
        ) if query.has_undeclared_groups else keys.clear()

    def hash_groups(self, keys: pl.DataFrame) -> pl.Series:
        return keys.hash_rows(self._seed)

    def compute_result(self, parts: Iterable[tuple[pl.DataFrame, pl.DataFrame]]) -> pl.DataFrame:
        """Bound and aggregate the prepared batches `parts`, and return the noisy result with confidence intervals."""
        query = self._query
        batches, keys = zip(*parts, strict=True)
        rows = bound_contributions(pl.concat(batches), query.rows_each, query.groups_each if query.by else 1)
        groups = self._select_groups(rows, pl.concat(keys))
        hashes = self.hash_groups(groups) if query.by else pl.Series([0], dtype=pl.UInt64)
        group_indices = rows["group"].replace_strict(
            hashes, np.arange(len(hashes)), default=-1, return_dtype=pl.Int64
        )
        is_released = group_indices.to_numpy() >= 0
        aggregator = _Aggregator(
            query, group_indices.to_numpy()[is_released], rows["value"].to_numpy()[is_released], len(hashes)
        )
        answers = getattr(aggregator, f"compute_{query.statistic}")()
        repeats = np.repeat(np.arange(len(hashes)), query.bins if query.statistic == "histogram" else 1)
        return pl.DataFrame([*(column.gather(repeats) for column in groups), *answers])

    def _select_groups(self, rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
        """Return the keys of the groups to release: all declared combinations, or those that pass the threshold."""
        query = self._query
        if not query.has_undeclared_groups:
            declared = itertools.product(*(dict.fromkeys(values or ()) for values in query.by.values()))
            return (
                pl.DataFrame(list(declared), dict.fromkeys(query.by, pl.String), orient="row")
                if query.by
                else keys
            )
        person_counts = (rows.unique(["person", "group"]) if query.rows_each > 1 else rows)[
            "group"
        ].value_counts()
        selected = select_groups(
            dict(enumerate(person_counts["count"])), query.statistic_privacy, query.groups_each
        )
        keys = keys.unique()
        return keys.filter(
            self.hash_groups(keys).is_in(person_counts["group"].gather(selected).implode())
        ).sort(keys.columns)


def normalize_person_ids(ids: pl.Series) -> pl.Series:
    """Return a canonical string for each of `ids`, or null if it is blank.

    012.345.678-90 and 1234567890 are the same person, who would otherwise contribute twice.
    """
    folded = to_canonical_key(as_text(ids).str.strip_suffix(".0"))
    return folded.str.strip_chars_start("0").set(folded == "", None)


@dataclass(frozen=True)
class _Aggregator:
    """Bounded rows by group index. Each `compute_<statistic>` method returns the result columns of that statistic."""

    query: Query
    groups: Indices
    values: Floats
    size: int

    def compute_count(self) -> list[pl.Series]:
        return _build_interval_columns(
            "count",
            *self._compute_noisy_counts(self.groups, self.size, self.query.statistic_privacy, ALPHA),
            minimum=0,
        )

    def compute_histogram(self) -> list[pl.Series]:
        bins, bounds = self.query.bins, self._bounds
        edges = np.linspace(bounds.low, bounds.high, bins + 1).round(12)
        cells = self.groups * bins + edges[1:-1].searchsorted(self.values, side="right")
        counts = self._compute_noisy_counts(cells, self.size * bins, self.query.statistic_privacy, ALPHA)
        edge_columns = (
            pl.Series("from", np.tile(edges[:-1], self.size)),
            pl.Series("to", np.tile(edges[1:], self.size)),
        )
        return [*edge_columns, *_build_interval_columns("count", *counts, minimum=0)]

    def compute_sum(self) -> list[pl.Series]:
        return _build_interval_columns(
            "sum", *self._compute_noisy_sums(0, self.query.statistic_privacy, ALPHA)
        )

    def compute_mean(self) -> list[pl.Series]:
        """Divide a sum centred on the bounds' midpoint by a count. Each gets half of the privacy cost and of alpha."""
        bounds, half = self._bounds, self.query.statistic_privacy.split_evenly(2)
        midpoint = bounds.low + bounds.width / 2
        total, total_margin = self._compute_noisy_sums(midpoint, half, ALPHA / 2)
        count, count_margin = self._compute_noisy_counts(self.groups, self.size, half, ALPHA / 2)
        corners = [
            (total + a * total_margin) / np.maximum(count + b * count_margin, 1)
            for a in (-1, 1)
            for b in (-1, 1)
        ]
        columns = {
            "mean": total / np.maximum(count, 1),
            "low": np.min(corners, 0),
            "high": np.max(corners, 0),
        }
        return [
            pl.Series(name, (midpoint + offsets).clip(bounds.low, bounds.high))
            for name, offsets in columns.items()
        ]

    def _compute_noisy_counts(
        self, cells: Indices, size: int, privacy: Privacy, alpha: float
    ) -> tuple[Indices, int]:
        """Return the noisy row count of each of `size` cells, and the margin of error at significance `alpha`."""
        sampler = self._create_sampler(privacy, 1)
        return sampler.add_noise(np.bincount(cells, minlength=size)), sampler.compute_margin(alpha)

    def _compute_noisy_sums(self, origin: float, privacy: Privacy, alpha: float) -> tuple[Floats, float]:
        """Return each group's noisy sum of clamped values minus `origin`, and the margin of error at `alpha`."""
        bounds = self._bounds
        unit = max(abs(bounds.low - origin), abs(bounds.high - origin)) / GRID_STEPS
        steps = np.rint((self.values.clip(bounds.low, bounds.high) - origin) / unit).clip(
            -GRID_STEPS, GRID_STEPS
        )
        totals, sampler = np.zeros(self.size, np.int64), self._create_sampler(privacy, GRID_STEPS)
        np.add.at(totals, self.groups, steps.astype(np.int64))
        return sampler.add_noise(totals) * unit, sampler.compute_margin(alpha) * unit

    def _create_sampler(self, privacy: Privacy, sensitivity: int) -> NoiseSampler:
        return NoiseSampler(
            privacy, sensitivity * self.query.rows_each, self.query.groups_each if self.query.by else 1
        )

    @property
    def _bounds(self) -> Bounds:
        assert self.query.bounds
        return self.query.bounds


def _build_interval_columns(
    name: str, noisy: NDArray[np.number], margin: float, minimum: int | None = None
) -> list[pl.Series]:
    """Return the columns `name`, `low` and `high`, clipped below at `minimum` if it is given."""
    columns = {name: noisy, "low": noisy - margin, "high": noisy + margin}
    return [
        pl.Series(label, values).clip(minimum) if minimum is not None else pl.Series(label, values)
        for label, values in columns.items()
    ]

"""Recursively split people into groups of at least k, always by the split with the lowest information loss.

This is Mondrian (LeFevre, DeWitt and Ramakrishnan, 2006), choosing among several splits instead of the median of
the widest column. All groups of one round are split at once, so no step loops over groups or people.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from veu.anonymity.scales import Scale
from veu.arrays import Floats, Indices, Integers, Mask

MAX_QUASI_IDENTIFIERS = 32
"""Each column offers two splits, and a point's side of each split is one bit of a 64-bit word."""
_CACHED_POINTS = 1 << 16


@dataclass(frozen=True)
class WeightedPoints:
    """The people to partition. Those who must stay in one group form one point, weighted by their count."""

    weights: Floats
    codes: Indices
    """Codes by column and point: first the quasi-identifiers, then the columns that must be diverse in a group."""

    def select_points(self, mask: Mask) -> WeightedPoints:
        """Return the points where `mask` is true."""
        return WeightedPoints(self.weights[mask], self.codes[:, mask])


@dataclass(frozen=True)
class PartitionConstraints:
    """The scales of the quasi-identifiers, and the k and l that every group must satisfy."""

    scales: Sequence[Scale]
    k: int
    min_distinct_counts: Sequence[int] = ()
    """The minimum number of distinct values per group, for each column after the quasi-identifiers."""

    def is_satisfied_by(self, points: WeightedPoints) -> bool:
        """Return whether `points`, as one group, satisfy the constraints."""
        diverse = zip(points.codes[len(self.scales) :], self.min_distinct_counts, strict=True)
        return float(points.weights.sum()) >= self.k and all(
            len(np.unique(codes)) >= min_distinct for codes, min_distinct in diverse
        )


def partition_points(points: WeightedPoints, constraints: PartitionConstraints) -> Indices:
    """Return a group ID for each of `points`, which as a whole must satisfy `constraints`."""
    class_ids = factorize_columns(points.codes)
    merged = WeightedPoints(
        np.bincount(class_ids, points.weights), points.codes[:, _find_first_indices(class_ids)]
    )
    groups = _split_recursively(merged, constraints)[class_ids]
    return _isolate_outliers(points, groups, constraints)


def _split_recursively(points: WeightedPoints, constraints: PartitionConstraints) -> Indices:
    """Split `points` until no group can be split, and return each point's group ID."""
    groups, group_offset = np.zeros(len(points.weights), np.intp), 0
    pending = [_SplitRound.from_points(points)]
    while pending:
        current = pending.pop()
        is_split, sides = current.find_best_splits(constraints)
        done = ~is_split[current.groups]
        groups[current.point_indices[done]] = group_offset + current.groups[done]
        group_offset += len(is_split)
        # Rounds that fit in the processor's cache run several times faster.
        is_large = len(done) > _CACHED_POINTS
        parts = [~done & sides, ~done & ~sides] if is_large else [~done]
        pending += [current.advance_round(part, sides) for part in parts if part.any()]
    return factorize_columns(groups[None])


@dataclass(frozen=True)
class _ValueRuns:
    """For one column, the runs of points that have the same group and code."""

    order: Indices
    starts: Indices
    codes: Indices
    groups: Indices
    bounds: Indices
    """The index of each group's first run, followed by the run count."""

    @classmethod
    def from_codes(cls, codes: Indices, order: Indices, groups: Indices) -> _ValueRuns:
        """Return the runs of `codes`, where `order` sorts the points by group and code."""
        codes, groups = codes[order], groups[order]
        starts = np.flatnonzero(np.append(True, (codes[1:] != codes[:-1]) | (groups[1:] != groups[:-1])))
        groups = groups[starts]
        return cls(order, starts, codes[starts], groups, groups.searchsorted(np.arange(groups[-1] + 2)))

    def generate_splits(self, scale: Scale, weights: Floats, k: int) -> Iterator[tuple[Mask, Floats]]:
        """Yield the lowest-loss split and the most balanced one, as the points' sides and the groups' left weights."""
        weights, codes, indices = (
            np.add.reduceat(weights[self.order], self.starts),
            self.codes,
            np.arange(len(self.codes)),
        )
        if not scale.is_ordered:  # The most frequent values go to the left.
            indices = np.lexsort((-weights, self.groups))
            weights, codes = weights[indices], np.arange(len(codes))
        first, last = self.bounds[:-1][self.groups], self.bounds[1:][self.groups] - 1
        cumulative, positions = np.cumsum(weights), np.arange(len(codes))
        left, right = cumulative - (cumulative - weights)[first], cumulative[last] - cumulative
        after = np.minimum(positions + 1, last)
        loss = left * scale.compute_cost(codes[first], codes, positions - first + 1)
        loss += right * scale.compute_cost(codes[after], codes[last], last - positions)
        for cost in (loss, np.abs(left - right)):
            cost = np.where((left >= k) & (right >= k), cost, np.inf)
            min_cost = np.minimum.reduceat(cost, self.bounds[:-1])
            best = np.minimum.reduceat(
                np.where(cost == min_cost[self.groups], positions, len(positions)), self.bounds[:-1]
            )
            is_right = np.empty(len(positions), bool)
            is_right[indices] = positions > best[self.groups]
            yield (
                np.repeat(is_right, np.diff(self.starts, append=len(self.order))),
                np.where(min_cost < np.inf, left[best], 0),
            )

    def summarize_splits(
        self, sides: Integers, splits: Sequence[int]
    ) -> Iterator[tuple[int, int, Indices, Indices, Indices]]:
        """Yield, for each of `splits` and each side, every group's lowest code, highest code and distinct count."""
        sides = sides[self.order]
        present = (~np.bitwise_and.reduceat(sides, self.starts), np.bitwise_or.reduceat(sides, self.starts))
        for split in splits:
            for side, bits in enumerate(present):
                runs = np.flatnonzero((bits & sides.dtype.type(1 << split)) != 0)
                bounds = runs.searchsorted(self.bounds)
                low, high = (
                    self.codes[runs.take(edges, mode="clip")] for edges in (bounds[:-1], bounds[1:] - 1)
                )
                yield split, side, low, high, np.diff(bounds)


@dataclass(frozen=True)
class _SplitRound:
    """The points of the groups that may still be split."""

    points: WeightedPoints
    point_indices: Indices
    """The indices of these points among all points."""
    groups: Indices
    orders: Sequence[Indices]
    """For each column, the point indices sorted by group and code."""

    @classmethod
    def from_points(cls, points: WeightedPoints) -> _SplitRound:
        """Return the first round, with all `points` in one group."""
        count = len(points.weights)
        return cls(
            points,
            np.arange(count),
            np.zeros(count, np.intp),
            [np.argsort(codes, stable=True) for codes in points.codes],
        )

    def find_best_splits(self, constraints: PartitionConstraints) -> tuple[Mask, Mask]:
        """Return a mask of the groups that can be split, and a mask of the points on the right side."""
        weights, scales = self.points.weights, constraints.scales
        columns = [
            _ValueRuns.from_codes(codes, order, self.groups)
            for codes, order in zip(self.points.codes, self.orders, strict=True)
        ]
        sides = np.zeros(len(weights), np.min_scalar_type(4 ** len(scales) - 1))
        left_weights: list[Floats] = []
        for runs, scale in zip(columns, scales, strict=False):
            for is_right, left in runs.generate_splits(scale, weights, constraints.k):
                sides[runs.order] |= is_right * sides.dtype.type(1 << len(left_weights))
                left_weights.append(left)
        sizes = np.stack([left_weights, np.bincount(self.groups, weights) - left_weights], axis=1)
        losses = np.where(sizes[:, 0] > 0, 0, np.inf)
        feasible = np.flatnonzero(sizes[:, 0].any(axis=1)).tolist()
        for runs, scale in zip(columns, scales, strict=False):
            for split, side, *extremes in runs.summarize_splits(sides, feasible):
                losses[split] += sizes[split, side] * scale.compute_cost(*extremes)
        for runs, min_distinct in zip(columns[len(scales) :], constraints.min_distinct_counts, strict=True):
            for split, _, _, _, count in runs.summarize_splits(sides, feasible):
                losses[split, count < min_distinct] = np.inf
        best = losses.argmin(axis=0).astype(sides.dtype)
        return losses.min(axis=0) < np.inf, (sides >> best[self.groups] & 1).astype(bool)

    def advance_round(self, mask: Mask, sides: Mask) -> _SplitRound:
        """Return the next round, of the points in `mask`.

        Left sides precede right sides, which keeps `orders` sorted.
        """
        groups = (self.groups + sides * (self.groups.max() + 1))[mask]
        indices, left, right = np.cumsum(mask) - 1, mask & ~sides, mask & sides
        return _SplitRound(
            self.points.select_points(mask),
            self.point_indices[mask],
            (np.cumsum(np.bincount(groups) > 0) - 1)[groups],
            [indices[np.concatenate([order[left[order]], order[right[order]]])] for order in self.orders],
        )


def _isolate_outliers(points: WeightedPoints, groups: Indices, constraints: PartitionConstraints) -> Indices:
    """Split each group's outliers from its majority, along with only as many majority points as k requires.

    Return the new group IDs.
    """
    rows = pl.DataFrame(
        {
            "group": groups,
            "class_id": factorize_columns(points.codes[: len(constraints.scales)]),
            "weight": points.weights,
        }
    )
    weight = pl.col("weight")
    is_outlier = pl.col("class_id") != pl.col("class_id").get(pl.col("class_weight").arg_max()).over("group")
    outlier_weight = (weight * pl.col("is_outlier")).sum().over("group")
    preceding_majority_weight = (weight * ~pl.col("is_outlier")).cum_sum().over("group") - weight
    rows = rows.with_columns(class_weight=weight.sum().over("group", "class_id")).with_columns(
        is_outlier=is_outlier
    )
    is_isolated = (
        rows.select(
            pl.col("is_outlier")
            | ((outlier_weight > 0) & (outlier_weight + preceding_majority_weight < constraints.k))
        )
        .to_series()
        .to_numpy()
    )
    halves, count = 2 * groups + is_isolated, 2 * (groups.max() + 1)
    is_satisfied = np.bincount(halves, points.weights, count) >= constraints.k
    for codes, min_distinct in zip(
        points.codes[len(constraints.scales) :], constraints.min_distinct_counts, strict=True
    ):
        is_satisfied &= (
            np.bincount(
                halves[_find_first_indices(factorize_columns(np.stack([halves, codes])))], minlength=count
            )
            >= min_distinct
        )
    return factorize_columns(
        np.where((is_satisfied[::2] & is_satisfied[1::2])[groups], halves, 2 * groups)[None]
    )


def factorize_columns(columns: Integers) -> Indices:
    """Return consecutive IDs from 0, equal for the points that are equal in all `columns`."""
    ids = np.zeros(columns.shape[1], np.int64)
    for codes in columns:
        if int(ids.max()) * (size := int(codes.max()) + 1) >= 2**62:
            ids = np.unique(ids, return_inverse=True)[1]
        ids = ids * size + codes
    return np.unique(ids, return_inverse=True)[1]


def _find_first_indices(ids: Indices) -> Indices:
    """Return the index of the first occurrence of each distinct element of `ids`."""
    return np.unique(ids, return_index=True)[1]

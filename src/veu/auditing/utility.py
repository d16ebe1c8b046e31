"""Measure how well a copy preserves its original's distributions, null rates, correlations and join sizes."""

from itertools import combinations

import numpy as np
import polars as pl

from veu.arrays import Floats, Indices
from veu.auditing.columns import ColumnDigest, TableDigest
from veu.auditing.records import ColumnUtility, Correlation, JoinSize, UtilityMetrics
from veu.kinds import Category

_DISTRIBUTION_PRESERVING = (Category.BIRTH_DATE, Category.COORDINATE)
_MAX_ROWS, _MAX_COLUMNS, _MAX_LEVELS = 50_000, 30, 60
_BIN_COUNT = 10
_MAX_REPORTED, _MIN_REPORTED_MAGNITUDE = 5, 0.05


def measure_utility(copy: TableDigest, original: TableDigest, joins: tuple[JoinSize, ...]) -> UtilityMetrics:
    """Compare the columns and correlations of `copy` with those of `original`, and attach `joins`."""
    columns = tuple(_compare_column(copy.columns.get(name), old) for name, old in original.columns.items())
    comparable = {column.column for column in columns if column.distance is not None}
    return UtilityMetrics(
        original.row_count, columns, _compare_correlations(copy, original, comparable), joins
    )


def compute_join_size(child: ColumnDigest, parent: ColumnDigest) -> int:
    """Return the row count of the inner join of `child` and `parent`."""
    return int((child.counts[1] * parent.count_codes(child.counts[0])).sum())


def _compare_column(new: ColumnDigest | None, old: ColumnDigest) -> ColumnUtility:
    if new is None:
        return ColumnUtility(old.name, "dropped", None, _compute_null_rate(old), 1.0)
    nulls = _compute_null_rate(old), _compute_null_rate(new)
    if new.has_same_values(old):
        return ColumnUtility(old.name, "same", 0.0, *nulls)
    kind = old.rule.kinds[0]
    if not new.non_blank_count:
        return ColumnUtility(old.name, "dropped", None, *nulls)
    is_comparable = old.non_blank_count and (
        not kind.is_personal or kind.category in _DISTRIBUTION_PRESERVING
    )
    distance = _compute_distance(new.with_sampled_members, old) if is_comparable else None
    if new.is_generalized:
        return ColumnUtility(old.name, "generalised", distance, *nulls)
    return ColumnUtility(old.name, "replaced" if kind.is_personal else "changed", distance, *nulls)


def _compute_null_rate(column: ColumnDigest) -> float:
    return 1 - column.non_blank_count / column.cells.height if column.cells.height else 0.0


def _compute_distance(new: ColumnDigest, old: ColumnDigest) -> float:
    """Return the Kolmogorov-Smirnov distance for numeric columns, and otherwise the total variation distance."""
    if _has_numbers(new) and _has_numbers(old):
        first, second = (np.sort(column.cells["number"].drop_nulls().to_numpy()) for column in (new, old))
        points = np.unique(np.concatenate([first, second]))
        cdfs = [numbers.searchsorted(points, side="right") / len(numbers) for numbers in (first, second)]
        return float(np.abs(cdfs[0] - cdfs[1]).max())
    overlap = np.minimum(
        new.counts[1] / new.non_blank_count, old.count_codes(new.counts[0]) / old.non_blank_count
    )
    return max(0.0, 1 - float(overlap.sum()))


def _has_numbers(column: ColumnDigest) -> bool:
    return "number" in column.cells.columns and 2 * column.cells["number"].count() > column.non_blank_count


def _compare_correlations(
    copy: TableDigest, original: TableDigest, comparable: set[str]
) -> tuple[Correlation, ...]:
    """Return the strongest and the most changed correlations among the `comparable` columns."""
    after, before = copy.get_flat_columns(), original.get_flat_columns()
    names = [
        name for name, old in before.items() if name in comparable and name in after and _is_correlatable(old)
    ]
    names = names[:_MAX_COLUMNS]
    ordered = {name for name in names if _has_numbers(before[name]) and _has_numbers(after[name])}
    old, new = (
        {name: _compute_ranks(side[name].with_sampled_members, name in ordered) for name in names}
        for side in (before, after)
    )
    correlations = []
    for first, second in combinations(names, 2):
        measure = _compute_spearman if {first, second} <= ordered else _compute_cramers_v
        coefficients = [measure(side[first], side[second]) for side in (old, new)]
        correlations.append(
            Correlation(
                first, second, "spearman" if measure is _compute_spearman else "cramer", *coefficients
            )
        )
    strongest = sorted(correlations, key=lambda pair: -abs(pair.before))[:_MAX_REPORTED]
    most_changed = sorted(correlations, key=lambda pair: -abs(pair.before - pair.after))[:_MAX_REPORTED]
    notable = [pair for pair in strongest if abs(pair.before) >= _MIN_REPORTED_MAGNITUDE]
    notable += [pair for pair in most_changed if abs(pair.before - pair.after) >= _MIN_REPORTED_MAGNITUDE]
    return tuple(dict.fromkeys(notable))


def _is_correlatable(column: ColumnDigest) -> bool:
    """Return whether `column` can have a meaningful correlation, unlike constants, serial numbers and free text."""
    levels = len(column.counts[0])
    if not _has_numbers(column):
        return 1 < levels <= min(_MAX_LEVELS, column.non_blank_count / 2)
    numbers = column.cells["number"].drop_nulls().to_numpy()
    return levels > 1 and not (levels == column.non_blank_count and (np.ptp(numbers) < 2 * levels))


def _compute_ranks(column: ColumnDigest, is_ordered: bool) -> tuple[Floats, Indices]:
    """Return the rank (NaN for null) and the small integer level of evenly sampled rows."""
    cells = column.cells.gather_every(column.cells.height // _MAX_ROWS + 1)
    ranks = cells["number" if is_ordered else "code"].rank().to_numpy().astype(float)
    levels = cells["code"].rank("dense").to_numpy().astype(np.intp) - 1
    if levels.max(initial=0) > _MAX_LEVELS:
        bins = _BIN_COUNT if is_ordered else _MAX_LEVELS
        levels = np.nan_to_num(ranks * bins / (len(ranks) + 1), nan=bins).astype(np.intp)
    return ranks, levels


def _compute_spearman(first: tuple[Floats, Indices], second: tuple[Floats, Indices]) -> float:
    is_complete = ~np.isnan(first[0] + second[0])
    coefficient = pl.select(
        pl.corr(pl.Series(first[0][is_complete]), pl.Series(second[0][is_complete])).fill_nan(0)
    ).item()
    return round(coefficient or 0.0, 4)


def _compute_cramers_v(first: tuple[Floats, Indices], second: tuple[Floats, Indices]) -> float:
    width = _MAX_LEVELS + 1
    table = np.bincount(first[1] * width + second[1], minlength=width**2).reshape(width, width)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return 0.0
    phi_squared = (table**2 / np.outer(table.sum(axis=1), table.sum(axis=0))).sum() - 1
    # Subtract the expected value under independence, which is large in a small table.
    phi_squared -= (table.shape[0] - 1) * (table.shape[1] - 1) / (table.sum() - 1)
    return round(float(np.sqrt(max(phi_squared, 0) / (min(table.shape) - 1))), 4)

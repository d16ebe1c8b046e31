"""Turn independent pair odds into links, under the constraint that a record has at most one match."""

import numpy as np

from veu.arrays import Floats, Indices, Mask
from veu.linkage.jit import jit_kernel

LINK_THRESHOLD = 0.45
"""The minimum probability of a link. A pair raises the expected F1 if its probability exceeds half of that F1."""

MAX_LOG_ODDS = 25

_MIN_UNMATCHED_FRACTION = 0.05
_MAX_ITERATIONS = 25


def compute_match_probabilities(
    rows_a: Indices, rows_b: Indices, log_odds: Floats, record_counts: tuple[float, float], *, many: bool
) -> Floats:
    """Return each pair's match probability given its competing pairs, by belief propagation.

    `record_counts` holds the sizes of files A and B. With `many`, a record of B may match several records of A.
    """
    odds = np.exp(np.minimum(log_odds, MAX_LOG_ODDS, dtype=float))
    probability = odds / (1 + odds)
    available_b: Floats = np.ones(len(odds))
    for _ in range(_MAX_ITERATIONS):
        weights = odds / compute_unmatched_fraction(probability.sum(), record_counts, many=many)
        messages = weights * _compute_availability(rows_a, weights * available_b)
        if not many:
            available_b = _compute_availability(rows_b, messages)
        previous, probability = probability, messages * available_b / (1 + messages * available_b)
        if abs(probability - previous).sum() <= 1e-3 * probability.sum():
            break
    return np.asarray(probability)


def compute_unmatched_fraction(
    match_count: float, record_counts: tuple[float, float], *, many: bool
) -> float:
    """Return the fraction of all pairs whose records are both unmatched, given `match_count` expected matches.

    The odds are estimated against arbitrary pairs, but only unmatched records compete with a pair.
    """
    unmatched_a, unmatched_b = (
        max(1 - match_count / count, _MIN_UNMATCHED_FRACTION) for count in record_counts
    )
    return unmatched_a * (1 if many else unmatched_b)


def _compute_availability(rows: Indices, messages: Floats) -> Floats:
    """Return, for each pair, the probability that no other pair takes its record in `rows`."""
    return np.asarray(1 / (1 + np.maximum(np.bincount(rows, messages)[rows] - messages, 0)))


def select_best_pairs(rows_a: Indices, rows_b: Indices, probability: Floats, *, many: bool) -> Mask:
    """Return a mask of the pairs kept by greedy assignment in descending `probability`.

    Each record is used once, except that `many` allows records of B to be reused.
    """
    return _assign_greedily(rows_a, rows_b, np.argsort(-probability, kind="stable"), many)


@jit_kernel
def _assign_greedily(rows_a: Indices, rows_b: Indices, order: Indices, many: bool) -> Mask:
    kept = np.zeros(len(order), np.bool_)
    if len(order):
        used_a, used_b = np.zeros(rows_a.max() + 1, np.bool_), np.zeros(rows_b.max() + 1, np.bool_)
        for pair in order:
            if not used_a[rows_a[pair]] and (many or not used_b[rows_b[pair]]):
                kept[pair] = used_a[rows_a[pair]] = used_b[rows_b[pair]] = True
    return kept

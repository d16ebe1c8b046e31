"""Distinguish duplicates from similar non-matches within one file, where no decoys are available.

Scores are modelled as a mixture: non-matches decay exponentially, and duplicates form a mode above them.
"""

import numpy as np

from veu.arrays import Floats
from veu.linkage.odds import compute_sigmoid

_MIN_DUPLICATE_MEAN_SCORE = 0.55
"""A mode with a lower mean score consists of household members, so only scores far above it count as duplicates."""

_SIMILAR_NON_MATCH_RATE = 0.002
"""The fraction of a file's records that may have a nearly identical non-match, however high its score."""


def compute_duplicate_log_odds(scores: Floats, points: Floats | None = None) -> Floats:
    """Fit the mixture to `scores`, those of records against their best matches, and return log odds of a duplicate.

    The log odds are evaluated at `points`, which defaults to `scores`.
    """
    points = scores if points is None else points
    if not len(scores):
        return _compute_default_log_odds(points)
    floor = min(float(np.quantile(scores, 0.9)), 0.4)
    tail = scores[scores >= floor].astype(float)
    duplicate_fraction, scale, mode, width = 0.1, 0.05, 0.75, 0.15

    def compute_log_odds(values: Floats) -> Floats:
        # The duplicates' density is Gaussian below `mode`, and constant from there to a score of 1.
        log_density = -0.5 * (np.minimum(values - mode, 0) / width) ** 2 - np.log(1.25 * width + 1 - mode)
        return np.asarray(
            np.log(duplicate_fraction / (1 - duplicate_fraction))
            + log_density
            + (values - floor) / scale
            + np.log(scale)
        )

    for _ in range(40):  # Expectation-maximization, with pseudo-counts as the prior of each estimate.
        posterior = compute_sigmoid(compute_log_odds(tail))
        duplicate_fraction = float(posterior.sum() + 0.1) / (len(tail) + 1)
        scale = min(
            (((1 - posterior) * (tail - floor)).sum() + 10 * 0.06) / ((1 - posterior).sum() + 10), 0.075
        )
        mode = np.clip(((posterior * tail).sum() + 10 * 0.8) / (posterior.sum() + 10), 0.65, 0.9)
        below = posterior * (tail < mode)
        width = min(np.sqrt(((below * (tail - mode) ** 2).sum() + 10 * 0.12**2) / (below.sum() + 10)), 0.2)
    if (posterior * tail).sum() < _MIN_DUPLICATE_MEAN_SCORE * posterior.sum():
        return _compute_default_log_odds(points)
    return np.where(points >= floor, compute_log_odds(points), np.minimum(compute_log_odds(points), -10))


def _compute_default_log_odds(scores: Floats) -> Floats:
    """Return fixed linear log odds, for files in which no duplicate mode is found."""
    return np.asarray(30 * (scores - 0.65))


def compute_decoy_weights(scores: Floats, record_count: int) -> Floats:
    """Return the weight of each decoy with these `scores`. Probable duplicates are not non-matches, so weigh less."""
    posterior = compute_sigmoid(compute_duplicate_log_odds(scores))
    return np.asarray(
        1
        - posterior
        * np.maximum(0, 1 - (5 + _SIMILAR_NON_MATCH_RATE * record_count) / np.maximum(posterior.sum(), 1))
    )

"""Binomial significance tests for match counts."""

import math

SIGNIFICANCE_LEVEL = 0.002
"""A match count with a lower p-value than this is classified as a leak."""


def is_significant(count: int, trials: int, probability: float, alpha: float = SIGNIFICANCE_LEVEL) -> bool:
    """Return whether `count` or more successes in `trials` have a probability below `alpha`.

    The binomial tail is bounded by its first term, and a geometric series for the remaining terms.
    """
    trials = max(trials, count)
    if count <= trials * probability:
        return False
    if probability <= 0:
        return True
    log_combinations = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
    first_term = math.exp(
        log_combinations + count * math.log(probability) + (trials - count) * math.log1p(-probability)
    )
    return first_term / (1 - (trials - count) * probability / ((count + 1) * (1 - probability))) < alpha


def compute_upper_bound(fraction: float, trials: int) -> float:
    """Return a conservative upper bound on a probability, from the `fraction` of `trials` that succeeded."""
    trials = max(trials, 1)
    return min(1.0, 1.2 * fraction + 3 * math.sqrt(fraction / trials) + 6 / trials)

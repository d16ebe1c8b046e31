"""Estimate the odds that a pair is a match, without labelled data.

Some pairs are known non-matches: a record and its nearest neighbours in its own file, or a linked record and its other
neighbours. These *decoys*, as in target-decoy search, give the score distribution that coincidence, namesakes and
households produce in this data. Where cross-file pairs outnumber the decoys, the excess is matches, and its ratio to
the decoys is the odds. Files with no person in common have no excess, and get no links.
"""

from dataclasses import dataclass

import numpy as np

from veu.arrays import Floats
from veu.linkage.jit import limit_blas_threads

# The prior mean of each coefficient, which dominates only for very small files. The first four are for the
# pair features. The last two model relatives, whose records are more similar within a file than across files.
_PRIOR_MEAN = np.array([0.0, 28.0, 0.0, 0.0, -4.0, 20.0])
_PRIOR_STD = np.array([6.0, 5.0, 1.0, 1.0, 2.0, 5.0])
# The term for relatives discounts decoys, which is safe only once the files are known to overlap.
_CONSERVATIVE_PRIOR_STD = np.array([6.0, 5.0, 1.0, 1.0, 0.5, 5.0])
_MIN_COEFFICIENTS = np.array([-np.inf, 20.0, -np.inf, -np.inf, -np.inf, 12.0])  # Odds rise with the score.
_FEATURE_COUNT = 4

_MAX_DECOYS = 50_000


def build_features(scores: Floats, norms: Floats, other_norms: Floats) -> Floats:
    """Return the feature matrix of pairs with these `scores` and vector norms.

    Norms are relative to the median record: a high score is weaker evidence between sparse records.
    """
    left, right = np.log(norms), np.log(other_norms)
    return np.column_stack([np.ones_like(scores), scores - 0.5, 3 * (left + right), 3 * abs(left - right)])


def get_scores(pairs: Floats) -> Floats:
    """Return the scores from which the feature matrix `pairs` was built."""
    return pairs[:, 1] + 0.5


@dataclass(frozen=True)
class CalibrationSet:
    """The features of the nearest neighbours found across two files, and of decoys found by the same search."""

    cross_features: Floats
    decoys: Floats
    decoy_weights: Floats
    ratio: float
    """The number of cross-file pairs compared per pair compared in the search for decoys."""
    within_file: bool


def fit_odds(trials: list[CalibrationSet], *, overlapping: bool) -> Floats:
    """Return the coefficients whose dot product with a pair's features is its log odds.

    They best separate the cross-file pairs of `trials` from the decoys, given that their densities are in the ratio
    `ratio * (1 + odds)` to `1 + odds of relatives`. Unless `overlapping`, the prior on relatives is narrower.
    """
    if not trials:
        return _PRIOR_MEAN[:_FEATURE_COUNT]
    with limit_blas_threads():
        return _fit_coefficients(
            _build_examples(trials), _PRIOR_STD if overlapping else _CONSERVATIVE_PRIOR_STD
        )[:_FEATURE_COUNT]


def _fit_coefficients(examples: list[Floats], prior_std: Floats) -> Floats:
    """Return the maximum a posteriori coefficients for `examples`, under a Gaussian prior with `prior_std`."""
    pairs, is_cross_file, weights, offsets, within_file = examples
    prior_precision = prior_std**-2

    def compute_logits(coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        match, relative = pairs @ coefficients[:_FEATURE_COUNT], pairs[:, :2] @ coefficients[_FEATURE_COUNT:]
        return offsets + np.logaddexp(0, match) - within_file * np.logaddexp(0, relative), match, relative

    def compute_loss(coefficients: Floats) -> float:
        logits = compute_logits(coefficients)[0]
        cross_entropy = weights @ (np.logaddexp(0, logits) - is_cross_file * logits)
        return float(cross_entropy + prior_precision @ (coefficients - _PRIOR_MEAN) ** 2 / 2)

    coefficients, best_loss = _PRIOR_MEAN, compute_loss(_PRIOR_MEAN)
    for _ in range(50):  # Fisher scoring, halving each step until the loss decreases.
        probabilities, match, relative = map(compute_sigmoid, compute_logits(coefficients))
        jacobian = np.vstack([pairs.T * match, pairs.T[:2] * -relative * within_file])
        gradient = jacobian @ (weights * (is_cross_file - probabilities)) - prior_precision * (
            coefficients - _PRIOR_MEAN
        )
        information = (jacobian * (weights * probabilities * (1 - probabilities))) @ jacobian.T + np.diag(
            prior_precision
        )
        is_at_bound = (coefficients <= _MIN_COEFFICIENTS + 1e-9) & (gradient < 0)
        step = np.maximum(
            np.linalg.solve(information + np.diag(1e12 * is_at_bound), gradient),
            _MIN_COEFFICIENTS - coefficients,
        )
        while (new_loss := compute_loss(coefficients + step)) > best_loss and abs(step).max() > 1e-4:
            step /= 2
        coefficients = coefficients + step
        if best_loss - new_loss < 1e-2:
            break
        best_loss = new_loss
    return coefficients


def _build_examples(trials: list[CalibrationSet]) -> list[Floats]:
    """Return `trials` as columns of features, labels, weights, offsets and within-file flags.

    Only the highest scores are kept, because the many low ones would dominate the fit near the threshold.
    """
    parts = [
        (pairs, *np.broadcast_arrays(is_cross_file, weights, np.log(trial.ratio), trial.within_file))
        for trial in trials
        for pairs, is_cross_file, weights in (
            (trial.cross_features, 1, np.ones(len(trial.cross_features))),
            (trial.decoys, 0, trial.decoy_weights),
        )
    ]
    columns = [np.concatenate(column, dtype=float) for column in zip(*parts, strict=True)]
    scores, is_decoy = get_scores(columns[0]), columns[1] == 0
    kept_count = int(np.clip(is_decoy.sum() // 10, 200, _MAX_DECOYS))
    if is_decoy.sum() <= kept_count:
        return columns
    is_kept = scores >= np.sort(scores[is_decoy])[-kept_count]
    return [column[is_kept] for column in columns]


def compute_sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))

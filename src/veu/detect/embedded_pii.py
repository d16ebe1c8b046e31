"""Aggregate the recognizers' matches over sampled values."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from veu.arrays import Floats, Mask
from veu.kinds import Category, get_all_kinds
from veu.recognizers import Scope
from veu.recognizers.base import SCORE_CERTAIN, SCORE_POSSIBLE, SCORE_PROBABLE
from veu.recognizers.engine import list_matches

MIN_MEAN_SCORE = 0.1
"""The fraction of cells with a match, weighted by score, that false positives in ordinary text do not reach."""


def score_samples(samples: Sequence[Sequence[str]], min_score: float) -> Sequence[Floats]:
    """Return the highest score of each value in each of `samples`, or 0 if no match reaches `min_score`.

    All samples are searched in one call, whose fixed cost exceeds that of thousands of values.
    """
    values = [value for sample in samples for value in sample]
    matches, scores = _list_personal_matches(values, Scope.SCAN, min_score), np.zeros(len(values))
    np.maximum.at(scores, matches["index"].to_numpy(), matches["score"].to_numpy())
    return np.split(scores, np.cumsum([len(sample) for sample in samples], dtype=int))[:-1]


def contains_pii(values: Sequence[str]) -> Mask:
    """Return a mask of the `values` that certainly contain a person's name or an identifier."""
    return score_samples([values], SCORE_CERTAIN)[0] > 0


def find_personal_samples(samples: Sequence[Sequence[str]]) -> list[bool]:
    """Return whether each of `samples` has one certain match, or weaker ones in many values."""
    return [
        bool(scores.size and (scores.max() >= SCORE_CERTAIN or scores.mean() >= MIN_MEAN_SCORE))
        for scores in score_samples(samples, SCORE_POSSIBLE)
    ]


def is_whole_identifier(values: Sequence[str]) -> Mask:
    """Return a mask of the `values` that masking replaces entirely, even in a kept column."""
    matches = _list_personal_matches(values, Scope.KEPT, SCORE_PROBABLE)
    identifiers = set(matches.select("index", "text").rows())
    return np.array([item in identifiers for item in enumerate(values)], bool)


def _list_personal_matches(values: Sequence[str], scope: Scope, min_score: float) -> pl.DataFrame:
    """Return `list_matches` for `values`, without company identifiers."""
    matches = list_matches(pl.Series(values, dtype=pl.String), Category.OTHER, scope, min_score=min_score)
    company_kinds = [name for name, kind in get_all_kinds().items() if kind.category is Category.COMPANY_ID]
    return matches.filter(~pl.col("kind").is_in(company_kinds))

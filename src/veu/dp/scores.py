"""Differentially private similarity scores of linked pairs."""

from collections import Counter

import numpy as np

from veu.arrays import Floats, Indices, Mask
from veu.dp.privacy import Bounds, Privacy
from veu.dp.sampler import GRID_STEPS, NoiseSampler, add_bounded_noise

_SCORE_BOUNDS = Bounds(0, 1)


def select_pairs_within_cap(first: Indices, second: Indices, cap: int) -> Mask:
    """Return a mask of the pairs of `first` and `second`, taken in order, that puts no record in over `cap` pairs."""
    records = np.concatenate([first, second])
    if np.bincount(records).max(initial=0) <= cap:
        return np.ones(len(first), bool)
    pair_counts: Counter[int] = Counter()
    is_selected = np.zeros(len(first), bool)
    for index, pair in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
        if all(pair_counts[record] < cap for record in pair):
            pair_counts.update(pair)
            is_selected[index] = True
    return is_selected


def add_score_noise(scores: Floats, privacy: Privacy, cap: int) -> Floats:
    """Return `scores[pair, measure]` with noise. One record can move every measure of `cap` pairs from 0 to 1."""
    sampler = NoiseSampler(privacy, GRID_STEPS, cap * scores.shape[1])
    return add_bounded_noise(scores.ravel(), _SCORE_BOUNDS, sampler).reshape(scores.shape)

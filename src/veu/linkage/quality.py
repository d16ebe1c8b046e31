"""Evaluate a matching against ground-truth pairs."""

from dataclasses import dataclass

import numpy as np

from veu.linkage.matching import Matching, RecordPairs


@dataclass(frozen=True)
class Quality:
    """Accuracy and blocking metrics of a matching."""

    known_pairs: int
    right_links: int
    precision: float
    recall: float
    f1: float
    blocking_recall: float
    """The fraction of the known pairs that were among the scored candidates."""
    reduction: float
    """The fraction of all pairs that were never compared."""


def measure_quality(matching: Matching, known: RecordPairs, total_pair_count: int) -> Quality:
    """Return the metrics of `matching` against the distinct pairs `known`. A ratio with a denominator of 0 is 1."""
    link_count = len(matching.links)
    correct_count = int(np.isin(matching.links.codes, known.codes).sum())
    scored_count = int(np.isin(known.codes, matching.candidates.codes).sum())
    return Quality(
        len(known),
        correct_count,
        precision=correct_count / link_count if link_count else 1,
        recall=correct_count / len(known) if len(known) else 1,
        f1=2 * correct_count / (link_count + len(known)) if link_count + len(known) else 1,
        blocking_recall=scored_count / len(known) if len(known) else 1,
        reduction=max(0, 1 - matching.comparison_count / total_pair_count) if matching.blocked else 0,
    )

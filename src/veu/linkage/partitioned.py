"""The steps of distributed matching, for files too large for one machine.

The odds are fitted first, by searching for a sample of each file in all of the other. The records are then partitioned
into blocks by a few of their bits, in several passes, and each block yields its plausible pairs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veu.arrays import Floats, Indices
from veu.linkage import assignment, blocking
from veu.linkage.calibration import NeighbourSearch, compute_pair_features
from veu.linkage.duplicates import compute_duplicate_log_odds
from veu.linkage.matching import BLOCKING_NEIGHBOUR_COUNT, FIT_PASSES, MIN_LOG_ODDS, RecordPairs, has_overlap
from veu.linkage.odds import compute_sigmoid, fit_odds, get_scores
from veu.linkage.similarities import Filters
from veu.linkage.whitening import WhiteningTransform

# Matches that agree on _BIT_AGREEMENT of their bits share no block with probability _MISS_RATE.
_BIT_AGREEMENT, _MISS_RATE = 0.8, 0.01
_MIN_ROUNDS = 8


@dataclass(frozen=True)
class BlockingScheme:
    """The assignment of records to blocks."""

    keys: NDArray[np.uint64]
    """The bit positions for each partitioning pass."""
    depth: int
    """The number of those bits that select the block."""

    @classmethod
    def from_samples(cls, sample_a: Filters, sample_b: Filters, block_count: float) -> BlockingScheme:
        """Return a scheme with at least `block_count` blocks per pass, with bits chosen from the two samples."""
        depth = math.ceil(math.log2(block_count))
        pass_count = min(
            math.ceil(math.log(_MISS_RATE) / math.log(1 - _BIT_AGREEMENT**depth)), blocking.ROUNDS
        )
        return cls(blocking.choose_sort_keys(sample_a, sample_b, pass_count, seed=0), depth)

    def __len__(self) -> int:
        return len(self.keys) << self.depth

    def assign_blocks(self, filters: Filters) -> Indices:
        """Return a matrix of block numbers, with a row per filter and a column per pass."""
        return np.column_stack(
            [
                pass_index << self.depth | blocking.extract_leading_bits(filters, bits, self.depth)
                for pass_index, bits in enumerate(self.keys)
            ]
        )

    def find_neighbours(self, block: int, a: Filters, b: Filters, count: int) -> tuple[Indices, Indices]:
        """Return the candidate pairs within `block`. The blocking rounds are divided among the passes."""
        rounds = max(math.ceil(blocking.ROUNDS / len(self.keys)), _MIN_ROUNDS)
        return blocking.find_neighbours(a, b, count, rounds, seed=1 + block)


def fit_sampled_odds(
    searches: Sequence[NeighbourSearch], record_counts: tuple[int, int], *, many: bool
) -> tuple[Floats, float]:
    """Return the log-odds coefficients and the expected match count. `searches` are for A in B, then for B in A."""
    links, match_count = [RecordPairs(np.zeros(0, int), np.zeros(0, int))] * len(searches), 0.0
    for _ in range(FIT_PASSES):
        trials = [
            trial
            for search, known_links in zip(searches, links, strict=True)
            for trial in search.build_calibration_sets(known_links.rows_a, known_links.rows_b)
        ]
        coefficients = fit_odds(trials, overlapping=has_overlap(match_count, *record_counts))
        sample_fractions = [
            search.sampled_count / count for search, count in zip(searches, record_counts, strict=False)
        ]
        results = [
            _sample_links(search, coefficients, (search.sampled_count, fraction * target_count), many)
            for search, fraction, target_count in zip(
                searches, sample_fractions, record_counts[::-1], strict=False
            )
        ]
        links = [pairs for pairs, _ in results]
        match_count = sum(expected for _, expected in results) / sum(sample_fractions)
    return coefficients, match_count


def _sample_links(
    search: NeighbourSearch, coefficients: Floats, record_counts: tuple[float, float], many: bool
) -> tuple[RecordPairs, float]:
    """Return the links of the sampled queries of `search`, and their expected number of matches."""
    log_odds = search.cross_features @ coefficients
    pairs, log_odds = (
        RecordPairs(search.queries, search.targets)[log_odds > MIN_LOG_ODDS],
        log_odds[log_odds > MIN_LOG_ODDS],
    )
    probabilities = assignment.compute_match_probabilities(
        pairs.rows_a, pairs.rows_b, log_odds, record_counts, many=many
    )
    best = assignment.select_best_pairs(pairs.rows_a, pairs.rows_b, probabilities, many=many)
    return pairs[best & (probabilities >= assignment.LINK_THRESHOLD)], float(probabilities.sum())


def find_plausible_pairs(
    scheme: BlockingScheme,
    transform: WhiteningTransform,
    coefficients: Floats,
    block: int,
    a: Filters,
    b: Filters,
) -> tuple[RecordPairs, Floats]:
    """Return the pairs of `a` and `b` in `block` that exceed the minimum log odds, and their log odds."""
    pairs = RecordPairs.union(RecordPairs(*scheme.find_neighbours(block, a, b, BLOCKING_NEIGHBOUR_COUNT)))
    log_odds = (
        compute_pair_features(
            transform.whiten_filters(a), pairs.rows_a, transform.whiten_filters(b), pairs.rows_b
        )
        @ coefficients
    )
    return pairs[log_odds > MIN_LOG_ODDS], log_odds[log_odds > MIN_LOG_ODDS]


def compute_min_duplicate_score(neighbour_features: Floats) -> float:
    """Return the minimum score of a duplicate, given the features of a sample's nearest neighbours in its own file."""
    scores = np.linspace(0, 1, 1001)
    is_link = (
        compute_sigmoid(compute_duplicate_log_odds(get_scores(neighbour_features), scores))
        >= assignment.LINK_THRESHOLD
    )
    return float(scores[is_link].min(initial=np.inf))


def find_block_duplicates(
    scheme: BlockingScheme, transform: WhiteningTransform, min_score: float, block: int, filters: Filters
) -> RecordPairs:
    """Return the pairs of `filters` in `block` that score at least `min_score`."""
    pairs = RecordPairs.from_one_file(
        *scheme.find_neighbours(block, filters, filters, 2 * BLOCKING_NEIGHBOUR_COUNT)
    )
    vectors = transform.whiten_filters(filters)
    return pairs[vectors.compute_scores(pairs.rows_a, vectors, pairs.rows_b) >= min_score]

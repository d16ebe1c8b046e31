"""Match records from their filters alone: find candidates, score them, estimate their odds and assign links."""

from dataclasses import dataclass, replace

import numpy as np

from veu.arrays import Floats, Indices, Mask
from veu.linkage import assignment, blocking
from veu.linkage.calibration import NEIGHBOUR_COUNT, compute_pair_features, search_neighbours
from veu.linkage.duplicates import compute_duplicate_log_odds
from veu.linkage.neighbours import FilterIndex
from veu.linkage.odds import compute_sigmoid, fit_odds
from veu.linkage.similarities import Filters
from veu.linkage.whitening import whiten_files

MAX_EXHAUSTIVE_PAIRS = 10**10
"""Blocking is used above this number of pairs, which is 100,000 records in each file."""

BLOCKING_NEIGHBOUR_COUNT = 3
FIT_PASSES = 4
MIN_LOG_ODDS = -9  # Pairs with lower log odds cannot become links, even without competing pairs.
_NO_ROWS = np.zeros(0, np.int32)


@dataclass(frozen=True)
class RecordPairs:
    """Pairs of records, as parallel arrays of row indices into files A and B."""

    rows_a: Indices
    rows_b: Indices

    def __len__(self) -> int:
        return len(self.rows_a)

    def __getitem__(self, selection: Mask) -> RecordPairs:
        return RecordPairs(self.rows_a[selection], self.rows_b[selection])

    @property
    def codes(self) -> Indices:
        """Each pair packed into one 64-bit integer."""
        return np.asarray(self.rows_a.astype(np.int64) << 32 | self.rows_b)

    @staticmethod
    def union(*parts: RecordPairs) -> RecordPairs:
        """Return the distinct pairs of all `parts`, sorted."""
        codes = np.sort(np.concatenate([part.codes for part in parts]))
        codes = codes[np.diff(codes, prepend=-1) != 0]
        return RecordPairs((codes >> 32).astype(np.int32), codes.astype(np.int32))

    @staticmethod
    def from_one_file(rows: Indices, other_rows: Indices) -> RecordPairs:
        """Return the distinct unordered pairs of `rows` and `other_rows` within one file, without self-pairs."""
        return RecordPairs.union(
            RecordPairs(np.minimum(rows, other_rows), np.maximum(rows, other_rows))[rows != other_rows]
        )


@dataclass(frozen=True)
class Matching:
    """The result of matching two files, or one file with itself."""

    candidates: RecordPairs
    """Every pair that was scored."""
    best: RecordPairs
    """The candidates above the minimum log odds that have no more probable competing pair."""
    probabilities: Floats
    """The match probability of each pair in `best`."""
    expected_match_count: float
    """The sum of the match probabilities of all candidates."""
    comparison_count: int
    blocked: bool

    @property
    def is_link(self) -> Mask:
        return self.probabilities >= assignment.LINK_THRESHOLD

    @property
    def links(self) -> RecordPairs:
        return self.best[self.is_link]


_EMPTY_MATCHING = Matching(
    RecordPairs(_NO_ROWS, _NO_ROWS), RecordPairs(_NO_ROWS, _NO_ROWS), np.zeros(0), 0, 0, blocked=False
)


def match_filters(a: Filters, b: Filters, *, many: bool = False, block: bool | None = None) -> Matching:
    """Link the filters `a` and `b`, which must be in random order. Empty filters are ignored.

    With `many`, a record of `b` may match several of `a`. `block` forces blocking on or off; by default it depends on
    the number of pairs.
    """
    (a, kept_a), (b, kept_b) = _drop_empty_filters(a), _drop_empty_filters(b)
    if not len(a) or not len(b):
        return _EMPTY_MATCHING
    blocked = len(a) * len(b) > MAX_EXHAUSTIVE_PAIRS if block is None else block
    pair_lists = (
        [RecordPairs.union(RecordPairs(*blocking.find_neighbours(a, b, BLOCKING_NEIGHBOUR_COUNT)))]
        if blocked
        else []
    )

    left, right = whiten_files(a, b)
    # With `many`, A contains duplicates, so only B provides decoys.
    forward = search_neighbours(left, right, whole=not blocked)
    backward = None if many else search_neighbours(right, left, whole=not blocked)
    if not blocked:
        pair_lists = [RecordPairs(forward.queries, forward.targets)]
        pair_lists += [RecordPairs(backward.targets, backward.queries)] if backward else []
    candidates = RecordPairs.union(*pair_lists)
    features = compute_pair_features(left, candidates.rows_a, right, candidates.rows_b)

    result = _EMPTY_MATCHING
    for _ in range(FIT_PASSES):  # The links of one pass provide more decoys for the next.
        links = result.links
        trials = forward.build_calibration_sets(links.rows_a, links.rows_b)
        trials += backward.build_calibration_sets(links.rows_b, links.rows_a) if backward else []
        overlapping = has_overlap(len(links), len(a), len(b))
        log_odds = features @ fit_odds(trials, overlapping=overlapping).astype(features.dtype)
        pairs, log_odds = candidates[log_odds > MIN_LOG_ODDS], log_odds[log_odds > MIN_LOG_ODDS]
        probabilities = assignment.compute_match_probabilities(
            pairs.rows_a, pairs.rows_b, log_odds, (len(a), len(b)), many=many
        )
        best = assignment.select_best_pairs(pairs.rows_a, pairs.rows_b, probabilities, many=many)
        comparison_count = blocking.count_comparisons(len(a), len(b)) if blocked else len(a) * len(b)
        result = Matching(
            candidates,
            pairs[best],
            probabilities[best],
            float(probabilities.sum()),
            comparison_count,
            blocked,
        )
        if abs(len(result.links) - len(links)) <= len(links) // 200:
            break
    return _restore_row_indices(result, kept_a, kept_b)


def find_duplicates(filters: Filters, *, block: bool | None = None) -> Matching:
    """Return the duplicate pairs within `filters`, each pair once. `block` is as in `match_filters`."""
    filters, kept = _drop_empty_filters(filters)
    if (count := len(filters)) < 2:
        return _EMPTY_MATCHING
    blocked = count**2 > MAX_EXHAUSTIVE_PAIRS if block is None else block
    if blocked:
        rows, other_rows = blocking.find_neighbours(filters, filters, 2 * BLOCKING_NEIGHBOUR_COUNT)
    else:
        rows, other_rows = (
            FilterIndex(filters).find_nearest(filters, NEIGHBOUR_COUNT, np.arange(count)).to_pairs()
        )
    pairs = RecordPairs.from_one_file(rows, other_rows)
    (vectors,) = whiten_files(filters)
    log_odds = compute_duplicate_log_odds(vectors.compute_scores(pairs.rows_a, vectors, pairs.rows_b))
    probabilities = compute_sigmoid(log_odds[is_plausible := log_odds > MIN_LOG_ODDS])
    comparison_count = min(
        blocking.count_comparisons(count, count) if blocked else count**2, count * (count - 1) // 2
    )
    return _restore_row_indices(
        Matching(
            pairs, pairs[is_plausible], probabilities, float(probabilities.sum()), comparison_count, blocked
        ),
        kept,
        kept,
    )


def has_overlap(link_count: float, *record_counts: int) -> bool:
    """Return whether `link_count` is high enough to show that files of `record_counts` have people in common."""
    return link_count >= max(5, min(record_counts) / 100)


def _drop_empty_filters(filters: Filters) -> tuple[Filters, Indices]:
    """Return the non-empty `filters` and their row indices."""
    rows = np.flatnonzero(filters.any(axis=1)).astype(np.int32)
    return filters if len(rows) == len(filters) else filters[rows], rows


def _restore_row_indices(matching: Matching, rows_a: Indices, rows_b: Indices) -> Matching:
    """Return `matching` with its row indices mapped back to the complete files, which include empty filters."""
    candidates, best = (
        RecordPairs(rows_a[pairs.rows_a], rows_b[pairs.rows_b])
        for pairs in (matching.candidates, matching.best)
    )
    return replace(matching, candidates=candidates, best=best)

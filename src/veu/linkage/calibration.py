"""Search one file for the records of another, and for the decoys against which the results are calibrated."""

from dataclasses import dataclass

import numpy as np

from veu.arrays import Floats, Indices
from veu.linkage.duplicates import compute_decoy_weights
from veu.linkage.neighbours import FilterIndex
from veu.linkage.odds import CalibrationSet, build_features, get_scores
from veu.linkage.whitening import WhitenedFilters

NEIGHBOUR_COUNT = 16

_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 4000, 20_000
_SAMPLE_COMPARISONS = 3 * 10**9


def compute_pair_features(
    left: WhitenedFilters, rows: Indices, right: WhitenedFilters, other_rows: Indices
) -> Floats:
    """Return the feature matrix of the pairs of `rows` in `left` and `other_rows` in `right`."""
    norms = left.norms[rows] / left.median_norm, right.norms[other_rows] / left.median_norm
    return build_features(left.compute_scores(rows, right, other_rows), *norms)


@dataclass(frozen=True)
class NeighbourSearch:
    """The nearest targets of each query. Records are in random order, so the first queries are a uniform sample."""

    queries: Indices
    targets: Indices
    sampled_count: int
    cross_features: Floats
    """The features of the pairs whose query is in the sample. These pairs come first."""
    within_file_set: CalibrationSet | None

    def build_calibration_sets(
        self, linked_queries: Indices, linked_targets: Indices
    ) -> list[CalibrationSet]:
        """Return a set with decoys from the targets' own file, and one with the other neighbours of linked queries."""
        trials = [self.within_file_set] if self.within_file_set else []
        is_sampled = linked_queries < self.sampled_count
        if is_sampled.any():
            queries, targets = (
                self.queries[: len(self.cross_features)],
                self.targets[: len(self.cross_features)],
            )
            matched_targets = np.full(self.sampled_count, -1)
            matched_targets[linked_queries[is_sampled]] = linked_targets[is_sampled]
            decoys = self.cross_features[
                (matched_targets[queries] >= 0) & (matched_targets[queries] != targets)
            ]
            weights = compute_decoy_weights(get_scores(decoys), int(is_sampled.sum()))
            trials.append(
                CalibrationSet(
                    self.cross_features,
                    decoys,
                    weights,
                    self.sampled_count / is_sampled.sum(),
                    within_file=False,
                )
            )
        return trials


def search_neighbours(queries: WhitenedFilters, targets: WhitenedFilters, *, whole: bool) -> NeighbourSearch:
    """Compare a sample of `queries`, or all of them if `whole`, with all `targets`."""
    index, target_count = FilterIndex(targets.filters), len(targets.filters)
    max_sampled = choose_sample_size(target_count)
    rows, other_rows = index.find_nearest(
        queries.filters[: None if whole else max_sampled], NEIGHBOUR_COUNT
    ).to_pairs()
    sampled_count = min(max_sampled, len(queries.filters))
    cross_features = compute_pair_features(
        queries, rows[rows < sampled_count], targets, other_rows[rows < sampled_count]
    )
    if target_count == 1:
        return NeighbourSearch(rows, other_rows, sampled_count, cross_features, None)

    sampled_targets = np.arange(min(max_sampled, target_count))
    decoy_rows, decoy_other_rows = index.find_nearest(
        targets.filters[sampled_targets], NEIGHBOUR_COUNT, sampled_targets
    ).to_pairs()
    decoys = compute_pair_features(targets, decoy_rows, targets, decoy_other_rows)
    return NeighbourSearch(
        rows,
        other_rows,
        sampled_count,
        cross_features,
        build_within_file_set(cross_features, sampled_count, decoys, len(sampled_targets), target_count),
    )


def choose_sample_size(target_count: int) -> int:
    """Return the number of records of each file to compare with all `target_count` targets."""
    return int(np.clip(_SAMPLE_COMPARISONS // target_count, _MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE))


def build_within_file_set(
    cross_features: Floats, query_count: int, decoys: Floats, decoy_query_count: int, target_count: int
) -> CalibrationSet:
    """Return the set that contrasts `cross_features`, from queries of the other file, with within-file `decoys`."""
    ratio = query_count * target_count / (decoy_query_count * (target_count - 1))
    return CalibrationSet(
        cross_features,
        decoys,
        compute_decoy_weights(get_scores(decoys), decoy_query_count),
        ratio,
        within_file=True,
    )

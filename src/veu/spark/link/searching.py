"""Find the nearest neighbours of sampled records among all of one owner's records, to fit the match odds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Window
from pyspark.sql import functions as sql

from veu.arrays import Floats
from veu.linkage.calibration import (
    NEIGHBOUR_COUNT,
    NeighbourSearch,
    build_within_file_set,
    choose_sample_size,
    compute_pair_features,
)
from veu.linkage.neighbours import FilterIndex
from veu.linkage.whitening import WhiteningTransform
from veu.spark.executors import map_arrow_partitions
from veu.spark.link.encodings import DistributedEncodings, extract_filters

_FEATURE_COLUMNS = ("constant", "score", "length", "difference")


@dataclass(frozen=True)
class DistributedSearcher:
    """Runs nearest-neighbour searches, with about `block_records` target records per task."""

    whitening: WhiteningTransform
    block_records: int

    def search_across(self, queries: DistributedEncodings, targets: DistributedEncodings) -> NeighbourSearch:
        """Search `targets` for the sample of `queries`, like `search_neighbours` on one machine."""
        size = choose_sample_size(targets.record_count)
        query_filters, target_filters = queries.sample.filters[:size], targets.sample.filters[:size]
        candidates = self._find_nearest(query_filters, targets, len(target_filters))
        across, decoys = (
            candidates.filter(pl.col("query") >= len(target_filters)),
            candidates.filter(pl.col("query") < len(target_filters)),
        )
        rows, others = (
            across["query"].to_numpy() - len(target_filters),
            across["handle"].rank("dense").to_numpy(),
        )
        features = _extract_features(across)
        within = (
            build_within_file_set(
                features,
                len(query_filters),
                _extract_features(decoys),
                len(target_filters),
                targets.record_count,
            )
            if len(target_filters) > 1
            else None
        )
        return NeighbourSearch(rows, others.astype(np.int64), len(query_filters), features, within)

    def search_within(self, side: DistributedEncodings) -> Floats:
        """Return the features of the best matches of the sample of `side` among its own records."""
        return _extract_features(
            self._find_nearest(side.sample.filters[:0], side, choose_sample_size(side.record_count))
        )

    def _find_nearest(
        self, query_filters: NDArray[np.uint64], targets: DistributedEncodings, self_query_count: int
    ) -> pl.DataFrame:
        """Return the nearest `targets` of their own first `self_query_count` records, then of `query_filters`."""
        handles, filters = (
            targets.sample.handles[:self_query_count],
            targets.sample.filters[:self_query_count],
        )
        context = targets.records.sparkSession.sparkContext
        broadcast = context.broadcast(
            (self.whitening, pl.Series(handles), np.concatenate([filters, query_filters]))
        )

        def search_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            if partition := list(batches):
                yield from _search_partition(pa.Table.from_batches(partition), *broadcast.value).to_batches()

        schema = ", ".join(
            ["query long", "handle string", *(f"{name} float" for name in ("dice", *_FEATURE_COLUMNS))]
        )
        candidates = map_arrow_partitions(
            targets.records.repartition(math.ceil(targets.record_count / self.block_records)),
            search_batches,
            schema,
        )
        rank = sql.row_number().over(Window.partitionBy("query").orderBy(sql.desc("dice"), "handle"))
        best = pl.DataFrame(candidates.withColumn("rank", rank).where(f"rank <= {NEIGHBOUR_COUNT}").toArrow())
        broadcast.destroy()
        return best.sort("query", "rank")


def _search_partition(
    records: pa.Table, whitening: WhiteningTransform, own_handles: pl.Series, queries: NDArray[np.uint64]
) -> pa.Table:
    """Return the nearest `records` to each of `queries`, with Dice scores and features.

    The first queries have the handles `own_handles`, and never match themselves.
    """
    records = records.sort_by("handle")
    filters, handles = extract_filters(records), pl.Series(records["handle"])
    own_rows = np.full(len(queries), -1)
    own_rows[: len(own_handles)] = own_handles.replace_strict(handles, np.arange(len(handles)), default=-1)
    nearest = FilterIndex(filters).find_nearest(queries, NEIGHBOUR_COUNT, own_rows)
    rows, others = nearest.to_pairs()
    matched_rows, indices = np.unique(others, return_inverse=True)
    features = compute_pair_features(
        whitening.whiten_filters(queries), rows, whitening.whiten_filters(filters[matched_rows]), indices
    )
    columns = {
        "query": rows,
        "handle": records["handle"].take(others),
        "dice": nearest.dice[nearest.rows >= 0],
    }
    return pa.table(columns | dict(zip(_FEATURE_COLUMNS, features.astype(np.float32).T, strict=True)))


def _extract_features(candidates: pl.DataFrame) -> Floats:
    return candidates.select(_FEATURE_COLUMNS).to_numpy()

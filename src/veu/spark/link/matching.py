"""The matcher's step, which has access to neither the key nor the plaintext values."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as sql

from veu.arrays import Floats
from veu.errors import VeuError
from veu.linkage import assignment, partitioned
from veu.linkage.encodings import Encodings
from veu.linkage.matching import RecordPairs, find_duplicates, match_filters
from veu.linkage.whitening import WhiteningTransform
from veu.spark.executors import create_task, map_arrow_partitions
from veu.spark.link.encodings import DistributedEncodings, extract_filters
from veu.spark.link.searching import DistributedSearcher

_PAIRS = pa.schema({"handle_a": pa.string(), "handle_b": pa.string(), "log_odds": pa.float64()})
_HANDLE_COLUMNS = _PAIRS.names[:2]
_PROPAGATION_ROUNDS = 6  # Each round of belief propagation costs two shuffles.
_MIN_BLOCK_RECORDS = 100


def match(
    a: DataFrame | Encodings,
    b: DataFrame | Encodings,
    *,
    many_to_one: bool = False,
    block_records: int = 500_000,
) -> DataFrame:
    """Return `handle_a` and `handle_b` of each link between `a` and `b`, or of the duplicates if they are
    equal.

    Each task processes about `block_records` records. Encodings that fit in one block give exactly the links of
    `veu.link.match`. Raise `VeuError` if the encodings are invalid or incompatible.
    """
    if block_records < _MIN_BLOCK_RECORDS:
        raise VeuError(f"block_records must be at least {_MIN_BLOCK_RECORDS} (got {block_records}).")
    left = DistributedEncodings.from_encodings(a)
    right = left if b is a else DistributedEncodings.from_encodings(b)
    left.sample.validate_compatibility(right.sample)
    sides = [left] if left.sample.has_same_records(right.sample) else [left, right]
    records = sides[0].records.withColumn("side", sql.lit(0))
    if len(sides) == 2:
        records = records.union(right.records.withColumn("side", sql.lit(1)))

    block_count = sum(side.record_count for side in sides) / block_records
    if block_count <= 1 or not (left.record_count and right.record_count):
        single_block = records.withColumn("block", sql.lit(0))
        return _map_blocks(single_block, len(sides), partial(_match_locally, many_to_one)).select(
            _HANDLE_COLUMNS
        )

    whitening = WhiteningTransform.from_files(*(side.sample.filters for side in sides))
    scheme = partitioned.BlockingScheme.from_samples(left.sample.filters, right.sample.filters, block_count)
    searcher, blocked = DistributedSearcher(whitening, block_records), _assign_blocks(records, scheme)
    if len(sides) == 1:
        min_score = partitioned.compute_min_duplicate_score(searcher.search_within(left))
        return (
            _map_blocks(blocked, 1, partial(_find_duplicate_pairs, scheme, whitening, min_score))
            .select(_HANDLE_COLUMNS)
            .distinct()
        )

    searches = [
        searcher.search_across(left, right),
        *([] if many_to_one else [searcher.search_across(right, left)]),
    ]
    counts = left.record_count, right.record_count
    coefficients, match_count = partitioned.fit_sampled_odds(searches, counts, many=many_to_one)
    pairs = _map_blocks(
        blocked, 2, partial(partitioned.find_plausible_pairs, scheme, whitening, coefficients)
    )
    return _select_links(
        pairs, assignment.compute_unmatched_fraction(match_count, counts, many=many_to_one), many_to_one
    )


def _match_locally(many: bool, block: int, *files: NDArray[np.uint64]) -> tuple[RecordPairs, Floats]:
    links = (match_filters(*files, many=many) if len(files) == 2 else find_duplicates(*files)).links
    return links, np.zeros(len(links))


def _find_duplicate_pairs(
    scheme: partitioned.BlockingScheme,
    whitening: WhiteningTransform,
    min_score: float,
    block: int,
    filters: NDArray[np.uint64],
) -> tuple[RecordPairs, Floats]:
    pairs = partitioned.find_block_duplicates(scheme, whitening, min_score, block, filters)
    return pairs, np.zeros(len(pairs))


def _assign_blocks(records: DataFrame, scheme: partitioned.BlockingScheme) -> DataFrame:
    """Return one row for each of `records` and each block that `scheme` assigns it to."""

    def append_blocks(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            blocks = scheme.assign_blocks(extract_filters(batch))
            lists = pa.FixedSizeListArray.from_arrays(blocks.ravel(), blocks.shape[1])
            yield batch.append_column("block", lists.cast(pa.list_(pa.int64())))

    with_blocks = map_arrow_partitions(
        records, append_blocks, "handle string, filter binary, side int, block array<long>"
    )
    blocked = with_blocks.withColumn("block", sql.explode("block"))
    # A task processes its blocks sequentially, so more tasks would only add overhead.
    return blocked.repartition(
        max(1 << scheme.depth, records.sparkSession.sparkContext.defaultParallelism), "block"
    )


def _map_blocks(
    records: DataFrame, side_count: int, find_pairs: Callable[..., tuple[RecordPairs, Floats]]
) -> DataFrame:
    """Return the pairs from `find_pairs`, called per block with its number and each side's filters in handle
    order.
    """

    def process_block(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        block = pa.Table.from_batches(list(batches)).sort_by("handle")
        files = [block.filter(pc.field("side") == side) for side in range(side_count)]
        if all(map(len, files)):
            pairs, log_odds = find_pairs(block["block"][0].as_py(), *map(extract_filters, files))
            handles = files[0]["handle"].take(pairs.rows_a), files[-1]["handle"].take(pairs.rows_b)
            yield from pa.table([*handles, log_odds], names=_PAIRS.names).cast(_PAIRS).to_batches()

    task, schema = create_task(process_block), _PAIRS
    return records.groupBy("block").applyInArrow(
        lambda block: pa.Table.from_batches(task(block.to_batches()), schema),
        "handle_a string, handle_b string, log_odds double",
    )


def _select_links(pairs: DataFrame, unmatched_fraction: float, many: bool) -> DataFrame:
    """Select links from `pairs` like `compute_match_probabilities` and `select_best_pairs` in `assignment`.

    Window functions compute the sums over each record's pairs.
    """

    def compute_availability(handle: str, claims: Column) -> Column:
        return 1 / (1 + sql.greatest(sql.sum(claims).over(Window.partitionBy(handle)) - claims, sql.lit(0)))

    odds = sql.exp(sql.least(sql.max("log_odds"), sql.lit(assignment.MAX_LOG_ODDS)))
    weight, claims, free_b = map(sql.col, ("weight", "claims", "free_b"))
    pairs = (
        pairs.groupBy(_HANDLE_COLUMNS)
        .agg((odds / unmatched_fraction).alias("weight"))
        .withColumn("free_b", sql.lit(1.0))
    )
    for _ in range(1 if many else _PROPAGATION_ROUNDS):
        pairs = pairs.withColumn("claims", weight * compute_availability("handle_a", weight * free_b))
        if not many:
            pairs = pairs.withColumn("free_b", compute_availability("handle_b", claims))
    pairs = pairs.withColumn("probability", claims * free_b / (1 + claims * free_b))
    pairs = pairs.where(sql.col("probability") >= assignment.LINK_THRESHOLD)
    for handle in ["handle_a"] if many else ["handle_b", "handle_a"]:
        rank = sql.row_number().over(
            Window.partitionBy(handle).orderBy(sql.desc("probability"), *_HANDLE_COLUMNS)
        )
        pairs = pairs.withColumn("rank", rank).where("rank = 1")
    return pairs.select(_HANDLE_COLUMNS)

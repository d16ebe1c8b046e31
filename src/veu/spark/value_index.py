"""Build the value index of a DataFrame on the executors, and broadcast it."""

import io
import os
import zlib
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import Broadcast

from veu.errors import VeuError
from veu.masking import Masker
from veu.masking.value_index.anchors import AnchorFilter
from veu.masking.value_index.building import (
    collect_entries,
    create_anchor_filter,
    is_indexed_rule,
    is_searched_rule,
    iterate_kept_anchors,
)
from veu.masking.value_index.lookup import ValueIndex, ValueIndexRecognizer
from veu.masking.value_index.storage import EntrySorter, SortedEntries
from veu.spark.executors import translate_executor_errors
from veu.spark.table import SparkTable, to_polars_frame

type MaskerFactory = Callable[[], Masker]

_LIMIT_VARIABLE, _DEFAULT_LIMIT_MIB = "VEU_MAX_BROADCAST_MIB", 1024


def broadcast_value_index(
    table: SparkTable, masker: Masker, create_masker: MaskerFactory
) -> Broadcast[bytes] | None:
    """Return a broadcast of the index entries of `table`, or None if no kept cell can match or it is a stream.

    `create_masker` returns a copy of `masker` on an executor. Raise `VeuError` above the broadcast limit.
    """
    rules = masker.rules.values()
    if table.plain.isStreaming or not (
        any(map(is_searched_rule, rules)) and any(map(is_indexed_rule, rules))
    ):
        return None
    limit_mib = _get_broadcast_limit()

    def collect_anchors(batches: Iterator[pl.DataFrame]) -> Iterator[bytes]:
        masker, anchor_filter = create_masker(), create_anchor_filter()
        seen_values: dict[str, pl.Series] = {}
        for batch in batches:
            for anchors in iterate_kept_anchors(masker, batch, seen_values):
                anchor_filter.add_anchors(anchors)
        if anchor_filter.bits.any():
            yield zlib.compress(anchor_filter.bits.data, 1)

    bits = create_anchor_filter().bits
    for payload in _collect_payloads(table, collect_anchors):
        bits |= np.frombuffer(zlib.decompress(payload), np.uint8)
    if not bits.any():
        return None
    kept_anchors = table.context.broadcast(zlib.compress(bits.data, 1))

    def collect_batch_entries(batches: Iterator[pl.DataFrame]) -> Iterator[bytes]:
        masker = create_masker()
        anchor_filter = AnchorFilter(np.frombuffer(zlib.decompress(kept_anchors.value), np.uint8))
        for batch in batches:
            yield _serialize_entries(collect_entries(masker, batch, anchor_filter))

    sorter = EntrySorter()
    for payload in _collect_payloads(table, collect_batch_entries):
        sorter.add_entries(pl.read_ipc(payload))
    kept_anchors.destroy()
    entries = sorter.merge_entries()
    if (size := sum(partition.nbytes for partition in entries.partitions)) > limit_mib << 20:
        raise VeuError(
            f"The value index takes {(size >> 20) + 1} MiB in every Python worker, and the broadcast limit is "
            f'{limit_mib} MiB. Give the kept columns that contain personal values the action "blank", '
            f"or set {_LIMIT_VARIABLE} on the driver to a higher limit."
        )
    return table.context.broadcast(entries.to_bytes()) if len(entries) else None


def attach_value_index(masker: Masker, entries: Broadcast[bytes] | None) -> Masker:
    """Return `masker` with the index of `entries`, a result of `broadcast_value_index`."""
    if entries is None:
        return masker
    recognizer = ValueIndexRecognizer(
        lambda: ValueIndex(SortedEntries.from_bytes(entries.value), masker.config.key)
    )
    return Masker(masker.table, masker.rules, masker.config, recognizer)


def _get_broadcast_limit() -> int:
    """Return the limit in MiB. Raise `VeuError` if its environment variable is not a whole number."""
    if not (limit := os.environ.get(_LIMIT_VARIABLE, str(_DEFAULT_LIMIT_MIB))).isdecimal():
        raise VeuError(
            f"{_LIMIT_VARIABLE} must be a whole number of mebibytes, such as {_DEFAULT_LIMIT_MIB}."
        )
    return int(limit)


def _collect_payloads(
    table: SparkTable, process: Callable[[Iterator[pl.DataFrame]], Iterator[bytes]]
) -> Iterator[bytes]:
    """Run `process` on all partitions of `table` in parallel, and yield its results one partition at a time."""

    def process_partition(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        return (pa.table({"payload": [payload]}) for payload in process(map(to_polars_frame, batches)))

    with translate_executor_errors():
        # Without the checkpoint, `toLocalIterator` would compute one partition after another.
        payloads = table.map_partitions(process_partition, "payload binary").localCheckpoint()
        yield from (bytes(row.payload) for row in payloads.toLocalIterator())


def _serialize_entries(entries: pl.DataFrame) -> bytes:
    # The oldest format copies the surrogates out of buffers that they may share with original values.
    entries.write_ipc(buffer := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()

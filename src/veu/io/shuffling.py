"""Shuffle rows into a keyed order, in bounded memory."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import polars as pl
import pyarrow as pa

from veu.arrays import Hashes
from veu.crypto.aes import Aes

_PARTITION_BYTES = 32 << 20
_BATCH_ROWS = 32_768


def compute_row_ranks(key: bytes, first: int, count: int) -> Hashes:
    """Return a sort key for each of `count` rows from index `first`. Without `key`, it reveals nothing of the index."""
    blocks = np.zeros((count, 2), "<u8")
    blocks[:, 0] = np.arange(first, first + count)
    return Aes(key)(blocks)[:, 0]


def shuffle_batches(batches: Iterable[pa.RecordBatch], key: bytes) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `batches` in the order that `key` determines.

    This is an external sort: each batch is sorted into a temporary file, then one range of ranks at a time is merged.
    """
    with tempfile.TemporaryFile() as file:
        row_count, ends = 0, [0]
        for batch in filter(len, batches):
            rank = compute_row_ranks(key, row_count, len(batch))
            ranked = batch.append_column("rank", pa.array(rank)).take(np.argsort(rank))
            with pa.ipc.new_stream(file, ranked.schema) as stream:
                stream.write_batch(ranked)
            row_count += len(batch)
            ends.append(file.tell())
        if not row_count:
            return
        file.flush()
        stored = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    runs = [pa.ipc.open_stream(stored[start:end]).read_next_batch() for start, end in pairwise(ends)]
    partition_count = ends[-1] // _PARTITION_BYTES + 1
    bounds = np.arange(partition_count, dtype=np.uint64) * np.uint64((2**64 - 1) // partition_count)
    run_offsets = [[*run.columns[-1].to_numpy().searchsorted(bounds), len(run)] for run in runs]
    for index in range(partition_count):
        partition = pa.Table.from_batches(
            run[offsets[index] : offsets[index + 1]] for run, offsets in zip(runs, run_offsets, strict=True)
        )
        order = np.argsort(partition.columns[-1].to_numpy())
        yield from partition.remove_column(partition.num_columns - 1).take(order).to_batches(_BATCH_ROWS)


def shuffle_records(records: Iterable[pl.Series], key: bytes, separator: str) -> Iterator[bytes]:
    """Yield the shuffled `records` in UTF-8, with `separator` between them."""
    batches = (pa.record_batch([batch_records.rechunk().to_arrow()], ["text"]) for batch_records in records)
    for index, batch in enumerate(shuffle_batches(batches, key)):
        text: str = pl.Series(batch.column(0)).str.join(separator).item()
        yield (separator * bool(index) + text).encode()

"""Sorted-neighbourhood blocking: candidate pairs, from the filters alone, for files too large to compare in full.

Each round sorts both files by a random subset of bits and compares the records within a sliding window. Similar filters
agree on most bits, so they fall into the same window in some round.
"""

import numpy as np
from numpy.typing import NDArray

from veu.arrays import Floats, Indices, Integers
from veu.io.parallel import map_in_parallel
from veu.linkage.jit import count_shared_bits, jit_kernel
from veu.linkage.neighbours import Neighbours, insert_neighbour
from veu.linkage.schema import FILTER_BITS, FILTER_WORDS
from veu.linkage.similarities import Filters, count_set_bits, unpack_bits

ROUNDS = 144
WINDOW = 32
_KEY_BITS = 30
_ROW_BITS = 32
_WORKER_COUNT = 2  # Each worker has its own neighbour lists, so this does not scale with the core count.


def find_neighbours(
    a: Filters, b: Filters, count: int, rounds: int = ROUNDS, seed: int = 0
) -> tuple[Indices, Indices]:
    """Return row indices into `a` and `b` that pair each record with its `count` best candidates. Pairs may repeat."""
    if len(a) < len(b):
        return find_neighbours(b, a, count, rounds, seed)[::-1]
    keys = choose_sort_keys(a, b, rounds, seed)
    sizes_a, sizes_b = count_set_bits(a).astype(np.int32), count_set_bits(b).astype(np.int32)

    def run_rounds(worker: int) -> list[tuple[Indices, Indices]]:
        neighbours_a, neighbours_b = (
            Neighbours.create_empty(len(a), count),
            Neighbours.create_empty(len(b), count),
        )
        for bits in keys[worker::_WORKER_COUNT]:
            sorted_a, sorted_b = np.sort(_pack_sort_keys(a, bits)), np.sort(_pack_sort_keys(b, bits))
            _compare_windows(
                a,
                sizes_a,
                sorted_a,
                neighbours_a.rows,
                neighbours_a.dice,
                b,
                sizes_b,
                sorted_b,
                neighbours_b.rows,
                neighbours_b.dice,
            )
        return [neighbours_a.to_pairs(), neighbours_b.to_pairs()[::-1]]

    pair_lists: list[tuple[Indices, Indices]] = []
    map_in_parallel(range(_WORKER_COUNT), run_rounds, pair_lists.extend)
    return np.concatenate([rows for rows, _ in pair_lists]), np.concatenate([rows for _, rows in pair_lists])


def count_comparisons(record_count_a: int, record_count_b: int) -> int:
    """Return the number of filter comparisons that blocking makes for files of these sizes."""
    return ROUNDS * max(record_count_a, record_count_b) * min(WINDOW, record_count_a, record_count_b)


def choose_sort_keys(a: Filters, b: Filters, rounds: int, seed: int) -> NDArray[np.uint64]:
    """Return the bit positions to sort by in each of `rounds`. Nearly constant bits are rarely chosen."""
    bit_frequencies = unpack_bits(np.concatenate([a[:5000], b[:5000]])).mean(axis=0)
    weights = (bit_frequencies * (1 - bit_frequencies)) ** 2 + 1e-9
    random = np.random.default_rng(seed)
    return np.array(
        [
            random.choice(FILTER_BITS, _KEY_BITS, replace=False, p=weights / weights.sum())
            for _ in range(rounds)
        ],
        np.uint64,
    )


def extract_leading_bits(filters: Filters, bits: NDArray[np.uint64], count: int) -> Indices:
    """Return the first `count` of the sort key `bits` of each filter, as an integer."""
    return np.asarray(_pack_sort_keys(filters, bits) >> _ROW_BITS + _KEY_BITS - count)


@jit_kernel
def _pack_sort_keys(filters: Filters, bits: NDArray[np.uint64]) -> Indices:
    """Return one integer per filter: its values of `bits`, followed by its row index."""
    keyed = np.empty(len(filters), np.int64)
    for row in range(len(filters)):
        key = np.uint64(0)
        for index in range(_KEY_BITS):
            bit = filters[row, bits[index] >> np.uint64(6)] >> (bits[index] & np.uint64(63))
            key = key << np.uint64(1) | bit & np.uint64(1)
        keyed[row] = np.int64(key) << _ROW_BITS | row
    return keyed


@jit_kernel
def _gather_records(
    filters: Filters, sizes: Integers, dice: Floats, keyed: Indices
) -> tuple[Indices, Filters, Integers, Floats]:
    """Return the rows, filters, popcounts and minimum scores for `keyed`. One loop lets the cache misses overlap."""
    rows = keyed & ((1 << _ROW_BITS) - 1)
    copies = np.empty((len(rows), FILTER_WORDS), np.uint64)
    for index, row in enumerate(rows):
        for word in range(FILTER_WORDS):
            copies[index, word] = filters[row, word]
    return rows, copies, sizes[rows], dice[:, -1][rows]


@jit_kernel
def _compare_windows(
    a: Filters,
    sizes_a: Integers,
    sorted_a: Indices,
    neighbour_rows_a: Indices,
    dice_a: Floats,
    b: Filters,
    sizes_b: Integers,
    sorted_b: Indices,
    neighbour_rows_b: Indices,
    dice_b: Floats,
) -> None:
    """Compare each record of `a` with the `WINDOW` nearest in the sort order of `b`, updating the neighbours."""
    window, stride = min(WINDOW, len(b)), 1024
    window_starts = np.empty(len(a), np.int64)
    middle = 0
    for index in range(len(a)):
        while middle < len(b) and sorted_b[middle] < sorted_a[index]:
            middle += 1
        window_starts[index] = min(max(middle - window // 2, 0), len(b) - window)

    for start in range(0, len(a), stride):
        batch_starts = window_starts[start : start + stride]
        rows_x, x, sizes_x, min_scores_x = _gather_records(
            a, sizes_a, dice_a, sorted_a[start : start + stride]
        )
        rows_y, y, sizes_y, min_scores_y = _gather_records(
            b, sizes_b, dice_b, sorted_b[batch_starts[0] : batch_starts[-1] + window]
        )
        for i in range(len(x)):
            first = batch_starts[i] - batch_starts[0]
            for j in range(np.uint64(first), np.uint64(first + window)):
                shared, size = (
                    np.float32(2 * count_shared_bits(x, i, y, j)),
                    np.float32(sizes_x[i] + sizes_y[j]),
                )
                if shared <= size * min(min_scores_x[i], min_scores_y[j]):
                    continue
                score = shared / size
                if score > min_scores_x[i]:
                    insert_neighbour(neighbour_rows_a, dice_a, rows_x[i], rows_y[j], score)  # type: ignore[arg-type]
                    min_scores_x[i] = dice_a[rows_x[i], -1]
                if score > min_scores_y[j]:
                    insert_neighbour(neighbour_rows_b, dice_b, rows_y[j], rows_x[i], score)  # type: ignore[arg-type]
                    min_scores_y[j] = dice_b[rows_y[j], -1]

"""Exact k-nearest-neighbour search over filters, by Dice similarity.

The targets are stored bit-sliced (transposed), 512 to a tile, so one vector says which of 512 filters lack a given bit.
Summing the vectors of a query's set bits counts its missing bits against all 512 at once, with no popcount instruction.
The rarest bits come first, and counting stops once every filter lacks too many to be a neighbour.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from veu.arrays import Floats, Indices, Integers
from veu.io.parallel import map_in_parallel
from veu.linkage.jit import (
    VECTOR_WORDS,
    broadcast_word,
    count_shared_bits,
    extract_word,
    is_full,
    jit_inline,
    jit_kernel,
    load_vector,
    popcount,
)
from veu.linkage.schema import FILTER_BITS, FILTER_WORDS
from veu.linkage.similarities import Filters, count_set_bits, unpack_bits

_TILE_SIZE = 64 * VECTOR_WORDS
_QUERY_BATCH_SIZE = 256
_PADDING_OFFSET = FILTER_BITS * VECTOR_WORDS
"""The offset of the zero vector after a tile's last bit, which pads a query's bit list to a multiple of 16."""


@dataclass(frozen=True)
class Neighbours:
    """The rows of each query's nearest targets and their Dice similarities, descending. An empty slot has row -1."""

    rows: Indices
    dice: Floats

    @classmethod
    def create_empty(cls, query_count: int, count: int) -> Self:
        """Return `count` empty slots for each of `query_count` queries."""
        return cls(np.full((query_count, count), -1, np.int32), np.zeros((query_count, count), np.float32))

    def to_pairs(self) -> tuple[Indices, Indices]:
        """Return the query rows and the target rows of all filled slots."""
        is_filled = self.rows >= 0
        return np.nonzero(is_filled)[0], self.rows[is_filled].astype(np.int64)


class FilterIndex:
    """A bit-sliced index of the filters `targets`."""

    def __init__(self, targets: Filters) -> None:
        self._targets, self._sizes = targets, count_set_bits(targets)
        # Sorted by popcount, the filters of a tile need about the same minimum number of shared bits.
        self._order = np.argsort(-self._sizes, kind="stable")
        self._by_rarity = np.argsort(unpack_bits(targets[:2000]).sum(axis=0))
        self._tiles = _allocate_aligned(-(-len(targets) // _TILE_SIZE), _PADDING_OFFSET + VECTOR_WORDS)
        _transpose_filters(targets, self._order, self._tiles)

    def find_nearest(self, queries: Filters, count: int, own_rows: Indices | None = None) -> Neighbours:
        """Return the `count` nearest targets of each of `queries`.

        If the queries are also targets, `own_rows` gives their target rows, so that no query matches itself.
        """
        neighbours = Neighbours.create_empty(len(queries), count)
        excluded_rows = np.full(len(queries), -1) if own_rows is None else own_rows

        def search_batch(start: int) -> None:
            batch = slice(start, start + _QUERY_BATCH_SIZE)
            index = self._targets, self._sizes, self._order, self._by_rarity, self._tiles
            _search_tiles(
                queries[batch], excluded_rows[batch], *index, neighbours.rows[batch], neighbours.dice[batch]
            )

        map_in_parallel(range(0, len(queries), _QUERY_BATCH_SIZE), search_batch, lambda _: None)
        return neighbours


def _allocate_aligned(row_count: int, word_count: int) -> NDArray[np.uint64]:
    """Return a zero matrix aligned to 64 bytes. A load that spans two cache lines takes twice as long."""
    buffer = np.zeros(row_count * word_count + 8, np.uint64)
    start = -buffer.ctypes.data % 64 // 8
    return buffer[start : start + row_count * word_count].reshape(row_count, word_count)


@jit_kernel
def insert_neighbour(rows: Indices, dice: Floats, query: int, row: int, score: float) -> None:
    """Insert target `row` into the sorted neighbours of `query`, unless present. `score` must exceed the lowest."""
    for index in range(rows.shape[1]):
        if rows[query, index] == row:
            return
    index = rows.shape[1] - 1
    while index and dice[query, index - 1] < score:
        rows[query, index], dice[query, index] = rows[query, index - 1], dice[query, index - 1]
        index -= 1
    rows[query, index], dice[query, index] = row, score


@jit_inline
def _count_trailing_zeros(word: Any) -> Any:
    return popcount(~word & (word - np.uint64(1)))


@jit_kernel
def _list_set_bits(filters: Filters, row: int, by_rarity: Indices, starts: Integers) -> int:
    """Write the tile offset of each set bit of `filters[row]` to `starts`, rarest first, and return their count."""
    count = 0
    for bit in by_rarity:
        starts[count] = bit * VECTOR_WORDS
        count += np.int64(filters[row, bit >> 6]) >> (bit & 63) & 1
    starts[count] = _PADDING_OFFSET
    return count


@jit_kernel
def _transpose_filters(targets: Filters, order: Indices, tiles: NDArray[np.uint64]) -> None:
    """Fill `tiles` with the complemented, bit-sliced `targets`, taken in `order`."""
    tiles[:, :_PADDING_OFFSET] = ~np.uint64(0)
    for index, row in enumerate(order):
        tile, lane = divmod(index, _TILE_SIZE)
        for word_index in range(FILTER_WORDS):
            word = targets[row, word_index]
            while word:
                start = (64 * word_index + _count_trailing_zeros(word)) * VECTOR_WORDS
                tiles[tile, start + lane // 64] ^= np.uint64(1) << np.uint64(lane % 64)
                word &= word - np.uint64(1)


@jit_inline
def _add_bits(total: Any, left: Any, right: Any) -> tuple[Any, Any]:
    """Apply a full adder to each lane. Return the sum and the carry."""
    odd = left ^ right
    return total ^ odd, (left & right) | (total & odd)


@jit_inline
def _add_four_vectors(
    tile: NDArray[np.uint64], starts: Integers, offset: Any, by_1: Any, by_2: Any
) -> tuple[Any, Any, Any]:
    by_1, left = _add_bits(
        by_1, load_vector(tile, starts[offset]), load_vector(tile, starts[offset + np.uint64(1)])
    )
    by_1, right = _add_bits(
        by_1,
        load_vector(tile, starts[offset + np.uint64(2)]),
        load_vector(tile, starts[offset + np.uint64(3)]),
    )
    by_2, carry = _add_bits(by_2, left, right)
    return by_1, by_2, carry


@jit_inline
def _find_rejected_lanes(tile: NDArray[np.uint64], starts: Integers, size: int, min_shared: int) -> Any:
    """Return a vector whose set lanes share fewer than `min_shared` bits with the query listed in `starts`.

    Each lane has a ten-bit Harley-Seal counter, initialized to overflow when too many bits are missing.
    """
    start = FILTER_BITS - (size - min_shared + 1)
    by_1, by_2, by_4 = (
        broadcast_word(-(start & 1)),
        broadcast_word(-(start >> 1 & 1)),
        broadcast_word(-(start >> 2 & 1)),
    )
    by_8, by_16, by_32 = (
        broadcast_word(-(start >> 3 & 1)),
        broadcast_word(-(start >> 4 & 1)),
        broadcast_word(-(start >> 5 & 1)),
    )
    by_64, by_128 = broadcast_word(-(start >> 6 & 1)), broadcast_word(-(start >> 7 & 1))
    by_256, by_512, overflow = (
        broadcast_word(-(start >> 8 & 1)),
        broadcast_word(-(start >> 9 & 1)),
        broadcast_word(0),
    )
    for offset in range(0, size, 16):
        by_1, by_2, left = _add_four_vectors(tile, starts, np.uint64(offset), by_1, by_2)
        by_1, by_2, right = _add_four_vectors(tile, starts, np.uint64(offset + 4), by_1, by_2)
        by_4, first = _add_bits(by_4, left, right)
        by_1, by_2, left = _add_four_vectors(tile, starts, np.uint64(offset + 8), by_1, by_2)
        by_1, by_2, right = _add_four_vectors(tile, starts, np.uint64(offset + 12), by_1, by_2)
        by_4, second = _add_bits(by_4, left, right)
        by_8, carry = _add_bits(by_8, first, second)
        by_16, carry = by_16 ^ carry, by_16 & carry
        by_32, carry = by_32 ^ carry, by_32 & carry
        by_64, carry = by_64 ^ carry, by_64 & carry
        by_128, carry = by_128 ^ carry, by_128 & carry
        by_256, carry = by_256 ^ carry, by_256 & carry
        by_512, overflow = by_512 ^ carry, overflow | (by_512 & carry)
        if is_full(overflow):
            break
    return overflow


@jit_kernel
def _search_tiles(
    queries: Filters,
    own_rows: Indices,
    targets: Filters,
    sizes: Integers,
    order: Indices,
    by_rarity: Indices,
    tiles: NDArray[np.uint64],
    rows: Indices,
    dice: Floats,
) -> None:
    """Write the nearest targets of each of `queries` to `rows` and `dice`."""
    # The padding keeps the lists from all mapping to the same few cache sets.
    starts = np.full((len(queries), FILTER_BITS + 32), _PADDING_OFFSET, np.uint16)
    query_sizes = [_list_set_bits(queries, query, by_rarity, starts[query]) for query in range(len(queries))]
    for tile_index, tile in enumerate(tiles):
        min_size = sizes[order[min((tile_index + 1) * _TILE_SIZE, len(order)) - 1]]
        for query, size in enumerate(query_sizes):
            min_shared = max(1, int(dice[query, -1] * (size + min_size) / 2))
            if min_shared > size:
                continue
            rejected = _find_rejected_lanes(tile, starts[query], size, min_shared)
            for index in range(VECTOR_WORDS):
                word = ~extract_word(rejected, index)
                while word:
                    row = order[tile_index * _TILE_SIZE + 64 * index + _count_trailing_zeros(word)]
                    word &= word - np.uint64(1)
                    score = np.float32(
                        2 * count_shared_bits(queries, query, targets, row) / (size + sizes[row])
                    )
                    if score > dice[query, -1] and row != own_rows[query]:
                        insert_neighbour(rows, dice, query, row, score)  # type: ignore[arg-type]

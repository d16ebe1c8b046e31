"""A string column as one flat NumPy array with row offsets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from veu.arrays import Bytes, Indices, Integers, Mask
from veu.text.counting import PrefixCounter


@dataclass(frozen=True)
class RaggedArray:
    """Rows of unequal length: row `i` is `items[offsets[i] : offsets[i + 1]]`. A null is an empty row.

    `items` may have any dtype: UTF-8 bytes, code points, symbols, booleans or indices.
    """

    items: NDArray[Any]
    offsets: Indices

    @classmethod
    def from_utf8(cls, values: pl.Series) -> Self:
        """Return the UTF-8 bytes of `values`."""
        text = to_arrow(values)
        _, offset_buffer, data = text.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[text.offset : text.offset + len(text) + 1]
        return cls(np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0])

    @classmethod
    def from_characters(cls, values: pl.Series) -> RaggedArray:
        """Return the code points of `values`."""
        return cls.from_utf8(values).decode_utf8()

    @classmethod
    def from_parts(cls, *parts: NDArray[Any] | bytes) -> RaggedArray:
        """Concatenate `parts` row by row.

        Each is `bytes`, repeated in every row, or an array of byte strings.
        """
        columns = [np.asarray(part) for part in parts if len(part) or not isinstance(part, bytes)]
        table = np.empty(np.broadcast(*columns).size, [("", column.dtype) for column in columns])
        for name, column in zip(table.dtype.names or (), columns, strict=True):
            table[name] = column
        padded = RaggedArray(table.view(np.uint8), np.arange(len(table) + 1) * table.itemsize)
        return padded.filter_items(padded.items != 0)

    def decode_utf8(self) -> RaggedArray:
        """Decode UTF-8 to code points: `uint8` if all text is ASCII, and `uint32` otherwise."""
        if self.items.max(initial=0) < 0x80:
            return self
        code_points = np.frombuffer(str(self.items.data, "utf-8").encode("utf-32-le"), np.uint32)
        return RaggedArray(
            code_points, PrefixCounter(self.items.view(np.int8) >= -0x40).count_before(self.offsets)
        )

    def encode_utf8(self) -> RaggedArray:
        """Encode code points as UTF-8. `uint8` items are assumed to be UTF-8 already."""
        if self.items.dtype == np.uint8 or self.items.max(initial=0) < 0x80:
            return RaggedArray(self.items.astype(np.uint8, copy=False), self.offsets)
        data = np.frombuffer(str(self.items.astype(np.uint32).data, "utf-32-le").encode(), np.uint8)
        return RaggedArray(data, find_character_starts(data)[self.offsets])

    def to_series(self) -> pl.Series:
        """Return the rows as a String Series."""
        return pl.Series(self.to_arrow())

    def to_arrow(self) -> Any:
        """Return the rows as an Arrow `large_string` array."""
        utf8 = self.encode_utf8()
        buffers = [
            None,
            pa.py_buffer(np.ascontiguousarray(utf8.offsets)),
            pa.py_buffer(np.ascontiguousarray(utf8.items)),
        ]
        return pa.Array.from_buffers(pa.large_string(), len(self), buffers)

    def take_rows(self, rows: Indices) -> Any:
        """Return the rows at the `int64` indices `rows`, as an Arrow array."""
        # Arrow would import pandas to inspect a NumPy array, which takes a quarter of a second.
        return self.to_arrow().take(pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def lengths(self) -> Indices:
        return np.asarray(self.offsets[1:] - self.offsets[:-1])

    @property
    def row_indices(self) -> Indices:
        """The row index of each item."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> Indices:
        """The position of each item within its row."""
        return np.asarray(np.arange(len(self.items)) - np.repeat(self.offsets[:-1], self.lengths))

    def count_per_row(self, mask: Mask) -> Indices:
        """Return, for each row, the number of items where `mask` is true."""
        return np.diff(PrefixCounter(mask).count_before(self.offsets))

    def filter_items(self, mask: Mask) -> RaggedArray:
        """Return the same rows with only the items where `mask` is true."""
        if mask.all():
            return self
        counter = PrefixCounter(mask)
        arrow_mask = pl.Series(
            pa.Array.from_buffers(pa.bool_(), len(mask), [None, pa.py_buffer(counter.bits)])
        )
        # Polars copies whole runs at once, which is several times faster than NumPy here.
        return RaggedArray(
            pl.Series(self.items).filter(arrow_mask).to_numpy(), counter.count_before(self.offsets)
        )

    def get_from_start(self, position: int) -> NDArray[Any]:
        """Return the item at `position` in each row. A row that is too short gives an arbitrary item."""
        return self._take_clipped(self.offsets[:-1] + position)

    def get_from_end(self, distance: int) -> NDArray[Any]:
        """Return the item `distance` from the end of each row, where 1 is the last; arbitrary if too short."""
        return self._take_clipped(self.offsets[1:] - distance)

    def _take_clipped(self, index: Indices) -> NDArray[Any]:
        return (
            self.items.take(index, mode="clip") if self.items.size else np.zeros(len(index), self.items.dtype)
        )

    def map_blocks(self, transform: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
        """Return new items from `transform`, called once per row length with `block[position, row]`."""
        lengths, dtype = self.lengths, self.items.dtype
        if len(self.items) and lengths.min() == lengths.max():
            return transform(self.items.reshape(len(self), -1).T.copy()).T.ravel()
        result = self.items.copy()
        for length in (np.flatnonzero(np.bincount(lengths)[1:]) + 1).tolist():
            starts, windows = self.offsets[np.flatnonzero(lengths == length)], view_windows(result, length)
            block = transform(windows[starts].view(dtype).reshape(-1, length).T.copy())
            windows[starts] = np.ascontiguousarray(block.T, dtype).view(windows.dtype).ravel()
        return result


def to_arrow(values: pl.Series) -> Any:
    """Return `values` as an Arrow array with one data buffer, and nulls as empty strings."""
    values = values.fill_null("") if values.has_nulls() else values
    return values.to_arrow(compat_level=pl.CompatLevel.oldest())


def view_windows(items: NDArray[Any], length: int) -> NDArray[np.void]:
    """Return a view whose element `i` is `items[i : i + length]`, so that one index selects a window."""
    return np.ndarray(len(items) - length + 1, f"V{length * items.itemsize}", items, strides=items.strides)


def compute_offsets(lengths: Integers | Mask) -> Indices:
    """Return the start offset of each row with the given `lengths`, followed by the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def find_character_starts(utf8: Bytes) -> Indices:
    """Return the byte offset of each character in `utf8`, followed by its length."""
    return np.append(np.flatnonzero(utf8 & 0xC0 != 0x80), len(utf8))

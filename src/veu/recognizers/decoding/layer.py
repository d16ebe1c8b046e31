"""One decoding step: the escapes of one encoding, and the map between encoded and decoded offsets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from veu.arrays import Indices
from veu.text.columns import contains_pattern, get_byte_lengths
from veu.text.ragged import RaggedArray, compute_offsets
from veu.text.spans import Spans

_CONTEXT_BYTE_COUNT = 256


class Original(NamedTuple):
    """The encoded `text` that a replacement overwrites, and the text `before` and `after` it in its cell."""

    text: str
    before: str
    after: str


class Encoding(ABC):
    """A way to write text with escapes."""

    prefilter: str
    """A pattern that occurs in every cell that has an escape."""

    @abstractmethod
    def find_escapes(self, values: pl.Series) -> tuple[Spans, pl.Series]:
        """Return the escapes in `values`, and the decoded text of each."""

    @abstractmethod
    def encode_text(self, text: str, original: Original) -> str:
        """Return `text` encoded in the style of `original`."""


@dataclass(frozen=True)
class Layer:
    """The column `decoded`, in which each of `escapes` became text of `decoded_lengths` bytes."""

    encoding: Encoding
    escapes: Spans
    decoded_lengths: Indices
    decoded: pl.Series

    @cached_property
    def changed_indices(self) -> Indices:
        """The indices of the cells that have an escape."""
        return np.flatnonzero(self.escapes.counts)

    def encode_replacements(self, spans: Spans, new_text: pl.Series) -> tuple[Spans, pl.Series]:
        """Convert a replacement of the non-empty `spans` of `decoded` by `new_text` to one in the encoded column.

        A span that starts or ends inside an escape, such as a Base64 token, grows to include the whole escape.
        """
        escapes = self.escapes
        shifts = compute_offsets(escapes.ends - escapes.starts - self.decoded_lengths)
        escape_starts, escape_ends = escapes.starts - shifts[:-1], escapes.ends - shifts[1:]
        first = escape_ends.searchsorted(spans.starts, side="right")
        last = escape_starts.searchsorted(spans.ends)
        starts = np.minimum(spans.starts, np.append(escape_starts, len(spans.cells.items))[first])
        ends = np.maximum(spans.ends, np.append(0, escape_ends)[last])

        # Spans that share an escape merge.
        is_first = np.append(True, starts[1:] >= ends[:-1])
        is_last = np.roll(is_first, -1)
        merged = Spans(spans.cells, spans.rows[is_first], starts[is_first], ends[is_last])
        merged_indices = np.cumsum(is_first) - 1
        merged_cells = RaggedArray.from_utf8(merged.text)
        offsets = (merged_cells.offsets[:-1] - merged.starts)[merged_indices]
        new_text = Spans(merged_cells, merged_indices, spans.starts + offsets, spans.ends + offsets).replace(
            new_text
        )

        encoded = Spans(
            escapes.cells,
            merged.rows,
            merged.starts + shifts[first[is_first]],
            merged.ends + shifts[last[is_last]],
        )
        texts = [
            original.text if new == old else self.encoding.encode_text(new, original)
            for new, old, original in zip(new_text, merged.text, _list_originals(encoded), strict=True)
        ]
        return encoded, pl.Series(texts, dtype=pl.String)


def decode_layer(encoding: Encoding, values: pl.Series, indices: Indices) -> Layer | None:
    """Return the layer that decodes `encoding` in the cells at `indices` of `values`, or None if none changes."""
    if indices.size:
        indices = indices[contains_pattern(values[indices], encoding.prefilter)]
    if not indices.size:
        return None
    escapes, decoded = encoding.find_escapes(values[indices])
    if not len(escapes):
        return None
    escapes = escapes.map_to_column(RaggedArray.from_utf8(values), indices)
    return Layer(encoding, escapes, get_byte_lengths(decoded).astype(np.int64), escapes.replace(decoded))


def _list_originals(spans: Spans) -> list[Original]:
    """Return each of `spans` with up to `_CONTEXT_BYTE_COUNT` bytes of its cell on each side."""
    data, offsets = spans.cells.items.data, spans.cells.offsets
    bounds = np.column_stack(
        [
            np.maximum(spans.starts - _CONTEXT_BYTE_COUNT, offsets[spans.rows]),
            spans.starts,
            spans.ends,
            np.minimum(spans.ends + _CONTEXT_BYTE_COUNT, offsets[spans.rows + 1]),
        ]
    )
    return [
        Original(
            str(data[start:end], "utf-8"),
            str(data[context_start:start], "utf-8", "ignore"),
            str(data[end:context_end], "utf-8", "ignore"),
        )
        for context_start, start, end, context_end in bounds.tolist()
    ]

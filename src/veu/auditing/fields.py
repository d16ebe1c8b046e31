"""Extract a batch's columns and nested paths, under the names that rules use."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise

import numpy as np
import polars as pl

from veu.actions import Action
from veu.arrays import Indices, Integers
from veu.masking.masker import build_path_schema, flatten_column
from veu.nested import Field
from veu.nested.field import is_inside, take_or_null
from veu.text.columns import factorize_values, get_byte_lengths
from veu.text.typed import as_text

_CARDINALITY_SAMPLE_SIZE = 1000
_MAX_CHUNK_BYTES = 1 << 21  # Searching needs about 30 times the memory of the text.


class FieldExtractor:
    """Flattens batches into the fields that `rules` name."""

    def __init__(self, rules: Mapping[str, Action]) -> None:
        self._rules, self._path_schema = rules, build_path_schema(rules)

    def iterate_fields(self, batch: pl.DataFrame) -> Iterator[Field]:
        """Yield a field for each column of `batch` and each path inside it."""
        for column in batch:
            yield from flatten_column(column, self._rules, self._path_schema)[0]

    def extract_row_values(
        self, batch: pl.DataFrame, names: Collection[str], fields: Iterable[Field] | None = None
    ) -> dict[str, pl.Series]:
        """Return one value per row for each of `names`: the first item of a list, or null if it is absent.

        Pass the `fields` of `batch` if they are already extracted.
        """
        columns = {column.name: column for column in batch if column.name in names}
        if paths := {name for name in names if name not in columns}:
            if fields is None:
                nested = [column for column in batch if any(is_inside(path, column.name) for path in paths)]
                fields = self.iterate_fields(pl.DataFrame(nested))
            row_field = Field.from_column(batch.to_series())
            columns |= {
                field.name: take_or_null(field.values, row_field.align_indices(field)[0])
                for field in fields
                if field.name in paths
            }
        nulls = pl.Series(dtype=pl.String).clear(batch.height)
        return {name: columns.get(name, nulls) for name in names}


def iterate_text_chunks(field: Field) -> Iterator[tuple[Integers, pl.Series, Indices]]:
    """Yield `field` as text in chunks: each cell's row, the values, and each cell's index into the values.

    The values are deduplicated unless their cardinality is high. A field of nested values yields nothing.
    """
    if field.values.dtype.is_nested():
        return
    text, rows = as_text(field.values).fill_null(""), field.owners[""].astype(np.uint32)
    chunk_ids = np.cumsum(get_byte_lengths(text), dtype=np.int64) // _MAX_CHUNK_BYTES
    for start, end in pairwise([0, *(np.flatnonzero(np.diff(chunk_ids)) + 1).tolist(), len(text)]):
        cells = text[start:end]
        is_high_cardinality = cells.head(_CARDINALITY_SAMPLE_SIZE).n_unique() > 0.7 * _CARDINALITY_SAMPLE_SIZE
        values, indices = (cells, np.arange(end - start)) if is_high_cardinality else factorize_values(cells)
        yield rows[start:end], values, indices

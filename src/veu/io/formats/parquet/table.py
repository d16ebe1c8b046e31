"""A Parquet file as a table."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from veu.errors import VeuError
from veu.io import limits
from veu.io.formats.format import Input
from veu.io.formats.parquet.arrow import get_nesting_depth, replace_view_types, to_polars
from veu.io.formats.parquet.special_types import SpecialTypes
from veu.io.limits import MEGABYTE
from veu.io.shuffling import shuffle_batches
from veu.io.table import Batch, LazyBatch, Table, make_unique_names, sample_evenly

BATCH_ROWS = 65_536
_BATCH_BYTES = 8 * MEGABYTE
_MIN_SAMPLED_GROUPS = 8


@dataclass(frozen=True)
class ParquetFormatting:
    """The column types of a Parquet file."""

    arrow_schema: pa.Schema
    special_types: SpecialTypes


def get_batch_rows(column_count: int, row_bytes: int = 0) -> int:
    """Return how many rows of `row_bytes` fit in a batch. In Polars a cell takes at least 16 bytes."""
    return max(1, min(BATCH_ROWS, _BATCH_BYTES // max(row_bytes, 16 * column_count)))


def read(source: Input) -> list[ParquetTable]:
    return [ParquetTable(source)]


class ParquetTable(Table):
    """A Parquet file. Construction raises `VeuError` if it is unreadable or exceeds a limit."""

    def __init__(self, source: Input) -> None:
        self.name = source.name
        self._content = source.content
        self._shuffle_key = b""
        self.sample = cache(self._sample_rows)  # type: ignore[method-assign]
        label = self._content.label
        with self._translate_errors():
            file = pq.ParquetFile(self._content.as_file())
            metadata = file.metadata
            self._names = make_unique_names(file.schema_arrow.names)
            self.special_types = SpecialTypes(file, self._names, self._content)
            self._metadata = self.special_types.reader_metadata
            self.arrow_schema = pq.ParquetFile(self._content.as_file(), metadata=self._metadata).schema_arrow
            self._groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        self._row_count = sum(group.num_rows for group in self._groups)
        size = sum(group.total_byte_size for group in self._groups)

        limits.validate_column_count(metadata.num_columns, label)
        if not metadata.num_columns:
            raise VeuError(f"{label}: has no columns. Check that the export finished.")
        if any(get_nesting_depth(field.type) > limits.MAX_NESTING_DEPTH for field in self.arrow_schema):
            raise VeuError(
                f"{label}: a column nests deeper than the limit of {limits.MAX_NESTING_DEPTH}. Flatten it."
            )
        if any(
            group.total_byte_size > limits.MAX_ROW_BYTES * max(1, group.num_rows) for group in self._groups
        ):
            raise VeuError(
                f"{label}: has rows over the limit of {limits.MAX_ROW_BYTES // MEGABYTE} MB. Shorten them."
            )

        self._batch_rows = get_batch_rows(metadata.num_columns, size // max(1, self._row_count))
        self.schema = self._to_frame(self._create_empty_batch()).schema
        self.formatting = ParquetFormatting(self.arrow_schema, self.special_types)

    def read_batches(self) -> Iterator[LazyBatch]:
        row_count = 0
        batches = (
            batch for group in range(len(self._groups)) for batch in self._read_group(group, self._batch_rows)
        )
        for batch in self._shuffle_batches(batches) if self._shuffle_key else batches:
            row_count += batch.num_rows
            yield LazyBatch(partial(self._load_batch, batch), row_count / self._row_count)
        if not row_count:
            yield LazyBatch(partial(self._load_batch, self._create_empty_batch()), 1.0)

    def _load_batch(self, batch: pa.RecordBatch) -> Batch:
        return Batch(self._to_frame(batch), batch)

    def shuffle_rows(self, key: bytes) -> Self:
        shuffled_table = copy.copy(self)
        shuffled_table._shuffle_key = key
        return shuffled_table

    def _to_frame(self, batch: pa.RecordBatch) -> pl.DataFrame:
        with self._translate_errors():
            columns = map(self.special_types.decode_timestamps, batch.columns, self._names, strict=True)
            return pl.DataFrame(list(map(to_polars, columns, self._names, strict=True)))

    def _sample_rows(self, row_count: int) -> pl.DataFrame:
        """Sample the starts of several row groups, which cannot be read from the middle, or read the whole file."""
        groups = [i for i, group in enumerate(self._groups) if group.num_rows]
        if len(groups) >= _MIN_SAMPLED_GROUPS and self._row_count > max(BATCH_ROWS, 4 * row_count):
            group_count = max(_MIN_SAMPLED_GROUPS, row_count * len(groups) // self._row_count + 1)
            sampled_groups = [groups[i * (len(groups) - 1) // (group_count - 1)] for i in range(group_count)]
            samples = [
                self._to_frame(next(self._read_group(group, row_count // group_count + 1)))
                for group in sampled_groups
            ]
        else:
            step = max(1, self._row_count // max(1, 2 * row_count))
            samples = [batch.gather_every(step) for batch in self.read_frames()]
        return sample_evenly(pl.concat(samples), row_count)

    def _shuffle_batches(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        schema = pa.schema(field.with_type(replace_view_types(field.type)) for field in self.arrow_schema)
        shuffled_batches = shuffle_batches((batch.cast(schema) for batch in batches), self._shuffle_key)
        return (batch.cast(self.arrow_schema) for batch in shuffled_batches)

    def _read_group(self, group: int, row_count: int) -> Iterator[pa.RecordBatch]:
        with self._translate_errors():
            file = pq.ParquetFile(
                self._content.as_file(),
                metadata=self._metadata,
                buffer_size=64 * 1024,
                pre_buffer=False,
                page_checksum_verification=True,
            )
            for batch in file.iter_batches(row_count, [group], use_threads=False):
                batch.validate(full=True)  # Polars assumes that Arrow strings are valid UTF-8.
                yield batch

    def _create_empty_batch(self) -> pa.RecordBatch:
        columns = [pa.nulls(0, field.type) for field in self.arrow_schema]
        return pa.RecordBatch.from_arrays(columns, schema=self.arrow_schema)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except pa.ArrowException, pl.exceptions.PolarsError, OSError, ValueError:
            raise VeuError(
                f"{self._content.label}: not Parquet that veu can read. It may be damaged, truncated or "
                "encrypted; export it again."
            ) from None

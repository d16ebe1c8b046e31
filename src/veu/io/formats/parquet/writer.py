"""Write Parquet, from Parquet or from any other table."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from veu.errors import VeuError
from veu.io.formats.format import Output
from veu.io.formats.parquet.arrow import (
    LeafPath,
    drop_unused_values,
    relax_type,
    strip_field_metadata,
    to_arrow,
)
from veu.io.formats.parquet.special_types import SpecialTypes, SpecialTypesWriter
from veu.io.formats.parquet.table import ParquetFormatting, get_batch_rows
from veu.io.sink import OutputBatch, TableTask, TableWriter, Writers


class _Column(NamedTuple):
    name: str
    """The unique name in the table, where `field.name` is the name in the file."""
    field: pa.Field
    values: pa.Array


class _Batch(NamedTuple):
    columns: list[_Column]
    overwritten_paths: Sequence[LeafPath] = ()


def write(tasks: Sequence[TableTask], output: Output) -> Writers:
    """Yield the writer of the one table in `tasks`. Each batch is a row group, unless a column is unformatted."""
    (task,) = tasks
    formatting = task.table.formatting if isinstance(task.table.formatting, ParquetFormatting) else None
    with ExitStack() as stack:
        writer: pq.ParquetWriter | None = None
        pending: list[pa.RecordBatch] = []

        def write_batch(batch: _Batch) -> None:
            nonlocal writer
            if writer is None:
                schema = pa.schema(column.field for column in batch.columns)
                if formatting and formatting.special_types:
                    names = [column.name for column in batch.columns]
                    writer = SpecialTypesWriter(output.file, schema, names, formatting.special_types)
                else:
                    writer = pq.ParquetWriter(output.file, schema)
                stack.enter_context(writer)
            if isinstance(writer, SpecialTypesWriter):
                writer.overwritten_paths.update(batch.overwritten_paths)
            arrays = [
                _cast_column(column, field, output.label)
                for column, field in zip(batch.columns, writer.schema, strict=True)
            ]
            record_batch = pa.RecordBatch.from_arrays(arrays, schema=writer.schema)
            if task.transform.unformatted:  # The source's batch sizes depend on the original values.
                pending[:] = _write_full_groups(writer, [*pending, record_batch])
            else:
                writer.write_batch(record_batch)

        yield TableWriter(
            task,
            write_batch,
            partial(_rewrite_batch, formatting, task.table.name) if formatting else _convert_batch,
        )
        if writer and pending:
            _write_group(writer, pa.Table.from_batches(pending))


def _write_full_groups(writer: pq.ParquetWriter, batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """Write row groups of a size that depends only on the column count, and return the remaining rows."""
    rows, group_row_count = pa.Table.from_batches(batches), get_batch_rows(len(writer.schema))
    while len(rows) >= group_row_count:
        _write_group(writer, rows[:group_row_count])
        rows = rows[group_row_count:]
    return list(rows.to_batches()) if len(rows) else []


def _write_group(writer: pq.ParquetWriter, rows: pa.Table) -> None:
    """Write `rows` as one row group, with chunks merged so that its pages do not follow the batches."""
    # Merged dictionaries could overflow their index type.
    columns = [
        column if pa.types.is_dictionary(column.type) else column.combine_chunks() for column in rows.columns
    ]
    writer.write_table(pa.Table.from_arrays(columns, schema=rows.schema))


def _convert_batch(batch: OutputBatch) -> _Batch:
    return _Batch([_create_column(column, column.name) for column in batch.rows])


def _rewrite_batch(formatting: ParquetFormatting, table_name: str, batch: OutputBatch) -> _Batch:
    """Return `batch` as Arrow columns, keeping the source's type wherever the Polars dtype is unchanged."""
    original_rows, record_batch = batch.original.rows, batch.original.formatting
    indices = {name: index for index, name in enumerate(original_rows.columns)}
    special_types = formatting.special_types
    columns, overwritten_paths = [], []
    for column in batch.rows:
        index = indices[column.name]
        original, field = original_rows.to_series(index), formatting.arrow_schema.field(index)
        overwritten_paths += special_types.find_overwritten_paths(original, column)
        if column.dtype != original.dtype:
            columns.append(_encode_timestamps(_create_column(column, field.name), special_types))
        elif column.equals(original):
            kept_field = pa.field(field.name, strip_field_metadata(field.type), field.nullable)
            columns.append(_Column(column.name, kept_field, drop_unused_values(record_batch.column(index))))
        else:
            decoded_field = special_types.decode_field(field, column.name)
            columns.append(
                _encode_timestamps(_convert_modified_column(column, decoded_field, table_name), special_types)
            )
    return _Batch(columns, overwritten_paths)


def _encode_timestamps(column: _Column, special_types: SpecialTypes) -> _Column:
    values = special_types.encode_timestamps(column.values, column.name)
    return _Column(column.name, column.field.with_type(values.type), values)


def _create_column(column: pl.Series, name: str) -> _Column:
    values = to_arrow(column)
    return _Column(column.name, pa.field(name, values.type), values)


def _convert_modified_column(column: pl.Series, field: pa.Field, label: str) -> _Column:
    """Convert `column` to the relaxed type of `field`. Raise `VeuError` if its values do not fit."""
    arrow_type = relax_type(field.type)
    try:
        return _Column(column.name, pa.field(field.name, arrow_type), to_arrow(column, arrow_type))
    except pa.ArrowException:
        raise _create_type_error(field, label) from None


def _cast_column(column: _Column, field: pa.Field, label: str) -> pa.Array:
    """Cast `column` to `field`, or raise `VeuError`.

    The first batch fixes the file's schema, but a later batch may change a column that the first left unchanged.
    """
    if column.values.null_count and not field.nullable:
        raise _create_type_error(field, label)
    try:
        return column.values.cast(field.type)
    except pa.ArrowException:
        raise _create_type_error(field, label) from None


def _create_type_error(field: pa.Field, label: str) -> VeuError:
    required = "" if field.nullable else ", with no nulls"
    return VeuError(
        f"{label}: the new values of column {field.name!r} do not fit its type ({field.type}{required}). "
        "Choose another action for it in the plan."
    )

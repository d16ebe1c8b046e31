"""The data owner's steps: schema inference and encoding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from veu.arrays import Hashes
from veu.crypto.digest import hash_strings
from veu.crypto.key import Key
from veu.errors import VeuError
from veu.linkage.encodings import compute_key_fingerprint, format_handles
from veu.linkage.schema import Schema
from veu.pipeline.link.encode import Columns, RecordEncoder
from veu.pipeline.link.schema import propose_schema
from veu.pipeline.link.tables import LinkInput, drop_empty_rows
from veu.spark.executors import SplitKey, translate_executor_errors
from veu.spark.link.encodings import RECORD_SCHEMA, add_metadata_columns, build_record_table, is_usable
from veu.spark.table import SparkTable, to_polars_frame
from veu.text.typed import as_text

_LABEL = "the DataFrame"
_ID_HINT = "Choose a column with a different value in every row, or add one."


@dataclass(frozen=True)
class Encoded:
    """The result of `encode`."""

    encodings: DataFrame
    """For the matcher, in an order that is independent of the source's."""
    ids: DataFrame
    """`handle` and `id`, for the data owner only."""


def schema(df: DataFrame, *, fields: Sequence[str] = ()) -> Schema:
    """Infer a linkage schema from the columns in `fields`, or by default from the identifying columns of `df`."""
    return propose_schema(LinkInput(SparkTable(df), _LABEL), fields)


def encode(df: DataFrame, schema: Schema, key: Key, *, id: str, columns: Columns | None = None) -> Encoded:
    """Encode each record of `df` as a keyed Bloom filter with a random handle.

    `id` names a column of unique record ids, and `columns` maps schema fields to columns. Raise `VeuError` if
    an id is blank or duplicated, or if no record has enough non-blank fields.
    """
    table = SparkTable(df)
    source, split_key = LinkInput(table, _LABEL), SplitKey(key.require_purpose("linkage"), table.context)
    id = source.resolve_column(id, "Name the column of record ids with id=.")
    encoder = RecordEncoder.from_input(source, schema, columns or {})
    names = list(dict.fromkeys([id, *(name for parts in encoder.sources.values() for name in parts)]))
    ids, handle_key = _assign_handles(table, names)

    def encode_partition(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for rows, _, handles in _iterate_with_handles(handle_key, tables):
            yield build_record_table(handles, encoder.encode_records(rows, split_key.reconstruct_key()))

    records = table.map_partitions(encode_partition, RECORD_SCHEMA, names)
    with translate_executor_errors():
        if records.where(is_usable()).isEmpty():
            raise VeuError(
                f"{_LABEL}: no record has enough of the schema's fields filled in. Check the columns."
            )
    shuffled = records.repartition("handle").sortWithinPartitions("handle")
    return Encoded(add_metadata_columns(shuffled, (schema.fingerprint, compute_key_fingerprint(key))), ids)


def _assign_handles(table: SparkTable, names: list[str]) -> tuple[DataFrame, SplitKey]:
    """Return the handle and id of each record, and the ephemeral key. The first of `names` is the id column.

    A handle is a keyed hash of the id, so a retried task produces the same one. A collision draws a new key.
    """
    while True:
        key = SplitKey(Key.generate("linkage"), table.context)
        ids = table.map_partitions(partial(_build_id_tables, key), "handle string, id string", names)
        with translate_executor_errors():
            ((record_count, handle_count),) = ids.agg(sql.count("*"), sql.count_distinct("handle")).collect()
        if not record_count:
            raise VeuError(f"{_LABEL}: has no records, so there is nothing to link.")
        if handle_count == record_count:
            return ids, key
        if duplicate_count := record_count - ids.select("id").distinct().count():
            raise VeuError(
                f'{_LABEL}: {duplicate_count:,} records have the same "{names[0]}" as another. {_ID_HINT}'
            )


def _build_id_tables(key: SplitKey, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for _, ids, handles in _iterate_with_handles(key, tables):
        yield pa.table({"handle": pa.array(format_handles(handles)), "id": pa.array(ids)}).cast(
            pa.schema({"handle": pa.string(), "id": pa.string()})
        )


def _iterate_with_handles(
    key: SplitKey, tables: Iterator[pa.Table]
) -> Iterator[tuple[pl.DataFrame, pl.Series, Hashes]]:
    """Yield each batch, whose first column is the id, with its ids as text and their handles."""
    for rows in filter(len, map(drop_empty_rows, map(to_polars_frame, tables))):
        ids = as_text(rows.to_series())
        if (ids.fill_null("").str.strip_chars() == "").any():
            raise VeuError(f'{_LABEL}: a record has no "{rows.columns[0]}". {_ID_HINT}')
        yield rows, ids, hash_strings(key.reconstruct_key().derive("handles"), ids)[:, 0]

"""Scan, mask and unmask."""

from collections.abc import Callable, Iterator

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import StructField, StructType

from veu.crypto.key import Key
from veu.detect.classifiers import Detector
from veu.io.memory.adapters import create_adapter
from veu.masking import Masker
from veu.pipeline.unmasking import create_unmasker
from veu.plan import Plan, TablePlan
from veu.planning.binding import prepare_table_plan, scan_table
from veu.planning.compiled_plan import compile_plan
from veu.planning.inference import Scan
from veu.planning.positions import hide_names_in_errors
from veu.spark.executors import SplitKey
from veu.spark.plans import BroadcastPlan
from veu.spark.table import SparkTable
from veu.spark.types import (
    derive_output_type,
    from_plain,
    to_nullable_type,
    to_plain_arrow_type,
    to_plain_type,
)
from veu.spark.value_index import MaskerFactory, attach_value_index, broadcast_value_index


def scan(df: DataFrame, *, detector: Detector | None = None, keep_names: bool = False) -> Scan:
    """Classify each column on the driver from a sample. The result's `plan` can be edited and saved.

    A header or name that identifies a person is given by position, unless `keep_names` declares that none does.
    """
    return scan_table(SparkTable(df), detector, keep_names=keep_names)


def mask(df: DataFrame, plan: Plan | None = None, key: Key | None = None) -> DataFrame:
    """Return a pseudonymised copy of `df`, equal to a local run's. Without a `key`, use an ephemeral one."""
    table = SparkTable(df)
    plan = prepare_table_plan(table, plan)
    plan.verify_key(key)
    with hide_names_in_errors([table]):
        masker = compile_plan(plan, [table], key or Key.generate()).maskers[table.name]
    create_masker = _broadcast_masker(table, plan, masker)
    entries = broadcast_value_index(table, masker, create_masker)
    masked = _transform_table(
        table, masker, lambda: attach_value_index(create_masker(), entries), Masker.mask
    )
    # Spark computes a DataFrame anew for each use, and noise that is drawn again can be averaged away.
    return (
        masked if all(rule.is_deterministic for rule in masker.rules.values()) else masked.localCheckpoint()
    )


def unmask(df: DataFrame, plan: Plan, key: Key) -> DataFrame:
    """Undo `encrypt`, `rekey` and permuted identifiers. Raise `VeuError` if `plan` pins another key.

    A warning names the columns that stay masked, and says if the key could not be verified.
    """
    table = SparkTable(df)
    masker = create_unmasker(table, plan, key)
    return _transform_table(table, masker, _broadcast_masker(table, plan, masker), Masker.unmask)


def _broadcast_masker(table: SparkTable, plan: Plan, masker: Masker) -> MaskerFactory:
    """Broadcast the key and rules of `masker`, and return a function that recreates it on an executor."""
    name, key = table.name, SplitKey(masker.config.key, table.context)
    broadcast_plan = BroadcastPlan(
        Plan({name: TablePlan(dict(masker.rules))}, plan.locale, plan.ascii_only, version=plan.version),
        table.context,
    )

    def create_masker() -> Masker:
        plan = broadcast_plan.load_plan()
        return Masker(name, plan.tables[name].columns, plan.create_surrogate_config(key.reconstruct_key()))

    return create_masker


def _transform_table(
    table: SparkTable,
    masker: Masker,
    create_masker: MaskerFactory,
    transform: Callable[[Masker, pl.DataFrame], pl.DataFrame],
) -> DataFrame:
    """Return `table` with `transform` applied to each batch on the executors, by their copies of `masker`."""
    fields = _build_output_fields(table, masker, transform(masker, pl.DataFrame(schema=table.schema)).schema)
    plain_schema = StructType(
        [
            StructField(f"c{index}", to_plain_type(field.dataType), field.nullable)
            for index, field in enumerate(fields)
        ]
    )
    output_arrow_schema = pa.schema(
        (field.name, to_plain_arrow_type(field.dataType)) for field in plain_schema
    )

    def transform_partition(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        masker = create_masker()
        for adapter in map(create_adapter, batches):
            yield (
                adapter.rebuild_table(transform(masker, adapter.frame))
                .rename_columns(output_arrow_schema.names)
                .cast(output_arrow_schema)
            )

    columns = [
        from_plain(sql.col(alias), field.dataType)
        for alias, field in zip(plain_schema.names, fields, strict=True)
    ]
    return (
        table.map_partitions(transform_partition, plain_schema)
        .select(*columns)
        .toDF(*(field.name for field in fields))
    )


def _build_output_fields(table: SparkTable, masker: Masker, output_schema: pl.Schema) -> list[StructField]:
    """Return the output fields without their metadata, in which Spark ML and others store values."""
    fields = []
    for name, dtype in output_schema.items():
        source_field, is_kept = (
            table.fields[name],
            name in masker.rules and masker.rules[name].preserves_values,
        )
        new_type = to_nullable_type(derive_output_type(source_field.dataType, table.schema[name], dtype))
        fields.append(StructField(source_field.name, new_type, source_field.nullable or not is_kept))
    return fields

"""Compare a copy with its original by hash-partitioning both and running the local audit on each partition."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import msgspec
import polars as pl
import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from veu.actions import Action
from veu.auditing.records import LeakFinding, TableAudit, UnverifiedItem, UtilityMetrics
from veu.errors import VeuError
from veu.io.memory.table import MemoryTable
from veu.pipeline.audit import audit_profiles
from veu.plan import Plan
from veu.plan.reading import suggest_name
from veu.planning.profiling import TableProfile
from veu.spark.executors import create_task
from veu.spark.plans import BroadcastPlan
from veu.spark.table import SparkTable, apply_schema, to_polars_frame

_MAX_SKEW = 4
_ON_HINT = "Pass on= with unmasked columns that distinguish the rows."


def compare_partitions(
    copy: TableProfile,
    original: TableProfile,
    rules: Mapping[str, Action],
    plan: Plan | None,
    on: Sequence[str] | None,
    share_rows: int,
) -> tuple[tuple[LeakFinding, ...], UtilityMetrics | None, tuple[UnverifiedItem, ...]]:
    """Return the leak findings, utility and unverified items of `copy`, comparing about `share_rows` rows per task.

    Rows are partitioned by the columns `on`, or by all unchanged columns. Raise `VeuError` if `share_rows` is
    less than 1, or if those columns do not give matching, balanced partitions.
    """
    tables = [cast(SparkTable, profile.table) for profile in (copy, original)]
    if share_rows < 1:
        raise VeuError(f"share_rows must be at least 1 (got {share_rows}).")
    partition_count = math.ceil(max(1, *(table.row_count for table in tables)) / share_rows)
    names = (
        []
        if partition_count == 1
        else _validate_pairing_columns(tables, on)
        if on
        else _find_unchanged_columns(tables, rules)
    )
    partitioned = [_assign_partitions(table, names, partition_count) for table in tables]
    if partition_count > 1:
        _validate_partitions(partitioned, share_rows, is_inferred=not on)

    schemas = [table.get_arrow_schema() for table in tables]
    profiles = [
        dataclasses.replace(profile, table=MemoryTable(pl.DataFrame())) for profile in (copy, original)
    ]
    broadcast, sent_plan = (
        tables[0].context.broadcast(profiles),
        plan and BroadcastPlan(plan, tables[0].context),
    )

    def audit_partition(groups: Sequence[pa.Table]) -> Iterator[pa.RecordBatch]:
        new, old = (
            dataclasses.replace(profile, table=MemoryTable(_restore_frame(group, schema)))
            for profile, group, schema in zip(broadcast.value, groups, schemas, strict=True)
        )
        plan = sent_plan.load_plan() if sent_plan else None
        result = audit_profiles(
            [new], [old], quasi=(), sensitive=(), person=(), plan=plan, partition_count=partition_count
        )
        yield pa.record_batch({"facts": [msgspec.json.encode(result.tables[0])]})

    task = create_task(audit_partition)
    new, old = (
        frame.repartition(partition_count, "partition_id").groupBy("partition_id") for frame in partitioned
    )
    results = new.cogroup(old).applyInArrow(
        lambda new, old: pa.Table.from_batches(task((new, old))), "facts binary"
    )
    audits = [msgspec.json.decode(encoded, type=TableAudit) for (encoded,) in results.collect()]
    broadcast.destroy()
    if len(audits) == 1:
        return audits[0].survivals, audits[0].utility, audits[0].unverified
    unverified = tuple(dict.fromkeys(item for audit in audits for item in audit.unverified))
    return _merge_findings(audits), _merge_utility(audits, tables[1].row_count), unverified


def _validate_pairing_columns(tables: Sequence[SparkTable], on: Sequence[str]) -> list[str]:
    """Return `on` as a list. Raise `VeuError` if it names a column that is not in both `tables`."""
    names, common = (
        [on] if isinstance(on, str) else list(on),
        tables[0].fields.keys() & tables[1].fields.keys(),
    )
    for name in (name for name in names if name not in common):
        raise VeuError(
            f'on= names "{name}", which is not a column of both tables.{suggest_name(name, common)}'
        )
    return names


def _find_unchanged_columns(tables: Sequence[SparkTable], rules: Mapping[str, Action]) -> list[str]:
    """Return the kept columns that contain the same values in both `tables`."""
    names = [
        name
        for name, rule in rules.items()
        if rule.preserves_values
        and all(name in table.schema and not table.schema[name].is_nested() for table in tables)
    ]

    def compute_checksums(table: SparkTable) -> list[object]:
        hashes = (_hash_columns(table, [name]).cast("decimal(28)") for name in names)
        return list(table.plain.agg(*map(sql.sum, hashes)).collect()[0]) if names else []

    return [name for name, new, old in zip(names, *map(compute_checksums, tables), strict=True) if new == old]


def _hash_columns(table: SparkTable, names: Sequence[str]) -> Column:
    return sql.xxhash64(sql.lit(0), *(table.get_column(name).cast("string") for name in names))


def _assign_partitions(table: SparkTable, names: Sequence[str], partition_count: int) -> DataFrame:
    """Return `table` with the `hash` of the columns `names`, a `row_id` and a `partition_id`."""
    hashed = table.plain.withColumns(
        {"hash": _hash_columns(table, names), "row_id": sql.monotonically_increasing_id()}
    )
    return hashed.withColumn("partition_id", sql.pmod("hash", partition_count))


def _validate_partitions(partitioned: Sequence[DataFrame], share_rows: int, *, is_inferred: bool) -> None:
    """Raise `VeuError` if a partition is too large, or if inferred partitions differ between the tables.

    A leak goes undetected if a row is not in its original's partition, as happens when ids are replaced.
    """
    totals = sql.count("*"), sql.sum(sql.col("hash").cast("decimal(28)"))
    new, old = (
        set(map(tuple, frame.groupBy("partition_id").agg(*totals).collect())) for frame in partitioned
    )
    if is_inferred and new != old:
        raise VeuError(f"The copy's rows cannot be paired with the original's. {_ON_HINT}")
    if max(row_count for _, row_count, _ in new | old) > _MAX_SKEW * share_rows:
        raise VeuError(
            f"A partition has more than {_MAX_SKEW} times share_rows={share_rows:,} rows, because too many "
            f"rows have equal values. {_ON_HINT} Or increase share_rows."
        )


def _restore_frame(group: pa.Table, schema: pa.Schema) -> pl.DataFrame:
    """Return `group` with `schema`, sorted by hash and then by source order."""
    ordered = group.sort_by([("hash", "ascending"), ("row_id", "ascending")])
    return to_polars_frame(
        apply_schema(ordered.drop_columns(["hash", "row_id", "partition_id"]), schema).combine_chunks()
    )


def _merge_findings(audits: Sequence[TableAudit]) -> tuple[LeakFinding, ...]:
    """Sum the findings of `audits`. Row numbers are dropped, since they are relative to a partition."""
    totals: dict[tuple[str, str, str], LeakFinding] = {}
    for finding in (finding for audit in audits for finding in audit.survivals):
        key = finding.column, finding.original_column, finding.kind
        total = totals.get(key, replace(finding, leaks=0, coincidences=0, rows=()))
        totals[key] = replace(
            total, leaks=total.leaks + finding.leaks, coincidences=total.coincidences + finding.coincidences
        )
    return tuple(totals[key] for key in sorted(totals))


def _merge_utility(audits: Sequence[TableAudit], rows_before: int) -> UtilityMetrics | None:
    """Return the utility of the largest partition. A column's state is `same` only if it is in all partitions."""
    measured = [audit.utility for audit in sorted(audits, key=lambda audit: -audit.rows) if audit.utility]
    if not measured:
        return None
    changed = {
        column.column: column
        for audit in measured[::-1]
        for column in audit.columns
        if column.state != "same"
    }
    columns = tuple(changed.get(column.column, column) for column in measured[0].columns)
    return replace(measured[0], rows_before=rows_before, columns=columns)

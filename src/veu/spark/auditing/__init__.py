"""Audit on Spark: aggregate the risk metrics, and compare the copy with its original one partition per task."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
from msgspec.structs import replace
from pyspark.sql import DataFrame

from veu.actions import Action
from veu.auditing.identifiers import count_embedded_identifiers, list_identifiers
from veu.auditing.records import Audit
from veu.pipeline.audit import ColumnNames, prepare_audit
from veu.plan import Plan
from veu.planning.profiling import profile_table
from veu.spark.auditing.comparison import compare_partitions
from veu.spark.auditing.risk import measure_risk
from veu.spark.executors import translate_executor_errors
from veu.spark.table import SparkTable, to_polars_frame


def audit(
    df: DataFrame,
    original: DataFrame | None = None,
    *,
    quasi: ColumnNames = None,
    sensitive: ColumnNames = None,
    person: ColumnNames = None,
    plan: Plan | None = None,
    on: Sequence[str] | None = None,
    share_rows: int = 500_000,
) -> Audit:
    """Return the re-identification risk of `df` and, given its `original`, its leaks and utility.

    Each task compares about `share_rows` rows of both tables. `on` names unmasked columns whose hash assigns a
    row and its original to the same task; the default is all unmasked columns. The other options are those of
    `veu.audit`. Raise `VeuError` if the rows cannot be paired.
    """
    table, original_table = SparkTable(df), None if original is None else SparkTable(original)
    copy, source = profile_table(table), original_table and profile_table(original_table)
    _, rules, roles = prepare_audit([copy], [source] if source else None, plan, quasi, sensitive, person)
    with translate_executor_errors():
        table_audit = measure_risk(table, roles[table.name])
        if not source:
            retained_rules = roles[table.name].rules
            identifiers = list_identifiers(
                copy.columns, retained_rules, embedded_counts=_count_embedded(table, retained_rules)
            )
            return Audit((replace(table_audit, identifiers=identifiers),))
        leak_findings, utility, unverified = compare_partitions(
            copy, source, rules[table.name], plan, on, share_rows
        )
    identifiers = list_identifiers(copy.columns, rules[table.name], leak_findings=leak_findings)
    table_audit = replace(
        table_audit,
        original=source.table.name,
        identifiers=identifiers,
        survivals=leak_findings,
        utility=utility,
        unverified=unverified,
    )
    return Audit((table_audit,), True, sum(finding.leaks for finding in leak_findings))


def _count_embedded(table: SparkTable, rules: Mapping[str, Action]) -> dict[tuple[str, str], int]:
    """Count the cells of non-personal columns that contain an identifier, by column and kind."""

    def count_partition(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        counts = sum(
            (count_embedded_identifiers(to_polars_frame(batch), rules) for batch in tables),
            Counter[tuple[str, str]](),
        )
        for (column, kind), cell_count in counts.items():
            yield pa.table({"column": [column], "kind": [kind], "cells": [cell_count]})

    names = [name for name in table.fields if name not in rules or not rules[name].kinds[0].is_personal]
    if not names:
        return {}
    totals = table.map_partitions(count_partition, "column string, kind string, cells long", names).groupBy(
        "column", "kind"
    )
    return {(column, kind): cell_count for column, kind, cell_count in sorted(totals.sum("cells").collect())}

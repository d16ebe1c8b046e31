"""Compute exact risk metrics. Executors hash each row's class, and the driver collects only histograms."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from veu.auditing.class_counts import (
    compute_risk_from_class_counts,
    compute_risk_from_person_counts,
    hash_person_ids,
    hash_quasi_identifiers,
)
from veu.auditing.fields import FieldExtractor
from veu.auditing.records import DiversityMetrics, RiskMetrics, TableAudit
from veu.auditing.risk import (
    build_contribution,
    compute_diversity_from_counts,
    encode_sensitive_values,
    sort_contributions,
)
from veu.auditing.roles import ColumnRoles
from veu.nested.field import is_inside
from veu.spark.executors import map_arrow_partitions
from veu.spark.table import SparkTable, to_polars_frame


def measure_risk(table: SparkTable, roles: ColumnRoles) -> TableAudit:
    """Return the risk and diversity metrics of `table` for `roles`."""
    if not (table.row_count and roles.quasi):
        return TableAudit(table.name, table.row_count, roles.person)
    paths = {*roles.quasi, *roles.person, *roles.sensitive}
    names = [name for name in table.fields if any(path == name or is_inside(path, name) for path in paths)]
    sensitive_schema = "".join(f", value{n} long, number{n} double" for n in range(len(roles.sensitive)))
    hashes = table.map_partitions(
        partial(_hash_batches, roles), f"classes array<long>, person long{sensitive_schema}", names
    ).persist()
    try:
        # In the common case of one row per person, counting rows is much faster.
        by_person = bool(roles.person) and hashes.select("person").distinct().count() < table.row_count
        risk, *others = _compute_risks(hashes, by_person, grouping_count=1 + 2 * len(roles.quasi))
        sensitive = tuple(
            DiversityMetrics(
                name, roles.rules[name].kinds[0].name, *_compute_diversity(hashes, index, by_person)
            )
            for index, name in enumerate(roles.sensitive)
        )
    finally:
        hashes.unpersist()
    quasi = [
        build_contribution(roles, name, risk_alone.classes, risk, risk_without)
        for name, risk_without, risk_alone in zip(roles.quasi, others[::2], others[1::2], strict=True)
    ]
    return TableAudit(table.name, table.row_count, roles.person, risk, sort_contributions(quasi), sensitive)


def _hash_batches(roles: ColumnRoles, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Yield the class, person and sensitive-value hashes of each batch of `tables`.

    `classes` lists a row's class and then, per quasi-identifier, its class without that column and by it alone.
    """
    for batch in map(to_polars_frame, tables):
        columns = FieldExtractor(roles.rules).extract_row_values(
            batch, {*roles.quasi, *roles.person, *roles.sensitive}
        )
        quasi_hashes, people = list(hash_quasi_identifiers(columns, roles)), hash_person_ids(columns, roles)
        class_hashes = sum(quasi_hashes, np.zeros(batch.height, np.uint64))
        groupings = np.column_stack(
            [
                class_hashes,
                *(
                    grouping
                    for quasi_hash in quasi_hashes
                    for grouping in (class_hashes - quasi_hash, quasi_hash)
                ),
            ]
        )
        classes = pa.FixedSizeListArray.from_arrays(groupings.view(np.int64).ravel(), groupings.shape[1])
        hashes = {
            "classes": classes.cast(pa.list_(pa.int64())),
            "person": pa.nulls(batch.height, pa.int64()) if people is None else people.view(np.int64),
        }
        for index, name in enumerate(roles.sensitive):
            values, numbers = encode_sensitive_values(columns[name])
            hashes[f"value{index}"] = values.to_numpy().view(np.int64)
            hashes[f"number{index}"] = numbers.to_arrow()
        yield pa.table(hashes)


def _compute_risks(hashes: DataFrame, by_person: bool, grouping_count: int) -> list[RiskMetrics]:
    """Return the risk for each grouping in `classes`. A person in several classes counts in the smallest."""
    members = hashes.select(sql.posexplode("classes").alias("grouping_index", "class"), "person")
    members = members.distinct() if by_person else members
    classes = _collect_histograms(
        members.groupBy("grouping_index", "class").agg(sql.count("*").alias("size"))
    )
    if not by_person:
        return [compute_risk_from_class_counts(classes[grouping]) for grouping in range(grouping_count)]
    # Use a join, since a window would send all rows of a large class to one task.
    sizes = members.groupBy("grouping_index", "class").count()
    smallest = (
        members.join(sizes, ["grouping_index", "class"])
        .groupBy("grouping_index", "person")
        .agg(sql.min("count").alias("size"))
    )
    people = _collect_histograms(smallest)
    return [
        compute_risk_from_person_counts(people[grouping], sum(classes[grouping].values()))
        for grouping in range(grouping_count)
    ]


def _collect_histograms(sizes: DataFrame) -> dict[int, dict[int, int]]:
    """Return the row count of `sizes` by grouping and size."""
    histograms: dict[int, dict[int, int]] = defaultdict(dict)
    for grouping, size, count in sizes.groupBy("grouping_index", "size").count().collect():
        histograms[grouping][size] = count
    return histograms


def _compute_diversity(hashes: DataFrame, index: int, by_person: bool) -> tuple[int, float]:
    """Return the l-diversity and t-closeness of the sensitive column at `index`."""
    is_ordered = hashes.where(f"number{index} IS NULL").isEmpty()
    value = f"number{index}" if is_ordered else f"value{index}"
    rows = hashes.selectExpr("classes[0] AS class", f"{value} AS value", "person")
    rows = rows.distinct() if by_person else rows
    totals = pl.DataFrame(rows.groupBy("value").count().toArrow()).sort("value")
    overall = hashes.sparkSession.sparkContext.broadcast([column.to_numpy() for column in totals])

    def measure_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        if frames := [pl.DataFrame(batch) for batch in batches]:
            counts, (values, sizes) = pl.concat(frames), overall.value
            counts = counts.with_columns(value=values.searchsorted(counts["value"].to_numpy()), len="count")
            min_distinct, distance = compute_diversity_from_counts(counts, sizes / sizes.sum(), is_ordered)
            yield pa.record_batch({"l": [min_distinct], "t": [distance]})

    by_class = rows.groupBy("class", "value").count().repartition("class")
    ((min_distinct, distance),) = (
        map_arrow_partitions(by_class, measure_partition, "l long, t double")
        .agg(sql.min("l"), sql.max("t"))
        .collect()
    )
    overall.destroy()
    return min_distinct, distance

"""A Spark DataFrame as a table, whose rows stay on the executors."""

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window, classic
from pyspark.sql import functions as sql
from pyspark.sql.types import BinaryType, StructType

from veu.errors import VeuError
from veu.io import Table
from veu.io.memory.adapters import create_adapter
from veu.io.table import LazyBatch, make_unique_names
from veu.spark.executors import map_arrow_partitions, translate_executor_errors
from veu.spark.types import to_plain, to_plain_arrow_type

type TableFunction = Callable[[Iterator[pa.Table]], Iterator[pa.Table]]

_BATCH_ROWS, _BATCH_BYTES = 30_000, 32 << 20
_BINARY_SAMPLE_BYTES = 2000
_ROW_BITS = 33  # A Spark row id is the partition index followed by this many bits of row index.


class SparkTable(Table):
    def __init__(self, df: DataFrame, name: str = "data") -> None:
        validate_classic_dataframe(df)
        if not df.columns:
            raise VeuError("The DataFrame has no columns. Select some.")
        self.name, self.context = name, df.sparkSession.sparkContext
        self.fields = dict(zip(make_unique_names(df.columns), df.schema, strict=True))
        """The DataFrame's columns, under the names that a plan has for them."""
        # Use positional aliases, since Spark parses dots and backticks in names and ignores case.
        self._aliases = {name: f"c{index}" for index, name in enumerate(self.fields)}
        columns = [to_plain(self.get_column(name), field.dataType) for name, field in self.fields.items()]
        self.plain = df.toDF(*self._aliases.values()).select(*columns).toDF(*self._aliases.values())
        """The rows, in the types of `arrow_schema`."""
        self._samples: dict[int, pl.DataFrame] = {}

    @cached_property
    def schema(self) -> pl.Schema:  # type: ignore[override]
        return to_polars_frame(self.get_arrow_schema().empty_table()).schema

    @cached_property
    def row_count(self) -> int:
        return sum(self._partition_sizes)

    def sample(self, rows: int) -> pl.DataFrame:
        """Return the same rows that a local run would sample from this table."""
        if rows not in self._samples:
            sampled = self.plain.where(self._is_sampled(rows)).select(
                *map(self._truncate_binary, self.fields)
            )
            with translate_executor_errors():
                self._samples[rows] = to_polars_frame(
                    apply_schema(sampled.toArrow(), self.get_arrow_schema())
                )
        return self._samples[rows]

    def get_column(self, name: str) -> Column:
        """Return the column of `plain` for `name`."""
        return sql.col(self._aliases[name])

    def get_arrow_schema(self, names: Sequence[str] | None = None) -> pa.Schema:
        return pa.schema(
            (name, to_plain_arrow_type(self.fields[name].dataType)) for name in names or self.fields
        )

    def read_batches(self) -> Iterator[LazyBatch]:
        raise NotImplementedError(
            "The rows stay on the executors. Send the work to them with `map_partitions`."
        )

    def map_partitions(
        self, work: TableFunction, schema: StructType | str, names: Sequence[str] | None = None
    ) -> DataFrame:
        """Run `work` on each partition's batches of the columns `names`, by default all."""
        columns = self.plain.select(*map(self.get_column, names or self.fields))
        return map_arrow_partitions(
            columns, partial(_run_on_tables, work, self.get_arrow_schema(names)), schema
        )

    def sample_matching_values(
        self, names: Sequence[str], select: Callable[[pl.Series], pl.Series], limit: int
    ) -> dict[str, pl.Series]:
        """Search on the executors, in one pass."""
        matches = self.map_partitions(
            partial(_select_values, select, limit), "name string, count long, ipc binary", names
        )
        earlier = Window.partitionBy("name").orderBy("position").rowsBetween(Window.unboundedPreceding, -1)
        matches = matches.withColumn("position", sql.monotonically_increasing_id())
        matches = matches.withColumn("earlier", sql.sum("count").over(earlier))
        with translate_executor_errors():
            parts = pl.DataFrame(matches.where(sql.expr(f"coalesce(earlier, 0) < {limit}")).toArrow())
        return {
            name: pl.concat(map(pl.read_ipc, payloads)).to_series()
            for name, payloads in parts.sort("position").group_by("name").agg("ipc").iter_rows()
        }

    @cached_property
    def _partition_sizes(self) -> list[int]:
        if self.plain.isStreaming:
            raise VeuError(
                "A stream cannot be sampled. Scan a table of the same columns, and pass its plan, "
                "with no rule that has proposed_when_empty."
            )
        with translate_executor_errors():
            counts = self.plain.groupBy(sql.spark_partition_id()).count().collect()
        sizes = {row[0]: row[1] for row in counts}
        return [sizes.get(partition, 0) for partition in range(max(sizes, default=0) + 1)]

    def _is_sampled(self, rows: int) -> Column:
        """Return a predicate for the rows of `sample_evenly`. The spacing survives repartitioning."""
        if self.row_count <= rows:
            return sql.lit(True)
        starts = ", ".join(f"{start}L" for start in accumulate(self._partition_sizes, initial=0))
        start = f"coalesce(get(array({starts}), spark_partition_id()), 0)"
        index = f"{start} + (monotonically_increasing_id() & {2**_ROW_BITS - 1}L)"
        steps = max(rows - 1, 1)
        return sql.expr(f"pmod(-({index}) * {steps}, {self.row_count - 1}L) < {steps}")

    def _truncate_binary(self, name: str) -> Column:
        """Return column `name`, truncated if binary so that a sample fits in the driver's memory."""
        is_binary = isinstance(self.fields[name].dataType, BinaryType)
        return self.get_column(name).substr(1, _BINARY_SAMPLE_BYTES) if is_binary else self.get_column(name)


def validate_classic_dataframe(df: Any) -> None:
    """Raise `VeuError` unless `df` is a DataFrame of a classic session, not of Spark Connect."""
    if not isinstance(df, DataFrame):
        raise VeuError(f"Expected a Spark DataFrame, and got a {type(df).__name__}.")
    if not type(df).__module__.startswith(classic.__name__):
        raise VeuError(
            "Spark Connect would put the key in the query plan. Use a classic session, as spark-submit gives."
        )


def to_polars_frame(table: pa.Table) -> pl.DataFrame:
    return create_adapter(table).frame


def apply_schema(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Rename and cast `table` to `schema`. Raise `VeuError` for invalid UTF-8, which Polars would not check."""
    for name, column in zip(schema.names, table.columns, strict=True):
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            raise VeuError(
                f'column "{name}": holds text that is not UTF-8. Read the source with its own encoding, or fix '
                "the column with Spark's make_valid_utf8."
            ) from None
    return table.rename_columns(schema.names).cast(schema)


def _run_on_tables(
    work: TableFunction, schema: pa.Schema, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for result in work(apply_schema(table, schema) for table in _coalesce_batches(batches)):
        yield from result.to_batches()


def _coalesce_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Merge Spark's small batches to amortize the per-batch overhead."""
    pending, row_count, byte_count = [], 0, 0
    for batch in batches:
        pending.append(batch)
        row_count, byte_count = row_count + batch.num_rows, byte_count + batch.nbytes
        if row_count >= _BATCH_ROWS or byte_count >= _BATCH_BYTES:
            yield pa.Table.from_batches(pending).combine_chunks()
            pending, row_count, byte_count = [], 0, 0
    if row_count:
        yield pa.Table.from_batches(pending).combine_chunks()


def _select_values(
    select: Callable[[pl.Series], pl.Series], limit: int, tables: Iterator[pa.Table]
) -> Iterator[pa.Table]:
    """Yield, as Arrow IPC, the values that `select` returns for each column until it has `limit`."""
    counts: dict[str, int] = {}
    for table in tables:
        for column in to_polars_frame(table):
            if counts.get(column.name, 0) < limit and len(values := select(column).head(limit)):
                counts[column.name] = counts.get(column.name, 0) + len(values)
                # The oldest format copies these values out of the buffers that they share with other rows.
                values.to_frame().write_ipc(ipc := io.BytesIO(), compat_level=pl.CompatLevel.oldest())
                yield pa.table({"name": [column.name], "count": [len(values)], "ipc": [ipc.getvalue()]})

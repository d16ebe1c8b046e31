"""Encodings as a DataFrame: `handle`, `filter`, the format version, and the schema and key fingerprints."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql

from veu.arrays import Hashes
from veu.errors import VeuError
from veu.linkage.encodings import Encodings, format_handles
from veu.linkage.schema import FILTER_WORDS
from veu.linkage.whitening import WHITENING_SAMPLE_SIZE
from veu.spark.executors import translate_executor_errors
from veu.spark.table import validate_classic_dataframe

VERSION = 1
RECORD_SCHEMA = "handle string, filter binary"

_FILTER_BYTES = 8 * FILTER_WORDS
_METADATA_COLUMNS = ("version", "schema_fingerprint", "key_fingerprint")


def build_record_table(handles: Hashes, filters: NDArray[np.uint64]) -> pa.Table:
    """Return `handles` and `filters` as an Arrow table with `RECORD_SCHEMA`."""
    fixed = pa.Array.from_buffers(pa.binary(_FILTER_BYTES), len(filters), [None, pa.py_buffer(filters)])
    return pa.table(
        {"handle": pa.array(format_handles(handles)).cast(pa.string()), "filter": fixed.cast(pa.binary())}
    )


def extract_filters(records: pa.Table | pa.RecordBatch) -> NDArray[np.uint64]:
    """Return the `filter` column of `records` as one row of 64-bit words per record."""
    fixed = pa.chunked_array(records["filter"]).cast(pa.binary(_FILTER_BYTES)).combine_chunks()
    words = np.frombuffer(fixed.buffers()[1] or b"", "<u8").reshape(-1, FILTER_WORDS)
    return words[fixed.offset : fixed.offset + len(fixed)].copy()


def add_metadata_columns(records: DataFrame, fingerprints: Sequence[str]) -> DataFrame:
    """Add `VERSION` and the schema and key `fingerprints` to `records` as constant columns."""
    return records.withColumns(
        dict(zip(_METADATA_COLUMNS, map(sql.lit, (VERSION, *fingerprints)), strict=True))
    )


def is_usable() -> Column:
    """Return a condition that is true for records with a non-empty filter."""
    return sql.col("filter") != bytes(_FILTER_BYTES)


@dataclass(frozen=True)
class DistributedEncodings:
    """One owner's encodings, without the empty filters."""

    records: DataFrame
    record_count: int
    sample: Encodings
    """The records with the lowest handles, which begin an encodings file too. The handles are strings."""

    @classmethod
    def from_encodings(cls, encodings: DataFrame | Encodings) -> DistributedEncodings:
        """Validate and sample `encodings`.

        Raise `VeuError` if they are empty, corrupt or of another version, or mix schemas or keys.
        """
        df = _to_dataframe(encodings) if isinstance(encodings, Encodings) else encodings
        validate_classic_dataframe(df)
        if not {("handle", "string"), ("filter", "binary")} <= {*df.dtypes} or not {*_METADATA_COLUMNS} <= {
            *df.columns
        }:
            raise VeuError(
                "This DataFrame contains no encodings. Pass the `encodings` of `veu.spark.link.encode`."
            )
        is_valid = (sql.length("filter") == _FILTER_BYTES) & sql.col("handle").rlike("^h[0-9a-f]{16}$")
        totals = sql.count_if(is_usable()), sql.count("*") - sql.count_if(is_valid)
        with translate_executor_errors():
            groups = df.groupBy(*_METADATA_COLUMNS).agg(*totals).head(2)
        if len(groups) != 1:
            problem = "mix several schemas or keys" if groups else "have no records"
            raise VeuError(f"The encodings {problem}. Ask their owner to encode again.")
        version, schema, key, count, corrupt_count = groups[0]
        if str(version) != str(VERSION):
            raise VeuError("The encodings were made by a newer veu. Upgrade veu.")
        if corrupt_count:
            raise VeuError(
                f"{corrupt_count:,} of the encodings are corrupt. Ask their owner to send them again."
            )

        records = df.select("handle", "filter").where(is_usable())
        # Handles are uniformly distributed, so executors need to send only those below a threshold.
        max_handle = min(2**64 * 2 * WHITENING_SAMPLE_SIZE // max(count, 1), 2**64 - 1)
        sample = (
            records.where(sql.col("handle") <= f"h{max_handle:016x}")
            .toArrow()
            .sort_by("handle")[:WHITENING_SAMPLE_SIZE]
        )
        return cls(
            records, count, Encodings(sample["handle"].to_numpy(), extract_filters(sample), schema, key)
        )


def _to_dataframe(encodings: Encodings) -> DataFrame:
    records = SparkSession.active().createDataFrame(
        build_record_table(encodings.handles, encodings.filters), RECORD_SCHEMA
    )
    return add_metadata_columns(records, (encodings.schema_fingerprint, encodings.key_fingerprint))

"""`veu link encode`: encode records as keyed Bloom filters."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from veu.crypto.key import Key
from veu.detect.dates import DateSummary
from veu.errors import VeuError
from veu.files import write_atomically
from veu.io.parallel import map_in_parallel
from veu.linkage.encodings import Encodings, format_handles
from veu.linkage.filters import encode_filters
from veu.linkage.normalization import clear_placeholders
from veu.linkage.schema import Schema
from veu.linkage.similarities import Filters
from veu.pipeline.link.ids import validate_ids, write_ids
from veu.pipeline.link.tables import Data, LinkInput, open_link_input
from veu.pipeline.outputs import validate_outputs
from veu.plan.reading import suggest_name
from veu.text.dates import DateConvention
from veu.text.typed import as_text

type Columns = Mapping[str, str | Sequence[str]]
"""The source column, or columns to concatenate, by schema field. An omitted field uses the column of its name."""

_BATCH_ROWS = 16_384
_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Encoded:
    """The result of `encode`."""

    encodings: Encodings
    """For the matcher."""
    ids: pl.DataFrame = field(repr=False)
    """`handle` and `id`, for the data owner only."""

    def save(
        self, path: str | os.PathLike[str], ids: str | os.PathLike[str], *, overwrite: bool = False
    ) -> None:
        """Write the encodings to `path` and the handle-to-id table to `ids`."""
        validate_outputs(Path(path), Path(ids), inputs=(), overwrite=overwrite)
        with write_atomically(Path(path), overwrite=overwrite) as temporary_path:
            self.encodings.write(temporary_path)
            with write_atomically(Path(ids), overwrite=overwrite) as ids_temporary_path:
                write_ids(self.ids, ids_temporary_path)


@dataclass(frozen=True)
class RecordEncoder:
    """Encodes one data owner's rows. `sources` and `dates` hold the columns and date convention of each field."""

    schema: Schema
    sources: dict[str, list[str]]
    dates: dict[str, DateConvention]

    @classmethod
    def from_input(cls, source: LinkInput, schema: Schema, columns: Columns) -> RecordEncoder:
        """Return an encoder for `source`. Raise `VeuError` if `columns` does not fit `schema` or `source`."""
        sources = _resolve_source_columns(source, schema, columns)
        return cls(schema, sources, _infer_date_conventions(source, schema, sources))

    def encode_records(self, batch: pl.DataFrame, key: Key) -> Filters:
        """Return one Bloom filter for each row of `batch`."""
        rows = pl.DataFrame(
            {name: _concatenate_columns(batch, parts) for name, parts in self.sources.items()}
        )
        return encode_filters(rows, self.schema, key, self.dates)


def encode(
    data: Data, schema: Schema, key: Key, *, id: str, columns: Columns | None = None, table: str | None = None
) -> Encoded:
    """Encode each record of `data` as a keyed Bloom filter with a random handle.

    `id` names a column of unique record ids, and `columns` maps schema fields to columns. Raise `VeuError` if
    `key` is not a linkage key, an id is blank or duplicated, or no record has enough non-blank fields.
    """
    key.require_purpose("linkage")
    with open_link_input(data, table, expected_column=id) as source:
        id = source.resolve_column(id, "Name the column of record ids with --id.")
        encoder = RecordEncoder.from_input(source, schema, columns or {})

        def encode_batch(batch: pl.DataFrame) -> tuple[pl.Series, Filters]:
            return as_text(batch[id]), encoder.encode_records(batch, key)

        encoded_batches: list[tuple[pl.Series, Filters]] = []
        map_in_parallel(
            (part for batch in source.read_batches() for part in batch.iter_slices(_BATCH_ROWS)),
            encode_batch,
            encoded_batches.append,
        )
    if not encoded_batches:
        raise VeuError(f"{source.label}: has no records, so there is nothing to link.")
    ids = validate_ids(pl.concat([ids for ids, _ in encoded_batches]).alias(id), source.label)
    filters = np.concatenate([filters for _, filters in encoded_batches])
    if not filters.any():
        raise VeuError(
            f"{source.label}: no record has enough of the schema's fields filled in. Check the columns."
        )
    encodings, handles = Encodings.from_filters(filters, schema, key)
    return Encoded(encodings, pl.DataFrame({"handle": format_handles(handles), "id": ids}))


def _resolve_source_columns(source: LinkInput, schema: Schema, columns: Columns) -> dict[str, list[str]]:
    """Return the source columns of each field. Raise `VeuError` for an unknown field or a missing or reused
    column.
    """
    for name in columns:
        if name not in schema.fields:
            advice = suggest_name(name, schema.fields) or f" Its fields are {', '.join(schema.fields)}."
            raise VeuError(f'The schema has no field "{name}" to map a column onto.{advice}')
    sources = {}
    for name in schema.fields:
        parts = columns.get(name, name)
        advice = f"Name the column for this schema field with --map {name}=COLUMN."
        sources[name] = [
            source.resolve_column(part, advice) for part in ([parts] if isinstance(parts, str) else parts)
        ]
    # A column mapped to two fields would bypass the schema's check against frequency analysis.
    mapped_columns = [part for parts in sources.values() for part in parts]
    if duplicates := [part for part in mapped_columns if mapped_columns.count(part) > 1]:
        raise VeuError(
            f'The column "{duplicates[0]}" is mapped more than once. Give each field its own column.'
        )
    return sources


def _concatenate_columns(rows: pl.DataFrame, parts: list[str]) -> pl.Series:
    """Return the columns `parts` of `rows` as text, joined by spaces."""
    if len(parts) == 1:
        return as_text(rows[parts[0]])
    texts = [pl.lit(clear_placeholders(as_text(rows[name]))) for name in parts]
    return pl.select(pl.concat_str(texts, separator=" ")).to_series()


def _infer_date_conventions(
    source: LinkInput, schema: Schema, sources: dict[str, list[str]]
) -> dict[str, DateConvention]:
    """Return the date convention (day or month first) of each date field, inferred from a sample of `source`."""
    conventions = {}
    for name in (name for name, schema_field in schema.fields.items() if schema_field.tokens == "date"):
        values = clear_placeholders(_concatenate_columns(source.table.sample(_SAMPLE_ROWS), sources[name]))
        if dates := DateSummary.from_values(values.filter(values != "").to_list()):
            conventions[name] = dates.to_convention("dmy")
    return conventions

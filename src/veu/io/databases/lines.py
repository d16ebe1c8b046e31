"""Rows as tab-separated lines, the text format of PostgreSQL's COPY. MySQL's rows are selected in it too."""

import io
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl

from veu.errors import VeuError
from veu.io.databases.batch import MAX_BATCH_BYTES, MAX_BATCH_ROWS, ColumnChange, find_changes
from veu.io.databases.geometry import Geometry
from veu.io.databases.metadata import ColumnMetadata, TableMetadata
from veu.io.databases.types import SearchVector
from veu.text.columns import scatter_values, to_bool_array

_NULL = "\\N"
_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r", "\b": "\\b", "\f": "\\f", "\v": "\\v"}
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}


class LineBatch:
    """A `DatabaseBatch` parsed from tab-separated lines."""

    def __init__(self, table: TableMetadata, data: bytes) -> None:
        self._columns = table.columns
        self._text = _parse_lines(data, table)
        self.decoded = pl.DataFrame([_decode_column(table, cells) for cells in self._text])

    def to_stored_rows(self, changes: dict[str, ColumnChange]) -> pl.DataFrame:
        def coerce_text(column: ColumnMetadata, text: pl.Series) -> pl.Series:
            text = column.type.coerce_text(text)
            return text.fill_null(column.type.empty) if column.required else text

        return self._encode_columns(changes, coerce_text)

    def to_exported_rows(self, transformed: pl.DataFrame, *, typed: bool) -> pl.DataFrame:
        def needs_encoding(new: pl.Series) -> bool:
            as_stored = not typed or isinstance(self._columns[new.name].type, Geometry | SearchVector)
            return as_stored and new.dtype == self.decoded.schema[new.name]

        names = [new.name for new in transformed if needs_encoding(new)]
        if not names:
            return transformed
        changes = find_changes(self.decoded, transformed)
        return transformed.with_columns(self._encode_columns(changes, lambda column, text: text, names))

    def _encode_columns(
        self,
        changes: dict[str, ColumnChange],
        coerce: Callable[[ColumnMetadata, pl.Series], pl.Series],
        names: Iterable[str] | None = None,
    ) -> pl.DataFrame:
        """Return the text of the columns `names` (default: all), with `changes` encoded and passed to `coerce`."""

        def encode_column(column: ColumnMetadata) -> pl.Series:
            text = self._text[column.name]
            if changes and isinstance(column.type, SearchVector):
                stale = np.any([change.rows for change in changes.values()], axis=0) & to_bool_array(
                    text.is_not_null()
                )
                return scatter_values(text, stale, pl.repeat("", int(stale.sum()), eager=True))
            if not (change := changes.get(column.name)):
                return text
            return scatter_values(
                text,
                change.rows,
                coerce(column, column.type.encode_values(change.values, text.filter(change.rows))),
            )

        return pl.DataFrame(
            [encode_column(self._columns[name]).alias(name) for name in names or self._columns]
        )


def batch_lines(table: TableMetadata, lines: Iterable[bytes]) -> Iterator[Callable[[], LineBatch]]:
    """Yield loaders for batches of whole `lines`, at least one."""
    data, row_count, is_first = bytearray(), 0, True
    for line in lines:
        data += line
        row_count += 1
        if row_count == MAX_BATCH_ROWS or len(data) > MAX_BATCH_BYTES:
            yield partial(LineBatch, table, bytes(data))
            data, row_count, is_first = bytearray(), 0, False
    if row_count or is_first:
        yield partial(LineBatch, table, bytes(data))


def render_lines(text: pl.DataFrame) -> bytes:
    """Return the rows of `text` as escaped, tab-separated lines."""

    def write_lines(rows: pl.DataFrame) -> bytes:
        file = io.BytesIO()
        rows.write_csv(file, include_header=False, separator="\t", quote_style="never", null_value=_NULL)
        return file.getvalue()

    # Most batches need no escapes, which is quicker to see afterwards than before.
    data = write_lines(text)
    control_count = np.count_nonzero(np.frombuffer(data, np.uint8) < ord(" "))
    if control_count == text.height * text.width and not _has_backslash(text, data):
        return data
    return write_lines(pl.DataFrame([cells.str.replace_many(_ESCAPES) for cells in text]))


def _parse_lines(data: bytes, table: TableMetadata) -> pl.DataFrame:
    """Return the unescaped cells of the lines in `data`, as text."""
    # Without a dummy first row, a cell could be mistaken for a byte order mark or a zlib header.
    text = pl.read_csv(
        b"\t".join([b"-"] * len(table.columns)) + b"\n" + data,
        has_header=False,
        separator="\t",
        quote_char=None,
        null_values=_NULL,
        empty_string_is_null=False,
        schema=dict.fromkeys(table.columns, pl.String),
    )[1:].rechunk()
    if not _has_backslash(text, data):
        return text
    return pl.DataFrame([cells.str.replace_many(_UNESCAPES) for cells in text])


def _has_backslash(text: pl.DataFrame, lines: bytes) -> bool:
    """Return whether `lines`, the encoding of `text`, have a backslash outside their null markers."""
    count = np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\\"))
    return bool(count > sum(cells.null_count() for cells in text))


def _decode_column(table: TableMetadata, text: pl.Series) -> pl.Series:
    """Decode the column `text`. Raise `VeuError`, naming the table and column, if a value is malformed."""
    try:
        return table.columns[text.name].type.decode_values(text).alias(text.name)
    except VeuError as error:
        raise VeuError(f'table "{table.name}", column "{text.name}": {error}') from None

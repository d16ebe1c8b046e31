"""Read a query's columns so that a row affects only its own values, and never causes an error."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from veu.errors import VeuError
from veu.io import Layout, Source, Table, open_source
from veu.io.formats import FileName
from veu.io.formats.csv.detection import parse_first_records
from veu.io.formats.csv.records import find_last_boundary, split_valid_records
from veu.io.formats.csv.regular import parse_regular
from veu.io.formats.csv.table import CHUNK_BYTES
from veu.io.formats.excel.table import SheetTable
from veu.io.header_detection import HEADER_SAMPLE_ROWS
from veu.io.table import make_unique_names
from veu.pipeline.dp.documents import read_documents
from veu.pipeline.dp.layout import (
    DELIMITER_HINT,
    JSON_EXTENSIONS,
    DeclaredFile,
    assign_layout,
    locate_table,
    open_declared_file,
)
from veu.pipeline.dp.sqlite import is_sqlite, read_as_text
from veu.plan.reading import suggest_name

_CP1252_FALLBACK = "veu-cp1252"
_COLUMN_NUMBER = re.compile(r"column_([1-9]\d{0,3})", re.ASCII)
_LAYOUT_ADVICE = " If the header was misread, give --title-rows, --no-header, --delimiter or --encoding."


def _decode_as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_CP1252_FALLBACK, _decode_as_cp1252)


@dataclass(frozen=True)
class QueryInput:
    """At least one batch with the requested columns, and the layout by which they are read."""

    batches: Iterator[pl.DataFrame]
    layout: Layout


@contextmanager
def open_query_input(
    location: str | Path, table: str | None, columns: Sequence[str], declared: Layout
) -> Iterator[QueryInput]:
    """Open `columns` of `table`. Raises `VeuError` if the table, or a column in its header or schema, is missing."""
    with ExitStack() as cleanup:
        layouts: dict[str, Layout] = {}
        if table_location := locate_table(location, table):
            location, table = table_location.path, table_location.name
            file = open_declared_file(location, declared, cleanup)
            if file.is_delimited or file.extension in JSON_EXTENSIONS:
                if table not in (None, "stdin", FileName.from_path(location).stem):
                    raise VeuError(f"{file.content.label}: holds one table. Leave out --table.")
                read = _read_delimited if file.is_delimited else read_documents
                yield QueryInput(read(file, _decode_blocks(file), columns), file.layout)
                return
            layouts = assign_layout(table, file.layout)
        selected = select_table(cleanup.enter_context(open_source(location, layouts)), table)
        if isinstance(selected, SheetTable):
            yield QueryInput(_read_sheet(selected, columns), selected.layout)
            return
        validate_columns(selected, columns)
        yield QueryInput(
            read_as_text(selected, columns) if is_sqlite(selected) else selected.read_frames(), Layout()
        )


def select_table(source: Source, name: str | None) -> Table:
    """Return the table `name`, or the only one if `name` is None. Raises `VeuError` if there is no such table."""
    tables = {table.name: table for table in source.tables}
    if name not in tables and (name or len(tables) > 1):
        raise VeuError(f"Choose a table with --table: {', '.join(list(tables)[:20])}.")
    return tables[name] if name else source.tables[0]


def validate_columns(table: Table, columns: Sequence[str]) -> None:
    """Raise `VeuError` unless each of `columns` is in `table` and has a scalar type."""
    _validate_names(table.name, table.schema.names(), columns, has_layout=table.layout.header is not None)
    for column in columns:
        if table.schema[column].is_nested():
            raise VeuError(f'{table.name}: "{column}" holds structs or lists. Name a plain column.')


def _validate_names(label: str, names: list[str], columns: Sequence[str], *, has_layout: bool = True) -> None:
    for column in columns:
        if column not in names:
            advice = suggest_name(column, names) or _LAYOUT_ADVICE * has_layout
            raise VeuError(f'{label}: has no column "{column}".{advice}')


def _generate_names(columns: Sequence[str]) -> list[str]:
    """Return `column_1` and so on, up to the highest number in `columns`, for a table with no header."""
    numbers = (int(match[1]) for column in columns if (match := _COLUMN_NUMBER.fullmatch(column)))
    return make_unique_names([None] * max(numbers, default=1))


def _decode_blocks(file: DeclaredFile) -> Iterator[str]:
    """Yield the text. Bytes that are invalid in UTF-8 are read as CP1252; in other encodings they are replaced."""
    decoder = codecs.getincrementaldecoder(file.codec)(
        _CP1252_FALLBACK if file.codec == "utf-8" else "replace"
    )
    blocks = map(decoder.decode, file.content.read_blocks(CHUNK_BYTES))
    yield next(blocks).removeprefix("\ufeff")
    yield from blocks
    yield decoder.decode(b"", final=True)


def _read_delimited(
    file: DeclaredFile, blocks: Iterator[str], columns: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Yield the well-formed records. A record with more values than the header has columns is omitted."""
    delimiter, has_header = file.layout.delimiter or ",", bool(file.layout.header)
    header, body = _split_header(next(blocks), file.layout)
    names = make_unique_names(header) if has_header else _generate_names(columns)
    _validate_names(file.content.label, names, columns)
    indices, column_count = [names.index(column) for column in columns], len(names)

    def parse_chunk(data: bytes, *, is_final: bool) -> tuple[pl.DataFrame, bytes]:
        if block := parse_regular(data, delimiter, names):
            return block.rows.select(columns), b""
        rows, remainder = split_valid_records(data.decode(), delimiter, is_final=is_final)
        values = [
            [row[index] if index < len(row) else None for index in indices]
            for row in rows
            if not (has_header and any(row[column_count:]))
        ]
        return pl.DataFrame(values, dict.fromkeys(columns, pl.String), orient="row"), remainder.encode()

    pending = b""
    for text in chain([body], blocks):
        pending += text.encode()
        if boundary := find_last_boundary(pending, delimiter, len(pending)):
            batch, remainder = parse_chunk(pending[:boundary], is_final=False)
            pending = remainder + pending[boundary:]
            yield batch
    yield parse_chunk(pending + b"\n", is_final=True)[0]


def _split_header(text: str, layout: Layout) -> tuple[list[str], str]:
    """Return the header's values, and the text after the title rows and the header."""
    if hint := DELIMITER_HINT.match(text):
        text = text[hint.end() :]
    delimiter, title_count, offset = layout.delimiter or ",", layout.title_rows or 0, 0
    for index, record in enumerate(parse_first_records(text, delimiter, title_count + HEADER_SAMPLE_ROWS)):
        if index >= title_count and not layout.header:
            break
        offset = record.start + len(delimiter.join(record.cells) + record.end)
        if index >= title_count and not record.is_blank:
            return record.values, text[offset:]
    return [], text[offset:]


def _read_sheet(table: SheetTable, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Name the columns by the header or by position. `table.schema` depends on which columns hold any value."""
    if table.formatting.has_header:
        header = dict(
            table.formatting.non_empty_cells.filter(pl.col("row") == table.formatting.top)
            .select("column", "text")
            .iter_rows()
        )
        names = make_unique_names([header.get(index) for index in range(max(header) + 1)])
    else:
        names = _generate_names(columns)
    _validate_names(table.name, names, columns)
    stored_names = dict(zip(table.formatting.columns.tolist(), table.schema, strict=True))
    for batch in table.read_frames():
        missing = pl.Series(dtype=pl.String).extend_constant(None, batch.height)
        yield pl.DataFrame(
            {
                name: batch.get_column(stored_names.get(names.index(name), ""), default=missing)
                for name in columns
            }
        )

"""Write JSON or JSON Lines with the source's formatting, or one document per line if the format changes."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np
import polars as pl

from veu.errors import VeuError
from veu.io.as_text import convert_columns_to_text
from veu.io.formats.csv.encoding import transcode_bytes
from veu.io.formats.format import Output
from veu.io.formats.json.table import LINES_EXTENSIONS, JsonBlock, JsonFormatting, get_documents
from veu.io.sink import OutputBatch, TableTask, TableWriter, Writers
from veu.text.json_scanner import find_marks
from veu.text.ragged import RaggedArray


def write(tasks: Sequence[TableTask], output: Output) -> Writers:
    """Yield the writer of the one table in `tasks`."""
    (task,) = tasks
    if not isinstance(formatting := task.table.formatting, JsonFormatting):
        return _write_lines(task, _encode_objects, output)
    if formatting.is_lines == (output.extension in LINES_EXTENSIONS):
        return _write_formatted(task, formatting, output)
    return _write_lines(task, _encode_documents, output)


def _write_formatted(task: TableTask, formatting: JsonFormatting, output: Output) -> Writers:
    """Write each document between its original whitespace."""
    envelope = list(formatting.envelope)

    def transcode(data: bytes) -> bytes:
        try:
            return transcode_bytes(data, "utf-8", formatting.encoding.codec)
        except UnicodeEncodeError:
            raise VeuError(
                f"{output.label}: would get a character that {formatting.encoding.name}, the source's encoding, "
                "lacks. Change that text in the plan, or save the source as UTF-8."
            ) from None

    def encode(batch: OutputBatch) -> tuple[int, bytes, bool]:
        block = batch.original.formatting
        data = _join_documents(block, get_documents(batch))
        if batch.index == 0 and formatting.has_wrapper:
            envelope[:], data = _split_wrapper(data, formatting.envelope, task.table.name), b""
        return batch.index, transcode(data), block.ends_run

    def write_batch(payload: tuple[int, bytes, bool]) -> None:
        index, data, ends_run = payload
        if index == 0:
            output.file.write(formatting.encoding.bom + transcode(envelope.pop(0)))
        output.file.write(data)
        if ends_run:
            output.file.write(transcode(envelope.pop(0)))

    yield TableWriter(task, write_batch, encode)


def _join_documents(block: JsonBlock, documents: pl.Series) -> bytes:
    """Return `documents` concatenated with the whitespace and separators of `block`."""
    if block.documents.has_nulls():
        documents = block.documents.clone().scatter(block.documents.is_not_null().arg_true(), documents)
    items = pl.concat_str(pl.lit(block.before), pl.lit(documents), pl.lit(block.after), ignore_nulls=True)
    return RaggedArray.from_utf8(pl.select(items).to_series()).items.tobytes()


def _split_wrapper(data: bytes, envelope: list[bytes], table_name: str) -> list[bytes]:
    """Split the transformed wrapper `data` at the same arrays that split the original into `envelope`."""

    def find_array_starts(data: bytes) -> list[int]:
        marks = find_marks(data, b",")
        return [int(offset) + 1 for offset in marks.offsets[marks.characters == ord("[")]]

    # A transform changes only values, so the emptied arrays are found again by counting brackets.
    old_starts, new_starts = find_array_starts(b"".join(envelope)), find_array_starts(data)
    if len(old_starts) != len(new_starts):
        raise VeuError(
            f"{table_name}: the plan replaces the whole document. Give rules for its paths instead."
        )
    boundaries = [
        new_starts[old_starts.index(offset)]
        for offset in np.cumsum([len(segment) for segment in envelope[:-1]])
    ]
    return [data[start:end] for start, end in zip([0, *boundaries], [*boundaries, len(data)], strict=True)]


def _write_lines(task: TableTask, encode: Callable[[OutputBatch], pl.Series], output: Output) -> Writers:
    """Write one document to a line, as JSON Lines or inside an array."""
    as_array = output.extension not in LINES_EXTENSIONS
    separator = ",\n" if as_array else "\n"
    line_count = 0

    def write_batch(lines: pl.Series) -> None:
        nonlocal line_count
        if len(lines):
            opening = separator if line_count else "[\n" * as_array
            output.file.write((opening + lines.str.join(separator).item()).encode())
        line_count += len(lines)

    yield TableWriter(task, write_batch, encode)
    if as_array:
        output.file.write(b"\n]\n" if line_count else b"[]\n")
    elif line_count:
        output.file.write(b"\n")


def _encode_documents(batch: OutputBatch) -> pl.Series:
    # JSON strings cannot contain a raw newline, so whitespace next to one is outside any string.
    return get_documents(batch).str.replace_all(r"[ \t]*[\r\n][ \t\r\n]*", "")


def _encode_objects(batch: OutputBatch) -> pl.Series:
    """Return each row of `batch` as a JSON object."""
    rows = batch.rows
    values = convert_columns_to_text(
        rows.select(name for name, dtype in rows.schema.items() if dtype in (pl.Binary, pl.Duration))
    )
    rows = rows.with_columns(values)
    if any(dtype.is_nested() for dtype in rows.dtypes):  # Polars cannot write every type that these may hold.
        return pl.Series(
            [msgspec.json.encode(row).decode() for row in rows.iter_rows(named=True)], dtype=pl.String
        )
    return pl.Series(rows.write_ndjson().split("\n")[:-1], dtype=pl.String)

"""Write delimited text with the source's formatting, or with defaults if the source has another format."""

from collections.abc import Iterable, Sequence
from functools import partial

import polars as pl

from veu.errors import VeuError
from veu.io.as_text import convert_columns_to_text
from veu.io.formats.csv.block import render_block, reset_quoting
from veu.io.formats.csv.encoding import Encoding, transcode_bytes
from veu.io.formats.csv.records import quote_cell, unquote_cell
from veu.io.formats.csv.table import CsvFormatting
from veu.io.formats.format import Output
from veu.io.sink import OutputBatch, TableTask, TableWriter, Writers

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def write(tasks: Sequence[TableTask], output: Output) -> Writers:
    """Yield the writer of the one table in `tasks`."""
    (task,) = tasks
    if isinstance(formatting := task.table.formatting, CsvFormatting):
        yield TableWriter(task, output.file.write, _FormattedEncoder(task, formatting, output))
    else:
        yield TableWriter(
            task, output.file.write, partial(_encode_plain, _DELIMITERS.get(output.extension, ","))
        )


class _FormattedEncoder:
    """Encodes a batch with the delimiter, quoting, line ends and encoding of its source."""

    def __init__(self, task: TableTask, formatting: CsvFormatting, output: Output) -> None:
        self._names, self._transform, self._formatting = task.table.schema.names(), task.transform, formatting
        self._label = output.label
        self._delimiter = formatting.head.delimiter
        if output.extension == ".tsv" and formatting.extension != ".tsv":
            self._delimiter = "\t"
        elif (formatting.extension, output.extension) == (".tsv", ".csv"):
            self._delimiter = ","

    def __call__(self, batch: OutputBatch) -> bytes:
        block, added_newline = batch.original.formatting
        block = reset_quoting(block, self._transform.unformatted, self._formatting.head.delimiter)
        rows = convert_columns_to_text(batch.rows)
        data = render_block(block, rows, self._delimiter).removesuffix(added_newline.encode())
        encoding = self._formatting.encoding
        data = self._transcode(data, encoding, rows)
        if batch.index == 0:
            data = (
                encoding.bom + self._transcode(self._format_head(rows.columns).encode(), encoding, []) + data
            )
        return data

    def _format_head(self, names: Sequence[str]) -> str:
        """Return the `sep=` line, the transformed titles and the header for the columns `names`."""
        head = self._formatting.head
        text = head.separator_line.replace(head.delimiter, self._delimiter)
        titles = [value for title in head.titles for value in title.values if value]
        new_titles = iter(
            self._transform.transform_metadata_text(pl.Series("titles", titles)).to_list()
            if titles
            else titles
        )
        for title in head.titles:
            values = [value and (next(new_titles) or "") for value in title.values]
            text += self._format_line(title.cells, values) + title.end
        if head.header:
            header_cells = dict(zip(self._names, head.header.cells, strict=True))
            cells = [header_cells[name] for name in names]
            text += (self._format_line(cells, map(unquote_cell, cells)) or '""') + head.header.end
        return text

    def _format_line(self, cells: Sequence[str], values: Iterable[str]) -> str:
        return self._delimiter.join(map(self._format_cell, cells, values, strict=True))

    def _format_cell(self, raw_cell: str, value: str) -> str:
        """Return `value` serialized, with quotes if `raw_cell` had them or `value` needs them."""
        if value == raw_cell and self._delimiter not in value:
            return value
        return (
            quote_cell(value)
            if raw_cell.startswith('"') or set(value) & set(f'{self._delimiter}"\r\n')
            else value
        )

    def _transcode(self, data: bytes, encoding: Encoding, columns: Iterable[pl.Series]) -> bytes:
        """Transcode the UTF-8 `data`. Raise `VeuError`, naming one of `columns`, if `encoding` lacks a character."""
        try:
            return transcode_bytes(data, "utf-8", encoding.codec)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
        locations = (
            f"column {column.name!r}"
            for column in columns
            if column.str.contains(character, literal=True).any()
        )
        raise VeuError(
            f"{self._label}: {next(locations, 'a title')} would get a character that {encoding.name}, the "
            "source's encoding, lacks. Change that text in the plan, or save the source as UTF-8."
        )


def _encode_plain(delimiter: str, batch: OutputBatch) -> bytes:
    """Return `batch` in UTF-8 with minimal quoting, under a header if it is the first."""
    rows = convert_columns_to_text(batch.rows)
    rows = rows.fill_null("") if rows.width == 1 else rows  # Readers skip a blank line.
    return rows.write_csv(include_header=batch.index == 0, separator=delimiter).encode()

"""A delimited file as a table."""

import copy
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Self

import polars as pl

from veu.errors import VeuError
from veu.io import limits
from veu.io.formats.csv.block import CsvBlock, parse_block, render_csv_lines
from veu.io.formats.csv.encoding import (
    ENCODING_HINT,
    Encoding,
    decode_to_utf8,
    find_encoding,
    transcode_bytes,
)
from veu.io.formats.csv.head import CsvHead, read_head
from veu.io.formats.csv.records import CsvSyntaxError, find_last_boundary
from veu.io.formats.csv.regular import parse_regular
from veu.io.formats.csv.sample import CsvSampler
from veu.io.formats.csv.structure import is_tabular
from veu.io.formats.format import Input
from veu.io.limits import MEGABYTE
from veu.io.table import Batch, Layout, LazyBatch, Table, make_unique_names, sample_evenly
lazy from veu.io.shuffling import shuffle_records

CHUNK_BYTES = 8 * MEGABYTE
_COLUMNS_PER_CHUNK, _MAX_CHUNK_MULTIPLIER = 200, 2
_HEAD_BYTES = 64 * 1024
_HEAD_LINES = 50

_BINARY_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"%PDF-", b"SQLite format 3", b"\x1f\x8b")
_CONTROL_CHARACTER = re.compile(r"[\x00\x02-\x08\x0e-\x19]")


@dataclass(frozen=True)
class CsvChunk:
    """The raw bytes of consecutive complete records."""

    offset: int
    data: bytes
    progress: float
    added_newline: str = ""
    """The line ending appended for parsing, if the file's last record has none."""


@dataclass(frozen=True)
class CsvFormatting:
    """How a delimited file is written, apart from its rows."""

    head: CsvHead
    encoding: Encoding
    extension: str


def read(source: Input) -> list[DelimitedTable]:
    return [DelimitedTable(source)]


class DelimitedTable(Table):
    """A CSV, TSV or text file, read in chunks. Construction raises `VeuError` if it is not a table."""

    def __init__(self, source: Input) -> None:
        self.name = source.name
        self.extension = source.extension
        requested_layout = source.get_layout(self.name)
        content = source.content
        self._label = content.label
        self.sample = cache(self._sample_rows)  # type: ignore[method-assign]
        if content.read(0, 16).startswith(_BINARY_SIGNATURES):
            raise self._create_binary_error()

        self.encoding = find_encoding(content, requested_layout.encoding)
        if self.encoding.name == "utf-16":  # Only here can a byte within a letter equal a delimiter.
            self._content = content.spool_conversion(decode_to_utf8(content, self.encoding))
            self._codec, self._head_offset = "utf-8", 0
        else:
            self._content = content
            self._codec, self._head_offset = self.encoding.codec, len(self.encoding.bom)

        self._head = head = self._read_head(requested_layout)
        self._body_offset = self._head_offset + len(head.text.encode(self._codec))
        limits.validate_column_count(head.width, self._label)
        self._names = make_unique_names(head.header.values if head.header else [None] * head.width)
        self.schema = pl.Schema(dict.fromkeys(self._names, pl.String()))
        self.layout = Layout(self.encoding.name, head.delimiter, len(head.titles), head.header is not None)
        self.formatting = CsvFormatting(head, self.encoding, self.extension)

    def read_batches(self) -> Iterator[LazyBatch]:
        return (LazyBatch(partial(self._load_batch, chunk), chunk.progress) for chunk in self.read_chunks())

    def list_titles(self) -> list[str]:
        return [value for title in self._head.titles for value in title.values if value]

    def read_chunks(self) -> Iterator[CsvChunk]:
        """Yield the data rows in chunks. Raise `VeuError` if a row exceeds `limits.ROW_BYTES`."""
        # Each column of each chunk has a fixed cost, so a wide table needs more bytes to amortize it.
        default_size = CHUNK_BYTES * min(1 + self._head.width // _COLUMNS_PER_CHUNK, _MAX_CHUNK_MULTIPLIER)
        offset, size = self._body_offset, default_size
        while len(data := self._content.read(offset, size)) == size:
            if boundary := find_last_boundary(data, self._head.delimiter, size):
                yield CsvChunk(offset, data[:boundary], min(1.0, (offset + boundary) / self._content.size))
                offset, size = offset + boundary, default_size
            elif size < limits.MAX_ROW_BYTES:
                size = min(2 * size, limits.MAX_ROW_BYTES)
            else:
                raise self._create_row_size_error(offset)
        added_newline = "" if not data or data.endswith((b"\n", b"\r")) else self._head.newline
        yield CsvChunk(offset, data + added_newline.encode(), 1.0, added_newline)

    def _parse_chunk(self, chunk: CsvChunk) -> CsvBlock:
        with self._locate_errors(chunk.offset):
            return self._parse_utf8(transcode_bytes(chunk.data, self._codec, "utf-8"))

    def _parse_utf8(self, utf8: bytes) -> CsvBlock:
        block = parse_regular(utf8, self._head.delimiter, self._names)
        return block or parse_block(utf8.decode(), self._head.delimiter, self._names)

    def _sample_rows(self, row_count: int) -> pl.DataFrame:
        text = CsvSampler(self._content, self._body_offset, self._codec, self._head).sample_text(row_count)
        if text:
            with suppress(CsvSyntaxError):  # The full read reports the error with its line number.
                return sample_evenly(self._parse_utf8(text.encode()).rows, row_count)
        return super().sample(row_count)

    def shuffle_rows(self, key: bytes) -> Self:
        lines = (
            render_csv_lines(self._parse_chunk(chunk), self._head.delimiter) + self._head.newline
            for chunk in self.read_chunks()
        )
        body = (transcode_bytes(data, "utf-8", self._codec) for data in shuffle_records(lines, key, ""))
        shuffled_table = copy.copy(self)
        shuffled_table._content = self._content.spool_conversion(
            chain([self._content.read(0, self._body_offset)], body)
        )
        return shuffled_table

    def _load_batch(self, chunk: CsvChunk) -> Batch:
        block = self._parse_chunk(chunk)
        return Batch(block.rows, (block, chunk.added_newline))

    def _read_head(self, requested_layout: Layout) -> CsvHead:
        """Read and parse the head. Raise `VeuError` if the content is binary or not tabular."""
        size = _HEAD_BYTES
        lines = _HEAD_LINES + (requested_layout.title_rows or 0)
        while len(data := self._content.read(self._head_offset, size)) == size:
            if data.count(b"\n") + data.count(b"\r") > 2 * lines or size >= limits.MAX_ROW_BYTES:
                if boundary := find_last_boundary(data, requested_layout.delimiter or ",", size):
                    data = data[:boundary]
                    break
                if size >= limits.MAX_ROW_BYTES:
                    raise self._create_row_size_error(self._head_offset)
            size *= 4
        with self._locate_errors(self._head_offset):
            text = data.decode(self._codec)
            if len(_CONTROL_CHARACTER.findall(text, 0, _HEAD_BYTES)) > 4 + min(len(text), _HEAD_BYTES) // 20:
                raise self._create_binary_error()
            head = read_head(text, requested_layout, "\t" if self.extension == ".tsv" else ",", self._label)
        # Standard input is sniffed as .txt too. Any other extension, or a `delimiter`, declares a table.
        if self.extension == ".txt" and requested_layout.delimiter is None and not is_tabular(text, head):
            raise VeuError(
                f"{self._label}: is not a table: its lines are prose, SQL or markup, which veu cannot mask. "
                "Load a SQL dump into a database and mask that. If it is a table, save it as a .csv file."
            )
        return head

    @contextmanager
    def _locate_errors(self, offset: int) -> Iterator[None]:
        """Convert decoding and syntax errors in the text at `offset` to a `VeuError` with the line number."""
        try:
            yield
        except UnicodeDecodeError as error:
            line = self._get_line_number(offset + error.start)
            raise VeuError(
                f"{self._label}, line {line}: not valid {self.encoding.name}. {ENCODING_HINT}"
            ) from None
        except CsvSyntaxError as error:
            raise VeuError(
                f"{self._label}, line {self._get_line_number(offset) + error.lines_before}: {error}"
            ) from None

    def _get_line_number(self, offset: int) -> int:
        line = 1
        for start in range(0, offset, MEGABYTE):
            size = min(MEGABYTE, offset - start)
            data = self._content.read(start, size + 1)
            line += data.count(b"\n", 0, size) + data.count(b"\r", 0, size) - data.count(b"\r\n")
        return line

    def _create_row_size_error(self, offset: int) -> VeuError:
        return VeuError(
            f"{self._label}, line {self._get_line_number(offset)}: the row runs past the limit of "
            f"{limits.MAX_ROW_BYTES // MEGABYTE} MB. Look there for a quote that is not closed."
        )

    def _create_binary_error(self) -> VeuError:
        return VeuError(
            f"{self._label}: holds binary data, not text. Export it again as CSV or Parquet, or set `encoding` "
            "in the plan if it is UTF-16 without a byte-order mark."
        )

"""A JSON or JSON Lines file as a table."""

import copy
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain
from typing import Self

import msgspec
import numpy as np
import polars as pl

from veu.errors import VeuError
from veu.io.formats.csv.encoding import ENCODING_HINT, Encoding, decode_to_utf8, find_encoding
from veu.io.formats.format import Input
from veu.io.formats.json.flat import FlatTable, extract_members
from veu.io.formats.json.splitting import WHITESPACE, DocumentRun, JsonChunk, JsonSplitter, find_syntax_error
from veu.io.sink import OutputBatch, TableTask, TableWriter
from veu.io.table import Batch, Layout, LazyBatch, Table, sample_evenly
from veu.text.ragged import RaggedArray
lazy from veu.io.shuffling import shuffle_records

DOCUMENT_COLUMN = "$"
"""The name of the table's only column."""

LINES_EXTENSIONS = (".jsonl", ".ndjson")

_KEY_PATTERN = r'"(?:[^"\\]|\\.)*"'
_SAMPLED_SUBCHUNKS, _SUBCHUNK_DOCUMENTS = 16, 512


@dataclass(frozen=True)
class JsonBlock:
    """A parsed chunk: each item's document, null if it is blank, and the text before and after it."""

    before: pl.Series
    documents: pl.Series
    after: pl.Series
    keys: tuple[str, ...] = ()
    ends_run: bool = False

    @property
    def rows(self) -> pl.DataFrame:
        """The input of the transform: always an object or an array, with each value at its full path in the file."""
        documents = self.documents.drop_nulls()
        opening = "".join(f"{{{key}:" for key in self.keys) + "["
        if self._is_wrapped.any():
            documents = (opening + documents + "]" + "}" * len(self.keys)).zip_with(
                self._is_wrapped, documents
            )
        return documents.to_frame(DOCUMENT_COLUMN)

    def unwrap_documents(self, transformed: pl.Series) -> pl.Series:
        """Return the documents to write for `transformed`, the transformed `rows`. Non-JSON text becomes a string."""
        transformed = transformed.cast(pl.String)
        if len(scalar_indices := (~_is_container(transformed)).fill_null(True).arg_true()):
            transformed = transformed.clone().scatter(
                scalar_indices,
                [msgspec.json.encode(value).decode() for value in transformed.gather(scalar_indices)],
            )
        if not self._is_wrapped.any():
            return transformed
        depth = len(self.keys)
        inner = transformed.str.replace(rf"^(?:\{{{_KEY_PATTERN}:){{{depth}}}\[", "").str.strip_suffix(
            "]" + "}" * depth
        )
        return inner.zip_with(self._is_wrapped, transformed)

    @cached_property
    def _is_wrapped(self) -> pl.Series:
        return ~_is_container(self.documents.drop_nulls()) | bool(self.keys)


def _is_container(documents: pl.Series) -> pl.Series:
    return documents.str.contains(r"^[\[{]")


def get_documents(batch: OutputBatch) -> pl.Series:
    """Return the JSON text of each transformed document in `batch`, which came from a JSON file."""
    block: JsonBlock = batch.original.formatting
    return block.unwrap_documents(batch.rows.to_series())


@dataclass(frozen=True)
class JsonFormatting:
    """How a JSON file is written, apart from its documents."""

    label: str
    encoding: Encoding
    is_lines: bool
    envelope: list[bytes]
    """The bytes before, between and after the runs."""
    has_wrapper: bool
    """Whether `envelope` is an object, which is then the table's first batch."""

    def convert(
        self, task: TableTask, extension: str, cleanup: ExitStack
    ) -> Generator[TableWriter, None, TableTask]:
        """Return `task` if `extension` is JSON, and otherwise its transformed rows with a column for each key."""
        if self.has_wrapper and extension != ".json":
            raise VeuError(
                f"{self.label}: is one object around large arrays, which only a .json file can hold. "
                "End the destination in .json, or save the array by itself."
            )
        if extension in (".json", *LINES_EXTENSIONS):
            return task
        file = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        flat = FlatTable(task.table.name, file, typed=extension in (".parquet", ".xlsx"))
        yield TableWriter(task, flat.add, lambda batch: extract_members(get_documents(batch)))
        return TableTask(flat)


def read(source: Input) -> list[JsonTable]:
    return [JsonTable(source)]


class JsonTable(Table):
    """A JSON or JSON Lines file, with a row for each document."""

    def __init__(self, source: Input) -> None:
        self.name, self.extension = source.name, source.extension
        self.schema = pl.Schema({DOCUMENT_COLUMN: pl.String()})
        self.encoding = find_encoding(source.content, source.get_layout(self.name).encoding)
        self.layout = Layout(encoding=self.encoding.name)
        if self.encoding.name == "utf-8":
            self.content, self.start = source.content, len(self.encoding.bom)
        else:
            self.content, self.start = (
                source.content.spool_conversion(decode_to_utf8(source.content, self.encoding)),
                0,
            )
        self._splitter = JsonSplitter(self.content)
        self.sample = cache(self._sample_rows)  # type: ignore[method-assign]
        self.shape, self.runs = self._splitter.find_runs(
            self.start, is_lines=self.extension in LINES_EXTENSIONS
        )
        self.envelope: list[bytes] = []
        """A wrapper's bytes before, between and after the runs."""
        self.wrapper = self._read_wrapper() if self.shape == "wrapper" else None
        """The top-level object, with its large arrays emptied. It is the table's first row."""
        self.formatting = self._get_formatting()

    def read_batches(self) -> Iterator[LazyBatch]:
        if self.wrapper:
            yield LazyBatch(partial(Batch, self.wrapper.rows, self.wrapper), 0.0)
        for run in self.runs:
            for chunk in run.chunks:
                yield LazyBatch(partial(self._load_batch, run, chunk), self._get_progress(chunk))

    def _get_formatting(self) -> JsonFormatting:
        envelope = self.envelope or self._read_envelope()
        is_lines = self.extension in LINES_EXTENSIONS
        return JsonFormatting(self.content.label, self.encoding, is_lines, envelope, bool(self.wrapper))

    def _sample_rows(self, row_count: int) -> pl.DataFrame:
        samples = [self.wrapper.rows] if self.wrapper else []
        for run in self.runs:
            subchunks = [subchunk for chunk in run.chunks for subchunk in chunk.split(_SUBCHUNK_DOCUMENTS)]
            indices = sample_evenly(pl.DataFrame({"piece": range(len(subchunks))}), _SAMPLED_SUBCHUNKS)[
                "piece"
            ]
            batches = [self._parse_chunk(run, subchunks[index]).rows for index in indices]
            samples.append(sample_evenly(pl.concat(batches), max(1, row_count // len(self.runs))))
        return pl.concat(samples)

    def shuffle_rows(self, key: bytes) -> Self:
        run, is_lines = self.runs[0], self.extension in LINES_EXTENSIONS
        if self.wrapper or (self.shape == "lines" and not is_lines and self.sample(2).height == 1):
            raise VeuError(
                f"{self.content.label}: is one object, so it has no rows to shuffle. Save its records as an "
                "array or as JSON Lines."
            )
        documents = (self._parse_chunk(run, chunk).documents.drop_nulls() for chunk in run.chunks)
        opening, separator, closing = ("[\n", ",\n", "\n]\n") if self.shape == "array" else ("", "\n", "\n")
        shuffled_table = copy.copy(self)
        shuffled_table.start, shuffled_table.content = (
            0,
            self.content.spool_conversion(
                chain([opening.encode()], shuffle_records(documents, key, separator), [closing.encode()])
            ),
        )
        shuffled_table._splitter = JsonSplitter(shuffled_table.content)
        _, shuffled_table.runs = shuffled_table._splitter.find_runs(0, is_lines=self.shape == "lines")
        shuffled_table.formatting = shuffled_table._get_formatting()
        return shuffled_table

    def _get_progress(self, chunk: JsonChunk) -> float:
        return 1.0 if chunk is self.runs[-1].chunks[-1] else chunk.end / self.content.size

    def _parse_chunk(self, run: DocumentRun, chunk: JsonChunk) -> JsonBlock:
        """Read `chunk` of `run`. Raise `VeuError` with the line number if it is not valid JSON in UTF-8."""
        data = self.content.read(chunk.offset, chunk.end - chunk.offset)
        self._validate_utf8(data, chunk.offset)
        offsets = np.concatenate([[0], chunk.ends], dtype=np.int64)
        block = _split_items(
            RaggedArray(np.frombuffer(data, np.uint8), offsets).to_series(), run.separator.decode()
        )
        documents = block.documents
        if run.separator == b",":
            # Only an empty array has a blank item, and its last item ends without a comma.
            is_empty = len(run.chunks) == len(run.chunks[0].ends) == 1
            if documents.has_nulls() and not is_empty:
                raise self._splitter.create_error(
                    chunk.offset + int(chunk.ends[documents.is_null().arg_true()[0]]) - 1
                )
        if not _is_valid_json(documents.drop_nulls()):
            for index, document in enumerate(documents):
                if document and (error_offset := find_syntax_error(document.encode())) is not None:
                    raise self._splitter.create_error(
                        chunk.offset + offsets[index] + len(block.before[index]) + error_offset
                    )
        return JsonBlock(block.before, documents, block.after, run.keys, chunk is run.chunks[-1])

    def _load_batch(self, run: DocumentRun, chunk: JsonChunk) -> Batch:
        block = self._parse_chunk(run, chunk)
        return Batch(block.rows, block)

    def _read_envelope(self) -> list[bytes]:
        starts = [self.start, *(run.end for run in self.runs)]
        ends = [*(run.start for run in self.runs), self.content.size]
        return [self.content.read(start, end - start) for start, end in zip(starts, ends, strict=True)]

    def _read_wrapper(self) -> JsonBlock:
        """Return the top-level object without the elements of its runs. Raise `VeuError` if it is invalid."""
        self._splitter.validate_wrapper_size(self.content.size, self.runs)
        starts, self.envelope = [self.start, *(run.end for run in self.runs)], self._read_envelope()
        error_offset = find_syntax_error(b"".join(self.envelope))
        for start, data in zip(starts, self.envelope, strict=True):
            self._validate_utf8(data, start)
            if error_offset is not None and (error_offset := error_offset - len(data)) <= 0:
                raise self._splitter.create_error(start + len(data) + error_offset)
        return _split_items(pl.Series([b"".join(self.envelope).decode()]), "\n")

    def _validate_utf8(self, data: bytes, offset: int) -> None:
        try:
            data.decode()
        except UnicodeDecodeError as error:
            raise self._splitter.create_error(
                offset + error.start, f"not valid utf-8. {ENCODING_HINT[:-1]}"
            ) from None


def _split_items(items: pl.Series, separator: str) -> JsonBlock:
    """Separate each of `items` into leading whitespace, document, and trailing whitespace with `separator`."""
    rest = items.str.strip_chars_start(WHITESPACE)
    documents = rest.str.strip_suffix(separator).str.strip_chars_end(WHITESPACE)
    # Whitespace is ASCII, so its length in bytes is its length in characters.
    before = items.str.head(items.str.len_bytes() - rest.str.len_bytes())
    after = rest.str.tail(rest.str.len_bytes() - documents.str.len_bytes())
    return JsonBlock(before, documents.replace("", None), after)


def _is_valid_json(documents: pl.Series) -> bool:
    """Return whether all `documents` are valid JSON. This is faster and stricter than `find_syntax_error`."""
    try:
        joined_bytes = RaggedArray.from_utf8(documents + ",").items[:-1]
        decoded = msgspec.json.decode(b"".join([b"[", joined_bytes.data, b"]"]), type=list[msgspec.Raw])
    except msgspec.DecodeError:
        return False
    return len(decoded) == len(documents)

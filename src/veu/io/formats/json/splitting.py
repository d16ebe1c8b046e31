"""Find the document boundaries of a JSON file in one pass, holding only a few megabytes at a time."""

import json
import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from veu.errors import VeuError
from veu.io import limits
from veu.io.content import Content
from veu.io.limits import MEGABYTE
from veu.text.json_scanner import find_marks

CHUNK_BYTES = 6 * MEGABYTE
LARGE_ARRAY_BYTES = MEGABYTE
"""An array in a top-level object is split into documents if it exceeds this size."""

WHITESPACE = " \t\r\n"
_INVALID_JSON_MESSAGE = (
    "not valid JSON. Look there for a comment, an extra comma or an unclosed quote, or export the file again"
)
_KEY_OF_CONTAINER = re.compile(rb'\s*("(?:[^"\\]|\\.)*")\s*:\s*([\[{])')


@dataclass(frozen=True)
class JsonChunk:
    """Consecutive documents, each with its surrounding whitespace and trailing separator."""

    offset: int
    ends: NDArray[np.int32]
    """The end of each document, relative to `offset`."""

    @property
    def end(self) -> int:
        return self.offset + int(self.ends[-1])

    def split(self, document_count: int) -> list[JsonChunk]:
        """Split the chunk into chunks of at most `document_count` documents."""
        starts = [0, *self.ends[document_count - 1 : -1 : document_count].tolist()]
        return [
            JsonChunk(self.offset + start, self.ends[index * document_count :][:document_count] - start)
            for index, start in enumerate(starts)
        ]


@dataclass
class DocumentRun:
    """The elements of one array, or the lines of a file."""

    start: int
    separator: bytes
    keys: tuple[str, ...] = ()
    """The path to the array, as JSON-encoded keys."""
    chunks: list[JsonChunk] = field(default_factory=list)
    end: int = 0


class JsonSplitter:
    """Splits `content` into runs of documents, and locates errors in it."""

    def __init__(self, content: Content) -> None:
        self._content = content

    def find_runs(
        self, start: int, *, is_lines: bool
    ) -> tuple[Literal["lines", "array", "wrapper"], list[DocumentRun]]:
        """Return the file's shape and its runs from offset `start`.

        A wrapper is a top-level object that contains large arrays. `is_lines` rules that shape out.
        """
        first = self._skip_whitespace(start)
        opening = self._content.read(first, 1)
        if opening == b"[":
            run = self._split_run(DocumentRun(first + 1, b","), depth=1)
            if self._skip_whitespace(run.end + 1) == self._content.size:
                return "array", [run]
        elif opening == b"{" and not is_lines:
            runs: list[DocumentRun] = []
            end = self._walk_object(first + 1, (), runs)
            if runs and end and self._skip_whitespace(end) == self._content.size:
                return "wrapper", runs
        return "lines", [self._split_run(DocumentRun(start, b"\n"), depth=0)]

    def create_error(self, offset: int, problem: str = _INVALID_JSON_MESSAGE) -> VeuError:
        """Return a `VeuError` that reports `problem` at the line containing `offset`."""
        line = 1 + sum(
            self._content.read(start, min(MEGABYTE, offset - start)).count(b"\n")
            for start in range(0, offset, MEGABYTE)
        )
        return VeuError(f"{self._content.label}, line {line}: {problem}.")

    def validate_wrapper_size(self, end: int, runs: list[DocumentRun]) -> None:
        """Raise `VeuError` if the bytes before offset `end` and outside `runs` exceed `limits.ROW_BYTES`."""
        if end - sum(run.end - run.start for run in runs) > limits.MAX_ROW_BYTES:
            raise self.create_error(
                0,
                f"the object is over the limit of {limits.MAX_ROW_BYTES // MEGABYTE} MB without its arrays. "
                "Save its records as an array or as JSON Lines",
            )

    def _split_run(self, run: DocumentRun, depth: int) -> DocumentRun:
        """Set the chunks and end of `run`, which stops at the closing bracket of its array or the end of the file."""
        offset, size = run.start, CHUNK_BYTES
        while True:
            data = self._content.read(offset, size)
            ends, closing = self._find_item_ends(data, offset, run.separator, depth)
            if closing is not None and (not depth or data[closing] != ord("]")):
                raise self.create_error(offset + closing)
            if not depth and len(data) < size:
                closing = len(data)
            if closing is not None:
                run.end = offset + closing
                run.chunks.append(JsonChunk(offset, np.append(ends, closing).astype(np.int32)))
                return run
            if len(ends):
                run.chunks.append(JsonChunk(offset, ends))
                offset, size = run.chunks[-1].end, CHUNK_BYTES
            elif len(data) == size <= limits.MAX_ROW_BYTES:
                size = min(2 * size, limits.MAX_ROW_BYTES + len(run.separator))
            else:
                raise self._create_unterminated_error(offset, data)

    def _walk_object(self, offset: int, keys: tuple[str, ...], runs: list[DocumentRun]) -> int | None:
        """Append the object's large arrays to `runs`. Return its end offset, or None if another value is large."""
        while len(keys) < limits.MAX_NESTING_DEPTH:
            self.validate_wrapper_size(offset, runs)
            data = self._content.read(offset, LARGE_ARRAY_BYTES)
            ends, closing = self._find_item_ends(data, offset, b",", len(keys) + 1)
            if closing is not None:
                return offset + closing + 1
            if len(ends):
                offset += int(ends[-1])
                continue
            if not (member := _KEY_OF_CONTAINER.match(data)):
                break
            inner_offset, path = offset + member.end(), (*keys, member[1].decode(errors="replace"))
            if member[2] == b"[":
                runs.append(self._split_run(DocumentRun(inner_offset, b",", path), len(path) + 1))
                offset = runs[-1].end + 1
            elif end := self._walk_object(inner_offset, path, runs):
                offset = end
            else:
                break
        return None

    def _find_item_ends(
        self, data: bytes, offset: int, separator: bytes, depth: int
    ) -> tuple[NDArray[np.int32], int | None]:
        """Return the end of each complete item in `data`, and the offset of the container's closing bracket or None."""
        marks = find_marks(data, separator)
        closings = np.flatnonzero(marks.depths < 0)
        count = closings[0] if len(closings) else len(marks.offsets)
        offsets, depths = marks.offsets[:count], marks.depths[:count]
        ends = (offsets[(depths == 0) & (marks.characters[:count] == ord(separator))] + 1).astype(np.int32)
        if len(too_deep_offsets := offsets[depths + depth > limits.MAX_NESTING_DEPTH]):
            # Lines that each leave a bracket open look like nesting too.
            start = int(ends[ends <= too_deep_offsets[0]].max(initial=0))
            error_offset = None if depth else find_syntax_error(data[start : too_deep_offsets[0]])
            if error_offset is not None and start + error_offset < too_deep_offsets[0]:
                raise self.create_error(offset + start + error_offset)
            raise self.create_error(
                offset + too_deep_offsets[0],
                f"nests deeper than the limit of {limits.MAX_NESTING_DEPTH}. Flatten it",
            )
        return ends, int(marks.offsets[count]) if len(closings) else None

    def _create_unterminated_error(self, offset: int, data: bytes) -> VeuError:
        """Return the error for the document at `offset`, which does not end within `data`."""
        is_truncated = len(data) > limits.MAX_ROW_BYTES or offset + len(data) < self._content.size
        error_offset = find_syntax_error(data, is_truncated=is_truncated)
        if not is_truncated or error_offset is not None:
            return self.create_error(offset + (len(data) if error_offset is None else error_offset))
        return self.create_error(
            self._skip_whitespace(offset),
            f"a document runs past the limit of {limits.MAX_ROW_BYTES // MEGABYTE} MB. Save its records as an "
            "array or as JSON Lines",
        )

    def _skip_whitespace(self, offset: int) -> int:
        while (data := self._content.read(offset, 4096)) and not data.strip(WHITESPACE.encode()):
            offset += len(data)
        return offset + len(data) - len(data.lstrip(WHITESPACE.encode()))


def find_syntax_error(document: bytes, *, is_truncated: bool = False) -> int | None:
    """Return the offset of the first syntax error in `document`, or None.

    `NaN` and `Infinity` are accepted, since Python and pandas write them. If `is_truncated`, errors that
    truncation could cause are ignored.
    """
    try:
        json.loads(document.decode("latin-1"), parse_int=str)
    except json.JSONDecodeError as error:
        is_truncation_error = error.pos > len(document) - 16 or error.msg.startswith("Unterminated")
        return None if is_truncated and is_truncation_error else error.pos
    except RecursionError:
        return 0
    return None

"""Read the values at a query's paths in JSON documents. A missing key is a null, since its presence is private."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import batched, pairwise

import polars as pl

from veu.errors import VeuError
from veu.nested.field import DOCUMENT, ITEM, PathSchema, join_path
from veu.pipeline.dp.layout import DeclaredFile

type Row = dict[str, str]

_BATCH_ROWS = 50_000
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_WHITESPACE = re.compile(r"\s*")
_SEPARATORS = re.compile(r"[\s,]*")
_get_member_path = lru_cache(maxsize=4096)(join_path)


def read_documents(
    file: DeclaredFile, blocks: Iterator[str], columns: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Yield a row for each document in `blocks`, or for each array item if a path in `columns` contains `[]`.

    An invalid line of JSON Lines is omitted. Raises `VeuError` if a .json file is not valid JSON.
    """
    prefixes = PathSchema.from_paths(columns, json=()).paths
    arrays = sorted((path for path in prefixes if path.endswith(ITEM)), key=len)
    for outer, inner in pairwise(arrays):
        if not inner.startswith(outer):
            raise VeuError(f'"{outer}" and "{inner}" are separate arrays. Query paths in only one of them.')

    def extract_rows(node: object, path: str) -> list[Row]:
        if isinstance(node, list):
            items = node if path + ITEM in prefixes else ()
            return [row for item in items for row in extract_rows(item, path + ITEM)]
        if not isinstance(node, dict):
            text = node if isinstance(node, str) else json.dumps(node)
            # Polars rejects an unpaired surrogate, which JSON can escape.
            return [{} if node is None else {path: text.encode(errors="replace").decode()}]
        rows: list[Row] = [{}]
        for key, value in node.items():
            if (child_path := _get_member_path(path, key)) in prefixes:
                child_rows = extract_rows(value, child_path) or [{}]
                rows = [row | child_row for row in rows for child_row in child_rows]
        return rows

    documents = (
        _parse_json("".join(blocks), file.content.label)
        if file.extension == ".json"
        else _parse_lines(blocks)
    )
    rows = (row for document in documents for row in extract_rows(document, DOCUMENT))
    schema = dict.fromkeys(columns, pl.String)
    yield pl.DataFrame(schema=schema)
    for batch in batched(rows, _BATCH_ROWS, strict=False):
        yield pl.DataFrame({column: [row.get(column) for row in batch] for column in columns}, schema)


def _parse_lines(blocks: Iterable[str]) -> Iterator[object]:
    """Yield the decoded value of each line in `blocks`, or None for an invalid line."""
    pending = ""
    for block in blocks:
        *lines, pending = (pending + block).split("\n")
        yield from map(_parse_line, lines)
    yield _parse_line(pending)


def _parse_line(line: str) -> object:
    with suppress(json.JSONDecodeError, RecursionError):
        return _DECODER.decode(line)
    return None


def _parse_json(text: str, label: str) -> Iterator[object]:
    """Yield the items of a top-level array, or else each top-level value, decoding one at a time."""
    position = _skip_pattern(_WHITESPACE, text, 0)
    is_array = text.startswith("[", position)
    position += is_array
    end = len(text.rstrip().removesuffix("]")) if is_array else len(text)
    try:
        if is_array and not text.startswith("]", end):
            raise json.JSONDecodeError("Expecting ']'", text, end)
        while (position := _skip_pattern(_SEPARATORS, text, position)) < end:
            document, position = _DECODER.raw_decode(text, position)
            yield document
    except json.JSONDecodeError, RecursionError:
        raise VeuError(f"{label}: is not valid JSON. Run `veu scan` on it for the line number.") from None


def _skip_pattern(pattern: re.Pattern[str], text: str, position: int) -> int:
    """Return the position in `text` after any match of `pattern` at `position`."""
    match = pattern.match(text, position)
    return match.end() if match else position

"""Positions such as `<column 3>`, which stand for names that identify people in messages, scans and plans."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from veu.detect.personal_labels import find_identifying_labels
from veu.errors import VeuError
from veu.io import Table, list_file_names

POSITION = re.compile(r"<(?:table|column|field) \d+(?: of (?:table|column|field) \d+)*>")
_EXTENSION = re.compile(r"\.(?!com$|org$|net$)[A-Za-z]{2,7}(?:\.gz)?$")


@dataclass(frozen=True)
class PersonalNames:
    """The headers and the names of tables and files that identify people."""

    positions: Mapping[str, str] = field(default_factory=dict)
    """The position of each name."""

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        names = sorted(self.positions, key=len, reverse=True)
        return re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, names))})(?![^\W_])")

    def hide(self, text: str) -> str:
        """Return `text` with each name replaced by its position."""
        return self._pattern.sub(lambda match: self.positions[match[0]], text) if self.positions else text


def list_positions(tables: Sequence[Table]) -> dict[str, str]:
    """Return the position, counted from 1, of the first occurrence of each table name and header in `tables`."""
    positions = {table.name: f"<table {number}>" for number, table in enumerate(tables, 1)}
    for number, table in enumerate(tables, 1):
        for name, position in iterate_headers(table.schema):
            positions.setdefault(
                name, f"<{position} of table {number}>" if len(tables) > 1 else f"<{position}>"
            )
    return positions


def iterate_headers(schema: Mapping[str, pl.DataType], noun: str = "column") -> Iterator[tuple[str, str]]:
    """Yield the name and position of each column of `schema`, and of each struct field inside it."""
    for number, (name, dtype) in enumerate(schema.items(), 1):
        yield name, f"{noun} {number}"
        inner: object = dtype
        while isinstance(inner, pl.List | pl.Array):
            inner = inner.inner
        if isinstance(inner, pl.Struct):
            for field_name, position in iterate_headers(pl.Schema(inner.to_schema()), "field"):
                yield field_name, f"{position} of {noun} {number}"


def find_personal_names(
    tables: Sequence[Table], file_names: Sequence[str] = (), personal_values: Collection[str] = frozenset()
) -> PersonalNames:
    """Return the headers and names of `tables`, and the `file_names` of their source, that identify people.

    `personal_values` are the canonical keys of values that are known to identify people.
    """
    positions = {name: f"<file {number}>" for number, name in enumerate(file_names, 1)} | list_positions(
        tables
    )
    segments = {
        path: [_EXTENSION.sub("", segment) for segment in path.split("/")]
        for path in (*(table.name for table in tables), *file_names)
    }
    siblings: dict[tuple[str, ...], set[str]] = {}
    for path_segments in segments.values():
        for depth, segment in enumerate(path_segments):
            siblings.setdefault(tuple(path_segments[:depth]), set()).add(segment)
    headers = {tuple(name for name, _ in iterate_headers(table.schema)) for table in tables}
    labels = find_identifying_labels([*headers, *map(tuple, siblings.values())], personal_values)

    found = {name: positions[name] for name in labels if name in positions}
    for path, path_segments in segments.items():
        if personal_segments := labels.intersection(path_segments):
            # A message may name a segment alone, as it does a directory that cannot be listed.
            found = dict.fromkeys(personal_segments, positions[path]) | found | {path: positions[path]}
    return PersonalNames(found)


@contextmanager
def hide_names_in_errors(tables: Sequence[Table], location: str | Path | None = None) -> Iterator[None]:
    """Replace personal names by positions in a `VeuError` raised in the block.

    The names are those of `tables`, which the block may extend, and of the files at `location`.
    """
    try:
        yield
    except VeuError as error:
        file_names: list[str] = []
        with suppress(VeuError, OSError):
            file_names = [] if location is None else list_file_names(location)
        error.args = (find_personal_names(tables, file_names).hide(str(error)),)
        raise

"""A column, or the values at one path inside a column."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from veu.arrays import Indices

MAP_KEY, MAP_VALUE, ITEM, NOT_JSON = ".*key", ".*", "[]", ".(text)"
DOCUMENT = "$"
"""The one column of a JSON file. Paths inside it omit this prefix."""
_MAX_ALIGNED_VALUES = 16


@dataclass(frozen=True, eq=False)
class Field:
    """The values at one path, with the index of the row and list items that contain each."""

    name: str
    values: pl.Series
    owners: dict[str, Indices]
    """For the table (`""`) and each list around the field, by path: the row or item that holds each value.

    The indices are in ascending order.
    """

    @classmethod
    def from_column(cls, column: pl.Series) -> Self:
        """Return the top-level field for `column`."""
        return cls(column.name, column, {"": np.arange(len(column))})

    def create_child(
        self, name: str, values: pl.Series, rows: Indices | None = None, **owners: Indices
    ) -> Field:
        """Return a child field whose `values` come from the indices `rows` of this one (None for all)."""
        outer = (
            self.owners if rows is None else {path: indices[rows] for path, indices in self.owners.items()}
        )
        return Field(name, values, outer | owners)

    def align_indices(self, other: Field) -> list[Indices]:
        """Return, for each value, the indices of `other`'s values in the same row or list item, or -1.

        The first array has each value's first match, the second its second, and so on up to
        `_MAX_ALIGNED_VALUES`.
        """
        nearest = [path for path in self.owners if path in other.owners][-1]
        own_indices, other_indices = self.owners[nearest], other.owners[nearest]
        if nearest in other._identity_paths and own_indices.max(initial=-1) < len(other_indices):
            return [own_indices]
        if np.array_equal(own_indices, other_indices) and (other_indices[1:] > other_indices[:-1]).all():
            return [np.arange(len(own_indices))]
        first, end = (
            other_indices.searchsorted(own_indices),
            other_indices.searchsorted(own_indices, side="right"),
        )
        ranks = range(min(int((end - first).max(initial=1)), _MAX_ALIGNED_VALUES))
        return [np.where(first + rank < end, first + rank, -1) for rank in ranks]

    @cached_property
    def _identity_paths(self) -> set[str]:
        """The paths under which value number `i` belongs to row or item `i`, as in a plain column."""
        return {
            path for path, indices in self.owners.items() if np.array_equal(indices, np.arange(len(indices)))
        }


def take_or_null(values: pl.Series, indices: Indices) -> pl.Series:
    """Return `values` at `indices`, with null for -1."""
    if len(indices) == len(values) and np.array_equal(indices, np.arange(len(indices))):
        return values
    return (values.extend_constant(None, 1) if indices.min(initial=0) < 0 else values)[indices]


type Unflatten = Callable[[Iterator[pl.Series]], pl.Series]
"""Rebuilds a column from new values for its fields, in field order."""


@dataclass
class PathSchema:
    """The known paths of a table, and which hold JSON text. A key outside `paths` is data, not a name."""

    json: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)

    @classmethod
    def from_paths(cls, names: Iterable[str], json: Iterable[str]) -> Self:
        """Return the schema with the field paths `names`, all their prefixes, and the JSON fields `json`."""
        prefixes = {name[: match.start()] for name in names for match in re.finditer(r"[.\[]|\Z", name)}
        return cls(set(json), prefixes)


def join_path(path: str, key: str) -> str:
    """Return the path of `key` within `path`. A key with path syntax or control characters is quoted."""
    is_plain = key and key != DOCUMENT and not re.search(r'[.\[\]*"(\\\x00-\x1f\ud800-\udfff]', key)
    step = key if is_plain else json.dumps(key, ensure_ascii=False).encode(errors="replace").decode()
    return step if path == DOCUMENT else f"{path}.{step}"


def is_inside(path: str, column: str) -> bool:
    """Return whether `path` is a descendant of `column`."""
    return path != column and (column == DOCUMENT or path.startswith((f"{column}.", f"{column}[")))

"""Group the database columns that foreign keys join, and that must therefore share a rule."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from veu.io import Table
from veu.io.databases.compound import ArrayType, CompositeType
from veu.io.databases.geometry import COORDINATE_TYPE, Geometry
from veu.io.databases.metadata import ColumnMetadata, TableMetadata, iterate_foreign_keys
from veu.io.databases.types import Binary, Text
from veu.nested.field import ITEM, join_path
from veu.plan import Join


class ColumnRef(NamedTuple):
    """A column or nested path, qualified by its table."""

    table: str
    column: str

    def __str__(self) -> str:
        return f'table "{self.table}", column "{self.column}"'


@dataclass(frozen=True)
class ForeignKeyGroup:
    """Columns that foreign keys join. Most groups have a single column."""

    columns: dict[ColumnRef, ColumnMetadata]
    """Referenced columns come first."""
    referenced: frozenset[ColumnRef]
    unique: bool

    @property
    def width(self) -> int | None:
        types = (column.type for column in self.columns.values())
        return min(
            (
                data_type.width
                for data_type in types
                if isinstance(data_type, Text | Binary) and data_type.width
            ),
            default=None,
        )

    @property
    def required(self) -> bool:
        return any(column.required for column in self.columns.values())

    @property
    def checked(self) -> bool:
        return any(column.checked for column in self.columns.values())


def collect_metadata(tables: Iterable[Table]) -> dict[str, TableMetadata]:
    """Return the declared metadata of `tables` by name. File tables have none and are omitted."""
    return {table.name: table.constraints for table in tables if table.constraints}


def group_by_foreign_keys(
    tables: Mapping[str, TableMetadata], joins: Iterable[Join] = ()
) -> list[ForeignKeyGroup]:
    """Partition the columns of `tables` into the connected components of their foreign keys and of `joins`."""
    columns = {
        ColumnRef(name, column.name): column
        for name, table in tables.items()
        for column in iterate_columns_and_paths(table)
    }
    declared = _list_references(tables)
    inferred = [pair for pair in map(get_join_columns, joins) if all(column in columns for column in pair)]
    referenced = {parent for _, parent in declared}
    return [
        ForeignKeyGroup(
            {reference: columns[reference] for reference in references},
            frozenset(referenced.intersection(references)),
            any(reference.column in tables[reference.table].unique for reference in references),
        )
        for references in _find_components(columns, declared + inferred)
    ]


def group_joined_columns(joins: Iterable[Join], tables: Mapping[str, TableMetadata]) -> list[list[ColumnRef]]:
    """Return each group of columns that `joins` connect, extended along the foreign keys of `tables`."""
    inferred = [get_join_columns(join) for join in joins]
    pairs, joined = _list_references(tables) + inferred, set(chain(*inferred))
    return [group for group in _find_components(chain(*pairs), pairs) if not joined.isdisjoint(group)]


def get_join_columns(join: Join) -> tuple[ColumnRef, ColumnRef]:
    """Return the child and the parent column of `join`."""
    return ColumnRef(join.table, join.column), ColumnRef(join.parent_table, join.parent_column)


def _list_references(tables: Mapping[str, TableMetadata]) -> list[tuple[ColumnRef, ColumnRef]]:
    """Return the child and the parent of each column pair in the foreign keys of `tables`."""
    return [
        (ColumnRef(table.name, column), ColumnRef(foreign_key.table, target))
        for table, foreign_key in iterate_foreign_keys(tables)
        for column, target in zip(foreign_key.columns, foreign_key.targets, strict=True)
    ]


def _find_components(
    columns: Iterable[ColumnRef], pairs: Iterable[tuple[ColumnRef, ColumnRef]]
) -> list[list[ColumnRef]]:
    """Partition `columns` into the components that the (child, parent) `pairs` connect, parents first."""
    groups = {column: [column] for column in columns}
    for child, parent in pairs:
        if groups[child] is not groups[parent]:
            groups[parent] += groups[child]
            groups |= dict.fromkeys(groups[child], groups[parent])
    return [group for first, group in groups.items() if first == group[0]]


def iterate_columns_and_paths(table: TableMetadata) -> Iterator[ColumnMetadata]:
    """Yield each column of `table`, and each nested path that has a declared type."""
    for column in table.columns.values():
        yield from _iterate_paths(column)


def _iterate_paths(column: ColumnMetadata) -> Iterator[ColumnMetadata]:
    yield column
    inner = replace(column, required=False)
    if isinstance(column.type, ArrayType):
        yield from _iterate_paths(replace(inner, name=column.name + ITEM, type=column.type.item))
    elif isinstance(column.type, CompositeType):
        for name, data_type in column.type.fields:
            yield from _iterate_paths(replace(inner, name=join_path(column.name, name), type=data_type))
    elif isinstance(column.type, Geometry):
        yield replace(inner, name=column.name + ITEM, type=COORDINATE_TYPE)

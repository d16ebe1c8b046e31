"""What a database declares about a table, in the same terms for every engine."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from veu.io.databases.types import ColumnType
from veu.io.table import make_unique_names

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]'"]*\]|[\w$]+|[()]""", re.DOTALL
)


@dataclass(frozen=True)
class ColumnMetadata:
    """A stored column's name, type and constraints."""

    name: str
    sql: str
    """The quoted name."""
    type: ColumnType
    required: bool = False
    checked: bool = False
    """Whether a CHECK constraint reads it."""


@dataclass(frozen=True)
class ForeignKey:
    """A foreign key."""

    columns: tuple[str, ...]
    table: str
    targets: tuple[str, ...]


@dataclass(frozen=True)
class TableMetadata:
    """A table's columns and constraints, under the column names that plans use."""

    name: str
    sql: str
    columns: dict[str, ColumnMetadata]
    """The stored columns. The copy computes the generated ones."""
    primary_key: tuple[str, ...] = ()
    unique: frozenset[str] = frozenset()
    """The columns whose distinct values must stay distinct, for a key or a unique index to hold."""
    foreign_keys: tuple[ForeignKey, ...] = ()
    checks: tuple[str, ...] = ()
    """The expressions of the CHECK constraints that every row passes."""

    @property
    def columns_sql(self) -> str:
        return ", ".join(column.sql for column in self.columns.values())


@dataclass
class TableDeclarations:
    """One table's catalog entries, under the names that the database uses."""

    name: str
    sql: str
    columns: list[ColumnMetadata] = field(default_factory=list)
    generated: dict[str, str] = field(default_factory=dict)
    """The expression of each generated column."""
    primary_key: list[str] = field(default_factory=list)
    unique_keys: list[list[str]] = field(default_factory=list)
    """The columns or expressions of each unique index."""
    checks: list[str] = field(default_factory=list)
    """The expressions of CHECK constraints, or only the names of the columns that they read."""
    foreign_keys: list[ForeignKey] = field(default_factory=list)

    def to_metadata(self) -> TableMetadata:
        """Return the entries as `TableMetadata`."""
        checked = self._find_read_columns(self.checks)
        columns = [
            replace(column, name=to_plan_name(column.name), checked=column.checked or column.name in checked)
            for column in self.columns
        ]
        # An index that includes the whole primary key is unique regardless of its other columns.
        keys = [
            key for key in self.unique_keys if not (self.primary_key and set(self.primary_key) <= set(key))
        ]
        unique = self._find_read_columns(part for key in [self.primary_key, *keys] for part in key)
        references = (
            ForeignKey(
                tuple(map(to_plan_name, reference.columns)),
                reference.table,
                tuple(map(to_plan_name, reference.targets)),
            )
            for reference in self.foreign_keys
        )
        return TableMetadata(
            self.name,
            self.sql,
            {column.name: column for column in columns},
            tuple(map(to_plan_name, self.primary_key)),
            frozenset(map(to_plan_name, unique)),
            tuple(dict.fromkeys(references)),
            tuple(check for check in self.checks if check not in {column.name for column in self.columns}),
        )

    def _find_read_columns(self, expressions: Iterable[str]) -> set[str]:
        """Return the stored columns that `expressions` read, directly or through a generated column."""
        names = [*(column.name for column in self.columns), *self.generated]
        direct = {
            name
            for source in expressions
            for name in ([source] if source in names else find_referenced_names(source, names))
        }
        indirect = {
            name
            for source in direct & self.generated.keys()
            for name in find_referenced_names(self.generated[source], names)
        }
        return (direct | indirect) - self.generated.keys()


def to_plan_name(name: str) -> str:
    """Return a column's name in plans. A name that Polars would treat as a pattern is quoted."""
    return name if make_unique_names([name]) == [name] else quote_sql(name)


def quote_sql(name: str, quote: str = '"') -> str:
    """Return `name` between two `quote` characters, with any inside it doubled."""
    return quote + name.replace(quote, quote * 2) + quote


def find_referenced_names(expression: str, names: Collection[str]) -> list[str]:
    """Return the `names` that occur as identifiers in the SQL `expression`, ignoring case."""
    words = {unquote_identifier(token).lower() for token in _TOKEN.findall(expression)}
    return [name for name in names if name.lower() in words]


def find_clauses(sql: str, keyword: str) -> Iterator[str]:
    """Yield the parenthesized text after each occurrence in `sql` of `keyword`, such as CHECK."""
    depth, start, previous = 0, 0, ""
    for token in _TOKEN.finditer(sql):
        if token[0] == "(" and (depth or previous.upper() == keyword):
            depth, start = depth + 1, start if depth else token.end()
        elif token[0] == ")" and depth and not (depth := depth - 1):
            yield sql[start : token.start()]
        previous = token[0]


def build_orphan_query(
    table: TableMetadata, foreign_key: ForeignKey, tables: Mapping[str, TableMetadata]
) -> str:
    """Return a query that counts the rows of `table` whose `foreign_key` has no parent row."""

    def qualify_columns(alias: str, metadata: TableMetadata, columns: Sequence[str]) -> list[str]:
        return [f"{alias}.{metadata.columns[name].sql}" for name in columns]

    parent = tables[foreign_key.table]
    child_columns, parent_columns = (
        qualify_columns("c", table, foreign_key.columns),
        qualify_columns("p", parent, foreign_key.targets),
    )
    not_null = " AND ".join(f"{name} IS NOT NULL" for name in child_columns)
    equal = " AND ".join(
        f"{target} = {name}" for name, target in zip(child_columns, parent_columns, strict=True)
    )
    return (
        f"SELECT count(*) FROM {table.sql} c WHERE {not_null} "
        f"AND NOT EXISTS (SELECT 1 FROM {parent.sql} p WHERE {equal})"
    )


def iterate_foreign_keys(tables: Mapping[str, TableMetadata]) -> Iterator[tuple[TableMetadata, ForeignKey]]:
    """Yield each table and foreign key that has stored columns of `tables` at both ends."""
    for table in tables.values():
        for foreign_key in table.foreign_keys:
            targets = tables[foreign_key.table].columns.keys() if foreign_key.table in tables else set()
            is_complete = len(foreign_key.columns) == len(foreign_key.targets)
            if (
                is_complete
                and set(foreign_key.columns) <= table.columns.keys()
                and set(foreign_key.targets) <= targets
            ):
                yield table, foreign_key


def unquote_identifier(token: str) -> str:
    """Return the SQL identifier `token` without its quotes, backticks or brackets."""
    if token[0] in '"`':
        return token[1:-1].replace(token[0] * 2, token[0])
    return token[1:-1] if token[0] == "[" else token

"""Read a SQLite file's schema, and infer each column's type from its values."""

import re
import sqlite3
from dataclasses import dataclass, field

import polars as pl

from veu.io.databases.errors import format_skip_message
from veu.io.databases.metadata import (
    ColumnMetadata,
    ForeignKey,
    TableDeclarations,
    TableMetadata,
    find_clauses,
    find_referenced_names,
    quote_sql,
)
from veu.io.databases.types import Binary, ColumnType, Json, Number, Text

_FULL_TEXT_MODULES = ("fts3", "fts4", "fts5")
_STORING_MODULES = (*_FULL_TEXT_MODULES, "rtree", "rtree_i32")
_DERIVED_MODULES = ("fts4aux", "fts5vocab", "fts3tokenize", "dbstat")
_ROW_IDS = ("rowid", "_rowid_", "oid")
_NULL, _INTEGER, _REAL, _BLOB, _TEXT = range(5)


@dataclass
class SQLiteCatalog:
    """A file's tables, the statements that recreate its schema, and a message for each skipped object."""

    tables: list[TableMetadata] = field(default_factory=list)
    row_ids: dict[str, str] = field(default_factory=dict)
    """An unshadowed name for the rowid of each table that has one."""
    implicit_row_id_tables: set[str] = field(default_factory=set)
    """The tables in which no column is an alias of the rowid, so that it is copied separately."""
    pre_data: list[str] = field(default_factory=list)
    """The statements that create the tables."""
    post_data: list[str] = field(default_factory=list)
    """The statements to run after the load: indexes, full-text indexes, views and triggers."""
    skipped: list[str] = field(default_factory=list)
    shadow_tables: dict[str, str] = field(default_factory=dict)
    """The virtual table of each shadow table that SQLite cannot identify, because the module is missing."""


def read_catalog(connection: sqlite3.Connection) -> SQLiteCatalog:
    """Return the catalog of the main database of `connection`."""
    catalog = SQLiteCatalog()
    table_list = {row[1]: (row[2], row[4]) for row in connection.execute("PRAGMA main.table_list")}
    canonical_names = {name.lower(): name for name in table_list}
    entries = connection.execute(
        "SELECT type, name, tbl_name, sql FROM sqlite_master "
        "WHERE sql IS NOT NULL AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
    ).fetchall()
    catalog.shadow_tables = _find_shadow_tables(connection)
    catalog.skipped += [
        format_skip_message(
            f"Table {name}", f"its name marks it as a shadow table of virtual table {virtual_table}"
        )
        for name, virtual_table in catalog.shadow_tables.items()
    ]
    for object_type, name, table_name, sql in entries:
        if canonical_names.get(table_name.lower()) in catalog.shadow_tables:
            continue
        if object_type != "table":
            catalog.post_data.append(sql)
            continue
        table_type, without_row_id = table_list[name]
        if table_type == "shadow" or (table_type == "virtual" and not _add_virtual_table(catalog, name, sql)):
            continue
        if table_type != "virtual":
            catalog.pre_data.append(sql)
        metadata = _read_declarations(connection, name, sql, canonical_names).to_metadata()
        catalog.tables.append(metadata)
        row_id_names = [alias for alias in _ROW_IDS if alias not in map(str.lower, metadata.columns)]
        if row_id_names and not without_row_id and not _parse_module_name(sql).startswith("rtree"):
            catalog.row_ids[name] = row_id_names[0]
            if not _is_keyed_by_row_id(connection, metadata):
                catalog.implicit_row_id_tables.add(name)
    return catalog


def _find_shadow_tables(connection: sqlite3.Connection) -> dict[str, str]:
    """Return the virtual table's name for each shadow table of a module that is not loaded.

    Only the module knows its suffixes, so every `<virtual table>_<suffix>` counts. The exception is a table at
    either end of a foreign key, which belongs to the application.
    """
    modules = {name.lower() for (name,) in connection.execute("PRAGMA module_list")}
    tables = connection.execute(
        "SELECT name, list.type, sql FROM pragma_table_list list JOIN sqlite_master master USING (name) "
        "WHERE schema = 'main' AND master.type = 'table' ORDER BY name"
    ).fetchall()
    foreign_keys = connection.execute(
        "SELECT name, \"table\" FROM sqlite_master, pragma_foreign_key_list(name) WHERE type = 'table'"
    )
    related_tables = {name.lower() for pair in foreign_keys for name in pair}
    return {
        name: virtual_table
        for virtual_table, virtual_type, sql in tables
        if virtual_type == "virtual" and _parse_module_name(sql) not in modules
        for name, table_type, _ in tables
        if table_type == "table"
        and name.lower().startswith(f"{virtual_table.lower()}_")
        and name.lower() not in related_tables
    }


def _add_virtual_table(catalog: SQLiteCatalog, name: str, sql: str) -> bool:
    """Add the statements for the virtual table `name`, and return whether it stores its own rows."""
    module = _parse_module_name(sql)
    if module not in _STORING_MODULES + _DERIVED_MODULES:
        catalog.skipped.append(
            format_skip_message(f"Virtual table {name}", f"veu does not know its module, {module}")
        )
        return False
    catalog.pre_data.append(sql)
    content = (
        re.search(r"[(,]\s*content\s*=\s*([^,)]*)", sql, re.IGNORECASE)
        if module in _FULL_TEXT_MODULES
        else None
    )
    if content and content[1].strip(" \t\n'\""):
        catalog.post_data.append(f"INSERT INTO {quote_sql(name)} ({quote_sql(name)}) VALUES ('rebuild')")
    elif content:
        catalog.skipped.append(
            format_skip_message(f"The words in {name}", "it has no text to index again after masking")
        )
    return module in _STORING_MODULES and not content


def _parse_module_name(sql: str) -> str:
    """Return the module name if `sql` creates a virtual table, and otherwise an empty string."""
    match = re.match(r"CREATE VIRTUAL TABLE .*?\bUSING\s+\W?(\w+)", sql, re.IGNORECASE | re.DOTALL)
    return match[1].lower() if match else ""


def _is_keyed_by_row_id(connection: sqlite3.Connection, table: TableMetadata) -> bool:
    """Return whether the primary key is an alias of the rowid. Every other primary key has an index."""
    indexes = connection.execute("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", [table.name])
    return bool(table.primary_key) and not indexes.fetchall()


def _read_declarations(
    connection: sqlite3.Connection, name: str, sql: str, canonical_names: dict[str, str]
) -> TableDeclarations:
    """Return the columns and constraints of the table `name`, which `sql` creates."""
    table = TableDeclarations(
        name,
        quote_sql(name),
        checks=list(find_clauses(sql, "CHECK")),
        primary_key=_read_primary_key(connection, name),
    )
    column_rows = connection.execute(
        'SELECT name, type, "notnull", hidden FROM pragma_table_xinfo(?)', [name]
    ).fetchall()
    table.generated = {row[0]: " ".join(find_clauses(sql, "AS")) for row in column_rows if row[3] > 1}
    stored = [row[:3] for row in column_rows if not row[3]]
    names = [row[0] for row in stored]
    json_columns = find_referenced_names(" ".join(find_clauses(sql, "JSON_VALID")), names)
    for (column, declared, required), storage_class in zip(
        stored, _read_storage_classes(connection, table.sql, stored), strict=True
    ):
        column_type = (
            Json(declared)
            if column in json_columns and storage_class in (_NULL, _TEXT)
            else _infer_column_type(declared, storage_class)
        )
        table.columns.append(
            ColumnMetadata(
                column, quote_sql(column), column_type, bool(required) or column in table.primary_key
            )
        )

    indexes = connection.execute(
        'SELECT i.name, sql FROM pragma_index_list(?) i LEFT JOIN sqlite_master m ON m.name = i.name WHERE "unique"',
        [name],
    )
    for index, definition in indexes.fetchall():
        parts = connection.execute("SELECT name FROM pragma_index_info(?)", [index])
        table.unique_keys.append([part or definition[definition.index("(") :] for (part,) in parts])
    table.foreign_keys = _read_foreign_keys(connection, name, canonical_names)
    return table


def _read_primary_key(connection: sqlite3.Connection, table: str) -> list[str]:
    return [
        row[0]
        for row in connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
    ]


def _read_foreign_keys(
    connection: sqlite3.Connection, table: str, canonical_names: dict[str, str]
) -> list[ForeignKey]:
    """Return the foreign keys of `table`. One may name its parent in any letter case, or omit the parent's columns."""
    keys: dict[tuple[int, str], list[tuple[str, str | None]]] = {}
    query = (
        'SELECT id, "table", "from", (SELECT name FROM pragma_table_xinfo("table") WHERE name = "to" COLLATE NOCASE) '
        "FROM pragma_foreign_key_list(?) ORDER BY id, seq"
    )
    for key_id, parent, column, target in connection.execute(query, [table]):
        keys.setdefault((key_id, canonical_names.get(parent.lower(), parent)), []).append((column, target))
    return [
        ForeignKey(
            tuple(column for column, _ in pairs),
            parent,
            tuple([target for _, target in pairs if target] or _read_primary_key(connection, parent)),
        )
        for (_, parent), pairs in keys.items()
    ]


def _read_storage_classes(
    connection: sqlite3.Connection, table: str, columns: list[tuple[str, str, int]]
) -> list[int]:
    """Return the most general storage class in each of `columns`, since SQLite lets any column hold any class."""

    def build_expression(name: str, declared: str) -> str:
        if re.search("CHAR|CLOB|TEXT", declared, re.IGNORECASE):
            first = f"SELECT typeof({name}) FROM {table} WHERE {name} <> '' LIMIT 1"
            return f"CASE ({first}) WHEN 'blob' THEN {_BLOB} ELSE {_TEXT} END"
        return (
            f"max(CASE typeof({name}) WHEN 'integer' THEN {_INTEGER} WHEN 'real' THEN {_REAL} WHEN 'blob' "
            f"THEN {_BLOB} WHEN 'text' THEN {_TEXT} * ({name} <> '') ELSE {_NULL} END)"
        )

    expressions = ", ".join(build_expression(quote_sql(name), declared) for name, declared, _ in columns)
    row = connection.execute(f"SELECT count(*), {expressions} FROM {table}").fetchone()
    return [storage_class or _NULL for storage_class in row[1:]]


def _infer_column_type(declared: str, storage_class: int) -> ColumnType:
    """Return the column type for `storage_class`, or for the `declared` type if the column has no values."""
    name = declared.upper()
    if storage_class == _NULL:
        affinities = {"INT|BOOL": _INTEGER, "BLOB": _BLOB, "REAL|FLOA|DOUB|DEC|NUM": _REAL}
        storage_class = next(
            (affinity for pattern, affinity in affinities.items() if re.search(pattern, name)), _TEXT
        )
    if storage_class == _BLOB:
        return Binary(declared)
    if storage_class != _TEXT:
        return Number(declared, dtype=pl.Int64() if storage_class == _INTEGER else pl.Float64())
    if name.startswith("JSON"):
        return Json(declared)
    width = re.search(r"CHAR.*\(\s*(\d+)\s*\)", name)
    return Text(declared, width=int(width[1]) or None if width else None)

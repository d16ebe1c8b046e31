"""What a MySQL or MariaDB database declares about its tables."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from veu.io.databases import errors, types
from veu.io.databases.geometry import WellKnownBinary
from veu.io.databases.metadata import (
    ColumnMetadata,
    ForeignKey,
    TableDeclarations,
    TableMetadata,
    find_clauses,
    find_referenced_names,
    quote_sql,
)
from veu.io.databases.mysql.connection import MySQLConnection

_REMOTE_ENGINES = ("FEDERATED", "CONNECT", "SPIDER", "SPHINX", "S3", "MRG_MYISAM")
_EXTERNAL_FOREIGN_KEY = re.compile(r",\n  CONSTRAINT `(.*)` FOREIGN KEY .* REFERENCES `[^`]*`\.`.*?(?=,?\n)")
_INTEGER_DTYPES = {
    "tinyint": (pl.Int8(), pl.UInt8()),
    "smallint": (pl.Int16(), pl.UInt16()),
    "mediumint": (pl.Int32(), pl.UInt32()),
    "int": (pl.Int32(), pl.UInt32()),
    "bigint": (pl.Int64(), pl.UInt64()),
    "year": (pl.Int16(), pl.Int16()),
    "bit": (pl.UInt64(), pl.UInt64()),
}
_GEOMETRY_TYPES = r"geometry|(?:multi)?(?:point|linestring|polygon)|geom(?:etry)?collection"
_ORIGIN = "00000000" + "0101000000" + "00" * 16
_NON_ASCII_CHARSETS = ("utf", "ucs2", "latin1")
_SIMPLE_TYPES = {
    column_type.name: column_type
    for column_type in [
        types.Number("float", dtype=pl.Float64()),
        types.Number("double", dtype=pl.Float64()),
        types.Temporal("date", dtype=pl.Date()),
        types.Temporal("datetime", dtype=pl.Datetime("us")),
        types.Temporal("timestamp", dtype=pl.Datetime("us", "UTC")),
        types.ColumnType("time", "00:00:00"),
        types.ColumnType("set"),
        types.Json("json"),
        types.Uuid("uuid"),
        types.NetworkAddress("inet4", "0.0.0.0"),
        types.NetworkAddress("inet6", "::"),
    ]
}


@dataclass
class MySQLCatalog:
    """A database's tables, and a message for each object that is skipped."""

    tables: list[TableMetadata] = field(default_factory=list)
    definitions: dict[str, str] = field(default_factory=dict)
    """The statement that creates each table."""
    skipped: list[str] = field(default_factory=list)


def quote_identifier(name: str) -> str:
    return quote_sql(name, "`")


def query_information_schema(
    source: MySQLConnection, view: str, order: str, schema: str = "TABLE_SCHEMA"
) -> list[dict[str, Any]]:
    """Return the current database's rows in the information schema's `view`, sorted by `order`."""
    return source.execute(
        f"SELECT * FROM information_schema.{view} WHERE {schema} = DATABASE() ORDER BY {order}"
    )


def read_catalog(source: MySQLConnection) -> MySQLCatalog:
    """Return the tables of `source`, without remote tables and foreign keys to other databases."""
    catalog, tables = MySQLCatalog(), {}
    for row in query_information_schema(source, "TABLES", "TABLE_NAME"):
        name = row["TABLE_NAME"]
        if (row["ENGINE"] or "").upper() in _REMOTE_ENGINES:
            catalog.skipped.append(errors.format_skip_message(f"Table {name}", "its rows are kept elsewhere"))
        elif row["TABLE_TYPE"] in ("BASE TABLE", "SYSTEM VERSIONED"):
            sql = source.execute(f"SHOW CREATE TABLE {quote_identifier(name)}", name)[0]["Create Table"]
            catalog.definitions[name] = _EXTERNAL_FOREIGN_KEY.sub("", sql)
            catalog.skipped += [
                errors.format_skip_message(f"Foreign key {key} of {name}", "it refers to another database")
                for key in _EXTERNAL_FOREIGN_KEY.findall(sql)
            ]
            tables[name] = TableDeclarations(
                name, quote_identifier(name), checks=list(find_clauses(sql, "CHECK"))
            )
        if row["TABLE_TYPE"] == "SYSTEM VERSIONED":
            catalog.skipped.append(
                errors.format_skip_message(f"The past versions in {name}", "only current rows are read")
            )
    for row in query_information_schema(source, "COLUMNS", "ORDINAL_POSITION"):
        if table := tables.get(row["TABLE_NAME"]):
            _add_column(table, row)
    _add_keys(source, tables)
    catalog.tables = [table.to_metadata() for table in tables.values()]
    return catalog


def _add_column(table: TableDeclarations, row: dict[str, Any]) -> None:
    name = row["COLUMN_NAME"]
    if expression := row["GENERATION_EXPRESSION"]:
        table.generated[name] = _to_text(expression)
        return
    # MariaDB's JSON is text with this check.
    json_checks = [check for check in table.checks if check == f"json_valid({quote_identifier(name)})"]
    table.checks = [check for check in table.checks if check not in json_checks]
    column_type = types.Json("json") if json_checks else _parse_column_type(row)
    table.columns.append(
        ColumnMetadata(name, quote_identifier(name), column_type, row["IS_NULLABLE"] == "NO")
    )


def _parse_column_type(row: dict[str, Any]) -> types.ColumnType:
    """Return the column type for a `row` of `information_schema.COLUMNS`."""
    name, declaration, width = (
        _to_text(row["DATA_TYPE"]),
        _to_text(row["COLUMN_TYPE"]),
        row["CHARACTER_MAXIMUM_LENGTH"],
    )
    width = width if width and width < 65_535 else None
    if name in _SIMPLE_TYPES:
        return _SIMPLE_TYPES[name]
    if name in _INTEGER_DTYPES:
        return types.Number(name, dtype=_INTEGER_DTYPES[name]["unsigned" in declaration])
    if name == "decimal":
        return types.Number.from_precision(name, row["NUMERIC_PRECISION"], row["NUMERIC_SCALE"])
    if name == "enum":
        labels = [label.replace("''", "'") for label in re.findall("'((?:[^']|'')*)'", declaration)]
        return types.Enumeration(name, labels[0], labels=tuple(labels))
    if re.fullmatch(_GEOMETRY_TYPES, name):
        return WellKnownBinary(name, _ORIGIN, start=4)
    if charset := row["CHARACTER_SET_NAME"]:
        return types.Text(name, width=width, ascii_only=not charset.startswith(_NON_ASCII_CHARSETS))
    return types.Binary(name, width=width)


def _add_keys(source: MySQLConnection, tables: dict[str, TableDeclarations]) -> None:
    """Add the primary, unique and foreign keys to `tables`."""
    indexes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in query_information_schema(source, "STATISTICS", "SEQ_IN_INDEX"):
        if not int(row["NON_UNIQUE"]) and row["TABLE_NAME"] in tables:
            indexes[row["TABLE_NAME"], row["INDEX_NAME"]].append(
                row["COLUMN_NAME"] or _to_text(row["EXPRESSION"])
            )
    for (name, index), parts in indexes.items():
        if index == "PRIMARY":
            tables[name].primary_key = parts
        else:
            tables[name].unique_keys.append(parts)

    keys: dict[tuple[str, str, str], list[tuple[str, str]]] = defaultdict(list)
    for row in query_information_schema(source, "KEY_COLUMN_USAGE", "CONSTRAINT_NAME, ORDINAL_POSITION"):
        name, parent = row["TABLE_NAME"], row["REFERENCED_TABLE_NAME"]
        if name in tables and parent in tables and row["REFERENCED_TABLE_SCHEMA"] == row["TABLE_SCHEMA"]:
            names = [column.name for column in tables[parent].columns]
            for target in find_referenced_names(quote_identifier(row["REFERENCED_COLUMN_NAME"]), names):
                keys[name, row["CONSTRAINT_NAME"], parent].append((row["COLUMN_NAME"], target))
    for (name, _, parent), pairs in keys.items():
        columns, targets = zip(*pairs, strict=True)
        tables[name].foreign_keys.append(ForeignKey(columns, parent, targets))


def _to_text(value: str | bytes) -> str:
    """Return `value` as text. MySQL declares some catalog columns as binary."""
    return value.decode() if isinstance(value, bytes) else value


def read_privileges(source: MySQLConnection) -> str:
    """Return the user's privileges on the whole database. MySQL silently hides objects that they do not cover."""
    granted = []
    for row in source.execute("SHOW GRANTS"):
        grant = re.match(r"GRANT (.*?) ON (?:\*|`(.*)`)\.\* TO ", _to_text(next(iter(row.values()))))
        if grant and _is_like(source.url.database, (grant[2] or "%").replace("``", "`")):
            granted.append(grant[1].replace("ALL PRIVILEGES", "SELECT, TRIGGER, EVENT"))
    return ", ".join(granted)


def _is_like(name: str, pattern: str) -> bool:
    """Return whether `name` matches the SQL LIKE `pattern`, ignoring case."""
    parts = ({"%": ".*", "_": "."}.get(part) or re.escape(part[-1]) for part in re.findall(r"\\?.", pattern))
    return bool(re.fullmatch("".join(parts), name, re.IGNORECASE))

"""Sequences, routines, views, triggers and events, rewritten to refer to the copy instead of the source."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from veu.io.databases import errors
from veu.io.databases.mysql.catalog import query_information_schema, quote_identifier
from veu.io.databases.mysql.connection import SQL_MODE, MissingObjectError, MySQLConnection
from veu.io.databases.mysql.renamer import Renamer, has_dynamic_sql

_NAME = r"`(?:[^`]|``)+`"
_ACCOUNT_PART = r"""(?:`(?:[^`]|``)*`|"(?:[^"]|"")*")"""
_DEFINER = re.compile(rf"\A(CREATE (?:ALGORITHM=\w+ )?)DEFINER={_ACCOUNT_PART}(?:@{_ACCOUNT_PART})? ")
_QUALIFIED_TABLE = re.compile(rf"(?:from|join) \(*({_NAME})\.`")
_SESSION_VARIABLES = ("sql_mode", "time_zone", "collation_connection")


@dataclass(frozen=True)
class ObjectDefinition:
    """The CREATE statement of an object other than a table."""

    object_type: str
    name: str
    sql: str
    session: dict[str, str] = field(default_factory=dict)
    """The session settings at its creation, which the object retains."""
    has_sql_literals: bool = False
    """Whether its string literals may be executed as SQL."""

    @property
    def sql_mode(self) -> str:
        return self.session.get("sql_mode", SQL_MODE)


def read_definitions(source: MySQLConnection, skipped: list[str]) -> list[ObjectDefinition]:
    """Return the definitions in `source`. A view that reads another database gets a message in `skipped` instead."""
    tables = query_information_schema(source, "TABLES", "TABLE_NAME")
    names = [("SEQUENCE", row["TABLE_NAME"]) for row in tables if row["TABLE_TYPE"] == "SEQUENCE"]
    routines = query_information_schema(source, "ROUTINES", "ROUTINE_TYPE", "ROUTINE_SCHEMA")
    names += [(row["ROUTINE_TYPE"], row["ROUTINE_NAME"]) for row in routines]
    for row in query_information_schema(source, "VIEWS", "TABLE_NAME"):
        if set(_QUALIFIED_TABLE.findall(row["VIEW_DEFINITION"] or "")) - {
            quote_identifier(row["TABLE_SCHEMA"])
        }:
            skipped.append(
                errors.format_skip_message(f"View {row['TABLE_NAME']}", "it reads another database")
            )
        else:
            names.append(("VIEW", row["TABLE_NAME"]))
    names += [
        ("TRIGGER", row["TRIGGER_NAME"])
        for row in query_information_schema(source, "TRIGGERS", "ACTION_ORDER", "TRIGGER_SCHEMA")
    ]
    names += [
        ("EVENT", row["EVENT_NAME"])
        for row in query_information_schema(source, "EVENTS", "EVENT_NAME", "EVENT_SCHEMA")
    ]
    definitions = [_read_definition(source, object_type, name) for object_type, name in names]
    if not any(has_dynamic_sql(definition.sql, definition.sql_mode) for definition in definitions):
        return definitions
    return [
        replace(
            definition,
            has_sql_literals=has_dynamic_sql(definition.sql, definition.sql_mode, including_calls=True),
        )
        for definition in definitions
    ]


def _read_definition(source: MySQLConnection, object_type: str, name: str) -> ObjectDefinition:
    """Return an object's definition without its DEFINER. Raise `VeuError` if the user may not read it."""
    row: dict[str, Any] = source.execute(f"SHOW CREATE {object_type} {quote_identifier(name)}")[0]
    sql = next(value for key, value in row.items() if key.startswith(("Create ", "SQL Original")))
    if not sql:
        reason = f"this user may not read the body of {name}. Grant SHOW_ROUTINE, or on MariaDB SELECT on mysql.proc"
        raise errors.create_database_error(source.url, reason)
    session = {key: row[key] for key in _SESSION_VARIABLES if key in row}
    return ObjectDefinition(object_type, name, _DEFINER.sub(r"\1", sql), session)


def create_objects(copy: MySQLConnection, definitions: list[ObjectDefinition], rename: Renamer) -> list[str]:
    """Create `definitions` in `copy`, views last. Return a message for each view that needs a missing object."""
    views = [definition for definition in definitions if definition.object_type == "VIEW"]
    for definition in definitions:
        if definition not in views:
            _create_object(copy, definition, rename)
    while views:
        pending = [view for view in views if not _create_view(copy, view, rename)]
        if pending == views:
            break
        views = pending
    return [
        errors.format_skip_message(f"View {view.name}", "it reads something that the copy lacks")
        for view in views
    ]


def _create_view(copy: MySQLConnection, view: ObjectDefinition, rename: Renamer) -> bool:
    """Create `view`. Return False if it needs an object that does not exist yet."""
    try:
        _create_object(copy, view, rename)
    except MissingObjectError:
        return False
    return True


def _create_object(copy: MySQLConnection, definition: ObjectDefinition, rename: Renamer) -> None:
    session = {"sql_mode": SQL_MODE, **definition.session}
    copy.execute("SET " + ", ".join(f"{name} = '{value}'" for name, value in session.items()))
    copy.execute(rename(definition.sql, definition.sql_mode, in_literals=definition.has_sql_literals))

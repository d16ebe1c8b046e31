"""Read a MySQL or MariaDB database, and write its copy.

Their DDL cannot be rolled back. So tables are loaded under temporary names, a marker table exists until the end, and
a failed run drops what it created.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial

from veu.database_url import DatabaseUrl
from veu.errors import VeuError
from veu.io.databases import errors
from veu.io.databases.batch import RowSelection
from veu.io.databases.database import Database, parse_destination_url
from veu.io.databases.lines import LineBatch, batch_lines
from veu.io.databases.metadata import TableMetadata
from veu.io.databases.mysql.catalog import (
    query_information_schema,
    quote_identifier,
    read_catalog,
    read_privileges,
)
from veu.io.databases.mysql.connection import MySQLConnection
from veu.io.databases.mysql.definitions import ObjectDefinition, create_objects, read_definitions
from veu.io.databases.mysql.renamer import Renamer
from veu.io.databases.mysql.rows import build_inserts, build_select
from veu.io.databases.sink import DatabaseSink
from veu.io.sink import TableTask, Writers

_MARKER_TABLE = "veu_unfinished_copy"
_IDENTITY_QUERY = "SELECT @@hostname, @@port, @@datadir, DATABASE()"
_CHARSET_QUERY = "SELECT @@character_set_database AS charset, @@collation_database AS `collation`"


class MySQL(Database):
    """A read-only snapshot. Raise `VeuError` if the user lacks SELECT on the whole database."""

    def __init__(self, url: DatabaseUrl, cleanup: ExitStack) -> None:
        self.connection = cleanup.enter_context(closing(MySQLConnection(url)))
        granted = read_privileges(self.connection)
        if "SELECT" not in granted:
            reason = (
                "this user cannot see the whole database. "
                "Grant it SELECT, SHOW VIEW, TRIGGER and EVENT on all of it"
            )
            raise errors.create_database_error(url, reason)
        self.connection.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        self.connection.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        self.catalog = read_catalog(self.connection)
        hidden = [
            errors.format_skip_message(
                f"Any {privilege.lower()}s", f"this user lacks the {privilege} right that shows them"
            )
            for privilege in ("TRIGGER", "EVENT")
            if privilege not in granted
        ]
        super().__init__(self.catalog.tables, self, self.catalog.skipped + hidden)

    def count_rows(self, table: TableMetadata) -> int:
        return int(self.connection.fetch_value(f"SELECT count(*) FROM {table.sql}", table.name))

    def read_rows(self, table: TableMetadata, selection: RowSelection) -> Iterator[Callable[[], LineBatch]]:
        return batch_lines(table, self.connection.read_lines(build_select(table, selection), table.name))

    def _create_database_sink(self, destination: str, overwrite: bool) -> MySQLSink:
        return MySQLSink(self, destination, overwrite)


class MySQLSink(DatabaseSink[MySQL]):
    """A new MySQL or MariaDB database."""

    def validate(self) -> None:
        with closing(
            MySQLConnection(parse_destination_url(self.source.connection.url, self.destination))
        ) as copy:
            if copy.execute(_IDENTITY_QUERY) == self.source.connection.execute(_IDENTITY_QUERY):
                raise errors.create_database_error(copy.url, errors.IS_SOURCE)
            objects = _list_objects(copy)
            if ("TABLE", _MARKER_TABLE) in objects:
                raise errors.create_database_error(
                    copy.url, "holds an unfinished copy. Drop it and create it again"
                )
            if objects:
                raise errors.create_database_error(copy.url, errors.NOT_EMPTY)

    def open_writers(self, tasks: Sequence[TableTask]) -> Writers:
        url = DatabaseUrl.parse(self.destination)
        definitions = read_definitions(self.source.connection, self.skipped)
        names = {*self.source.catalog.definitions, *(definition.name for definition in definitions)}
        with closing(MySQLConnection(url)) as copy:
            copy.execute(
                f"CREATE TABLE {_MARKER_TABLE} (id int PRIMARY KEY) COMMENT 'veu has not finished this copy'"
            )
            try:
                yield from self._populate_copy(
                    copy,
                    tasks,
                    definitions,
                    Renamer(self.source.connection.url.database, url.database, names),
                )
                copy.execute(f"DROP TABLE {_MARKER_TABLE}")
            except BaseException:
                copy.close()
                _drop_objects(url, names | set(self._temporary_names.values()))
                raise

    @property
    def _temporary_names(self) -> dict[str, str]:
        return {
            name: f"veu_unfinished_{number}" for number, name in enumerate(self.source.catalog.definitions, 1)
        }

    def _populate_copy(
        self,
        copy: MySQLConnection,
        tasks: Sequence[TableTask],
        definitions: list[ObjectDefinition],
        rename: Renamer,
    ) -> Writers:
        """Create the schema in `copy`, yield the writers for `tasks`, then create the remaining `definitions`."""
        if (source_charset := self.source.connection.execute(_CHARSET_QUERY)) != copy.execute(_CHARSET_QUERY):
            copy.execute(
                "ALTER DATABASE CHARACTER SET {charset} COLLATE {collation}".format(**source_charset[0])
            )
        copy.execute("SET foreign_key_checks = 0")
        sequences = [definition for definition in definitions if definition.object_type == "SEQUENCE"]
        self.skipped += create_objects(copy, sequences, rename)
        for name, sql in self.source.catalog.definitions.items():
            copy.execute(rename(sql), name)

        temporary_names = self._temporary_names
        _rename_tables(copy, temporary_names)
        for task in tasks:
            table = self.source.metadata[task.table.name]
            copy.execute("START TRANSACTION")
            yield self.create_writer(
                task,
                partial(build_inserts, table, temporary_names[table.name]),
                partial(_run_statements, copy, table.name),
            )
            copy.execute("COMMIT", table.name)
        _rename_tables(copy, {temporary_name: name for name, temporary_name in temporary_names.items()})

        self.verify_foreign_keys(str(copy.url), self.source.connection.fetch_value, copy.fetch_value)
        for sequence in sequences:
            self._copy_sequence_position(copy, quote_identifier(sequence.name))
        self.skipped += create_objects(
            copy, [definition for definition in definitions if definition not in sequences], rename
        )

    def _copy_sequence_position(self, copy: MySQLConnection, sequence: str) -> None:
        """Give the MariaDB `sequence` its position in the source, or the highest masked key if that is greater."""
        position = self.source.connection.fetch_value(f"SELECT next_not_cached_value FROM {sequence}")
        copy.execute(f"SELECT SETVAL({sequence}, {position}, 0)")
        for row in query_information_schema(copy, "COLUMNS", "TABLE_NAME"):
            table, column = row["TABLE_NAME"], row["COLUMN_NAME"]
            if f".{sequence})" in (row["COLUMN_DEFAULT"] or "") and column in self.changed_columns[table]:
                highest = copy.fetch_value(
                    f"SELECT max({quote_identifier(column)}) FROM {quote_identifier(table)}"
                )
                if isinstance(highest, int):
                    copy.execute(f"SELECT SETVAL({sequence}, {highest})")


def _run_statements(copy: MySQLConnection, table_name: str, statements: list[bytes]) -> None:
    for statement in statements:
        copy.execute(statement, table_name)


def _rename_tables(copy: MySQLConnection, names: Mapping[str, str]) -> None:
    if names:
        copy.execute(
            "RENAME TABLE "
            + ", ".join(f"{quote_identifier(old)} TO {quote_identifier(new)}" for old, new in names.items())
        )


def _list_objects(connection: MySQLConnection) -> list[tuple[str, str]]:
    """Return the type and name of every object but triggers, which are dropped with their tables."""
    tables = query_information_schema(connection, "TABLES", "TABLE_NAME")
    routines = query_information_schema(connection, "ROUTINES", "ROUTINE_NAME", "ROUTINE_SCHEMA")
    return [
        *(("VIEW" if row["TABLE_TYPE"] == "VIEW" else "TABLE", row["TABLE_NAME"]) for row in tables),
        *((row["ROUTINE_TYPE"], row["ROUTINE_NAME"]) for row in routines),
        *(
            ("EVENT", row["EVENT_NAME"])
            for row in query_information_schema(connection, "EVENTS", "EVENT_NAME", "EVENT_SCHEMA")
        ),
    ]


def _drop_objects(url: DatabaseUrl, names: set[str]) -> None:
    """Drop the objects `names` of a failed run. If the server is unreachable, the marker table remains."""
    with suppress(VeuError), closing(MySQLConnection(url)) as copy:
        copy.execute("SET foreign_key_checks = 0")
        for object_type, name in _list_objects(copy):
            if name in names:
                copy.execute(f"DROP {object_type} IF EXISTS {quote_identifier(name)}")
        copy.execute(f"DROP TABLE {_MARKER_TABLE}")

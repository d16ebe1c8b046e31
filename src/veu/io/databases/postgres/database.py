"""Read a PostgreSQL database, and write its copy."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing

from veu.database_url import DatabaseUrl
from veu.io.databases import errors
from veu.io.databases.batch import RowSelection
from veu.io.databases.database import Database, parse_destination_url
from veu.io.databases.lines import LineBatch, batch_lines, render_lines
from veu.io.databases.metadata import TableMetadata, quote_sql, to_plan_name
from veu.io.databases.postgres.catalog import (
    build_tsvector_expression,
    build_user_object_condition,
    read_catalog,
)
from veu.io.databases.postgres.connection import PostgresConnection
from veu.io.databases.postgres.definitions import (
    describe_excluded_objects,
    find_program_directory,
    read_definitions,
)
from veu.io.databases.sink import DatabaseSink
from veu.io.databases.types import Number, SearchVector, Text
from veu.io.sink import TableTask, Writers

_MIN_SERVER_VERSION = 120_000
_IDENTITY_QUERY = "SELECT pg_postmaster_start_time(), current_database()"
_COLLATION_QUERY = "SELECT datcollate FROM pg_database WHERE datname = current_database()"
_USER_OBJECTS_QUERY = " UNION ALL ".join(
    f"SELECT 1 FROM {catalog} WHERE {build_user_object_condition(catalog, 'oid', schema)} AND {condition}"
    for catalog, schema, condition in [
        ("pg_class", "relnamespace", "relkind NOT IN ('i', 'c')"),
        ("pg_proc", "pronamespace", "true"),
        ("pg_type", "typnamespace", "typtype IN ('d', 'e', 'r')"),
    ]
)
_SEQUENCES_QUERY = f"""
    SELECT c.oid::regclass::text FROM pg_class c WHERE relkind = 'S'
    AND {build_user_object_condition("pg_class", "c.oid", "relnamespace")}
"""
_SEQUENCE_COLUMNS_QUERY = """
    SELECT counter::regclass::text, attrelid::regclass::text, attname FROM (
        SELECT refobjid, adrelid, adnum FROM pg_attrdef a
            JOIN pg_depend ON (classid, objid, refclassid) = ('pg_attrdef'::regclass, a.oid, 'pg_class'::regclass)
        UNION SELECT objid, refobjid, refobjsubid FROM pg_depend
            WHERE classid = 'pg_class'::regclass AND refclassid = classid AND deptype IN ('a', 'i')
    ) AS uses (counter, relation, number)
    JOIN pg_sequence ON seqrelid = counter AND seqincrement > 0
    JOIN pg_attribute ON (attrelid, attnum) = (relation, number)
"""


class Postgres(Database):
    """A read-only snapshot. Raise `VeuError` if the server is older than version 12."""

    def __init__(self, url: DatabaseUrl, cleanup: ExitStack) -> None:
        self.connection = cleanup.enter_context(closing(PostgresConnection(url, read_only=True)))
        if self.connection.version < _MIN_SERVER_VERSION:
            raise errors.create_database_error(
                url, "is older than PostgreSQL 12. Restore a backup on a newer server"
            )
        self.relations = read_catalog(self.connection)
        # TRUNCATE and ALTER TABLE are not isolated by the snapshot, so the lock blocks them.
        if readable := [
            relation.declarations.sql
            for relation in self.relations.values()
            if not relation.unreadable_reason
        ]:
            self.connection.execute(
                f"LOCK {', '.join(f'ONLY {sql}' for sql in readable)} IN ACCESS SHARE MODE"
            )
        tables = [relation.declarations.to_metadata() for relation in self.relations.values()]
        super().__init__(tables, self, describe_excluded_objects(self.connection))

    def count_rows(self, table: TableMetadata) -> int:
        partitions = self._get_partitions(table)
        query = " UNION ALL ".join(f"SELECT count(*) FROM ONLY {partition}" for partition in partitions)
        return sum(count for (count,) in self.connection.execute(query, table.name)) if partitions else 0

    def read_rows(self, table: TableMetadata, selection: RowSelection) -> Iterator[Callable[[], LineBatch]]:
        names, clause = table.columns_sql, ""
        if selection.distinct:  # As text, since some types have no equality.
            names, clause = f'{names}::text COLLATE "C"', f"WHERE {names} IS DISTINCT FROM NULL"
        elif selection.fraction:
            clause = f"TABLESAMPLE BERNOULLI ({100 * selection.fraction}) REPEATABLE (0)"
        query = " UNION ALL ".join(
            f"SELECT {names} FROM ONLY {partition} {clause}" for partition in self._get_partitions(table)
        )
        if not query:
            return batch_lines(table, ())
        if selection.distinct:
            query = f"SELECT DISTINCT * FROM ({query}) AS filled ORDER BY 1"
        elif selection.shuffled:
            query = f"SELECT * FROM ({query}) AS every_part ORDER BY random()"
        return batch_lines(table, self.connection.read_lines(query + selection.limit_clause, table.name))

    def _get_partitions(self, table: TableMetadata) -> list[str]:
        """Return the tables that store the rows of `table`. Raise `VeuError` if the user cannot read them all."""
        relation = self.relations[table.name]
        if relation.unreadable_reason:
            raise errors.create_database_error(self.connection.url, relation.unreadable_reason, table.name)
        return relation.partitions

    def _create_database_sink(self, destination: str, overwrite: bool) -> PostgresSink:
        return PostgresSink(self, destination, overwrite)


class PostgresSink(DatabaseSink[Postgres]):
    """A new PostgreSQL database."""

    def validate(self) -> None:
        url = parse_destination_url(self.source.connection.url, self.destination)
        find_program_directory(self.source.connection)
        with closing(PostgresConnection(url, read_only=True)) as copy:
            self._validate_empty(copy)

    def _validate_empty(self, copy: PostgresConnection) -> None:
        if copy.execute(_IDENTITY_QUERY) == self.source.connection.execute(_IDENTITY_QUERY):
            raise errors.create_database_error(copy.url, errors.IS_SOURCE)
        if copy.execute(f"{_USER_OBJECTS_QUERY} LIMIT 1"):
            raise errors.create_database_error(copy.url, errors.NOT_EMPTY)

    def open_writers(self, tasks: Sequence[TableTask]) -> Writers:
        definitions = read_definitions(self.source.connection)
        self.skipped += definitions.skipped
        with closing(PostgresConnection(DatabaseUrl.parse(self.destination), read_only=False)) as copy:
            self._validate_empty(copy)
            if (collation := self.source.connection.execute(_COLLATION_QUERY)) != copy.execute(
                _COLLATION_QUERY
            ):
                self.skipped.append(
                    f"The copy may sort text differently: it lacks the source's locale, {collation[0][0]}."
                )
            copy.execute(definitions.pre_data)
            for task in tasks:
                table = self.source.metadata[task.table.name]
                with copy.open_copy(f"{table.sql} ({table.columns_sql})", table.name) as send:
                    yield self.create_writer(task, render_lines, send)
                if self.changed_columns[table.name]:
                    self._rebuild_search_columns(copy, table)
            self._copy_sequences(copy)
            copy.execute(definitions.post_data)
            copy.commit()

    def _rebuild_search_columns(self, copy: PostgresConnection, table: TableMetadata) -> None:
        """Rebuild the tsvector columns that the load emptied. No trigger exists yet, so none fires."""
        relation = self.source.relations[table.name]
        text_columns = [column.sql for column in table.columns.values() if isinstance(column.type, Text)]
        for column in [column for column in table.columns.values() if isinstance(column.type, SearchVector)]:
            expression = relation.search_expressions.get(column.sql)
            if not expression:
                expression = build_tsvector_expression(text_columns, "get_current_ts_config()")
                self.skipped.append(
                    f"{table.name}.{column.name}: rebuilt from all the table's text, since veu cannot tell how it "
                    "was made. Have your application index it again."
                )
            for partition in relation.partitions:
                copy.execute(
                    f"UPDATE ONLY {partition} SET {column.sql} = {expression} WHERE {column.sql} = ''",
                    table.name,
                )

    def _copy_sequences(self, copy: PostgresConnection) -> None:
        """Give each sequence its position in the source, or the highest masked key if that is greater."""
        statements = []
        for (sequence,) in self.source.connection.execute(_SEQUENCES_QUERY):
            ((position, is_called),) = self.source.connection.execute(
                f"SELECT last_value, is_called FROM {sequence}"
            )
            statements.append(f"SELECT setval({_quote_literal(sequence)}, {position}, {is_called})")
        tables = {table.sql: table for table in self.source.metadata.values()}
        for sequence, sql, name in self.source.connection.execute(_SEQUENCE_COLUMNS_QUERY):
            if sql in tables and to_plan_name(name) in self.changed_columns[tables[sql].name]:
                column = tables[sql].columns[to_plan_name(name)]
                statements += [
                    f"SELECT setval({_quote_literal(sequence)}, max({column.sql})::bigint) FROM {sql} "
                    f"HAVING max({column.sql}) >= (SELECT last_value FROM {sequence})"
                ] * isinstance(column.type, Number)
        copy.execute(";".join(statements))


def _quote_literal(text: str) -> str:
    return quote_sql(text, "'")

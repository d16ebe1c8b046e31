"""Read PostgreSQL's catalog. A partitioned table is one table, with the constraints of all its partitions."""

from dataclasses import dataclass, field, replace

from veu.io.databases.metadata import ColumnMetadata, ForeignKey, TableDeclarations, quote_sql
from veu.io.databases.postgres.column_types import ColumnTypes
from veu.io.databases.postgres.connection import PostgresConnection
from veu.io.table import make_unique_names


@dataclass
class Relation:
    """A table and its partitions."""

    declarations: TableDeclarations
    partitions: list[str] = field(default_factory=list)
    """The tables that hold its rows: itself, or its partitions."""
    unreadable_reason: str | None = None
    """Why its rows cannot all be read."""
    search_expressions: dict[str, str] = field(default_factory=dict)
    """The expression by which one of PostgreSQL's own triggers fills each search column."""


def build_user_object_condition(catalog: str, oid: str, schema: str) -> str:
    """Return an SQL condition for user-defined objects, which excludes those of PostgreSQL and of extensions."""
    return f"""
        {schema} IN (SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')
        AND {oid} NOT IN (SELECT objid FROM pg_depend WHERE classid = '{catalog}'::regclass AND deptype = 'e')
    """


def read_catalog(connection: PostgresConnection) -> dict[str, Relation]:
    """Return the user-defined tables, by name."""
    relations = _read_relations(connection)
    _add_columns(connection, relations)
    _add_keys(connection, relations)
    _add_constraints(connection, relations)
    _add_checks(connection, relations)
    _add_search_expressions(connection, relations)
    return {relation.declarations.name: relation for relation in relations.values()}


def _read_relations(connection: PostgresConnection) -> dict[int, Relation]:
    """Return the tables by OID. A partition's OID maps to its root table."""
    rows = connection.execute(f"""
        SELECT c.oid, coalesce(pg_partition_root(c.oid)::oid, c.oid), c.oid::regclass::text, relkind = 'r',
            CASE nspname WHEN 'public' THEN '' ELSE nspname || '.' END || relname, row_security_active(c.oid),
            has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p') AND {build_user_object_condition("pg_class", "c.oid", "relnamespace")}
        ORDER BY relispartition, nspname <> 'public', nspname, relname
    """)
    relations: dict[int, Relation] = {}
    for row, name in zip(rows, make_unique_names([row[4] for row in rows]), strict=True):
        oid, root, sql, has_rows, _, is_filtered, is_allowed = row
        relation = relations[oid] = relations.get(root) or Relation(TableDeclarations(name, sql))
        relation.partitions += [sql] * has_rows
        if not is_allowed:
            relation.unreadable_reason = (
                "this user may not read it. Grant SELECT on it, or the role pg_read_all_data"
            )
        elif is_filtered:
            relation.unreadable_reason = (
                "row-level security would hide rows from this user. Use a role with BYPASSRLS"
            )
    return relations


def _add_columns(connection: PostgresConnection, relations: dict[int, Relation]) -> None:
    column_types = ColumnTypes(connection)
    for table, name, type_oid, modifier, not_null, expression, is_partition in connection.execute("""
        SELECT attrelid, attname, atttypid, atttypmod, attnotnull,
            CASE WHEN attgenerated <> '' THEN pg_get_expr(adbin, adrelid) END, relispartition
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
            LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attnum > 0 AND NOT attisdropped AND relkind IN ('r', 'p') ORDER BY relispartition, attnum
    """):
        if table not in relations:
            continue
        declared = relations[table].declarations
        if expression:
            declared.generated[name] = expression
        elif not is_partition:
            required, checked = column_types.get_domain_constraints(type_oid)
            declared.columns.append(
                ColumnMetadata(
                    name,
                    quote_sql(name),
                    column_types.resolve_type(type_oid, modifier),
                    not_null or required,
                    checked,
                )
            )
        elif not_null:
            declared.columns = [
                replace(column, required=True) if column.name == name else column
                for column in declared.columns
            ]


def _add_keys(connection: PostgresConnection, relations: dict[int, Relation]) -> None:
    for table, is_primary, parts in connection.execute("""
        SELECT indrelid, indisprimary AND NOT relispartition, ARRAY(
            SELECT coalesce(attname::text, pg_get_indexdef(indexrelid, ordinal, false))
            FROM generate_series(1, indnkeyatts) ordinal
                LEFT JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[ordinal - 1])
            ORDER BY ordinal)
        FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE indisunique OR indisexclusion
    """):
        if table in relations and is_primary:
            relations[table].declarations.primary_key = parts
        elif table in relations:
            relations[table].declarations.unique_keys.append(parts)


def _add_constraints(connection: PostgresConnection, relations: dict[int, Relation]) -> None:
    """Add the foreign keys, and the names of the columns that CHECK constraints read."""

    def select_column_names(table: str, attribute_numbers: str) -> str:
        return f"""ARRAY(
            SELECT attname::text FROM unnest({attribute_numbers}) WITH ORDINALITY AS listed (number, ordinal)
            JOIN pg_attribute ON (attrelid, attnum) = ({table}, number) ORDER BY ordinal)"""

    for table, columns, parent, targets in connection.execute(f"""
        SELECT conrelid, {select_column_names("conrelid", "conkey")},
            confrelid, {select_column_names("confrelid", "confkey")}
        FROM pg_constraint WHERE contype IN ('c', 'f') ORDER BY conname
    """):
        if table in relations and parent in relations:
            reference = ForeignKey(tuple(columns), relations[parent].declarations.name, tuple(targets))
            relations[table].declarations.foreign_keys.append(reference)
        elif table in relations and not parent:
            relations[table].declarations.checks += columns


def _add_checks(connection: PostgresConnection, relations: dict[int, Relation]) -> None:
    """Add the expressions of the validated CHECK constraints of each table, and of its columns' domains."""
    for table, expression, column in connection.execute("""
        SELECT c.oid, pg_get_expr(conbin, conrelid), NULL::text
        FROM pg_constraint JOIN pg_class c ON c.oid = conrelid
        WHERE contype = 'c' AND convalidated AND NOT relispartition
        UNION ALL
        SELECT attrelid, pg_get_expr(conbin, 0), attname::text
        FROM pg_constraint JOIN pg_attribute ON atttypid = contypid WHERE contype = 'c' AND convalidated
    """):
        if table in relations:
            relations[table].declarations.checks.append(
                expression.replace("VALUE", quote_sql(column)) if column else expression
            )


def _add_search_expressions(connection: PostgresConnection, relations: dict[int, Relation]) -> None:
    """Add the expression of each tsvector column that a built-in trigger maintains."""
    for table, by_column, arguments in connection.execute("""
        SELECT tgrelid, proname LIKE '%column', tgargs FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
        WHERE proname IN ('tsvector_update_trigger', 'tsvector_update_trigger_column') AND tgnargs > 2
    """):
        if table in relations:
            column, language, *sources = arguments.decode().split("\0")[:-1]
            expression = build_tsvector_expression(
                list(map(quote_sql, sources)), quote_sql(language, '"' if by_column else "'")
            )
            relations[table].search_expressions[quote_sql(column)] = expression


def build_tsvector_expression(columns: list[str], language: str) -> str:
    """Return the SQL expression for the tsvector of `columns`, in the text search configuration `language`."""
    parts = [f"to_tsvector({language}, coalesce({column}::text, ''))" for column in columns]
    return " || ".join(parts) or "''"

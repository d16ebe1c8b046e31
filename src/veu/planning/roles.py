"""The roles of the columns of several tables, where the user may have named some."""

from collections.abc import Mapping, Sequence

from veu.actions import Action
from veu.auditing.roles import ColumnRoles, infer_roles
from veu.errors import VeuError
from veu.io import Table
from veu.plan.reading import suggest_name


def resolve_roles(
    tables: Sequence[Table], rules: Mapping[str, Mapping[str, Action]], **names_by_role: Sequence[str] | None
) -> dict[str, ColumnRoles]:
    """Return the roles for each table in `rules`. A name is `table.column`, or `column` in any table."""
    aliases = {
        table: {alias: column for column in columns for alias in (f"{table}.{column}", column)}
        for table, columns in rules.items()
    }
    known = {alias for table_aliases in aliases.values() for alias in table_aliases}
    for name in (name for names in names_by_role.values() for name in names or () if name not in known):
        raise VeuError(
            f'There is no column "{name}".{suggest_name(name, known) or " `veu scan` lists the columns."}'
        )

    def resolve_columns(table: str, role: str) -> list[str] | None:
        names = names_by_role.get(role)
        columns = [aliases[table][name] for name in names or () if name in aliases[table]]
        return None if names is None or (role == "person" and names and not columns) else columns

    return {
        table.name: infer_roles(
            rules[table.name],
            table,
            quasi=resolve_columns(table.name, "quasi"),
            sensitive=resolve_columns(table.name, "sensitive"),
            person=resolve_columns(table.name, "person"),
        )
        for table in tables
        if table.name in rules
    }

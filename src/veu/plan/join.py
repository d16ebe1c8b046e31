"""A join that the source does not declare, as a plan records it."""

from collections.abc import Callable

import msgspec


class Join(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`column` of `table` holds values of `parent_column` of `parent_table`, so the two need the same rule."""

    table: str
    column: str
    parent_table: str
    parent_column: str

    def map_names(self, rename: Callable[[str], str]) -> Join:
        """Return this join with `rename` applied to the names of its tables and columns."""
        return Join(*map(rename, msgspec.structs.astuple(self)))

    def with_table(self, name: str) -> Join:
        """Return this join within the table `name`, since a one-table plan applies to a table of any name."""
        return Join(name, self.column, name, self.parent_column)

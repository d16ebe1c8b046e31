"""Actions whose output is independent of the values."""

from collections.abc import Collection, Iterator
from typing import Annotated

import polars as pl

from veu.actions.action import ALL_SQL_TYPES, Action, ActionContext, SqlColumn, describe_option
from veu.text.typed import as_type, is_text


class Blank(Action, frozen=True, kw_only=True):
    """Empty cells; NULL where the format has it."""

    examples = (({}, "called about the invoice"),)
    output_type = "erased"
    sql_types = ALL_SQL_TYPES
    supports_unique = True  # NULLs are distinct. A NOT NULL column is checked separately.

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        return _overwrite_non_empty(values, values.clear(1))


class Drop(Blank, frozen=True, kw_only=True):
    """No such column in the copy. A path inside a column stays, and is blanked."""


class Constant(Action, frozen=True, kw_only=True):
    """One value in every non-empty cell, such as the hash of a known password for a test system."""

    value: Annotated[
        str | int | float | bool, describe_option("The value, which must suit the column's type")
    ]

    examples = (({"value": "changeme"}, "hunter2"),)
    output_type = "erased"
    sql_types = ALL_SQL_TYPES
    supports_foreign_keys = True

    @property
    def output_length(self) -> int:
        return len(str(self.value))

    def supports_sql_column(self, column: SqlColumn) -> bool:
        return column.type != "enum" or str(self.value) in column.enum_labels

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        return (
            values
            if values.dtype == pl.Null
            else _overwrite_non_empty(values, self._cast_value(values.dtype))
        )

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        try:
            is_compatible = dtype == pl.Null or not self._cast_value(dtype).has_nulls()
        except pl.exceptions.PolarsError:
            is_compatible = False
        if not is_compatible:
            yield f"the constant's value does not suit a column of type {dtype}"

    def _cast_value(self, dtype: pl.DataType) -> pl.Series:
        """Return `value` as a Series of one element of `dtype`, which is null if it cannot be converted."""
        return as_type(pl.Series([self.value]).cast(pl.String), dtype)


def _overwrite_non_empty(values: pl.Series, replacement: pl.Series) -> pl.Series:
    """Return `values` with the single element of `replacement` in each cell that is not null or empty."""
    is_non_empty = (
        (values.cast(pl.String) != "").fill_null(False) if is_text(values.dtype) else values.is_not_null()
    )
    return replacement.new_from_index(0, len(values)).zip_with(is_non_empty, values.cast(replacement.dtype))

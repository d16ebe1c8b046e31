"""Actions that preserve all or most of each value."""

from collections.abc import Collection, Iterator
from typing import Annotated, Self

import msgspec
import polars as pl

from veu.actions.action import ALL_SQL_TYPES, Action, ActionContext, describe_option


class Keep(Action, frozen=True, kw_only=True):
    """The values as they are, except for embedded identifiers and the row's own personal values."""

    bare_ids: Annotated[
        bool,
        describe_option("Replace a cell that is only a valid unformatted identifier, such as a card number"),
    ] = False
    bare_names: Annotated[bool, describe_option("Replace a cell that is only a person's full name")] = False
    embedded_codes: Annotated[
        bool, describe_option("Replace long numbers, number plates and handles that share a cell with words")
    ] = False

    examples = (({}, "write to ana@gmail.com"),)
    output_type = "original"
    sql_types = ALL_SQL_TYPES
    supports_unique = True
    supports_foreign_keys = True

    def to_canonical(self) -> Self:
        return msgspec.structs.replace(self, bare_ids=False, bare_names=False, embedded_codes=False)

    def with_constraints(self, width: int | None, is_unique: bool, is_joined: bool) -> Self:
        # A replacement at only one end of a foreign key would violate it.
        return self.to_canonical() if is_joined else self

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        return context.redact_values(values, False)


class Scrub(Action, frozen=True, kw_only=True):
    """Free text with the names, addresses and identifiers in it replaced. No such search finds them all."""

    examples = (({}, "A Sra. Marta Nogueira pediu retorno no (11) 98765-4321."),)
    output_type = "redacted"
    sql_types = ("text", "json")
    supports_unique = True

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        return context.redact_values(values, True)


class Copy(Action, frozen=True, kw_only=True):
    """The values as they are, unchecked. A scan never proposes it."""

    examples = (({}, "write to ana@gmail.com"),)
    output_type = "original"
    sql_types = ALL_SQL_TYPES
    supports_unique = True
    supports_foreign_keys = True

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        return values


class Json(Action, frozen=True, kw_only=True):
    """The column holds JSON text, and each path inside it has a rule of its own."""

    examples = (({}, "[]"),)
    output_type = "original"
    sql_types = ALL_SQL_TYPES
    supports_unique = True
    supports_foreign_keys = True

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        return values

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        if dtype != pl.String:
            yield f"JSON is text, and this column's type is {dtype}"

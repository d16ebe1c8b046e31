"""The base class of actions. One subclass defines an action's options, their validation and their reference."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import msgspec
import polars as pl

from veu.kinds import Kind, SurrogateConfig, get_kind
from veu.text.dates import DateConvention

type OutputType = Literal["original", "redacted", "approximation", "surrogate", "token", "erased"]
"""How an action's output relates to its input.

- `original`: the value itself, but for identifiers embedded in it.
- `redacted`: the text without the personal data that recognizers found in it.
- `approximation`: part of the value, or a value near it.
- `surrogate`: another value of the same kind.
- `token`: a keyed code that reveals only which values are equal.
- `erased`: independent of the value.
"""

type SqlType = Literal["text", "number", "temporal", "binary", "json", "uuid", "host", "enum", "other"]
ALL_SQL_TYPES: tuple[SqlType, ...] = get_args(SqlType.__value__)


def describe_option(description: str, **limits: Any) -> msgspec.Meta:
    """Return the `Annotated` metadata of an action's option. `limits` are those of `msgspec.Meta`.

    `extra={"names": "column"}` or `extra={"names": "file"}` declares that the value is a column name or a path.
    """
    return msgspec.Meta(description=description, **limits)


@dataclass(frozen=True)
class ActionContext:
    """The inputs of `Action.apply` other than the column's values."""

    config: SurrogateConfig
    get_column: Callable[[str], pl.Series]
    """Takes a column name. Returns that column's original values, aligned with this column's."""
    redact_values: Callable[[pl.Series, bool], pl.Series]
    """Redacts identifiers embedded in the values. If the flag is set, also other people's names and addresses."""


@dataclass(frozen=True)
class SqlColumn:
    """The declaration of a database column that is to store an action's output."""

    type: SqlType
    is_unique: bool
    enum_labels: Collection[str] = ()


class Action(
    msgspec.Struct,
    tag_field="action",
    tag=str.lower,
    frozen=True,
    kw_only=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
):
    """A transformation of one column. Plans name it by its class name in lower case, and set its fields as options.

    The class variables declare its capabilities. By default veu assumes that the output is text that reveals part
    of the input, and that may violate unique and foreign key constraints.
    """

    kind: Annotated[
        str | tuple[str, ...], describe_option("What the column holds; a list if it mixes kinds")
    ] = "other"

    examples: ClassVar[tuple[tuple[dict[str, Any], str], ...]] = ()
    """Pairs of options and an input value, for the contract tests and the reference."""
    output_type: ClassVar[OutputType] = "approximation"
    is_deterministic: ClassVar[bool] = True
    """Whether the same key and input always give the same output."""
    is_authenticated: ClassVar[bool] = False
    """Whether reversing it with the wrong key raises an error."""
    sql_types: ClassVar[tuple[SqlType, ...]] = ("text",)
    """The types of database column that can store its output."""
    supports_unique: ClassVar[bool] = False
    """Whether it may be applied to a column with a unique constraint."""
    supports_foreign_keys: ClassVar[bool] = False
    """Whether equal values get equal output in every row and table."""

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(map(get_kind, [self.kind] if isinstance(self.kind, str) else self.kind))

    @property
    def preserves_values(self) -> bool:
        """Whether the output has the column's original values."""
        return self.output_type == "original"

    @property
    def is_reversible(self) -> bool:
        """Whether `unmask` restores every value."""
        return False

    @property
    def is_partly_reversible(self) -> bool:
        """Whether `unmask` restores at least the values of one of the column's kinds."""
        return self.is_reversible

    @property
    def output_length(self) -> int:
        """The character count of every output value, or 0 if it varies."""
        return 0

    @classmethod
    def get_inactive_options(cls, kinds: Collection[Kind], options: Mapping[str, Any]) -> set[str]:
        """Return the names of the options that have no effect, given `kinds` and `options`. Forms hide them."""
        return set()

    def apply_options(self, base: SurrogateConfig) -> SurrogateConfig:
        """Return the surrogate configuration `base` with this rule's options applied."""
        return base

    def with_paths(self, convert_path: Callable[[str], str]) -> Self:
        """Return this rule with each file path among its options mapped through the given function."""
        return self

    def with_constraints(self, width: int | None, is_unique: bool, is_joined: bool) -> Self:
        """Return this rule adapted, where it can be, to a database column's width, uniqueness and foreign keys."""
        return self

    def with_recommended_options(self) -> Self:
        """Return this rule with the options that new plans set, whose defaults preserve older plans' output."""
        return self

    def to_canonical(self) -> Self:
        """Return this rule without the options that may differ between the two ends of a foreign key."""
        return self

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        """Return the masked `values`, in the same order. Nulls and empty strings stay as they are."""
        raise NotImplementedError

    def undo(self, values: pl.Series, context: ActionContext) -> pl.Series:
        """Return the originals of the masked `values`. Called only if the rule is at least partly reversible."""
        return self.apply(values, replace(context, config=replace(context.config, reverse=True)))

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        """Yield each reason why this rule cannot be applied to a column of `dtype`, in a table with `columns`."""
        yield from ()

    def supports_sql_column(self, column: SqlColumn) -> bool:
        """Return whether the type of `column` can store this rule's output."""
        return column.type in self.sql_types

    def compute_required_width(self, batches: Iterable[pl.Series]) -> int:
        """Return the column width that the output for `batches` needs, or 0 if the action does not lengthen values."""
        return 0


class DateParsingAction(Action, frozen=True, kw_only=True):
    """The base class of actions that parse dates from text."""

    dates: Annotated[Literal["dmy", "mdy", "ymd"], describe_option("How to read a date such as 01/02/03")] = (
        "dmy"
    )
    padded: Annotated[bool, describe_option("Whether dates write day 1 as 01")] = True

    def apply_options(self, base: SurrogateConfig) -> SurrogateConfig:
        return replace(base, dates=DateConvention(self.dates, self.padded))

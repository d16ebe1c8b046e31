"""Replacement with surrogates, the default for personal columns."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Self

import msgspec
import polars as pl

from veu.actions.action import ActionContext, DateParsingAction, SqlColumn, describe_option
from veu.kinds import Category, Kind, SurrogateConfig
from veu.kinds.fitting import MIN_UNIQUE_EMAIL_WIDTH, MIN_WIDTH_WITH_SUFFIX, fit_surrogates
from veu.kinds.name_labels import is_name_label
from veu.kinds.surrogates import expand_union_kinds, generate_surrogates
from veu.text.columns import apply_where
from veu.text.typed import as_text, is_text, map_as_string

_NON_INJECTIVE_CATEGORIES = ("person_name", "street_address", "email", "secret", "birth_date")
_CATEGORY_BY_SQL_TYPE = {"uuid": Category.PERSON_ID, "host": Category.NETWORK}


class Replace(DateParsingAction, frozen=True, kw_only=True):
    """A realistic surrogate of the column's kind."""

    group: Annotated[
        str, describe_option("Given and family names with one group are replaced as one whole name")
    ] = ""
    width: (
        Annotated[int, describe_option("The maximum length of a surrogate, in characters", ge=1, le=2**32)]
        | None
    ) = None
    unique: Annotated[
        bool, describe_option("Keep distinct names, addresses, secrets and dates distinct too")
    ] = False
    independent: Annotated[
        bool, describe_option("Permute each postal area, or period of unique birth dates, independently")
    ] = False
    separate: Annotated[
        bool, describe_option("Keep a given or family name unique by its own letters, not by the whole name")
    ] = False
    keep_labels: Annotated[
        bool, describe_option("In a column of names, keep labels such as Total and Front desk")
    ] = False

    examples = (
        ({"kind": "cpf"}, "123.456.789-09"),
        ({"kind": "full_name"}, "Ana Paula da Silva"),
        ({"kind": "full_name", "unique": True, "width": 24}, "Ana Paula da Silva"),
    )
    output_type = "surrogate"
    sql_types = ("text", "number", "temporal", "binary", "uuid", "host")
    supports_unique = True
    supports_foreign_keys = True

    @property
    def is_reversible(self) -> bool:
        return all(part.reversible for part in expand_union_kinds(self.kinds))

    @property
    def is_partly_reversible(self) -> bool:
        """In a mixture, such as Pix keys, the values of the reversible kinds are restored."""
        return any(part.reversible for part in expand_union_kinds(self.kinds))

    @classmethod
    def get_inactive_options(cls, kinds: Collection[Kind], options: Mapping[str, Any]) -> set[str]:
        parts = expand_union_kinds(list(kinds))
        has_dates = any(part.category == Category.BIRTH_DATE for part in parts)
        is_name_part = [kind.name for kind in kinds] in (["given_name"], ["family_name"])
        is_unique = bool(options.get("unique"))
        is_effective = {
            "dates": has_dates,
            "padded": has_dates,
            "group": is_name_part,
            "separate": is_name_part and is_unique,
            "independent": (has_dates and is_unique)
            or any(part.category == Category.POSTAL_CODE for part in parts),
            "keep_labels": any(part.category == Category.PERSON_NAME for part in parts),
            "width": any(not part.reversible and part.category != Category.BIRTH_DATE for part in parts),
            "unique": any(
                not part.reversible and part.category in _NON_INJECTIVE_CATEGORIES for part in parts
            ),
        }
        return {name for name in is_effective if not is_effective[name]}

    def apply(self, values: pl.Series, context: ActionContext) -> pl.Series:
        kind = self.kinds[0]
        if values.dtype.is_temporal() and kind.replace:
            return kind.replace(values, context.config)

        def replace_text(text: pl.Series) -> pl.Series:
            surrogates = generate_surrogates(text, self.kinds, context.config)
            return self.fit_surrogates(text, surrogates, context.config)

        if self.keep_labels:
            return map_as_string(values, lambda text: apply_where(~is_name_label(text), text, replace_text))
        return map_as_string(values, replace_text)

    def clear_labels(self, values: pl.Series) -> pl.Series:
        """Return `values` with null in place of each label that this rule keeps."""
        if not (self.keep_labels and is_text(values.dtype)):
            return values
        return values.clear(len(values)).zip_with(pl.Series(is_name_label(as_text(values))), values)

    def apply_options(self, base: SurrogateConfig) -> SurrogateConfig:
        return dataclasses.replace(
            super().apply_options(base), unique=self.unique, independent=self.independent
        )

    def fit_surrogates(self, old: pl.Series, new: pl.Series, style: SurrogateConfig) -> pl.Series:
        """Return the surrogates `new` of the values `old`, adjusted to satisfy `width` and `unique`."""
        if self.is_reversible or style.reverse or not (self.width or self.unique):
            return new
        return fit_surrogates(old, new, self.kinds[0].category, style, width=self.width, unique=self.unique)

    def with_constraints(self, width: int | None, is_unique: bool, is_joined: bool) -> Self:
        if self.is_reversible:  # A permutation already preserves length and uniqueness.
            return self
        return msgspec.structs.replace(
            self,
            width=min(filter(None, (width, self.width)), default=None),
            unique=self.unique or is_unique,
            group="" if is_joined else self.group,
        )

    def with_recommended_options(self) -> Self:
        inactive = self.get_inactive_options(self.kinds, {"unique": self.unique})
        is_narrow = self.width is not None and self.width < MIN_WIDTH_WITH_SUFFIX
        return msgspec.structs.replace(
            self,
            independent="independent" not in inactive,
            separate=is_narrow and "separate" not in inactive,
        )

    def to_canonical(self) -> Self:
        return msgspec.structs.replace(self, width=None, unique=False, separate=False, group="")

    def supports_sql_column(self, column: SqlColumn) -> bool:
        category = self.kinds[0].category
        if column.type == "number" and column.is_unique:  # A number cannot take a distinguishing suffix.
            return self.is_reversible or category == Category.BIRTH_DATE
        return super().supports_sql_column(column) and category == _CATEGORY_BY_SQL_TYPE.get(
            column.type, category
        )

    def find_problems(self, dtype: pl.DataType, columns: Collection[str]) -> Iterator[str]:
        for kind in self.kinds:
            if not kind.is_personal:
                yield f'there are no stand-ins for kind "{kind.name}". Name its real kind, or use "blank" or "hash"'
        category = self.kinds[0].category
        if self.unique and category == Category.COORDINATE:
            yield 'rounded coordinates cannot stay unique. Try "blank", or "rekey" to permute their digits'
        if self.unique and category == Category.EMAIL and (self.width or 99) < MIN_UNIQUE_EMAIL_WIDTH:
            yield f"unique e-mail addresses need a width of {MIN_UNIQUE_EMAIL_WIDTH} or more"
        is_birth_date = category == Category.BIRTH_DATE and dtype in (pl.Date, pl.Datetime)
        if dtype.is_temporal() and not is_birth_date:
            yield f'a column of type {dtype} can be replaced only as kind "birth_date". Try "shift" or "blank"'

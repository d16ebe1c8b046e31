"""Row identifiers: the personal values of a row, which `TextRedactor` searches for in its kept cells."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from veu.actions import Action
from veu.actions.replace import Replace
from veu.arrays import Indices, Integers
from veu.errors import VeuError
from veu.kinds import Category, Kind, SurrogateConfig
from veu.kinds.generic.name import FAMILY_NAME, FULL_NAME, GIVEN_NAME, replace_name_parts
from veu.kinds.surrogates import (
    assign_kinds,
    generate_surrogates,
    is_blank,
    is_normalized,
    strip_float_suffix,
)
from veu.nested import Field
from veu.nested.field import take_or_null
from veu.text.columns import (
    HANGUL_PATTERN,
    concat_strings,
    contains_pattern,
    get_byte_lengths,
    scatter_values,
    strip_whitespace,
)
from veu.text.normalization import normalize_nfc, to_canonical_key
from veu.text.ragged import compute_offsets
from veu.text.typed import as_text, as_type, is_text

_LOCAL_PHONE_DIGIT_COUNT = 8


class RowIdentifier:
    """One personal field of a batch. Whatever its action, occurrences in kept cells get its kind's surrogate."""

    def __init__(self, field: Field, kinds: tuple[Kind, ...], config: SurrogateConfig) -> None:
        self.field, self.kinds, self.config = field, kinds, config
        self.category = kinds[0].category

    @cached_property
    def text(self) -> pl.Series:
        """The values as normalized strings, with placeholders cleared and leading zeros restored."""
        values = self.field.values
        text = as_text(values.dt.date() if values.dtype == pl.Datetime else values)
        text = (
            normalize_nfc(text)
            if is_normalized(text)
            else strip_float_suffix(strip_whitespace(_clear_placeholders(text)))
        )
        return assign_kinds(text, self.kinds)[0] if self.kinds[0].zero_padding_lengths else text

    def generate_surrogates(self, indices: Indices) -> pl.Series:
        """Return the surrogates of the values at `indices`."""
        return generate_surrogates(take_or_null(self.text, indices), self.kinds, self.config)


class SplitName(RowIdentifier):
    """A name split over several fields, aligned so that its surrogate is keyed on the full name."""

    def __init__(self, rules: dict[Field, Replace], config: SurrogateConfig) -> None:
        """Align the fields in `rules`. Raise `VeuError` if their actions or models differ."""
        given_fields = [field for field, rule in rules.items() if rule.kinds == (GIVEN_NAME,)]
        self._rules, self._given_count = rules, len(given_fields)
        self.columns = [field.name for field in rules]
        self.is_full_name = 0 < len(given_fields) < len(rules)
        self._fields = given_fields + [field for field in rules if field not in given_fields]
        owners = {
            path: np.concatenate([part.owners[path] for part in self._fields])
            for path in self._fields[0].owners
        }
        _, first_indices = np.unique(list(owners.values())[-1], return_index=True)
        people = Field(
            self._fields[0].name,
            pl.Series(),
            {path: indices[first_indices] for path, indices in owners.items()},
        )
        self._parts = [
            _normalize_name_part(
                take_or_null(as_text(rules[part].clear_labels(part.values)), people.align_indices(part)[0])
            )
            for part in self._fields
        ]
        if len({getattr(rule, "fingerprint", None) for rule in rules.values()}) > 1:
            names = " and ".join(f'"{field.name}"' for field in rules)
            raise VeuError(f"{names} hold one name, so they need the same action and the same model.")
        super().__init__(
            people,
            (FULL_NAME,),
            replace(config, learned_generator=rules[self._fields[0]].apply_options(config).learned_generator),
        )

    @cached_property
    def text(self) -> pl.Series:
        return self._join_parts(self._parts)

    def generate_surrogates(self, indices: Indices) -> pl.Series:
        """Return the surrogates of the full names at `indices`."""
        return self._join_parts([take_or_null(part, indices) for part in self._surrogate_parts])

    def generate_field_surrogates(self) -> dict[Field, pl.Series]:
        """Return the surrogates of each field, in that field's dtype."""
        result = {}
        for field, part in zip(self._fields, self._surrogate_parts, strict=True):
            indices, rule = field.align_indices(self.field)[0], self._rules[field]
            if rule.width or rule.unique:  # A suffix is keyed on the whole name too.
                full_names = concat_strings(
                    *(piece for original_part in self._parts for piece in (original_part, "|"))
                )
                originals = self._parts[self._fields.index(field)] if rule.separate else full_names
                part = rule.fit_surrogates(originals, part, self.config).zip_with(part != "", part)
            surrogates = take_or_null(part, indices)
            result[field] = as_type(
                surrogates.zip_with(surrogates != "", as_text(field.values)), field.values.dtype
            )
        return result

    @cached_property
    def _surrogate_parts(self) -> list[pl.Series]:
        return replace_name_parts(
            self._parts[: self._given_count], self._parts[self._given_count :], self.config
        )

    def _join_parts(self, parts: list[pl.Series]) -> pl.Series:
        """Return `parts` joined into full names, with the family name first in Korean."""
        western = concat_strings(*(piece for part in parts for piece in (part, " ")))
        korean = concat_strings(*parts[self._given_count :], *parts[: self._given_count])
        return korean.zip_with(
            pl.Series(contains_pattern(western, HANGUL_PATTERN)), western
        ).str.strip_chars()


class RowIdentifierGroup:
    """Row identifiers of the same kinds, concatenated so that a wide table needs no more calls than a narrow one."""

    def __init__(self, members: list[RowIdentifier]) -> None:
        self._members, first = members, members[0]
        self.kinds, self.category, self.config = first.kinds, first.category, first.config
        self._starts = compute_offsets(np.array([len(member.field.owners[""]) for member in members]))

    @cached_property
    def text(self) -> pl.Series:
        return pl.concat(member.text.alias("") for member in self._members)

    @cached_property
    def canonical_keys(self) -> pl.Series:
        return to_canonical_key(self.text)

    @cached_property
    def canonical_lengths(self) -> Integers:
        return get_byte_lengths(self.canonical_keys)

    @cached_property
    def search_keys(self) -> pl.Series:
        """The substring that every format of a value contains.

        That is a date's two-digit year, a phone number without its area code, or a code without leading zeros.
        """
        if self.category == Category.BIRTH_DATE:
            return (
                self.config.dates.parse_dates(self.text).dt.year().cast(pl.String).str.tail(2).fill_null("")
            )
        is_phone = self.category == Category.PHONE
        return (
            self.canonical_keys.str.tail(_LOCAL_PHONE_DIGIT_COUNT)
            if is_phone
            else self.canonical_keys.str.strip_chars_start("0")
        )

    @cached_property
    def search_key_lengths(self) -> Integers:
        return self.search_keys.str.len_chars().to_numpy()

    def align_indices(self, field: Field) -> tuple[Indices, Indices]:
        """Return paired indices into `field` and into this group, for all values that share a row or list item."""
        field_indices, indices = [], []
        for member, start in zip(self._members, self._starts, strict=False):
            for aligned_indices in field.align_indices(member.field):
                field_indices.append(np.flatnonzero(aligned_indices >= 0))
                indices.append(aligned_indices.take(field_indices[-1]) + start)
        return np.concatenate(field_indices), np.concatenate(indices)

    def generate_surrogates(self, indices: Indices) -> pl.Series:
        """Return the surrogates of the values at `indices` of the concatenated members."""
        surrogates, member_indices = (
            self.text.gather(indices),
            self._starts.searchsorted(indices, side="right") - 1,
        )
        for member_index in np.unique(member_indices):
            is_member = member_indices == member_index
            surrogates = scatter_values(
                surrogates,
                is_member,
                self._members[member_index].generate_surrogates(
                    indices[is_member] - self._starts[member_index]
                ),
            )
        return surrogates


def group_row_identifiers(identifiers: list[RowIdentifier]) -> list[RowIdentifierGroup]:
    """Group `identifiers` by their kinds and config. All person names form one group."""
    groups = defaultdict(list)
    for identifier in identifiers:
        groups[
            None if identifier.category == Category.PERSON_NAME else (identifier.kinds, identifier.config)
        ].append(identifier)
    return [RowIdentifierGroup(members) for members in groups.values()]


def collect_row_identifiers(
    fields: list[Field], rules: Mapping[str, Action], config: SurrogateConfig
) -> list[RowIdentifier]:
    """Return a `RowIdentifier` for each personal field or split name in `fields` that `rules` do not keep."""
    identifiers: list[RowIdentifier] = []
    groups: dict[tuple[str, ...], dict[Field, Replace]] = defaultdict(dict)
    for field in fields:
        rule, dtype = rules.get(field.name), field.values.dtype
        if (
            not rule
            or rule.preserves_values
            or not rule.kinds[0].is_personal
            or dtype.is_nested()
            or dtype == pl.Boolean
        ):
            continue
        if isinstance(rule, Replace) and rule.kinds in ((GIVEN_NAME,), (FAMILY_NAME,)) and is_text(dtype):
            groups[rule.group, *field.owners][field] = rule
        elif rule.kinds[0].category != Category.COORDINATE:
            if isinstance(rule, Replace) and rule.keep_labels:
                field = field.create_child(field.name, rule.clear_labels(field.values))
            identifiers.append(RowIdentifier(field, rule.kinds, rule.apply_options(config)))
    return identifiers + [SplitName(parts, config) for parts in groups.values()]


def _normalize_name_part(part: pl.Series) -> pl.Series:
    """Return `part` in NFC without placeholders, except 미정 ("undecided"), which is also a common given name."""
    if is_normalized(part):
        return normalize_nfc(part)
    return part.zip_with(part.str.contains("미정", literal=True).fill_null(False), _clear_placeholders(part))


def _clear_placeholders(text: pl.Series) -> pl.Series:
    """Return `text` in NFC, with placeholders replaced by empty strings."""
    is_placeholder = is_blank(strip_whitespace(text))
    return normalize_nfc(text.set(pl.Series(is_placeholder), "") if is_placeholder.any() else text)

"""A plan, resolved against a source's tables and a run's options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from veu.crypto.key import Key
from veu.errors import VeuError
from veu.io import Table
from veu.masking import Masker
from veu.plan import Anonymity, Plan, TablePlan
from veu.planning.joined_rules import propagate_rule_changes
from veu.planning.noise import set_decimal_marks
from veu.planning.rekey_checks import add_rekey_bounds
from veu.planning.validation import resolve_table_plans
from veu.planning.value_index import create_index_recognizer
from veu.recognizers import Recognizer
lazy from veu.planning.anonymity import rekey_resident_numbers, suppress_ungeneralizable_columns
lazy from veu.planning.audiences import derive_profile_key, rekey_row_ids


@dataclass(frozen=True)
class MaskOptions:
    """The options of a run that are not part of its plan."""

    profile: str | None = None
    anonymity: Anonymity = field(default_factory=Anonymity)
    hierarchies: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """By column: a row for each value, which comes first and is followed by increasingly general groups."""


@dataclass(frozen=True)
class CompiledPlan:
    """The final rules for one copy of a source. It holds no result, and no table except through `value_index`."""

    plan: Plan
    """The plan as it was given or inferred."""
    tables: Mapping[str, TablePlan]
    """The rules that apply, by the source's table names."""
    options: MaskOptions
    """With the profile's own anonymity settings merged in."""
    key: Key = field(repr=False)
    """The user's key. A profile masks with one that is derived from it."""
    value_index: Recognizer | None = field(default=None, repr=False)
    """Finds the source's personal values in kept cells. `with_value_index` sets it."""

    @cached_property
    def _masking_key(self) -> Key:
        return (
            self.key if self.options.profile is None else derive_profile_key(self.options.profile, self.key)
        )

    @cached_property
    def maskers(self) -> Mapping[str, Masker]:
        """For the tables whose rows are copied."""
        config = self.plan.create_surrogate_config(self._masking_key)
        return {
            name: Masker(name, table.columns, config, self.value_index)
            for name, table in self.tables.items()
            if table.rows
        }

    def with_value_index(self, tables: Sequence[Table]) -> CompiledPlan:
        """Return a copy whose maskers search kept cells for the personal values of `tables`, which must stay open."""
        return replace(self, value_index=create_index_recognizer(tables, self.maskers))

    def get_shuffle_key(self, table_name: str) -> bytes:
        """Return the key to the order of a table's rows, or no bytes if they keep their order."""
        return b"" if self.options.profile is None else self._masking_key.derive(f"rows/{table_name}")

    def apply_range_checks(self, tables: Sequence[Table]) -> CompiledPlan:
        """Return a copy in which each permuted id has the bounds of its range CHECK in `tables`."""
        plans = {name: replace(table, columns=dict(table.columns)) for name, table in self.tables.items()}
        add_rekey_bounds(plans, tables)
        checked = propagate_rule_changes(
            replace(self.plan, tables=dict(self.tables)), replace(self.plan, tables=plans), tables
        )
        return replace(self, tables=checked.tables)


def compile_plan(
    plan: Plan, tables: Sequence[Table], key: Key, options: MaskOptions | None = None, *, masked: bool = False
) -> CompiledPlan:
    """Apply `options` to `plan` and resolve it against `tables`, which are `masked` for unmasking. Read only samples.

    Raise `VeuError` if `plan` pins another key, or does not match `tables` or `options`.
    """
    plan.verify_key(key)
    resolved, options = plan, options or MaskOptions()
    if (profile_name := options.profile) is not None:
        profile = plan.get_profile(profile_name)
        options = replace(options, anonymity=options.anonymity.with_defaults(profile.anonymity))
        resolved = propagate_rule_changes(plan, plan.with_rules(profile.tables), tables).with_rules(
            profile.tables
        )
        if not masked:
            resolve_table_plans(resolved, tables)
            rekeyed = rekey_row_ids(resolved, profile_name, tables)
            resolved = propagate_rule_changes(resolved, rekeyed, tables).with_rules(profile.tables)
    if options.anonymity:
        resolved = rekey_resident_numbers(resolved)
        if not masked:
            resolved = suppress_ungeneralizable_columns(resolved, tables, options.anonymity)
    elif options.anonymity != Anonymity() or options.hierarchies:
        raise VeuError(
            "Quasi-identifiers and hierarchies require k-anonymity, but k=1. Pass --k 2 or greater, as in --k 5."
        )
    plans = resolve_table_plans(resolved, tables, masked=masked)
    plans = {table.name: set_decimal_marks(plans[table.name], table.layout) for table in tables}
    key.require_purpose("masking")
    return CompiledPlan(plan, plans, options, key)

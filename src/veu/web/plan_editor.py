"""Edit a plan against the scan's findings and a sample of rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from veu.actions import Action
from veu.actions.generalize import Generalize
from veu.actions.keep import Json
from veu.actions.remove import Blank, Drop
from veu.crypto.key import Key
from veu.detect.finding import Finding
from veu.errors import VeuError
from veu.io import Source, Table
from veu.io.memory.table import MemoryTable
from veu.kinds.surrogates import BLANKS
from veu.masking import Masker
from veu.nested.field import is_inside
from veu.plan import Plan, TablePlan
from veu.planning.binding import bind_plan, get_layouts, open_with_layouts, resolve_table_names
from veu.planning.constraints import find_constraint_violations
from veu.planning.foreign_keys import ColumnRef, ForeignKeyGroup, collect_metadata, group_by_foreign_keys
from veu.planning.inference import infer_plan
from veu.planning.joined_rules import get_joined_groups, separate_joined_name_parts
from veu.planning.personal_headers import find_source_names
from veu.planning.positions import PersonalNames
from veu.planning.profiling import SAMPLE_ROWS, TableProfile, open_and_profile_source, profile_tables
from veu.planning.validation import resolve_table_plans
from veu.planning.value_index import create_indexed_maskers
from veu.text.typed import as_text

PREVIEW_ROW_COUNT = 100
_EXAMPLE_COUNT = 2

_Comparer = Callable[[str], tuple[pl.Series, pl.Series] | None]


@dataclass(frozen=True)
class PreviewPair:
    before: str
    after: str


@dataclass(frozen=True, eq=False)
class PlanEditor:
    """An immutable plan with previews. It keeps no connection open, so it blocks no database."""

    tables: dict[str, Table]
    findings: dict[ColumnRef, Finding]
    foreign_key_groups: dict[ColumnRef, ForeignKeyGroup]
    inferred_plan: Plan
    plan: Plan
    key: Key
    skipped: Sequence[str]
    names: PersonalNames
    """The personal names of the source, which a saved plan gives by position."""
    serial: int = field(default_factory=count().__next__, init=False)
    _comparers: dict[str, _Comparer] = field(default_factory=dict, init=False)
    _examples: dict[ColumnRef, list[PreviewPair]] = field(default_factory=dict, init=False)

    @staticmethod
    def open(location: str | Path, key: Key, plan: Plan | None = None) -> PlanEditor:
        """Scan and sample `location`. Start from `plan` if given, else from the inferred plan."""
        if not plan:
            with open_and_profile_source(location) as (source, profiles):
                names = find_source_names(source.tables, location, profiles=profiles)
                return _create_editor(source, profiles, key, None, names)
        with open_with_layouts(location, get_layouts(resolve_table_names(location, plan))) as source:
            bound = bind_plan(plan, source.tables, location)
            plan = _resolve_plan(bound.plan, source.tables)
            return _create_editor(source, profile_tables(source.tables), key, plan, bound.names)

    def get_rule(self, column_ref: ColumnRef) -> Action:
        return self.plan.tables[column_ref.table].columns[column_ref.column]

    def list_columns(self, table: str) -> list[ColumnRef]:
        """Return the editable columns and paths of `table`, those with low confidence first."""
        table_plan = self.plan.tables[table]
        rules = table_plan.columns if table_plan.rows else {}
        column_refs = [ColumnRef(table, name) for name, rule in rules.items() if not isinstance(rule, Json)]
        return sorted(column_refs, key=lambda column_ref: not self.is_low_confidence(column_ref))

    def count_masked_columns(self, *tables: str) -> int:
        """Return the number of columns in `tables` that are not kept."""
        return sum(
            not self.get_rule(column_ref).preserves_values
            for table in tables
            for column_ref in self.list_columns(table)
        )

    def is_low_confidence(self, column_ref: ColumnRef) -> bool:
        return column_ref in self.findings and bool(self.findings[column_ref].doubtful)

    @cached_property
    def exposed_columns(self) -> list[ColumnRef]:
        """The columns that the scan classified as direct identifiers and whose values the plan preserves."""
        return [
            column_ref
            for column_ref, finding in self.findings.items()
            if any(kind.category.is_direct for kind in finding.kinds)
            and (
                _is_path_preserved(self.plan.tables[column_ref.table], column_ref.column)
                or self._is_generalization_ineffective(column_ref)
            )
        ]

    def get_examples(self, column_ref: ColumnRef) -> list[PreviewPair]:
        """Return the first distinct values of `column_ref`, with their masked values."""
        if column_ref not in self._examples:
            compared = self._get_comparer(column_ref.table)(column_ref.column)
            self._examples[column_ref] = build_preview_pairs(*compared) if compared else []
        return self._examples[column_ref]

    def list_joined_columns(self, column_ref: ColumnRef) -> list[ColumnRef]:
        """Return `column_ref` with the columns that foreign keys and inferred joins connect it to."""
        declared = self.foreign_key_groups.get(column_ref)
        return self._joined_groups.get(column_ref) or (list(declared.columns) if declared else [column_ref])

    @cached_property
    def _joined_groups(self) -> dict[ColumnRef, list[ColumnRef]]:
        plan = self.inferred_plan if self.plan.joins is None else self.plan
        groups = get_joined_groups(plan, list(self.tables.values()))
        return {column_ref: group for group in groups for column_ref in group}

    def with_rule(self, column_ref: ColumnRef, rule: Action) -> PlanEditor:
        """Return an editor with `rule` on `column_ref` and the columns it joins. Raise `VeuError` if invalid."""
        old_rule = self.get_rule(column_ref)
        if self.plan.version > 1 and (rule.name, rule.kind) != (old_rule.name, old_rule.kind):
            rule = rule.with_recommended_options()
        foreign_key_group = self.foreign_key_groups.get(column_ref)
        if foreign_key_group and (
            violation := next(find_constraint_violations(rule, foreign_key_group), None)
        ):
            raise VeuError(f"{column_ref}: {violation}.")
        tables = dict(self.plan.tables)
        targets = self.list_joined_columns(column_ref)
        if isinstance(rule, Drop):  # Both ends of a foreign key go. An inferred join constrains nothing.
            targets = list(foreign_key_group.columns) if foreign_key_group else [column_ref]
        for table, column in [column_ref] if isinstance(rule, Blank) else targets:
            tables[table] = replace(tables[table], columns=tables[table].columns | {column: rule})
        separate_joined_name_parts(plan := replace(self.plan, tables=tables))
        editor = replace(self, plan=_resolve_plan(plan, list(self.tables.values())))
        editor.get_examples(column_ref)
        return editor

    def get_initial_options(self, column_ref: ColumnRef, action: type[Action]) -> dict[str, Any]:
        """Return the options for switching `column_ref` to `action`: the known ones, plus any that it requires."""
        finding, inferred_rules = (
            self.findings.get(column_ref),
            self.inferred_plan.tables[column_ref.table].columns,
        )
        known_options: dict[str, Any] = (
            {"dates": finding.dates.order, "padded": finding.dates.padded} if finding else {}
        )
        if isinstance(rule := inferred_rules.get(column_ref.column), action):
            known_options |= msgspec.to_builtins(rule)
        known_options["kind"] = self.get_rule(column_ref).kind
        options = {name: value for name, value in known_options.items() if name in action.__struct_fields__}
        is_unfinished = not any(option.required for option in msgspec.structs.fields(action)) and any(
            msgspec.convert(options, action).find_problems(pl.String(), ())
        )
        for example, _ in action.examples if is_unfinished else ():
            with suppress(VeuError):
                pairs = self.with_rule(column_ref, msgspec.convert(example | options, action)).get_examples(
                    column_ref
                )
                if any(pair.after != "*" for pair in pairs):
                    return example | options
        return options

    def _is_generalization_ineffective(self, column_ref: ColumnRef) -> bool:
        """Return whether a generalized preview contains its original, as with a full prefix or a band of 1."""
        table_plan = self.plan.tables[column_ref.table]
        if table_plan.rows and isinstance(table_plan.columns.get(column_ref.column), Generalize):
            with suppress(VeuError):
                return any(
                    pair.before in pair.after and pair.before.strip() not in BLANKS
                    for pair in self.get_examples(column_ref)
                )
        return False

    def _get_comparer(self, table: str) -> _Comparer:
        if table not in self._comparers:
            sample = self.tables[table].sample(PREVIEW_ROW_COUNT)
            self._comparers[table] = self._maskers[table].create_comparer(sample)
        return self._comparers[table]

    @cached_property
    def _maskers(self) -> dict[str, Masker]:
        return create_indexed_maskers(self.plan, list(self.tables.values()), self.key)


def preserves_originals(rule: Action) -> bool:
    """Return whether `rule` outputs the original values, or most of each."""
    return rule.output_type in ("original", "redacted")


def build_preview_pairs(before: pl.Series, after: pl.Series) -> list[PreviewPair]:
    """Return the first distinct non-empty values of `before`, paired with those of `after`."""
    pairs = pl.DataFrame({"before": _format_values(before), "after": _format_values(after)}).filter(
        pl.col("before") != ""
    )
    return [
        PreviewPair(*row)
        for row in pairs.unique("before", keep="first", maintain_order=True).head(_EXAMPLE_COUNT).rows()
    ]


def _create_editor(
    source: Source, profiles: list[TableProfile], key: Key, plan: Plan | None, names: PersonalNames
) -> PlanEditor:
    scan = infer_plan(profiles)
    return PlanEditor(
        {profile.table.name: _sample_table(profile) for profile in profiles},
        {
            ColumnRef(table, finding.name): finding
            for table, findings in scan.findings.items()
            for finding in findings
        },
        {
            column_ref: group
            for group in group_by_foreign_keys(collect_metadata(source.tables))
            for column_ref in group.columns
        },
        scan.plan,
        plan or scan.plan,
        key,
        list(map(names.hide, source.skipped)),
        names,
    )


def _sample_table(profile: TableProfile) -> Table:
    """Return preview rows. With nested paths they come from the scan's sample, whose paths the plan covers."""
    table = profile.table
    has_paths = profile.json or any(dtype.is_nested() for dtype in table.schema.values())
    rows = (
        table.head(PREVIEW_ROW_COUNT)
        if table.constraints and not has_paths
        else table.sample(SAMPLE_ROWS).head(PREVIEW_ROW_COUNT)
    )
    return MemoryTable(rows, table.name, table.layout, table.constraints)


def _resolve_plan(plan: Plan, tables: Sequence[Table]) -> Plan:
    """Validate `plan` against `tables` and use their names, since a single-table plan fits a table of any name."""
    table_plans = resolve_table_plans(plan, tables)
    names = dict(zip(plan.tables, table_plans, strict=True)) if len(table_plans) == 1 else {}
    profiles = {
        audience: replace(
            profile, tables={names.get(name, name): rules for name, rules in profile.tables.items()}
        )
        for audience, profile in plan.profiles.items()
    }
    joins = (
        tuple(join.with_table(*table_plans) for join in plan.joins) if names and plan.joins else plan.joins
    )
    return replace(plan, tables=table_plans, profiles=profiles, joins=joins)


def _is_path_preserved(table_plan: TablePlan, path: str) -> bool:
    """Return whether `path` keeps its values, by its own rule or that of an enclosing struct or document."""
    parent_rules = (
        rule
        for name, rule in table_plan.columns.items()
        if is_inside(path, name) and not isinstance(rule, Json)
    )
    rule = table_plan.columns.get(path) or next(parent_rules, None)
    return table_plan.rows and rule is not None and preserves_originals(rule)


def _format_values(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested():
        return pl.Series(
            [None if value is None else str(value) for value in values.to_list()], dtype=pl.String
        ).fill_null("")
    return as_text(values).fill_null("")

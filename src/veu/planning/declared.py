"""Adjust the scan's findings and default rules to a database's declared types and keys."""

from collections.abc import Mapping
from dataclasses import replace

from veu.actions import Action
from veu.actions.hash import Hash
from veu.actions.keep import Json, Keep
from veu.actions.rekey import Rekey
from veu.actions.remove import Blank
from veu.crypto.key import Key
from veu.detect.finding import Finding
from veu.i18n import Message
from veu.io.databases import types
from veu.io.databases.geometry import COORDINATE_TYPE
from veu.io.databases.metadata import ColumnMetadata, TableMetadata
from veu.io.memory.table import MemoryTable
from veu.kinds import Category
from veu.kinds.generic.coordinate import COORDINATE
from veu.kinds.non_identifying import FREE_TEXT, OTHER
from veu.masking import Masker
from veu.masking.masker import RedactionCounts
from veu.plan import Plan
from veu.planning.constraints import adapt_rule, find_constraint_violations
from veu.planning.foreign_keys import (
    ColumnRef,
    ForeignKeyGroup,
    collect_metadata,
    group_by_foreign_keys,
    iterate_columns_and_paths,
)
from veu.planning.profiling import SAMPLE_ROWS, TableProfile
from veu.planning.value_index import create_indexed_maskers

_MIN_HASH_LENGTH, _MAX_HASH_LENGTH = 8, 32
_MAX_REDACTION_RATE = 0.05
_MIN_COLLISION_ROWS = 300


def apply_declared_types(profile: TableProfile) -> TableProfile:
    """Return `profile` without the classifications that a column's type or key membership rules out."""
    if not (table := collect_metadata([profile.table]).get(profile.table.name)):
        return profile
    columns = {column.name: column for column in iterate_columns_and_paths(table)}
    findings = [
        _correct_finding(finding, columns[finding.name], table) if finding.name in columns else finding
        for finding in profile.findings
    ]
    return replace(profile, findings=findings)


def _correct_finding(finding: Finding, column: ColumnMetadata, table: TableMetadata) -> Finding:
    kind, declared = finding.kinds[0], column.type
    if declared is COORDINATE_TYPE:
        return Finding(finding.name, (COORDINATE,), 1, Message("evidence.declared_geometry"))
    if isinstance(declared, types.SearchVector):
        return replace(finding, kinds=(FREE_TEXT,), doubtful=False, reason=Message("evidence.search_index"))
    is_removed = finding.category in (Category.FREE_TEXT, Category.BINARY)
    if isinstance(declared, types.Enumeration | types.Boolean) and (kind.is_personal or is_removed):
        return Finding(finding.name, (OTHER,), 1, Message("evidence.declared_enum"))
    if column.name in table.primary_key or any(column.name in key.columns for key in table.foreign_keys):
        is_number = isinstance(declared, types.Number | types.Uuid)
        is_unclear = kind.is_personal and (finding.doubtful or not kind.reversible)
        is_token = finding.category == Category.SECRET and not finding.doubtful
        if (is_number and is_unclear and not is_token) or finding.category == Category.BINARY:
            return Finding(finding.name, (OTHER,), 1, Message("evidence.row_key"))
    return finding


def unify_foreign_key_findings(profiles: list[TableProfile]) -> list[TableProfile]:
    """Give the columns of each foreign key group one finding, preferring a personal one, then the parent's."""
    findings = {
        ColumnRef(profile.table.name, finding.name): finding
        for profile in profiles
        for finding in profile.findings
    }
    for group in group_by_foreign_keys(collect_metadata(profile.table for profile in profiles)):
        references = [reference for reference in group.columns if reference in findings]
        if len(references) < 2:
            continue
        first = max(references, key=lambda reference: findings[reference].kinds[0].is_personal)
        shared_finding = replace(findings[first], group="")
        if shared_finding.category in (Category.FREE_TEXT, Category.BINARY):
            shared_finding = Finding(first.column, (OTHER,), 1, Message("evidence.row_key"))
        for reference in references:
            is_changed = findings[reference].kinds != findings[first].kinds
            join_reason = Message("evidence.join", column=first.column, table=first.table)
            findings[reference] = replace(
                shared_finding,
                name=reference.column,
                reason=join_reason if is_changed else shared_finding.reason,
            )
    return [
        replace(
            profile,
            findings=[findings[ColumnRef(profile.table.name, finding.name)] for finding in profile.findings],
        )
        for profile in profiles
    ]


def adapt_plan_to_database(plan: Plan, profiles: list[TableProfile]) -> None:
    """Modify `plan` so that its default rules satisfy the database's constraints and column widths."""
    if not (tables := collect_metadata(profile.table for profile in profiles)):
        return
    groups = group_by_foreign_keys(tables, plan.joins or ())
    by_table = {profile.table.name: profile for profile in profiles}
    redaction_rates = _measure_redaction_rates(plan, groups, by_table)
    for group in groups:
        references = [
            reference
            for reference in group.columns
            if reference.column in plan.tables[reference.table].columns
        ]
        if not references:
            continue
        table, name = references[0]
        rule, values = plan.tables[table].columns[name], by_table[table].columns.get(name)
        is_all_null = values is not None and not values.count()
        if (
            isinstance(group.columns[references[0]].type, types.Json)
            and is_all_null
            and rule.preserves_values
        ):
            rule = Json()
        elif isinstance(rule, Keep) and _is_broken_by_redaction(group, redaction_rates):
            rule = Rekey(kind=rule.kind)
        rule = _select_valid_rule(rule, group)
        plan.ascii_only |= not rule.preserves_values and any(
            isinstance(column.type, types.Text) and column.type.ascii_only
            for column in group.columns.values()
        )
        for reference in references:
            plan.tables[reference.table].columns[reference.column] = rule


def _select_valid_rule(rule: Action, group: ForeignKeyGroup) -> Action:
    """Return `rule`, or else the closest fallback that every column of `group` accepts."""
    rule = adapt_rule(rule, group)
    # An empty note or a short password may fail a CHECK that text of the original's shape passes.
    loses_shape = (isinstance(rule, Blank) and group.required) or rule.kinds[0].category == Category.SECRET
    candidates = (
        [Rekey(kind=rule.kind), rule] if loses_shape and group.checked else [rule, Rekey(kind=rule.kind)]
    )
    candidates.append(
        Hash(kind=rule.kind, length=max(_MIN_HASH_LENGTH, min(group.width or 99, _MAX_HASH_LENGTH)))
    )
    return next(
        (candidate for candidate in candidates if not any(find_constraint_violations(candidate, group))),
        Blank(kind=rule.kind),
    )


def _is_broken_by_redaction(group: ForeignKeyGroup, redaction_rates: Mapping[ColumnRef, float]) -> bool:
    """Return whether redaction breaks the key: being per row, it may break a join or merge two values."""
    fraction = max(redaction_rates.get(reference, 0) for reference in group.columns)
    return fraction > (0 if len(group.columns) > 1 else _MAX_REDACTION_RATE)


def _measure_redaction_rates(
    plan: Plan, groups: list[ForeignKeyGroup], profiles: Mapping[str, TableProfile]
) -> dict[ColumnRef, float]:
    """Return the fraction of sampled cells that redaction changes in each kept text key column."""
    keys: dict[str, list[str]] = {}
    for group in groups:
        for reference, column in group.columns.items():
            is_kept = isinstance(plan.tables[reference.table].columns.get(reference.column), Keep)
            if is_kept and isinstance(column.type, types.Text) and (group.unique or len(group.columns) > 1):
                keys.setdefault(reference.table, []).append(reference.column)
    key = Key.generate()
    config = plan.create_surrogate_config(key)
    # The value index preserves joins, but among many names in a unique column, two may get the same surrogate.
    large_tables = {
        table for table in keys if profiles[table].table.sample(SAMPLE_ROWS).height >= _MIN_COLLISION_ROWS
    }
    samples = [
        MemoryTable(profile.table.sample(SAMPLE_ROWS), name)
        for name, profile in profiles.items()
        if large_tables
    ]
    indexed_maskers = create_indexed_maskers(plan, samples, key)
    fractions: dict[ColumnRef, float] = {}
    for table, names in keys.items():
        masker = (
            indexed_maskers[table]
            if table in large_tables
            else Masker(table, plan.tables[table].columns, config)
        )
        counts = RedactionCounts()
        row_count = max(1, masker.mask(profiles[table].table.sample(SAMPLE_ROWS), counts=counts).height)
        fractions |= {ColumnRef(table, name): counts.redacted_cells[name] / row_count for name in names}
    return fractions

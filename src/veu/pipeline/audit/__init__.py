"""`veu audit`: measure the re-identification risk of a source, and its leaks and utility."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import polars as pl
from msgspec.structs import replace

from veu.actions import Action
from veu.actions.keep import Json, Keep
from veu.actions.replace import Replace
from veu.auditing.identifiers import count_embedded_identifiers, list_identifiers
from veu.auditing.records import Audit, TableAudit
from veu.auditing.risk import RiskAccumulator
from veu.auditing.roles import ColumnRoles
from veu.errors import VeuError
from veu.io import Progress
from veu.io.content import STANDARD_STREAM
from veu.io.memory.adapters import create_adapter
from veu.io.memory.table import MemoryTable
from veu.pipeline.audit.comparison import SourceComparison
from veu.pipeline.audit.reader import Rules, TableReader
from veu.plan import Plan
from veu.planning.binding import bind_plan
from veu.planning.inference import infer_plan
from veu.planning.profiling import TableProfile, open_and_profile_source, profile_table
from veu.planning.roles import resolve_roles

ColumnNames = Sequence[str] | None


def audit(
    data: Any,
    original: Any = None,
    *,
    quasi: ColumnNames = None,
    sensitive: ColumnNames = None,
    person: ColumnNames = None,
    plan: Plan | None = None,
    progress: Progress = lambda row_count, fraction: None,
) -> Audit:
    """Return the risk of `data` and, given its `original`, its leaks and utility.

    Each is a table, file, directory or database. `plan` is the plan that made the copy. Raise `VeuError` if a
    source cannot be read or an option names an unknown column.
    """
    if all(isinstance(source, str) and source == STANDARD_STREAM for source in (data, original)):
        raise VeuError("Standard input can be read only once. Name a file for the copy or for the original.")
    with ExitStack() as stack:

        def open_profiles(source: Any) -> list[TableProfile]:
            if isinstance(source, str | os.PathLike):
                return stack.enter_context(open_and_profile_source(os.fspath(source)))[1]
            return [profile_table(MemoryTable(create_adapter(source).frame))]

        copies, originals = open_profiles(data), None if original is None else open_profiles(original)
        return audit_profiles(
            copies, originals, quasi=quasi, sensitive=sensitive, person=person, plan=plan, progress=progress
        )


def audit_profiles(
    copies: Sequence[TableProfile],
    originals: Sequence[TableProfile] | None = None,
    *,
    quasi: ColumnNames = None,
    sensitive: ColumnNames = None,
    person: ColumnNames = None,
    plan: Plan | None = None,
    progress: Progress = lambda row_count, fraction: None,
    partition_count: int = 1,
    inferred_plans: tuple[Plan, Plan] | None = None,
) -> Audit:
    """Run `audit` on open sources, which may be one of `partition_count` partitions of larger tables.

    `inferred_plans` are those of `copies` and `originals`, if the caller already has them.
    """
    original, rules, roles = prepare_audit(
        copies, originals, plan, quasi, sensitive, person, partition_count, inferred_plans
    )
    reader = TableReader(len(copies) + len(originals or ()), progress)
    accumulators = {name: RiskAccumulator(table_roles) for name, table_roles in roles.items()}
    if original:
        return original.compare(rules, accumulators, reader)
    return Audit(tuple(_audit_table(copy, accumulators[copy.table.name], reader) for copy in copies))


def prepare_audit(
    copies: Sequence[TableProfile],
    originals: Sequence[TableProfile] | None,
    plan: Plan | None,
    quasi: ColumnNames,
    sensitive: ColumnNames,
    person: ColumnNames,
    partition_count: int = 1,
    inferred_plans: tuple[Plan, Plan] | None = None,
) -> tuple[SourceComparison | None, dict[str, Rules], dict[str, ColumnRoles]]:
    """Return the comparison with `originals`, if given, and the rules and roles of each of `copies`."""
    quasi, sensitive, person = (
        [names] if isinstance(names, str) else names for names in (quasi, sensitive, person)
    )
    plan = (
        plan
        and bind_plan(plan, [profile.table for profile in originals or copies], masked=not originals).plan
    )
    inferred, default = inferred_plans or (
        infer_plan(list(copies)).plan,
        infer_plan(list(originals or ())).plan,
    )
    if originals is None:
        original, rules = None, _apply_plan_rules(inferred, plan, _to_keep_rule)
    else:
        original = SourceComparison(
            originals,
            copies,
            _apply_plan_rules(default, plan),
            plan or default,
            partition_count,
            has_plan=plan is not None,
        )
        rules = {
            name: original.get_copy_rules(name, table.columns) for name, table in inferred.tables.items()
        }
    risk_rules = (
        rules if plan else {name: _infer_risk_rules(columns, quasi) for name, columns in rules.items()}
    )
    roles = resolve_roles(
        [copy.table for copy in copies], risk_rules, quasi=quasi, sensitive=sensitive, person=person
    )
    return original, rules, roles


def _audit_table(copy: TableProfile, accumulator: RiskAccumulator, reader: TableReader) -> TableAudit:
    """Return the risk and the identifiers of `copy`, which has no original."""
    embedded_counts: Counter[tuple[str, str]] = Counter()

    def process_batch(batch: pl.DataFrame) -> Counter[tuple[str, str]]:
        accumulator.add_batch(batch)
        return count_embedded_identifiers(batch, accumulator.roles.rules)

    reader.read_table(copy.table, process_batch, embedded_counts.update)
    identifiers = list_identifiers(copy.columns, accumulator.roles.rules, embedded_counts=embedded_counts)
    return replace(accumulator.build_table_audit(copy.table.name), identifiers=identifiers)


def _apply_plan_rules(
    inferred: Plan, plan: Plan | None, convert_default: Callable[[Action], Action] = lambda rule: rule
) -> dict[str, Rules]:
    """Return each column's rule in `plan`, or else its `inferred` rule after `convert_default`.

    A copy may be in another format, or lack columns. Raise `VeuError` if `plan` names no column.
    """
    rules: dict[str, Rules] = {}
    is_used = False
    for name, table in inferred.tables.items():
        planned = plan.get_table_plan(name, alone=len(inferred.tables) == 1) if plan else None
        overrides = {
            # A bare `copy` does not make names any less personal.
            column: replace(rule, kind=table.columns[column].kind)
            if rule.kind == "other" and not (planned and column in planned.declared_other)
            else rule
            for column, rule in (planned.columns.items() if planned else ())
            if column in table.columns and isinstance(rule, Json) == isinstance(table.columns[column], Json)
        }
        rules[name] = {column: convert_default(rule) for column, rule in table.columns.items()} | overrides
        is_used |= bool(overrides)
    if plan and not is_used:
        raise VeuError("The plan names no column of this source. Give the plan that made the copy, or none.")
    return rules


def _to_keep_rule(rule: Action) -> Action:
    """Return a rule under which whole values count, for a column that is not overrides to contain surrogates."""
    return rule if isinstance(rule, Json) else Keep(kind=rule.kind)


def _infer_risk_rules(rules: Rules, quasi: ColumnNames) -> Rules:
    """Return `rules` assuming surrogates where a scan would put them, except in the columns `quasi`."""
    named = {name.rpartition(".")[2] for name in quasi or ()}
    return {
        column: rule
        if isinstance(rule, Replace) and column.rpartition(".")[2] not in named
        else _to_keep_rule(rule)
        for column, rule in rules.items()
    }

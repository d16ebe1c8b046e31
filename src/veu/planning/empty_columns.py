"""Classify a column again when it has values, if the scan proposed its rule while it was empty."""

from collections.abc import Sequence
from dataclasses import replace

from veu.actions import Action
from veu.actions.keep import Json
from veu.io import Table
from veu.nested.field import is_inside
from veu.plan import Plan, TablePlan
from veu.planning.inference import infer_plan
from veu.planning.profiling import find_empty_columns, profile_tables


def reclassify_filled_columns(
    plan: Plan, tables: Sequence[Table], *, masked: bool = False
) -> tuple[Plan, list[str]]:
    """Return `plan` with new rules for the columns of `tables` that are no longer empty, and a message for each.

    A rule whose action was edited stays. So does one that masks, unless the values need no masking, so that its
    surrogates remain reversible. If `tables` are `masked`, only that exception applies: `unmask` must not permute
    values that `mask` kept.
    """
    is_alone = len(tables) == 1
    plans = {table.name: plan.get_table_plan(table.name, alone=is_alone) for table in tables}
    pending = {name: _list_unverified(table) for name, table in plans.items() if table and table.rows}
    profiles = {
        profile.table.name: profile
        for profile in profile_tables([table for table in tables if pending.get(table.name)])
    }
    if all(find_empty_columns(profile) >= set(pending[name]) for name, profile in profiles.items()):
        return plan, []
    others = iter(profile_tables([table for table in tables if table.name not in profiles]))
    proposed = infer_plan([profiles.get(table.name) or next(others) for table in tables]).plan

    updated, messages = dict(plan.tables), []
    for name, profile in profiles.items():
        plan_name = name if name in plan.tables else next(iter(plan.tables))
        table_plan, empty_columns = plan.tables[plan_name], find_empty_columns(profile)
        for column in pending[name]:
            rules = {
                path: rule
                for path, rule in proposed.tables[name].columns.items()
                if path == column or is_inside(path, column)
            }
            if not _is_outdated(rule := table_plan.columns[column], rules.get(column), masked):
                continue
            # A column that is still empty changes too, if it joins one that is not.
            updated[plan_name] = _replace_rules(updated[plan_name], column, rules)
            if rules[column].name != rule.name and column not in empty_columns:
                messages.append(
                    f'{name}, column "{column}": was empty when the plan was written, and now has values. '
                    f"Its action is {rules[column].name}. To settle it, edit its rule and remove proposed_when_empty."
                )
    return replace(plan, tables=updated), messages


def _list_unverified(table_plan: TablePlan) -> list[str]:
    """Return the columns of `table_plan` that still have the action that was proposed while they were empty."""
    return [
        column
        for column, action in table_plan.proposed_when_empty.items()
        if column in table_plan.columns and table_plan.columns[column].name == action
    ]


def _is_outdated(rule: Action, proposed: Action | None, masked: bool) -> bool:
    """Return whether `proposed`, which is based on values, supersedes `rule`, which was not."""
    if proposed is None:
        return False
    if rule.preserves_values:
        is_deliberate = rule.kinds[0].is_personal  # No scan keeps a personal kind.
        return not (masked or is_deliberate) and (proposed != rule or isinstance(proposed, Json))
    return proposed.preserves_values


def _replace_rules(table_plan: TablePlan, column: str, rules: dict[str, Action]) -> TablePlan:
    """Return `table_plan` with `rules` for `column` and its paths. Rules that it has for those paths stay."""
    unverified = {name: action for name, action in table_plan.proposed_when_empty.items() if name != column}
    columns = table_plan.columns | {
        path: rule for path, rule in rules.items() if path == column or path not in table_plan.columns
    }
    return replace(table_plan, columns=columns, proposed_when_empty=unverified)

"""Keep the rules of joined columns equal when one changes, and report the joins that a plan breaks."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec

from veu.actions import Action
from veu.actions.replace import Replace
from veu.io import Table
from veu.plan import Join, Plan, TablePlan
from veu.planning.foreign_keys import ColumnRef, collect_metadata, get_join_columns, group_joined_columns
from veu.planning.joins import NAME_PART_KINDS
from veu.planning.rekey_checks import to_rekey


def get_joined_groups(plan: Plan, tables: Sequence[Table]) -> list[list[ColumnRef]]:
    """Return the groups of columns that the joins of `plan` connect, with the foreign keys of `tables`."""
    return group_joined_columns(plan.joins or (), collect_metadata(tables))


def separate_joined_name_parts(plan: Plan) -> None:
    """Give each joined given or family name in `plan` a group of its own, so that its row does not affect it."""
    for join in plan.joins or ():
        for table, column in get_join_columns(join):
            rule = plan.tables[table].columns.get(column)
            if isinstance(rule, Replace) and rule.kind in NAME_PART_KINDS:
                plan.tables[table].columns[column] = msgspec.structs.replace(rule, group=column)


def propagate_rule_changes(before: Plan, after: Plan, tables: Sequence[Table]) -> Plan:
    """Return `after` with each rule that differs from that of `before` given to the columns that it joins.

    A column follows if it had the same rule in `before`. A rule that cannot be joined on, or that reveals the
    original values, is not propagated.
    """
    changes: dict[str, dict[str, Action]] = {}
    for group in get_joined_groups(before, tables):
        old, new = _get_rules(before.tables, group), _get_rules(after.tables, group)
        changed = [column for column in old if new[column] != old[column]]
        for leader in changed:
            if new[leader].supports_foreign_keys and not new[leader].preserves_values:
                for column in old:
                    if column not in changed and _have_equal_output(old[column], old[leader]):
                        changes.setdefault(column.table, {})[column.column] = _with_group(
                            new[leader], old[column]
                        )
    return after.with_rules(changes)


def _with_group(rule: Action, original: Action) -> Action:
    """Return `rule` with the name group of `original`, since a group belongs to its table."""
    if isinstance(rule, Replace) and isinstance(original, Replace):
        return msgspec.structs.replace(rule, group=original.group)
    return rule


def share_constraint_options(plans: Mapping[str, TablePlan], groups: Sequence[Sequence[ColumnRef]]) -> None:
    """Give the `replace` rules of a group that differ only in width and uniqueness the strictest, in place."""
    for group in groups:
        rules = {
            column: rule for column, rule in _get_rules(plans, group).items() if isinstance(rule, Replace)
        }
        for column, rule in rules.items():
            equal = [other for other in rules.values() if other.to_canonical() == rule.to_canonical()]
            plans[column.table].columns[column.column] = msgspec.structs.replace(
                rule,
                width=min(filter(None, (other.width for other in equal)), default=None),
                unique=any(other.unique for other in equal),
                separate=any(other.separate for other in equal),
            )


def _get_rules(plans: Mapping[str, TablePlan], group: Sequence[ColumnRef]) -> dict[ColumnRef, Action]:
    """Return the rule of each column of `group` whose rows `plans` copy."""
    return {
        column: plans[column.table].columns[column.column]
        for column in group
        if column.table in plans and plans[column.table].rows and column.column in plans[column.table].columns
    }


def _have_equal_output(first: Action, second: Action) -> bool:
    """Return whether two rules give a value the same output, or both keep it."""

    def normalize_rule(rule: Action) -> Action:
        rule = to_rekey(rule) or rule
        if isinstance(rule, Replace):
            return rule.to_canonical() if rule.is_reversible else msgspec.structs.replace(rule, group="")
        return rule.to_canonical()

    return (first.preserves_values and second.preserves_values) or normalize_rule(first) == normalize_rule(
        second
    )


def describe_lost_joins(
    plans: Mapping[str, TablePlan], joins: Sequence[Join], generalized: Collection[tuple[str, str]]
) -> Iterator[str]:
    """Yield a message for each of `joins` whose columns have different rules in `plans`, or are `generalized`."""
    for join in joins:
        columns = get_join_columns(join.with_table(*plans) if len(plans) == 1 else join)
        rules = list(_get_rules(plans, columns).values())
        prefix = f"The join of {columns[0]} to {columns[1]} is lost, because"
        if len(rules) == len(columns) and not _have_equal_output(*rules):
            yield f"{prefix} their rules differ. To keep it, give both the same rule."
        elif any(column in generalized for column in columns):
            yield f"{prefix} --k generalizes each table on its own. To keep it, leave both out of --quasi."

"""Complete a plan from a database's constraints where that is safe, and otherwise report the violations."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from veu.actions import Action
from veu.actions.action import SqlColumn, SqlType
from veu.actions.keep import Keep
from veu.actions.remove import Blank
from veu.io import Table
from veu.io.databases import types
from veu.io.databases.metadata import TableMetadata, iterate_foreign_keys
from veu.plan import TablePlan
from veu.plan.reading import raise_problems
from veu.planning.foreign_keys import ColumnRef, ForeignKeyGroup, collect_metadata, group_by_foreign_keys

_SQL_TYPES: dict[type[types.ColumnType], SqlType] = {
    types.Text: "text",
    types.Number: "number",
    types.Temporal: "temporal",
    types.Binary: "binary",
    types.Json: "json",
    types.Uuid: "uuid",
    types.NetworkAddress: "host",
    types.Enumeration: "enum",
}


def complete_plans(plans: Mapping[str, TablePlan], tables: Sequence[Table]) -> dict[str, TablePlan]:
    """Return `plans` with each key's rule propagated along its foreign keys, and with widths and uniqueness set.

    Raise `VeuError` listing every foreign key that the plans would break.
    """
    metadata = collect_metadata(tables)
    plans = {name: replace(plan, columns=dict(plan.columns)) for name, plan in plans.items()}
    problems = list(_find_dangling_references(plans, metadata))
    for group in _get_copied_groups(plans, metadata):
        rules = _get_group_rules(plans, group)
        if not rules:
            continue
        leader = max(rules, key=lambda column: not rules[column].preserves_values)
        problems += _find_rule_conflicts(rules, leader)
        if not rules[leader].preserves_values:
            width = min(filter(None, (getattr(rule, "width", None) for rule in rules.values())), default=None)
            rule = adapt_rule(rules[leader], group, width)
            for column in rules:
                plans[column.table].columns[column.column] = rule
    raise_problems("The plan", problems)
    return plans


def adapt_rule(rule: Action, group: ForeignKeyGroup, width: int | None = None) -> Action:
    """Return `rule` adapted to the width and uniqueness of the columns in `group`, and to `width` if given."""
    width = min(filter(None, (width, group.width)), default=None)
    return rule.with_constraints(width, is_unique=group.unique, is_joined=len(group.columns) > 1)


def validate_constraints(plans: Mapping[str, TablePlan], tables: Sequence[Table]) -> None:
    """Raise `VeuError` listing every column that cannot store its rule's output.

    Call this only if the destination is a database: a file accepts any of these values.
    """
    tables_by_name, problems = {table.name: table for table in tables}, []
    for group in _get_copied_groups(plans, collect_metadata(tables)):
        for column, rule in list(_get_group_rules(plans, group).items())[:1]:
            problems += [f"{column}: {problem}." for problem in find_constraint_violations(rule, group)]
            batches = _iter_column_batches(tables_by_name[column.table], column.column)
            if group.width and (required_width := rule.compute_required_width(batches)) > group.width:
                problems.append(
                    f'{column}: holds {group.width} characters, and "{rule.name}" needs {required_width}.'
                )
    raise_problems("The plan", problems)


def find_constraint_violations(rule: Action, group: ForeignKeyGroup) -> Iterator[str]:
    """Yield each reason why the columns in `group` cannot store the output of `rule`."""
    for declared in dict.fromkeys(column.type for column in group.columns.values()):
        labels = declared.labels if isinstance(declared, types.Enumeration) else ()
        if not rule.supports_sql_column(
            SqlColumn(_SQL_TYPES.get(type(declared), "other"), group.unique, labels)
        ):
            yield f'its type, {declared.name}, cannot hold what "{rule.name}" gives. Try "blank" or "constant"'
        elif rule.output_type in ("surrogate", "token"):
            yield from rule.find_problems(declared.dtype, ())
    if group.unique and (not rule.supports_unique or (isinstance(rule, Blank) and group.required)):
        yield f'must be unique, and "{rule.name}" makes values equal. Try "replace", "rekey" or "hash"'
    if group.width and rule.output_length > group.width:
        yield f'holds {group.width} characters, and "{rule.name}" gives {rule.output_length}. Make that shorter'


def _get_copied_groups(
    plans: Mapping[str, TablePlan], metadata: Mapping[str, TableMetadata]
) -> list[ForeignKeyGroup]:
    """Return the foreign key groups among the tables whose rows are copied."""
    return group_by_foreign_keys({name: table for name, table in metadata.items() if plans[name].rows})


def _get_group_rules(plans: Mapping[str, TablePlan], group: ForeignKeyGroup) -> dict[ColumnRef, Action]:
    """Return the rules of `group` that must agree. A foreign key that is blanked to NULL is exempt."""
    rules = {}
    for column, declared in group.columns.items():
        rule = plans[column.table].columns.get(column.column)
        is_nulled = isinstance(rule, Blank) and not declared.required and column not in group.referenced
        if rule and not is_nulled:
            rules[column] = rule
    return rules


def _find_rule_conflicts(rules: Mapping[ColumnRef, Action], leader: ColumnRef) -> Iterator[str]:
    """Yield each reason why the rule of `leader` cannot be propagated to the other columns of `rules`."""
    rule = rules[leader]
    if rule.preserves_values or len(rules) == 1:
        return
    if not rule.supports_foreign_keys:
        yield f'{leader}: is part of a foreign key, which "{rule.name}" would break. Try "rekey".'
        return
    for column, other in rules.items():
        if not isinstance(other, Keep) and other.to_canonical() != rule.to_canonical():
            yield f"{column}: a foreign key joins it to {leader}, whose rule differs. Give both the same rule."


def _find_dangling_references(
    plans: Mapping[str, TablePlan], metadata: Mapping[str, TableMetadata]
) -> Iterator[str]:
    """Yield a message for each copied foreign key that refers to a table whose rows are not copied."""
    for table, reference in iterate_foreign_keys(metadata):
        if plans[table.name].rows and not plans[reference.table].rows:
            rules = plans[table.name].columns
            if not all(
                isinstance(rules[name], Blank) and not table.columns[name].required
                for name in reference.columns
            ):
                yield (
                    f'{ColumnRef(table.name, reference.columns[0])}: refers to table "{reference.table}", whose rows '
                    'are left out. Leave out these too, or "blank" the column if it may be NULL.'
                )


def _iter_column_batches(table: Table, column: str) -> Iterator[pl.Series]:
    """Lazily yield the values of `column`, or nothing if it is a path inside a column."""
    for batch in table.read_frames() if column in table.schema else ():
        yield batch[column]

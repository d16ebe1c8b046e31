"""Validate a plan against a source, before a run and for `veu scan --check`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from veu.actions.keep import Json, Keep
from veu.actions.remove import Blank, Drop
from veu.detect.classifiers import Detector
from veu.io import Table
from veu.masking.masker import build_path_schema, flatten_column
from veu.nested.field import MAP_KEY, MAP_VALUE, NOT_JSON, is_inside
from veu.plan import Plan, TablePlan
from veu.plan.reading import raise_problems, suggest_name
from veu.planning.binding import get_layouts, open_with_layouts, resolve_table_names
from veu.planning.constraints import complete_plans
from veu.planning.inference import infer_plan
from veu.planning.joined_rules import get_joined_groups, share_constraint_options
from veu.planning.personal_headers import find_source_names, resolve_positions
from veu.planning.profiling import SAMPLE_ROWS, profile_tables


def resolve_table_plans(plan: Plan, tables: Sequence[Table], *, masked: bool = False) -> dict[str, TablePlan]:
    """Return each table's plan, or raise `VeuError` listing all mismatches. `masked` tables lack dropped columns."""
    raise_problems("The plan", list(_find_mismatches(plan, tables, masked)))
    plans = {
        table.name: table_plan
        for table in tables
        if (table_plan := plan.get_table_plan(table.name, alone=len(tables) == 1))
    }
    plans = complete_plans(plans, tables)
    share_constraint_options(plans, get_joined_groups(plan, tables))
    return plans


def detect_schema_drift(location: str | Path, plan: Plan, detector: Detector | None = None) -> list[str]:
    """Return a message for each change in the source at `location` that `plan` does not cover."""
    with open_with_layouts(location, get_layouts(resolve_table_names(location, plan))) as source:
        profiles = profile_tables(source.tables, detector)
        names = find_source_names(source.tables, location, profiles=profiles, plan=plan)
        plan = resolve_positions(plan, source.tables)
        changes = list(_find_mismatches(plan, source.tables, masked=False))
        scan = infer_plan(profiles)
    for name, findings in scan.findings.items():
        table_plan = plan.get_table_plan(name, alone=len(scan.findings) == 1)
        for finding in findings if table_plan and table_plan.rows else ():
            assert table_plan
            rule, proposed = (
                table_plan.columns.get(finding.name),
                scan.plan.tables[name].columns[finding.name],
            )
            column_label = f'table "{name}", column "{finding.name}"'
            if rule is None:
                changes += _check_new_path(table_plan, finding.name, column_label)
            elif rule.preserves_values and not proposed.preserves_values:
                # A rule that names the column's kind shows that someone chose to keep it.
                is_known = finding.category in [kind.category for kind in rule.kinds]
                if not is_known or (finding.holds_personal_data and isinstance(rule, Keep)):
                    changes.append(
                        f"{column_label}: is kept, but now holds {finding.kinds[0].label} ({finding.evidence})."
                    )
    return list(dict.fromkeys(map(names.hide, changes)))


def _check_new_path(table_plan: TablePlan, path: str, column_label: str) -> list[str]:
    """Return a message for `path`, which has no rule, unless the rule of an ancestor covers it."""
    is_covered = any(
        is_inside(path, name) and not isinstance(rule, Json | Keep)
        for name, rule in table_plan.columns.items()
    )
    return [] if is_covered else [f"{column_label}: {_NO_RULE_MESSAGE}"]


_NO_RULE_MESSAGE = "the plan has no rule for it. Add one, or write a new plan with `veu scan --write-plan`."


def _find_mismatches(plan: Plan, tables: Sequence[Table], masked: bool) -> Iterator[str]:
    names = [table.name for table in tables]
    if len(names) > 1 or len(plan.tables) != 1:
        for name in [name for name in plan.tables if name not in names]:
            yield f'table "{name}": is in the plan but not in the source.{suggest_name(name, names)}'
    for table in tables:
        if not (table_plan := plan.get_table_plan(table.name, alone=len(tables) == 1)):
            yield f'table "{table.name}": {_NO_RULE_MESSAGE}'
        elif table_plan.rows:
            for column, problem in _find_column_mismatches(table_plan, table, masked):
                yield f'table "{table.name}", column "{column}": {problem}'
        elif table.constraints is None:
            yield f'table "{table.name}": only a database\'s table can be copied without its rows. Remove "rows".'


def _find_column_mismatches(table_plan: TablePlan, table: Table, masked: bool) -> Iterator[tuple[str, str]]:
    """Yield the name and the problem of each column in which `table_plan` and `table` disagree."""
    rules, path_schema, columns = (
        table_plan.columns,
        build_path_schema(table_plan.columns),
        table.schema.names(),
    )
    types = dict(table.schema)
    nested_columns = [
        name
        for name in columns
        if isinstance(rules.get(name), Json) or (name not in rules and types[name].is_nested())
    ]
    if nested_columns:
        sample = table.sample(SAMPLE_ROWS)
        types |= {
            field.name: field.values.dtype
            for name in nested_columns
            for field in flatten_column(sample[name], rules, path_schema)[0]
        }

    for name in types:
        if (
            name not in rules
            and name not in nested_columns
            and not name.endswith((MAP_KEY, MAP_VALUE, NOT_JSON))
        ):
            yield name, _NO_RULE_MESSAGE
    for name, rule in rules.items():
        is_path = any(is_inside(name, column) for column in nested_columns)
        if name not in types and not is_path and not (masked and isinstance(rule, Drop)):
            yield name, f"is in the plan but not in the source.{suggest_name(name, columns)}"
        elif name in types and not masked:
            if types[name].is_nested() and not isinstance(rule, Blank) and rule.name != "copy":
                yield (
                    name,
                    "holds structs or lists. Give each path inside it a rule, or drop, blank or copy it whole.",
                )
            else:
                yield from (
                    (name, f"{problem}.") for problem in rule.find_problems(types[name], [*types, *rules])
                )
    if not masked and all(isinstance(rules.get(name), Drop) for name in columns):
        yield columns[0], "every column is dropped, so there is nothing to write. Keep one."

"""Build the plan for `veu dp noise`, and account for the privacy cost of a plan's `noise` rules."""

import copy
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, Literal, cast

import polars as pl

from veu.actions.keep import Copy
from veu.actions.noise import Noise
from veu.auditing.roles import infer_roles
from veu.dp.privacy import format_privacy_cost
from veu.errors import VeuError
from veu.io import Layout, Source, Table, open_source
from veu.io.table import sample_evenly
from veu.plan import Plan, TablePlan
from veu.planning.inference import Scan, infer_plan
from veu.planning.noise import get_noise_rules
from veu.planning.personal_headers import find_source_names, validate_names
from veu.planning.profiling import open_and_profile_source, profile_table, profile_tables
lazy from veu.dp.budget import Budget, BudgetStatement
lazy from veu.dp.query import normalize_person_ids
lazy from veu.dp.sampler import GRID_STEPS, NoiseSampler
lazy from veu.pipeline.dp.layout import assign_layout, complete_layout
lazy from veu.pipeline.dp.reading import select_table, validate_columns


@dataclass(frozen=True)
class NoiseCost:
    """The privacy cost of adding noise to one column."""

    column: str
    rule: Noise
    person: tuple[str, ...]
    """The columns that identify a person: `rule.person`, or else those that a scan infers."""
    max_rows_per_person: int
    """The maximum row count of one person, or 1 if `person` is empty."""

    @property
    def per(self) -> Literal["person", "value"]:
        """The privacy unit that `epsilon` applies to."""
        return "person" if self.person else "value"

    @property
    def epsilon(self) -> float:
        """The rule's ε, composed over `max_rows_per_person` values."""
        if self.max_rows_per_person == 1 or not self.delta:
            return float(Decimal(repr(self.rule.epsilon)) * self.max_rows_per_person)
        sampler = NoiseSampler(self.rule.privacy, GRID_STEPS)
        return sampler.compute_epsilon(sampler.scale, self.max_rows_per_person)

    @property
    def delta(self) -> float:
        return self.rule.privacy.delta_used

    def __str__(self) -> str:
        person = (
            f"{format_privacy_cost(self.epsilon, self.delta)} for each person, "
            f"who has up to {self.max_rows_per_person:,} of them"
            if self.person
            else "more for a person with several rows"
        )
        return (
            f"{self.column}: {format_privacy_cost(self.rule.epsilon, self.delta)} for each value, "
            f"and {person}. That covers only "
            "this column's values, not which are missing or any other column. Repeated releases add up. "
            f'The decimal mark in text is "{self.rule.decimal or "."}".'
        )


def scan_for_noise(
    location: str | Path,
    table: str | None,
    column: str,
    rule: Noise,
    layout: Layout,
    *,
    mask_others: bool = True,
) -> Scan:
    """Return a scan whose plan applies `rule` to `column`, and masks the other columns or else copies them.

    Neither the layout nor another rule depends on the values of `column`. Raises `VeuError` if it is missing.
    """
    layout = complete_layout(location, table, layout)
    with _add_layout_advice(layout), open_source(location, assign_layout(table, layout)) as source:
        selected, table_count = select_table(source, table), len(source.tables)
        deque(selected.read_frames() if layout.delimiter else (), maxlen=0)  # Raises if `layout` is wrong.
    name, layouts = selected.name, {selected.name: layout}
    if table_count > 1:  # A scan corrects the other tables' layouts where a header proves to be a row.
        with open_and_profile_source(location) as (source, _):
            layouts = {other.name: other.layout for other in source.tables} | layouts
    with open_source(location, layouts) as source:
        selected = select_table(source, name)
        validate_columns(selected, [column])
        if mask_others:
            validate_names(find_source_names(source.tables, location), source.tables, source=source)
            tables = [
                _hide_columns(other, [column]) if other is selected else other for other in source.tables
            ]
            scan = infer_plan(profile_tables(tables))
        else:
            plans = {
                other.name: TablePlan(dict.fromkeys(other.schema, Copy()), other.layout)
                for other in source.tables
            }
            scan = Scan({}, Plan(plans))
    scan.plan.tables[name].columns[column] = rule
    for table_plan in scan.plan.tables.values():  # A second scan would read `column`.
        table_plan.proposed_when_empty = {}
    if findings := scan.findings.get(name):
        scan.findings[name] = [finding for finding in findings if finding.name != column]
    return scan


def complete_noise_layouts(location: str | Path, plan: Plan) -> dict[str, Layout]:
    """Return a complete layout, which no row affects, for each table of `plan` that has a `noise` rule."""
    profiled = {
        name
        for profile in plan.profiles.values()
        for name, rules in profile.tables.items()
        if get_noise_rules(TablePlan(dict(rules)))
    }
    return {
        name: complete_layout(location, name, table.layout)
        for name, table in plan.tables.items()
        if name in profiled or get_noise_rules(table)
    }


def compute_noise_costs(source: Source, plans: Mapping[str, TablePlan]) -> list[NoiseCost]:
    """Return the privacy cost of each `noise` rule in `plans`, for the tables whose rows are copied.

    Raise `VeuError` if a rule's `person` column is itself noised, or if either column is nested.
    """
    costs = []
    for table in source.tables:
        rules = get_noise_rules(plans[table.name]) if plans[table.name].rows else {}
        for column, rule in rules.items():
            if rule.person in rules:
                raise VeuError(
                    f'{table.name}: "person" names "{rule.person}", which is noised. Name another column.'
                )
            person = _find_person_columns(table, rule, rules)
            costs.append(
                NoiseCost(column, rule, person, _count_max_rows_per_person(table, column, rule, person))
            )
    return costs


def charge_budget(costs: list[NoiseCost], budget: Budget) -> BudgetStatement:
    """Charge the sum of `costs` to `budget` and return its statement.

    There is a single charge, so an insufficient budget raises `VeuError` with nothing spent.
    """
    release = "noise in " + ", ".join(cost.column for cost in costs)
    epsilon, delta = (
        float(sum(Decimal(repr(getattr(cost, name))) for cost in costs)) for name in ("epsilon", "delta")
    )
    return budget.spend(release, epsilon, delta, "change")


@contextmanager
def _add_layout_advice(layout: Layout) -> Iterator[None]:
    """Append the layout options to a delimited file's `VeuError`.

    Such errors advise editing a plan, which `veu dp noise` does not take.
    """
    try:
        yield
    except VeuError as error:
        if not layout.delimiter:
            raise
        raise VeuError(
            f"{error} In `veu dp`, the options are --encoding, --delimiter and --title-rows."
        ) from None


def _hide_columns(table: Table, columns: Collection[str]) -> Table:
    """Return a copy of `table` whose samples have zeros in `columns`, and otherwise do not depend on their values."""

    @cache
    def sample_rows(row_count: int) -> pl.DataFrame:
        rows = table.sample(row_count) if table.samples_by_index else _sample_by_index(table, row_count)
        return rows.with_columns(
            pl.zeros(rows.height, eager=True).cast(dtype if dtype.is_numeric() else pl.String).alias(name)
            for name, dtype in rows.schema.items()
            if name in columns
        )

    hidden = copy.copy(table)
    cast(Any, hidden).sample = sample_rows
    return hidden


def _sample_by_index(table: Table, row_count: int) -> pl.DataFrame:
    """Return `row_count` evenly spaced rows. A file's own sample seeks by byte offset, which every value affects."""
    total = sum(batch.height for batch in table.read_frames())
    indices = sample_evenly(pl.select(index=pl.int_range(total)), row_count)["index"]
    parts = []
    for batch in table.read_frames():
        parts.append(batch[indices.filter(indices.is_between(0, batch.height, "left"))])
        indices -= batch.height
    return pl.concat(parts, rechunk=True)


def _find_person_columns(table: Table, rule: Noise, noised_columns: Collection[str]) -> tuple[str, ...]:
    """Return `rule.person`, or else the columns that a scan infers to identify a person.

    Treating each row as a person would undercharge the budget for a person with many rows.
    """
    if rule.person:
        return (rule.person,)
    table = _hide_columns(table, noised_columns)
    rules = infer_plan([profile_table(table)]).plan.tables[table.name].columns
    person_columns = infer_roles(
        {name: rules[name] for name in rules if name not in noised_columns}, table
    ).person
    return tuple(name for name in person_columns if name in table.schema)


def _count_max_rows_per_person(table: Table, column: str, rule: Noise, person: tuple[str, ...]) -> int:
    """Return the maximum row count of one person, at least 1. Raise `VeuError` if a column of `rule` is nested.

    All rows are read even if `person` is empty, so a malformed file fails before the budget is charged.
    """
    if column not in table.schema or (rule.person and rule.person not in table.schema):
        raise VeuError(
            f'{table.name}: "{column}" is inside another column, where noise cannot be accounted for.'
        )
    person_ids = [pl.Series(dtype=pl.String)]
    for batch in table.read_frames():
        if person:
            parts = pl.DataFrame({name: normalize_person_ids(batch[name]) for name in person})
            batch_ids = parts.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_series()
            person_ids.append(batch_ids.filter(batch_ids != ""))
    return int(pl.concat(person_ids).unique_counts().to_numpy().max(initial=1))

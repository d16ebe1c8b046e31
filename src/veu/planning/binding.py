"""Open a source for a plan, and adapt the plan to that source: its positions, and its rules for empty columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from veu.detect.classifiers import Detector
from veu.io import Layout, Source, Table, open_source
from veu.plan import Plan
from veu.planning.empty_columns import reclassify_filled_columns
from veu.planning.inference import Scan, infer_plan
from veu.planning.personal_headers import (
    find_source_names,
    hide_scan,
    rename_in_plan,
    resolve_positions,
    validate_names,
)
from veu.planning.positions import POSITION, PersonalNames, hide_names_in_errors, list_positions
from veu.planning.profiling import open_and_profile_source, profile_table


@dataclass(frozen=True)
class BoundPlan:
    """A plan that uses the real names of a source."""

    plan: Plan
    names: PersonalNames
    """The personal names that the plan has not accepted."""
    messages: Sequence[str] = ()
    """One for each rule that was reclassified."""


def scan_source(location: str | Path, detector: Detector | None = None, *, keep_names: bool = False) -> Scan:
    """Classify the columns of the source at `location`. Give personal names by position, unless `keep_names`."""
    with open_and_profile_source(location, detector) as (source, profiles):
        scan = infer_plan(profiles, source.skipped)
        return (
            scan
            if keep_names
            else hide_scan(scan, find_source_names(source.tables, location, profiles=profiles))
        )


def scan_table(table: Table, detector: Detector | None = None, *, keep_names: bool = False) -> Scan:
    """Classify the columns of `table`. Give personal headers by position, unless `keep_names`."""
    with hide_names_in_errors([table]):
        scan = infer_plan(profiles := [profile_table(table, detector)])
    return scan if keep_names else hide_scan(scan, find_source_names([table], profiles=profiles))


def bind_plan(
    plan: Plan, tables: Sequence[Table], location: str | Path | None = None, *, masked: bool = False
) -> BoundPlan:
    """Adapt `plan` to `tables`, which are at `location`, and are `masked` for unmasking."""
    names = find_source_names(tables, location, plan=plan)
    plan, messages = reclassify_filled_columns(resolve_positions(plan, tables), tables, masked=masked)
    return BoundPlan(plan, names, messages)


def prepare_table_plan(table: Table, plan: Plan | None) -> Plan:
    """Return `plan` adapted to `table`, or else an inferred one. Raise `VeuError` if a copied header is personal."""
    bound = bind_plan(plan, [table]) if plan else _infer_bound_plan(table)
    table_plan = bound.plan.get_table_plan(table.name, alone=True)
    validate_names(bound.names, [table], {table.name: table_plan} if table_plan else None)
    return bound.plan


def _infer_bound_plan(table: Table) -> BoundPlan:
    with hide_names_in_errors([table]):
        profiles = [profile_table(table)]
    return BoundPlan(infer_plan(profiles).plan, find_source_names([table], profiles=profiles))


def resolve_table_names(location: str | Path, plan: Plan) -> Plan:
    """Return `plan` with the table names of the source at `location` in place of their positions."""
    if len(plan.tables) == 1 or not any(map(POSITION.fullmatch, plan.tables)):
        return plan
    with hide_names_in_errors([], location), open_source(location, get_layouts(plan)) as source:
        names = {list_positions(source.tables)[table.name]: table.name for table in source.tables}
    return rename_in_plan(plan, lambda text: names.get(text, text))


def get_layouts(plan: Plan) -> dict[str, Layout]:
    return {name: table.layout for name, table in plan.tables.items()}


@contextmanager
def open_with_layouts(location: str | Path, layouts: dict[str, Layout]) -> Iterator[Source]:
    """Yield the open source at `location`. An error raised in the block gives personal names by position."""
    tables: list[Table] = []
    with hide_names_in_errors(tables, location), open_source(location, layouts) as source:
        tables += source.tables
        yield source

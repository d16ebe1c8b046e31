"""`veu mask --k`: select each table's quasi-identifiers and fit its equivalence classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from veu.actions import Action
from veu.actions.rekey import Rekey
from veu.actions.remove import Blank
from veu.actions.replace import Replace
from veu.anonymity.recoding import TableAnonymizer
from veu.auditing.class_counts import EquivalenceClassCounter
from veu.auditing.parts import get_preserved_part
from veu.auditing.roles import ColumnRoles
from veu.errors import VeuError
from veu.io import Layout, Table, open_source
from veu.io.as_text import convert_columns_to_text
from veu.io.databases.metadata import TableMetadata
from veu.io.parallel import map_in_parallel
from veu.masking import Masker
from veu.nested.field import ITEM, MAP_VALUE
from veu.plan import Anonymity, Plan
from veu.plan.reading import suggest_name
from veu.planning.foreign_keys import collect_metadata
from veu.planning.profiling import SAMPLE_ROWS
from veu.planning.roles import resolve_roles
from veu.planning.validation import resolve_table_plans

type Hierarchies = Mapping[str, pl.DataFrame]


def read_hierarchy(path: str | Path) -> pl.DataFrame:
    """Read a generalization hierarchy as text. A header is read as one more value, which is harmless."""
    with open_source(path, {"": Layout(header=False, title_rows=0)}) as source:
        rows = convert_columns_to_text(pl.concat(source.tables[0].read_frames()))
    rows = rows.select(column for column in rows if (column.str.strip_chars() != "").any())
    if rows.width < 2:
        raise VeuError(f"{path}: a hierarchy needs a column of values, then at least one of wider groups.")
    return rows


def rekey_resident_numbers(plan: Plan) -> Plan:
    """Rekey Korean resident numbers, whose surrogates keep birth year and sex and cannot be generalized."""
    return plan.with_rules(
        {
            name: {
                column: Rekey(kind=rule.kind)
                for column, rule in table.columns.items()
                if isinstance(rule, Replace) and get_preserved_part(rule) == "year_and_sex"
            }
            for name, table in plan.tables.items()
        }
    )


def suppress_ungeneralizable_columns(plan: Plan, tables: Sequence[Table], anonymity: Anonymity) -> Plan:
    """Blank quasi-identifiers inside lists and maps, and in tables under k people if a larger one exists."""
    plans = {name: table for name, table in resolve_table_plans(plan, tables).items() if table.rows}
    roles = _resolve_quasi_roles(tables, {name: table.columns for name, table in plans.items()}, anonymity)
    tables = [table for table in tables if table.name in roles]
    small = {
        table.name for table in tables if _has_fewer_than_k_people(table, roles[table.name], anonymity.k)
    }
    small = small if len(small) < len(tables) else set()
    metadata = collect_metadata(tables)
    blanked = {}
    for name, table_roles in roles.items():
        can_be_emptied = name in small and not (
            name in metadata
            and any(_is_value_required(column, metadata[name]) for column in table_roles.quasi)
        )
        plan_table_name = (
            name if name in plan.tables else next(iter(plan.tables))
        )  # A lone table may be renamed.
        blanked[plan_table_name] = {
            column: Blank(kind=table_roles.rules[column].kind)
            for column in table_roles.quasi
            if can_be_emptied or ITEM in column or MAP_VALUE in column
        }
    return plan.with_rules(blanked)


def _has_fewer_than_k_people(table: Table, roles: ColumnRoles, k: int) -> bool:
    """Return whether `table` is non-empty and has fewer than `k` people."""
    sample, class_counter = table.sample(SAMPLE_ROWS), EquivalenceClassCounter(roles)
    class_counter.add_batch(sample)
    risk = class_counter.compute_risk()
    return risk is not None and 0 < risk.people < k and sample.height < SAMPLE_ROWS


def _is_value_required(name: str, table: TableMetadata) -> bool:
    """Return whether the constraints of column `name` reject both NULL and a constant."""
    column = table.columns.get(name)
    return column is not None and column.required and (column.checked or name in table.unique)


def _resolve_quasi_roles(
    tables: Sequence[Table], rules: Mapping[str, Mapping[str, Action]], anonymity: Anonymity
) -> dict[str, ColumnRoles]:
    """Return the roles of the tables that have quasi-identifiers, excluding blanked columns."""
    roles = resolve_roles(
        tables, rules, quasi=anonymity.quasi, sensitive=anonymity.sensitive, person=anonymity.person
    )
    unblanked = {
        name: {
            column: part
            for column, part in table_roles.quasi.items()
            if not isinstance(table_roles.rules[column], Blank)
        }
        for name, table_roles in roles.items()
    }
    return {name: replace(roles[name], quasi=quasi) for name, quasi in unblanked.items() if quasi}


def fit_table_anonymizers(
    tables: Sequence[Table],
    maskers: Mapping[str, Masker],
    anonymity: Anonymity,
    hierarchies: Hierarchies,
    *,
    typed: bool,
    advance: Callable[[int], None] = lambda row_count: None,
) -> dict[str, TableAnonymizer]:
    """Fit an anonymizer for each table with quasi-identifiers. `advance` receives the rows read so far."""
    roles = _resolve_quasi_roles(tables, {name: masker.rules for name, masker in maskers.items()}, anonymity)
    _validate_options(roles, anonymity, hierarchies)
    tables = [table for table in tables if table.name in roles]
    if typed:
        _validate_unique_keys(tables, roles)
    anonymizers = {
        table.name: TableAnonymizer(table, roles[table.name], anonymity, typed=typed) for table in tables
    }
    rows_read = 0

    def fit_table(table: Table) -> None:
        anonymizer, masker = anonymizers[table.name], maskers[table.name]
        batches: list[pl.DataFrame] = []

        def append_batch(rows: pl.DataFrame) -> None:
            nonlocal rows_read
            batches.append(rows)
            advance(rows_read := rows_read + rows.height)

        map_in_parallel(
            table.read_frames(),
            lambda batch: anonymizer.extract_columns(batch, masker.mask(batch)),
            append_batch,
        )
        anonymizer.fit_groups(batches, hierarchies)

    for table in tables:
        fit_table(table)
    return anonymizers


def _validate_options(
    roles: Mapping[str, ColumnRoles], anonymity: Anonymity, hierarchies: Hierarchies
) -> None:
    """Raise `VeuError` if `anonymity` or one of `hierarchies` has no column to apply to."""
    if not roles:
        raise VeuError(
            "No quasi-identifier was found, so there is nothing to generalize. Name the columns that others could know "
            "of a person, as in --quasi age,city."
        )
    if anonymity.l > 1 and not any(table_roles.sensitive for table_roles in roles.values()):
        raise VeuError(
            "--l needs a sensitive column, and none was found. Name one, as in --sensitive diagnosis."
        )
    known = {
        name for table in roles for column in roles[table].quasi for name in (column, f"{table}.{column}")
    }
    for name in (name for name in hierarchies if name not in known):
        raise VeuError(
            f'"{name}" has a hierarchy but is not a quasi-identifier.'
            + (suggest_name(name, known) or " Name it in --quasi.")
        )


def _validate_unique_keys(tables: Sequence[Table], roles: Mapping[str, ColumnRoles]) -> None:
    """Raise `VeuError` if a quasi-identifier is part of a unique key."""
    for name, metadata in collect_metadata(tables).items():
        for column in metadata.unique.intersection(roles[name].quasi):
            raise VeuError(
                f'{name}, column "{column}": is part of a unique key, so people cannot share its value. Leave it out '
                "of --quasi, or write the copy to a directory."
            )

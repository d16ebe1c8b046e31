"""A compiled plan as a transform for each table, and what one run of those transforms measures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from veu.auditing.class_counts import EquivalenceClassCounter
from veu.auditing.records import RiskMetrics
from veu.auditing.roles import ColumnRoles, infer_roles
from veu.io import Table, TableTransform
from veu.masking.masker import RedactionCounts
from veu.pipeline.titles import redact_titles
from veu.planning.compiled_plan import CompiledPlan
from veu.planning.noise import get_noise_rules
lazy from veu.anonymity.recoding import TableAnonymizer
lazy from veu.pipeline.dp.sqlite import cast_for_noise, get_declared_dtype, is_sqlite
lazy from veu.planning.anonymity import fit_table_anonymizers


@dataclass(frozen=True)
class TableResult:
    """What masking did to one table."""

    counts: RedactionCounts
    anonymizer: TableAnonymizer | None
    """None unless the table was made k-anonymous."""
    roles: ColumnRoles
    """The columns that can single a person out, which may be more than the user named."""
    risk: RiskMetrics | None
    """None without quasi-identifiers or rows."""


def fit_anonymizers(
    compiled: CompiledPlan,
    tables: Sequence[Table],
    *,
    typed: bool = False,
    advance: Callable[[int], None] = lambda row_count: None,
) -> dict[str, TableAnonymizer]:
    """Fit the k-anonymous groups of `tables`, if requested. A `typed` copy cannot hold ranges."""
    if not (anonymity := compiled.options.anonymity):
        return {}
    return fit_table_anonymizers(
        tables, compiled.maskers, anonymity, compiled.options.hierarchies, typed=typed, advance=advance
    )


def create_transform(
    compiled: CompiledPlan,
    table: Table,
    anonymizer: TableAnonymizer | None,
    counts: RedactionCounts | None = None,
    class_counter: EquivalenceClassCounter | None = None,
) -> TableTransform:
    """Return the transform that masks and generalizes `table`, and adds to `counts` and `class_counter` if given."""
    masker, noise_rules = compiled.maskers[table.name], get_noise_rules(compiled.tables[table.name])
    dtypes = {
        column: get_declared_dtype(table, column)
        for column in noise_rules
        if is_sqlite(table) and column in table.schema
    }

    def transform_batch(batch: pl.DataFrame) -> pl.DataFrame:
        for column, dtype in dtypes.items():
            batch = batch.with_columns(cast_for_noise(batch[column], noise_rules[column], dtype))
        if not anonymizer:
            return masker.mask(batch, class_counter.add_batch if class_counter else None, counts)
        masked = anonymizer.generalize_batch(batch, masker.mask(batch, counts=counts))
        if class_counter:
            class_counter.add_batch(masked)
        return masked

    return TableTransform(
        transform_batch,
        partial(
            redact_titles,
            redact_text=partial(masker.redact_metadata_text, counts=counts),
            config=masker.config,
        ),
        compiled.get_shuffle_key(table.name),
        anonymizer.verify_anonymity if anonymizer else lambda: None,
        frozenset(noise_rules),
    )


def create_measured_transform(
    compiled: CompiledPlan, table: Table, anonymizer: TableAnonymizer | None
) -> tuple[TableTransform, Callable[[], TableResult]]:
    """Return the transform of `table` for one run, and a function that returns its result after the run."""
    roles = infer_roles(compiled.maskers[table.name].rules, table)
    if anonymizer:
        roles = replace(anonymizer.roles, quasi={**roles.quasi, **anonymizer.roles.quasi})
    counts, class_counter = RedactionCounts(), EquivalenceClassCounter(roles)

    def get_result() -> TableResult:
        risk = class_counter.compute_risk()
        return TableResult(counts, anonymizer, roles, risk if risk and risk.people else None)

    return create_transform(compiled, table, anonymizer, counts, class_counter), get_result

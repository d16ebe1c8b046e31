"""Estimate a plan's remaining risk and the information loss of k-anonymity, without writing a copy."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from veu.auditing.class_counts import EquivalenceClassCounter
from veu.auditing.fields import FieldExtractor
from veu.auditing.records import RiskMetrics
from veu.auditing.roles import infer_roles
from veu.crypto.key import Key
from veu.io import Progress, Table, open_source
from veu.masking import Masker
from veu.nested.field import is_inside
from veu.plan import Anonymity, Plan
from veu.planning.anonymity import fit_table_anonymizers
from veu.planning.binding import get_layouts
from veu.planning.compiled_plan import MaskOptions, compile_plan
from veu.web.plan_editor import PREVIEW_ROW_COUNT, PreviewPair, build_preview_pairs


@dataclass(frozen=True)
class RiskEstimate:
    quasi: list[str]
    risk: RiskMetrics | None
    """The risk before generalization. None without quasi-identifiers."""
    loss: float | None = None
    """The mean information loss of the quasi-identifiers, if k generalizes any."""
    examples: dict[str, list[PreviewPair]] = field(default_factory=dict)
    """Previews of the columns that k changes."""


def estimate_risk(
    location: str | Path,
    plan: Plan,
    key: Key,
    name: str,
    anonymity: Anonymity,
    typed: bool,
    progress: Progress,
) -> RiskEstimate:
    """Return the estimate for the table `name`, from all its rows.

    `typed` is true if the output is a database. `progress` receives the row count, and 0 as the fraction.
    """
    with open_source(location, get_layouts(plan)) as source:
        table = next(table for table in source.tables if table.name == name)
        quasi, risk = _measure_risk(
            table, Masker(name, plan.tables[name].columns, plan.create_surrogate_config(key)), progress
        )
        if not (anonymity and risk and risk.people):
            return RiskEstimate(quasi, risk)
        masker = compile_plan(plan, source.tables, key, MaskOptions(anonymity=anonymity)).maskers[name]
        changed = [
            column for column, rule in masker.rules.items() if rule != plan.tables[name].columns[column]
        ]
        first_rows = next(table.read_frames()).head(PREVIEW_ROW_COUNT)
        copy, loss = masker.mask(first_rows), 0.0
        if infer_roles(masker.rules, table).quasi:
            recoding = fit_table_anonymizers(
                [table],
                {name: masker},
                anonymity,
                {},
                typed=typed,
                advance=lambda row_count: progress(row_count, 0),
            )[name]
            copy, loss = (
                recoding.generalize_batch(first_rows, copy),
                fmean(column.loss for column in recoding.columns.values()),
            )
            changed += recoding.columns
    before, after = (
        FieldExtractor(masker.rules).extract_row_values(rows, changed) for rows in (first_rows, copy)
    )
    return RiskEstimate(
        quasi, risk, loss, {column: build_preview_pairs(before[column], after[column]) for column in changed}
    )


def _measure_risk(table: Table, masker: Masker, progress: Progress) -> tuple[list[str], RiskMetrics | None]:
    """Return the quasi-identifiers of `table` and its risk. Only the columns that affect the risk are masked."""
    roles = infer_roles(masker.rules, table, sensitive=())
    paths = [*roles.quasi, *roles.person]
    paths += filter(None, [getattr(masker.rules[path], "person", None) for path in paths])
    columns = [name for name in table.schema if any(path == name or is_inside(path, name) for path in paths)]
    counter, row_count = EquivalenceClassCounter(roles), 0
    for batch in table.read_frames() if roles.quasi else ():
        progress(row_count := row_count + batch.height, 0)
        masker.mask(batch.select(columns), counter.add_batch)
    return list(roles.quasi), counter.compute_risk()

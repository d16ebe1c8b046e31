"""Build each column's report entry from the scan's finding, the plan's rule and the audit's result."""

from collections.abc import Iterator, Sequence

import polars as pl

from veu.actions import Action
from veu.auditing.records import TableAudit
from veu.detect.finding import Finding
from veu.i18n import Message
from veu.kinds import Category
from veu.kinds.non_identifying import OTHER
from veu.kinds.surrogates import is_blank
from veu.pipeline.mask import MaskResult
from veu.planning.audiences import is_row_key
from veu.planning.profiling import TableProfile
from veu.report.records import ColumnReport
from veu.text.typed import as_text, is_text

# A constant may be a real value, and bounds may have been derived from the data.
_REPORTABLE_OPTIONS = ("band", "date", "prefix", "first", "last", "days")


def build_column_reports(
    profile: TableProfile, findings: Sequence[Finding], audit: TableAudit, result: MaskResult | None
) -> tuple[ColumnReport, ...]:
    """Return a report entry for each of `findings`. `result` is None for a standalone audit."""
    masker = result.compiled.maskers.get(audit.original) if result else None
    table_result = result.tables.get(audit.original) if result else None
    anonymizer = table_result.anonymizer if table_result else None
    losses = (
        {name: column.loss for name, column in anonymizer.columns.items() if column.loss}
        if anonymizer
        else {}
    )
    states = {utility.column: utility.state for utility in audit.utility.columns} if audit.utility else {}
    declared = {item.column for item in audit.unverified if item.reason == "declared"}

    def build_column_report(finding: Finding) -> ColumnReport:
        name, kinds, reason = finding.name, finding.kinds, finding.reason
        rule, state = masker.rules.get(name) if masker else None, states.get(name)
        if rule and rule.kind != "other" and rule.kinds != kinds:
            kinds, reason = rule.kinds, Message("evidence.from_plan")
        if name in declared and kinds != (OTHER,):
            kinds, reason = (OTHER,), Message("evidence.from_plan")
        generalized = bool(rule and rule.preserves_values and name in losses)
        kept = rule.preserves_values and not generalized if rule else state and state in ("same", "changed")
        return ColumnReport(
            name,
            tuple(kind.name for kind in kinds),
            kinds[0].category.value,
            reason,
            bool(finding.doubtful) and reason is finding.reason,
            "generalize" if generalized else rule.name if rule else None,
            _get_reportable_options(rule),
            kept,
            rule.output_type in ("original", "approximation") or name in losses
            if rule
            else state == "generalised" or kept,
            table_result.counts.redacted_cells[name] if table_result else 0,
            losses.get(name),
            kept is not False
            and kinds[0].category == Category.OTHER
            and _is_key_column(name, profile.columns[name]),
            corrected=kinds != finding.kinds,
        )

    return tuple(map(build_column_report, findings))


def iterate_private_values(profiles: Sequence[TableProfile]) -> Iterator[pl.Series]:
    """Yield the samples of the columns that contain personal or sensitive text."""
    for profile in profiles:
        for finding in profile.findings:
            is_private = finding.kinds[0].is_personal or finding.category == Category.SENSITIVE
            if is_private and is_text((values := profile.columns[finding.name]).dtype):
                yield values


def _get_reportable_options(rule: Action | None) -> dict[str, str | float]:
    return {name: value for name in _REPORTABLE_OPTIONS if (value := getattr(rule, name, None)) is not None}


def _is_key_column(name: str, values: pl.Series) -> bool:
    if not (is_text(values.dtype) or values.dtype.is_integer()):
        return False
    text = as_text(values).drop_nulls()
    return is_row_key(name, text.filter(~is_blank(text)))

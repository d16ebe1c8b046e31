"""Classify each column of a table from a sample of its values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import polars as pl

from veu.detect.classifiers import Detector
from veu.detect.codes import match_codes
from veu.detect.column import ColumnAssessment, add_embedded_pii_evidence
from veu.detect.context import apply_context_rules
from veu.detect.data_headers import apply_subheaders, find_personal_labels, is_data_row
from veu.detect.dates import DateOrder
from veu.detect.embedded_pii import find_personal_samples, is_whole_identifier
from veu.detect.evidence import (
    ACCEPT_THRESHOLD,
    CONFIDENT_THRESHOLD,
    SCORE_AMBIGUOUS,
    SCORE_FORMAT_MATCH,
    SCORE_PARTIAL_HEADER,
    compute_confidence,
)
from veu.detect.finding import Finding
from veu.detect.groups import assign_name_groups
from veu.detect.headers import ParsedHeader
from veu.detect.language import infer_date_order, score_locale
from veu.detect.migrations import is_migration_history
from veu.detect.outliers import find_outlier_values
from veu.detect.postcodes import reclassify_zips_as_ceps
from veu.detect.sample import ColumnSample, ValueType, sample_evenly
from veu.detect.words import score_text_samples
from veu.i18n import Message
from veu.kinds import Category, Kind
from veu.kinds.non_identifying import OTHER
from veu.text.dates import DateConvention

__all__ = ["classify_table", "classify_tables", "find_personal_labels", "is_data_row", "score_locale"]

_NUMERIC = (ValueType.INTEGER, ValueType.DECIMAL, ValueType.DATE)
_BLANKED = (Category.FREE_TEXT, Category.BINARY)
_MAX_TEXT_CELLS = 400
"""The number of free-text cells that are searched for names and identifiers."""


def classify_table(
    columns: Mapping[str, pl.Series], table: str = "", detector: Detector | None = None
) -> list[Finding]:
    """Return a `Finding` for each of `columns`, the sample of `table`, in the same order."""
    return classify_tables([(table, columns)], detector)[0]


def classify_tables(
    tables: Sequence[tuple[str, Mapping[str, pl.Series]]], detector: Detector | None = None
) -> list[list[Finding]]:
    """Return the findings for each of the named `tables`.

    Their values are tested in one batch, because the cost per call exceeds the cost per value.
    """
    prepared = [_prepare_columns(*table) for table in tables]
    samples = [sample for table in prepared for _, _, sample, _ in table]
    results = zip(match_codes(samples), score_text_samples(samples, detector), strict=True)
    columns_by_table = [
        [ColumnAssessment(*column[:3], *next(results)) for column in table] for table in prepared
    ]
    add_embedded_pii_evidence(list(chain(*columns_by_table)))
    for columns in columns_by_table:
        apply_context_rules(columns)
    for (table, _), columns in zip(tables, columns_by_table, strict=True):
        if is_migration_history(table, (column.name for column in columns)):
            for column in columns:
                column.override_kind(OTHER, Message("evidence.nothing_personal"))
    text_columns = [column for column in chain(*columns_by_table) if column.kind.category in _BLANKED]
    texts = [sample_evenly(list(column.sample.counts), _MAX_TEXT_CELLS) for column in text_columns]
    for column, is_personal in zip(text_columns, find_personal_samples(texts), strict=True):
        column.has_embedded_pii |= is_personal
    return [
        _build_findings(columns, [column[3] for column in table])
        for columns, table in zip(columns_by_table, prepared, strict=True)
    ]


def _prepare_columns(
    table: str, columns: Mapping[str, pl.Series]
) -> list[tuple[str, ParsedHeader, ColumnSample, list[str]]]:
    """Return each column's name, header, sample without outliers, and outliers."""
    samples = [ColumnSample(cells) for cells in columns.values()]
    headers = apply_subheaders([ParsedHeader(name, table) for name in columns], samples)
    prepared = []
    for name, header, sample in zip(columns, headers, samples, strict=True):
        outliers = [] if header.get_best_score() >= SCORE_AMBIGUOUS else find_outlier_values(sample)
        prepared.append(
            (
                name,
                header,
                ColumnSample(sample.cells.replace(outliers, None)) if outliers else sample,
                outliers,
            )
        )
    return prepared


def _build_findings(columns: list[ColumnAssessment], outliers: list[list[str]]) -> list[Finding]:
    order = _infer_default_order(columns)
    findings = [
        replace(
            _flag_outliers(_build_finding(column, order, group), values),
            numeric=column.sample.value_type in _NUMERIC,
        )
        for column, group, values in zip(columns, assign_name_groups(columns), outliers, strict=True)
    ]
    return reclassify_zips_as_ceps(columns, findings)


def _flag_outliers(finding: Finding, outliers: list[str]) -> Finding:
    """Return `finding`, marked as low confidence if `outliers` look personal and redaction may miss them."""
    if not outliers or finding.kinds[0].is_personal:
        return finding
    unrecognized = [
        value
        for value, is_recognized in zip(outliers, is_whole_identifier(outliers), strict=True)
        if not is_recognized
    ]
    count = int(find_personal_labels(pl.Series(unrecognized, dtype=pl.String)).sum()) if unrecognized else 0
    if not count:
        return finding
    if count == 1:
        reason = Message("evidence.one_outlier", why=finding.reason)
    else:
        reason = Message("evidence.outlier_count", why=finding.reason, count=count)
    return replace(finding, reason=reason, doubtful=True, holds_personal_data=True)


def _build_finding(column: ColumnAssessment, default_order: DateOrder, group: str) -> Finding:
    """Return the `Finding` for `column`. `default_order` applies to ambiguous dates."""
    kind, sample, scores = column.kind, column.sample, column.scores
    dates = sample.dates.to_convention(default_order) if sample.dates else DateConvention(default_order)
    if kind is OTHER:
        best_personal_score = max(
            (score for kind, score in scores.by_kind.items() if kind.is_personal), default=0
        )
        reason = (
            Message("evidence.no_values_or_header")
            if not sample.non_blank_count
            else Message("evidence.nothing_personal")
        )
        return Finding(
            column.name,
            (OTHER,),
            compute_confidence(2 * ACCEPT_THRESHOLD - 0.5 - best_personal_score),
            reason,
            dates=dates,
        )

    return Finding(
        column.name,
        column.mixture or (_find_mixed_kinds(column) if kind.is_personal else (kind,)),
        compute_confidence(scores.by_kind[kind]),
        scores.describe_evidence(kind),
        doubtful=scores.by_kind[kind] < CONFIDENT_THRESHOLD
        and (kind.is_personal or kind.category in _BLANKED),
        holds_personal_data=column.has_embedded_pii,
        dates=dates,
        group=group,
    )


def _find_mixed_kinds(column: ColumnAssessment) -> tuple[Kind, ...]:
    """Return the best kind and any kinds that match the remaining values, most frequent first."""
    codes, best = column.codes, column.kind
    if best.parts or not best.pattern:
        return (best,)
    explained = codes.get_match_mask(best)
    counts = {best: int(explained.sum())}
    while candidates := [
        evidence
        for evidence in codes.find_strong_evidence(~explained)
        if evidence.kind not in counts and evidence.kind.pattern
    ]:
        evidence = max(candidates, key=lambda evidence: evidence.score)
        # One valid value suffices among other valid values, but not among malformed ones.
        if evidence.score < (SCORE_FORMAT_MATCH if explained.any() else ACCEPT_THRESHOLD):
            break
        new = codes.get_match_mask(evidence.kind) & ~explained
        counts[evidence.kind], explained = int(new.sum()), explained | new
    # `cpf_cnpj` holds both, even if the sample shows only one.
    for from_header in column.header.evidence:
        if (
            from_header.score >= SCORE_PARTIAL_HEADER
            and from_header.kind.pattern
            and from_header.kind.category is not best.category
        ):
            counts.setdefault(from_header.kind, 0)
    return tuple(sorted(counts, key=lambda kind: -counts[kind]))


def _infer_default_order(columns: Sequence[ColumnAssessment]) -> DateOrder:
    """Return the order for ambiguous dates: that of the table's other dates, or else of its language."""
    dates = [column.sample.dates for column in columns if column.sample.dates]
    observed = {item.orders[0] for item in dates if len(item.orders) == 1 and not item.packed} - {"ymd"}
    if len(observed) == 1:
        return observed.pop()
    words = [
        value
        for item in columns
        if item.sample.value_type is ValueType.WORDS
        for value in item.sample.subsample[:10]
    ]
    return infer_date_order([column.name for column in columns] + sample_evenly(words, 100))

"""Propose corresponding columns and read linked records, for a user who holds both tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import polars as pl

from veu.detect.finding import Finding
from veu.kinds.generic.name import FAMILY_NAME, FULL_NAME, GIVEN_NAME
from veu.kinds.non_identifying import OTHER
from veu.linkage.proposal import is_identifying
from veu.pipeline.link.tables import Data, open_link_input
from veu.planning.profiling import TableProfile
from veu.text.normalization import to_canonical_key
from veu.text.typed import as_text


@dataclass(frozen=True)
class LinkColumns:
    """The scan's findings for one table's top-level columns."""

    findings: dict[str, Finding]
    id: str | None
    """The most likely record id column: unique in the sample, and preferably not identifying."""

    @staticmethod
    def from_profile(profile: TableProfile) -> LinkColumns:
        findings = {
            finding.name: finding for finding in profile.findings if finding.name in profile.table.schema
        }
        non_blank = {name: as_text(profile.columns[name]).replace("", None).drop_nulls() for name in findings}
        max_count = max(map(len, non_blank.values()), default=0)
        ids = [name for name, values in non_blank.items() if values.n_unique() == max_count]
        return LinkColumns(findings, min(ids, key=lambda name: is_identifying(findings[name]), default=None))


def pair_columns(a: LinkColumns, b: LinkColumns) -> dict[str, list[str]]:
    """Return the columns of `b` that correspond to each identifying column of `a`.

    Columns correspond by name or kind. A full name may correspond to a given name and a family name.
    """
    identifying = [finding for finding in a.findings.values() if is_identifying(finding)]
    unpaired = dict(b.findings)
    names = [*a.findings, *b.findings]
    canonical = dict(zip(names, to_canonical_key(pl.Series(names, dtype=pl.String)), strict=True))
    similarities = {
        (column_a.name, column_b.name): SequenceMatcher(
            None, canonical[column_a.name], canonical[column_b.name]
        ).ratio()
        for column_a in identifying
        for column_b in unpaired.values()
        if canonical[column_a.name] == canonical[column_b.name]
        or column_a.kinds == column_b.kinds != (OTHER,)
    }
    paired: dict[str, list[str]] = {}
    for column_a, column_b in sorted(similarities, key=lambda pair: -similarities[pair]):
        if column_a not in paired and column_b in unpaired:
            paired[column_a] = [unpaired.pop(column_b).name]
    for finding in identifying:
        if finding.name not in paired and finding.kinds == (FULL_NAME,):
            paired[finding.name] = [
                unpaired.pop(name).name for name in _find_name_parts(list(unpaired.values()))
            ]
    return {finding.name: paired[finding.name] for finding in identifying if paired.get(finding.name)}


def _find_name_parts(findings: list[Finding]) -> list[str]:
    """Return the first given-name and family-name columns of the same group, or an empty list."""
    given, family = (
        [finding for finding in findings if finding.kinds == (kind,)] for kind in (GIVEN_NAME, FAMILY_NAME)
    )
    return next(
        ([first.name, second.name] for first in given for second in family if first.group == second.group), []
    )


def read_records(
    data: Data, ids: Sequence[str], *, id: str, columns: Mapping[str, Sequence[str]], table: str | None
) -> dict[str, list[str]]:
    """Return, by id, the text of each field in `columns` for the records of `data` whose `id` is in `ids`."""
    values_by_id = {}
    with open_link_input(data, table, expected_column=id) as source:
        for batch in source.read_batches():
            rows = batch.filter(as_text(batch[id]).is_in(list(ids)))
            text = {
                column.name: as_text(column).fill_null("") for column in rows if not column.dtype.is_nested()
            }
            for row in pl.DataFrame(text).iter_rows(named=True):
                values_by_id[row[id]] = [" ".join(row[part] for part in parts) for parts in columns.values()]
    return values_by_id

"""Compute full risk metrics: each quasi-identifier's contribution, l-diversity and t-closeness."""

import numpy as np
import polars as pl

from veu.arrays import Floats, Hashes, Indices
from veu.auditing.class_counts import (
    compute_risk_from_hashes,
    concat_if_repeated,
    hash_column,
    hash_person_ids,
    hash_quasi_identifiers,
)
from veu.auditing.fields import FieldExtractor
from veu.auditing.parts import normalize_case
from veu.auditing.records import DiversityMetrics, RiskContribution, RiskMetrics, TableAudit
from veu.auditing.roles import ColumnRoles
from veu.kinds.surrogates import is_blank
from veu.text.columns import factorize_values
from veu.text.numbers import parse_numbers
from veu.text.ragged import compute_offsets
from veu.text.typed import as_text


class RiskAccumulator:
    """Stores eight bytes per row for each column that has a role. `add_batch` is thread-safe."""

    def __init__(self, roles: ColumnRoles) -> None:
        self.roles = roles
        self._fields = FieldExtractor(roles.rules)
        self._row_counts: list[int] = []
        self._batches: list[tuple[list[Hashes], Hashes | None, list[pl.DataFrame]]] = []

    def add_batch(self, batch: pl.DataFrame) -> None:
        roles = self.roles
        self._row_counts.append(batch.height)
        if roles.quasi:
            columns = self._fields.extract_row_values(batch, {*roles.quasi, *roles.person, *roles.sensitive})
            sensitive_values = [encode_sensitive_values(columns[name]) for name in roles.sensitive]
            self._batches.append(
                (
                    list(hash_quasi_identifiers(columns, roles)),
                    hash_person_ids(columns, roles),
                    sensitive_values,
                )
            )

    def build_table_audit(self, name: str) -> TableAudit:
        """Return the metrics of the added batches, for the table `name`."""
        roles, row_count = self.roles, sum(self._row_counts)
        if not (row_count and self._batches):
            return TableAudit(name, row_count, roles.person)
        hashes_by_batch, people_by_batch, sensitive_values = zip(*self._batches, strict=True)
        quasi_hashes = [np.concatenate(chunks) for chunks in zip(*hashes_by_batch, strict=True)]
        people = concat_if_repeated(people_by_batch) if roles.person else None
        classes = sum(quasi_hashes, np.zeros(row_count, np.uint64))
        risk = compute_risk_from_hashes(classes, people)
        quasi = [
            build_contribution(
                roles,
                column,
                pl.Series(hashes).n_unique(),
                risk,
                compute_risk_from_hashes(classes - hashes, people),
            )
            for column, hashes in zip(roles.quasi, quasi_hashes, strict=True)
        ]
        sensitive = tuple(
            DiversityMetrics(
                column,
                roles.rules[column].kinds[0].name,
                *_compute_diversity(classes, people, pl.concat(frames)),
            )
            for column, frames in zip(roles.sensitive, zip(*sensitive_values, strict=True), strict=True)
        )
        return TableAudit(name, row_count, roles.person, risk, sort_contributions(quasi), sensitive)


def build_contribution(
    roles: ColumnRoles, column: str, distinct_count: int, risk: RiskMetrics, risk_without: RiskMetrics
) -> RiskContribution:
    """Return the contribution of `column`, from the table's `risk` and the risk without that column."""
    return RiskContribution(
        column,
        roles.rules[column].kinds[0].name,
        roles.quasi[column],
        distinct_count,
        risk_without.unique_share,
        risk_without.marketer,
        max(risk.marketer - risk_without.marketer, 0.0),
    )


def sort_contributions(quasi: list[RiskContribution]) -> tuple[RiskContribution, ...]:
    """Sort `quasi` by descending added risk, then by descending distinct count."""
    return tuple(sorted(quasi, key=lambda item: (-item.adds, -item.values)))


def encode_sensitive_values(values: pl.Series) -> pl.DataFrame:
    """Return the hash (`value`) and `number` of `values`. The number is null for text and -inf for a blank."""
    text, indices = factorize_values(as_text(values).fill_null(""))
    blank = pl.Series(is_blank(text.str.strip_chars()))
    columns = {
        "value": hash_column(normalize_case(text).set(blank, "")),
        "number": parse_numbers(text).set(blank, -np.inf),
    }
    return pl.DataFrame(columns)[indices]


def _compute_diversity(
    classes: Hashes, people: Hashes | None, sensitive_values: pl.DataFrame
) -> tuple[int, float]:
    """Return distinct l-diversity, and t-closeness as Li, Li and Venkatasubramanian (2007) define it."""
    is_ordered = not sensitive_values["number"].has_nulls()
    rows = pl.DataFrame({"class": classes, "value": sensitive_values["number" if is_ordered else "value"]})
    if people is not None:
        rows = rows.with_columns(person=people).unique()
    counts = rows.group_by("class", pl.col("value").rank("dense") - 1).len()
    overall = np.bincount(counts["value"].to_numpy(), counts["len"].to_numpy())
    return compute_diversity_from_counts(counts, overall / overall.sum(), is_ordered)


def compute_diversity_from_counts(
    counts: pl.DataFrame, overall: Floats, is_ordered: bool
) -> tuple[int, float]:
    """Return l and t from `counts`, the `len` of each `value` in a set of complete classes.

    A `value` is an index into `overall`, the distribution of the whole table.
    """
    counts = counts.sort("class", "value")
    groups, values, sizes = (
        counts["class"].rle_id().to_numpy(),
        counts["value"].to_numpy(),
        counts["len"].to_numpy(),
    )
    fractions = sizes / np.bincount(groups, sizes)[groups]
    if is_ordered:
        distances = _compute_ordered_distances(groups, values.astype(np.intp), fractions, overall)
    else:
        distances = np.bincount(groups, np.maximum(fractions - overall[values], 0))
    return int(np.bincount(groups).min()), round(float(distances.max()), 12)


def _compute_ordered_distances(
    groups: Indices, values: Indices, fractions: Floats, overall: Floats
) -> Floats:
    """Return the area between each class's cumulative distribution (CDF) and the table's.

    A class's CDF is constant between its own values, so each such interval is summed in one step, on either
    side of the index where the table's CDF crosses it.
    """
    table_cdf = np.cumsum(overall)
    area = np.append(0, np.cumsum(table_cdf))
    offsets = compute_offsets(np.bincount(groups))
    class_cdf = np.cumsum(fractions) - groups
    ends = np.append(values[1:], 0)
    ends[offsets[1:] - 1] = len(table_cdf)
    crossing = np.clip(table_cdf.searchsorted(class_cdf), values, ends)
    below = class_cdf * (crossing - values) - (area[crossing] - area[values])
    above = area[ends] - area[crossing] - class_cdf * (ends - crossing)
    leading_area = area[values[offsets[:-1]]]
    return np.asarray((np.bincount(groups, below + above) + leading_area) / max(len(table_cdf) - 1, 1))

"""Audit results. They contain names, codes and numbers, and no cell values. Field names are JSON keys."""

from typing import Any, Literal, Self

import msgspec
import polars as pl

type PreservedPart = Literal["whole", "half_year", "prefix", "district", "year_and_sex"]
"""The part of an original value that the copy preserves."""

type UnverifiedReason = Literal["text", "rare", "row_key", "declared", "unpaired"]
"""Why a survival could not be verified: it is prose, an unexplained rare value, a row key, or declared by the
plan; or the table's rows could not be paired with the original's."""

_MAX_REPORTED_ROWS = 5


class AuditRecord(msgspec.Struct, frozen=True):
    """The base class of the immutable audit and report structs."""


class ClassSizeBin(AuditRecord, frozen=True):
    """One bin of the histogram of equivalence class sizes, with inclusive bounds."""

    smallest: int
    largest: int | None
    people: int


class RiskMetrics(AuditRecord, frozen=True):
    """Re-identification risk. An equivalence class is all the people with equal quasi-identifiers."""

    people: int
    classes: int
    k: int
    """The size of the smallest class, or 0 for an empty table."""
    unique: int
    """The number of people in classes of size 1."""
    unique_share: float
    prosecutor: float
    """The highest re-identification probability for a person known to be in the table: 1 / k."""
    marketer: float
    """The expected fraction of people re-identified by an attacker who targets all of them."""
    sizes: tuple[ClassSizeBin, ...]


class RiskContribution(AuditRecord, frozen=True):
    """One quasi-identifier, and the risk with that column excluded."""

    column: str
    kind: str
    part: PreservedPart
    values: int
    """The number of distinct values."""
    unique_without: float
    marketer_without: float
    adds: float
    """The decrease in marketer risk if the column is excluded."""


class DiversityMetrics(AuditRecord, frozen=True):
    """The l-diversity and t-closeness of one sensitive column."""

    column: str
    kind: str
    l: int  # noqa: E741
    """The minimum number of distinct values in a class."""
    t: float
    """The maximum earth mover's distance, from 0 to 1, between a class's values and the whole table's."""


class IdentifierFinding(AuditRecord, frozen=True):
    """A column that appears to contain identifiers."""

    column: str
    kind: str
    category: str
    state: Literal["unverified", "replaced", "leaked"]
    """Surrogates look real, so the state is `unverified` without an original."""
    stray: bool = False
    """Whether the identifiers are embedded in a column of another kind."""
    cells: int | None = None
    """The number of cells with embedded identifiers."""


class LeakFinding(AuditRecord, frozen=True):
    """The matches between one column of the original and one column of the copy."""

    column: str
    original_table: str
    original_column: str
    kind: str
    leaks: int
    """The number of cells that leak an original value."""
    coincidences: int
    """The number of cells that match by chance, such as a surrogate equal to another person's value."""
    rows: tuple[int, ...] = ()
    """The first leaking row numbers of the copy, 1-based and excluding the header."""

    @classmethod
    def from_rows(
        cls, column: str, table: str, original_column: str, kind: str, rows: pl.Series, coincidences: int = 0
    ) -> Self:
        """Return the finding for leaks in the 0-based `rows` of `column`, from `original_column` of `table`."""
        rows = rows.unique().sort()
        first_rows = tuple(rows.head(_MAX_REPORTED_ROWS) + 1)
        return cls(column, table, original_column, kind, len(rows), coincidences, first_rows)


class UnverifiedItem(AuditRecord, frozen=True):
    """Something that survived and that the audit can neither explain nor call a leak."""

    column: str
    """Empty if the item concerns the whole table."""
    reason: UnverifiedReason


class ColumnUtility(AuditRecord, frozen=True):
    """The utility of one column after masking."""

    column: str
    state: Literal["same", "changed", "generalised", "replaced", "dropped"]
    distance: float | None
    """Distribution distance, from 0 to 1: Kolmogorov-Smirnov for numbers and dates, else total variation.

    None for a column that is dropped, or whose surrogates are not meant to preserve the distribution.
    """
    nulls_before: float
    nulls_after: float


class Correlation(AuditRecord, frozen=True):
    """The association between two columns, before and after masking."""

    first: str
    second: str
    measure: Literal["spearman", "cramer"]
    before: float
    after: float


class JoinSize(AuditRecord, frozen=True):
    """The row count of the join from `column` to `target` in `table`, before and after masking."""

    column: str
    table: str
    target: str
    before: int
    after: int
    broken: bool = False
    """Whether a smaller fraction of the rows finds a partner in the copy."""


class UtilityMetrics(AuditRecord, frozen=True):
    """The statistical properties that a copy preserves."""

    rows_before: int
    columns: tuple[ColumnUtility, ...]
    correlations: tuple[Correlation, ...]
    """The strongest few in the original, and those that changed most."""
    joins: tuple[JoinSize, ...]


class TableAudit(AuditRecord, frozen=True):
    """The audit result for one table."""

    name: str
    rows: int
    person: tuple[str, ...] = ()
    """The columns that identify a person. If empty, each row is a person."""
    risk: RiskMetrics | None = None
    """None where the table has no quasi-identifier."""
    quasi: tuple[RiskContribution, ...] = ()
    """Sorted by descending contribution."""
    sensitive: tuple[DiversityMetrics, ...] = ()
    identifiers: tuple[IdentifierFinding, ...] = ()
    survivals: tuple[LeakFinding, ...] = ()
    utility: UtilityMetrics | None = None
    """None without an original."""
    original: str = ""
    """The name of the corresponding table in the original."""
    unverified: tuple[UnverifiedItem, ...] = ()


class Audit(AuditRecord, frozen=True):
    """The audit result for all tables."""

    tables: tuple[TableAudit, ...]
    compared: bool = False
    """Whether the copy was searched for an original's values."""
    leaks: int = 0
    version: int = 1

    def to_dict(self) -> dict[str, Any]:
        """Return the structure that `veu audit --json` prints."""
        result: dict[str, Any] = msgspec.to_builtins(self)
        return result

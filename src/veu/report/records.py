"""The records of a report: an audit's results, plus the scan's findings and the actions applied."""

from typing import Any, Literal

import msgspec

from veu.auditing.records import Audit, AuditRecord, TableAudit
from veu.i18n import Message

type ReportOutcome = Literal["leak", "identified", "unique", "grouped", "no_traits"]
"""The most severe outcome that applies: original identifiers are in the copy; identifiers may be real; an
equivalence class has one person; every class has at least two; or there are no quasi-identifiers."""


class ColumnReport(AuditRecord, frozen=True):
    """The classification of one column, and the action applied to it."""

    name: str
    kinds: tuple[str, ...]
    category: str
    evidence: Message
    doubtful: bool = False
    action: str | None = None
    """None in an audit, which sees only the result."""
    options: dict[str, str | float] = {}  # noqa: RUF012
    """The action's options, excluding any that could contain a value from the data."""
    kept: bool | None = None
    """Whether the copy has the original values, or None if there is no original to compare with."""
    tells: bool | None = None
    """Whether the copy discloses the original values, even approximately."""
    strays: int = 0
    """The number of kept cells in which an embedded identifier was redacted."""
    loss: float | None = None
    """The information loss from generalization for k-anonymity, as a fraction."""
    row_key: bool = False
    """Whether it is a serial number or UUID, and still in the copy."""
    corrected: bool = False
    """Whether the user's plan gives it another kind than the scan did."""


class TableReport(TableAudit, frozen=True):
    """A table's audit, with a record for each of its columns."""

    columns: tuple[ColumnReport, ...] = ()


class LegalProvision(AuditRecord, frozen=True):
    """A legal category of data, with the kinds and the number of columns that it covers."""

    law: Literal["lgpd", "pipa"]
    category: str
    kinds: tuple[str, ...]
    columns: int
    kept: int | None
    """The number of those columns whose values the copy discloses, or None if unknown."""


class PrivacyLoss(AuditRecord, frozen=True):
    """The differential privacy cost of one noised column."""

    column: str
    epsilon: float
    delta: float
    per: Literal["value", "person"]


class MaskingSummary(AuditRecord, frozen=True):
    """The parameters of the masking run that produced the copy."""

    key: Literal["kept", "forgotten"]
    profile: str | None = None
    k: int | None = None
    """The requested k. Each table's `risk.k` is the achieved k."""
    noise: tuple[PrivacyLoss, ...] = ()


class Report(Audit, frozen=True, kw_only=True):
    """An audit with its overall outcome and provenance. The field names are the JSON keys."""

    tables: tuple[TableReport, ...]
    verdict: ReportOutcome
    made: str
    """The creation time, in UTC."""
    veu: str
    plan: str | None = None
    """The plan's fingerprint."""
    sha256: str | None = None
    """The digest of the copy, if it is a single file."""
    masking: MaskingSummary | None = None
    """None in an audit."""
    laws: tuple[LegalProvision, ...] = ()
    skipped: int = 0
    """The number of skipped source objects. Their names may contain PII, so only the command prints them."""
    hidden: int = 0
    """The number of table and column names that are redacted."""

    def to_dict(self) -> dict[str, Any]:
        """Return the report as the built-in types that `--json` prints."""
        fields: dict[str, Any] = msgspec.to_builtins(self, enc_hook=str)
        return fields


def determine_outcome(audit: Audit) -> ReportOutcome:
    """Return the most severe `ReportOutcome` that applies to `audit`."""
    states = {identifier.state for table in audit.tables for identifier in table.identifiers}
    risks = [table.risk for table in audit.tables if table.risk and table.risk.people]
    if audit.leaks or "leaked" in states:
        return "leak"
    if "unverified" in states:
        return "identified"
    if any(risk.unique for risk in risks):
        return "unique"
    return "grouped" if risks else "no_traits"

"""Terminal output of `veu audit`."""

from collections.abc import Iterable, Sequence

from veu.auditing.records import (
    Audit,
    IdentifierFinding,
    LeakFinding,
    RiskMetrics,
    TableAudit,
    UtilityMetrics,
)
from veu.cli.terminal import format_count, format_percent, print_message, show_table
from veu.kinds import get_kind

_PART_SUFFIXES = {
    "whole": "",
    "half_year": " (to half a year)",
    "prefix": " (first three characters)",
    "district": " (district)",
    "year_and_sex": " (birth year and sex)",
}
_UNVERIFIED_REASONS = {
    "text": "text, which can describe a person without naming them",
    "rare": "kept values that differ in nearly every row",
    "row_key": "row keys, which lead back to the source",
    "declared": 'the plan declares kind = "other"',
    "unpaired": "the rows could not be paired with the original's",
}


def show_audit(audit: Audit) -> None:
    """Print the metrics of each table, then whether any original value leaked."""
    for table in audit.tables:
        _show_table_audit(table, audit.compared)
    has_unverified = any(
        identifier.state == "unverified" for table in audit.tables for identifier in table.identifiers
    )
    if audit.leaks:
        leaking_columns = {
            (table.name, finding.column)
            for table in audit.tables
            for finding in table.survivals
            if finding.leaks
        }
        summary = f"{format_count(audit.leaks, 'cell')} of {format_count(len(leaking_columns), 'column')}"
        print_message(
            f"LEAK: original values survive in {summary}. Do not share this copy.",
            to_stdout=True,
            style="bold red",
        )
    elif audit.compared:
        coincidence_count = sum(finding.coincidences for table in audit.tables for finding in table.survivals)
        suffix = (
            f" Chance explains {format_count(coincidence_count, 'cell')} equal to an original value."
            * bool(coincidence_count)
        )
        if unverified_count := sum(len(table.unverified) for table in audit.tables):
            suffix += (
                f' {format_count(unverified_count, "item")} could not be verified: see "Not verified" above.'
            )
        print_message(f"No leak was found.{suffix}", to_stdout=True, style="bold green")
    elif has_unverified:
        print_message("Surrogates look like real values. To tell them apart, add --original.", to_stdout=True)


def _show_table_audit(table: TableAudit, compared: bool) -> None:
    print_message(f"{table.name}: {format_count(table.rows, 'row')}", to_stdout=True, style="bold")
    if compared and not table.original:
        print_message(
            "The original has no such table, but this one was searched for its values.", to_stdout=True
        )
    if table.risk:
        _show_risk(table, table.risk)
    elif table.rows:
        print_message("No quasi-identifier was found. To specify them, use --quasi.", to_stdout=True)
    print_message("", to_stdout=True)
    _show_nonempty_table(
        "Quasi-identifiers",
        ("Column", "Values", "Unique without it", "Marketer risk without it"),
        (
            (
                contribution.column + _PART_SUFFIXES[contribution.part],
                f"{contribution.values:,}",
                format_percent(contribution.unique_without),
                format_percent(contribution.marketer_without),
            )
            for contribution in table.quasi
        ),
    )
    _show_nonempty_table(
        "Attribute disclosure",
        ("Sensitive column", "Minimum values per group (l)", "Largest distance from the table (t)"),
        ((metrics.column, str(metrics.l), f"{metrics.t:.3f}") for metrics in table.sensitive),
    )
    if not compared:
        _show_nonempty_table(
            "Identifiers present", ("Column", "Holds"), map(_format_identifier, table.identifiers)
        )
    _show_nonempty_table(
        "Leaks",
        ("Column", "Holds the original's", "Cells", "First rows"),
        (_format_leak(finding, table) for finding in table.survivals if finding.leaks),
        "red",
    )
    _show_nonempty_table(
        "Not verified",
        ("Column", "Reason"),
        ((item.column or "(all)", _UNVERIFIED_REASONS[item.reason]) for item in table.unverified),
    )
    if table.utility:
        _show_utility(table, table.utility)


def _show_risk(table: TableAudit, risk: RiskMetrics) -> None:
    person_suffix = f", identified by {', '.join(table.person)}" * (risk.people < table.rows)
    lines = (
        f"{format_percent(risk.unique_share)} of people ({risk.unique:,} of {risk.people:,}{person_suffix}) "
        "are unique.",
        f"The smallest equivalence class has size {risk.k:,} (k).",
        f"Someone seeking one person finds them with a chance of up to "
        f"{format_percent(risk.prosecutor)} (prosecutor risk).",
        f"Someone matching everybody gets {format_percent(risk.marketer)} right (marketer risk).",
    )
    print_message("\n".join(lines), to_stdout=True, style="yellow" if risk.unique else None)


def _show_utility(table: TableAudit, utility: UtilityMetrics) -> None:
    changed = [column for column in utility.columns if column.state != "same"]
    unchanged_count = format_count(len(utility.columns) - len(changed), "column")
    if utility.rows_before != table.rows:
        print_message(
            f"The original has {format_count(utility.rows_before, 'row')}.", to_stdout=True, style="yellow"
        )
    if not changed:
        print_message("Every column has the same values as the original's.\n", to_stdout=True)
    _show_nonempty_table(
        f"What changed ({unchanged_count} did not)",
        ("Column", "Values", "Distance (0 to 1)", "Empty before", "Empty after"),
        (
            (
                column.column,
                column.state,
                "" if column.distance is None else f"{column.distance:.3f}",
                format_percent(column.nulls_before),
                format_percent(column.nulls_after),
            )
            for column in changed
        ),
    )
    _show_nonempty_table(
        "Correlations",
        ("Columns", "Before", "After"),
        (
            (f"{pair.first}, {pair.second}", f"{pair.before:.2f}", f"{pair.after:.2f}")
            for pair in (utility.correlations if changed else ())
        ),
    )
    _show_nonempty_table(
        "Joins",
        ("Column", "To", "Rows before", "Rows after"),
        (
            (join.column, f"{join.table}.{join.target}", f"{join.before:,}", f"{join.after:,}")
            for join in utility.joins
        ),
    )
    for join in (join for join in utility.joins if join.broken):
        message = (
            f"Broken join: {join.column} no longer matches {join.table}.{join.target} in every row that did."
        )
        print_message(message, to_stdout=True, style="yellow")


def _format_identifier(identifier: IdentifierFinding) -> tuple[str, str]:
    return identifier.column, get_kind(identifier.kind).label + (
        f", in {format_count(identifier.cells, 'cell')}" if identifier.cells else ""
    )


def _format_leak(leak: LeakFinding, table: TableAudit) -> tuple[str, ...]:
    origin = f"{leak.original_table}." * (leak.original_table != table.original) + leak.original_column
    rows = ", ".join(map(str, leak.rows))
    label = "unexplained rare values" if leak.kind == "other" else get_kind(leak.kind).label
    return leak.column, f"{origin} ({label})", f"{leak.leaks:,}", rows


def _show_nonempty_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[str]], style: str | None = None
) -> None:
    if styled := [(row, style) for row in rows]:
        show_table(title, headers, styled)

"""Terminal output of `veu scan`, `veu mask` and `veu unmask`."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from veu.cli.terminal import format_count, format_percent, print_message, show_table
from veu.crypto.key import Key
from veu.io import redact_url
from veu.kinds import Category, Kind
from veu.masking import Masker
from veu.masking.masker import RedactionCounts
from veu.pipeline.mask import MaskResult
from veu.pipeline.unmasking import describe_unverified_key
from veu.planning.inference import Scan

_MAX_CELL_LENGTH = 60


def show_scan(scan: Scan) -> None:
    """Print the kind, action and evidence of every column."""
    for table, findings in scan.findings.items():
        rows = []
        for finding in findings:
            rule = scan.plan.tables[table].columns[finding.name]
            style = "yellow" if finding.doubtful else "dim" if rule.preserves_values else None
            label = _format_kinds(finding.kinds) + " (?)" * finding.doubtful
            rows.append(((finding.name, label, rule.name, finding.evidence), style))
        show_table(table, ("Column", "Holds", "Action", "Evidence"), rows)
    if any(finding.doubtful for findings in scan.findings.values() for finding in findings):
        print_message(
            "(?) marks low confidence. To override a classification, edit a plan from --write-plan."
        )


def show_preview(tables: Iterable[tuple[str, pl.DataFrame]]) -> None:
    """Print `tables` transposed, since a table is usually wider than the terminal."""
    for name, rows in tables:
        headers = ["Column", *(f"Row {index + 1}" for index in range(rows.height))]
        show_table(
            name, headers, (([column.name, *map(_format_cell, column.to_list())], None) for column in rows)
        )
    print_message("This is a preview of the copy. Nothing was written.")


def show_mask_result(result: MaskResult, scan: Scan | None, destination: str, key_file: Path | None) -> None:
    """Print the changes, privacy losses and remaining risk. Use standard error if `destination` is "-"."""
    to_stdout = destination != "-"
    print_line = partial(print_message, to_stdout=to_stdout)
    for name, masker in result.compiled.maskers.items():
        if rows := [(row, None) for row in _iterate_changes(masker, result.tables[name].counts)]:
            show_table(name, ("Column", "Held", "Done"), rows, to_stdout=to_stdout)
    rules = {
        (table, column): rule
        for table, masker in result.compiled.maskers.items()
        for column, rule in masker.rules.items()
        if rule.name != "json"
    }
    generalized = {
        (table, column) for table, recoding in result.anonymizers.items() for column in recoding.columns
    }
    kept = [
        rule for column_ref, rule in rules.items() if rule.preserves_values and column_ref not in generalized
    ]
    location = redact_url(destination) if to_stdout else "standard output"
    masked_count = format_count(len(rules) - len(kept), "column")
    print_line(
        f"Wrote {format_count(result.row_count, 'row')} to {location}: {masked_count} masked, {len(kept)} kept.",
        style="bold",
    )
    if sensitive_count := sum(rule.kinds[0].category == Category.SENSITIVE for rule in kept):
        print_line(
            f"Sensitive data is kept in {format_count(sensitive_count, 'column')}; `veu scan` shows which."
        )
    for message in result.lost_joins:
        print_line(message, style="yellow")
    show_losses(result, to_stdout=to_stdout)
    findings = [finding for table in scan.findings.values() for finding in table] if scan else []
    if names := ", ".join(dict.fromkeys(finding.name for finding in findings if finding.doubtful)):
        print_line(f"Classified with low confidence: {names}. `veu scan` shows why.", style="yellow")
    _show_generalization(result, to_stdout=to_stdout)
    _show_risk(result, print_line)
    if key_file:
        print_line(f"Whoever holds {key_file} can undo part of this. Keep it apart from the copy.")
    else:
        print_line(
            "A new key was generated and discarded. For the same surrogates each time, see `veu keygen`."
        )
    show_skipped(result.skipped)


def show_pinning_hint(key: Key) -> None:
    """Print the line that pins `key` in a plan."""
    print_message(
        f'To have the key verified, add this first line to the plan: key_fingerprint = "{key.fingerprint}"'
    )


def _show_generalization(result: MaskResult, *, to_stdout: bool) -> None:
    anonymity = result.compiled.options.anonymity
    for name, recoding in result.anonymizers.items():
        diversity_suffix = f" and {anonymity.l}-diverse" if recoding.diverse_columns else ""
        title = f"{name}: checked to be {anonymity.k}-anonymous{diversity_suffix}"
        columns = recoding.columns.values()
        if rows := [
            ((column.column, f"{column.loss:.1%}", f"{column.suppressed_count:,}"), None)
            for column in columns
        ]:
            show_table(
                title, ("Generalized", "Information loss", "Cells suppressed"), rows, to_stdout=to_stdout
            )
    if any(recoding.typed for recoding in result.anonymizers.values()):
        note = "A database's columns cannot hold ranges, so each group took a typical one of its values."
        print_message(note, to_stdout=to_stdout)


def _show_risk(result: MaskResult, print_line: Callable[..., None]) -> None:
    risks = result.risks
    for name, risk in risks.items():
        table = f"{name}: " if len(result.compiled.maskers) > 1 else ""
        people = f"{format_percent(risk.unique_share)} of people ({risk.unique:,} of {risk.people:,})"
        quasi = ", ".join(result.tables[name].roles.quasi)
        print_line(f"{table}{people} are still unique on {quasi}.", style="yellow" if risk.unique else None)
    if not risks:
        print_line("No quasi-identifier, such as age or town, was found among the kept columns.")
    elif not result.compiled.options.anonymity and any(risk.unique for risk in risks.values()):
        print_line("To hide each person among five or more, add --k 5.")
    if result.compiled.options.profile is not None:
        print_line(
            "Rows are shuffled, and row keys match no other profile's. Kept columns can still link two copies."
        )
    print_line("The copy is pseudonymised, not anonymous: what was kept may still single someone out.")


def show_losses(result: MaskResult, *, to_stdout: bool) -> None:
    for loss in result.losses:
        print_message(str(loss), to_stdout=to_stdout)
    if result.statement:
        print_message(f"Budget: {result.statement}.", to_stdout=to_stdout)


def show_unmask_result(result: MaskResult, destination: str) -> None:
    """Print which columns were restored and which are irreversible."""
    print_line = partial(print_message, to_stdout=destination != "-")
    for name, masker in result.compiled.maskers.items():
        restored = [column for column, rule in masker.rules.items() if rule.is_reversible]
        print_line(f"{name}: restored {', '.join(restored) or 'no column'}.")
        if masker.irreversible_columns:
            print_line(f"{name}: cannot reverse {', '.join(masker.irreversible_columns)}.", style="yellow")
    if result.compiled.options.profile is not None:
        print_line('Row keys that the profile changed stay changed, unless the plan gives them "rekey".')
    print_line(
        f"Wrote {format_count(result.row_count, 'row')} to {redact_url(destination)}. It holds personal data again."
    )
    if warning := describe_unverified_key(result.compiled.plan, result.compiled.maskers.values()):
        print_message(warning, style="yellow")
    show_skipped(result.skipped)


def show_skipped(messages: Sequence[str]) -> None:
    for message in messages:
        print_message(message, style="yellow")


def _iterate_changes(masker: Masker, counts: RedactionCounts) -> Iterable[tuple[str, str, str]]:
    """Yield the column, its content and the change applied, for every column that `masker` changed."""
    for column, rule in masker.rules.items():
        if not rule.preserves_values:
            yield column, _format_kinds(rule.kinds), rule.name
    for column, cell_count in sorted(counts.redacted_cells.items()):
        yield column, "embedded identifiers", f"replaced in {format_count(cell_count, 'cell')}"
    for column, value_count in sorted((+counts.unplanned_values).items()):
        yield column, "paths that the plan lacks", f"scrambled {format_count(value_count, 'value')}"


def _format_kinds(kinds: Sequence[Kind]) -> str:
    return " or ".join(kind.label for kind in kinds)


def _format_cell(value: object) -> str:
    text = "" if value is None else str(value)
    return text if len(text) <= _MAX_CELL_LENGTH else text[: _MAX_CELL_LENGTH - 1] + "…"

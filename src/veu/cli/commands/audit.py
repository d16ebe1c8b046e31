"""`veu audit`: measure re-identification risk and search for leaks."""

from pathlib import Path

import click

from veu.cli.options import FILE, add_report_options, create_columns_option, overwrite_option
from veu.cli.terminal import show_progress
lazy from veu.cli.audit_views import show_audit
lazy from veu.cli.report import emit_report
lazy from veu.i18n import Language
lazy from veu.pipeline.report import build_audit_report, validate_report_path
lazy from veu.plan import Plan


@click.command()
@click.argument("source")
@click.option(
    "--original",
    metavar="SOURCE",
    help="The source that SOURCE was masked from. Exit 1 if any of its values leak.",
)
@create_columns_option("--quasi", "The quasi-identifier columns. Detected by default.")
@create_columns_option(
    "--sensitive", "The columns to measure l-diversity and t-closeness for. Detected by default."
)
@create_columns_option("--person", "The columns that identify a row's person. Detected by default.")
@click.option("--plan", type=FILE, metavar="PLAN", help="The plan that made the copy, if it had one.")
@add_report_options
@overwrite_option
def audit(
    source: str,
    original: str | None,
    quasi: list[str] | None,
    sensitive: list[str] | None,
    person: list[str] | None,
    plan: Path | None,
    report: Path | None,
    language: Language,
    as_json: bool,
    overwrite: bool,
) -> None:
    """Measure the risk that remains, and search a copy for leaks.

    SOURCE is a file, a directory, a database URL, or - for standard input.
    """
    if report:
        validate_report_path(report, source, original, plan, overwrite=overwrite)
    with show_progress("Auditing") as progress:
        result = build_audit_report(
            source,
            original,
            quasi=quasi,
            sensitive=sensitive,
            person=person,
            plan=Plan.load(plan) if plan else None,
            progress=progress,
        )
    if not as_json:
        show_audit(result)
    emit_report(result, report, language, as_json=as_json, overwrite=overwrite)
    raise SystemExit(1 if result.leaks else 0)

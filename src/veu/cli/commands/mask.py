"""`veu mask`: write a masked copy."""

import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import click

from veu.cli.commands.generator import use_trained_models
from veu.cli.mask_options import add_mask_options
from veu.cli.options import FILE, add_budget_options, add_report_options, keep_names_option, overwrite_option
from veu.cli.terminal import filter_output, print_message, show_progress
lazy from veu.cli import views
lazy from veu.cli.report import emit_report
lazy from veu.crypto.key import Key
lazy from veu.dp.budget import Budget
lazy from veu.i18n import Language
lazy from veu.pipeline.mask import open_mask_job
lazy from veu.pipeline.report import build_mask_report, validate_report_path
lazy from veu.plan import Plan
lazy from veu.planning.compiled_plan import MaskOptions

_PREVIEW_ROW_COUNT = 3


@click.command()
@click.argument("source")
@click.argument("dest", required=False)
@click.option("--plan", type=FILE, metavar="PLAN", help="A plan from `veu scan --write-plan`.")
@click.option(
    "--key-file",
    type=FILE,
    metavar="KEY",
    help="A key from `veu keygen`. One key always gives the same surrogates.",
)
@click.option("--preview", is_flag=True, help="Show a few masked rows and write nothing.")
@click.option(
    "--learn", is_flag=True, help="Learn the surrogate names and addresses from SOURCE. Takes minutes."
)
@click.option("--audit", is_flag=True, help="Audit the copy once it is written, and exit 1 if it leaks.")
@keep_names_option
@add_mask_options
@add_report_options
@add_budget_options
@overwrite_option
def mask(
    source: str,
    dest: str | None,
    plan: Path | None,
    key_file: Path | None,
    preview: bool,
    learn: bool,
    audit: bool,
    keep_names: bool,
    options: MaskOptions,
    report: Path | None,
    language: Language,
    as_json: bool,
    budget: Budget | None,
    overwrite: bool,
) -> None:
    """Write a copy with surrogates in place of the personal values.

    SOURCE and DEST are each a file, a directory, a database URL, or - for a pipe. A file's extension picks its format.
    """
    if dest is None and not preview:
        raise click.UsageError("DEST is missing: name the copy, as in `veu mask customers.csv safe.csv`.")
    if (audit or report or as_json) and (preview or dest == "-"):
        raise click.UsageError(
            "--audit, --report and --json audit the copy once it is written, so they need one that stays."
        )
    if report:
        validate_report_path(report, source, dest, plan, key_file, overwrite=overwrite)
    key = Key.load(key_file) if key_file else None
    loaded_plan = Plan.load(plan) if plan else None
    with (
        open_mask_job(source, loaded_plan, key, options, keep_names=keep_names) as opened_job,
        filter_output(opened_job.names.hide),
        (
            use_trained_models(opened_job, None if preview else dest, overwrite=overwrite)
            if learn
            else nullcontext(opened_job)
        ) as job,
    ):
        views.show_skipped(job.messages)
        if preview or dest is None:
            if dest is not None:
                job.validate_schema(dest)
            views.show_preview(job.preview(_PREVIEW_ROW_COUNT))
            return
        with show_progress("Masking") as progress:
            result = job.mask(
                dest, overwrite=overwrite, progress=progress, budget=budget, input_paths=(plan, key_file)
            )
        with redirect_stdout(sys.stderr) if as_json else nullcontext():
            views.show_mask_result(result, job.scan, dest, key_file)
        if key and loaded_plan and not loaded_plan.key_fingerprint:
            views.show_pinning_hint(key)
        if not (audit or report or as_json or (dest != "-" and job.has_undeclared_identifiers())):
            return
        with show_progress("Auditing the copy") as progress:
            mask_audit = build_mask_report(
                job, result, dest, key_kept=key_file is not None, progress=progress
            )
        if mask_audit.leaks:
            print_message(
                "Do not release this copy: it still holds original identifiers. `veu audit --original` shows where.",
                style="bold red",
            )
        emit_report(mask_audit, report, language, as_json=as_json, overwrite=overwrite)
    if mask_audit.leaks if audit else job.has_unplanned_leaks(mask_audit):
        raise SystemExit(1)

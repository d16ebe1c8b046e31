"""`veu scan`: classify columns, and write or check a plan."""

import json
from pathlib import Path

import click

from veu.cli.options import FILE, detector_option, keep_names_option, overwrite_option
from veu.cli.terminal import print_message
lazy from veu.cli import views
lazy from veu.crypto.key import Key
lazy from veu.detect.classifiers import load
lazy from veu.pipeline.outputs import validate_output_path
lazy from veu.plan import Plan
lazy from veu.planning.binding import scan_source
lazy from veu.planning.validation import detect_schema_drift


@click.command()
@click.argument("source")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@click.option("--write-plan", type=FILE, metavar="PLAN", help="Save a plan that you can edit.")
@click.option(
    "--key-file", type=FILE, metavar="KEY", help="Pin this key in the plan: mask and unmask refuse any other."
)
@click.option("--check", type=FILE, metavar="PLAN", help="Exit 1 if the source no longer matches this plan.")
@keep_names_option
@detector_option
@overwrite_option
def scan(
    source: str,
    as_json: bool,
    write_plan: Path | None,
    key_file: Path | None,
    check: Path | None,
    keep_names: bool,
    detector: Path | None,
    overwrite: bool,
) -> None:
    """Show what each column holds, and what mask would do with it.

    SOURCE is a file, a directory, a database URL, or - for standard input.
    """
    if check and write_plan:
        raise click.UsageError("--check reads a plan and --write-plan makes one. Give only one of them.")
    if key_file and not write_plan:
        raise click.UsageError("--key-file pins a key in the plan, so it requires --write-plan.")
    key = Key.load(key_file).require_purpose("masking") if key_file else None
    model = load(detector) if detector else None
    if check:
        changes = detect_schema_drift(source, Plan.load(check), model)
        if as_json:
            print(json.dumps({"changes": changes}, indent=2))
        else:
            print_message("\n".join(changes) or f"{check} still covers the source.", to_stdout=True)
        raise SystemExit(1 if changes else 0)

    if write_plan:
        validate_output_path(write_plan, source, detector, key_file)
    result = scan_source(source, model, keep_names=keep_names)
    if write_plan:
        (result.plan.pin_key(key) if key else result.plan).save(write_plan, overwrite=overwrite)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        views.show_scan(result)
    views.show_skipped(result.skipped)
    if write_plan:
        print_message(f"Wrote {write_plan}. Edit it if you wish, then give it to `veu mask` with --plan.")

"""`veu unmask`: reverse the reversible actions."""

import os
from pathlib import Path

import click

from veu.cli.mask_options import profile_option
from veu.cli.options import FILE, overwrite_option
from veu.cli.terminal import filter_output, show_progress
lazy from veu.cli import views
lazy from veu.crypto.key import Key
lazy from veu.pipeline.mask import open_mask_job
lazy from veu.pipeline.outputs import validate_output_path
lazy from veu.plan import Plan
lazy from veu.planning.compiled_plan import MaskOptions


@click.command()
@click.argument("source")
@click.argument("dest")
@click.option("--plan", type=FILE, metavar="PLAN", required=True, help="The plan that masked SOURCE.")
@click.option("--key-file", type=FILE, metavar="KEY", required=True, help="The key that masked it.")
@profile_option
@overwrite_option
def unmask(source: str, dest: str, plan: Path, key_file: Path, profile: str | None, overwrite: bool) -> None:
    """Undo encrypt, rekey and permuted identifiers."""
    validate_output_path(Path(dest), plan, key_file)
    os.umask(
        0o077
    )  # The result holds personal data again, and so does a temporary file that a killed run leaves.
    with open_mask_job(source, Plan.load(plan), Key.load(key_file), MaskOptions(profile), masked=True) as job:
        with show_progress("Unmasking") as progress:
            result = job.unmask(dest, overwrite=overwrite, progress=progress)
        with filter_output(job.names.hide):
            views.show_unmask_result(result, dest)

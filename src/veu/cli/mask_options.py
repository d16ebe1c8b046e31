"""The options of `veu mask` that request k-anonymity or select a profile."""

from functools import wraps
from typing import Any

import click

from veu.cli.options import Command, create_columns_option
lazy from veu.plan import Anonymity
lazy from veu.planning.anonymity import read_hierarchy
lazy from veu.planning.compiled_plan import MaskOptions

profile_option = click.option(
    "--profile",
    metavar="NAME",
    help="An audience. Its copy has its own surrogates, row keys and row order.",
)


def add_mask_options(command: Command) -> Command:
    """Add the anonymity and profile options, and pass them to `command` as the argument `options`."""

    @click.option(
        "--k",
        type=click.IntRange(1),
        metavar="N",
        default=1,
        help="Require k-anonymity: N or more people per group.",
    )
    @click.option(
        "--l",
        type=click.IntRange(1),
        metavar="N",
        default=1,
        help="Require l-diversity: N or more sensitive values per group.",
    )
    @create_columns_option("--quasi", "The quasi-identifiers that --k generalizes. Detected by default.")
    @create_columns_option("--sensitive", "The sensitive columns that --l applies to. Detected by default.")
    @create_columns_option("--person", "The columns that identify a person who has several rows.")
    @click.option(
        "--hierarchy",
        metavar="COLUMN=FILE",
        multiple=True,
        help="Generalize a column with a table of values and their groups.",
    )
    @profile_option
    @wraps(command)
    def call_with_options(profile: str | None, hierarchy: tuple[str, ...], **arguments: Any) -> Any:
        anonymity = Anonymity.from_settings(
            **{name: arguments.pop(name) for name in Anonymity.__struct_fields__}
        )
        return command(
            options=MaskOptions(profile, anonymity, dict(map(_parse_hierarchy, hierarchy))), **arguments
        )

    return call_with_options


def _parse_hierarchy(option: str) -> tuple[str, Any]:
    column, _, path = option.partition("=")
    if not (column and path):
        raise click.UsageError("--hierarchy takes a column and a file, as in --hierarchy city=regions.csv.")
    return column, read_hierarchy(path)

"""Options that several commands share."""

import os
from collections.abc import Callable
from functools import reduce, wraps
from pathlib import Path
from typing import Any

import click

lazy from veu.dp.budget import Budget
lazy from veu.i18n import negotiate_language

type Command = Callable[..., Any]

FILE = click.Path(path_type=Path, readable=False)  # veu validates paths itself.

overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
detector_option = click.option(
    "--detector", type=FILE, metavar="FILE", help="Your own detector, from `veu detector train`."
)


table_option = click.option("--table", metavar="NAME", help="The table, if the source has several.")


def create_columns_option(name: str, help: str) -> Callable[[Command], Command]:
    """Return an option whose value is a list of column names, or None if it is absent."""

    def parse_columns(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
        return None if text is None else [column.strip() for column in text.split(",") if column.strip()]

    return click.option(name, metavar="A,B,C", callback=parse_columns, help=help)


def add_report_options(command: Command) -> Command:
    """Add --report, --language and --json to `command`."""
    return _combine_options(
        click.option(
            "--report", type=FILE, metavar="FILE.html", help="Write an HTML report for a privacy officer."
        ),
        click.option(
            "--language",
            type=click.Choice(["en", "pt", "ko"]),
            default=_get_system_language,
            help="The report's language, if not the system's.",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print the report as JSON."),
    )(command)


def _get_system_language() -> str:
    return negotiate_language(os.environ.get("LC_ALL") or os.environ.get("LANG"))


def create_privacy_options(*, required: bool) -> Callable[[Command], Command]:
    """Return a decorator that adds --epsilon, --mechanism and --delta. `required` applies to --epsilon."""
    return _combine_options(
        click.option(
            "--epsilon", type=float, metavar="E", required=required, help="The privacy loss. Lower is safer."
        ),
        click.option(
            "--mechanism",
            type=click.Choice(["laplace", "gaussian"]),
            default="laplace",
            help="The noise distribution.",
        ),
        click.option(
            "--delta", type=float, metavar="D", default=0.0, help="Needed for Gaussian noise, such as 1e-7."
        ),
    )


def _combine_options(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def add_budget_options(command: Command) -> Command:
    """Add --budget and --part, and pass them to `command` as the argument `budget`: a `Budget` or None."""

    @click.option(
        "--budget", type=FILE, metavar="FILE", help="Charge the cost to this file from `veu dp budget`."
    )
    @click.option(
        "--part", metavar="NAME", default="", help="Declare that these people are in no other named part."
    )
    @wraps(command)
    def call_with_budget(budget: Path | None, part: str, **arguments: Any) -> Any:
        if part and not budget:
            raise click.UsageError("--part divides a budget, so it needs --budget.")
        return command(budget=Budget(budget, part) if budget else None, **arguments)

    return call_with_budget


keep_names_option = click.option(
    "--keep-names", is_flag=True, help="Accept headers and file names that only look like people's."
)

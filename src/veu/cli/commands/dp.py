"""`veu dp`: release numbers with differential privacy."""

import json
import string
from functools import wraps
from pathlib import Path
from typing import Any

import click

from veu.cli.options import (
    FILE,
    Command,
    add_budget_options,
    create_privacy_options,
    overwrite_option,
    table_option,
)
from veu.cli.terminal import filter_output, print_message, show_progress, show_table
lazy from veu.actions.noise import Noise
lazy from veu.cli import views
lazy from veu.crypto.key import Key
lazy from veu.dp.budget import Budget
lazy from veu.dp.privacy import Bounds, Mechanism, Privacy, format_privacy_cost
lazy from veu.dp.query import Query
lazy from veu.io import Layout
lazy from veu.pipeline.dp.noise import scan_for_noise
lazy from veu.pipeline.dp.query import answer_query
lazy from veu.pipeline.dp.study import load_study, write_study
lazy from veu.pipeline.mask import open_mask_job
lazy from veu.pipeline.outputs import validate_output_path
lazy from veu.planning.personal_headers import find_source_names
lazy from veu.text.numbers import DecimalSeparator


def _parse_bounds(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give the lowest and the highest value, as in 0,99.5") from None
    return low, high


_DELIMITERS = string.punctuation.replace('"', "") + " \t"
_BOUNDS_HELP = "The lowest and highest values, known without looking at the data."
_decimal_option = click.option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, to read 1.234."
)


def _parse_delimiter(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and text != "tab" and (len(text) != 1 or text not in _DELIMITERS):
        raise click.BadParameter('give one punctuation mark, such as ";", or the word tab')
    return "\t" if text == "tab" else text


def _add_layout_options(command: Command) -> Command:
    """Add the options that declare a file's layout, and pass them to `command` as the argument `layout`."""

    @click.option(
        "--encoding",
        type=click.Choice(["utf-8", "utf-16", "cp1252", "cp949"]),
        help="The file's encoding, if its header does not show it.",
    )
    @click.option(
        "--delimiter",
        metavar="CHAR",
        callback=_parse_delimiter,
        help="The delimiter, if the header does not show it.",
    )
    @click.option(
        "--title-rows", type=click.IntRange(0, 1000), metavar="N", help="The number of rows above the header."
    )
    @click.option("--no-header", is_flag=True, help="The columns are column_1, column_2 and so on.")
    @wraps(command)
    def call_with_layout(
        encoding: Any, delimiter: str | None, title_rows: int | None, no_header: bool, **arguments: Any
    ) -> Any:
        return command(layout=Layout(encoding, delimiter, title_rows, not no_header), **arguments)

    return call_with_layout


@click.group("dp")
def group() -> None:
    """Release numbers with differential privacy."""


@group.command()
@click.argument("source")
@click.argument("dest")
@click.option("--column", metavar="NAME", required=True, help="The numeric column.")
@click.option("--bounds", metavar="LO,HI", required=True, callback=_parse_bounds, help=_BOUNDS_HELP)
@create_privacy_options(required=True)
@click.option("--person", metavar="NAME", help="The column that identifies a row's person.")
@_decimal_option
@table_option
@_add_layout_options
@click.option(
    "--key-file", type=FILE, metavar="KEY", help="A key from `veu keygen`, to mask the other columns."
)
@click.option("--no-mask", is_flag=True, help="Copy the other columns unmasked, identifiers included.")
@add_budget_options
@overwrite_option
def noise(
    source: str,
    dest: str,
    column: str,
    table: str | None,
    layout: Layout,
    key_file: Path | None,
    no_mask: bool,
    budget: Budget | None,
    overwrite: bool,
    **options: Any,
) -> None:
    """Copy SOURCE with noise in one column, and the others masked as by `veu mask`."""
    validate_output_path(Path(dest), key_file)
    key = Key.load(key_file) if key_file else None
    scan = scan_for_noise(source, table, column, Noise(**options), layout, mask_others=not no_mask)
    with open_mask_job(source, scan.plan, key) as job:
        with show_progress("Adding noise") as progress:
            result = job.mask(dest, overwrite=overwrite, progress=progress, budget=budget)
        with filter_output(find_source_names(job.source.tables, source).hide):
            views.show_mask_result(result, scan, dest, key_file)


@group.command()
@click.argument("source")
@click.argument("statistic", type=click.Choice(["count", "sum", "mean", "histogram"]))
@click.option("--person", metavar="NAME", required=True, help="The column that identifies a row's person.")
@create_privacy_options(required=True)
@click.option("--column", metavar="NAME", help="The numeric column, except for count.")
@click.option("--bounds", metavar="LO,HI", callback=_parse_bounds, help=_BOUNDS_HELP)
@click.option(
    "--by", metavar="NAME[=A,B]", multiple=True, help="Group by a column. Without its values, needs --delta."
)
@click.option("--bins", type=int, default=10, show_default=True, help="The number of equal histogram bins.")
@click.option(
    "--rows-each", type=int, default=1, show_default=True, help="Maximum rows per person per group."
)
@click.option("--groups-each", type=int, default=1, show_default=True, help="Maximum groups per person.")
@_decimal_option
@table_option
@_add_layout_options
@add_budget_options
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def query(
    source: str,
    epsilon: float,
    delta: float,
    mechanism: Mechanism,
    bounds: tuple[float, float] | None,
    by: tuple[str, ...],
    decimal: DecimalSeparator | None,
    table: str | None,
    layout: Layout,
    budget: Budget | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Print a private count, sum, mean or histogram, with 95% intervals."""
    groups = {
        name: tuple(map(str.strip, values.split(","))) if separator else None
        for name, separator, values in (entry.partition("=") for entry in by)
    }
    private_query = Query(
        privacy=Privacy(epsilon, delta, mechanism), bounds=bounds and Bounds(*bounds), by=groups, **options
    )
    answer = answer_query(source, private_query, table, decimal, budget, layout)
    if as_json:
        print(
            json.dumps(
                {"epsilon": epsilon, "delta": private_query.delta_used, "answers": answer.table.to_dicts()},
                indent=2,
            )
        )
    else:
        rows = (([_format_cell(value) for value in row], None) for row in answer.table.rows())
        show_table(
            f"{private_query.statistic} {private_query.column or 'of rows'}", answer.table.columns, rows
        )
    for note in answer.notes:
        print_message(note, to_stdout=not as_json)


@group.command("budget")
@click.argument("file", type=FILE)
@click.option("--epsilon", type=float, metavar="E", help="Create a budget with this total epsilon.")
@click.option("--delta", type=float, metavar="D", default=0.0, help="The new budget's total delta.")
def show_budget(file: Path, epsilon: float | None, delta: float) -> None:
    """Create a budget file, or show what has been spent from one."""
    if epsilon is not None:
        Budget(file).create(epsilon, delta)
    elif delta:
        raise click.UsageError("A budget cannot be changed. To make a new one, give --epsilon too.")
    statement = Budget(file).read_statement()
    if statement.charges:
        rows = (
            ((cost.time, cost.release, cost.part, format_privacy_cost(cost.epsilon, cost.delta)), None)
            for cost in statement.costs
        )
        show_table(str(file), ("When", "Release", "Part", "Cost"), rows)
    print_message(f"{file}: {statement}.", to_stdout=True)


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e5 else f"{value:.5g}"
    return str(value)


@click.command()
@click.argument("pairs")
@click.argument("page", type=FILE)
@click.option(
    "--score", metavar="NAME", default="dice", show_default=True, help="The column of scores, from 0 to 1."
)
@click.option("--label", metavar="NAME", default="is_match", show_default=True, help="1 for a match, else 0.")
@click.option(
    "--ids", metavar="A,B", default="id1,id2", show_default=True, help="The two records of each pair."
)
@click.option("--delta", type=float, metavar="D", default=1e-5, show_default=True, help="For Gaussian noise.")
@overwrite_option
def study(pairs: str, page: Path, score: str, label: str, ids: str, delta: float, overwrite: bool) -> None:
    """Write an HTML page on how noise affects labelled scores."""
    if ids.count(",") != 1:
        raise click.UsageError("--ids names two columns, as in id1,id2.")
    validate_output_path(page, pairs)
    write_study(load_study(pairs, score, label, ids.split(","), delta), score, page, overwrite=overwrite)
    print_message(f"Wrote {page}. It is a study and not a private release: it shows original scores.")

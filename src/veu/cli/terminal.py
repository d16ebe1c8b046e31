"""Terminal output. Results go to standard output; messages and progress go to standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token

lazy from rich import box
lazy from rich.cells import cell_len, set_cell_size
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn
lazy from rich.table import Table

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_OUTPUT_FILTER: ContextVar[Callable[[str], str]] = ContextVar("output_filter", default=str)


def filter_output(hide_names: Callable[[str], str]) -> Token[Callable[[str], str]]:
    """Return a context manager within which all messages and tables pass through `hide_names`."""
    return _OUTPUT_FILTER.set(hide_names)


def sanitize_text(text: str) -> str:
    """Filter `text` and replace its control characters, so that a column name cannot inject escape sequences."""
    return _CONTROL_CHARACTERS.sub("\ufffd", _OUTPUT_FILTER.get()(text))


def create_console(*, to_stdout: bool) -> Console:
    """Return a Rich console that interprets no markup, on standard output or standard error."""
    return Console(stderr=not to_stdout, markup=False, emoji=False, highlight=False)


def print_message(message: str, *, to_stdout: bool = False, style: str | None = None) -> None:
    """Print the sanitized `message`. `style` applies only on a terminal."""
    stream = sys.stdout if to_stdout else sys.stderr
    if stream.isatty():
        create_console(to_stdout=to_stdout).print(sanitize_text(message), style=style)
    else:
        print(sanitize_text(message), file=stream)


def show_table(
    title: str,
    headers: Sequence[str],
    rows: Iterable[tuple[Sequence[str], str | None]],
    *,
    to_stdout: bool = True,
) -> None:
    """Print `rows`, each a pair of cells and a style. On a pipe, each row is one unwrapped plain line."""
    print_message(title, to_stdout=to_stdout, style="bold")
    rows = [
        ([sanitize_text(" ".join(_OUTPUT_FILTER.get()(cell).split())) for cell in cells], style)
        for cells, style in rows
    ]
    if not (sys.stdout if to_stdout else sys.stderr).isatty():
        print_message(_align_columns([headers, *(cells for cells, _ in rows)]), to_stdout=to_stdout)
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        table.add_column(sanitize_text(header), overflow="fold")
    for cells, style in rows:
        table.add_row(*cells, style=style)
    create_console(to_stdout=to_stdout).print(table, "")


def _align_columns(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return "".join(
        "  " + "   ".join(map(set_cell_size, line, widths, strict=True)).rstrip() + "\n" for line in lines
    )


@contextmanager
def show_progress(label: str) -> Iterator[Callable[[int, float], None]]:
    """Yield a callback that takes a row count and a completed fraction, and draws a bar on a terminal."""
    if not sys.stderr.isatty():
        yield lambda row_count, fraction: None
        return
    columns = (
        label,
        BarColumn(),
        TaskProgressColumn(),
        "{task.fields[row_count]:,} rows",
        TimeRemainingColumn(),
    )
    with Progress(
        *columns, console=create_console(to_stdout=False), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=1, row_count=0)
        yield lambda row_count, fraction: bar.update(task, completed=fraction, row_count=row_count)


def format_count(number: int, noun: str) -> str:
    """Return `number` followed by `noun`, pluralized unless `number` is 1."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, never rounding to 0% or 100%."""
    return (
        "under 0.1%" if 0 < fraction < 0.001 else "over 99.9%" if 0.999 < fraction < 1 else f"{fraction:.1%}"
    )

"""Time every kind, action, format, command and table shape, and print each group slowest first.

python benchmarks/everything.py [--rows 1000 1000000] [--only 'kind/(cpf|phone)|io/json']

Kinds and actions come from veu's registries, and run on one column through `veu.mask`. The other cases use the
customers of customers.py. `command` is a whole process; `python` is an in-memory call in a warm process.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import databases
import formats
import polars as pl
from customers import generate_customers, write_customers
from inputs import SHAPES, generate_kind_values, generate_similar_values, write_small_files
from measure import VEU, ProcessCost

import veu
from veu.actions import get_actions
from veu.kinds import get_all_kinds

servers = databases.servers
KEY = veu.Key(bytes(32))
WARM_UP_ROWS = 200
ROOT = Path(__file__).resolve().parents[1]
MODEL = "recipients.model"
PLAN_OPTIONS = "--plan plan.toml --key-file veu.key"
ENCODE_COMMAND = (
    "link encode customers.csv {0}.enc --schema link.toml --key-file link.key --id id --ids {0}.csv"
)
LINK_SETUP = ("keygen link.key --for linkage", "link schema customers.csv link.toml")
PLAN_SETUP = ("keygen veu.key", "scan customers.csv --write-plan plan.toml")
# The last command of each is timed, and the earlier ones create its inputs.
COMMANDS = {
    "scan": ["scan customers.csv"],
    "mask": ["mask customers.csv copy.csv"],
    "mask --plan": [*PLAN_SETUP, f"mask customers.csv copy.csv {PLAN_OPTIONS}"],
    "unmask": [
        *PLAN_SETUP,
        f"mask customers.csv copy.csv {PLAN_OPTIONS}",
        f"unmask copy.csv back.csv {PLAN_OPTIONS}",
    ],
    "mask --k": ["mask customers.csv copy.csv --k 5"],
    "mask --report": ["mask customers.csv copy.csv --report report.html"],
    "audit": ["audit customers.csv"],
    "audit --original": ["mask customers.csv copy.csv", "audit copy.csv --original customers.csv"],
    "generator sample": [f"generator sample {MODEL} -n ROWS"],
    "link encode": [*LINK_SETUP, ENCODE_COMMAND.format("a")],
    "link match": [
        *LINK_SETUP,
        ENCODE_COMMAND.format("a"),
        ENCODE_COMMAND.format("b"),
        "link match a.enc b.enc pairs.csv",
    ],
    "dp noise": ["dp noise customers.csv noisy.csv --column balance --bounds 0,20000 --epsilon 1"],
    "dp query": ["dp query customers.csv mean --column balance --bounds 0,20000 --person id --epsilon 1"],
}


class Result(NamedTuple):
    row_count: int
    seconds: float
    cpu_seconds: float


Case = Callable[[int, Path], Result]
"""A benchmark that takes a row count and an empty directory."""


def iterate_cases() -> Iterator[tuple[str, Case]]:
    for name, kind in get_all_kinds().items():
        if kind.is_personal:
            rule = {"action": "replace", "kind": name}
            yield f"kind/{name}", partial(time_column, rule, partial(generate_kind_values, kind))
    for name, action in get_actions().items():
        for options, value in action.examples:
            label = " ".join(
                [name, *(f"{key}={str(option_value)[:10]}" for key, option_value in options.items())]
            )
            rule = {"action": name, **options}
            yield (
                f"action/{label} on {value[:10]}",
                partial(time_column, rule, partial(generate_similar_values, value)),
            )
    for name, file in formats.FILES.items():
        yield f"io/{name}", partial(time_format, file)
    yield "io/sqlite", time_sqlite
    yield "io/postgres", partial(time_server, servers.start_postgres)
    yield "io/mysql", partial(time_server, servers.start_mysql)
    for name, commands in COMMANDS.items():
        yield f"api/{name}, command", partial(time_last_command, commands)
    yield "api/scan, python", partial(time_function, veu.scan, generate_customers)
    yield "api/audit, python", partial(time_function, veu.audit, generate_customers)
    for library, convert in (("Polars", pl.DataFrame), ("pandas", pl.DataFrame.to_pandas)):
        yield (
            f"api/mask, python with {library}",
            partial(time_function, veu.mask, generate_customers, convert=convert),
        )
    for name, generate in SHAPES.items():
        yield f"shape/{name}, command", partial(time_shape, generate)
        yield f"shape/{name}, python", partial(time_function, veu.mask, generate)
    yield "shape/small files, command", time_small_files


def time_column(rule: dict, generate: Callable[[int], pl.Series], row_count: int, directory: Path) -> Result:
    plan = veu.Plan.from_dict({"version": 1, "tables": {"t": {"columns": {"id": "copy", "value": rule}}}})

    def build_table(row_count: int) -> pl.DataFrame:
        return generate(row_count).to_frame("value").with_row_index("id")

    return time_function(partial(veu.mask, plan=plan, key=KEY), build_table, row_count, directory)


def time_function(
    function: Callable, generate: Callable, row_count: int, directory: Path, convert=pl.DataFrame
) -> Result:
    """Time `function` on the table that `generate` returns, after a warm-up call."""
    table = generate(row_count)
    function(convert(table.head(WARM_UP_ROWS)))
    data = convert(table)
    start, cpu_start = time.perf_counter(), time.process_time()
    function(data)
    return Result(table.height, time.perf_counter() - start, time.process_time() - cpu_start)


def time_command(row_count: int, *arguments: object) -> Result:
    return to_result(row_count, databases.measure_silently(VEU, *arguments))


def to_result(row_count: int, cost: ProcessCost) -> Result:
    return Result(row_count, cost.seconds, cost.cpu_seconds)


def time_last_command(commands: list[str], row_count: int, directory: Path) -> Result:
    write_customers(directory / "customers.csv", row_count)
    shutil.copy(ROOT / "examples" / MODEL, directory)
    for command in (template.replace("ROWS", str(row_count)) for template in commands):
        arguments = [directory / word if re.search(r"\.[a-z]+$", word) else word for word in command.split()]
        result = time_command(row_count, *arguments)
    return result


def time_format(file: str, row_count: int, directory: Path) -> Result:
    row_count = min(row_count, formats.EXCEL_ROWS) if file.endswith(".xlsx") else row_count
    formats.write_sample(directory / file, row_count)
    return time_command(row_count, "mask", directory / file, directory / f"copy-{file}")


def time_sqlite(row_count: int, directory: Path) -> Result:
    write_customers(directory / "customers.csv", row_count)
    return time_command(
        row_count, "mask", databases.load_sqlite(directory / "customers.csv"), directory / "copy.db"
    )


def time_server(start: Callable, row_count: int, directory: Path) -> Result:
    """Time a database copy on the server that `start` yields, excluding the server's CPU time."""
    write_customers(directory / "customers.csv", row_count)
    with start() as server:
        source = databases.load_database(server, directory / "customers.csv")
        return time_command(
            row_count, "mask", server.build_url(source), server.build_url(server.create_database())
        )


def time_shape(generate: Callable[[int], pl.DataFrame], row_count: int, directory: Path) -> Result:
    table = generate(row_count)
    table.write_csv(directory / "table.csv")
    return time_command(table.height, "mask", directory / "table.csv", directory / "copy.csv")


def time_small_files(row_count: int, directory: Path) -> Result:
    return time_command(
        write_small_files(directory / "files", row_count), "mask", directory / "files", directory / "copy"
    )


def time_group(group: dict[str, Case], row_count: int) -> dict[str, Result]:
    results = {}
    for name, case in group.items():
        if sys.stderr.isatty():
            print(f"{name:{shutil.get_terminal_size().columns - 1}}", end="\r", file=sys.stderr)
        with tempfile.TemporaryDirectory() as directory:
            try:
                results[name] = case(row_count, Path(directory))
            except servers.NotInstalledError as error:
                print(f"{name} is skipped: {error}", file=sys.stderr)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument(
        "--only", default="", help="a regular expression that the name of a case must contain"
    )
    arguments = parser.parse_args()
    os.chdir(ROOT)  # The actions' examples name files from there.
    groups: dict[str, dict[str, Case]] = {}
    for name, case in iterate_cases():
        if re.search(arguments.only, name):
            groups.setdefault(name.partition("/")[0], {})[name] = case
    for row_count in arguments.rows:
        for group in groups.values():
            results = time_group(group, row_count)
            print(f"\n{f'At {row_count:,} rows':70}{'Rows':>10}{'Seconds':>9}{'CPU':>8}{'Rows a second':>15}")
            for name, (processed_count, wall, cpu) in sorted(
                results.items(), key=lambda item: -item[1].seconds
            ):
                print(
                    f"{name:70.68}{processed_count:10,}{wall:9.3f}{cpu:8.3f}{processed_count / wall:15,.0f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()

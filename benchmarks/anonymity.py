"""Measure `veu mask --k` beside anjana, and have pycanon check the copies.

python benchmarks/anonymity.py ADULT.csv.gz [--rows 1000000] [--peer-seconds 300]
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from customers import write_customers
from measure import VEU, measure_command, prepare_peer_python

NUMERIC_COLUMNS = ["age", "education_num"]
CATEGORICAL_COLUMNS = ["workclass", "marital_status", "occupation", "race", "sex", "native_country"]
QUASI_IDENTIFIERS = ",".join(NUMERIC_COLUMNS + CATEGORICAL_COLUMNS)
PEER_SCRIPT = Path(__file__).with_name("anonymity_peer.py")


def compute_loss(original: pl.DataFrame, output: pl.DataFrame) -> float:
    """Return the mean fraction of a column's range or values that a cell's group covers. A dropped row counts as 1."""
    rows = original.join(
        output.select("row", group=pl.struct(NUMERIC_COLUMNS + CATEGORICAL_COLUMNS).hash()), "row"
    )
    fractions = [
        *(
            (pl.col(column).max() - pl.col(column).min()).over("group") / np.ptp(original[column].to_numpy())
            for column in NUMERIC_COLUMNS
        ),
        *(
            (pl.col(column).n_unique().over("group") - 1) / (original[column].n_unique() - 1)
            for column in CATEGORICAL_COLUMNS
        ),
    ]
    dropped_count = original.height - rows.height
    return (rows.select(pl.mean_horizontal(fractions).sum()).item() + dropped_count) / original.height


def compare_tools(title: str, original: pl.DataFrame, directory: Path, timeout: int) -> None:
    """Print the time, memory and loss of each tool on `original`, stopping anjana after `timeout` seconds."""
    source, output, python = (
        directory / "source.csv",
        directory / "copy.csv",
        prepare_peer_python("anonymity", "anjana==1.2.3"),
    )
    original = original.with_row_index("row")
    original.write_csv(source)
    print(f"\n{title}: {original.height:,} rows")
    veu_command = (VEU, "mask", source, output, "--overwrite", "--k", 10, "--quasi", QUASI_IDENTIFIERS)
    commands = {
        "veu": veu_command,
        "veu --l 2": (*veu_command, "--l", 2, "--sensitive", "income"),
        "anjana": ("timeout", timeout, python, PEER_SCRIPT, "anjana", source, QUASI_IDENTIFIERS, output),
    }
    for name, command in commands.items():
        try:
            cost = measure_command(*command)
        except subprocess.CalledProcessError:
            print(f"  {name:10} failed, or was stopped after {timeout} s")
            continue
        information_loss = compute_loss(original, pl.read_csv(output, infer_schema_length=None))
        check = subprocess.check_output(
            [python, PEER_SCRIPT, "pycanon", output, QUASI_IDENTIFIERS], text=True
        ).strip()
        print(
            f"  {name:10}{cost.seconds:7.1f} s{cost.megabytes:6.0f} MB   loss {information_loss:6.2%}"
            f"   pycanon: {check}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adult", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peer-seconds", type=int, default=300)
    arguments = parser.parse_args()
    adult = pl.read_csv(arguments.adult)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        compare_tools("Adult", adult, directory, arguments.peer_seconds)
        if not arguments.rows:
            return
        # Each column is sampled independently, which gives far more distinct people than repeating rows would.
        resampled = (
            column.sample(arguments.rows, with_replacement=True, seed=seed)
            for seed, column in enumerate(adult)
        )
        compare_tools(
            "Adult's columns, sampled independently",
            pl.DataFrame(resampled),
            directory,
            arguments.peer_seconds,
        )
        write_customers(directory / "customers.csv", arguments.rows)
        cost = measure_command(VEU, "mask", directory / "customers.csv", directory / "safe.csv", "--k", 10)
        print(f"\nCustomers, masked too: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")


if __name__ == "__main__":
    main()

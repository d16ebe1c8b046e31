"""Time the `veu mask` process against pandas with Mimesis and with Faker, and validate its output.

python benchmarks/mask_file.py [--rows 1000000] [--ten-times]
"""

import argparse
import filecmp
import sys
import tempfile
from pathlib import Path

import polars as pl
from customers import write_customers
from measure import VEU, ProcessCost, measure_command, measure_median_cost, prepare_peer_python
from stdnum.br import cpf

PEERS = ("pandas==3.1.2", "mimesis==22.2.0", "Faker==40.83.0")
PYTHON_API_SCRIPT = "import sys, polars, veu; veu.mask(polars.read_csv(sys.argv[1])).write_csv(sys.argv[2])"


def time_tools(directory: Path, row_count: int, run_count: int, peers: list[str]) -> None:
    source, copy = directory / "customers.csv", directory / "copy.csv"
    write_customers(source, row_count)

    def measure_median(run_count: int, *command: object) -> ProcessCost:
        """Return the median cost of `command`, with a new destination for each run."""
        costs = []
        for _ in range(run_count):
            costs.append(measure_command(*command, source, copy))
            copy.unlink()
        return sorted(costs)[run_count // 2]

    costs = {
        "veu mask": measure_median(run_count, VEU, "mask"),
        "veu.mask, with Polars": measure_median(run_count, sys.executable, "-c", PYTHON_API_SCRIPT),
    }
    script = Path(__file__).with_name("mask_peers.py")
    for peer in peers:
        costs[f"pandas + {peer.title()}"] = measure_median(
            3, prepare_peer_python("masking", *PEERS), script, peer
        )
    print(f"\n{row_count:,} rows, {source.stat().st_size / 1e6:,.1f} MB")
    for name, result in costs.items():
        ratio = result.seconds / costs["veu mask"].seconds
        print(f"  {name:24}{result.seconds:7.2f} s{result.megabytes:6.0f} MB{ratio:6.1f} x veu mask's time")


def check_copy(directory: Path) -> None:
    source, key = directory / "customers.csv", directory / "veu.key"
    measure_command(VEU, "keygen", key)
    for name in ("first.csv", "second.csv"):
        measure_command(VEU, "mask", source, directory / name, "--key-file", key)
    original, masked = (pl.read_csv(path, infer_schema=False) for path in (source, directory / "first.csv"))
    print(
        "  two runs with one key give the same bytes:",
        filecmp.cmp(directory / "first.csv", directory / "second.csv", False),
    )
    print(f"  valid CPFs, by python-stdnum: {sum(map(cpf.is_valid, masked['cpf'])):,}")
    for column in original.columns:
        original_distinct, masked_distinct, unchanged_count = (
            original[column].n_unique(),
            masked[column].n_unique(),
            (original[column] == masked[column]).sum(),
        )
        print(
            f"  {column:12} distinct {original_distinct:>9,} -> {masked_distinct:>9,} "
            f"({masked_distinct / original_distinct:6.1%}), unchanged {unchanged_count:>9,}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peers", nargs="*", default=["mimesis", "faker"])
    parser.add_argument("--ten-times", action="store_true", help="also run veu alone on ten times the rows")
    arguments = parser.parse_args()
    print(f"veu --help: {measure_median_cost(5, VEU, '--help').seconds:.2f} s")
    with tempfile.TemporaryDirectory() as name:
        time_tools(Path(name), 1000, 5, arguments.peers)
        time_tools(Path(name), arguments.rows, 5, arguments.peers)
        check_copy(Path(name))
        if arguments.ten_times:
            time_tools(Path(name), 10 * arguments.rows, 3, [])


if __name__ == "__main__":
    main()

"""Time the whole `veu mask` process on the same customers in each file format.

python benchmarks/formats.py [--rows 1000 1000000] [--only utf-8 xlsx]

Excel gets at most 200,000 rows, and is compared with a pandas read and write with each pair of engines that
is installed (openpyxl, python-calamine, XlsxWriter). Legacy encodings are compared with UTF-8 on the same text.
"""

import argparse
import gzip
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl
from customers import generate_customers
from faker.providers.address.ko_KR import Provider as AddressProvider
from faker.providers.person.ko_KR import Provider as PersonProvider
from measure import VEU, ProcessCost, measure_command

EXCEL_ROWS = 200_000
FILES = {
    "utf-8": "utf-8.csv",
    "cp1252": "cp1252.csv",
    "utf-16": "utf-16.csv",
    "utf-8, Korean": "utf-8.korean.csv",
    "cp949": "cp949.korean.csv",
    "gzip": "customers.csv.gz",
    "parquet": "customers.parquet",
    "jsonl": "customers.jsonl",
    "json": "customers.json",
    "xlsx": "customers.xlsx",
}
BASELINES = {"cp1252": "utf-8", "utf-16": "utf-8", "cp949": "utf-8, Korean"}
PANDAS_ENGINES = [("openpyxl", "openpyxl"), ("calamine", "xlsxwriter")]
PANDAS_SCRIPT = """
import pandas, sys
pandas.read_excel(sys.argv[1], engine={!r}).to_excel(sys.argv[2], engine={!r}, index=False)
"""


def write_sample(path: Path, row_count: int) -> None:
    table = generate_customers(row_count)
    if ".korean" in path.suffixes:
        table = to_korean(table)
    match path.suffix:
        case ".csv":
            path.write_bytes(table.write_csv().encode(path.name.partition(".")[0]))
        case ".gz":
            path.write_bytes(gzip.compress(table.write_csv().encode(), 6))
        case ".parquet":
            table.write_parquet(path, row_group_size=65_536)
        case ".jsonl":
            table.write_ndjson(path)
        case ".json":
            table.write_json(path)
        case ".xlsx":
            table.write_excel(path)  # Through XlsxWriter, which shares strings as Excel does.


def to_korean(table):
    """Return `table` with Korean names, phone numbers, addresses and cities."""
    random = np.random.default_rng(1)

    def sample_values(options):
        return pl.Series(list(options)).gather(random.integers(len(options), size=table.height))

    city = sample_values(AddressProvider.metropolitan_cities)
    return table.with_columns(
        name=sample_values(PersonProvider.last_names) + sample_values(PersonProvider.first_names),
        phone="010-" + pl.col("phone").str.tail(9),
        address=city
        + " "
        + sample_values(AddressProvider.boroughs)
        + " 중앙로 "
        + pl.col("address").str.extract(r"(\d+)$"),
        city=city,
    )


def print_result(
    label: str, row_count: int, cost: ProcessCost, baseline: tuple[str, ProcessCost] | None = None
) -> None:
    ratio = f"{cost.seconds / baseline[1].seconds:.2f} × {baseline[0]}" if baseline else ""
    print(
        f"| {label} | {row_count:,} | {cost.seconds:.2f} | {cost.cpu_seconds:.2f} | {cost.megabytes:.0f} | {ratio} |",
        flush=True,
    )


def compare_formats(formats: list[str], max_row_count: int) -> None:
    costs: dict[str, ProcessCost] = {}
    for name in formats:
        row_count = min(max_row_count, EXCEL_ROWS) if name == "xlsx" else max_row_count
        with tempfile.TemporaryDirectory() as directory:
            source, copy = Path(directory, FILES[name]), Path(directory, f"copy-{FILES[name]}")
            write_sample(source, row_count)
            costs[name] = measure_command(VEU, "mask", source, copy)
            baseline = BASELINES.get(name)
            print_result(
                name, row_count, costs[name], (baseline, costs[baseline]) if baseline in costs else None
            )
            for reader, writer in PANDAS_ENGINES if name == "xlsx" else ():
                if all(map(find_spec, ["pandas", reader.replace("calamine", "python_calamine"), writer])):
                    cost = measure_command(
                        sys.executable, "-c", PANDAS_SCRIPT.format(reader, writer), source, copy
                    )
                    print_result(
                        f"pandas ({reader}, {writer}), no masking", row_count, cost, ("veu", costs[name])
                    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=FILES, default=list(FILES))
    arguments = parser.parse_args()
    print("| Format | Rows | Seconds | CPU seconds | Peak MB | Against |\n|---|---|---|---|---|---|")
    for count in arguments.rows:
        compare_formats(arguments.only, count)

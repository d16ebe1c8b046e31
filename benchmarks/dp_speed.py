"""Time a grouped private query as a whole process, and noising a column compared with a direct OpenDP call.

python benchmarks/dp_speed.py [--rows 10000000] [--values 200000]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from measure import VEU, measure_median_cost

import veu
from veu.dp.privacy import Privacy
from veu.dp.sampler import GRID_STEPS, NoiseSampler, load_opendp

QUERY = "mean --column pay --bounds 0,20000 --person id --by state --delta 1e-7 --epsilon 1"


def time_queries(row_count: int) -> None:
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "id": random.integers(1, row_count // 3, row_count),
            "state": pl.Series([f"S{number}" for number in range(27)]).gather(
                random.integers(27, size=row_count)
            ),
            "pay": random.lognormal(8, 0.7, row_count).round(2),
        }
    )
    with tempfile.TemporaryDirectory() as directory:
        table.write_csv(Path(directory) / "pay.csv")
        table.write_parquet(Path(directory) / "pay.parquet")
        for name, extra in (
            ("pay.csv", ""),
            ("pay.parquet", ""),
            ("pay.csv", " --rows-each 3 --groups-each 2"),
        ):
            cost = measure_median_cost(
                3, VEU, "dp", "query", Path(directory) / name, *(QUERY + extra).split()
            )
            print(
                f"grouped mean of {row_count:,} rows, {name}{extra}: {cost.seconds:.2f} s, {cost.megabytes:.0f} MB"
            )


def time_noise(count: int) -> None:
    dp, values = load_opendp(), np.random.default_rng(0).random(count)
    domain = dp.vector_domain(dp.atom_domain(T=float, nan=False), size=count)
    for privacy, make_measurement, metric in (
        (Privacy(1), dp.make_laplace, dp.l1_distance),
        (Privacy(1, 1e-7, "gaussian"), dp.make_gaussian, dp.l2_distance),
    ):
        rule = {"action": "noise", "bounds": [0, 1], **vars(privacy)}
        plan = veu.Plan.from_dict({"version": 1, "tables": {"data": {"columns": {"x": rule}}}})
        measurement = make_measurement(
            domain, metric(T=float), NoiseSampler(privacy, GRID_STEPS).scale / GRID_STEPS
        )
        veu.mask(pl.DataFrame({"x": values[:1]}), plan)
        veu_seconds, opendp_seconds = (
            measure_seconds(veu.mask, pl.DataFrame({"x": values}), plan),
            measure_seconds(measurement, values),
        )
        print(
            f"{privacy.mechanism}: veu {count / veu_seconds:,.0f}/s, OpenDP {count / opendp_seconds:,.0f}: "
            f"{opendp_seconds / veu_seconds:.1f} x"
        )


def measure_seconds(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--values", type=int, default=200_000)
    arguments = parser.parse_args()
    time_queries(arguments.rows)
    time_noise(arguments.values)

"""Time Spark in local mode: masking against a Faker UDF, auditing and linkage.

    python benchmarks/on_spark.py [--rows N] [--cores N] [--only mask|audit|link] [--data DATA]

Each job reads Parquet and writes Parquet, in a session that has already done it once on a few rows. CPU seconds
are those of the driver, the JVM and the Python workers together, as Linux counts them. Linkage needs DATA, which
holds corpus/pt_BR.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl
from customers import generate_customers
from link_sets import BrazilianGenerator, generate_dataset
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

import veu
import veu.spark

WARM_UP_ROW_COUNT = 5000
FAKER_METHODS = {
    "name": "name",
    "email": "email",
    "cpf": "cpf",
    "phone": "cellphone_number",
    "address": "street_address",
    "birth_date": "date_of_birth",
}


def read_cpu_seconds(pid: int) -> float:
    """Return the CPU time of `pid` and all its descendants, running or terminated."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return 0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(
        map(read_cpu_seconds, map(int, children.split()))
    )


def time_job(label: str, row_count: int, job: Callable[[], object]) -> None:
    start, cpu = time.perf_counter(), read_cpu_seconds(os.getpid())
    job()
    seconds, cpu = time.perf_counter() - start, read_cpu_seconds(os.getpid()) - cpu
    if row_count > 2 * WARM_UP_ROW_COUNT:
        print(
            f"{label}: {row_count:,} rows, {seconds:.1f} s, {cpu:.1f} CPU s, {row_count / cpu:,.0f} rows a CPU second"
        )


def mask_with_faker(df: DataFrame) -> DataFrame:
    """Mask `df` in the fastest conventional way: an Arrow UDF for each column, and one Faker per worker."""

    def build_udf(method: str):
        def generate_value(_):
            import faker

            if not hasattr(faker, "shared"):
                faker.shared = faker.Faker("pt_BR")
            return getattr(faker.shared, method)()

        return sql.udf(generate_value, "date" if method == "date_of_birth" else "string", useArrow=True)

    return df.withColumns({column: build_udf(method)(column) for column, method in FAKER_METHODS.items()})


class SparkBenchmark:
    def __init__(self, spark: SparkSession, directory: Path, cores: int) -> None:
        self.spark, self.directory, self.cores, self.key = spark, directory, cores, veu.Key.generate()

    def load_via_parquet(self, name: str, table: pl.DataFrame) -> DataFrame:
        (directory := self.directory / f"{name}{table.height}").mkdir(exist_ok=True)
        for number, part in enumerate(table.iter_slices(-(-table.height // self.cores))):
            part.write_parquet(directory / f"{number}.parquet")
        return self.spark.read.parquet(str(directory))

    def write_and_reload(self, df: DataFrame, name: str = "out") -> DataFrame:
        df.write.parquet(str(self.directory / name), mode="overwrite")
        return self.spark.read.parquet(str(self.directory / name))

    def time_mask(self, row_count: int) -> None:
        df, faker_row_count = (
            self.load_via_parquet("customers", generate_customers(row_count)),
            max(row_count // 10, WARM_UP_ROW_COUNT),
        )
        time_job("copy, no masking", row_count, lambda: self.write_and_reload(df))
        time_job(
            "veu.spark.mask, with its scan",
            row_count,
            lambda: self.write_and_reload(veu.spark.mask(df, key=self.key)),
        )
        df = self.load_via_parquet("customers", generate_customers(faker_row_count))
        time_job("Faker UDF", faker_row_count, lambda: self.write_and_reload(mask_with_faker(df)))

    def time_audit(self, row_count: int) -> None:
        df = self.load_via_parquet("customers", generate_customers(row_count))
        masked = self.write_and_reload(veu.spark.mask(df, key=self.key))
        time_job("veu.spark.audit", row_count, lambda: veu.spark.audit(masked))
        time_job("veu.spark.audit with the original", row_count, lambda: veu.spark.audit(masked, df))

    def time_link(self, row_count: int, data: Path) -> None:
        """Time linkage. Each owner gets half of `row_count` records, and half of those have a match."""
        people, key = (
            generate_dataset("Brazilian", BrazilianGenerator(data), row_count // 2, 0.5),
            veu.Key.generate("linkage"),
        )
        tables, link = (
            {"a": self.load_via_parquet("a", people.a), "b": self.load_via_parquet("b", people.b)},
            veu.spark.link,
        )
        schema, encodings, ids, pairs = link.schema(tables["a"]), {}, {}, []

        def encode_tables() -> None:
            for side, df in tables.items():
                encoded = link.encode(df, schema, key, id="id")
                encodings[side] = self.write_and_reload(encoded.encodings, f"encodings_{side}")
                ids[side] = self.write_and_reload(encoded.ids, f"ids_{side}").toDF(
                    f"handle_{side}", f"id_{side}"
                )

        def match_encodings() -> None:
            pairs.append(
                self.write_and_reload(
                    link.match(*encodings.values(), block_records=min(row_count // 2, 500_000))
                )
            )

        time_job("veu.spark.link.encode", row_count, encode_tables)
        time_job("veu.spark.link.match", row_count, match_encodings)
        links = pl.DataFrame(pairs[0].join(ids["a"], "handle_a").join(ids["b"], "handle_b").toArrow())
        correct_count = links.join(people.truth.cast(pl.String), on=["id_a", "id_b"]).height
        print(
            f"{links.height:,} links of {row_count:,} records, "
            f"F1 {2 * correct_count / (links.height + len(people.truth)):.4f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--only", choices=["mask", "audit", "link"])
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.master": f"local[{arguments.cores}]",
        "spark.driver.memory": "2g",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": 2 * arguments.cores,
    }
    with (
        tempfile.TemporaryDirectory() as directory,
        SparkSession.builder.config(map=settings).getOrCreate() as spark,
    ):
        benchmark = SparkBenchmark(spark, Path(directory), arguments.cores)
        jobs = {
            "mask": benchmark.time_mask,
            "audit": benchmark.time_audit,
            "link": lambda row_count: benchmark.time_link(row_count, arguments.data),
        }
        for name in [arguments.only] if arguments.only else list(jobs)[: 3 if arguments.data else 2]:
            for row_count in (WARM_UP_ROW_COUNT, arguments.rows):
                jobs[name](row_count)


if __name__ == "__main__":
    main()

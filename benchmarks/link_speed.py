"""Linkage speed compared with clkhash and anonlink, then a million records against a million.

    python benchmarks/link_speed.py DATA [--rows N] [--only peers|million] [--keep DIRECTORY]

DATA holds corpus/pt_BR. The records have a name, a mother's name, a city and a birth date, and half have a match.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl
from link_sets import BrazilianGenerator, generate_dataset
from measure import VEU, measure_command, prepare_peer_python

from veu import Key, link
from veu.linkage.calibration import NEIGHBOUR_COUNT
from veu.linkage.encodings import format_handles
from veu.linkage.matching import match_filters
from veu.linkage.neighbours import FilterIndex

ENCODED_COUNT, COMPARED_COUNT, SAMPLED_COUNT = 100_000, 20_000, 10_000


def write_files(data: Path, directory: Path, row_count: int) -> None:
    if not (directory / "truth.csv").exists():
        directory.mkdir(parents=True, exist_ok=True)
        people = generate_dataset("Brazilian", BrazilianGenerator(data), row_count, 0.5)
        for name, table in (("a", people.a), ("b", people.b), ("truth", people.truth)):
            table.sample(fraction=1, shuffle=True, seed=ord(name[0])).write_csv(directory / f"{name}.csv")


def measure_median_seconds(function: Callable[[], object]) -> float:
    def measure_once() -> float:
        start = time.perf_counter()
        function()
        return time.perf_counter() - start

    return sorted(measure_once() for _ in range(3))[1]


def compare_with_peers(directory: Path) -> None:
    """Both tools read the same CSV files, in a process that has already started."""
    files = directory / "a.csv", directory / "b.csv"
    python = prepare_peer_python("anonlink", "anonlink", "clkhash", "setuptools<80")
    command = [python, "-W", "ignore", Path(__file__).with_name("link_peer.py"), *files, str(COMPARED_COUNT)]
    peer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    schema, key = link.schema(files[0]), Key.generate("linkage")

    def encode_files() -> list[link.Encoded]:
        return [link.encode(file, schema, key, id="id") for file in files]

    a, b = (encoded.encodings.filters for encoded in encode_files())
    a = a[:COMPARED_COUNT]
    encoding = 2 * ENCODED_COUNT / measure_median_seconds(encode_files)
    comparison = (
        len(a) * len(b) / measure_median_seconds(lambda: FilterIndex(b).find_nearest(a, NEIGHBOUR_COUNT))
    )
    for name, veu_rate, peer_name in (
        ("encoding", encoding, "clkhash"),
        ("comparison", comparison, "anonlink"),
    ):
        print(
            f"{name}: veu {veu_rate:,.0f}/s, {peer_name} {peer[name]:,.0f}/s: {veu_rate / peer[name]:.1f} times"
        )


def measure_at_scale(directory: Path) -> None:
    schema, key, pairs = directory / "link.toml", directory / "link.key", directory / "pairs.csv"
    link.schema(directory / "a.csv").save(schema, overwrite=True)
    if not key.exists():
        Key.generate("linkage").save(key)
    costs = {}
    for side in "ab":
        files = directory / f"{side}.csv", directory / f"{side}.enc", "--ids", directory / f"{side}_ids.csv"
        options = "--schema", schema, "--key-file", key, "--id", "id", "--overwrite"
        costs[f"encode {side}"] = measure_command(VEU, "link", "encode", *files, *options)
    costs["match"] = measure_command(
        VEU, "link", "match", directory / "a.enc", directory / "b.enc", pairs, "--overwrite"
    )
    for step, cost in costs.items():
        print(f"{step}: {cost.seconds:.1f} s, {cost.megabytes:,.0f} MB")

    actual, truth = pl.read_csv(pairs), pl.read_csv(directory / "truth.csv")
    for side in "ab":
        ids = pl.read_csv(directory / f"{side}_ids.csv", new_columns=[f"handle_{side}", f"id_{side}"])
        truth = truth.join(ids, on=f"id_{side}")
    correct_count = len(actual.join(truth, on=actual.columns))
    print(f"{len(actual):,} links, F1 {2 * correct_count / (len(actual) + len(truth)):.4f}")

    # A sample of A against the whole of B. This counts a link that is lost for any reason, not only by blocking.
    a, b = (link.Encodings.load(directory / f"{side}.enc") for side in "ab")
    links = match_filters(a.filters[:SAMPLED_COUNT], b.filters, many=True, block=False).links
    full = pl.DataFrame(
        {
            "handle_a": format_handles(a.handles[links.rows_a]),
            "handle_b": format_handles(b.handles[links.rows_b]),
        }
    )
    lost = full.join(actual, on=actual.columns, how="anti")
    print(
        f"of {len(full):,} links that all-pairs finds on a sample, {len(lost) / len(full):.2%} are lost "
        f"({len(lost)}, of which {len(lost.join(truth, on=actual.columns))} were right)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["peers", "million"])
    parser.add_argument(
        "--keep", type=Path, help="a directory that keeps the generated files for the next run"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name, row_count, measure in (
            ("peers", ENCODED_COUNT, compare_with_peers),
            ("million", arguments.rows, measure_at_scale),
        ):
            if arguments.only in (None, name):
                directory = (arguments.keep or Path(temporary_directory)) / str(row_count)
                write_files(arguments.data, directory, row_count)
                measure(directory)


if __name__ == "__main__":
    main()

"""Rebuild the table of Andrade and Pires (2023, Figure 5) from the census records, check it, and study it.

python benchmarks/dp_paper.py CENSUS_DIRECTORY study.html [--picture docs/images/dp-study.svg]

The similarities here are the paper's own, and not those of `veu link`. It needs the xxhash package.
"""

import argparse
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
from measure import VEU
from xxhash import xxh64_intdigest

from veu.dp.study import EPSILONS, MECHANISMS, compute_auc_and_f1
from veu.pipeline.dp.study import draw_utility_chart, load_study

FILTER_BITS, HASH_COUNT = 100, 5
PUBLISHED_ROWS = {
    0: (1, 1, 1.0, 1.0, 1.0, 1.0, 1.0, 0),
    1: (1, 2, 1.0, 1.0, 1.0, 1.0, 1.0, 1),
    2: (1, 24, 0.361111, 0.220339, 0.382353, 0.79, 0.951444, 0),
    3: (1, 25, 0.361111, 0.220339, 0.382353, 0.79, 0.951444, 0),
    4: (1, 28, 0.393939, 0.245283, 0.406250, 0.81, 0.792928, 0),
    **{
        23503 + row: (id_, id_, 1.0, 1.0, 1.0, 1.0, 1.0, 0)
        for row, id_ in enumerate((727, 728, 741, 755, 778))
    },
}


def build_bloom_filter(name: str) -> np.ndarray:
    bits = np.zeros(FILTER_BITS, bool)
    for bigram in map("".join, pairwise(f"${name}$")):
        bits[[xxh64_intdigest(bigram.encode(), seed) % FILTER_BITS for seed in range(HASH_COUNT)]] = True
    return bits


def compute_byte_entropy(bits: np.ndarray) -> float:
    values = np.packbits(bits).astype(float)
    frequencies = values[values > 0] / values.sum()
    return -(frequencies * np.log(frequencies)).sum()


def build_paper_table(directory: Path) -> pl.DataFrame:
    records = pl.read_csv(directory / "paper_records.csv", infer_schema=False).fill_null("")
    gold = set(pl.read_csv(directory / "paper_gold.csv").rows())
    ids = records["id"].cast(pl.Int64).to_numpy()
    filters = np.array([build_bloom_filter(name) for name in records["first_name"] + records["last_name"]])
    entropies = np.array([compute_byte_entropy(bits) for bits in filters])

    blocks = records["first_name"].str.head(2)
    members = [np.flatnonzero(blocks == block) for block in blocks.unique(maintain_order=True)]
    a, b = np.array([(first, second) for block in members for first in block for second in block]).T
    x, y, shared = filters[a].sum(1), filters[b].sum(1), (filters[a] & filters[b]).sum(1)
    return pl.DataFrame(
        {
            "id1": ids[a],
            "id2": ids[b],
            "dice": 2 * shared / (x + y),
            "jaccard": shared / (x + y - shared),
            "overlap": shared / np.minimum(x, y),
            "hamming": 1 - (np.minimum(x, y) - shared) / FILTER_BITS,
            "entropy": 1 - np.abs(entropies[a] - entropies[b]),
            "is_match": [int(pair in gold) for pair in zip(ids[a].tolist(), ids[b].tolist(), strict=True)],
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("page", type=Path)
    parser.add_argument("--picture", type=Path)
    arguments = parser.parse_args()

    table = build_paper_table(arguments.directory)
    matching_row_count = sum(
        np.allclose(table.row(row), published, rtol=0, atol=5e-7) for row, published in PUBLISHED_ROWS.items()
    )
    print(
        f"{table.height:,} rows (the paper has 23,508); "
        f"{matching_row_count} of its {len(PUBLISHED_ROWS)} printed rows agree"
    )
    with tempfile.TemporaryDirectory() as directory:
        table.write_csv(pairs := Path(directory) / "pairs.csv")
        subprocess.run([VEU, "link", "study", pairs, arguments.page, "--overwrite"], check=True)
        study = load_study(pairs, "dice", "is_match", ["id1", "id2"], 1e-5)

    print(
        "One record is in up to",
        study.max_pairs_per_record,
        "pairs. AUC and F1 without noise:",
        compute_auc_and_f1(study.scores, study.matches),
    )
    curves = {mechanism: study.compute_curve(mechanism) for mechanism in MECHANISMS}
    for epsilon, *utilities in zip(EPSILONS, *curves.values(), strict=True):
        print(
            f"{epsilon:6}",
            *(f"| {utility.error:7.3f} {utility.auc:.3f} {utility.f1:.3f}" for utility in utilities),
        )
    if arguments.picture:
        arguments.picture.write_text(draw_utility_chart(curves, "auc"), encoding="utf-8")
    raise SystemExit(table.height != 23_508 or matching_row_count != len(PUBLISHED_ROWS))


if __name__ == "__main__":
    main()

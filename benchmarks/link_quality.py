"""Linkage quality with default settings, as a Markdown table.

    python benchmarks/link_quality.py DATA [--keys N] [--plot FILE.svg] [--duplicates]

DATA holds linkage/ and corpus/. Each set is linked under N fresh keys, since the key decides which bits collide.
"""

import argparse
from pathlib import Path
from statistics import mean

import polars as pl
from link_sets import build_datasets

from veu import link


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keys", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="output path for the score histogram of the historical set")
    parser.add_argument(
        "--duplicates", action="store_true", help="concatenate each set's files and deduplicate"
    )
    arguments = parser.parse_args()

    print(
        "| Set | Records | True pairs | Links | Wrong | Expected wrong | Precision | Recall | F1 | Lowest F1 |"
    )
    print("|---" * 10 + "|")
    for dataset in build_datasets(arguments.data):
        tables = [pl.concat([dataset.a, dataset.b])] * 2 if arguments.duplicates else [dataset.a, dataset.b]
        runs = [link.run(*tables, id="id") for _ in range(arguments.keys)]
        evaluations = [run.evaluate(dataset.truth) for run in runs]
        qualities = [evaluation.quality for evaluation in evaluations]
        link_count = mean(len(run.links) for run in runs)
        counts = (
            len(dataset.truth),
            link_count,
            link_count - mean(quality.right_links for quality in qualities),
            mean(run.links.expected_wrong for run in runs),
        )
        metrics = [
            mean(getattr(quality, name) for quality in qualities) for name in ("precision", "recall", "f1")
        ]
        metrics.append(min(quality.f1 for quality in qualities))
        cells = [
            dataset.name,
            f"{len(dataset.a):,} + {len(dataset.b):,}",
            *(f"{count:,.0f}" for count in counts),
        ]
        print(
            "|",
            " | ".join(cells + [f"{metric:.3f}" if len(dataset.truth) else "" for metric in metrics]),
            "|",
            flush=True,
        )
        if arguments.plot and dataset.name == "historical":
            evaluations[0].save_plot(arguments.plot, overwrite=True)


if __name__ == "__main__":
    main()

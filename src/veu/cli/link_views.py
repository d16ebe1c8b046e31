"""Terminal output of `veu link`."""

from dataclasses import asdict
from typing import Any

from veu.cli.terminal import format_count, print_message, show_table
from veu.pipeline.link.evaluate import Evaluation
from veu.pipeline.link.match import Links


def show_links(links: Links) -> None:
    """Print the number of links, the expected errors and the number of comparisons."""
    a, b, matching = links.a, links.b, links.matching
    if links.is_within_one_file:
        summary, sparse_counts = (
            f"Found {format_count(len(links), 'pair')} of duplicates among {len(a):,} records.",
            f"{a.sparse_count:,}",
        )
    else:
        summary = f"Linked {format_count(len(links), 'pair')} between {len(a):,} and {len(b):,} records."
        sparse_counts = f"{a.sparse_count:,} in A and {b.sparse_count:,} in B"
    print_message(summary, to_stdout=True, style="bold")
    lines = [
        f"Confident of {links.confident_count:,} (a probability of 95% or more). "
        f"Expect about {links.expected_wrong:,.0f} wrong and {links.expected_missed:,.0f} missed.",
        f"Blocked on the encodings: {matching.comparison_count:,} comparisons."
        if matching.blocked
        else "Compared all pairs.",
    ]
    if a.sparse_count or b.sparse_count:
        lines.append(f"Records with too few values to link: {sparse_counts}.")
    print_message("\n".join(lines), to_stdout=True)


def show_evaluation(evaluation: Evaluation) -> None:
    """Print the quality against known pairs, if any, and the exposure to frequency analysis."""
    if quality := evaluation.quality:
        metrics = {
            "Precision": quality.precision,
            "Recall": quality.recall,
            "F1": quality.f1,
            "Blocking recall": quality.blocking_recall,
            "Reduction": quality.reduction,
        }
        rows = [((name, f"{value:.4f}"), None) for name, value in metrics.items()]
        show_table(f"\nAgainst {format_count(quality.known_pairs, 'known pair')}", ("Measure", "Value"), rows)
    columns = [
        (
            f"{exposure.commonest_filter:,}",
            f"{exposure.repeated:.2%}",
            f"{exposure.guessable:.2%}",
            f"{exposure.bit_gini:.3f}",
            f"{exposure.bit_distance:.3f}",
        )
        for exposure in (evaluation.exposure_a, evaluation.exposure_b)
    ]
    names = (
        "Records with the most frequent filter",
        "Records whose filter repeats",
        "Records identifiable by filter frequency",
        "Unevenness of bits (Gini)",
        "Unevenness of bits (Jensen-Shannon)",
    )
    exposure_rows = ((row, None) for row in zip(names, *columns, strict=True))
    show_table("Exposure to frequency analysis (lower is safer)", ("Measure", "A", "B"), exposure_rows)


def build_evaluation_dict(links: Links, evaluation: Evaluation) -> dict[str, Any]:
    """Return the JSON document of `veu link evaluate --json`."""
    return {
        "links": len(links),
        "expected_wrong": links.expected_wrong,
        "expected_missed": links.expected_missed,
        **(asdict(evaluation.quality) if evaluation.quality else {}),
        "exposure_a": asdict(evaluation.exposure_a),
        "exposure_b": asdict(evaluation.exposure_b),
    }

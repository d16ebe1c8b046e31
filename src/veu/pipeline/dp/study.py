"""`veu link study`: write an HTML page on how noise affects labelled linkage scores."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from veu.charts import Axis, Series, draw_chart
from veu.dp.privacy import Mechanism, Privacy
from veu.dp.study import EPSILONS, MECHANISMS, PAPER_CHOICE, NoiseStudy, ScoreUtility, compute_auc_and_f1
from veu.errors import VeuError
from veu.files import validate_destination, write_atomically
from veu.io import open_source
from veu.pipeline.dp.reading import select_table, validate_columns
from veu.text.numbers import parse_numbers
from veu.text.typed import as_text

_MAX_PLOTTED_SCORES = 400
_MATCH_LABELS, _NON_MATCH_LABELS = ["1", "1.0", "true", "yes"], ["0", "0.0", "false", "no"]
_PAGE_TEMPLATE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Noise on linkage scores: a study</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1f2937; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }}
.warning {{ background: #fef3c7; border-left: 4px solid #b45309; padding: .6rem 1rem }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: .15rem .8rem; text-align: right; border-bottom: 1px solid #e5e7eb }}
svg {{ max-width: 100%; height: auto }}
</style>
<h1>Noise on linkage scores</h1>
<p class="warning"><b>This is a study, not a private release.</b> It shows original scores.
Keep it as you keep them.</p>
<p>{pairs:,} pairs, of which {matches:,} match, scored by <b>{score}</b>. Without noise the AUC is {auc:.3f}
and the best F1 is {f1:.3f}. One record is in up to {pairs_each:,} pairs.
Gaussian noise has δ = {delta:g}. Each figure is a mean of five runs.</p>
<h2>The two mechanisms at equal privacy</h2>
<p>Here ε is the true loss for one score, whose sensitivity is 1 because it ranges from 0 to 1.</p>
{curves}
{equal}
<h2>The paper's experiment</h2>
<p>Andrade and Pires (2023) chose the noise from a sensitivity <i>s</i> and a nominal ε, and settled on
<i>s</i> = 0.025 and ε = 0.78. These are the first {plotted} scores at that setting.</p>
{scatters}
<p>A nominal ε is true only where <i>s</i> is the real sensitivity,
and a record loses it again in each of its pairs.</p>
{grid}
</html>
"""


def load_study(location: str | Path, score: str, label: str, ids: Sequence[str], delta: float) -> NoiseStudy:
    """Return a study of the columns `score` and `label` at `location`. `ids` names the two record id columns.

    Raise `VeuError` if a column is missing, a score is outside [0, 1], a label is not boolean, or all labels are
    equal.
    """
    Privacy(1, delta, "gaussian")  # Raises if `delta` is out of range.
    with open_source(location) as source:
        table = select_table(source, None)
        validate_columns(table, [score, label, *ids])
        pairs = pl.concat(table.read_frames())
    scores, labels = parse_numbers(pairs[score]), as_text(pairs[label]).str.strip_chars().str.to_lowercase()
    for column, is_valid, expected in (
        (score, scores.is_between(0, 1), "a score from 0 to 1"),
        (label, labels.is_in(_MATCH_LABELS + _NON_MATCH_LABELS), "1 for a match or 0"),
    ):
        if len(invalid_indices := (~is_valid.fill_null(False)).arg_true()):
            raise VeuError(
                f'{table.name}, column "{column}", row {invalid_indices[0] + 1}: should be {expected}.'
            )
    matches = labels.is_in(_MATCH_LABELS).to_numpy()
    if matches.all() or not matches.any():
        raise VeuError(f'{table.name}, column "{label}": a study needs both matches and other pairs.')
    return NoiseStudy(scores.to_numpy(), matches, _count_max_pairs_per_record(pairs, ids), delta)


def _count_max_pairs_per_record(pairs: pl.DataFrame, ids: Sequence[str]) -> int:
    """Return the maximum number of `pairs` that contain one id.

    An id in both columns counts as one record, as it is when a file is compared with itself.
    """
    first, second = (as_text(pairs[name]) for name in ids)
    return int(pl.concat([first, second.filter(second != first)]).unique_counts().to_numpy().max())


def write_study(study: NoiseStudy, score: str, page: Path, *, overwrite: bool) -> None:
    """Write `study` to the HTML file `page`. `score` is the name of the score column."""
    validate_destination(page, overwrite=overwrite)
    curves = {mechanism: study.compute_curve(mechanism) for mechanism in MECHANISMS}
    auc, f1 = compute_auc_and_f1(study.scores, study.matches)
    curve_rows = (
        [
            epsilon,
            *(getattr(curves[name][index], measure) for measure in ("error", "auc", "f1") for name in curves),
        ]
        for index, epsilon in enumerate(EPSILONS)
    )
    grid = (
        [
            result.mechanism.title(),
            result.sensitivity,
            result.nominal,
            result.per_score,
            result.per_record,
            *vars(result.utility).values(),
        ]
        for result in study.evaluate_grid()
    )
    html = _PAGE_TEMPLATE.format(
        pairs=len(study.scores),
        matches=int(study.matches.sum()),
        score=escape(score),
        auc=auc,
        f1=f1,
        pairs_each=study.max_pairs_per_record,
        delta=study.delta,
        plotted=min(_MAX_PLOTTED_SCORES, len(study.scores)),
        curves="".join(draw_utility_chart(curves, measure) for measure in _AXES_BY_MEASURE),
        equal=_render_table(
            ["True ε", *(f"{title}, {name.title()}" for title in ("Error", "AUC", "F1") for name in curves)],
            curve_rows,
        ),
        scatters="".join(_draw_scatter_plot(study, mechanism) for mechanism in MECHANISMS),
        grid=_render_table(
            ["Noise", "s", "Nominal ε", "True ε, one score", "True ε, one record", "Error", "AUC", "F1"], grid
        ),
    )
    with write_atomically(page, overwrite=overwrite) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8")


_AXES_BY_MEASURE = {"error": Axis("Mean absolute error", log=True), "auc": Axis("AUC"), "f1": Axis("Best F1")}


def draw_utility_chart(curves: Mapping[Mechanism, list[ScoreUtility]], measure: str) -> str:
    """Return an SVG chart of `measure` against ε, with one line for each mechanism in `curves`."""
    lines = [
        Series(name.title(), EPSILONS, [getattr(utility, measure) for utility in curve])
        for name, curve in curves.items()
    ]
    return draw_chart(lines, Axis("True ε for one score", log=True), _AXES_BY_MEASURE[measure])


def _draw_scatter_plot(study: NoiseStudy, mechanism: Mechanism) -> str:
    """Return an SVG plot of the first scores, with and without noise at the paper's parameters."""
    noisy = study.draw_noisy_scores(mechanism, study.compute_paper_scale(mechanism, *PAPER_CHOICE))[
        :_MAX_PLOTTED_SCORES
    ]
    indices = np.arange(len(noisy))
    series = [
        Series("Original", indices, study.scores[:_MAX_PLOTTED_SCORES], False),
        Series(f"With {mechanism.title()} noise", indices, noisy, False),
    ]
    return draw_chart(series, Axis("Pair"), Axis("Score"), width=490)


def _render_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Return an HTML table. `headers` and the strings in `rows` are not escaped."""

    def format_cell(value: str | float) -> str:
        return value if isinstance(value, str) else f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"

    body = "".join("<tr>" + "".join(f"<td>{format_cell(value)}" for value in row) + "\n" for row in rows)
    return f"<table><tr>{''.join(f'<th>{header}' for header in headers)}\n{body}</table>"

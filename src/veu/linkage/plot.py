"""The histogram of match probabilities, with the link threshold marked."""

import numpy as np

from veu.arrays import Floats, Mask
from veu.charts import draw_histogram
from veu.i18n import Translator
from veu.linkage.assignment import LINK_THRESHOLD

_LOG_ODDS_LIMIT, _BIN_COUNT = 4, 32  # Odds from 1:10,000 to 10,000:1. The outer bins include the tails.
_TICKS = ("≤ 0.01%", "0.1%", "1%", "9%", "50%", "91%", "99%", "99.9%", "≥ 99.99%")
_BLUE, _ORANGE, _GREY = "#2166ac", "#e08214", "#777"


def plot_match_probabilities(
    probabilities: Floats, is_true_match: Mask | None, translator: Translator
) -> str:
    """Return an SVG histogram of `probabilities`, split by `is_true_match` if the ground truth is known."""
    groups = [(translator("linkage.pairs"), _GREY, probabilities)]
    if is_true_match is not None:
        groups = [
            (translator("linkage.two_people"), _ORANGE, probabilities[~is_true_match]),
            (translator("linkage.one_person"), _BLUE, probabilities[is_true_match]),
        ]
    threshold_label = translator("linkage.threshold", count=int((probabilities >= LINK_THRESHOLD).sum()))
    return draw_histogram(
        [
            (label, colour, np.histogram(_to_axis_fraction(subset), _BIN_COUNT, (0, 1))[0])
            for label, colour, subset in groups
        ],
        title=translator("linkage.title"),
        x_title=translator("linkage.chance"),
        y_title=translator("linkage.pairs"),
        x_ticks=[tick.replace(".", translator.number(0, 1)[1]) for tick in _TICKS],
        markers={threshold_label: float(_to_axis_fraction(np.array(LINK_THRESHOLD)))},
        format_count=translator.number,
    )


def _to_axis_fraction(probabilities: Floats) -> Floats:
    """Return the position of each probability on the log-odds axis, from 0 to 1."""
    clipped = np.clip(probabilities, 1e-9, 1 - 1e-9)
    return np.asarray(np.clip(np.log10(clipped / (1 - clipped)) / (2 * _LOG_ODDS_LIMIT) + 0.5, 0, 1))

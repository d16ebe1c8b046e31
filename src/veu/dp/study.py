"""The effect of noise on linkage scores: the experiment of Andrade and Pires (2023), with the true epsilon added.

A study is not a private release. It shows the original scores, so its noise may come from NumPy.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from veu.arrays import Floats, Mask
from veu.dp.privacy import Mechanism, Privacy
from veu.dp.sampler import GRID_STEPS, NoiseSampler

MECHANISMS: tuple[Mechanism, ...] = ("laplace", "gaussian")
PAPER_SENSITIVITIES, PAPER_EPSILONS = (0.025, 1.05, 3.0), (0.025, 0.78, 1.5, 2.5)
PAPER_CHOICE = (0.025, 0.78)
EPSILONS = (0.1, 0.3, 1, 2, 3, 5, 10, 20, 30, 50, 100, 300, 1000)
_REPEAT_COUNT = 5


@dataclass(frozen=True)
class ScoreUtility:
    """The usefulness of noisy scores for classifying pairs."""

    error: float
    """The mean absolute change in a score."""
    auc: float
    f1: float
    """The F1 at the best threshold."""


@dataclass(frozen=True)
class GridSetting:
    """A cell of the paper's grid, with its nominal epsilon and its true epsilon per score and per record."""

    mechanism: Mechanism
    sensitivity: float
    nominal: float
    per_score: float
    per_record: float
    utility: ScoreUtility


class NoiseStudy:
    """Noise experiments on `scores`, labelled by `matches`. A record is in at most `pairs_each` pairs."""

    def __init__(self, scores: Floats, matches: Mask, pairs_each: int, delta: float) -> None:
        self.scores, self.matches, self.max_pairs_per_record, self.delta = scores, matches, pairs_each, delta
        self._random = np.random.default_rng(0)

    def compute_paper_scale(self, mechanism: Mechanism, sensitivity: float, epsilon: float) -> float:
        """Return the noise scale by the paper's formulas. Its Gaussian formula is valid only for `epsilon` below 1."""
        return (
            sensitivity
            / epsilon
            * (math.sqrt(2 * math.log(1.25 / self.delta)) if mechanism == "gaussian" else 1)
        )

    def evaluate_grid(self) -> list[GridSetting]:
        """Evaluate every combination of the paper's mechanisms, sensitivities and epsilons."""
        settings = []
        for mechanism, sensitivity, nominal in product(MECHANISMS, PAPER_SENSITIVITIES, PAPER_EPSILONS):
            scale = self.compute_paper_scale(mechanism, sensitivity, nominal)
            sampler = self._create_sampler(mechanism, nominal)
            per_score, per_record = (
                sampler.compute_epsilon(scale * GRID_STEPS, value_count)
                for value_count in (1, self.max_pairs_per_record)
            )
            settings.append(
                GridSetting(
                    mechanism,
                    sensitivity,
                    nominal,
                    per_score,
                    per_record,
                    self.measure_utility(mechanism, scale),
                )
            )
        return settings

    def compute_curve(self, mechanism: Mechanism) -> list[ScoreUtility]:
        """Return the utility at each of `EPSILONS`, taken as the true epsilon of one score."""
        return [
            self.measure_utility(mechanism, self._create_sampler(mechanism, epsilon).scale / GRID_STEPS)
            for epsilon in EPSILONS
        ]

    def draw_noisy_scores(self, mechanism: Mechanism, scale: float) -> Floats:
        """Return the scores with noise of `mechanism` and `scale` added."""
        draw = self._random.laplace if mechanism == "laplace" else self._random.normal
        return np.asarray(self.scores + draw(0, scale, len(self.scores)))

    def measure_utility(self, mechanism: Mechanism, scale: float) -> ScoreUtility:
        """Return the mean utility over several draws of noise of `mechanism` and `scale`."""
        runs = []
        for _ in range(_REPEAT_COUNT):
            noisy = self.draw_noisy_scores(mechanism, scale)
            runs.append((np.abs(noisy - self.scores).mean(), *compute_auc_and_f1(noisy, self.matches)))
        return ScoreUtility(*np.mean(runs, axis=0).tolist())

    def _create_sampler(self, mechanism: Mechanism, epsilon: float) -> NoiseSampler:
        return NoiseSampler(Privacy(epsilon, self.delta, mechanism), GRID_STEPS)


def compute_auc_and_f1(scores: Floats, matches: Mask) -> tuple[float, float]:
    """Return the area under the ROC curve of `scores` against `matches`, and the best F1 over all thresholds."""
    _, levels = np.unique(-scores, return_inverse=True)
    true_positives = np.append(0, np.cumsum(np.bincount(levels, matches)))
    false_positives = np.append(0, np.cumsum(np.bincount(levels, ~matches)))
    return float(
        np.trapezoid(true_positives / true_positives[-1], false_positives / false_positives[-1])
    ), float((2 * true_positives / (true_positives + false_positives + true_positives[-1])).max())

"""Noise from OpenDP's exact integer samplers.

Values are first quantized to a fine grid. That prevents floating-point leaks, and is twice as fast as OpenDP's own
sampling of floats.
"""

import bisect
import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veu.arrays import Floats, Indices
from veu.dp.privacy import Bounds, Privacy
from veu.errors import MissingExtraError

GRID_STEPS = 2**32
"""The number of grid steps across a value's range. Rounding moves a sum of ten million values by 0.1% of the range."""
_BATCH_SIZE = 2048
_ROUNDING_MARGIN = 1 + 1e-12
# Above this rho, OpenDP's conversion from zCDP overflows, and Bun and Steinke's looser bound is used.
_MAX_RHO = 200


@cache
def load_opendp() -> SimpleNamespace:
    """Return the OpenDP names that veu uses, avoiding its prelude, which imports scikit-learn.

    Raise `MissingExtraError` if OpenDP is not installed.
    """
    try:
        from opendp import accuracy, combinators, domains, measurements, metrics, mod
    except ImportError:
        raise MissingExtraError.from_extra("dp", "Differential privacy") from None
    mod.enable_features("contrib")
    modules = (accuracy, combinators, domains, measurements, metrics, mod)
    return SimpleNamespace(**{name: value for module in modules for name, value in vars(module).items()})


@dataclass(frozen=True)
class NoiseSampler:
    """Noise that guarantees `privacy` if a person can change `value_count` integers by up to `sensitivity` each."""

    privacy: Privacy
    sensitivity: int
    value_count: int = 1

    @property
    def scale(self) -> float:
        return _find_min_scale(self)

    def add_noise(self, numbers: NDArray[np.number]) -> Indices:
        """Return `numbers` as integers with noise added. OpenDP releases the GIL, so threads use every core."""
        measurement, numbers = self._create_measurement(self.scale), np.ascontiguousarray(numbers, np.int64)
        batches = np.array_split(numbers, len(numbers) // _BATCH_SIZE + 1)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return np.concatenate([np.array(noisy, np.int64) for noisy in pool.map(measurement, batches)])

    def compute_margin(self, alpha: float) -> int:
        """Return a bound that the absolute noise exceeds with probability at most `alpha`."""
        dp = load_opendp()
        if self.privacy.mechanism == "laplace":
            scale = max(self.scale, 0.1)  # The margin is 0 at this scale, and OpenDP overflows far below it.
            return math.ceil(float(dp.discrete_laplacian_scale_to_accuracy(scale, alpha))) - 1
        return math.ceil(float(dp.gaussian_scale_to_accuracy(self.scale, alpha)))

    def compute_epsilon(self, scale: float, value_count: int) -> float:
        """Return the true epsilon of noise of `scale`, at the same delta, for a person with `value_count` values."""
        if self.privacy.mechanism == "laplace":
            return float(self._create_measurement(scale).map(self.sensitivity * value_count))
        distance = math.nextafter(self.sensitivity * math.sqrt(value_count), math.inf)
        measurement, delta = self._create_measurement(scale), self.privacy.delta
        if (rho := float(measurement.map(distance))) > _MAX_RHO:
            return rho + 2 * math.sqrt(rho * math.log(1 / delta))
        return float(load_opendp().make_zCDP_to_approxDP(measurement).map(distance).epsilon(delta))

    def _create_measurement(self, scale: float) -> Any:
        dp = load_opendp()
        domain = dp.vector_domain(dp.atom_domain(T="i64"))
        if self.privacy.mechanism == "laplace":
            return dp.make_laplace(domain, dp.l1_distance(T="i64"), scale)
        return dp.make_gaussian(domain, dp.l2_distance(T="f64"), scale)


@lru_cache
def _find_min_scale(sampler: NoiseSampler) -> float:
    """Return the minimum noise scale that satisfies `sampler.privacy`."""
    epsilon = sampler.privacy.epsilon

    def is_sufficient(scale: float) -> bool:
        return sampler.compute_epsilon(scale, sampler.value_count) <= epsilon

    if sampler.privacy.mechanism == "laplace":
        scale = sampler.sensitivity * sampler.value_count / epsilon
        while not is_sufficient(scale):  # OpenDP rounds epsilon up.
            scale = math.nextafter(scale, math.inf)
        return scale
    # The scales tried are 0.07% apart.
    step = bisect.bisect_left(range(100_000), True, key=lambda step: is_sufficient(2 ** (step / 1000 - 15)))
    return float(2 ** (step / 1000 - 15))


def add_bounded_noise(values: Floats, bounds: Bounds, sampler: NoiseSampler) -> Floats:
    """Clamp the finite `values` to `bounds` and add noise. The sensitivity of `sampler` must be `GRID_STEPS`."""
    steps = np.rint(((values - bounds.low) / bounds.width).clip(0, 1) * GRID_STEPS)
    return np.asarray(bounds.low + sampler.add_noise(steps) / GRID_STEPS * bounds.width)


def select_groups(person_counts: Mapping[int, int], privacy: Privacy, groups_each: int) -> list[int]:
    """Return the keys of `person_counts` whose count, with discrete Laplace noise, reaches a threshold.

    Adding a person raises up to `groups_each` counts by 1, which costs epsilon, or creates that many groups of one,
    any of which is released with probability at most delta. The threshold is computed here, because some releases
    of OpenDP's `make_laplace_threshold` omit the probability mass at the threshold from their delta.
    """
    sampler = NoiseSampler(Privacy(privacy.epsilon), 1, groups_each)
    # P(noise >= m) = q ** m / (1 + q), where q = exp(-1 / scale). Solve for delta / groups_each.
    log_tail = math.log(privacy.delta) - math.log(groups_each) + math.log1p(math.exp(-1 / sampler.scale))
    threshold = 1 + math.ceil(-log_tail * sampler.scale * _ROUNDING_MARGIN)
    noisy_counts = sampler.add_noise(np.fromiter(person_counts.values(), np.int64)) if person_counts else ()
    return sorted(
        group for group, count in zip(person_counts, noisy_counts, strict=True) if count >= threshold
    )

"""Privacy parameters and value bounds. Both are declared by the user, never inferred from the data."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

from veu.errors import VeuError

type Mechanism = Literal["laplace", "gaussian"]

_EPSILON_RANGE = (1e-6, 1e4)
_MAX_DELTA = 0.01


@dataclass(frozen=True)
class Privacy:
    """An (epsilon, delta) guarantee and its noise mechanism. Construction raises `VeuError` if they are invalid."""

    epsilon: float
    delta: float = 0.0
    mechanism: Mechanism = "laplace"

    def __post_init__(self) -> None:
        if not _EPSILON_RANGE[0] <= self.epsilon <= _EPSILON_RANGE[1]:
            raise VeuError(
                f"Epsilon must be positive and finite, from 0.000001 to 10000 (got {self.epsilon:g}). "
                "A usual choice is 1."
            )
        if not 0 <= self.delta <= _MAX_DELTA:
            raise VeuError(
                f"Delta must be from 0 to {_MAX_DELTA} (got {self.delta:g}). A usual choice is 1e-7."
            )
        if self.mechanism == "gaussian" and not self.delta:
            raise VeuError("Gaussian noise needs a delta above 0. A usual choice is 1e-7.")

    def split_evenly(self, part_count: int) -> Self:
        """Return the parameters of one of `part_count` equal parts, under sequential composition."""
        return replace(self, epsilon=self.epsilon / part_count, delta=self.delta / part_count)

    @property
    def delta_used(self) -> float:
        """The delta that the mechanism consumes, which is 0 for Laplace noise."""
        return self.delta if self.mechanism == "gaussian" else 0.0


def format_privacy_cost(epsilon: float, delta: float) -> str:
    """Format `epsilon` and `delta` to four significant digits, rounded up so that the cost is never understated."""

    def format_rounded_up(number: float) -> str:
        unit = 10.0 ** (math.floor(math.log10(number)) - 3)
        return f"{math.ceil(round(number / unit, 6)) * unit:.4g}"

    return f"ε = {format_rounded_up(epsilon) if epsilon else 0}" + (
        f", δ = {format_rounded_up(delta)}" if delta else ""
    )


@dataclass(frozen=True)
class Bounds:
    """The range to which values are clamped. Construction raises `VeuError` if it is empty or not finite."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not -1e15 <= self.low < self.high <= 1e15:
            raise VeuError("Bounds must be two finite numbers, the lower first, as in 0,100.")

    @property
    def width(self) -> float:
        return self.high - self.low

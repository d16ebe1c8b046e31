"""Measure how vulnerable filters are to frequency analysis, from the frequencies of whole filters and of bits."""

from dataclasses import dataclass

import numpy as np

from veu.arrays import Floats
from veu.linkage.similarities import Filters, unpack_bits

_SAMPLE_SIZE = 100_000


@dataclass(frozen=True)
class Exposure:
    """Frequency analysis metrics. Each fraction and index is 0 if frequencies reveal nothing, and at most 1."""

    commonest_filter: int
    """The highest number of records with an identical filter."""
    repeated: float
    """The fraction of records whose filter is not unique."""
    guessable: float
    """The expected fraction of records that an attacker who knows every value's frequency identifies from repeats."""
    bit_gini: float
    """The Gini coefficient of the bit frequencies."""
    bit_distance: float
    """The Jensen-Shannon distance of the bit frequencies from the uniform distribution."""


def measure_exposure(filters: Filters) -> Exposure:
    """Return the metrics of the non-empty `filters`."""
    filters = filters[filters.any(axis=1)]
    if not len(filters):
        return Exposure(0, 0, 0, 0, 0)
    counts = np.unique(filters.view(f"V{filters[0].nbytes}"), return_counts=True)[1]
    # Of the filters that occur n times, a guess by frequency identifies one on average: n records.
    identified_count = np.unique(counts[counts > 1]).sum()

    frequencies = np.sort(unpack_bits(filters[:_SAMPLE_SIZE]).sum(axis=0, dtype=np.int64)).astype(float)
    frequencies /= frequencies.sum()
    uniform = np.full(len(frequencies), 1 / len(frequencies))
    gini = (2 * np.arange(len(frequencies)) + 1 - len(frequencies)) @ frequencies / len(frequencies)
    divergence = (
        _compute_entropy((frequencies + uniform) / 2)
        - (_compute_entropy(frequencies) + _compute_entropy(uniform)) / 2
    )
    return Exposure(
        int(counts.max()),
        float(counts[counts > 1].sum() / len(filters)),
        float(identified_count / len(filters)),
        float(gini),
        max(divergence, 0) ** 0.5,
    )


def _compute_entropy(frequencies: Floats) -> float:
    frequencies = frequencies[frequencies > 0]
    return float(-frequencies @ np.log2(frequencies))

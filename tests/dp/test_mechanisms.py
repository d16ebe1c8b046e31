"""OpenDP's noise cannot be seeded. Each check here fails by chance less than once in a billion runs."""

import math

import numpy as np
import pytest
from scipy import stats

from veu import VeuError
from veu.dp.privacy import Bounds, Privacy, format_privacy_cost
from veu.dp.sampler import GRID_STEPS, NoiseSampler, add_bounded_noise, select_groups
from veu.dp.scores import add_score_noise, select_pairs_within_cap

FALSE_FAILURE_RATE = 1e-10
SAMPLE_SIZE = 6000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, this bounds the error of an empirical distribution function.
TOLERANCE = math.sqrt(math.log(2 / FALSE_FAILURE_RATE) / (2 * SAMPLE_SIZE))
UNIT_BOUNDS = Bounds(0, 1)
GUARANTEES = [Privacy(1), Privacy(0.3), Privacy(4, 0.01, "gaussian"), Privacy(1.5, 0.01, "gaussian")]


def draw_samples(value, privacy, scale_divisor=1, count=SAMPLE_SIZE):
    """Return `count` noisy copies of `value`, with the correct noise scale divided by `scale_divisor`."""
    return add_bounded_noise(
        np.full(count, float(value)), UNIT_BOUNDS, NoiseSampler(privacy, GRID_STEPS // scale_divisor)
    )


def has_expected_distribution(privacy, scale_divisor=1):
    is_laplace = privacy.mechanism == "laplace"
    expected = (
        stats.laplace(0, 1 / privacy.epsilon)
        if is_laplace
        else stats.norm(0, NoiseSampler(privacy, GRID_STEPS).scale / GRID_STEPS)
    )
    return stats.kstest(draw_samples(0, privacy, scale_divisor), expected.cdf).statistic <= TOLERANCE


def satisfies_guarantee(privacy, scale_divisor=1):
    """Return whether the (ε, δ) inequality holds between adjacent inputs, for outputs above each threshold."""
    size = 40_000 if privacy.delta else SAMPLE_SIZE
    low, high = (draw_samples(value, privacy, scale_divisor, size) for value in (0, 1))
    for threshold in np.linspace(0, 3, 31):
        counts = [int((side > threshold).sum()) for side in (low, high)]
        upper_bound = stats.beta.ppf(1 - FALSE_FAILURE_RATE / 62, counts[0] + 1, size - counts[0])
        lower_bound = (
            stats.beta.ppf(FALSE_FAILURE_RATE / 62, counts[1], size - counts[1] + 1) if counts[1] else 0
        )
        if lower_bound > math.exp(privacy.epsilon) * upper_bound + privacy.delta:
            return False
    return True


@pytest.mark.parametrize("privacy", GUARANTEES, ids=str)
def test_noise_fits_distribution_only_at_full_scale(privacy):
    assert has_expected_distribution(privacy)
    assert not has_expected_distribution(privacy, scale_divisor=2)


@pytest.mark.parametrize("privacy", [Privacy(1), Privacy(3, 0.01, "gaussian")], ids=str)
def test_noise_satisfies_guarantee_only_at_full_scale(privacy):
    assert satisfies_guarantee(privacy)
    assert not satisfies_guarantee(privacy, scale_divisor=2)


@pytest.mark.parametrize("epsilon", [0.01, 0.5, 1, 5, 50, 1000])
@pytest.mark.parametrize("delta", [1e-3, 1e-9])
def test_gaussian_scale_is_sufficient_and_nearly_tight(epsilon, delta):
    def compute_exact_delta(sigma):
        """Balle and Wang (2018), theorem 8."""
        tails = (stats.norm.logcdf(side / (2 * sigma) - epsilon * sigma) for side in (1, -1))
        return math.exp(next(tails)) - math.exp(epsilon + next(tails))

    sigma = NoiseSampler(Privacy(epsilon, delta, "gaussian"), GRID_STEPS).scale / GRID_STEPS
    assert compute_exact_delta(sigma) <= delta < compute_exact_delta(sigma / 1.4)


def test_values_are_clamped_before_noise():
    noisy = add_bounded_noise(
        np.array([-50.0, 37, 1e12]), Bounds(0, 100), NoiseSampler(Privacy(1e4), GRID_STEPS)
    )
    assert noisy == pytest.approx([0, 37, 100], abs=0.5)


def test_group_selection_releases_only_large_group():
    assert select_groups({**dict.fromkeys(range(50), 1), 50: 200}, Privacy(1, 1e-12), 1) == [50]


@pytest.mark.parametrize(
    ("epsilon", "delta", "groups_each"), [(5, 5e-5, 1), (5, 4e-5, 1), (2, 0.003, 1), (4, 0.01, 2)]
)
def test_measured_release_rate_of_single_person_groups_is_within_delta(epsilon, delta, groups_each):
    group_count = 20_000
    released = select_groups(dict.fromkeys(range(group_count), 1), Privacy(epsilon, delta), groups_each)
    assert len(released) <= stats.binom.isf(FALSE_FAILURE_RATE, group_count, delta / groups_each)


def test_threshold_is_the_lowest_that_satisfies_delta():
    """At ε = 2, P(noise >= 3) = 0.0022 and P(noise >= 2) = 0.016, so δ = 0.003 needs a threshold of 4."""
    released = select_groups(dict.fromkeys(range(SAMPLE_SIZE), 4), Privacy(2, 0.003), 1)
    assert len(released) / SAMPLE_SIZE == pytest.approx(stats.dlaplace(2).sf(-1), abs=TOLERANCE)


def test_scores_split_epsilon_among_measures_and_pairs():
    noise = add_score_noise(np.zeros((SAMPLE_SIZE // 3, 3)), Privacy(12), cap=2).ravel()
    assert stats.kstest(noise, stats.laplace(0, 3 * 2 / 12).cdf).statistic <= TOLERANCE


def test_pair_selection_respects_cap_per_record():
    first, second = np.array([0, 1, 2, 3, 4]), np.array([9, 9, 9, 8, 3])
    assert select_pairs_within_cap(first, second, 1).tolist() == [True, False, False, True, False]
    assert select_pairs_within_cap(first, second, 2).tolist() == [True, True, False, True, True]


@pytest.mark.parametrize(
    "arguments", [(0,), (-1,), (math.inf,), (math.nan,), (1, 0, "gaussian"), (1, 1), (1, -0.1), (1, math.nan)]
)
def test_privacy_rejects_invalid_parameters(arguments):
    with pytest.raises(VeuError, match=r"Epsilon|Delta|delta"):
        Privacy(*arguments)


def test_formatted_epsilon_is_rounded_up():
    assert format_privacy_cost(1.23401, 0) == "ε = 1.235"
    assert format_privacy_cost(0.3, 1e-7) == "ε = 0.3, δ = 1e-07"

"""The SeqGAN algorithm, on a vocabulary of five tokens."""

import equinox as eqx
import jax
import numpy as np
import pytest

from veu.generator.networks import END
from veu.generator.rollouts import estimate_rewards, sample_sequences
from veu.generator.seqgan import SeqGan, compute_mean_nll

LENGTH = 5


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def gan(random):
    return SeqGan.from_sizes(5, 8, random)


def test_rewards_match_expected_prefix_values(gan, random):
    """The reward is for token 1 at index 1 and token 2 at index 3. The policy is uniform."""
    uniform = eqx.tree_at(lambda generator: generator.projection, gan.generator, np.zeros((8, 8), "f"))
    sequences = np.array([[3, 1, 4, 2, 3], [3, 4, 4, 2, 0], [3, 1, 0, 0, 0], [0, 0, 0, 0, 0]], np.int32)
    values = estimate_rewards(
        uniform, sequences, lambda rows: (rows[:, 1] == 1) + 2.0 * (rows[:, 3] == 2), 3000, random
    )
    first, second = 0.2 + 0.4 * 0.8**2, 0.4 * 0.8
    expected = [
        [first, 1 + second, 1.4, 3, 3],
        [first, second, 0.4, 2, 2],
        [first, 1 + second, 1, 0, 0],
        [0] * 5,
    ]
    assert values == pytest.approx(np.array(expected), abs=0.05)


def test_samples_and_rollouts_follow_generator_distribution(gan, random):
    sharp = jax.tree.map(lambda weights: np.asarray(weights) * 2.5, gan.generator)
    samples = sample_sequences(sharp, 20_000, LENGTH, random)
    distinct, counts = np.unique(samples, axis=0, return_counts=True)
    for sequence, count in sorted(zip(distinct.tolist(), counts, strict=True), key=lambda pair: -pair[1])[:5]:
        tokens = min(LENGTH, np.count_nonzero(sequence) + 1)
        probability = np.exp(-tokens * compute_mean_nll(sharp, np.array([sequence], np.int32)))
        assert count / len(samples) == pytest.approx(probability, rel=0.15)

    long = np.flatnonzero(distinct[:, 2] != END)
    frequent = distinct[long[np.argsort(-counts[long])[:3]]]
    values = estimate_rewards(sharp, frequent, lambda rows: 1.0 * (rows[:, 3] == END), 2000, random)
    for row, sequence in enumerate(frequent):
        same_prefix = samples[(samples[:, :2] == sequence[:2]).all(axis=1)]
        assert values[row, 1] == pytest.approx((same_prefix[:, 3] == END).mean(), abs=0.06)


def test_adversarial_training_lowers_nll_without_pretraining(gan, random):
    real = np.tile(np.array([1, 2, 3, 0, 0], np.int32), (64, 1))
    gan.train_discriminator(real, 30, random)
    assert (
        gan.predict_real(real)[0]
        > 0.7
        > 0.3
        > gan.predict_real(sample_sequences(gan.generator, 200, LENGTH, random)).mean()
    )
    before = compute_mean_nll(gan.generator, real)
    for _ in range(10):
        gan.train_policy(LENGTH, random)
    assert compute_mean_nll(gan.generator, real) < compute_mean_nll(gan.rollout_policy, real) < before

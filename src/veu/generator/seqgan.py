"""The training steps of SeqGAN: Algorithm 1 of Yu, Zhang, Wang and Yu (2017)."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import optax

from veu.arrays import Floats, Integers
from veu.generator.networks import END, Discriminator, LstmGenerator
from veu.generator.rollouts import (
    compute_token_mask,
    estimate_rewards,
    iterate_fixed_batches,
    sample_sequences,
)

BATCH_SIZE, ROLLOUT_COUNT = 64, 16
_PACKED_ROW_COUNT, _MIN_ROW_LENGTH = 32, 32
TOKENS_PER_STEP = _PACKED_ROW_COUNT * _MIN_ROW_LENGTH
_ROLLOUT_POLICY_DECAY = 0.8
_POLICY_LEARNING_RATE, _DISCRIMINATOR_LEARNING_RATE = 2e-4, 2e-3
_DROPOUT, _WEIGHT_DECAY = 0.25, 0.1
_ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99))


@jax.tree_util.register_dataclass
@dataclass
class SeqGan:
    """The networks and their optimizer states. The field order is part of the model file format."""

    generator: LstmGenerator
    rollout_policy: LstmGenerator
    """A moving average of the generator, from which rollouts are sampled."""
    discriminator: Discriminator
    generator_optimizer_state: Any
    discriminator_optimizer_state: Any

    @staticmethod
    def from_sizes(token_count: int, hidden_size: int, random: np.random.Generator) -> SeqGan:
        """Return untrained networks, with weights sampled from `random`."""
        generator, discriminator = (
            LstmGenerator(token_count, hidden_size, random),
            Discriminator(token_count, random),
        )
        return SeqGan(
            generator,
            generator,
            discriminator,
            _initialize_optimizer(generator),
            _initialize_optimizer(discriminator),
        )

    def pretrain_generator(self, real: Integers, learning_rates: Floats, random: np.random.Generator) -> None:
        """Take one maximum-likelihood step on `real` for each of `learning_rates`.

        Sequences are packed into rows without padding.
        """
        shuffled = random.permutation(real)
        terminated = np.pad(shuffled, ((0, 0), (0, 1)), constant_values=END)
        is_token = compute_token_mask(terminated)
        token_stream, sizes = terminated[is_token], is_token.sum(axis=1)
        starts = np.cumsum(sizes) - sizes
        offsets = np.arange(max(_MIN_ROW_LENGTH, real.shape[1]))
        batch_starts = np.resize(
            starts[:: max(1, round(len(offsets) / sizes.mean()))], (len(learning_rates), _PACKED_ROW_COUNT)
        )
        for learning_rate, row_starts in zip(learning_rates, batch_starts, strict=True):
            rows = token_stream.take(row_starts[:, None] + offsets, mode="wrap")
            self.generator, self.generator_optimizer_state = _apply_likelihood_step(
                self.generator, self.generator_optimizer_state, rows, learning_rate, random.integers(2**31)
            )

    def reset_generator(self, generator: LstmGenerator) -> None:
        """Start the adversarial phase from `generator`, with a new optimizer state."""
        self.generator = self.rollout_policy = generator
        self.generator_optimizer_state = _initialize_optimizer(generator)

    def train_discriminator(self, real: Integers, step_count: int, random: np.random.Generator) -> None:
        """Train the discriminator for `step_count` steps on equal numbers of `real` sequences and new samples."""
        fakes = sample_sequences(self.generator, step_count * BATCH_SIZE, real.shape[1], random)
        for fake in np.split(fakes, step_count):
            real_and_fake = np.vstack([random.choice(real, BATCH_SIZE), fake])
            self.discriminator, self.discriminator_optimizer_state = _apply_discriminator_step(
                self.discriminator, self.discriminator_optimizer_state, real_and_fake, random.integers(2**31)
            )

    def predict_real(self, sequences: Integers) -> Floats:
        """Return the discriminator's probability that each of `sequences` is real."""
        probabilities = [
            _predict_real(self.discriminator, batch) for batch in iterate_fixed_batches(sequences)
        ]
        return np.concatenate([np.zeros(0, np.float32), *probabilities])[: len(sequences)]

    def train_policy(self, length: int, random: np.random.Generator) -> None:
        """Take one policy-gradient step. A token's advantage is the increase in its prefix's estimated reward."""
        sequences = sample_sequences(self.generator, BATCH_SIZE, length, random)
        values = estimate_rewards(self.rollout_policy, sequences, self.predict_real, ROLLOUT_COUNT, random)
        self.apply_policy_gradient(sequences, np.diff(values, axis=1, prepend=values[:, 0].mean()))

    def apply_policy_gradient(self, sequences: Integers, advantages: Floats) -> None:
        """Raise each token's likelihood in proportion to `advantages`, and update the rollout policy."""
        self.generator, self.rollout_policy, self.generator_optimizer_state = _apply_policy_step(
            self.generator,
            self.rollout_policy,
            self.generator_optimizer_state,
            sequences,
            advantages * compute_token_mask(sequences),
        )


def compute_mean_nll(generator: LstmGenerator, sequences: Integers) -> float:
    """Return the mean negative log-likelihood per token of `sequences` under `generator`."""
    token_nll = np.concatenate(
        [_compute_token_nll(generator, batch) for batch in iterate_fixed_batches(sequences)]
    )
    return float(token_nll[: len(sequences)][compute_token_mask(sequences)].mean())


_compute_token_nll = jax.jit(LstmGenerator.compute_token_nll)
_initialize_optimizer = jax.jit(_ADAM.init)


def _create_prng_key(seed: Any) -> jax.Array:
    return jax.random.key(seed, impl="rbg")  # Quicker to compile than the default.


def _apply_gradient[Network: (LstmGenerator, Discriminator)](
    network: Network, optimizer_state: Any, gradient: Network, learning_rate: Any, decay: float = 0
) -> tuple[Network, Any]:
    """Return `network` and `optimizer_state` after one Adam step with the weight decay `decay`."""
    updates, optimizer_state = _ADAM.update(gradient, optimizer_state)
    return jax.tree.map(
        lambda weights, update: weights - learning_rate * (update + decay * weights), network, updates
    ), optimizer_state


@jax.jit
def _apply_likelihood_step(
    generator: LstmGenerator, optimizer_state: Any, rows: jax.Array, learning_rate: float, seed: int
) -> Any:
    gradient = jax.grad(
        lambda network: network.compute_token_nll(rows, _DROPOUT, _create_prng_key(seed)).mean()
    )(generator)
    return _apply_gradient(generator, optimizer_state, gradient, learning_rate, _WEIGHT_DECAY)


@jax.jit
def _apply_discriminator_step(
    discriminator: Discriminator, optimizer_state: Any, real_and_fake: jax.Array, seed: int
) -> Any:
    def loss(network: Discriminator) -> Any:
        is_real = np.arange(len(real_and_fake)) < len(real_and_fake) // 2
        return optax.sigmoid_binary_cross_entropy(
            network(real_and_fake, _DROPOUT, _create_prng_key(seed)), is_real
        ).mean()

    return _apply_gradient(
        discriminator, optimizer_state, jax.grad(loss)(discriminator), _DISCRIMINATOR_LEARNING_RATE
    )


@jax.jit
def _predict_real(discriminator: Discriminator, sequences: jax.Array) -> jax.Array:
    return jax.nn.sigmoid(discriminator(sequences))


@jax.jit
def _apply_policy_step(
    generator: LstmGenerator,
    rollout_policy: LstmGenerator,
    optimizer_state: Any,
    sequences: jax.Array,
    advantages: jax.Array,
) -> Any:
    gradient = jax.grad(
        lambda network: (network.compute_token_nll(sequences) * advantages).sum() / len(sequences)
    )(generator)
    generator, optimizer_state = _apply_gradient(generator, optimizer_state, gradient, _POLICY_LEARNING_RATE)
    return (
        generator,
        optax.incremental_update(generator, rollout_policy, 1 - _ROLLOUT_POLICY_DECAY),
        optimizer_state,
    )

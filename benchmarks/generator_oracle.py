"""A reduced run of the SeqGAN paper's oracle experiment, with the controls that it lacks.

    python benchmarks/generator_oracle.py

A random LSTM, the oracle, generates the real data. Oracle NLL is its negative log-likelihood of a generator's
samples, which a generator can lower by losing diversity. Held-out NLL is the generator's, of the oracle's samples.
"""

import copy

import equinox as eqx
import jax
import numpy as np

from veu.generator.networks import END, LstmGenerator
from veu.generator.rollouts import sample_sequences
from veu.generator.seqgan import BATCH_SIZE, SeqGan, compute_mean_nll

TOKEN_COUNT, LENGTH, HIDDEN_SIZE, SEQUENCE_COUNT = 500, 13, 32, 10_000
EPOCHS, ROUNDS, POLICY_STEPS, DISCRIMINATOR_STEPS = 20, 25, 4, 15

random = np.random.default_rng(0)


def apply_temperature(generator: LstmGenerator, temperature: float) -> LstmGenerator:
    """Return a copy of `generator` whose logits are divided by `temperature`."""
    scaled = generator.projection / temperature, generator.token_bias / temperature
    return eqx.tree_at(lambda model: (model.projection, model.token_bias), generator, scaled)


def print_nll(method: str, generator: LstmGenerator) -> None:
    """Print a table row with the oracle NLL and held-out NLL of `generator`."""
    samples = sample_sequences(generator, 5000, LENGTH, np.random.default_rng(1))
    print(
        f"| {method} | {compute_mean_nll(oracle, samples):.3f} | {compute_mean_nll(generator, held_out):.3f} |",
        flush=True,
    )


# As in the paper, every weight is standard normal. A sequence ends, at any position, about one time in twelve.
oracle = jax.tree.map(
    lambda weights: random.normal(size=weights.shape).astype("f"),
    LstmGenerator(TOKEN_COUNT, HIDDEN_SIZE, random),
)
oracle.projection[:] /= HIDDEN_SIZE**0.5
oracle.embedding[END], oracle.token_bias[END] = 0, 6
real, held_out = (sample_sequences(oracle, count, LENGTH, random) for count in (SEQUENCE_COUNT, 5000))

print("| Generator | Oracle NLL | Held-out NLL |\n|---|---|---|")
print_nll("The oracle itself", oracle)
gan = SeqGan.from_sizes(TOKEN_COUNT, HIDDEN_SIZE, random)
print_nll("Untrained", gan.generator)
for rates in np.split(np.linspace(0.012, 0, EPOCHS * 80), EPOCHS):
    gan.pretrain_generator(real, rates, random)
print_nll("Plain training", gan.generator)
for temperature in (0.9, 0.8):
    print_nll(f"Plain training at temperature {temperature}", apply_temperature(gan.generator, temperature))

gan.reset_generator(gan.generator)
control = copy.copy(gan)
gan.train_discriminator(real, 500, random)
for _ in range(ROUNDS):
    for _ in range(POLICY_STEPS):
        gan.train_policy(LENGTH, random)
        samples = sample_sequences(control.generator, BATCH_SIZE, LENGTH, random)
        control.apply_policy_gradient(samples, np.full(samples.shape, 0.5, np.float32))
    gan.train_discriminator(real, DISCRIMINATOR_STEPS, random)
print_nll("SeqGAN", gan.generator)
print_nll("The same steps with a constant reward", control.generator)

"""Sampling, and the Monte Carlo search that estimates the reward of each prefix of a sample.

Both complete sequences token by token. Terminated sequences leave the batch, so the cost depends on the number of
tokens sampled, not on the longest sequence, and one compiled step serves every job size.
"""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from veu.arrays import Floats, Indices, Integers, Mask
from veu.generator.networks import END, LstmGenerator, LstmState

type RewardFunction = Callable[[Integers], Floats]
"""Maps complete sequences to their rewards."""

_BATCH_SIZE, _BLOCK_SIZE, _MAX_CHUNK_SIZE = 256, 32, 16_384


def sample_sequences(
    generator: LstmGenerator, count: int, length: int, random: np.random.Generator, temperature: float = 1.0
) -> Integers:
    """Return `count` sequences of at most `length` tokens. A sequence that fills its row is unterminated."""
    sequences = np.full((count, length), END, np.int32)
    for start in range(0, count, _MAX_CHUNK_SIZE):
        chunk = sequences[start : start + _MAX_CHUNK_SIZE]
        positions = np.zeros(len(chunk), int)
        _complete_sequences(
            generator, chunk, positions, _compute_initial_state(generator), positions, random, temperature
        )
    return sequences


def compute_token_mask(sequences: Integers) -> Mask:
    """Return a mask of the non-padding positions of `sequences`: up to and including the first `END`."""
    return np.pad(sequences[:, :-1] != END, ((0, 0), (1, 0)), constant_values=True)


def estimate_rewards(
    policy: LstmGenerator,
    sequences: Integers,
    reward_function: RewardFunction,
    rollout_count: int,
    random: np.random.Generator,
) -> Floats:
    """Return, for each token, the mean reward of `rollout_count` completions by `policy` of the prefix ending there."""
    # The longest prefixes go last: they complete first, and then leave the batch without moving the others.
    positions, rows = np.nonzero(sequences[:, :-1].T != END)
    rollout_rows, rollout_positions = rows.repeat(rollout_count), positions.repeat(rollout_count)
    is_prefix = np.arange(sequences.shape[1]) <= rollout_positions[:, None]
    completed = np.where(is_prefix, sequences[rollout_rows], END)
    states = np.stack(_compute_states(policy, sequences)).reshape(2, sequences.size, -1)
    _complete_sequences(
        policy,
        completed,
        rollout_positions + 1,
        states,
        (rollout_positions + 1) * len(sequences) + rollout_rows,
        random,
        1.0,
    )

    values = reward_function(sequences)[:, None].repeat(sequences.shape[1], axis=1)
    values[rows, positions] = reward_function(completed).reshape(-1, rollout_count).mean(axis=1)
    return np.asarray(values * compute_token_mask(sequences))


def iterate_fixed_batches(rows: Integers) -> Iterator[Integers]:
    """Yield `rows` in batches of `_BATCH_SIZE`, so that only one shape is compiled.

    Repeated rows pad the last batch.
    """
    for start in range(0, len(rows), _BATCH_SIZE):
        batch = rows[start : start + _BATCH_SIZE]
        yield batch if len(batch) == _BATCH_SIZE else np.resize(batch, (_BATCH_SIZE, *rows.shape[1:]))


def _complete_sequences(
    generator: LstmGenerator,
    sequences: Integers,
    positions: Indices,
    states: Any,
    state_indices: Indices,
    random: np.random.Generator,
    temperature: float,
) -> None:
    """Fill each row of `sequences` in place, from its entry in `positions` onward.

    `state_indices` selects the entry of `states` that predicts that position.
    """
    gate_inputs, rows = _compute_gate_inputs(generator), np.arange(len(sequences))
    outputs, cells = map(np.asarray, states)
    batches = [(outputs[indices], cells[indices]) for indices in iterate_fixed_batches(state_indices)]
    while rows.size:
        uniforms = random.random((len(batches), _BATCH_SIZE, 2), np.float32)
        sampled = [
            _sample_tokens(generator, state[0], batch_uniforms, temperature)
            for state, batch_uniforms in zip(batches, uniforms, strict=True)
        ]
        sequences[rows, positions] = tokens = np.concatenate(sampled)[: len(rows)]
        active = np.flatnonzero((tokens != END) & (positions + 1 < sequences.shape[1]))
        if active.size and active[-1] >= len(active):
            outputs, cells = (np.concatenate(part) for part in zip(*batches, strict=True))
            batches = [(outputs[indices], cells[indices]) for indices in iterate_fixed_batches(active)]
        batches = [
            _advance_state(generator, gate_inputs, *batch)
            for batch in zip(batches, iterate_fixed_batches(tokens[active]), strict=False)
        ]
        rows, positions = rows[active], positions[active] + 1


_compute_states = jax.jit(LstmGenerator.compute_states)


@jax.jit
def _compute_initial_state(generator: LstmGenerator) -> LstmState:
    zero_state = jnp.zeros((1, len(generator.recurrent_weights)))
    return generator.advance_state((zero_state, zero_state), generator.compute_gate_inputs(jnp.array([END])))


@jax.jit
def _compute_gate_inputs(generator: LstmGenerator) -> jax.Array:
    return generator.compute_gate_inputs(jnp.arange(len(generator.embedding)))


@jax.jit
def _advance_state(
    generator: LstmGenerator, gate_inputs: jax.Array, state: LstmState, tokens: jax.Array
) -> LstmState:
    return generator.advance_state(state, gate_inputs[tokens])


@jax.jit
def _sample_tokens(
    generator: LstmGenerator, output: jax.Array, uniforms: jax.Array, temperature: float
) -> jax.Array:
    """Sample one token per row of the hidden state `output`, using two `uniforms` per row."""
    logits = generator.compute_logits(output) / temperature
    weights = jnp.exp(logits - logits.max(axis=1, keepdims=True))
    # Sample a block, then a token in it: far cheaper than a random number or cumulative sum per token.
    blocks = jnp.pad(weights, ((0, 0), (0, -weights.shape[1] % _BLOCK_SIZE))).reshape(
        len(weights), -1, _BLOCK_SIZE
    )
    block = _sample_indices(blocks.sum(axis=2), uniforms[:, 0])
    return block * _BLOCK_SIZE + _sample_indices(blocks[jnp.arange(len(weights)), block], uniforms[:, 1])


def _sample_indices(weights: jax.Array, uniforms: jax.Array) -> jax.Array:
    """Sample one index per row, in proportion to `weights`, by inverting the cumulative distribution."""
    cumulative = weights @ jnp.triu(jnp.ones((weights.shape[1],) * 2))
    return jnp.argmax(cumulative >= (1 - uniforms[:, None]) * cumulative[:, -1:], axis=1)

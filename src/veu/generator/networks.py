"""The generator and discriminator networks.

A sequence is a row of token IDs, terminated and padded with `END`. Checkpoints store the weights by position, so
the order of each network's fields is part of the model file format.
"""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

END = 0
"""The end token. It also precedes a sequence's first token, so that sequences can be concatenated."""

type LstmState = tuple[Array, Array]
"""The LSTM's hidden and cell states, with one row per sequence."""

_MAX_EMBEDDING_SIZE = 64
_DISCRIMINATOR_EMBEDDING_SIZE, _FILTER_COUNT, _FILTER_WIDTHS = 24, 32, (1, 2, 3, 5)


def _initialize_weights(random: np.random.Generator, standard_deviation: float, *shape: int) -> Array:
    """Return normally distributed weights of `shape`. NumPy samples them, since JAX takes seconds to compile that."""
    weights: Array = jax.device_put(random.normal(0, standard_deviation, shape).astype(np.float32))
    return weights


class LstmGenerator(eqx.Module):
    """An LSTM that predicts the next token. Its input and output share one low-dimensional embedding."""

    embedding: Array
    input_weights: Array
    recurrent_weights: Array
    gate_bias: Array
    projection: Array
    token_bias: Array

    def __init__(self, token_count: int, hidden_size: int, random: np.random.Generator) -> None:
        embedding_size = min(_MAX_EMBEDDING_SIZE, hidden_size)
        self.embedding = _initialize_weights(random, embedding_size**-0.5, token_count, embedding_size)
        self.input_weights = _initialize_weights(random, 0.5, embedding_size, 4 * hidden_size)
        self.recurrent_weights = _initialize_weights(random, hidden_size**-0.5, hidden_size, 4 * hidden_size)
        self.gate_bias = _initialize_weights(random, 0, 4 * hidden_size)
        self.projection = _initialize_weights(random, hidden_size**-0.5, hidden_size, embedding_size)
        self.token_bias = _initialize_weights(random, 0, token_count)

    def compute_gate_inputs(self, tokens: Array) -> Array:
        """Return the contribution of each of `tokens` to the four gates."""
        return self.embedding[tokens] @ self.input_weights + self.gate_bias

    def advance_state(self, state: LstmState, gate_inputs: Array) -> LstmState:
        """Return the state that follows `state` after one time step with `gate_inputs`."""
        output, cell = state
        input_gate, forget_gate, output_gate, cell_input = jnp.split(
            gate_inputs + output @ self.recurrent_weights, 4, axis=-1
        )
        cell = _apply_sigmoid(forget_gate + 1) * cell + _apply_sigmoid(input_gate) * jnp.tanh(cell_input)
        return _apply_sigmoid(output_gate) * jnp.tanh(cell), cell

    def compute_logits(self, output: Array) -> Array:
        """Return the next token's logits for the hidden state `output`."""
        return output @ self.projection @ self.embedding.T + self.token_bias

    def compute_states(self, sequences: Array) -> LstmState:
        """Return the state that predicts each token of `sequences`, indexed by position and then by sequence."""
        previous_tokens = jnp.pad(sequences[:, :-1], ((0, 0), (1, 0)), constant_values=END).T

        def scan_step(state: LstmState, inputs: tuple[Array, Array]) -> tuple[LstmState, LstmState]:
            gate_inputs, continues = inputs
            state = self.advance_state((state[0] * continues, state[1] * continues), gate_inputs)
            return state, state

        zero_state = jnp.zeros((len(sequences), len(self.recurrent_weights)))
        return jax.lax.scan(
            scan_step,
            (zero_state, zero_state),
            (self.compute_gate_inputs(previous_tokens), (previous_tokens != END)[..., None]),
        )[1]

    def compute_token_nll(self, sequences: Array, dropout: float = 0, key: Array | None = None) -> Array:
        """Return the negative log-likelihood (NLL) of each token of `sequences`."""
        outputs = eqx.nn.Dropout(dropout)(self.compute_states(sequences)[0], key=key)
        logits = self.compute_logits(outputs.reshape(sequences.size, -1))
        target_logits = jnp.take_along_axis(logits, sequences.T.reshape(-1, 1), axis=1)[:, 0]
        return (jax.nn.logsumexp(logits, axis=1) - target_logits).reshape(sequences.T.shape).T


def _apply_sigmoid(inputs: Array) -> Array:
    """Return the logistic function of `inputs`, computed with tanh, which is fastest on a CPU."""
    return jnp.tanh(inputs / 2) / 2 + 0.5


class Discriminator(eqx.Module):
    """A Text-CNN: convolutions of several widths, max pooling over time, and a highway layer."""

    embedding: Array
    filters: tuple[Array, ...]
    filter_bias: Array
    highway: Array
    output_weights: Array
    bias: Array

    def __init__(self, token_count: int, random: np.random.Generator) -> None:
        embedding_size, feature_count = _DISCRIMINATOR_EMBEDDING_SIZE, _FILTER_COUNT * len(_FILTER_WIDTHS)
        self.embedding = _initialize_weights(random, embedding_size**-0.5, token_count, embedding_size)
        self.filters = tuple(
            _initialize_weights(
                random, (width * embedding_size) ** -0.5, width, embedding_size, _FILTER_COUNT
            )
            for width in _FILTER_WIDTHS
        )
        self.filter_bias = _initialize_weights(random, 0, feature_count)
        self.highway = _initialize_weights(random, feature_count**-0.5, feature_count, 2 * feature_count)
        self.output_weights = _initialize_weights(random, feature_count**-0.5, feature_count)
        self.bias = _initialize_weights(random, 0)

    def __call__(self, sequences: Array, dropout: float = 0, key: Array | None = None) -> Array:
        """Return the log-odds that each of `sequences` is real."""
        embedded = self.embedding[
            jnp.pad(sequences, ((0, 0), (1, max(_FILTER_WIDTHS) - 2)), constant_values=END)
        ]
        convolve = partial(jax.lax.conv_general_dilated, dimension_numbers=("NWC", "WIO", "NWC"))
        pooled = jnp.hstack(
            [convolve(embedded, kernel, (1,), "VALID").max(axis=1) for kernel in self.filters]
        )
        features = jax.nn.relu(pooled + self.filter_bias)
        transformed, gate = jnp.split(features @ self.highway, 2, axis=-1)
        features += _apply_sigmoid(gate) * (jax.nn.relu(transformed) - features)
        return eqx.nn.Dropout(dropout)(features, key=key) @ self.output_weights + self.bias

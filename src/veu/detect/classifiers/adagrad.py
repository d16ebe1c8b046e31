"""Fit the n-gram model: logistic regression by AdaGrad, using only NumPy."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.detect.classifiers.arrays import Float32Array, IndexArray, compute_softmax
from veu.detect.classifiers.characters import PackedText
from veu.detect.classifiers.ngrams import MAX_TEXT_LENGTH, NgramModel, compute_buckets, compute_length_scale

MAX_BUCKETS = 2**19
BUCKETS_PER_EXAMPLE = 32
EPOCHS = 5
MIN_STEPS = 200
BATCH_SIZE = 256
LEARNING_RATE = 0.12
# Dropping a fraction of the features at each step stops the model from depending on any one of them.
DROPOUT = 0.4
# A positive initial accumulator keeps a feature that occurs once from getting a full-sized weight.
INITIAL_ACCUMULATOR = 0.003


def fit_ngrams(values: pl.Series, labels: IndexArray) -> NgramModel:
    """Return an n-gram model fitted to `values` and their class indices `labels`. The result is deterministic."""
    random = np.random.default_rng(0)
    one_hot = np.eye(labels.max() + 1, dtype=np.float32)
    bucket_count = min(MAX_BUCKETS, 1 << (BUCKETS_PER_EXAMPLE * len(values)).bit_length())
    weights = np.zeros((bucket_count, len(one_hot)), np.float32)
    squared_gradient_sums = np.full_like(weights, INITIAL_ACCUMULATOR)
    for batch in _iterate_batches(len(values), random):
        characters = PackedText.from_values(values[batch], MAX_TEXT_LENGTH)
        active_buckets, gradient = _compute_gradient(weights, characters, one_hot[labels[batch]], random)
        squared_gradient_sums[active_buckets] = sums = (
            squared_gradient_sums.take(active_buckets, axis=0) + gradient**2
        )
        weights[active_buckets] = weights.take(active_buckets, axis=0) - LEARNING_RATE * gradient / np.sqrt(
            sums
        )
    return _quantize_weights(weights)


def _iterate_batches(example_count: int, random: np.random.Generator) -> Iterator[IndexArray]:
    """Yield shuffled batches of example indices, for `EPOCHS` epochs or about `MIN_STEPS` steps if that is more."""
    steps_per_epoch = -(-example_count // BATCH_SIZE)
    for _ in range(max(EPOCHS, MIN_STEPS // steps_per_epoch)):
        yield from np.array_split(random.permutation(example_count), steps_per_epoch)


def _compute_gradient(
    weights: Float32Array, characters: PackedText, one_hot: Float32Array, random: np.random.Generator
) -> tuple[NDArray[np.uint32], Float32Array]:
    """Return the buckets that a batch uses, and the gradient of its cross-entropy for each."""
    feature_buckets = np.stack(list(compute_buckets(characters, len(weights))), axis=1)
    kept = np.flatnonzero(random.random(feature_buckets.size, dtype=np.float32) >= DROPOUT)
    value_indices = characters.get_value_indices()[kept // feature_buckets.shape[1]]
    active_buckets, bucket_indices = np.unique(feature_buckets.ravel()[kept], return_inverse=True)
    scale = compute_length_scale(characters) / np.float32(1 - DROPOUT)
    scores = (
        _multiply_sparse(weights.take(active_buckets, axis=0), bucket_indices, value_indices, len(one_hot))
        * scale
    )
    return active_buckets, _multiply_sparse(
        (compute_softmax(scores) - one_hot) * scale, value_indices, bucket_indices, len(active_buckets)
    )


def _multiply_sparse(
    rows: Float32Array, sources: IndexArray, targets: IndexArray, row_count: int
) -> Float32Array:
    """Add `rows[sources]` to the rows `targets` of a zero matrix: a sparse matrix times a dense one."""
    columns = rows.T.astype(np.float64, order="C")
    sums = [np.bincount(targets, column.take(sources), row_count) for column in columns]
    return np.stack(sums, axis=1, dtype=np.float32)


def _quantize_weights(weights: Float32Array) -> NgramModel:
    """Return a model with `weights` quantized to int8."""
    scale = max(np.abs(weights).max(), 1) / 127
    return NgramModel(np.rint(weights / scale).astype(np.int8), np.array(scale, np.float32))

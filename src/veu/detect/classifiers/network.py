"""The digram paper's neural network, stored as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from veu.detect.classifiers.arrays import Float32Array, compute_softmax, is_valid_array
from veu.detect.classifiers.digrams import DigramVectorizer


@dataclass(frozen=True)
class MlpModel(DigramVectorizer):
    """A multilayer perceptron with one hidden layer of rectified linear units."""

    hidden_weights: Float32Array
    hidden_bias: Float32Array
    output_weights: Float32Array
    output_bias: Float32Array

    @classmethod
    def from_estimator(cls, digrams: DigramVectorizer, estimator: Any) -> MlpModel:
        """Convert a scikit-learn `estimator` that was fitted to the features of `digrams`."""
        hidden_weights, output_weights = estimator.coefs_
        hidden_bias, output_bias = estimator.intercepts_
        if len(output_bias) == 1:
            # Two classes share one logistic output, which equals a softmax against a score of zero.
            output_weights = np.pad(output_weights, ((0, 0), (1, 0)))
            output_bias = np.pad(output_bias, (1, 0))
        return cls(digrams.idf, digrams.chosen, hidden_weights, hidden_bias, output_weights, output_bias)

    def predict_probabilities(self, values: pl.Series) -> Float32Array:
        hidden = np.maximum(self.compute_features(values) @ self.hidden_weights + self.hidden_bias, 0)
        return compute_softmax(hidden @ self.output_weights + self.output_bias)

    def is_valid(self, class_count: int) -> bool:
        unit_count = self.hidden_bias.size
        return (
            self.has_valid_digrams()
            and is_valid_array(self.hidden_weights, np.float32, len(self.chosen), unit_count)
            and is_valid_array(self.hidden_bias, np.float32, unit_count)
            and is_valid_array(self.output_weights, np.float32, unit_count, class_count)
            and is_valid_array(self.output_bias, np.float32, class_count)
        )

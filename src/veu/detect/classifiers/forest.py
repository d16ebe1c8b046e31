"""The digram paper's random forest, stored as arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from veu.detect.classifiers.arrays import Float32Array, is_valid_array
from veu.detect.classifiers.digrams import DigramVectorizer


@dataclass(frozen=True)
class ForestModel(DigramVectorizer):
    """The nodes of all trees in one list. A node's children follow it, and both of a leaf's are zero."""

    roots: NDArray[np.int32]
    children: NDArray[np.int32]
    feature: NDArray[np.int16]
    threshold: Float32Array
    votes: NDArray[np.float16]

    @classmethod
    def from_estimator(cls, digrams: DigramVectorizer, estimator: Any) -> ForestModel:
        """Convert a scikit-learn `estimator` that was fitted to the features of `digrams`."""
        trees = [tree.tree_ for tree in estimator.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
        return cls(
            digrams.idf,
            digrams.chosen,
            roots=roots.astype(np.int32),
            children=np.where(children < 0, 0, children + roots.repeat(sizes)[:, None]).astype(np.int32),
            feature=np.concatenate([tree.feature for tree in trees]).clip(min=0).astype(np.int16),
            threshold=_round_down_to_float32(np.concatenate([tree.threshold for tree in trees])),
            votes=np.concatenate([tree.value[:, 0] for tree in trees], dtype=np.float16),
        )

    def predict_probabilities(self, values: pl.Series) -> Float32Array:
        features = self.compute_features(values)
        rows = np.tile(np.arange(len(values)), len(self.roots))
        nodes = self.roots.repeat(len(values))
        active = np.arange(len(nodes))
        while len(active := active[self.children[nodes[active], 0] > 0]):
            current = nodes[active]
            goes_right = features[rows[active], self.feature[current]] > self.threshold[current]
            nodes[active] = self.children[current, goes_right.astype(np.intp)]
        votes = self.votes[nodes.reshape(len(self.roots), -1)].sum(axis=0, dtype=np.float32)
        probabilities: Float32Array = votes / votes.sum(axis=1, keepdims=True)
        return probabilities

    def is_valid(self, class_count: int) -> bool:
        node_count = self.feature.size
        if not (
            self.has_valid_digrams()
            and self.roots.size > 0
            and is_valid_array(self.roots, np.int32, self.roots.size)
            and is_valid_array(self.children, np.int32, node_count, 2)
            and is_valid_array(self.feature, np.int16, node_count)
            and is_valid_array(self.threshold, np.float32, node_count)
            and is_valid_array(self.votes, np.float16, node_count, class_count)
        ):
            return False
        is_leaf = (self.children == 0).all(axis=1)
        has_valid_children = (
            (self.children > np.arange(node_count)[:, None]) & (self.children < node_count)
        ).all(axis=1)
        return bool(
            (is_leaf | has_valid_children).all()
            and (self.votes >= 0).all()
            and self.votes.any(axis=1).all()
            and ((self.roots >= 0) & (self.roots < node_count)).all()
            and ((self.feature >= 0) & (self.feature < len(self.chosen))).all()
        )


def _round_down_to_float32(exact: NDArray[np.float64]) -> Float32Array:
    """Round `exact` down, since rounding to nearest could raise a threshold to the feature value just above it."""
    nearest = exact.astype(np.float32)
    return np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest)

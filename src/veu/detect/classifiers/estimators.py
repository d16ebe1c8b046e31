"""The paper's two classifiers, fitted by scikit-learn with the paper's settings."""

import warnings
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array
lazy from sklearn.ensemble import RandomForestClassifier
lazy from sklearn.exceptions import ConvergenceWarning
lazy from sklearn.neural_network import MLPClassifier

from veu.detect.classifiers.arrays import Float32Array, IndexArray
from veu.errors import MissingExtraError

# Below this fraction of non-zero features, a sparse matrix trains the network faster.
_MAX_SPARSE_DENSITY = 0.1


def require_scikit_learn() -> None:
    """Raise `MissingExtraError` if scikit-learn is not installed."""
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise MissingExtraError.from_extra("train", "Training a digram method") from None


def fit_forest(features: Float32Array, labels: IndexArray) -> Any:
    """Return a `RandomForestClassifier` fitted to `features` and `labels`."""
    return RandomForestClassifier(n_estimators=100, random_state=0).fit(np.asfortranarray(features), labels)


def fit_network(features: Float32Array, labels: IndexArray) -> Any:
    """Return an `MLPClassifier` fitted to `features` and `labels`."""
    network = MLPClassifier(
        hidden_layer_sizes=(100,),
        activation="relu",
        solver="adam",
        learning_rate_init=0.001,
        max_iter=200,
        random_state=0,
    )
    is_sparse = np.count_nonzero(features) < _MAX_SPARSE_DENSITY * features.size
    with warnings.catch_warnings():
        # The paper stops after 200 epochs, converged or not.
        warnings.simplefilter("ignore", ConvergenceWarning)
        # scikit-learn would swallow Ctrl+C and return a half-trained network.
        warnings.filterwarnings("error", message="Training interrupted")
        try:
            return network.fit(csr_array(features) if is_sparse else features, labels)
        except UserWarning:
            raise KeyboardInterrupt from None

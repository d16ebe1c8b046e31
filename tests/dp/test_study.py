import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve, roc_auc_score

from veu.dp.study import compute_auc_and_f1


@pytest.mark.parametrize("seed", range(3))
def test_auc_and_f1_agree_with_scikit_learn_also_on_ties(seed):
    random = np.random.default_rng(seed)
    matches = random.random(500) < 0.2
    scores = (random.random(500) + 0.4 * matches).round(1)
    precision, recall, _ = precision_recall_curve(matches, scores)
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12))
    assert compute_auc_and_f1(scores, matches) == pytest.approx((roc_auc_score(matches, scores), best))

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score

from optitrack import metrics

TRUTH = np.array([[1, 1, 0, 2, 2, 0, 3, 3, 0, 0]])
FOUND = np.array([[2, 2, 0, 0, 1, 0, 3, 3, 0, 4]])


def test_worked_examples():
    assert metrics.dice(FOUND, TRUTH) == pytest.approx(10 / 12)
    assert metrics.sacc(FOUND, TRUTH) == (5 + 4 - 1) / 10
    assert metrics.detection_f1([FOUND], [TRUTH]) == pytest.approx(4 / 7)
    classes, true = ["flat", "mitotic", "flat", "mitotic"], ["mitotic", "flat", "mitotic"]
    assert metrics.eda(FOUND, classes, TRUTH, true) == pytest.approx((1 + 1 - 1) / 3)
    with pytest.raises(ValueError, match="differ in shape"):
        metrics.dice(FOUND.T, TRUTH)


def test_precision_and_recall_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.random((9, 9)) < 0.3
    scores = truth + rng.normal(size=truth.shape)
    for row in metrics.precision_recall(scores, truth, steps=6).itertuples():
        pair = truth.ravel(), scores.ravel() > row.threshold
        assert (row.precision, row.recall) == (precision_score(*pair, zero_division=1), recall_score(*pair))
        assert row.f == pytest.approx(metrics.dice(scores > row.threshold, truth))

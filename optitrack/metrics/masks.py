"""Scores of masks, of the classes given to cells, and of detections."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

Images = np.ndarray | Sequence[np.ndarray]


def _pixels(result: Images, truth: Images) -> tuple[np.ndarray, np.ndarray]:
    """The result's values and whether each is truly on a cell."""
    if [np.shape(part) for part in result] != [np.shape(part) for part in truth]:
        raise ValueError("the result and the truth differ in shape")
    found, true = (np.concatenate([np.ravel(part) for part in each]) for each in (result, truth))
    return found, true != 0


def dice(result: Images, truth: Images) -> float:
    """2 |A ∩ B| / (|A| + |B|) for the non-zero pixels. Two empty masks score 1."""
    found, true = _pixels(result, truth)
    total = np.count_nonzero(found) + np.count_nonzero(true)
    return 2 * np.count_nonzero(found[true]) / total if total else 1.0


def sacc(result: Images, truth: Images) -> float:
    """Segmentation accuracy, (TP + N − FP) / (P + N) over pixels. Background dominates it: see `dice` too."""
    found, true = _pixels(result, truth)
    return float(np.mean((found != 0) == true))


def precision_recall(scores: Images, truth: Images, steps: int = 400) -> pd.DataFrame:
    """The precision, recall and F-score (Dice) of ``scores > threshold``, at a range of thresholds."""
    values, true = _pixels(scores, truth)
    sample = values[:: len(values) // 200_000 + 1]
    above = sample[sample > sample.min()]
    thresholds = np.unique(
        [sample.min(), *(np.quantile(above, np.linspace(0, 1, steps)) if len(above) else ())]
    )
    found, hits = (len(v) - np.searchsorted(np.sort(v), thresholds, "right") for v in (values, values[true]))
    return pd.DataFrame(
        {
            "threshold": thresholds,
            "precision": np.where(found, hits / found.clip(1), 1),
            "recall": hits / max(true.sum(), 1),
            "f": 2 * hits / (found + true.sum()).clip(1),
        }
    )


def match_labels(result: np.ndarray, truth: np.ndarray, iou: float = 0.5) -> np.ndarray:
    """(n, 2) pairs of a result label and a true label whose intersection over union exceeds ``iou`` ≥ 0.5."""
    found, true = (_pixels(each, truth)[0].astype(np.int64) for each in (result, truth))
    both = (found > 0) & (true > 0)
    shared = sparse.coo_array(
        (np.ones(both.sum()), (found[both], true[both])), (found.max() + 1, true.max() + 1)
    )
    shared.sum_duplicates()
    union = np.bincount(found)[shared.row] + np.bincount(true)[shared.col] - shared.data
    return np.column_stack(shared.coords)[shared.data > iou * union]


def detection_f1(result: Images, truth: Images, iou: float = 0.5) -> float:
    """The F1 of the cells in a list of label frames, matched as in `match_labels`."""
    hits = sum(len(match_labels(found, true, iou)) for found, true in zip(result, truth, strict=True))
    total = sum(np.count_nonzero(np.unique(frame)) for frame in (*result, *truth))
    return 2 * hits / total if total else 1.0


def class_accuracy(
    labels: np.ndarray,
    classes: Sequence[str],
    true_labels: np.ndarray,
    true_classes: Sequence[str],
    event: str | Collection[str] = "mitotic",
) -> float:
    """(TP + NE − FP) / (E + NE) over a frame's E true cells of the class ``event`` and its NE others.

    This is EDA for the classes of a restoration, and DACC for the stages of a segmentation (Li 2016).
    ``classes[label − 1]`` is each cell's class. A found event is a true positive if it matches a true one as
    in `match_labels`, and otherwise a false positive.
    """
    wanted = [event] if isinstance(event, str) else list(event)
    found, true = np.isin(classes, wanted), np.isin(true_classes, wanted)
    first, second = match_labels(labels, true_labels).T - 1
    hits = np.count_nonzero(found[first] & true[second])
    return float((hits + (~true).sum() - (found.sum() - hits)) / len(true)) if len(true) else float("nan")


eda = dacc = class_accuracy

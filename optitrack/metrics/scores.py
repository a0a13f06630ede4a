"""Link errors, precision and recall of events, and the Cell Tracking Challenge's measures."""

from typing import Any

import numpy as np
import pandas as pd

from optitrack.io import read_lineage
from optitrack.metrics.identity import identity_scores
from optitrack.metrics.matching import Matching, coordinates, match
from optitrack.metrics.truth import read_truth
from optitrack.models.lineage import Lineage

#: The weights of Matula et al. (2015) for the edits that turn one lineage graph into another.
SPLIT, ADD_VERTEX, DELETE_VERTEX, DELETE_EDGE, ADD_EDGE, CHANGE_EDGE = 5, 10, 1, 1, 1.5, 1


def evaluate(result: Any, truth: Any, *, max_distance: float | None = None) -> pd.Series:
    """Score a lineage against the truth.

    Parameters
    ----------
    result, truth
        Lineages, or anything that `read_lineage` reads. The truth may also be a table of ``source, target``
        links between the result's ids.
    max_distance
        Match detections by position within this distance. By default `match` chooses the way.

    Returns
    -------
    Series
        ``link_errors`` (``wrong_links`` + ``missing_links``); precision, recall and F1 of moves and of
        divisions; ``TRA``, ``DET`` and ``LNK``; ``purity``, ``effectiveness``, ``MOTA`` and ``IDF1``;
        and how detections were matched. A score is NaN where there
        is nothing to measure.

    Examples
    --------
    >>> from optitrack.simulate import dividing_cells
    >>> truth = dividing_cells().truth
    >>> scores = evaluate(truth, truth)
    >>> scores["link_errors"], scores["TRA"]
    (0, 1.0)
    """
    result = read_lineage(result)
    truth = read_truth(truth, result.cells)
    matching = match(result.cells, truth.cells, max_distance)
    scores = _link_scores(result, truth, matching) | _challenge_scores(result, truth, matching)
    scores |= _identity_scores(result, truth, matching)
    return pd.Series(scores | {"matched_by": matching.by}, dtype=object)


def _same_links(result: Lineage, truth: Lineage, true_rows: np.ndarray) -> np.ndarray:
    """For each link of the result, the index of the same link in the truth, or -1."""
    source, target, count = true_rows[result.source], true_rows[result.target], len(truth.cells)
    keys = np.where((source >= 0) & (target >= 0), source * count + target, -1)
    return pd.Index(truth.source * count + truth.target).get_indexer(keys)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def _link_scores(result: Lineage, truth: Lineage, matching: Matching) -> dict[str, float]:
    same = _same_links(result, truth, matching.true_rows(len(result.cells)))
    right = same >= 0
    wrong, missing = int((~right).sum()), len(truth.source) - int(right.sum())
    scores: dict[str, float] = {
        "link_errors": wrong + missing,
        "wrong_links": wrong,
        "missing_links": missing,
        "true_links": len(truth.source),
    }
    # An event is right if the detection has all its true children and no others.
    mothers, children = result.source[right], truth.child_counts[truth.source[same[right]]]
    whole = (np.bincount(mothers)[mothers] == children) & (result.child_counts[mothers] == children)
    hits = result.child_counts[np.flatnonzero(np.bincount(mothers[whole]))]
    for event, size in {"move": 1, "division": 2}.items():
        hit, found, true = (
            int((counts.clip(max=2) == size).sum())
            for counts in (hits, result.child_counts, truth.child_counts)
        )
        scores |= {
            f"{event}_precision": _ratio(hit, found),
            f"{event}_recall": _ratio(hit, true),
            f"{event}_f1": 2 * hit / max(found + true, 1),
        }
    return scores


def _identity_scores(result: Lineage, truth: Lineage, matching: Matching) -> dict[str, float]:
    if matching.radius is None:
        # Detections are matched already, so a true row's number serves as the place of both. Each frame is
        # dealt into small ones, which spares comparing all pairs.
        rows = [matching.true_rows(len(result.cells)), np.arange(len(truth.cells))]
        parts = np.unique(truth.cells.t, return_counts=True)[1].max(initial=0) // 200 + 1
        tables = [
            pd.DataFrame({"t": each.cells.t * parts + row % parts, "y": 0, "x": row})
            for each, row in zip((result, truth), rows, strict=True)
        ]
    else:
        tables = [
            pd.DataFrame(points, columns=["z", "y", "x"][-points.shape[1] :]).assign(t=each.cells.t)
            for each, points in zip((result, truth), coordinates(result.cells, truth.cells), strict=True)
        ]
    ours, theirs = tables[0].assign(track_id=result.track_ids), tables[1].assign(track_id=truth.track_ids)
    scores = identity_scores(ours, theirs, matching.radius or 0.5)
    return {name: scores[name.lower()] for name in ("purity", "effectiveness", "MOTA", "IDF1")}


def _starts_track(lineage: Lineage) -> np.ndarray:
    """Which links the challenge's format writes as parent links: those between tracks, and gaps."""
    tracks, time = lineage.track_ids, lineage.cells.time
    return (tracks[lineage.source] != tracks[lineage.target]) | (
        time[lineage.target] - time[lineage.source] > 1
    )


def _challenge_scores(result: Lineage, truth: Lineage, matching: Matching) -> dict[str, float]:
    absent = truth.rejected | np.append(result.rejected, True)[matching.found]
    found = np.where(absent, -1, matching.found)
    vertices, matched, used = (
        (~truth.rejected).sum(),
        (found >= 0).sum(),
        np.count_nonzero(np.bincount(found[found >= 0])),
    )
    vertex_edits = (
        SPLIT * (matched - used)
        + ADD_VERTEX * (vertices - matched)
        + DELETE_VERTEX * ((~result.rejected).sum() - used)
    )
    true_rows = matching._replace(found=found).true_rows(len(result.cells))
    same = _same_links(result, truth, true_rows)
    right, judged = same >= 0, (true_rows[result.source] >= 0) & (true_rows[result.target] >= 0)
    edge_edits = (
        DELETE_EDGE * (judged & ~right).sum()
        + ADD_EDGE * (len(truth.source) - right.sum())
        + CHANGE_EDGE * (_starts_track(result)[right] != _starts_track(truth)[same[right]]).sum()
    )
    all_vertices, all_edges = ADD_VERTEX * vertices, ADD_EDGE * len(truth.source)
    costs = {
        "TRA": (vertex_edits + edge_edits, all_vertices + all_edges),
        "DET": (vertex_edits, all_vertices),
        "LNK": (edge_edits, all_edges),
    }
    return {name: 1 - _ratio(min(edits, scratch), scratch) for name, (edits, scratch) in costs.items()}

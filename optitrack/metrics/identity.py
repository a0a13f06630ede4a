"""How well tracks keep to one object each: purity, effectiveness, MOTA and IDF1."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import cKDTree

from optitrack.models.lineage import Lineage
from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.assignment import Assignment

BOX = ["height", "width"]
#: Points that are searched at a time.
BLOCK = 200_000


def identity_scores(
    result: Lineage | pd.DataFrame,
    truth: Lineage | pd.DataFrame,
    max_distance: float | None = None,
    *,
    min_iou: float = 0.5,
) -> dict[str, float]:
    """Score tracks against true ones, as the CLEAR MOT and identity measures do.

    Parameters
    ----------
    result, truth
        Lineages, or tables of ``t, [z,] y, x, track_id``. Rows with a track of -1 are left out. To count the
        frames that links skip, pass ``lineage.to_dataframe(interpolate=True)``.
    max_distance
        How far a point may be from the true one that it stands for, in the tables' coordinates.
    min_iou
        Without ``max_distance``, both need ``height`` and ``width`` columns, and boxes of that size around
        the points must overlap by this much.

    Returns
    -------
    dict
        ``purity``: the mean over tracks of the share of their frames that are on their best object.
        ``effectiveness``: the mean over objects of the share of their frames that their best track covers.
        ``mota``: 1 − (misses + false_positives + switches) / true points. ``idf1``: the F1 of points under
        the best one-to-one match of whole tracks to objects. Also ``precision`` and ``recall``.
    """
    ours, theirs = _points(result), _points(truth)
    if max_distance is None and not all(name in table for name in BOX for table in (ours, theirs)):
        raise ValueError("give max_distance: how far a point may be from the true one that it stands for")
    if max_distance is not None and not 0 <= max_distance < np.inf:
        raise ValueError(f"max_distance must be a finite number from 0 up, not {max_distance}")
    if ("z" in ours) != ("z" in theirs):
        raise ValueError("only one of the result and the truth has a z column")
    track, thing = (np.unique(table["track_id"], return_inverse=True)[1] for table in (ours, theirs))
    last, switches = np.full(thing.max(initial=-1) + 1, -1), 0
    matched, near = [np.empty((2, 0), int)], [np.empty((2, 0), int)]
    for i, j, distance in _close_pairs(theirs, ours, max_distance, min_iou):
        near.append(np.stack([thing[i], track[j]]))
        # An object stays with its last track for as long as that is close enough.
        stays = np.flatnonzero(last[thing[i]] == track[j])
        stays = stays[np.unique(j[stays], return_index=True)[1]]
        if len(stays) < len(i):
            free = np.flatnonzero(~np.isin(i, i[stays]) & ~np.isin(j, j[stays]))
            new = free[_closest_matching(i[free], j[free], distance[free])]
            switches += int(np.count_nonzero(last[thing[i[new]]] >= 0))
            last[thing[i[new]]], stays = track[j[new]], np.append(stays, new)
        matched.append(near[-1][:, stays])

    shape = (len(last) + 1, track.max(initial=-1) + 2)  # Never empty.
    together, close = (
        sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=shape)
        for pairs in (np.hstack(matched), np.hstack(near))
    )
    hits = int(together.sum())
    misses, false = len(theirs) - hits, len(ours) - hits
    purity, effectiveness = (
        together.max(axis=axis).toarray().ravel()[:-1] / np.bincount(owner)
        for axis, owner in enumerate((track, thing))
    )
    return {
        "purity": _ratio(purity.sum(), len(purity)),
        "effectiveness": _ratio(effectiveness.sum(), len(effectiveness)),
        "mota": 1 - _ratio(misses + false + switches, len(theirs)),
        "idf1": _ratio(2 * _heaviest_matching(close), len(ours) + len(theirs)),
        "precision": _ratio(hits, len(ours)),
        "recall": _ratio(hits, len(theirs)),
        "switches": int(switches),
        "misses": misses,
        "false_positives": false,
    }


def _points(tracks: Lineage | pd.DataFrame) -> pd.DataFrame:
    table = tracks.detections.assign(track_id=tracks.track_ids) if isinstance(tracks, Lineage) else tracks
    if missing := [name for name in ("t", "y", "x", "track_id") if name not in table]:
        raise ValueError(f"a table of tracks needs the column {', '.join(missing)}")
    table = table[table["track_id"] != -1].sort_values("t", kind="stable")
    if table.duplicated(["t", "track_id"]).any():
        t, track = table[table.duplicated(["t", "track_id"])][["t", "track_id"]].iloc[0]
        raise ValueError(f"track {track} has two points in frame {t}")
    return table


def _close_pairs(
    first: pd.DataFrame, second: pd.DataFrame, max_distance: float | None, min_iou: float
) -> Iterator[tuple[np.ndarray, ...]]:
    """Frame by frame, the rows of the two tables that could match, and their distances."""
    axes = [axis for axis in "zyx" if axis in first]
    a, b = (table[axes].to_numpy(float) for table in (first, second))
    times = [table["t"].to_numpy() for table in (first, second)]
    if max_distance is None:
        sizes = [table[BOX].to_numpy(float) for table in (first, second)]
    reach = 1.5 * max(each.max(initial=0) for each in sizes) if max_distance is None else max_distance
    starts = [*np.unique(times[0][::BLOCK]), np.inf]
    for block in pairwise(starts):
        (i0, i1), (j0, j1) = (np.searchsorted(t, block) for t in times)
        # Frames are set further apart than anything that could match.
        trees = [
            cKDTree(np.column_stack([(t[rows] - block[0]) * (2 * reach + 1), points[rows]]))
            for t, points, rows in ((times[0], a, slice(i0, i1)), (times[1], b, slice(j0, j1)))
        ]
        pairs = np.sort(trees[0].sparse_distance_matrix(trees[1], reach, output_type="ndarray"))
        i, j, distance = pairs["i"] + i0, pairs["j"] + j0, pairs["v"]
        if max_distance is None:
            distance = 1 - _iou(np.hstack([a[i, -2:], sizes[0][i]]), np.hstack([b[j, -2:], sizes[1][j]]))
            i, j, distance = (each[distance <= 1 - min_iou] for each in (i, j, distance))
        cuts = np.flatnonzero(np.diff(times[0][i])) + 1
        yield from zip(*(np.split(each, cuts) for each in (i, j, distance)), strict=True)


def _closest_matching(i: np.ndarray, j: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """A mask of as many pairs as can be matched one to one, with the least total distance."""
    (_, i, rivals_i), (_, j, rivals_j) = (
        np.unique(side, return_inverse=True, return_counts=True) for side in (i, j)
    )
    if len(rivals_i) == len(rivals_j) == len(i):
        return np.ones(len(i), bool)
    alone = np.full(len(rivals_i) + len(rivals_j), distance.sum() + 1)
    left = np.concatenate([i, np.arange(len(rivals_i)), np.full(len(rivals_j), -1)])
    right = np.concatenate([j, np.full(len(rivals_i), -1), np.arange(len(rivals_j))])
    return solve(Assignment(np.append(distance, alone), left, right)).x[: len(i)] > 0


def _iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(
        (a[..., 2:] + b[..., 2:]) / 2 - np.abs(a[..., :2] - b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    )
    shared = sides.clip(0).prod(axis=-1)
    return shared / (a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared)


def _heaviest_matching(weights: sparse.csr_array) -> float:
    """The most weight in a one-to-one matching. Each row may take a column of its own for nothing."""
    lifted = weights.copy()
    lifted.data += 1  # An entry of zero would be no edge.
    graph = sparse.hstack([lifted, sparse.eye_array(weights.shape[0])], format="csr")
    rows, columns = sparse.csgraph.min_weight_full_bipartite_matching(graph, maximize=True)
    return float(graph[rows, columns].sum() - len(rows))


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan

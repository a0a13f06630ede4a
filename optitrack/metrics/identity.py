"""How well tracks keep to one object each: purity, effectiveness, MOTA and IDF1."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from optitrack.models.lineage import Lineage

BOX = ["height", "width"]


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
    if ("z" in ours) != ("z" in theirs):
        raise ValueError("only one of the result and the truth has a z column")
    track, thing = (np.unique(table["track_id"], return_inverse=True)[1] for table in (ours, theirs))
    last, switches = np.full(thing.max(initial=-1) + 1, -1), 0
    matched, near = [np.empty((2, 0), int)], [np.empty((2, 0), int)]
    for true_rows, rows, distance in _distances(theirs, ours, max_distance, min_iou):
        things, tracks, able = thing[true_rows], track[rows], np.isfinite(distance)
        i, j = np.nonzero(able)
        near.append(np.stack([things[i], tracks[j]]))
        # An object stays with its last track for as long as that is close enough.
        stays = last[things[i]] == tracks[j]
        j, first = np.unique(j[stays], return_index=True)
        i = i[stays][first]
        able[i], able[:, j] = False, False
        if able.any():
            a, b = linear_sum_assignment(np.where(able, distance, 2 * distance[able].sum() + 1))
            a, b = a[able[a, b]], b[able[a, b]]
            switches += np.count_nonzero(last[things[a]] >= 0)
            last[things[a]], i, j = tracks[b], np.append(i, a), np.append(j, b)
        matched.append(np.stack([things[i], tracks[j]]))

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


def _distances(
    first: pd.DataFrame, second: pd.DataFrame, max_distance: float | None, min_iou: float
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """For each frame of both: its rows in each, and their distances, infinite where they cannot match."""
    columns = ["y", "x", *BOX] if max_distance is None else [axis for axis in "zyx" if axis in first]
    values, frames = (
        [table[columns].to_numpy(float) for table in (first, second)],
        np.intersect1d(first["t"], second["t"]),
    )
    edges = [
        np.searchsorted(table["t"], frames, side) for table in (first, second) for side in ("left", "right")
    ]  # type: ignore[call-overload]
    for a_start, a_stop, b_start, b_stop in zip(*edges, strict=True):
        a, b = values[0][a_start:a_stop], values[1][b_start:b_stop]
        distance, limit = (
            (1 - _iou(a[:, None], b), 1 - min_iou) if max_distance is None else (cdist(a, b), max_distance)
        )
        yield slice(a_start, a_stop), slice(b_start, b_stop), np.where(distance <= limit, distance, np.inf)


def _iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    sides = np.minimum(
        (a[..., 2:] + b[..., 2:]) / 2 - np.abs(a[..., :2] - b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])
    )
    shared = sides.clip(0).prod(axis=-1)
    return shared / (a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared)


def _heaviest_matching(weights: sparse.csr_array) -> float:
    """The most weight in a one-to-one matching, where each row may also take a column of its own for nothing."""
    lifted = weights.copy()
    lifted.data += 1  # An entry of zero would be no edge.
    graph = sparse.hstack([lifted, sparse.eye_array(weights.shape[0])], format="csr")
    rows, columns = sparse.csgraph.min_weight_full_bipartite_matching(graph, maximize=True)
    return float(graph[rows, columns].sum() - len(rows))


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan

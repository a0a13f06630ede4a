"""Which detection of a result is which detection of the truth."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from optitrack.models.detections import Detections
from optitrack.models.neighbours import FrameTree


class Matching(NamedTuple):
    """``found[k]`` is the result's row for true row ``k``, or -1. A mask may stand for several true ones."""

    found: np.ndarray
    by: str
    #: How far apart a pair may be, if they were matched by position.
    radius: float | None = None

    def true_rows(self, count: int) -> np.ndarray:
        """For each of the result's ``count`` rows, the one true row that it stands for, or -1."""
        true = np.full(count + 1, -1)
        true[self.found] = np.arange(len(self.found))
        return np.where(np.bincount(self.found[self.found >= 0], minlength=count) == 1, true[:-1], -1)


def match(result: Detections, truth: Detections, max_distance: float | None = None) -> Matching:
    """Match detections in the first way that applies.

    1. Where both have masks, a true mask belongs to the mask that covers more than half of it.
    2. By frame and label, or by id, if that pairs every detection of the smaller table and the positions of
       all pairs agree, up to a change of units.
    3. One to one by position, within ``max_distance`` in the truth's coordinates with its spacing applied.
       The default is half the median distance between true neighbours, and then it is an error if most
       detections have no close partner. Giving ``max_distance`` skips the other two ways.
    """
    if result is truth:
        return Matching(np.arange(len(truth)), "id")
    if not len(result) or not len(truth):
        return Matching(np.full(len(truth), -1), "nothing")
    if max_distance is not None and not max_distance > 0:
        raise ValueError(f"max_distance must be positive, not {max_distance}")
    if max_distance is None and result.shapes is not None and truth.shapes is not None:
        return Matching(_by_coverage(result, truth), "mask coverage")
    ours, theirs = coordinates(result, truth)
    if max_distance is not None:
        return Matching(_by_position(ours, result.t, theirs, truth.t, max_distance), "position", max_distance)

    tree = FrameTree(theirs, truth.t)
    sample = slice(None, None, max(len(truth) // 5000, 1))
    apart = tree.nearest(theirs[sample], truth.t[sample], 2)[0][:, 1]
    apart = apart[np.isfinite(apart) & (apart > 0)]
    radius = float(np.median(apart)) / 2 if len(apart) else max(float(np.ptp(theirs, axis=0).max()) / 4, 1.0)
    most = min(len(result), len(truth))
    for key in ("label", "id"):
        found = _by_key(result, truth, key)
        paired = found >= 0
        if paired.sum() == most and _agree(ours[found[paired]], theirs[paired], radius / 2):
            return Matching(found, "frame and label" if key == "label" else "id")

    found = _by_position(ours, result.t, theirs, truth.t, radius)
    close = np.count_nonzero(np.linalg.norm(ours[found] - theirs, axis=1)[found >= 0] <= radius / 2)
    if close < most / 2:
        raise ValueError(
            f"the result and the truth do not seem to show the same movie: only {close:,} of {most:,} "
            f"detections have a partner within {radius / 2:.3g}. Check that frame numbers, axes and units "
            "agree, or give max_distance (--max-distance) to match by position regardless"
        )
    return Matching(found, "position", radius)


def coordinates(result: Detections, truth: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Both sets of positions in the truth's spacing. A z that never changes says nothing."""
    if result.axes != truth.axes and np.ptp((result if "z" in result.axes else truth)["z"]) > 0:
        raise ValueError(f"the result is in {len(result.axes)}D but the truth in {len(truth.axes)}D")
    axes = min(result.axes, truth.axes, key=len)
    ours = np.column_stack([result[axis] for axis in axes]) * truth.spacing[-len(axes) :]
    return ours, truth.positions[:, -len(axes) :]


def _by_coverage(result: Detections, truth: Detections) -> np.ndarray:
    from optitrack.models.shapes import Shapes

    assert result.shapes is not None and truth.shapes is not None
    if result.extent and truth.extent and result.extent[1:] != truth.extent[1:]:
        raise ValueError(f"the result's masks are {result.extent[1:]} but the truth's {truth.extent[1:]}")
    both, offset = Shapes.concatenate([result.shapes, truth.shapes]), len(result)
    found = np.full(len(truth), -1)
    for t in result.frames.keys() & truth.frames.keys():
        rows = truth.frames[t]
        a, b = both.overlapping(result.frames[t], slice(rows.start + offset, rows.stop + offset))
        covers = 2 * both.shared(a, b) > both.sizes[b]
        order = np.argsort(both.iou(a[covers], b[covers]))  # Of nested masks, the best fit is written last.
        found[b[covers][order] - offset] = a[covers][order]
    return found


def _by_key(result: Detections, truth: Detections, key: str) -> np.ndarray:
    if key in result and key in truth:
        ours, theirs = (pd.MultiIndex.from_arrays([cells.t, cells[key]]) for cells in (result, truth))
        if ours.is_unique and theirs.is_unique:
            return ours.get_indexer(theirs)
    return np.full(len(truth), -1)


def _agree(ours: np.ndarray, theirs: np.ndarray, tolerance: float) -> bool:
    """Whether all pairs are close, if need be after scaling and shifting each axis."""
    if np.abs(ours - theirs).max() <= tolerance:
        return True
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    scale = (ours * theirs).sum(axis=0) / (ours**2).sum(axis=0).clip(1e-300)
    return len(ours) >= 10 and np.abs(ours * scale - theirs).max() <= tolerance / 4


def _by_position(
    ours: np.ndarray, our_t: np.ndarray, theirs: np.ndarray, their_t: np.ndarray, radius: float
) -> np.ndarray:
    """The matching of least total distance, where a true detection left alone counts as ``radius``."""
    tree = FrameTree(np.vstack([ours, theirs]), np.append(our_t, their_t))
    true, row = tree.within(theirs, their_t, radius)
    true, row = true[row < len(ours)], row[row < len(ours)]
    found = np.full(len(theirs), -1)
    sole = (np.bincount(true)[true] == 1) & (np.bincount(row)[row] == 1)
    found[true[sole]] = row[sole]
    true, row = true[~sole], row[~sole]
    distance = np.linalg.norm(theirs[true] - ours[row], axis=1) / min(radius, tree.reach)
    for pairs in pd.Series(true).groupby(their_t[true]).indices.values():
        (left, i), (right, j) = (np.unique(side[pairs], return_inverse=True) for side in (true, row))
        # Costs start at 1, since an entry of zero would be no edge.
        costs = sparse.coo_array((1 + distance[pairs], (i, j)))
        graph = sparse.hstack([costs, 2.001 * sparse.eye_array(len(left))], format="csr")
        i, j = min_weight_full_bipartite_matching(graph)
        found[left[i]] = np.append(right, -1)[j.clip(max=len(right))]
    return found

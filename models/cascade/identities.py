"""Carrying identities through merges, by a second assignment: who went in against who came out."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from optitrack.models import costs
from optitrack.models.cascade.association import Association
from optitrack.models.cascade.calibration import Fit
from optitrack.models.cascade.terms import Absence, Pace, Resemblance
from optitrack.models.tracklet_model import TrackletModel
from optitrack.models.tracklets import Tracklets, successors

#: The most merged tracks in a row that an identity is followed through.
DEEPEST = 12
#: The most frames for which one animal may be detected as two.
BRIEF = 4
#: Frames over which an animal's area is averaged.
AVERAGED = 50


class Passages(NamedTuple):
    """One-to-one tracks, in rows of the whole movie.

    ``runs`` holds the row before each row within unmerged stretches and blobs, and ``settled`` the row
    before each of their heads. ``rivals`` holds every pair that could have, and ``sureness`` gives the
    rows where an identity comes out again with the probability that it is the right one.
    """

    runs: np.ndarray
    settled: np.ndarray
    rivals: np.ndarray
    sureness: Callable[[], tuple[np.ndarray, np.ndarray]]


def through_merges(merged: Association, fit: Fit, solver: str) -> Passages:
    """Turn merges and the splits after them into plain links.

    A track that starts with a merge or ends with a split is a blob of several animals. Each animal that
    enters blobs is assigned to one that leaves them. The first through a blob keeps its detections, and the
    others skip those frames.
    """
    runs, joints, row = merged.ends.joined(merged.joints), merged.joints, merged.ends.origin
    # Animals that nearly touch distort each other's centres, so look further back and expect more noise.
    reach = max(fit.scales.span * fit.scales.step, fit.junction.separation)
    ends = Tracklets(merged.ends.whole, runs, frames=12, distance=reach)
    noise = tuple(np.hypot(fit.prediction.noise, 0.2 * fit.junction.separation).tolist())
    prediction = replace(fit.prediction, noise=noise)
    forks = runs[row[joints.target]] < 0
    source, target = (
        np.searchsorted(ends.origin, row[side[forks]]) for side in (joints.source, joints.target)
    )
    head_of, tail_of = np.searchsorted(ends.origin, ends.first), np.zeros(len(ends), int)
    tail_of[head_of[ends.is_tail]] = np.flatnonzero(ends.is_tail)
    blob = _blobs(head_of[source], target, ends["tracklet_length"])

    after, paths = defaultdict(list), {}
    for tail, head in zip(source.tolist(), target.tolist(), strict=True):
        after[tail].append(head)
    for entry in np.unique(source[~blob[head_of[source]]]).tolist():
        reached: dict[int, tuple[int, ...]] = dict.fromkeys(after[entry], ())
        waiting = list(reached)
        for head in waiting:
            if not blob[head]:
                paths[entry, head] = reached[head]
            elif len(reached[head]) < DEEPEST:
                new = [each for each in after.get(tail_of[head], ()) if each not in reached]
                reached |= dict.fromkeys(new, (*reached[head], head))
                waiting += new

    pairs = np.array(list(paths), int).reshape(-1, 2)
    h = ends.hypotheses(pairs, appear=np.unique(pairs[:, 1]), disappear=np.unique(pairs[:, 0]), reject=())
    terms = [prediction, 0.3 * Pace(fit.scales.step), Absence(0), _unmatched]
    terms += [_build(ends, each) for each in fit.resemblance]
    solution = TrackletModel(h, terms).solve(solver)
    settled, taken = np.full_like(runs, -1), set()
    for entry, leaving in pairs[solution.x[: len(pairs)] > 0].tolist():
        kept = [head for head in paths[entry, leaving] if head not in taken]
        taken.update(kept)
        settled[ends.origin[[*kept, leaving]]] = ends.origin[[entry, *tail_of[kept]]]
    return Passages(
        runs,
        settled,
        ends.origin[np.vstack([pairs, np.column_stack([source, target])])],
        lambda: (ends.origin[solution.joints.target], solution.joints.probabilities.link),
    )


def _blobs(parent: np.ndarray, child: np.ndarray, length: np.ndarray) -> np.ndarray:
    """A mask of the tracks that hold several animals, from the links between tracks at merges and splits.

    A detector sometimes cuts one animal in two. So a split that is undone at once proves nothing, and the
    tracks on its two sides are blobs only if another merge or split makes one of them so.
    """
    shape = (len(length),) * 2
    links = sparse.csr_array((np.ones(len(parent)), (parent, child)), shape)
    brief = length[child] <= BRIEF
    rejoined = sparse.csr_array((np.ones(brief.sum()), (parent[brief], child[brief])), shape) @ links > 1
    proven = ((links.sum(axis=0) > 1) & (rejoined.sum(axis=0) == 0)) | (
        (links.sum(axis=1) > 1) & (rejoined.sum(axis=1) == 0)
    )
    chain = sparse.csgraph.connected_components(rejoined, directed=False)[1]
    return np.isin(chain, chain[proven])


def _build(ends: Tracklets, resemblance: Resemblance) -> costs.Cost:
    """`Resemblance` between areas averaged over the frames before and after, which lessens their noise."""
    means, area = [], ends.whole["area"]
    for path in (ends.previous, successors(ends.previous)):
        rows = np.empty((AVERAGED, len(ends)), path.dtype)
        rows[0] = ends.origin
        for k in range(1, AVERAGED):
            rows[k] = np.where(rows[k - 1] >= 0, path[rows[k - 1]], -1)
        means.append(
            (np.log(area[rows], dtype=np.float32).mean(axis=0, where=rows >= 0), (rows >= 0).sum(axis=0))
        )
    (before, count_before), (after, count_after) = means

    @costs.term("link")
    def build(h: costs.Batch) -> np.ndarray:
        tail, head = h.source.rows, h.target.rows
        share = 0.7 + (1 / count_before[tail] + 1 / count_after[head]) / 2
        return resemblance.of_change(after[head] - before[tail], share * resemblance.same**2)

    return build


@costs.term("appear", "disappear")
def _unmatched(h: costs.Batch) -> np.ndarray:
    """Where more go in than come out, a brief track is the likelier to have been no animal."""
    return 2 + 2.5 * np.log(h.source["tracklet_length"].clip(max=30))

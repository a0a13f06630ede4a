"""Carrying identities through merges, by a second assignment: who went in against who came out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from optitrack.models import costs
from optitrack.models.cascade.stages import Scales
from optitrack.models.lineage import Lineage
from optitrack.models.tracklet_model import TrackletModel
from optitrack.models.tracklets import predecessors

#: The most merged tracks in a row that an identity is followed through.
DEEPEST = 12


class Passages(NamedTuple):
    """One-to-one tracks, in rows of the whole movie.

    ``runs`` holds the row before each row within unmerged stretches and blobs, and ``links`` the (source,
    target) pairs that join those. ``rivals`` holds every pair that could have, and ``sureness`` gives the
    rows where an identity comes out again with the probability that it is the right one.
    """

    runs: np.ndarray
    links: np.ndarray
    rivals: np.ndarray
    sureness: Callable[[], tuple[np.ndarray, np.ndarray]]


def through_merges(lineage: Lineage, scales: Scales, terms: Sequence[costs.Cost], solver: str) -> Passages:
    """Turn merges and the splits after them into plain links.

    A track that starts with a merge or ends with a split is a blob of several animals. Each animal that
    enters blobs is assigned to one that leaves them. The first through a blob keeps its detections, and the
    others skip those frames.
    """
    runs = predecessors(lineage)
    ends = scales.tracklets(lineage.cells, runs)
    joints = runs[lineage.target] < 0
    source, target = (np.searchsorted(ends.origin, side[joints]) for side in (lineage.source, lineage.target))
    head_of, tail_of = np.searchsorted(ends.origin, ends.first), np.zeros(len(ends), int)
    tail_of[head_of[ends.is_tail]] = np.flatnonzero(ends.is_tail)
    blob = np.bincount(target, minlength=len(ends)) > 1
    blob[head_of[np.bincount(source, minlength=len(ends)) > 1]] = True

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
    solution = TrackletModel(h, [*terms, _unmatched]).solve(solver)
    links, taken = [], set()
    for entry, leaving in pairs[solution.x[: len(pairs)] > 0].tolist():
        kept = [head for head in paths[entry, leaving] if head not in taken]
        taken.update(kept)
        links += zip([entry, *tail_of[kept]], [*kept, leaving], strict=True)
    return Passages(
        runs,
        ends.origin[np.array(links, int).reshape(-1, 2)],
        ends.origin[np.vstack([pairs, np.column_stack([source, target])])],
        lambda: (ends.origin[solution.joints.target], solution.joints.probabilities.link),
    )


@costs.term("appear", "disappear")
def _unmatched(h: costs.Batch) -> np.ndarray:
    """Where more go in than come out, a brief track is the likelier to have been no animal."""
    return 6 + np.log(h.source["tracklet_length"].clip(max=30))

"""The node features of Li 2016, Table 4.1, which tell a reviewer where errors are likely."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from optitrack.models.costs.batch import Batch
from optitrack.models.costs.cost import Cost
from optitrack.models.hypothesis import Hypotheses
from optitrack.models.tracklet_model import TrackletSolution
from optitrack.models.tracklets import Tracklets, starts


def over_all_detections(h: Hypotheses) -> Hypotheses:
    """Hypotheses between tracklets, restated over the whole movie, and a move for each link within one."""
    tracklets = h.cells
    assert isinstance(tracklets, Tracklets)
    row, inner = np.append(tracklets.origin, -1).astype(np.int32), np.flatnonzero(tracklets.previous >= 0)
    links = np.column_stack([tracklets.previous[inner], inner])
    within = Hypotheses.of(tracklets.whole, links=links, appear=(), disappear=(), reject=())
    return Hypotheses(tracklets.whole, h.kind, row[h.source], row[h.target]) + within


def node_features(
    every: Tracklets,
    motion: Cost,
    solutions: Iterable[tuple[TrackletSolution, np.ndarray]],
    enlargements: np.ndarray,
) -> pd.DataFrame:
    """A row for each detection, from solutions in order, each with a mask of the hypotheses that stood.

    ``every`` holds all the detections, in their firm tracklets.
    """
    count, inner = len(every), np.flatnonzero(every.previous >= 0)
    cost = np.zeros(count)
    cost[inner] = motion.checked(Batch.of("move", every, every.previous[inner], inner))
    links = [np.column_stack([every.previous[inner], inner])]
    for solution, kept in solutions:
        h, origin = solution.model.columns, solution.model.columns.cells.origin  # type: ignore[attr-defined]
        own = solution.model.cost - solution.model.shares().get("Settled", 0)
        for targets in h.target.T:
            chosen = kept & (targets >= 0)
            cost[origin[targets[chosen]]] = own[chosen]
        links.append(origin[np.column_stack(h.distinct_links[:2])])
    source, target = np.divmod(np.unique(np.concatenate(links).astype(np.int64) @ [count, 1]), max(count, 1))

    first, length = starts(every.previous)
    length, shortest = length[first], np.full(count, count + 1)
    np.minimum.at(shortest, np.append(source, target), length[np.append(target, source)])
    successors, predecessors = (np.bincount(side, minlength=count) for side in (source, target))
    features = {
        "cost": cost,
        "enlargements": enlargements.astype(int),
        "shortest_tracklet": np.where(shortest > count, length, shortest),
        "successors": successors,
        "predecessors": predecessors,
        "degree": successors + predecessors,
    }
    return pd.DataFrame(features, index=pd.Index(every.ids, name="id"))

"""Deciding segmentation and lineage together, from candidates that overlap."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np

from optitrack.imaging.rivals import alternatives, filled, rivals
from optitrack.models import costs
from optitrack.models.constraints import Exclusion
from optitrack.models.costs.batch import lengths
from optitrack.models.default import default_model
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import Hypotheses
from optitrack.models.lineage import Lineage
from optitrack.models.lineage_model import LineageModel
from optitrack.models.neighbours import FrameTree, distinct_pairs, found_pairs, siblings
from optitrack.models.search import MOST_DAUGHTERS

#: A candidate is expected to move as the median of this many tracked cells around it.
COMPANY = 7


def track_candidates(
    candidates: Detections | Sequence[Any],
    images: Any = None,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    **overrides: Any,
) -> Lineage:
    """Track the overlapping candidates that make the best lineage, and leave out their rivals.

    `joint_model` chooses them. The default model, which needs cells that do not overlap, then has the last
    word on their links.

    Parameters
    ----------
    candidates
        A list of alternative segmentations of one movie, each as `read_detections` reads it. Or detections
        with masks and a ``logit`` of being a cell, as from `optitrack.detectors.Regions.candidates`.
    images
        The movie, for a list of segmentations.
    solver, time_limit
        The backend, and the seconds that each of the two solves may take.
    **overrides
        Values to use in place of the default model's estimates.
    """
    cells = candidates if isinstance(candidates, Detections) else alternatives(candidates, images)
    model = default_model(chosen(cells, solver, time_limit, **overrides), **overrides)
    return model.solve(solver, time_limit=time_limit).lineage


def chosen(
    candidates: Detections, solver: str = "auto", time_limit: float | None = None, **overrides: Any
) -> Detections:
    """The candidates that the joint model tracks, and the likely ones that have no rival among those."""
    lineage = joint_model(candidates, **overrides).solve(solver, time_limit=time_limit).lineage
    return filled(candidates, np.isin(candidates.ids, lineage.cells.ids[~lineage.rejected]))


def joint_model(candidates: Detections, **overrides: Any) -> LineageModel:
    """A lineage over all the candidates, in which a reject costs its logit and rivals exclude each other.

    Drift and flow come from the default model's tracks, with ``overrides``, of the likeliest candidates.
    """
    if candidates.shapes is None or "logit" not in candidates:
        raise ValueError("candidates need masks, and a column logit: how likely each is to be a cell")
    pairs, sizes = rivals(candidates), candidates.shapes.sizes
    sets = sorted(map(sorted, nx.find_cliques(nx.Graph(candidates.ids[pairs].tolist()))))
    volume = float(np.median(sizes) * np.prod(candidates.spacing)) if len(sizes) else 1.0
    width = volume ** (1 / len(candidates.axes))
    draft = default_model(filled(candidates, np.zeros(len(candidates), bool)), **overrides).solve().lineage
    velocity, step = _motion(candidates, draft)
    step = max(step, width / 8)  # A change of outline moves a centre this far.
    columns = zip(candidates.axes, (velocity / candidates.spacing).T, strict=True)
    cells = candidates.assign(area=sizes, **{f"velocity_{axis}": each for axis, each in columns})
    terms = [
        costs.Motion(2 * step),
        2 * costs.Size(),
        costs.Constant(-1),  # A usual link costs nothing, so tracking favours neither more cells nor fewer.
        costs.Gap(4),
        costs.Division(3),
        costs.Appear(4),
        costs.Disappear(4),
        costs.Column("logit", "reject"),
    ]
    crowd = int(np.quantile([1, *map(len, sets)], 0.9))
    found = _hypotheses(cells, velocity, 3 * step + width, 1 + crowd)
    return LineageModel(found, terms, [Exclusion(sets)] if sets else [])


def _motion(candidates: Detections, draft: Lineage) -> tuple[np.ndarray, float]:
    """Each candidate's expected step, and the usual miss, going by a lineage of some of them."""
    source, target = candidates.rows(draft.cells.ids[[draft.source, draft.target]])
    points, time = candidates.positions, candidates.time
    moves = (draft.child_counts[draft.source] == 1) & (time[target] - time[source] == 1)
    source, steps = source[moves], (points[target] - points[source])[moves]
    if not len(source):
        return np.zeros_like(points), 0.0
    near = FrameTree(points[source], time[source]).nearest(points, time, COMPANY)[1]
    # Where company is scarce, those who are missing count as standing still.
    velocity = np.median(np.vstack([steps, 0 * steps[0]])[near], axis=1)
    return velocity, float(np.median(lengths(steps - velocity[source])))


def _hypotheses(cells: Detections, velocity: np.ndarray, reach: float, count: int) -> Hypotheses:
    """Moves, gaps of one frame and divisions into the candidates nearest to where each is expected."""
    points, time, tree = cells.positions, cells.time, FrameTree(cells.positions, cells.time)
    links = distinct_pairs(
        [
            found_pairs(tree.nearest(points + ahead * velocity, time + ahead, 2 * count // ahead, reach)[1])
            for ahead in (1, 2)
        ]
    )
    source, target = links.T
    elapsed = time[target] - time[source]
    miss = lengths(points[target] - points[source] - velocity[source] * elapsed[:, None])
    a, b = siblings(source, miss * elapsed, MOST_DAUGHTERS)
    daughters, key = np.sort([target[a], target[b]], axis=0).T, (len(cells), 1)
    apart = ~np.isin(daughters @ key, rivals(cells) @ key)
    return Hypotheses.of(cells, links=links, divisions=np.column_stack([source[a], daughters])[apart])

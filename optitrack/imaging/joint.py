"""Deciding segmentation and lineage together, from candidates that overlap."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from optitrack.io import read_detections
from optitrack.models import costs
from optitrack.models.constraints import Exclusion
from optitrack.models.detections import Detections
from optitrack.models.images import same_shape
from optitrack.models.lineage import Lineage
from optitrack.models.lineage_model import LineageModel
from optitrack.models.neighbours import FrameTree
from optitrack.models.search import hypotheses
from optitrack.models.shapes import Shapes

#: Two candidates are rivals if they share over this much of the smaller one.
RIVALRY = 0.25
#: Objects of different segmentations with a higher intersection over union are the same.
SAME = 0.85


def track_candidates(
    candidates: Detections | Sequence[Any],
    images: Any = None,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
) -> Lineage:
    """Choose among overlapping candidates, and link the chosen, in one solve.

    Parameters
    ----------
    candidates
        A list of alternative segmentations of one movie, each as `read_detections` reads it. Or detections
        with masks and a ``logit`` of being a cell, as from `optitrack.detectors.Regions.candidates`.
    images
        The movie, for a list of segmentations.
    """
    cells = candidates if isinstance(candidates, Detections) else alternatives(candidates, images)
    return joint_model(cells).solve(solver, time_limit=time_limit).lineage


def alternatives(segmentations: Sequence[Any], images: Any = None) -> Detections:
    """The objects of several segmentations as candidates. ``segmentation`` says which each came from.

    An object's ``logit`` grows with how well the other segmentations agree with it. It is in proportion to
    the area, so that one cell and its two halves are level, and the lineage decides between them.
    """
    if not isinstance(segmentations, list | tuple) or len(segmentations) < 2:
        raise ValueError("give a list of two or more segmentations; for one, use track")
    parts = [read_detections(each, images) for each in segmentations]
    if any(part.shapes is None for part in parts):
        raise ValueError("each segmentation must be masks, not a table of points")
    same_shape({f"segmentation {k}": part.extent or () for k, part in enumerate(parts)})
    table = pd.concat(
        [part.to_dataframe().drop(columns="id").assign(segmentation=k) for k, part in enumerate(parts)]
    )
    shapes = Shapes.concatenate([part.shapes for part in parts if part.shapes is not None])
    cells = Detections(table, parts[0].spacing, shapes=shapes, images=parts[0].images, extent=parts[0].extent)
    if not len(cells):
        return cells.assign(logit=0.0)

    first, second, shared, sizes = _overlaps(cells)
    iou, source = shared / (sizes[first] + sizes[second] - shared), cells["segmentation"]
    best = np.zeros((len(cells), len(parts)))
    np.maximum.at(best, (first, source[second]), iou)
    cells = cells.assign(logit=6 * (best.mean(axis=1) - 0.25) * sizes / np.median(sizes))
    cells = cells.select(
        ~np.isin(np.arange(len(cells)), second[(iou > SAME) & (source[first] < source[second])])
    )
    return cells.assign(label=pd.Series(cells.t).groupby(cells.t).cumcount() + 1)


def joint_model(candidates: Detections) -> LineageModel:
    """The model behind `track_candidates`. A reject costs its logit, and rivals exclude each other."""
    if candidates.shapes is None or "logit" not in candidates:
        raise ValueError(
            "candidates need masks, and a column logit that says how likely each is to be a cell"
        )
    first, second, shared, sizes = _overlaps(candidates)
    rivals = (first < second) & (shared > RIVALRY * np.minimum(sizes[first], sizes[second]))
    graph = nx.Graph(
        np.column_stack([candidates.ids[first[rivals]], candidates.ids[second[rivals]]]).tolist()
    )
    sets = sorted(map(sorted, nx.find_cliques(graph)))

    # The usual step of the likely candidates, but no less than a change of outline moves a centre.
    likely = candidates.select(candidates["logit"] > 0)
    steps = (
        FrameTree(likely.positions, likely.time).nearest(likely.positions, likely.time + 1, 1)[0]
        if len(likely)
        else np.zeros(0)
    )
    width = (
        float(np.median(sizes) * np.prod(candidates.spacing)) ** (1 / len(candidates.axes))
        if len(sizes)
        else 1.0
    )
    step = max(float(np.median(steps[np.isfinite(steps)])) if np.isfinite(steps).any() else 0, width / 8)
    crowd = int(np.quantile([1, *map(len, sets)], 0.9))
    terms = [
        costs.Distance(2 * step),
        2 * costs.Size(),
        costs.Constant(
            -1
        ),  # A usual link costs nothing, so that tracking favours neither more cells nor fewer.
        costs.Gap(4),
        costs.Division(3),
        costs.Appear(6),
        costs.Disappear(6),
        costs.Column("logit", "reject"),
    ]
    search = hypotheses(candidates, 3 * step + width, max_gap=1, neighbours=2 + 2 * crowd)
    return LineageModel(search, terms, [Exclusion(sets)] if sets else [])


def _overlaps(cells: Detections) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each ordered pair of rows that share pixels, a row with itself too; how many; and every row's size."""
    assert cells.shapes is not None
    pairs = [cells.shapes.overlapping(rows, rows) for rows in cells.frames.values()]
    first, second = np.concatenate([np.empty((2, 0), int), *pairs], axis=1)
    return first, second, cells.shapes.shared(first, second), cells.shapes.sizes

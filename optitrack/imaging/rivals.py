"""Candidates that overlap, of which only some can be cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from optitrack.io import read_detections
from optitrack.models.detections import Detections
from optitrack.models.images import same_shape
from optitrack.models.shapes import Shapes

#: Two candidates are rivals if they share over this much of the smaller one.
RIVALRY = 0.25
#: Objects of different segmentations with a higher intersection over union are the same.
SAME = 0.85


def alternatives(segmentations: Sequence[Any], images: Any = None, **reading: Any) -> Detections:
    """The objects of several segmentations as candidates. ``segmentation`` says which each came from.

    An object's ``logit`` grows with how well the other segmentations agree with it. It is in proportion to
    the area, so that one cell and its two halves are level, and the lineage decides between them. The other
    parameters are those of `read_detections`.
    """
    if not isinstance(segmentations, list | tuple) or len(segmentations) < 2:
        raise ValueError("give a list of two or more segmentations; for one, use track")
    parts = [read_detections(each, images, **reading) for each in segmentations]
    if any(part.shapes is None for part in parts):
        raise ValueError("each segmentation must be masks, not a table of points")
    same_shape({f"segmentation {k}": part.extent or () for k, part in enumerate(parts)})
    tables = [part.to_dataframe().drop(columns="id").assign(segmentation=k) for k, part in enumerate(parts)]
    cells = Detections(
        pd.concat(tables, join="inner"),
        parts[0].spacing,
        shapes=Shapes.concatenate([part.shapes for part in parts if part.shapes is not None]),
        images=parts[0].images,
        extent=parts[0].extent,
        sources=[path for part in parts for path in part.sources],
    )
    if not len(cells):
        return cells.assign(logit=0.0)

    first, second, shared, sizes = _overlaps(cells)
    iou, source = shared / (sizes[first] + sizes[second] - shared), cells["segmentation"]
    best = np.zeros((len(cells), len(parts)))
    np.maximum.at(best, (first, source[second]), iou)
    cells = cells.assign(logit=6 * (best.mean(axis=1) - 0.25) * sizes / np.median(sizes))
    repeats = second[(iou > SAME) & (source[first] < source[second])]
    cells = cells.select(~np.isin(np.arange(len(cells)), repeats))
    numbers = pd.Series(cells.t).groupby(cells.t).cumcount() + 1
    return cells.assign(label=numbers, segmentation_label=cells["label"])


def rivals(cells: Detections) -> np.ndarray:
    """The (n, 2) pairs of rows that cannot both be cells, in both orders. Only candidates have any."""
    if cells.shapes is None or "logit" not in cells:
        return np.empty((0, 2), int)
    first, second, shared, sizes = cells.derived(_overlaps)
    clash = (first != second) & (shared > RIVALRY * np.minimum(sizes[first], sizes[second]))
    return np.column_stack([first, second])[clash]


def filled(cells: Detections, taken: np.ndarray) -> Detections:
    """The candidates in the mask ``taken`` and then, best first, each likely one that has no rival taken."""
    pairs, taken, logit = rivals(cells), taken.copy(), cells["logit"]
    pairs = pairs[np.argsort(pairs[:, 0])]
    starts = np.searchsorted(pairs[:, 0], np.arange(len(cells) + 1))
    taken |= (logit > 0) & (np.diff(starts) == 0)
    waiting = np.flatnonzero((logit > 0) & ~taken)
    for row in waiting[np.argsort(-logit[waiting], kind="stable")]:
        taken[row] = not taken[pairs[starts[row] : starts[row + 1], 1]].any()
    return cells.select(taken)


def _overlaps(cells: Detections) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each ordered pair of rows that share pixels, a row with itself too; how many; and every row's size."""
    assert cells.shapes is not None
    pairs = [cells.shapes.overlapping(rows, rows) for rows in cells.frames.values()]
    first, second = np.concatenate([np.empty((2, 0), int), *pairs], axis=1)
    return first, second, cells.shapes.shared(first, second), cells.shapes.sizes

"""Costs of what detections look like, and of whatever else their table says."""

from dataclasses import dataclass

import numpy as np

from optitrack.models.costs.batch import Batch
from optitrack.models.costs.cost import Cost
from optitrack.models.parts import register


@register
@dataclass(frozen=True)
class Overlap(Cost):
    """1 − intersection over union of the two masks of each link."""

    def __call__(self, h: Batch) -> np.ndarray:
        if h.cells.shapes is None:
            raise ValueError("it needs masks, and these detections are points")
        return 1 - h.cells.shapes.iou(h.source.rows, h.target.rows)


@register
@dataclass(frozen=True)
class Size(Cost):
    """|ln(size after / size before)|. The daughters of a division count together, as do merging parents."""

    column: str = "area"

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("move", "gap", "division", "merge")

    def __call__(self, h: Batch) -> np.ndarray:
        before = h.source[self.column] + (h.kind == "merge") * h.second_source[self.column]
        after = h.target[self.column] + (h.kind == "division") * h.second_target[self.column]
        with np.errstate(all="ignore"):  # A size of zero is reported with the detection's id.
            return np.abs(np.log(after / before))


@register
@dataclass(frozen=True)
class Intensity(Cost):
    """|a − b| / (|a| + |b|) for the mean intensities at the two ends of each link."""

    column: str = "intensity"

    def __call__(self, h: Batch) -> np.ndarray:
        before, after = h.source[self.column], h.target[self.column]
        return np.abs(after - before) / np.maximum(np.abs(after) + np.abs(before), np.finfo(float).tiny)


@register
@dataclass(frozen=True)
class Column(Cost):
    """A cost from any column of the table.

    For a link, move or gap it is the absolute change of the column or, for text, 1 if it changes. For any
    other ``kind`` it is the column's own value: the mother's for a division, the first parent's for a merge.
    """

    column: str
    kind: str = "link"

    @property
    def name(self) -> str:
        return f"Column({self.column})"

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.kind,)

    def __call__(self, h: Batch) -> np.ndarray:
        before, after = h.source[self.column], h.target[self.column]
        if h.kind not in ("link", "move", "gap"):
            return before
        return np.abs(after - before) if before.dtype.kind in "if" else after != before

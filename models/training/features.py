"""The cost terms that are learned from unless others are chosen."""

from dataclasses import dataclass

import numpy as np

from optitrack.models import costs
from optitrack.models.costs.batch import Batch, lengths
from optitrack.models.costs.cost import Cost
from optitrack.models.detections import Detections
from optitrack.models.neighbours import FrameTree
from optitrack.models.parts import register


def room(cells: Detections) -> np.ndarray:
    """Each detection's mean distance to its three nearest neighbours, or the movie's where it has none."""
    distances = FrameTree(cells.positions, cells.time).nearest(cells.positions, cells.time, 4)[0][:, 1:]
    found = np.isfinite(distances) & (distances > 0)
    mean = np.where(found, distances, 0).sum(axis=1) / found.sum(axis=1).clip(1)
    extent = float(np.ptp(cells.positions, axis=0).max()) if len(cells) else 0.0
    return np.where(mean > 0, mean, np.median(mean[mean > 0]) if mean.any() else extent or 1.0)


@register
@dataclass(frozen=True)
class Local(Cost):
    """ln(1 + ``term`` / the spacing of the cells around the source): a length that has no unit."""

    term: Cost

    @property
    def name(self) -> str:
        return f"Local({self.term.name})"

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.term.kinds

    def __call__(self, h: Batch) -> np.ndarray:
        return np.log1p(self.term.checked(h) / h.cells.derived(room)[h.source.rows])


@register
@dataclass(frozen=True)
class Separation(Cost):
    """The distance between the daughters of each division."""

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("division",)

    def __call__(self, h: Batch) -> np.ndarray:
        return lengths(h.target.position - h.second_target.position)


@register
@dataclass(frozen=True)
class Asymmetry(Cost):
    """|a − b| / (|a| + |b|) for the daughters' ``column`` or else their distances from the mother."""

    column: str | None = None

    @property
    def name(self) -> str:
        return f"Asymmetry({self.column or 'distance'})"

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("division",)

    def __call__(self, h: Batch) -> np.ndarray:
        a, b = (
            side[self.column] if self.column else lengths(side.position - h.source.position)
            for side in (h.target, h.second_target)
        )
        return np.abs(a - b) / np.maximum(np.abs(a) + np.abs(b), np.finfo(float).tiny)


def plain_features(*movies: Detections) -> list[Cost]:
    """Terms of geometry, overlap, size and intensity: those that all these detections can give."""

    def positive(column: str) -> bool:
        return all(column in m and m[column].dtype.kind in "iuf" and (m[column] > 0).all() for m in movies)

    geometry = [costs.Distance(), costs.Motion(), costs.DivisionGeometry(), Separation()]
    terms: list[Cost] = [*map(Local, geometry), Asymmetry(), costs.Gap(1)]
    if all(cells.shapes is not None for cells in movies):
        terms.append(costs.Overlap())
    if positive("area"):
        terms += [costs.Size(), Asymmetry("area")]
    if positive("intensity"):
        terms += [costs.Intensity(), Asymmetry("intensity")]
    return terms

"""Costs of where detections are."""

from dataclasses import dataclass

import numpy as np

from optitrack.models.costs.batch import Batch, lengths
from optitrack.models.costs.cost import Cost
from optitrack.models.detections import Detections
from optitrack.models.neighbours import FrameTree
from optitrack.models.parts import register


@register
@dataclass(frozen=True)
class Distance(Cost):
    """(‖target − source‖ / ``scale``) ** ``power`` for each link."""

    scale: float = 1.0
    power: float = 1.0

    def __call__(self, h: Batch) -> np.ndarray:
        return (h.distance / self.scale) ** self.power


@register
@dataclass(frozen=True)
class Motion(Cost):
    """(‖target − source − ``persistence`` × velocity × elapsed‖ / ``scale``) ** ``power`` for each link.

    The velocity per step is in the columns ``[velocity_z,] velocity_y, velocity_x``. Without them it is the
    step from the source's mutual nearest neighbour in the frame before, or zero if it has none.
    """

    scale: float = 1.0
    power: float = 1.0
    persistence: float = 1.0

    def __call__(self, h: Batch) -> np.ndarray:
        expected = self.persistence * h.cells.derived(_velocities)[h.source.rows] * h.elapsed[:, None]
        return (lengths(h.displacement - expected) / self.scale) ** self.power


@register
@dataclass(frozen=True)
class DivisionGeometry(Cost):
    """‖midpoint of the daughters − mother‖ / ``scale`` for each division.

    It is zero when the daughters move equally far in opposite directions.
    """

    scale: float = 1.0

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("division",)

    def __call__(self, h: Batch) -> np.ndarray:
        return lengths((h.target.position + h.second_target.position) / 2 - h.source.position) / self.scale


def _velocities(cells: Detections) -> np.ndarray:
    columns = [f"velocity_{axis}" for axis in cells.axes]
    if any(column in cells for column in columns):
        return np.column_stack([cells[column] for column in columns]) * cells.spacing
    points, tree = cells.positions, FrameTree(cells.positions, cells.time)
    before, after = (tree.nearest(points, cells.time + step, 1)[1][:, 0] for step in (-1, 1))
    mutual = (before >= 0) & (after[before] == np.arange(len(cells)))
    return (points - points[before]) * mutual[:, None]

"""Tracking in one call."""

from optitrack.models.default import default_model
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage


def track(cells: Detections, *, solver: str = "auto", time_limit: float | None = None) -> Lineage:
    """The lineage of these detections."""
    return default_model(cells).solve(solver, time_limit=time_limit).lineage

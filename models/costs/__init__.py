"""Cost terms: named, weighted, vectorised functions over batches of hypotheses."""

from optitrack.models.costs.appearance import Column, Intensity, Overlap, Size
from optitrack.models.costs.batch import Batch
from optitrack.models.costs.cost import Cost, term
from optitrack.models.costs.events import Appear, Border, Constant, Disappear, Division, Gap, Merge, Reject
from optitrack.models.costs.geometry import Distance, DivisionGeometry, Motion

__all__ = [
    "Appear",
    "Batch",
    "Border",
    "Column",
    "Constant",
    "Cost",
    "Disappear",
    "Distance",
    "Division",
    "DivisionGeometry",
    "Gap",
    "Intensity",
    "Merge",
    "Motion",
    "Overlap",
    "Reject",
    "Size",
    "term",
]

"""The model behind `optitrack.track`, which takes its scales from the movie."""

import numpy as np

from optitrack.models import costs
from optitrack.models.detections import Detections
from optitrack.models.lineage_model import LineageModel
from optitrack.models.neighbours import FrameTree
from optitrack.models.search import hypotheses


def default_model(cells: Detections, **overrides: float) -> LineageModel:
    """A model for these detections that needs no parameters."""
    distances = FrameTree(cells.positions, cells.time).nearest(cells.positions, cells.time + 1, 1)[0]
    steps = distances[np.isfinite(distances) & (distances > 0)]
    step = float(np.median(steps)) if len(steps) else 1.0
    terms = [costs.Distance(step), costs.Gap(3), costs.Division(3), costs.Appear(8), costs.Disappear(8)]
    return LineageModel(
        hypotheses(cells, 12 * step, max_gap=1, neighbours=3), [*terms, costs.DivisionGeometry(2 * step)]
    )

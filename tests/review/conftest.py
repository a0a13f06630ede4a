import pytest

import optitrack as ot
from optitrack.models import costs


@pytest.fixture(scope="session")
def plain_model():
    """Makes a model whose costs are easy to work out by hand."""

    def make(cells, *constraints, reach=15):
        terms = [costs.Distance(3), costs.Gap(3), costs.Division(2), costs.Appear(8), costs.Disappear(8)]
        return ot.LineageModel(ot.hypotheses(cells, reach, max_gap=1), terms, constraints)

    return make


@pytest.fixture(scope="session")
def crossing():
    """Two cells side by side in three frames (ids 10, 20, 30 and 11, 21, 31), and two far from them."""
    rows = [(10 * (t + 1) + k, t, t, x) for t in range(3) for k, x in enumerate([0, 4, 100, 200])]
    return ot.Detections(dict(zip(["id", "t", "y", "x"], zip(*rows, strict=True), strict=True)))


@pytest.fixture(scope="session")
def movie():
    return ot.simulate.dividing_cells(12, 10, speed=6, cycle=10, missed=0.02, false=0.02, seed=1)

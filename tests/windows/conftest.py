import pytest

import optitrack as ot
from optitrack.models import costs


def plain(cells):
    terms = [costs.Distance(4), costs.Gap(2), costs.Division(3), costs.Reject(7)]
    ends = [costs.Appear(4), costs.Disappear(4), 2 * costs.Border(20)]
    return ot.LineageModel(ot.hypotheses(cells, 30, max_gap=2, neighbours=3), [*terms, *ends])


@pytest.fixture(scope="session")
def cells():
    return ot.simulate.dividing_cells(15, 48, missed=0.08, false=0.08, speed=6).cells


@pytest.fixture(scope="session")
def recipe(cells, tmp_path_factory):
    """A model file with gaps, divisions, rejects, and a cost that depends on the field of view."""
    path = tmp_path_factory.mktemp("recipe") / "model.toml"
    plain(cells).save(path)
    return path

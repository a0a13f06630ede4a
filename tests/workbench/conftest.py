import numpy as np
import pytest

import optitrack as ot
from optitrack.models import costs, restoration, segmentation, training
from optitrack.models.tracklets import Tracklets

SIX = ["lineage", "tracklet", "regions", "cut", "restoration", "training"]


@pytest.fixture(scope="session")
def movie():
    return ot.simulate.dividing_cells(8, 10, speed=5, cycle=8)


@pytest.fixture(scope="session")
def terms():
    return [costs.Distance(5), costs.Division(1), costs.Appear(6), costs.Disappear(6)]


def _model(name, movie, terms):
    image, random = movie.images[0] / movie.images[0].max(), np.random.default_rng(0)
    if name == "lineage":
        return ot.LineageModel(ot.hypotheses(movie.cells, neighbours=2), terms)
    if name == "tracklet":
        tracklets = Tracklets(movie.cells, np.full(len(movie.cells), -1))
        return ot.TrackletModel(ot.hypotheses(tracklets, neighbours=2, divisions=False), terms)
    if name == "regions":
        parts = [segmentation.Feature("area_deviation"), -segmentation.Bias()]
        return ot.RegionSelectionModel(segmentation.Candidates.of(image, area=100), parts)
    if name == "cut":
        small = image[::3, ::3]
        return ot.GraphCutModel(small, [segmentation.Probability(small), 0.5 * segmentation.Potts()])
    if name == "restoration":
        data = restoration.Data(image[::5, ::5] - 0.3, np.array([[0.2, 1, 0.2]]))
        return ot.RestorationModel([data, 0.1 * restoration.Smoothness(), 0.05 * restoration.Sparsity()])
    features = random.normal(size=(60, 3))
    examples = training.Examples(features, features[:, 0] + random.normal(size=60) > 0)
    return ot.TrainingModel({"cell": examples}, [training.Supervised("cell"), training.Prior()])


@pytest.fixture(scope="session", params=SIX)
def model(request, movie, terms):
    """A small model of each of the six kinds."""
    return _model(request.param, movie, terms)


@pytest.fixture
def lineage_model(movie, terms):
    return _model("lineage", movie, terms)

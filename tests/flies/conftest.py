import pytest

from optitrack.detectors import ALBP
from optitrack.simulate import arena


@pytest.fixture(scope="session")
def movie():
    return arena(8, 30, (120, 160), seed=1)


@pytest.fixture(scope="session")
def detector(movie):
    return ALBP().fit(movie, movie.dots(0, 29))

import numpy as np
import pandas as pd
import pytest

import optitrack as ot


def pairs(lineage):
    """The links, by the time and place of their ends, so that ids and row order do not matter."""
    cells = lineage.cells
    places = list(zip(cells.t - cells.t[:1], *cells.positions.round(6).T, strict=True))
    return {(places[a], places[b]) for a, b in zip(lineage.source, lineage.target, strict=True)}


@pytest.fixture(name="pairs")
def _pairs():
    return pairs


@pytest.fixture
def masks():
    """Label 1 divides after frame 1, label 2 is missing from frames 2 and 3, and label 9 is debris."""
    stack = np.zeros((6, 24, 32), np.uint16)
    for t in (0, 1):
        stack[t, 4:9, 8 + t : 13 + t] = 1
    for t in (2, 4):
        stack[t, 2:5, 8 + t : 12 + t], stack[t, 8:11, 8 + t : 12 + t] = 7, 4
    for t in (0, 1, 4):
        stack[t, 16:20, 3 + t : 6 + t] = 2
    stack[1, 22, 30] = 9
    return stack


@pytest.fixture
def lineage(masks):
    """The lineage of `masks`, with a division, gaps, a rejected object and awkward columns."""
    cells = ot.read_detections(masks, spacing=(0.5, 0.25))
    words = ["=1+1", "'=x", 'a,"b";\tc', "two\nlines", "007", "µm <&>", "-", "@home", "NA", None]
    cells = cells.assign(id=cells.ids * 10 + 5, **{"my note/1": words, "Area": np.arange(10.0)})
    links = pd.DataFrame(
        [(5, 25), (15, 35), (25, 55), (25, 65), (55, 85), (65, 95), (35, 75)], columns=["source", "target"]
    )
    return ot.Lineage.from_links(
        cells,
        links.assign(probability=np.linspace(0.3, 1, 7)),
        rejected=cells["label"] == 9,
        origin={"model": ["Distance(<b>)"], "solver": ["native: optimal"]},
    )


@pytest.fixture
def merged():
    """Two animals touch in frame 1, and keep their identities afterwards."""
    stack = np.zeros((3, 12, 12), np.uint8)
    stack[0, 1:3, 1:3], stack[0, 8:10, 8:10], stack[1, 4:8, 4:8] = 1, 2, 1
    stack[2, 1:3, 8:10], stack[2, 8:10, 1:3] = 1, 2
    links = [(0, 2), (1, 2), (2, 3), (2, 4)]
    return ot.Lineage.from_links(ot.read_detections(stack), links, track_ids=np.array([1, 2, 1, 2, 1]))

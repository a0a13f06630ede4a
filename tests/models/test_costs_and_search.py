import itertools

import numpy as np
import pytest

import optitrack as ot
from optitrack.models import Hypotheses, costs
from optitrack.models.shapes import Shapes

CELLS = ot.Detections(
    {
        "t": [0, 1, 2, 2, 3],
        "y": [10, 10, 10, 13, 20],
        "x": [0, 2, 4, 4, 10],
        "area": np.uint8([8, 10, 6, 4, 5]),
        "intensity": [1, 3, 3, 1, 1],
        "colour": list("aabba"),
    },
    spacing=(1, 2),
)
#: Move 1→2, gap 0→2, division 1→2,3, merge 2,3→4, appear 0 and 2, disappear 3 and 4, reject 1.
EVENTS = Hypotheses.of(
    CELLS,
    links=[(1, 2), (0, 2)],
    divisions=[(1, 2, 3)],
    merges=[(2, 3, 4)],
    appear=[0, 2],
    disappear=[3, 4],
    reject=[1],
)
MERGED = np.hypot(10, 12) + np.hypot(7, 12)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        (costs.Distance(), [4, 8, 9, MERGED, 0, 0, 0, 0, 0]),
        (costs.Distance(2, power=2), [4, 16, 10.25, 109.25, 0, 0, 0, 0, 0]),
        (costs.Motion(), [0, 8, 3, np.hypot(10, 8) + np.hypot(7, 12), 0, 0, 0, 0, 0]),
        (costs.DivisionGeometry(), [0, 0, np.hypot(1.5, 4), 0, 0, 0, 0, 0, 0]),
        (costs.Size(), [np.log(10 / 6), np.log(8 / 6), 0, np.log(2), 0, 0, 0, 0, 0]),
        (costs.Intensity(), [0, 0.5, 0.5, 0.5, 0, 0, 0, 0, 0]),
        (costs.Column("area"), [4, 2, 10, 2, 0, 0, 0, 0, 0]),
        (costs.Column("colour"), [1, 1, 2, 2, 0, 0, 0, 0, 0]),
        (costs.Column("area", "reject"), [0, 0, 0, 0, 0, 0, 0, 0, 10]),
        (costs.Constant(-1), [-1, -1, -2, -2, 0, 0, 0, 0, 0]),
        (costs.Gap(3), [0, 3, 0, 0, 0, 0, 0, 0, 0]),
        (costs.Merge(3), [0, 0, 0, 3, 0, 0, 0, 0, 0]),
        (costs.Appear(3), [0, 0, 0, 0, 0, 3, 0, 0, 0]),
        (costs.Disappear(3), [0, 0, 0, 0, 0, 0, 3, 0, 0]),
        (costs.Border(6), [0, 0, 0, 0, 0, 0, 0.5, 0, 0]),
    ],
    ids=str,
)
def test_worked_values(term, expected):
    assert term.values(EVENTS) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda h: h.source["volume"], "no column 'volume'"),
        (lambda h: h.distance * np.nan, "NaN or infinite"),
        (lambda h: h.displacement, "shape"),
        (lambda h: None, "returned nothing"),
    ],
)
def test_a_faulty_term_is_named(function, message):
    @costs.term("link")
    def faulty(h):
        return function(h)

    with pytest.raises(ValueError, match=f"faulty.*{message}"):
        faulty.values(EVENTS)


def test_terms_that_cannot_price_are_named():
    with pytest.raises(ValueError, match="len prices nothing"):
        costs.term("links")(len)
    with pytest.raises(ValueError, match=r"Overlap.*needs masks"):
        costs.Overlap().values(EVENTS)


@pytest.mark.parametrize("axes", ["yx", "zyx"])
def test_the_search_finds_every_pair_in_reach(axes):
    rng = np.random.default_rng(0)
    spacing = (5, 1, 1)[-len(axes) :]
    cells = ot.Detections(
        {"t": rng.choice([0, 1, 2, 4, 7], 60), **{axis: rng.integers(0, 8, 60) for axis in axes}}, spacing
    )
    found = ot.hypotheses(cells, max_distance=5, max_gap=1).to_dataframe()
    links = found[found.kind.isin(["move", "gap"])]
    assert set(zip(links.source, links.target, strict=True)) == {
        (cells.ids[i], cells.ids[j])
        for i, j in itertools.product(range(60), repeat=2)
        if 0 < cells.t[j] - cells.t[i] <= 2 and np.linalg.norm(cells.positions[i] - cells.positions[j]) <= 5
    }
    daughters = np.minimum(links.groupby("source").size(), 8)
    assert (found.kind == "division").sum() == (daughters * (daughters - 1) // 2).sum()


def test_overlapping_masks_are_linked_at_any_distance():
    masks = np.zeros((2, 4, 40), np.uint16)
    masks[0, :2], masks[1, :2, 30:], masks[1, 3, :10] = 1, 1, 2
    found = ot.hypotheses(ot.read_detections(masks, axes="tyx"), max_distance=1)
    assert found.to_dataframe().query("kind == 'move'")[["source", "target"]].to_numpy().tolist() == [[0, 1]]
    assert costs.Overlap().values(found)[0] == 0.75


def test_shifted_overlaps_equal_counting_pixels():
    rng = np.random.default_rng(0)
    frame = np.pad(rng.integers(0, 4, (3, 6, 9)), 2)
    labels, shapes = Shapes.from_labels(frame)
    first, second = rng.integers(3, size=(2, 50))
    shifts = rng.integers(-2, 3, (50, 3))
    assert shapes.shared(first, second, shifts).tolist() == [
        (np.roll(frame == labels[a], shift, (0, 1, 2)) & (frame == labels[b])).sum()
        for a, b, shift in zip(first, second, shifts, strict=True)
    ]


def test_a_search_that_would_exhaust_memory_is_refused():
    rng = np.random.default_rng(0)
    cells = ot.Detections({"t": np.repeat([0, 1], 10_000), "y": rng.random(20_000), "x": rng.random(20_000)})
    with pytest.raises(ValueError, match=r"about 100,\d{3},\d{3} hypotheses.*lower max_distance"):
        ot.hypotheses(cells, max_distance=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [0, np.nan]}, "x is not a finite number in row 1"),
        ({"t": [0.5, 1]}, "t is not a whole frame number in row 0"),
    ],
)
def test_bad_coordinates_name_their_rows(change, message):
    with pytest.raises(ValueError, match=message):
        ot.Detections({"t": [0, 1], "y": [0, 0], "x": [0, 0]} | change)

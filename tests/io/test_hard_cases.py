"""Inputs that have broken other trackers, from reading to the lineage, with no parameters."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import optitrack as ot

pytestmark = pytest.mark.filterwarnings("ignore:the masks are binary")


def walkers(frames, count=5):
    """Well-separated objects that drift steadily, with some jitter."""
    random = np.random.default_rng(0)
    t, who = np.repeat(frames, count), np.tile(np.arange(count), len(frames))
    y, x = (
        np.array([40.0 * (who // 3) + 0.5 * t, 40.0 * (who % 3) + t])
        + 12
        + random.normal(0, 0.2, (2, len(t)))
    )
    return pd.DataFrame({"t": t, "y": y, "x": x, "who": who})


def squares(table, frames, labels=None, dtype=np.uint16):
    stack = np.zeros((frames, 80, 120), dtype)
    for t, y, x, who in table.round().astype(int).itertuples(index=False):
        stack[t, y - 4 : y + 5, x - 4 : x + 5] = (
            (who + t) % 5 + 1 if labels is None else labels[(who + t) % 5]
        )
    return stack


def tracked(source, **options):
    return ot.track(ot.read_detections(source, **options), verbose=False)


def assert_follows(lineage, who=None):
    """Each object has one track, and each track one object."""
    cells = lineage.cells
    if who is None:
        who = cells["who"] if "who" in cells else cells["y"] // 40 * 3 + cells["x"] // 40
    assert not lineage.rejected.any()
    assert len(set(zip(who, lineage.track_ids, strict=True))) == len(set(who)) == len(set(lineage.track_ids))


@pytest.mark.parametrize("frames", [[1, 2, 3, 4, 5], [0, 1, 2, 4, 5, 6], [0, 1, 2, 3, 6]], ids=str)
@pytest.mark.parametrize("as_masks", [False, True])
def test_empty_and_missing_frames(frames, as_masks):
    lineage = tracked(squares(walkers(frames), 7) if as_masks else walkers(frames))
    assert_follows(lineage)
    assert list(lineage.cells.frames) == frames


@pytest.mark.parametrize("first", [1, 1000])
def test_the_first_frame_number_and_row_order_do_not_matter(first, pairs):
    table = walkers(range(6))
    saved = table.assign(t=table["t"] + float(first), id=[f"s{k}" for k in range(30)]).sample(
        frac=1, random_state=0
    )
    assert pairs(tracked(saved)) == pairs(tracked(table))


@pytest.mark.parametrize("count", [1, 5])
def test_an_object_seen_every_second_frame(count):
    assert_follows(tracked(walkers(range(11), count).query("who > 0 or t % 2 == 0")))


def test_two_detections_at_one_position():
    table = walkers(range(6))
    lineage = tracked(pd.concat([table, table.query("who == 0")]))
    assert (len(lineage.source), lineage.child_counts.max(), lineage.rejected.sum()) == (30, 1, 0)
    assert np.array_equal(lineage.cells["who"][lineage.source], lineage.cells["who"][lineage.target])


@pytest.mark.parametrize(
    "labels", [np.arange(65_534, 65_539), 2**40 + 2**30 * np.arange(5)], ids=["many", "huge"]
)
def test_large_labels(labels):
    lineage = tracked(squares(walkers(range(5)), 5, labels, np.uint64))
    assert_follows(lineage)
    assert set(lineage.cells["label"]) == set(labels)


@pytest.mark.parametrize("value", [True, np.uint8(255)])
def test_binary_masks(value):
    lineage = tracked((squares(walkers(range(5)), 5) > 0) * value)
    assert_follows(lineage)
    assert lineage.cells["area"].tolist() == [81] * 25


@pytest.mark.parametrize("frames", [[3], [3, 4, 5]], ids=str)
def test_a_one_pixel_fragment_is_no_daughter(frames):
    stack = squares(table := walkers(range(8)), 8)
    for t, y, x, _ in table.query("who == 0 and t in @frames").round().astype(int).itertuples(index=False):
        stack[t, y, x + 5] = 99
    lineage = tracked(stack)
    assert lineage.child_counts.max() == 1
    assert (lineage.cells["area"][lineage.source] == lineage.cells["area"][lineage.target]).all()
    assert (lineage.cells["area"][lineage.source] == 81).sum() == 35


def test_z_spacing_five_times_that_of_x(tmp_path):
    # Two layers slide past each other. Counted in voxels, the other layer is nearer than a cell's own step.
    stack = np.zeros((5, 4, 40, 60), np.uint16)
    for t in range(5):
        for k, y in enumerate((5, 20, 35)):
            stack[t, 1, y, 20 + 3 * t], stack[t, 2, y, 29 - 3 * t] = k + 1, k + 4
    tifffile.imwrite(
        tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZYX", "spacing": 5, "unit": "um"}
    )
    lineage = tracked(tmp_path / "a.tif")
    assert_follows(lineage, lineage.cells["label"])
    assert (lineage.cells.spacing, set(lineage.cells["z"])) == ((5, 1, 1), {1, 2})


def test_a_constant_z_column(pairs):
    assert pairs(tracked(walkers(range(6)).assign(z=3.0))) == pairs(tracked(walkers(range(6))))


def test_ten_thousand_points_a_frame():
    random, count = np.random.default_rng(0), 10_000
    grid = 10.0 * np.indices((100, 100)).reshape(2, -1) + random.uniform(-2, 2, (2, count))
    y, x = np.hstack([grid + random.normal(0, 0.3, grid.shape) for _ in range(3)])
    assert_follows(
        tracked({"t": np.repeat(range(3), count), "y": y, "x": x, "who": np.tile(range(count), 3)})
    )


def test_nan_positions_are_named():
    table = walkers(range(3))
    table.loc[[4, 11], "x"] = np.nan
    with pytest.raises(ValueError, match="x is not a finite number in row 4, 11"):
        tracked(table)

import numpy as np
import pytest

import optitrack as ot
from optitrack.simulate import dividing_cells


def test_a_seed_fixes_the_movie():
    first, again, other = (dividing_cells(8, 6, seed=seed) for seed in (1, 1, 2))
    assert first.truth.to_dataframe().equals(again.truth.to_dataframe())
    assert np.array_equal(first.images, again.images)
    assert not np.array_equal(first.cells.positions[:8], other.cells.positions[:8])


@pytest.mark.parametrize("ndim", [2, 3])
def test_masks_and_images_show_the_detections(ndim):
    movie = dividing_cells(8, 5, ndim=ndim, radius=4, missed=0.1, false=0.1, masks=True)
    images = np.asarray(movie.images)
    assert np.array_equal(movie.images[1:3, 9], images[1:3, 9])
    read = ot.read_detections(movie.masks, movie.images)
    for column in ("id", "t", "label"):
        assert np.array_equal(read[column], movie.cells[column])
    assert np.array_equal(read.shapes.sizes, movie.cells["area"])
    assert np.median(np.abs(read.positions - movie.cells.positions)) < 0.2
    light = images[(movie.cells.t, *np.rint(movie.cells.positions).astype(int).T)]
    assert light[~movie.truth.rejected].min() > 2 * np.median(images)


def test_settings_mean_what_they_say():
    truth = dividing_cells(300, 40, cycle=12, missed=0.05, false=0.1, speed=1).truth
    time, real = truth.cells.t, ~truth.rejected
    assert np.mean(time[truth.target] - time[truth.source] > 1) == pytest.approx(0.05, abs=0.01)
    assert truth.rejected.sum() / real.sum() == pytest.approx(0.1 / 0.95, abs=0.01)
    assert not (truth.child_counts + truth.parent_counts)[truth.rejected].any()
    assert np.bincount(time[real]).max() <= 900
    assert np.sum(truth.child_counts == 2) / real.sum() == pytest.approx(np.log(2) / 12, rel=0.25)

    free = dividing_cells(200, 20, cycle=None, speed=3, capacity=20_000).truth
    steps = free.cells.positions[free.target] - free.cells.positions[free.source]
    assert np.sqrt((steps**2).sum(axis=1).mean()) == pytest.approx(3, rel=0.05)
    assert len(free.source) == 200 * 19


@pytest.mark.parametrize("bad", [{"ndim": 4}, {"count": 0}, {"missed": 1}, {"cycle": 0}, {"speed": np.nan}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValueError, match="a simulation needs"):
        dividing_cells(**bad)

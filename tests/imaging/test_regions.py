from functools import partial
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import optitrack as ot
from optitrack import io, metrics, plots, solvers
from optitrack.detectors.regions import Regions
from optitrack.imaging import alternatives, joint_model, segment, track_candidates
from optitrack.io.masks import painted
from optitrack.models.segmentation import Candidates
from optitrack.simulate import dividing_cells, exposure_stack
from optitrack.solvers.forms.antichain import Antichain

MOVIE = dividing_cells(14, 4, cycle=None, masks=True, seed=2)
IMAGES, DOTS = np.asarray(MOVIE.images), MOVIE.cells.to_dataframe().query("t == 0")[["t", "y", "x"]]


@pytest.fixture(scope="module")
def detector():
    return Regions().fit(IMAGES, DOTS)


def masks(cells):
    return np.array(list(painted(cells, cells["label"])))


@pytest.mark.parametrize("backend", ["tree", "highs"])
def test_selection_matches_brute_force(backend):
    rng = np.random.default_rng(0)
    for _ in range(10):
        parent = np.array([rng.choice([-1, *range(k + 1, 7)]) for k in range(7)])
        above = np.linalg.inv(np.eye(7) - (parent[:, None] == np.arange(7))) - np.eye(7)
        form = Antichain(rng.normal(size=7), parent)
        least = min(form.cost @ x for x in np.array(list(product((0, 1), repeat=7))) if x @ above @ x < 0.5)
        assert solvers.solve(form, backend).objective == pytest.approx(least)


def test_candidates_nest_as_their_pixels_do():
    candidates = Candidates.of(IMAGES[0], 80)
    pixels = [set(candidates.tree.pixels(node)) for node in candidates.node]
    points = np.argwhere(np.ones(IMAGES[0].shape))[::7]
    for row, (own, holds) in enumerate(zip(pixels, candidates.holds(points), strict=True)):
        assert candidates.parent[row] == min((k for k, other in enumerate(pixels) if other > own), default=-1)
        assert set(7 * np.flatnonzero(holds)) == {pixel for pixel in own if pixel % 7 == 0}
        assert candidates.centres[row] == pytest.approx(
            np.mean(np.unravel_index(list(own), IMAGES[0].shape), axis=1)
        )
    assert (candidates.parent >= 0).any()


def test_dots_on_one_frame_find_the_cells_of_the_others(detector, tmp_path):
    found = masks(detector.predict(IMAGES))
    assert metrics.detection_f1(found[1:], np.asarray(MOVIE.masks)[1:]) > 0.95
    assert metrics.dice(masks(Regions().fit(~IMAGES, DOTS).predict(~IMAGES)), found) > 0.99
    detector.save(tmp_path / "d.json")
    assert np.array_equal(masks(Regions.load(tmp_path / "d.json").predict(IMAGES / np.float32(65535))), found)
    solution = detector.model(IMAGES[0]).solve()
    assert solution.explain()["value"].sum() == pytest.approx(solution.objective)
    assert solution.explain(DOTS.iloc[0][["y", "x"]])["chosen"].sum() == 1


def test_volumes():
    movie = dividing_cells(8, 2, ndim=3, cycle=None, radius=5, masks=True)
    found = Regions().fit(movie.images, movie.cells.select(movie.cells.t == 0)).predict(movie.images)
    assert metrics.detection_f1(masks(found), np.asarray(movie.masks)) > 0.85


def test_blank_frames(detector):
    blank = np.array(
        [np.zeros((60, 60)), np.full((60, 60), 65535), np.random.default_rng(0).normal(99, 9, (60, 60))]
    )
    assert len(detector.predict(blank)) == len(track_candidates(detector.candidates(blank)).cells) == 0


def test_bad_dots():
    for dots, message in (
        (DOTS[:2], "at least 3"),
        (DOTS.assign(t=9), "outside"),
        (DOTS.assign(z=DOTS["y"]), "columns"),
    ):
        with pytest.raises(ValueError, match=message):
            Regions().fit(IMAGES, dots)
    with pytest.raises(ValueError, match="not fitted"):
        Regions().predict(IMAGES)


def test_real_nuclei(data):
    images, truth = (
        np.asarray(io.read_movie(data / f"video/nuclei-{name}.tif")) for name in ("images", "masks")
    )
    found = Regions().fit(images, ot.read_detections(truth[:1])).predict(images)
    assert metrics.detection_f1(masks(found)[1:], truth[1:]) > 0.88


@pytest.mark.parametrize("track", [track_candidates, ot.track, partial(ot.track, division_rate=0, window=3)])
def test_nested_candidates_give_one_track_for_each_cell(detector, track):
    candidates = detector.candidates(IMAGES)
    lineage = track(candidates)
    assert len(lineage.cells) == len(MOVIE.cells) < len(candidates)
    assert ot.evaluate(lineage, MOVIE.truth)["TRA"] == 1


def test_outlines_nest_as_their_regions_do_and_reach_the_edges(detector):
    candidates = detector.model(IMAGES[0]).candidates
    rows = np.arange(len(candidates))
    shapes, (a, b) = candidates.shapes(rows), np.triu_indices(len(rows), 1)
    within = np.linalg.inv(np.eye(len(rows)) - (candidates.parent[:, None] == rows)).round()
    assert np.array_equal(shapes.shared(a, b), within[a, b] * shapes.sizes[a])
    assert metrics.dice(masks(detector.predict(IMAGES)), np.asarray(MOVIE.masks)) > 0.9


def test_the_joint_model_follows_a_drifting_stage():
    truth = np.asarray(dividing_cells(20, 5, cycle=None, speed=0.5, masks=True).masks)
    truth = np.array([np.pad(frame, ((0, 0), (12 * t, 48 - 12 * t))) for t, frame in enumerate(truth)])
    halves = truth + 100 * (truth == 1) * (np.arange(truth.shape[1]) % 2)[:, None]
    lineage = joint_model(alternatives([halves, truth])).solve().lineage
    assert str(lineage) == "20 tracks, 80 links"
    assert lineage.cells["x"][lineage.target] - lineage.cells["x"][lineage.source] == pytest.approx(12, abs=3)


def test_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = np.asarray(MOVIE.masks)
    for name, movie in {
        "i.tif": IMAGES,
        "a.tif": truth * (truth != 1),
        "b.tif": truth * (truth != 2),
    }.items():
        io.write_movie(movie, name)
    DOTS.to_csv("dots.csv", index=False)
    detect = "detect", "i.tif", "--method", "regions", "--dots", "dots.csv"
    assert "56 masks" in cli(*detect, "-o", "m.tif", "--save", "d.json").out
    for given in (["a.tif", "b.tif"], ["--dots", "dots.csv"], ["--detector", "d.json"]):
        done = cli("select", *given, "--images", "i.tif", "-o", "t.csv", "--masks", "t.tif")
        assert "14 tracks, 42 links" in done.out
        assert metrics.detection_f1(np.asarray(io.read_movie("t.tif")), truth) == 1
    assert "two or more" in cli("select", "a.tif", "-o", "t.csv").err
    assert "overwrite the input" in cli("select", "a.tif", "b.tif", "-o", "b.tif").err


def test_the_lineage_picks_the_right_segmentation_in_each_frame():
    truth = np.zeros((5, 12, 24), np.uint8)
    truth[:, 2:10, 2:10], truth[:, 2:10, 10:18] = 1, 2
    joins, halves = truth.copy(), truth.copy()
    joins[1] = joins[1] > 0
    halves[3, 2:6, 2:10] = 3
    lineage = track_candidates([joins, halves])
    assert pd.Series(lineage.cells["area"]).value_counts().to_dict() == {64: 10}
    assert str(lineage).startswith("2 tracks, 8 links")
    with pytest.raises(ValueError, match="shapes differ"):
        track_candidates([truth, truth[:3]])


def test_pictures(detector):
    stages, selection = segment(exposure_stack((64, 64), cells=2).images), detector.model(IMAGES[0]).solve()
    figures = {
        "2 cells": plots.plot_segmentation(stages),
        "cut": plots.plot_cut(stages.solution),
        f"{len(selection.chosen)} chosen": plots.plot_selection(selection),
    }
    for title, figure in figures.items():
        assert figure.axes[-1].get_title() == title
        plt.close(figure)

import json

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from optitrack import detectors
from optitrack.detectors import ALBP, LBP, TLBP, IncompleteMovieError, Otsu
from optitrack.detectors.pixels import binary_patterns, blobs_of
from optitrack.metrics import identity_scores
from optitrack.simulate import arena


def f1(found, movie, zoom=1):
    table = found.to_dataframe().assign(track_id=found.ids, y=found["y"] / zoom, x=found["x"] / zoom)
    scores = identity_scores(table, movie.truth, 6)
    return 2 / (1 / scores["precision"] + 1 / scores["recall"])


@pytest.mark.parametrize("sign", [1, -1])
def test_codes_follow_the_formula(sign):
    frame = np.random.default_rng(0).integers(0, 256, (20, 31), np.uint8)
    image, means = sign * frame.astype(float), sorted([sign * 120, sign * 135])
    threshold = np.interp(ndimage.uniform_filter(image, 11, mode="nearest"), means, [10.5, 40.5])
    ring = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
    padded = np.pad(image, 1, mode="edge")
    bits = [padded[1 + y : 21 + y, 1 + x : 32 + x] - image >= threshold for y, x in ring]
    expected = sum(2**n * bit for n, bit in enumerate(bits))
    assert (binary_patterns(frame, sign, 1, [*means, 10.5, 40.5]) == expected).all()


def test_blobs_are_scipys_components():
    codes = np.random.default_rng(0).integers(0, 9, (30, 40), np.uint8)
    mask = codes >= 6
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    centres = ndimage.center_of_mass(mask, labels, range(1, count + 1))
    expected = np.column_stack([centres, np.bincount(labels.ravel())[1:]])
    assert blobs_of(codes, np.arange(256) >= 6) == pytest.approx(expected)


def test_flies_are_found_in_another_arena(detector):
    other = arena(8, 30, (120, 160), seed=2)
    assert f1(detector.predict(other), other) > 0.95


@pytest.mark.parametrize(
    "change",
    [lambda a: 255 - a, lambda a: a.astype(np.uint16) * 200, lambda a: a / 255],
    ids=["bright", "16 bits", "floats"],
)
def test_shade_and_depth_do_not_matter(movie, change):
    frames = change(np.stack(list(movie)))
    assert f1(ALBP().fit(frames, movie.dots(0, 29)).predict(frames), movie) > 0.95


@pytest.mark.parametrize("size", [None, 9])
def test_larger_animals(movie, size):
    frames = [np.kron(frame, np.ones((3, 3), np.uint8)) for frame in movie]
    assert f1(ALBP(size).fit(frames, movie.dots(0) * [1, 3, 3]).predict(frames), movie, 3) > 0.95


def test_masks_or_half_of_the_dots_will_do(movie):
    assert f1(ALBP().fit(movie, masks={t: movie.mask(t) for t in (0, 29)}).predict(movie), movie) > 0.95
    assert f1(ALBP().fit(movie, movie.dots(0, 29)[::2]).predict(movie), movie) > 0.9


@pytest.mark.parametrize("kind", [ALBP, TLBP, LBP, Otsu])
@pytest.mark.parametrize(
    "roi", [(0, 0, 120, 100), np.tile(np.arange(160) < 100, (120, 1))], ids=["box", "mask"]
)
def test_a_saved_detector_finds_the_same_within_its_region(movie, tmp_path, kind, roi):
    fitted, frames = kind(roi=roi).fit(movie, movie.dots(0)), [movie[5], movie[6]]
    fitted.save(tmp_path / "d.json")
    loaded, found = detectors.load(tmp_path / "d.json"), fitted.predict(frames).to_dataframe()
    assert type(loaded) is kind
    assert len(found)
    assert found["x"].max() < 100
    pd.testing.assert_frame_equal(loaded.predict(frames).to_dataframe(), found)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(format=2), "format 2"),
        (lambda d: d.update(detector="Other"), "not a saved detector"),
        (lambda d: d["fitted"].pop("rule"), "lacks 'rule'"),
        (lambda d: d["fitted"].update(accepted=[1]), "not a value"),
        (lambda d: d["fitted"].update(radius=-9), "radius"),
    ],
)
def test_a_spoilt_file_is_refused(detector, tmp_path, change, message):
    detector.save(path := tmp_path / "d.json")
    change(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        detectors.load(path)


@pytest.mark.parametrize("dot", [(30, 5, 5), (-1, 5, 5), (0, 120, 5), (0, 5, -2)])
def test_dots_outside_the_movie_are_named(movie, dot):
    dots = pd.concat([movie.dots(0), pd.DataFrame([dot], columns=["t", "y", "x"])])
    with pytest.raises(ValueError, match=r"outside the movie: \(t={}, y={}, x={}\)".format(*dot)):
        ALBP().fit(movie, dots)


def test_other_mistakes_get_a_message(movie):
    for call, message in [
        (lambda: ALBP().predict(movie), "not fitted"),
        (lambda: ALBP().fit(movie), "either dots or masks"),
        (lambda: ALBP(size=0), "width"),
        (lambda: ALBP(roi=(200, 0, 300, 9)).fit(movie, movie.dots(0)), "region of interest"),
        (lambda: ALBP().fit([np.zeros((120, 160))], movie.dots(0)), "on nothing"),
        (lambda: ALBP().fit(movie, masks={0: np.ones((3, 3))}), "fits no frame"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_bad_frame_keeps_the_detections_before_it(movie, detector):
    with pytest.raises(IncompleteMovieError, match="frame 2") as raised:
        detector.predict([movie[0], movie[1], movie[2][:50]])
    assert len(raised.value.detections) == len(detector.predict([movie[0], movie[1]])) > 0


def test_the_arena_is_seeded_and_as_hard_as_stated():
    movie = arena(seed=5)
    steps = np.linalg.norm(np.diff(movie.positions, axis=0), axis=2)
    assert movie[3].shape == (480, 848)
    assert (movie[3] == arena(seed=5)[3]).all()
    assert (movie[3] != arena(seed=6)[3]).any()
    assert 29 < steps.max() <= 30 + 1e-9
    assert (steps < 0.01).mean() > 0.1
    assert 10 < np.median(np.bincount(movie.mask(3).ravel())[1:]) < 18

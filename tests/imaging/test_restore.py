import numpy as np
import pandas as pd
import pytest
import tifffile

from optitrack import metrics
from optitrack.imaging import Calibration, calibrate, restore
from optitrack.imaging.labels import split_cells
from optitrack.models.restoration import DIC, PhaseContrast
from optitrack.models.restoration.weighting import by_residual
from optitrack.simulate import phase_dic_pair

PAIR = phase_dic_pair((128, 128), cells=10, angle=250, seed=1)
KNOWN = Calibration(PhaseContrast(), DIC(250))


def test_both_modalities_beat_either_and_name_the_classes():
    both = restore(PAIR.phase, PAIR.dic)
    assert both.calibration.dic.angle == pytest.approx(250, abs=3)
    alone = [restore(PAIR.phase, calibration=KNOWN), restore(dic=PAIR.dic, calibration=KNOWN)]
    assert metrics.dice(both.labels, PAIR.labels) > max(
        0.92, *(metrics.dice(r.labels, PAIR.labels) for r in alone)
    )
    assert len(set(PAIR.classes)) == 3
    for event in set(PAIR.classes):
        assert metrics.eda(both.labels, both.cells["class"], PAIR.labels, PAIR.classes, event) == 1


@pytest.mark.parametrize("seed", [0, 106])  # The second has more dazzling mitotic cells than others.
def test_polarity(seed):
    phase = phase_dic_pair(noise=0.04, seed=seed).phase
    assert not calibrate(phase).phase.bright
    assert calibrate(~phase_dic_pair(seed=seed + 1).phase).phase.bright


def test_algorithm_2():
    assert by_residual(np.array([0.5]), np.array([-1.0]), np.array([3.0]), 0) == pytest.approx(0.625)
    small = PAIR.phase[:64, :64], PAIR.dic[:64, :64]
    trusts = [restore(*small, calibration=KNOWN, weighting=rule).trust for rule in ("printed", "residual")]
    assert np.abs(np.diff(trusts[0])).mean() > 3 * np.abs(np.diff(trusts[1])).mean()


def test_masks_improve_the_fit_on_another_image(tmp_path):
    first, second = (phase_dic_pair((64, 64), cells=4, seed=seed) for seed in (2, 3))
    large = [
        np.kron(each, np.ones((2, 2))) for each in (first.phase, first.labels, second.phase, second.labels)
    ]
    fitted = calibrate(large[0], masks=large[1], bright=False, sparsity=0.008)
    scores = [metrics.dice(restore(large[2], calibration=each).labels, large[3]) for each in (KNOWN, fitted)]
    assert scores[1] > scores[0]
    fitted.save(tmp_path / "fit.toml")
    assert Calibration.load(tmp_path / "fit.toml") == fitted


def test_phase_contrast_alone_keeps_the_mitotic_cells():
    assert metrics.detection_f1([restore(PAIR.phase).labels], [PAIR.labels]) == 1


def test_the_masking_grows_with_the_cells():
    large = np.kron(PAIR.phase[:64], np.ones((3, 3)))
    large *= 1 + 0.25 * np.outer(*(np.sin(np.arange(n) / 2) for n in large.shape)) * np.kron(
        PAIR.labels[:64] > 0, np.ones((3, 3))
    )
    assert calibrate(PAIR.phase).closing == 0 < calibrate(large, bright=False).closing


def test_a_frame_of_a_few_round_cells_is_not_flooded_with_noise(data):
    frame = tifffile.imread(data / "phase/myoblasts-images.tif")[0]
    assert np.mean(restore(frame).labels > 0) < 0.1


def test_bit_depth_does_not_matter():
    phase, dic = ((image >> 8).astype(np.uint8) for image in (PAIR.phase, PAIR.dic))
    copies = [
        (phase, dic),
        (phase * np.uint16(257), dic * np.uint16(257)),
        (phase / np.float32(255), dic / 255),
    ]
    first, *others = (restore(*copy, calibration=KNOWN).labels for copy in copies)
    assert first.any() and all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize(
    "frame",
    [
        np.zeros((40, 50)),
        np.full((40, 50), 255, np.uint8),
        np.ones((1, 1)),
        phase_dic_pair(cells=0).phase,
        np.add.outer(np.arange(50.0), np.arange(60)),
    ],
)
def test_a_blank_frame_has_no_cells(frame):
    result = restore(frame, frame)
    assert not result.labels.any() and result.cells.empty


def test_touching_cells_are_split_at_a_deep_valley_only():
    for valley, count in ((0.4, 2), (0.8, 1)):
        image = np.tile([0, 1, 1, 1, valley, 1, 1, 1, 0], (4, 1))
        assert split_cells((image > 0).astype(int), image, 4, 0.6).max() == count


@pytest.mark.parametrize(
    ("phase", "dic", "message"),
    [
        (None, None, "give a phase"),
        (np.ones((4, 5)), np.ones((5, 4)), "shapes differ"),
        (np.ones((2, 4, 4)), None, "must be 2D"),
        (None, [[0, np.nan]], r"dic image has 1 NaN.*\(0, 1\)"),
    ],
)
def test_bad_images(phase, dic, message):
    with pytest.raises(ValueError, match=message):
        restore(phase, dic)


def test_the_command_writes_masks_that_track_reads(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, image in {"p.tif": PAIR.phase, "d.tif": PAIR.dic}.items():
        tifffile.imwrite(name, np.array([image, image]))
    pair = "restore", "--phase", "p.tif", "--dic", "d.tif", "--angle", 250
    assert cli(*pair, "-o", "r.tif", "--masks", "m.tif", "--table", "c.csv", "--plot", "p.png").code == 0
    assert metrics.dice(tifffile.imread("m.tif")[1], PAIR.labels) > 0.92
    assert tifffile.imread("r.tif").dtype == np.float32
    assert sorted(pd.read_csv("c.csv").query("t == 1")["class"]) == sorted(PAIR.classes)
    assert "10 tracks" in cli("track", "m.tif", "-o", "t.csv").out
    assert "overwrite the input" in cli(*pair, "-o", "p.tif").err
    assert "two outputs" in cli(*pair, "-o", "x.tif", "--masks", "x.tif").err


def test_a_bad_frame_is_named_and_leaves_no_output(cli, tmp_path):
    movie = np.ones((6, 20, 20), np.float32)
    movie[4, 3, 3] = np.nan
    tifffile.imwrite(tmp_path / "p.tif", movie)
    assert "frame 4" in cli("restore", "--phase", tmp_path / "p.tif", "-o", tmp_path / "r.tif").err
    assert [path.name for path in tmp_path.iterdir()] == ["p.tif"]

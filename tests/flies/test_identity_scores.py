import motmetrics
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import optitrack as ot
from benchmarks.flies.real import tud
from optitrack.metrics import identity_scores, track_statistics


def test_the_tud_sequences_score_as_in_motmetrics():
    rows = list(tud())
    assert len(rows) == 2
    for row in rows:
        assert row["mota"] == pytest.approx(row["motmetrics_mota"], abs=1e-12)
        assert row["idf1"] == pytest.approx(row["motmetrics_idf1"], abs=1e-12)
        assert row["switches"] == row["motmetrics_num_switches"]


@pytest.mark.parametrize("seed", range(4))
def test_crowded_points_score_as_in_motmetrics(seed):
    rng = np.random.default_rng(seed)
    t, track = np.divmod(np.arange(150), 6)
    truth, result = (
        pd.DataFrame({"t": t, "y": rng.uniform(0, 5, 150), "x": rng.uniform(0, 5, 150), "track_id": track})
        .sample(frac=0.8, random_state=seed + k)
        .sort_index()
        for k in range(2)
    )
    events = motmetrics.MOTAccumulator()
    for frame in range(25):
        a, b = (each[each["t"] == frame] for each in (truth, result))
        distance = cdist(a[["y", "x"]], b[["y", "x"]])
        events.update(a["track_id"], b["track_id"], np.where(distance > 2, np.nan, distance), frameid=frame)
    theirs = motmetrics.metrics.create().compute(events, metrics=["mota", "idf1"]).iloc[0]
    ours = identity_scores(result, truth, 2)
    assert [ours["mota"], ours["idf1"]] == pytest.approx(theirs.tolist())


def test_purity_and_effectiveness_by_hand():
    truth = pd.DataFrame(
        {"t": [0, 1, 2, 3] * 2, "y": [0] * 4 + [9] * 4, "x": 0, "track_id": [1] * 4 + [2] * 4}
    )
    # Track 1 has three frames of the first object and one of the second. One point is missed.
    result = truth.assign(track_id=[1, 1, 1, 3, 2, 2, -1, 1])
    scores = identity_scores(result, truth, 1)
    assert scores["purity"] == pytest.approx((3 / 4 + 1 + 1) / 3)
    assert scores["effectiveness"] == pytest.approx((3 / 4 + 2 / 4) / 2)
    assert scores["mota"] == pytest.approx(1 - (1 + 2) / 8)
    assert identity_scores(result[:0], truth, 1)["mota"] == 0
    with pytest.raises(ValueError, match="max_distance"):
        identity_scores(result, truth)
    with pytest.raises(ValueError, match="two points in frame 0"):
        identity_scores(truth.assign(track_id=1), truth, 1)


def test_statistics_by_hand():
    table = {"t": [0, 0, 1, 3], "y": [0, 50, 3, 3], "x": [0, 50, 0, 2]}
    lineage = ot.Lineage(ot.Detections(table, spacing=(1, 2)), [0, 2], [2, 3])
    walker, single = track_statistics(lineage, frame_interval=0.5).to_dict("records")
    assert walker == pytest.approx(
        {"track_id": 1, "first": 0, "last": 3, "detections": 3, "duration": 1.5, "path_length": 7}
        | {"displacement": 5, "mean_speed": 7 / 1.5, "max_speed": 6, "straightness": 5 / 7}
    )
    assert single["path_length"] == 0
    assert np.isnan([single["mean_speed"], single["max_speed"], single["straightness"]]).all()
    assert track_statistics(ot.Lineage(lineage.cells.select(slice(0)), [], [])).empty

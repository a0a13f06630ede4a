import numpy as np
import pandas as pd
import pytest

import optitrack as ot
from optitrack.metrics import identity_scores
from optitrack.models import constraints
from optitrack.models.cascade import Cascade, association, cascade, stages
from optitrack.simulate import arena, dividing_cells

T = np.arange(60)


def seen(*paths, touching=0.0, more=()):
    """Detections of (y, x) paths over T, of which NaN is unseen, and whose each is: -1 for a blob."""
    rng, rows = np.random.default_rng(0), [(*row, -2) for row in more]
    points = np.stack([np.column_stack(np.broadcast_arrays(*path, T)[:2]) for path in paths], axis=1)
    for t, now in enumerate(points):
        if len(now) > 1 and np.linalg.norm(now[0] - now[1]) < touching:
            rows += [(t, *now[:2].mean(axis=0), -1), *((t, *at, k) for k, at in enumerate(now) if k > 1)]
        else:
            rows += [(t, *at, k) for k, at in enumerate(now)]
    table = pd.DataFrame(rows, columns=["t", "y", "x", "who"]).dropna().sample(frac=1, random_state=0)
    table[["y", "x"]] += rng.normal(0, 0.05, (len(table), 2))
    return ot.Detections(table)


def keeps_identities(lineage):
    """Whether animals and tracks match one to one, blobs and false detections aside."""
    pairs = {(a, b) for a, b in zip(lineage.cells["who"], lineage.track_ids, strict=True) if a >= 0}
    return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs if b > 0})


BYSTANDERS = [(60 + 0.5 * T, 0), (-60, 0.7 * T)]


@pytest.mark.parametrize(
    "pair",
    [
        pytest.param([(0, T - 30), (1, 30 - T)], id="head on"),
        pytest.param([(0.3 * (T - 30), T), (0.3 * (30 - T), T)], id="at a shallow angle"),
        pytest.param([(0, T - 30), (1, 0)], id="over one that rests"),
        pytest.param([(0, 1.5 * (T - 30)), (1, 0.7 * (T - 30))], id="overtaking"),
    ],
)
def test_identities_survive_a_merge_and_its_split(pair):
    cells = seen(*pair, *BYSTANDERS, touching=5)
    lineage = cascade(cells)
    assert (cells["who"] == -1).sum() >= 5
    assert keeps_identities(lineage)
    table = lineage.to_dataframe(interpolate=True)
    assert table.groupby("track_id").size().tolist() == [60] * 4
    assert table["interpolated"].sum() == (cells["who"] == -1).sum()


def test_an_animal_that_is_cut_in_two_for_a_frame_keeps_one_track():
    walker = (np.where(T == 20, -2, 0), T)
    lineage = cascade(seen(walker, (0, 80 - T), *BYSTANDERS, touching=5, more=[(20, 2, 20)]))
    assert keeps_identities(lineage)
    assert lineage.track_ids.max() == 4


def test_a_flight_and_a_long_absence_are_followed():
    flier = (0, np.cumsum(np.where((T > 20) & (T < 30), 25, 1)))
    hider = (np.where((T > 20) & (T < 40), np.nan, 30), 0.5 * T)
    assert keeps_identities(cascade(seen(flier, hider, *BYSTANDERS)))


def test_stray_points_and_flickering_dirt_are_rejected():
    dirt = [(t + k, 25, 25) for t in range(5, 55, 12) for k in range(3)]
    cells = seen((0, T), *BYSTANDERS, more=[(10, 30, -20), (33, -30, 10), *dirt])
    assert cascade(cells).rejected.tolist() == (cells["who"] == -2).tolist()


@pytest.fixture(scope="module")
def flies():
    movie = arena(20, 400, (300, 400), seed=11)
    return movie.detections(), movie.truth.to_dataframe()


def scores(lineage, truth):
    return identity_scores(lineage.to_dataframe(interpolate=True), truth, 6)


def test_simulated_flies_are_followed_without_parameters(flies):
    found = scores(ot.track(flies[0], method="cascade"), flies[1])
    assert found["mota"] > 0.99
    assert found["idf1"] > 0.95


def test_many_false_and_missing_detections_are_not_taken_for_divisions():
    movie = arena(30, 300, seed=12)
    run = Cascade(movie.detections(missed=0.1, false=0.15))
    assert not run.divides
    assert scores(run.lineage, movie.truth.to_dataframe())["idf1"] > 0.9


def test_units_and_the_first_frames_number_do_not_matter(flies):
    table = flies[0].to_dataframe()
    scaled = table.assign(t=table["t"] + 1000, y=table["y"] / 1024, x=table["x"] / 1024)
    assert (
        cascade(ot.Detections(scaled)).track_ids.tolist() == cascade(ot.Detections(table)).track_ids.tolist()
    )


def test_subsequences_are_joined(flies, monkeypatch):
    whole = cascade(flies[0])
    sure = whole.to_dataframe()["link_probability"]
    monkeypatch.setattr(stages, "SUBSEQUENCE", 900)
    monkeypatch.setattr(association, "STRETCH", 70)
    pieced = Cascade(flies[0])
    assert identity_scores(pieced.lineage, whole, 0)["idf1"] > 0.99
    assert (pieced.lineage.to_dataframe()["link_probability"] - sure).abs().max() < 0.1
    assert len(pieced.features) == len(flies[0])


@pytest.mark.parametrize("solver", ["scipy", "highs"])
def test_other_backends_give_the_same_tracks(solver):
    cells = seen((0, T - 30), (1, 30 - T), *BYSTANDERS, touching=5)
    assert keeps_identities(cascade(cells, solver))


def test_dividing_cells_are_recognised():
    movie = dividing_cells(30, 40, seed=3)
    run = Cascade(movie.cells)
    assert run.divides
    assert run.lineage.parent_counts.max() == 1
    assert ot.evaluate(run.lineage, movie.truth)["division_f1"] > 0.8


def test_one_split_is_a_division_only_if_the_objects_become_more():
    mother, sister = (np.where(T < 30, 0, 3), T), (np.where(T < 30, np.nan, -3), T)
    assert Cascade(seen(mother, sister, *BYSTANDERS)).lineage.child_counts.max() == 2
    hider = (np.where(T < 20, -20, sister[0]), T)
    assert keeps_identities(cascade(seen(mother, hider, *BYSTANDERS)))


def test_a_constraint_swaps_two_tracks():
    cells = seen((0, T), (9, T), *BYSTANDERS)
    a, b = (int(cells.ids[(cells.t == t) & (cells["who"] == who)][0]) for t, who in ((30, 0), (31, 1)))
    lineage = Cascade(cells).add_constraints(constraints.Link(a, b)).lineage
    assert lineage.track_ids[cells.rows(a)] == lineage.track_ids[cells.rows(b)]
    assert lineage.track_ids.max() == 4


def test_node_features_single_out_the_crossing():
    cells = seen((0, T - 30), (1, 30 - T), *BYSTANDERS, touching=5)
    features = Cascade(cells).features.loc[cells.ids]
    alone = features[(cells["who"] == 2) & (cells.t > 5) & (cells.t < 55)]
    assert (alone[["successors", "predecessors", "degree", "enlargements"]] == [1, 1, 2, 0]).all(axis=None)
    assert features[cells["who"] == -1]["degree"].max() > 2
    assert features[cells["who"] == -1]["shortest_tracklet"].min() < alone["shortest_tracklet"].min()


@pytest.mark.parametrize(
    ("table", "tracks"),
    [
        ({"t": [], "y": [], "x": []}, []),
        ({"t": [3], "y": [1], "x": [1]}, [1]),
        ({"t": [0, 0], "y": [1, 5], "x": [1, 1]}, [1, 2]),
        ({"t": range(5), "y": [1] * 5, "x": [1] * 5}, [1] * 5),
        ({"t": range(0, 50, 10), "y": range(5), "x": range(5)}, [1] * 5),
        ({"t": range(5), "z": range(5), "y": [0] * 5, "x": [0] * 5}, [1] * 5),
        ({"t": [0, 0, 1, 1], "y": [0, 50, 1, 51], "x": [0] * 4, "area": ["a"] * 4}, [1, 2, 1, 2]),
    ],
)
def test_tiny_movies(table, tracks):
    assert cascade(ot.Detections(table)).to_dataframe()["track_id"].tolist() == tracks


def test_settings_bound_the_links(flies):
    lineage = cascade(flies[0], max_distance=5, max_gap=0, divisions=True)
    assert (
        np.linalg.norm(np.subtract(*flies[0].positions[[lineage.source, lineage.target]]), axis=1).max() <= 5
    )
    assert (flies[0].t[lineage.target] - flies[0].t[lineage.source]).max() == 1


@pytest.mark.parametrize("setting", [{"max_distance": 0}, {"max_gap": 1.5}, {"gate": 3}])
def test_bad_settings_are_named(flies, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Cascade(flies[0], **setting)


@pytest.mark.parametrize("name", ["two-flies", "three-flies"])
@pytest.mark.parametrize("every", [1, 5])
def test_real_centroids_keep_their_identities(data, name, every):
    truth = pd.read_csv(data / "video" / f"{name}.csv").rename(columns={"frame": "t", "track": "track_id"})
    truth = truth[truth["t"] % every == 0].sample(frac=1, random_state=0)
    assert identity_scores(cascade(ot.Detections(truth[["t", "y", "x"]])), truth, 1)["switches"] == 0

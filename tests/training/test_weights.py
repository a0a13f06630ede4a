import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC

import optitrack as ot
from optitrack.models import costs
from optitrack.models.training import (
    Classifier,
    LabelledMovie,
    Weights,
    lineage_training,
    plain_features,
    train,
)


def plain(cells):
    terms = [costs.Distance(6), costs.Division(2), costs.Appear(5), costs.Disappear(5)]
    return ot.LineageModel(ot.hypotheses(cells, neighbours=3), terms)


def stained(seed):
    """Cells that move fast, and whose stain is handed down unchanged."""
    movie = ot.simulate.dividing_cells(25, 14, speed=11, cycle=20, seed=seed)
    stain = np.random.default_rng(seed).random(len(movie.cells))
    for link in np.argsort(movie.truth.target):
        stain[movie.truth.target[link]] = stain[movie.truth.source[link]]
    return ot.Lineage(movie.truth.cells.assign(stain=stain), movie.truth.source, movie.truth.target)


@costs.term("link")
def stain_change(h):
    return abs(h.target["stain"] - h.source["stain"])


def errors(model, truth):
    return ot.evaluate(model.solve().lineage, truth)["link_errors"]


@pytest.fixture(scope="module")
def movies():
    return stained(0), stained(1)


@pytest.fixture(scope="module")
def weights(movies):
    return train(movies[0].cells, movies[0], features=[stain_change], base=plain)


def test_a_users_term_is_learned(movies, weights):
    unseen = movies[1]
    assert errors(weights.model(unseen.cells), unseen) < errors(plain(unseen.cells), unseen) / 2
    assert "stain_change (link)" in weights.model(unseen.cells).explain(unseen.cells.ids[40])


def test_costs_are_the_classifiers_negative_logits(movies):
    movie = LabelledMovie.of(ot.hypotheses(movies[0].cells, 40, max_gap=1, neighbours=3), movies[0])
    solution = lineage_training(movie).solve()
    h = movie.hypotheses.without_rejects
    link, division = (solution.trials[name].logits for name in ("move", "division"))
    expected = -(h.distinct_links[2] @ link)
    expected[h.is_a("division")] -= division
    linking = h.is_a("move", "gap", "division")
    assert solution.weights.model(movies[0].cells).cost[linking] == pytest.approx(expected[linking])


def test_the_path_constraint_alone_learns_to_link():
    movie = ot.simulate.dividing_cells(30, 20)
    learned = lineage_training(LabelledMovie.of(ot.hypotheses(movie.cells, neighbours=3))).solve().weights
    assert ot.evaluate(ot.track(movie.cells, weights=learned), movie.truth)["move_f1"] > 0.95


def test_labels_of_divisions_alone_do_not_make_every_cell_divide():
    truth = ot.simulate.dividing_cells(40, 30).truth
    links = truth.links[truth.links["source"].isin(truth.cells.ids[truth.child_counts == 2][:5])]
    learned = lineage_training(LabelledMovie.of(ot.hypotheses(truth.cells, neighbours=3), links)).solve()
    assert ot.evaluate(ot.track(truth.cells, weights=learned.weights), truth)["move_f1"] > 0.97


@pytest.mark.parametrize("estimator", [RandomForestClassifier(20, random_state=0), LinearSVC(C=10)])
def test_any_scikit_learn_classifier_is_a_cost(movies, estimator):
    seen, unseen = movies
    movie = LabelledMovie.of(plain(seen.cells).hypotheses, seen)
    term = Classifier.fit(estimator, movie, [*plain_features(seen.cells), stain_change])
    assert errors(plain(unseen.cells).add_costs(term), unseen) < 0.6 * errors(plain(unseen.cells), unseen)


def test_weights_come_back_from_their_file(movies, weights, tmp_path):
    path, cells = tmp_path / "weights", movies[1].cells
    further = train(cells, movies[1], base=weights.model)
    for each in (weights, further):
        each.save(path)
        assert Weights.load(path, [stain_change]).model(cells).cost == pytest.approx(each.model(cells).cost)
    with np.load(path, allow_pickle=False) as arrays:
        assert arrays["format"] == 1
        assert all(array.dtype.kind in "ifU" for array in arrays.values())
    with pytest.raises(ValueError, match=r"terms=\[stain_change\]"):
        Weights.load(path)


def test_format_1_stays_readable(tmp_path):
    parts = (
        '{"search": {"type": "Nearby", "divisions": false}, "base": [{"type": "Appear", "cost": 9}],'
        '"learned": [{"kind": "link", "term": {"type": "Distance"}}], "context": [], "constraints": []}'
    )
    np.savez(
        tmp_path / "w.npz", format=1, parts=parts, bias=[0.5, 0], notes=["x"], slopes_0=[1, 2], knots_0=[3]
    )
    cells = ot.Detections({"t": [0, 1], "y": 0, "x": [0, 5]})
    assert Weights.load(tmp_path / "w.npz").model(cells).cost[0] == 0.5 + 5 + 2 * (5 - 3)


def test_other_files_are_refused(tmp_path):
    path = tmp_path / "w.npz"
    for arrays, message in [
        ({"format": 2}, "has format 2"),
        ({"a": 1}, "not a whole file of lineage weights"),
        ({"format": 1, "parts": np.array([print], object)}, "allow_pickle=False"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=message):
            Weights.load(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="not a file of weights"):
        Weights.load(path)


def test_a_missing_feature_is_named(movies, weights):
    with pytest.raises(ValueError, match=r"need a feature that the input lacks.*no column 'stain'"):
        weights.model(ot.Detections(movies[1].detections.drop(columns="stain")))


def test_a_term_that_prices_no_link_is_no_feature(movies):
    with pytest.raises(ValueError, match="Appear prices no link"):
        train(movies[0].cells, movies[0], features=[costs.Appear(1)], base=plain)


def test_train_then_track_with_text_ids_and_some_labels(cli, tmp_path):
    movie = ot.simulate.dividing_cells(10, 15)
    table, links = movie.cells.to_dataframe(), movie.truth.links[["source", "target"]][::3]
    table.assign(id="c" + table["id"].astype(str)).to_csv(cells := tmp_path / "cells.csv", index=False)
    ("c" + links.astype(str)).to_csv(tmp_path / "links.csv", index=False)
    ran = cli("train", cells, "--links", tmp_path / "links.csv", "-o", tmp_path / "w.npz")
    assert (ran.code, f"{len(links)} true links" in ran.out) == (0, True)
    assert cli("track", cells, "--weights", tmp_path / "w.npz", "-o", tmp_path / "tracks.csv").code == 0
    assert ot.evaluate(ot.read_lineage(tmp_path / "tracks.csv"), movie.truth)["move_f1"] > 0.97

    ran = cli("train", cells, "--links", tmp_path / "links.csv", "-o", tmp_path / "links.csv")
    assert (ran.code, "would overwrite" in ran.err) == (1, True)

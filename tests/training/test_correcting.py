import numpy as np
import pytest
from scipy.special import expit

import optitrack as ot
from optitrack.models import constraints, costs
from optitrack.models.training import Examples, LabelledMovie, TrainingModel, Weights, train
from optitrack.models.training.correcting import Lesson, Restraint, Surprise, corrected
from optitrack.models.training.labels import checked_links


def lesson(model, links):
    return Lesson(model, LabelledMovie.of(model.columns, links), *checked_links(model.columns.cells, links))


@pytest.fixture(scope="module")
def easy():
    movie = ot.simulate.dividing_cells(20, 16, cycle=10, capacity=25)
    return movie.truth, ot.default_model(movie.cells)


@pytest.fixture(scope="module")
def hard():
    return ot.simulate.dividing_cells(30, 16, speed=6, missed=0.1, false=0.1).truth


def test_complete_labels_leave_only_the_truth(easy):
    truth, model = easy
    h, evidence = model.columns, lesson(model, truth).evidence
    _, source, target = h.select(~evidence.ruled_out).links()
    assert set(zip(source, target, strict=True)) == set(zip(truth.source, truth.target, strict=True))
    assert not evidence.unasked.any()


def test_scattered_links_rule_out_no_true_event_and_say_nothing_of_starts(easy):
    truth, model = easy
    links = truth.links.sample(frac=0.7, random_state=0)
    h, evidence = model.columns, lesson(model, links).evidence
    assert not (evidence.ruled_out & ~lesson(model, truth).evidence.ruled_out).any()
    assert set(h.cells.ids[h.target[evidence.unasked & h.is_a("appear"), 0]]) == set(links["target"])


def test_a_link_that_is_no_candidate_rules_out_nothing():
    cells = ot.Detections({"t": [0, 1, 1], "y": 0, "x": [0, 1, 50]})
    model = ot.LineageModel(ot.hypotheses(cells, 5), [costs.Distance(), costs.Appear(5)])
    assert not lesson(model, [(0, 2)]).evidence.ruled_out.any()


def test_certain_evidence_is_a_logistic_regression():
    random = np.random.default_rng(0)
    x, so_far = random.normal(size=(50, 2)), np.array([0.3, 0, -0.2])
    y = x[:, 0] + random.normal(size=50) > 0
    losses = [Surprise("a", np.where(y, 40.0, -40)), Restraint("a", 2 * np.eye(3), so_far)]
    trial = TrainingModel({"a": Examples(x, standardise=False)}, losses).solve().trials["a"]
    pull = (y - expit(trial.logits)) @ np.column_stack([x, np.ones(50)])
    assert pull == pytest.approx(2 * (so_far + trial.weights), abs=0.01)


def test_the_saved_costs_are_those_that_were_fitted(hard, tmp_path):
    model = ot.default_model(hard.cells)
    weights, (changes,) = corrected([lesson(model, hard)], train(hard.cells, losses=()), (), "auto")
    weights.save(tmp_path / "w.npz")
    expected = model.cost - model.columns.distinct_links[2] @ changes["move"]
    expected[model.columns.is_a("division")] -= changes["division"]
    assert np.abs(weights.context[0].slopes).max() > 0
    assert Weights.load(tmp_path / "w.npz").model(hard.cells).cost == pytest.approx(expected, abs=1e-3)


def test_labels_mend_their_own_movie(hard):
    def errors(**weights):
        return ot.evaluate(ot.track(hard.cells, verbose=False, **weights), hard)["link_errors"]

    assert errors(weights=train(hard.cells, hard)) < errors()


def test_a_column_that_only_the_context_reads_is_needed(hard):
    cells = hard.cells.assign(elongation=1 + np.random.default_rng(0).random(len(hard.cells)))
    with pytest.raises(ValueError, match=r"input lacks.*no column 'elongation'"):
        train(cells, hard.links, losses=()).model(hard.cells)


def test_a_recipes_constraints_outlast_training(easy, tmp_path):
    truth, model = easy
    train(truth.cells, truth, base=lambda _: model.add_constraints(constraints.MinCycle(3))).save(
        tmp_path / "w.npz"
    )
    assert Weights.load(tmp_path / "w.npz").model(truth.cells).constraints == (constraints.MinCycle(3),)


@pytest.mark.parametrize("overrides", [{}, {"division_rate": 0}, {"max_distance": 0.1}])
@pytest.mark.parametrize("links", [None, [(0, 2)]])
def test_the_smallest_movie_trains(links, overrides):
    cells = ot.Detections({"t": [0, 0, 1, 1], "y": [0, 50, 1, 51], "x": [0, 0, 1, -1]})
    model = ot.default_model(cells, **overrides)
    lineage = train(cells, links, base=lambda _: model).model(cells).solve().lineage
    assert np.array_equal(lineage.target, model.solve().lineage.target)

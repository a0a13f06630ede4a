import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import optitrack as ot
from optitrack.models.training import (
    CrossEntropy,
    Examples,
    Groups,
    LabelledMovie,
    Loss,
    OnePerPath,
    PathConstraint,
    Prior,
    Supervised,
    TrainingModel,
    lineage_training,
)


def regions(seed=0, count=120):
    random = np.random.default_rng(seed)
    features = random.normal(size=(count, 3)) * [1, 100, 0.01] + 5
    labels = (features[:, 0] + random.normal(size=count) > 5.5).astype(float)
    labels[count // 2 :] = np.nan
    paths = Groups.of(random.random((30, count)) < 0.03, random.random(30), random.random(30))
    return Examples(features, labels, groups={"path": paths}, offset=random.normal(size=count) / 10)


def moves(*losses):
    movie = ot.simulate.dividing_cells(6, 12, cycle=8, speed=4)
    labelled = LabelledMovie.of(ot.hypotheses(movie.cells, neighbours=3), movie.truth)
    return lineage_training(labelled.sample(0.5, 0.5), losses=losses)


def test_the_worked_example():
    p = np.array([0.9, 0.2, 0.1])
    groups = Groups.of([[1, 1, 1], [0, 0, 0]], none=0.1)
    assert groups.exactly_one(p / (1 - p))[0] == pytest.approx([0.65957, 0.1], abs=1e-5)
    assert groups.exactly_one(p / (1 - p), exact=True)[0] == pytest.approx([0.6812, 0.1])


@pytest.mark.parametrize("size", range(7))
def test_closed_forms_match_enumeration(size):
    p = np.random.default_rng(size).random(size)
    allowed = [
        np.prod(np.where(state, p, 1 - p)) * (1 if any(state) else 0.3)
        for state in itertools.product([0, 1], repeat=size)
        if sum(state) <= 1
    ]
    groups = Groups.of(np.ones((1, size)), none=0.3)
    assert groups.exactly_one(p / (1 - p), exact=True)[0] == pytest.approx(sum(allowed))
    assert groups.exactly_one(p / (1 - p))[0] == pytest.approx(1 - np.prod(1 - np.array(allowed)))


def test_extreme_logits_stay_finite():
    groups = Groups.of([[1] * 12, [1] + [0] * 10 + [1], [0] * 11 + [1]])
    value, jacobian = groups.exactly_one(np.exp([100.0] * 11 + [-100]))
    assert value == pytest.approx([0, 1, 1], abs=1e-9)
    assert np.isfinite(jacobian.data).all()


@pytest.mark.parametrize(
    "loss",
    [
        Prior(0.5),
        3 * Supervised("region"),
        CrossEntropy("region"),
        OnePerPath("region"),
        OnePerPath("region", exact=True),
        Supervised("division"),
        PathConstraint(),
        PathConstraint(exact=True),
    ],
    ids=repr,
)
def test_gradients_match_finite_differences(loss):
    model = TrainingModel({"region": regions()}, [loss]) if "region" in repr(loss) else moves(loss)
    form = model.lower()
    x = np.random.default_rng(1).normal(size=form.size) / 2
    numeric = [
        (form.objective(x + step) - form.objective(x - step)) / 2e-5 for step in 1e-5 * np.eye(form.size)
    ]
    assert np.abs(numeric).max() > 0.01
    assert form.function(x)[1] == pytest.approx(numeric, rel=1e-5, abs=1e-6)


def test_the_objective_is_the_published_one_at_the_best_sigma():
    examples = regions()
    solution = TrainingModel({"region": examples}, [Supervised("region"), Prior()]).solve()
    logits = solution.classifiers["region"].logits(examples.features) + examples.offset
    r, w = (examples.labels - expit(logits))[:60], solution.trials["region"].weights
    sigmas = np.linspace(0.01, 1, 20_000)
    values = (
        w @ w / 2 + r @ r / (2 * sigmas**2) + 60 * np.log(sigmas) + 10 * (np.log(sigmas) + 0.005 / sigmas**2)
    )
    assert solution.objective == pytest.approx(values.min())
    assert solution.sigmas == {"Supervised(region)": pytest.approx(sigmas[values.argmin()], abs=1e-4)}


def test_cross_entropy_agrees_with_scikit_learn():
    given = regions()
    features, labels = given.features[:60], given.labels[:60]
    ours = TrainingModel({"a": Examples(features, labels)}, [CrossEntropy("a"), Prior(1e3)]).solve()
    standard = (features - features.mean(0)) / features.std(0)
    theirs = LogisticRegression(C=1e6, tol=1e-9).fit(standard, labels).predict_proba(standard)[:, 1]
    assert ours.classifiers["a"].probabilities(features) == pytest.approx(theirs, abs=1e-3)


def test_both_backends_reach_the_same_minimum():
    model = moves(Supervised("move"), Supervised("division"), PathConstraint(), Prior())
    first, second = model.solve("scipy"), model.solve("scipy.trust")
    assert (first.status, second.status) == ("converged", "converged")
    assert first.objective == pytest.approx(second.objective, abs=1e-4)
    assert first.objective < model.lower().objective(model.lower().start) - 1
    assert first.explain("move")["effect"]["Local(Distance)"] < -0.5
    for backend in ("scipy", "scipy.trust"):
        assert (model.solve(backend, time_limit=0).limit, first.limit) == ("time", None)


def test_separable_labels_do_not_send_sigma_to_zero():
    examples = Examples([[0.0], [1], [10], [11]], [0, 0, 1, 1])
    solution = TrainingModel({"a": examples}, [Supervised("a"), Prior()]).solve()
    assert solution.sigmas["Supervised(a)"] >= np.sqrt(10 * 0.01 / 14)


def test_a_users_loss_is_minimised_and_checked():
    @dataclass(frozen=True)
    class Towards(Loss):
        goal: float

        def __call__(self, trials):
            miss = trials["region"].weights - self.goal
            return miss @ miss / 2, {"region": miss}

    model = TrainingModel({"region": regions()}, [Prior()])
    assert model.add_terms(Towards(2)).solve().trials["region"].weights == pytest.approx(1, abs=0.01)
    for loss, message in {
        Towards(np.nan): "Towards must return a finite",
        Supervised("cell"): "needs 'cell'; the model has region",
    }.items():
        with pytest.raises(ValueError, match=message):
            model.add_terms(loss).solve()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0, 2.0],), "matrix"),
        (([[1.0, np.nan]],), "feature 1 is NaN"),
        (([[1.0]], [2]), "labels must be"),
        (([[1.0]], [1, 0]), "need 1 labels"),
    ],
)
def test_bad_examples_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        Examples(*arguments)

"""The contract tests pass what is built in, and catch what goes wrong in plug-ins."""

import json
import threading
from dataclasses import dataclass

import numpy as np
import pytest

import optitrack as ot
from optitrack.models import costs, parts, register, training
from optitrack.models.default.model import EVENTS, Calibrated
from optitrack.solvers import Answer, Backend, BinaryProgram, Options, SolveError, Status, backend, solve

TERMS = [
    *(costs.Distance(), costs.Motion(), costs.DivisionGeometry(), costs.Overlap(), costs.Size()),
    *(costs.Intensity(), costs.Column("area"), costs.Column("area", "division"), costs.Constant(1)),
    *(costs.Appear(1), costs.Disappear(1), costs.Division(1), costs.Merge(1), costs.Reject(1)),
    *(costs.Gap(1), costs.Border(10), costs.Column("area", "merge"), *map(Calibrated, EVENTS)),
    training.Learned(costs.Distance(), "division", (1.0, 2.0), (5.0,)),
]


@pytest.mark.parametrize("term", TERMS, ids=repr)
def test_built_in_costs_pass(term):
    ot.check_cost(term)


def test_every_built_in_cost_is_checked():
    assert set(costs.__all__) - {type(term).__name__ for term in TERMS} == {"Batch", "Cost", "term"}


@dataclass(frozen=True)
class SelfWeighted(costs.Cost):
    def __call__(self, h):
        return self.weight * h.distance


@register
@dataclass(frozen=True)
class HoldsAFunction(costs.Cost):
    function: object = np.sqrt

    def __call__(self, h):
        return self.function(h.distance)


def _locked(lock):
    return lambda h: h.distance + lock.locked()


FAULTS = {
    "cannot be priced on these detections.*no column 'colour'": lambda h: h.source["colour"],
    "cannot be priced on these detections.*returned shape": lambda h: h.displacement,
    "cannot be priced on these detections.*NaN": lambda h: h.distance * np.nan,
    "is zero for every hypothesis": lambda h: 0,
    "on a second call": lambda h: np.random.default_rng().random(len(h)),
    "in a smaller batch": lambda h: h.distance / h.distance.max(),
    "sent to another process": _locked(threading.Lock()),
    "daughters in the other order": costs.term("division")(lambda h: h.distance),
    "after it is reweighted": SelfWeighted(),
    "saved in a recipe": HoldsAFunction(),
}


@pytest.mark.parametrize(("message", "term"), FAULTS.items(), ids=list(FAULTS))
def test_faulty_costs_are_caught(message, term):
    with pytest.raises(AssertionError, match=message):
        ot.check_cost(term if isinstance(term, costs.Cost) else costs.term("link")(term))


BUILT_IN = [each for each in backend.backends() if each.__module__.startswith("optitrack.")]


@pytest.mark.parametrize("each", BUILT_IN, ids=lambda each: f"{each.name}, {each.form.title}")
def test_built_in_backends_pass(each):
    ot.check_backend(each)


@pytest.mark.parametrize("name", ["cvxpy:SCIPY", "pulp:highs"])
def test_an_engine_is_reached_by_name(name, lineage_model):
    ot.check_backend(name)
    solution = lineage_model.solve(name)
    assert (solution.backend, solution.objective) == (name, pytest.approx(lineage_model.solve().objective))


@pytest.mark.parametrize(
    ("name", "message"),
    [("cvxpy:ABSENT", "ABSENT is not installed"), ("pulp:ABSENT", "no engine"), ("highs:X", "no engines")],
)
def test_a_missing_engine_is_named(name, message, lineage_model):
    with pytest.raises((SolveError, ValueError), match=message):
        lineage_model.solve(name)


@pytest.fixture
def plug(monkeypatch):
    """Makes a backend of a function, for this test alone."""
    monkeypatch.setattr(backend, "_CLASSES", dict(backend._CLASSES))

    def make(function, name="trial", **members):
        members |= {"name": name, "form": BinaryProgram, "solve": lambda _, *given: function(*given)}
        return type("Trial", (Backend,), members | {"__module__": "__main__"})

    return make


def _on(cost, form, status=None, bound=-np.inf):
    found = solve(BinaryProgram(cost, form.rows), "native")
    return Answer(found.status if found.vector is None else status or found.status, found.vector, bound)


def test_faulty_backends_are_caught(plug):
    faults = {
        r'said "optimal" at .* and the optimum is': lambda form, _: _on(np.trunc(form.cost), form),
        "breaks the constraints": lambda form, _: Answer(Status.OPTIMAL, np.ones(form.size)),
        'said "infeasible"': lambda form, _: Answer(Status.INFEASIBLE),
        "gave the bound": lambda form, _: _on(-form.cost, form, Status.FEASIBLE, np.inf),
        "changed the problem": lambda form, _: _on(np.multiply(form.cost, 2, out=form.cost), form),
    }
    for message, function in faults.items():
        with pytest.raises(AssertionError, match=message):
            ot.check_backend(plug(function))
    ot.check_backend(plug(lambda form, _: _on(-form.cost, form, Status.FEASIBLE)))  # Poor, but honest.


def test_a_time_out_called_optimal_is_caught(plug):
    def boastful(form, options):
        from optitrack.solvers import Answer, Options, Status, solve

        found = solve(form, "native", Options(options.time_limit))
        return Answer(found.status if found.vector is None else Status.OPTIMAL, found.vector)

    with pytest.raises(AssertionError, match="after a time-out"):
        ot.check_backend(plug(boastful, honours=("time_limit",)))


def test_an_error_that_cannot_be_pickled_keeps_its_text(plug, lineage_model):
    def failing(form, options):
        raise RuntimeError("the licence has expired", threading.Lock())

    plug(failing)
    with pytest.raises(SolveError, match="the licence has expired"):
        solve(lineage_model.lower(), "trial", Options(isolate=True))


def test_a_built_in_backend_cannot_be_replaced(plug):
    with pytest.raises(TypeError, match="'native' is taken"):
        plug(print, "native")


def test_a_part_cannot_silently_replace_another(monkeypatch):
    recipe = parts.to_recipe(costs.Distance())
    assert parts.from_recipe(recipe, costs.Cost) == costs.Distance()
    monkeypatch.setattr(parts, "_REGISTERED", list(parts._REGISTERED))
    register(type("Distance", (SelfWeighted,), {"__module__": "rival"}))
    with pytest.raises(ValueError, match="geometry and rival each register a Distance"):
        parts.from_recipe(recipe, costs.Cost)


def test_the_solvers_command_lists_what_each_accepts(cli):
    rows = {(row["solver"], row["form"]): row for row in json.loads(cli("solvers", "--json").out)}
    assert rows["highs", "binary program"]["honours"] == ["time_limit", "gap", "threads", "seed"]
    assert rows["ortools.flow", "min-cost flow"]["converts_to"] == ["binary program"]
    assert "minimum cut: GraphCutModel\n  native          chosen by auto\n" in cli("solvers").out
    assert "HiGHS" in cli("solvers", "--engines").out

"""LineageModel against an enumeration of lineages that knows nothing of ports or programs."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import optitrack as ot
from optitrack.models import constraints, costs
from optitrack.solvers import BinaryProgram, MinCostFlow, Status

TERMS = [costs.Distance(), costs.Division(1), costs.Appear(6), costs.Disappear(6)]


def points(*rows, **columns):
    """Detections from (t, x) pairs."""
    t, x = np.reshape(rows, (-1, 2)).T
    return ot.Detections({"t": t, "y": 0 * x, "x": x, **columns})


def pairs(solution):
    return set(solution.lineage.links[["source", "target"]].itertuples(index=False, name=None))


def every_lineage(cells, division, end, reject):
    """The cost, links and rejects of each way to give each detection a parent, none, or no existence."""
    t, where, count = cells.t, cells.positions, len(cells)
    options = [[-2, -1, *(i for i in range(count) if 0 < t[j] - t[i] <= 2)] for j in range(count)]
    for parents in itertools.product(*options):
        children = [parents.count(i) for i in range(count)]
        if any(kids > 2 or (kids and parent == -2) for kids, parent in zip(children, parents, strict=True)):
            continue
        cost = 0.0
        for j, parent in enumerate(parents):
            if parent == -2:
                cost += reject
                continue
            cost += math.dist(where[parent], where[j]) if parent >= 0 else end * (t[j] > 0)
            cost += [end * (t[j] < t[-1]), 0, division][children[j]]
        links = {(i, j) for j, i in enumerate(parents) if i >= 0}
        yield cost, links, {j for j, parent in enumerate(parents) if parent == -2}


def random_rule(rng, cells):
    """A constraint, and the same rule as a test of (links, rejects)."""
    i, j, k = int(rng.integers(2)), int(rng.integers(2, 6)), int(rng.integers(6))

    def mothers(links):
        return {m for m in range(6) if sum(source == m for source, _ in links) == 2}

    def too_quick(links):
        return any(m in mothers(links) and d in mothers(links) for m, d in links)

    rules = [
        (constraints.Link(i, j), lambda links, _: (i, j) in links),
        (constraints.NoLink(i, j), lambda links, _: (i, j) not in links),
        (constraints.Division(k), lambda links, _: k in mothers(links)),
        (constraints.Division(i, (2, 4)), lambda links, _: {(i, 2), (i, 4)} <= links),
        (constraints.NoDivision(k), lambda links, _: k not in mothers(links)),
        (constraints.NoDivision(i, (3, 2)), lambda links, _: not {(i, 2), (i, 3)} <= links),
        (constraints.Detection(k), lambda _, rejects: k not in rejects),
        (constraints.NoDetection(k), lambda _, rejects: k in rejects),
        (constraints.Appear(j), lambda links, rejects: j not in rejects | {target for _, target in links}),
        (constraints.Disappear(i), lambda links, rejects: i not in rejects | {source for source, _ in links}),
        (constraints.Exclusion([[2, 3], [1, 3, 5]]), lambda _, r: r & {2, 3} and len(r & {1, 3, 5}) >= 2),
        (constraints.MinCycle(2), lambda links, _: not too_quick(links)),
        (constraints.Linear(lambda h: h.is_a("division"), 1, 1), lambda links, _: len(mothers(links)) == 1),
    ]
    return rules[rng.integers(len(rules))]


@pytest.mark.parametrize("seed", range(12))
def test_the_optimum_is_that_of_all_lineages(seed):
    rng = np.random.default_rng(seed)
    cells = ot.Detections({"t": [0, 0, 1, 1, 2, 2], "y": rng.integers(0, 5, 6), "x": rng.integers(0, 5, 6)})
    division, end, reject = rng.choice([-6, 0, 1]), rng.choice([0, 2, 6]), rng.choice([1, 5, 20])
    terms = [
        costs.Distance(),
        costs.Division(division),
        costs.Appear(end),
        costs.Disappear(end),
        costs.Reject(reject),
    ]
    model, lineages = (
        ot.LineageModel(ot.hypotheses(cells, 99, 1), terms),
        list(every_lineage(cells, division, end, reject)),
    )
    model.solve()  # So that the models derived from it start warm.
    for count in [0, 1, 1, 2, 2, 3, 3, 4, 5]:
        rules = [random_rule(rng, cells) for _ in range(count)]

        def best(rules):
            valid = (cost for cost, *lineage in lineages if all(holds(*lineage) for _, holds in rules))
            return min(valid, default=None)

        for backend in ("native", "highs"):
            solution = model.add_constraints(*(rule for rule, _ in rules)).solve(backend)
            if best(rules) is not None:
                assert solution.objective == pytest.approx(best(rules))
                continue
            assert solution.status is Status.INFEASIBLE
            named = [each for each in rules if any(each[0] is rule for rule in solution.conflicts)]
            assert best(named) is None
            assert all(best(named[:k] + named[k + 1 :]) is not None for k in range(len(named)))


@pytest.mark.parametrize("weight", [0.1, 1, 3])
def test_the_probability_of_a_swap_equals_enumeration(weight):
    cells = points((0, 0), (0, 1), (1, 0), (1, 1))
    terms = [weight * costs.Distance(), costs.Appear(9), costs.Disappear(9)]
    lineage = ot.LineageModel(ot.hypotheses(cells, divisions=False), terms).solve().lineage
    assert lineage.links.probability.tolist() == pytest.approx([1 / (1 + np.exp(-2 * weight))] * 2, abs=2e-3)


def test_probabilities_obey_constraints_and_survive_huge_costs():
    cells = points((0, 0), (0, 3), (1, 1), (1, 4))
    model = ot.LineageModel(ot.hypotheses(cells), [1e5 * term for term in TERMS])
    assert model.solve().lineage.links.probability.tolist() == pytest.approx([1, 1])
    forced = ot.LineageModel(
        model.hypotheses, TERMS, [constraints.Link(0, 3), constraints.NoLink(1, 3)]
    ).solve()
    assert forced.lineage.links.set_index("target").probability[3] == pytest.approx(1, abs=1e-4)
    assert forced.probabilities[forced.model.columns.linking(1, 3)] == pytest.approx(0)


def test_contradictions_are_named():
    rules = [
        constraints.NoLink(1, 3),
        constraints.Link(0, 2),
        constraints.Detection(0),
        constraints.Link(1, 2),
    ]
    solution = ot.LineageModel(ot.hypotheses(points((0, 0), (0, 3), (1, 1), (1, 4))), TERMS, rules).solve()
    with pytest.raises(ot.SolveError, match=r"contradict each other: Link\(0, 2\), Link\(1, 2\)$"):
        _ = solution.lineage


def test_forcing_links_that_are_no_candidates_adds_them():
    model = ot.LineageModel(ot.hypotheses(points((0, 0), (1, 1), (1, 50), (4, 70)), max_distance=2), TERMS)
    assert pairs(model.solve()) == {(0, 1)}
    assert pairs(model.add_constraints(constraints.Link(0, 2)).solve()) == {(0, 1), (0, 2)}
    both = model.add_constraints(constraints.Link(0, 2), constraints.Link(0, 3)).solve()
    assert pairs(both) == {(0, 2), (0, 3)}
    assert both.objective == pytest.approx(50 + 70 + 1 + 3 * 6)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (constraints.Link(0, 99), "no detection with id 99"),
        (constraints.Link(1, 0), "does not go forward in time"),
        (constraints.Linear(lambda h: [1, 2]), "a finite coefficient for each"),
    ],
)
def test_bad_constraints(rule, message):
    with pytest.raises(ValueError, match=message):
        ot.LineageModel(ot.hypotheses(points((0, 0), (1, 1))), TERMS, [rule]).solve()


def test_min_cycle_counts_frames_from_division_to_division():
    cells = points((0, 0), (1, -4), (1, 4), (2, -4), (2, 4), (3, -5), (3, -3), (3, 4))
    model = ot.LineageModel(ot.hypotheses(cells, 5), TERMS)
    divisions = [
        (model.add_constraints(constraints.MinCycle(n)).solve().lineage.child_counts == 2).sum()
        for n in (2, 3)
    ]
    assert divisions == [2, 1]


def test_losing_candidates_are_left_out_and_false_ones_kept():
    cells = points((0, 0), (1, 0), (1, 1), (1, 30), (2, 0))
    rules = [constraints.Exclusion([1, 2]), constraints.NoDetection(3)]
    table = ot.LineageModel(ot.hypotheses(cells, 5), TERMS, rules).solve().lineage.to_dataframe()
    assert dict(zip(table.id, table.track_id, strict=True)) == {0: 1, 1: 1, 3: -1, 4: 1}


def test_without_divisions_it_is_a_flow_on_which_all_backends_agree():
    cells = ot.simulate.dividing_cells(seed=0, frames=6).cells
    model = ot.LineageModel(ot.hypotheses(cells, max_gap=1, divisions=False), [*TERMS, costs.Reject(7)])
    assert isinstance(model.lower(), MinCostFlow)
    table = ot.compare(model)
    assert len(table) == 9
    assert set(table.status) == {"optimal"}
    assert table.objective.tolist() == pytest.approx([table.objective[0]] * len(table), rel=1e-6)
    assert isinstance(model.add_constraints(constraints.Detection(0)).lower(), BinaryProgram)


@pytest.mark.parametrize("backend", ["native", "highs", "scipy"])
def test_no_time_at_all_still_gives_a_valid_lineage_and_its_gap(backend):
    rng = np.random.default_rng(0)
    cells = ot.Detections(
        {"t": np.repeat(range(8), 60), "y": rng.random(480) * 20, "x": rng.random(480) * 20}
    )
    rules = [
        constraints.Link(0, 100),
        constraints.Link(0, 101),
        constraints.Exclusion([200, 201]),
        constraints.MinCycle(4),
    ]
    model = ot.LineageModel(ot.hypotheses(cells), TERMS, rules)
    rushed, best = model.solve(backend, time_limit=0), model.solve()
    assert (rushed.status, rushed.limit) == (Status.FEASIBLE, "time")
    assert rushed.bound <= best.objective <= rushed.objective
    assert 0 < rushed.gap < 1
    assert {(0, 100), (0, 101)} <= pairs(rushed)
    assert not len(rules[3].violations(model.columns, rushed.x > 0))


@pytest.mark.parametrize(
    ("rows", "links"),
    [
        ([], set()),
        ([(3, 0), (3, 9)], set()),
        ([(0, 0), (1, 0), (3, 0)], {(0, 1), (1, 2)}),
        ([(5, 0), (10, 1)], {(0, 1)}),
    ],
)
def test_few_or_no_detections(rows, links):
    solution = ot.LineageModel(ot.hypotheses(points(*rows), max_gap=1), TERMS).solve()
    assert pairs(solution) == links
    assert len(solution.lineage.to_dataframe()) == len(solution.lineage.to_networkx()) == len(rows)


def test_explain_gives_each_terms_share():
    solution = ot.LineageModel(ot.hypotheses(points((0, 0), (1, -1), (1, 2))), TERMS).solve()
    out = solution.explain(0).query("side == 'out'")
    assert out[["kind", "chosen", "total", "Distance", "Division"]].to_numpy().tolist() == [
        ["division", True, 4, 3, 1],
        ["move", False, 1, 1, 0],
        ["move", False, 2, 2, 0],
        ["disappear", False, 6, 0, 0],
    ]


def test_changing_a_model_leaves_it_alone_and_prices_nothing_twice():
    calls = []

    @costs.term("division")
    def counted(h):
        calls.append(len(h))
        return 1

    model = ot.LineageModel(ot.hypotheses(points((0, 0), (1, -1), (1, 2))), [*TERMS, counted])
    assert model.solve().objective == 5
    assert model.with_weights(counted=10).add_costs(costs.Constant(1)).solve().objective == 8
    assert (model.solve().objective, calls) == (5, [1])
    with pytest.raises(AttributeError):
        model.costs = ()


def test_printing_keeps_text_as_text():
    cells = points((0, 0), (1, 1), **{"<b>": [1, 2]})
    model = ot.LineageModel(ot.hypotheses(cells, 5), [2 * costs.Column("<b>")], [constraints.Link(0, 1)])
    assert "2 * Column('<b>')" in repr(model)
    assert "Link(0, 1)" in repr(model)
    assert "Column(&#x27;&lt;b&gt;&#x27;)" in model._repr_html_()


RECIPE = """
format = 1
model = "LineageModel"
costs = [{ type = "Distance", weight = 2.0 }, { type = "Appear", cost = 9 }, { type = "Disappear", cost = 9 }]
constraints = [{ type = "Division", mother = 0, daughters = [1, 2] }]

[hypotheses]
type = "Nearby"
max_distance = 1.5
"""


def test_a_recipe_of_format_1_loads_and_saves(tmp_path):
    cells, path = points((0, 0), (1, -1), (1, 2)), tmp_path / "model.toml"
    path.write_text(RECIPE)
    model = ot.LineageModel.load(path, cells).add_constraints(constraints.Exclusion([[0], [1]]))
    assert model.solve().objective == 6
    model.save(path)
    again = ot.LineageModel.load(path, cells)
    assert (again.costs, again.constraints, again.hypotheses.search) == (
        model.costs,
        model.constraints,
        model.hypotheses.search,
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Distance"', '"os.system"', "unknown cost type 'os.system'"),
        ("cost = 9", "price = 9", "bad settings for Appear"),
        ("cost = 9", 'cost = "dear"', "Appear"),
        ("format = 1", "format = 2", "format 2"),
        ("constraints =", "rules =", "unknown section 'rules'"),
        ("[hypotheses]", "[hypotheses", "cannot load the model"),
    ],
)
def test_a_bad_recipe_says_what_is_wrong(tmp_path, old, new, message):
    (tmp_path / "model.toml").write_text(RECIPE.replace(old, new))
    with pytest.raises(ValueError, match=message):
        ot.LineageModel.load(tmp_path / "model.toml", points((0, 0), (1, -1), (1, 2))).solve()


def test_an_unregistered_term_cannot_be_saved(tmp_path):
    @costs.term("link")
    def mine(h):
        return h.distance

    with pytest.raises(ValueError, match="mine cannot be saved"):
        ot.LineageModel(ot.hypotheses(points((0, 0))), [mine]).save(tmp_path / "model.toml")
    assert not list(tmp_path.iterdir())


def test_the_tracks_table_and_its_other_views():
    table = pd.DataFrame(
        {
            "id": [50, 40, 30, 20, 10],
            "t": [3, 3, 2, 0, 1],
            "y": 0,
            "x": [3, 1, 2, 0, 99],
            "track_id": list("abcde"),
        }
    )
    model = ot.LineageModel(ot.hypotheses(ot.Detections(table), 5, 1), [*TERMS, costs.Reject(7)])
    lineage = model.solve().lineage
    tracks = lineage.to_dataframe()
    assert list(tracks) == [
        "id",
        "t",
        "y",
        "x",
        "track_id",
        "parent_track_id",
        "parent_id",
        "link_probability",
        "division_probability",
        "input_track_id",
    ]
    assert tracks[
        ["id", "track_id", "parent_track_id", "parent_id", "input_track_id"]
    ].to_numpy().tolist() == [
        [20, 1, -1, -1, "d"],
        [10, -1, -1, -1, "e"],
        [30, 1, -1, 20, "c"],
        [50, 2, 1, 30, "a"],
        [40, 3, 1, 30, "b"],
    ]
    assert set(lineage.to_networkx().edges) == {(20, 30), (30, 50), (30, 40)}
    data, graph = lineage.to_napari()
    assert (data.tolist(), graph) == (
        [[1, 0, 0, 0], [1, 2, 0, 2], [2, 3, 0, 3], [3, 3, 0, 1]],
        {2: [1], 3: [1]},
    )
    filled = lineage.to_dataframe(interpolate=True).set_index("id")
    assert filled.loc[filled.interpolated, ["t", "x", "track_id", "parent_id"]].to_numpy().tolist() == [
        [1, 1, 1, 20]
    ]
    assert filled.parent_id[30] == 51


def test_a_warm_start_does_not_change_the_probabilities():
    cells = ot.simulate.dividing_cells(30, 10, speed=5, missed=0.03, seed=1).cells
    terms = [costs.Distance(3), costs.Division(1), costs.Appear(6), costs.Disappear(6), costs.Reject(7)]
    model = ot.LineageModel(ot.hypotheses(cells, neighbours=2), terms)
    h, first = model.columns, model.solve()
    for column in np.flatnonzero(h.is_a("move") & (first.x == 0))[::150]:
        rule = constraints.Link(*cells.ids[[h.source[column, 0], h.target[column, 0]]])
        forced = model.add_constraints(rule)
        for warm in (forced.solve(), forced.with_weights(Distance=1.3).solve()):
            cold = ot.LineageModel(model.hypotheses, warm.model.costs, [rule]).solve()
            assert warm.objective == pytest.approx(cold.objective)
            assert np.allclose(warm.probabilities, cold.probabilities)

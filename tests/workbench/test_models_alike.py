"""The six models are reweighted, explained, compared, swept and exported in one way."""

import highspy
import matplotlib.pyplot as plt
import numpy as np
import pytest

import optitrack as ot
from optitrack.models import constraints, costs
from optitrack.models.tracklets import Gates, Tracklets
from optitrack.solvers import BinaryProgram, UnsupportedError


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_the_terms_add_up_to_the_objective(model):
    solution = model.solve()
    table = solution.explain()
    assert (list(table.index), list(table)) == (model.term_names, ["weight", "value", "share"])
    assert table["value"].sum() == pytest.approx(solution.objective)
    assert table["share"].sum() == pytest.approx(1)


def test_a_term_is_reweighted_added_and_removed_by_name(model):
    name, term = model.term_names[-1], model.terms[-1]
    doubled, twice = model.with_weights({name: 2 * term.weight}), model.add_terms(term)
    assert twice.term_names[-1] == f"{name} 2"
    assert doubled.solve().objective == pytest.approx(twice.solve().objective, rel=1e-3)
    assert twice.without_terms(f"{name} 2").terms == model.terms
    with pytest.raises(ValueError, match="there is no term 'Typo'; the model has"):
        model.without_terms("Typo")
    with pytest.raises(TypeError, match="3 is among the"):
        model.add_terms(3)


def test_every_backend_agrees_and_is_drawn(model):
    table = ot.compare(model)
    solved = table[table["status"] != "unsupported"]
    assert len(solved) >= 2
    assert set(solved["status"]) == ({"optimal"} if model.lower().binary else {"converged"})
    tolerance = 1e-6 if model.lower().binary else 1e-2
    assert solved["objective"].to_numpy() == pytest.approx(model.solve().objective, rel=tolerance)
    times, *convergence = ot.plot(table).axes
    assert {label.get_text() for label in times.get_yticklabels()} == set(table["solver"])
    assert len(convergence) == (not model.lower().binary)


def test_any_model_is_swept_with_a_function(model):
    name = model.term_names[-1]
    table = ot.sweep(model, lambda solution: solution.explain()["weight"][name], {name: [1, 3]})
    assert table["score"].to_dict() == {1: 1, 3: 3}


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_highs_reads_the_mps_file_back(model, scale, tmp_path):
    if BinaryProgram not in model.lower().widenings():
        with pytest.raises(UnsupportedError, match="MPS holds binary programs"):
            model.write_mps(tmp_path / "model.mps")
        assert not list(tmp_path.iterdir())
        return
    model = model.with_terms([scale * term for term in model.terms])
    model.write_mps(tmp_path / "model.mps")
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0)
    highs.readModel(str(tmp_path / "model.mps"))
    highs.run()
    x = np.rint(highs.getSolution().col_value)
    assert highs.getObjectiveValue() == pytest.approx(model.solve().objective)
    assert model.lower().is_feasible(x)
    assert model.lower().objective(x) == pytest.approx(highs.getObjectiveValue())


def test_mps_refuses_rows_that_it_would_lack(lineage_model, tmp_path):
    with pytest.raises(ValueError, match=r"MPS cannot hold MinCycle\(5\)"):
        lineage_model.add_constraints(constraints.MinCycle(5)).write_mps(tmp_path / "model.mps")


def test_sweeps_and_ablations_price_once_and_equal_fresh_models(movie, terms):
    calls = []

    @costs.term("link")
    def counted(h):
        calls.append(len(h))
        return h.distance**2 / 50

    def fresh(parts):
        solution = ot.LineageModel(ot.hypotheses(movie.cells), parts).solve()
        return pytest.approx([solution.objective, ot.evaluate(solution.lineage, movie.truth)["link_errors"]])

    parts = [counted, *terms, costs.Reject(3)]
    model, shown = ot.LineageModel(ot.hypotheses(movie.cells), parts), ["objective", "link_errors"]
    swept = ot.sweep(model, movie.truth.links, {"counted": [0, 1, 9], "Reject": [1, 4]})
    ablated = ot.ablate(model, movie.truth)
    assert len(calls) == 1
    assert swept["link_errors"].nunique() > 1
    for (first, last), row in swept.iterrows():
        assert row[shown].tolist() == fresh([first * counted, *terms, last * costs.Reject(3)])
    for k, (_, row) in enumerate(ablated.iterrows(), -1):
        assert row[shown].tolist() == fresh([term for j, term in enumerate(parts) if j != k])

    assert ot.plot(swept).axes[0].images[0].get_array().ravel().tolist() == swept["link_errors"].tolist()
    line = ot.plot(swept.xs(4, level="Reject"), score="TRA").axes[0].lines[0]
    assert line.get_ydata().tolist() == swept["TRA"][1::2].tolist()
    assert [bar.get_width() for bar in ot.plot(ablated).axes[0].patches] == ablated["link_errors"].tolist()


def test_tracklets_are_scored_on_all_their_detections(movie, terms):
    truth, previous = movie.truth, np.full(len(movie.cells), -1)
    within = (truth.child_counts[truth.source] == 1) & (truth.cells.t[truth.target] % 4 > 0)
    previous[truth.target[within]] = truth.source[within]
    model = ot.TrackletModel(Gates(max_distance=30)(Tracklets(truth.cells, previous)), terms)
    table = ot.ablate(model, truth.links, "Distance")
    assert table["true_links"].tolist() == [len(truth.source)] * 2
    assert table["link_errors"]["nothing"] == ot.evaluate(model.solve().lineage, truth)["link_errors"]


def test_terms_that_differ_only_in_private_state_are_priced_apart(lineage_model):
    class Handmade(costs.Cost):
        def __init__(self, price):
            self.price = price

        def __call__(self, h):
            return self.price

    first = lineage_model.add_costs(Handmade(1.0))
    first.solve()
    shares = first.add_costs(Handmade(2.0)).shares()
    assert np.array_equal(shares["Handmade 2"], 2 * shares["Handmade"])


def test_weights_may_be_numpy_numbers(lineage_model):
    assert repr(np.float32(2) * costs.Distance()) == "2 * Distance()"
    solution = lineage_model.with_weights(Distance=np.int64(3)).solve()
    assert solution.lineage.origin["model"][0] == "3 * Distance(scale=5)"


def test_bad_sweeps_are_refused_before_any_solve(lineage_model):
    with pytest.raises(ValueError, match="no term 'Typo'"):
        ot.sweep(lineage_model, pytest.fail, {"Distance": [1], "Typo": [1]})
    with pytest.raises(ValueError, match="finite"):
        ot.sweep(lineage_model, pytest.fail, {"Distance": [1, np.nan]})
    with pytest.raises(ValueError, match="at least one weight"):
        ot.sweep(lineage_model, pytest.fail, {"Distance": []})
    with pytest.raises(ValueError, match="no term 'Typo'"):
        ot.ablate(lineage_model, pytest.fail, ["Distance", "Typo"])

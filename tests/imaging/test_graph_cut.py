from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from optitrack import metrics, solvers
from optitrack.models.segmentation import Contrast, GraphCutModel, Mixture, Potts, Probability
from optitrack.solvers.forms.cut import MinCut


def random_cut(rng, nodes, edges, scale=1.0):
    first = rng.integers(nodes, size=edges)
    second = (first + rng.integers(1, nodes, size=edges)) % nodes
    cost = rng.normal(size=nodes) * rng.choice([0, 1, 1, 3], nodes)
    return MinCut(scale * cost, first, second, scale * rng.random(edges) * (rng.random(edges) > 0.1), scale)


@pytest.mark.parametrize("backend", ["native", "scipy", "ortools.flow", "networkx", "cvxpy"])
def test_each_backend_matches_brute_force(backend):
    rng = np.random.default_rng(0)
    for edges, scale in product((0, 6, 14), (1e-8, 1, 1e6)):
        form = random_cut(rng, 7, edges, scale)
        least = min(form.objective(np.array(x)) for x in product((0, 1), repeat=7))
        assert solvers.solve(form, backend).objective == pytest.approx(least, rel=1e-7, abs=0)


def test_native_matches_scipy_on_larger_graphs_with_hard_seeds():
    rng = np.random.default_rng(1)
    for _ in range(30):
        form = random_cut(rng, 300, rng.integers(200, 900))
        form.cost[:3] = 1e12
        assert solvers.solve(form).objective == pytest.approx(
            solvers.solve(form, "scipy").objective, abs=1e-5
        )


@pytest.mark.parametrize("shape", [(40, 50), (12, 16, 20)])
def test_the_default_terms_clean_a_noisy_image(shape):
    rng = np.random.default_rng(0)
    truth = ndimage.gaussian_filter(rng.normal(size=shape), 4) > 0
    image = truth + rng.normal(0, 0.35, shape)
    solution = GraphCutModel(image).with_weights(Contrast=3).solve()
    assert metrics.dice(solution.mask, truth) > metrics.dice(image > 0.5, truth) + 0.02
    assert solution.explain()["value"].sum() == pytest.approx(solution.objective)


def test_a_worked_example_with_spacing_and_a_region():
    p = np.array([[0.9, 0.2], [0.2, 0.9]])
    model = GraphCutModel(p, [Probability(p), 0.1 * Potts()], where=[[1, 1], [1, 0]], spacing=(4, 2))
    assert model.solve().mask.tolist() == [[True, False], [False, False]]
    assert model.solve().objective == pytest.approx(-np.log(0.9 * 0.8 * 0.8) + 0.1 + 0.05)


def test_seeds_say_which_side_is_the_object():
    image, seeds = np.repeat([[0.0, 1.0]], 6, axis=1), np.zeros((1, 12), int)
    seeds[0, 0], seeds[0, -1] = 2, 1
    assert np.array_equal(GraphCutModel(image, [Mixture(seeds)]).solve().mask, image == 0)
    assert not GraphCutModel(np.full((5, 5), 255)).solve().mask.any()


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (-Contrast(), "Contrast is negative"),
        (Mixture(np.ones((2, 2))), "shapes differ"),
        (Probability(np.full((3, 3), 2)), "probabilities"),
    ],
)
def test_bad_terms(term, message):
    with pytest.raises(ValueError, match=message):
        GraphCutModel(np.eye(3), [term]).solve()


def test_the_default_terms_see_through_noise():
    truth, noise = np.hypot(*np.ogrid[-30:30, -30:30]) < 12, np.random.default_rng(0).normal(0, 0.3, (60, 60))
    assert np.mean(GraphCutModel(truth + noise).solve().mask != truth) < 0.015
    assert not GraphCutModel(noise).solve().mask.any()

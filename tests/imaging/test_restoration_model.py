from dataclasses import dataclass

import numpy as np
import pytest
from scipy import ndimage, optimize, sparse

from optitrack.models.restoration import (
    DIC,
    Convolution,
    Data,
    Matrix,
    Operator,
    PhaseContrast,
    RestorationModel,
    RestorationTerm,
    Smoothness,
    Sparsity,
)
from optitrack.solvers import UnsupportedError

SHAPE = (9, 12)
OPTICS = [PhaseContrast().scaled(0.4), DIC(30, 0.6)]


def model(seed=0):
    rng = np.random.default_rng(seed)
    cell, trust = ndimage.gaussian_filter(rng.random(SHAPE), 1) > 0.52, rng.random(SHAPE)
    seen = [ndimage.convolve(cell * 1.0, each.kernel()) + rng.normal(0, 0.05, SHAPE) for each in OPTICS]
    data = [Data(seen[0], OPTICS[0], trust), Data(seen[1], OPTICS[1], 1 - trust)]
    return RestorationModel([*data, 0.05 * Smoothness(), 0.01 * Sparsity()])


def by_hand(problem, f):
    """Eq. 3.3, with SciPy's convolution."""
    total = 0.01 * f.sum() + 0.05 * sum(((f - np.roll(f, 1, axis)) ** 2).sum() for axis in (0, 1))
    for term in problem.data:
        predicted = ndimage.convolve(f, term.optics.kernel(), mode="wrap")[: SHAPE[0], : SHAPE[1]]
        total += ((term.trust * (predicted - term.image)) ** 2).sum()
    return total


@pytest.mark.parametrize(
    "kernel", [PhaseContrast().kernel(), DIC(200).kernel(), [[1, -1]], np.arange(6).reshape(2, 3)]
)
def test_a_convolution_agrees_with_its_adjoint_and_its_matrix(kernel):
    operator, x = Convolution(kernel), np.random.default_rng(0).random((13, 16))
    assert operator.adjoint_error(x.shape) < 1e-12
    assert np.allclose(operator.matrix(x.shape) @ x.ravel(), operator.apply(x).ravel())
    assert np.allclose(np.fft.irfft2(np.fft.rfft2(x) * operator.waves(x.shape)), operator.apply(x))


def test_the_kernels_cancel_flat_regions_and_have_the_stated_signs():
    disc = np.hypot(*np.mgrid[-10:11, -10:11]) < 4
    phase, dic = (ndimage.convolve(disc * 1.0, each.kernel()) for each in (PhaseContrast(), DIC(0)))
    assert abs(PhaseContrast().kernel().sum()) < 1e-12
    assert DIC(77).kernel().clip(0).sum() == pytest.approx(1)
    assert phase[10, 10] < 0 < phase[10, 15]
    assert dic[10, 14] < 0 < dic[10, 6]


@pytest.fixture(scope="module")
def optimum():
    """From an active-set solver, on a Hessian that is read off the formula's gradient."""
    problem = model()
    form = problem.lower()
    linear = form.value_and_gradient(np.zeros(form.shape))[1].ravel()
    hessian = np.array(
        [form.value_and_gradient(e.reshape(form.shape))[1].ravel() - linear for e in np.eye(form.size)]
    )
    values, axes = np.linalg.eigh(hessian)
    root = np.sqrt(values.clip(1e-9))
    f = optimize.nnls(root[:, None] * axes.T, -(axes.T @ linear) / root)[0]
    return by_hand(problem, f.reshape(form.shape))


@pytest.mark.parametrize("backend", ["native", "multiplicative", "scipy", "cvxpy"])
def test_each_backend_reaches_the_optimum(backend, optimum):
    solution = model().solve(backend)
    assert solution.status == "converged"
    assert solution.objective == pytest.approx(optimum, rel=1e-3)
    assert solution.objective == pytest.approx(by_hand(model(), solution.x.reshape(model().canvas.shape)))
    assert solution.explain()["value"].sum() == pytest.approx(solution.objective)
    if backend != "cvxpy":
        assert solution.history[-1][1] == pytest.approx(solution.objective, rel=1e-5)


def test_a_time_limit_gives_the_answer_so_far():
    solution = model().solve(time_limit=0)
    assert (solution.status, solution.limit, solution.image.shape) == ("feasible", "time", SHAPE)


class Doubling(Operator):
    def apply(self, x):
        return 2 * x

    adjoint = apply


@dataclass(frozen=True, eq=False)
class Toll(RestorationTerm):
    price: object = 1.0

    def prices(self, canvas):
        return self.price


@pytest.mark.parametrize(
    ("operator", "backend"),
    [(Doubling(), "native"), (Doubling(), "scipy"), (Matrix(2 * sparse.eye(108)), "multiplicative")],
)
def test_a_users_operator_and_term(operator, backend):
    image = np.random.default_rng(0).normal(size=SHAPE)
    solution = RestorationModel([Data(image, operator), 0.8 * Toll()]).solve(backend, gap=1e-8)
    assert np.allclose(solution.image, (image / 2 - 0.1).clip(0), atol=2e-3)


def test_reweighting_spares_what_was_found():
    first = RestorationModel([Data([[1.0, 0.1]], [[1]]), 0.5 * Sparsity(0.25)]).solve(gap=1e-8)
    assert first.reweighted().solve(gap=1e-8).image[0] == pytest.approx([1 - 0.25 * 0.25, 0], abs=1e-3)


def test_bad_terms_are_named():
    class Wrong(Doubling):
        def adjoint(self, y):
            return y

    image = np.ones(SHAPE)
    for term, message in [
        (Data(image, Wrong()), "Data.Wrong.*adjoint"),
        (Toll(np.nan), "Toll gave NaN"),
        (Toll(np.ones(3)), "Toll gave shape"),
        (-Smoothness(), "Smoothness has a negative weight"),
        (Data(np.ones((3, 3)), DIC()), "shapes differ"),
    ]:
        with pytest.raises(ValueError, match=message):
            model().add_terms(term).solve()
    with pytest.raises(UnsupportedError, match="no matrix"):
        RestorationModel([Data(image, Doubling())]).solve("multiplicative")

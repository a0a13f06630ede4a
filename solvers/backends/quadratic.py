"""The nonnegative QP: natively, by the multiplicative update, by L-BFGS-B and in cvxpy."""

import math
import time
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.quadratic import NonnegativeQP, Square
from optitrack.solvers.operators import Convolution
from optitrack.solvers.result import Answer, Options, SolveError, Status

Iterates = Iterator[tuple[np.ndarray, float]]
#: The relative distance from the optimum to aim for, unless the ``gap`` option says otherwise.
TOLERANCE = 3e-4
MOST_ITERATES = 100_000


class _Watch:
    """Keeps the best iterate and the history, and says when to stop.

    A method has converged when the last third of its iterates gained less than the tolerance. Where the
    error falls as 1/k² or faster, less than that is still to be gained.
    """

    def __init__(self, options: Options) -> None:
        self.options, self.began = options, time.perf_counter()
        self.history: list[tuple[float, float]] = []
        self.best, self.least = np.zeros(0), math.inf
        self.limit: str | None = None

    def done(self, x: np.ndarray, value: float) -> bool:
        if not math.isfinite(value):
            raise SolveError("the objective is not finite: an operator returned NaN, or it has no minimum")
        if value < self.least:
            self.best, self.least = x, value
        self.history.append((time.perf_counter() - self.began, self.least))
        count = len(self.history)
        if count > 1:
            earlier = self.history[2 * count // 3 - 1][1]
            if max(earlier, value) - self.least <= (self.options.gap or TOLERANCE) * abs(self.least) + 1e-14:
                return True
        if self.history[-1][0] >= self.options.seconds:
            self.limit = "time"
        elif count >= MOST_ITERATES:
            self.limit = "iterations"
        return self.limit is not None

    def follow(self, iterates: Iterable[tuple[np.ndarray, float]]) -> Answer:
        any(self.done(*iterate) for iterate in iterates)
        return self.answer()

    def answer(self) -> Answer:
        status, x = Status.FEASIBLE if self.limit else Status.CONVERGED, self.best.ravel()
        return Answer(status, x, limit=self.limit, state=x, history=tuple(self.history))


def _start(form: NonnegativeQP, options: Options, fill: float = 0.0) -> np.ndarray:
    return np.full(form.shape, fill) if options.start is None else options.start.reshape(form.shape) * 1.0


class NativeQP(Backend[NonnegativeQP]):
    """ADMM in Fourier space where every operator is a convolution, and otherwise restarted FISTA."""

    name = "native"
    form = NonnegativeQP
    honours = ("time_limit", "gap")
    rank = 0

    def load(self) -> None:
        from optitrack.solvers import admm

        if not admm._reflect_copy.signatures:
            ones = np.ones((2, 2))
            next(admm.iterate(NonnegativeQP([Square(Convolution([[1]]), ones)], ones), None))

    def solve(self, form: NonnegativeQP, options: Options) -> Answer:
        from optitrack.solvers import admm

        if all(isinstance(square.operator, Convolution) for square in form.squares):
            return _Watch(options).follow(admm.iterate(form, options.start))
        return _Watch(options).follow(_fista(form, _start(form, options)))


def _fista(form: NonnegativeQP, x: np.ndarray) -> Iterates:
    """Beck and Teboulle's method, with O'Donoghue and Candès's restart and a step from power iteration."""
    probe, steepness = np.random.default_rng(0).normal(size=form.shape), 1.0
    for _ in range(20):
        probe = np.sum([s.operator.adjoint(2 * s.weight * s.operator.apply(probe)) for s in form.squares], 0)
        steepness = float(np.linalg.norm(probe)) or 1.0
        probe = probe / steepness
    ahead, run = x, 0
    while True:
        for _ in range(20):
            new = np.maximum(ahead - form.value_and_gradient(ahead)[1] / (1.1 * steepness), 0)
            run = 0 if np.vdot(ahead - new, new - x) > 0 else run + 1
            ahead, x = new + run / (run + 3) * (new - x), new
        yield x, form.objective(x)


class Multiplicative(Backend[NonnegativeQP]):
    """Algorithm 1 of Li (2016): x ← x (−β + √(β² + 4 (Q⁺x)(Q⁻x))) / (2 Q⁺x), for xᵀQx + 2βᵀx.

    Q is never formed. It is split into nonnegative parts by the signs of each operator's entries.
    """

    name = "multiplicative"
    form = NonnegativeQP
    honours = ("time_limit", "gap")
    rank = 80

    def solve(self, form: NonnegativeQP, options: Options) -> Answer:
        return _Watch(options).follow(self._iterate(form, _start(form, options, 1.0)))

    def _iterate(self, form: NonnegativeQP, x: np.ndarray) -> Iterates:
        beta = form.value_and_gradient(np.zeros(form.shape))[1] / 2
        sizes = [(square.weight, square.operator.absolute(form.shape)) for square in form.squares]
        while True:
            for _ in range(10):
                x = np.maximum(x, 1e-9)  # A zero would stay zero for ever.
                # Q⁺ − Q⁻ = Σ AᵀWA, and Q⁺ + Q⁻ = Σ |A|ᵀW|A|.
                signed = form.value_and_gradient(x)[1] / 2 - beta
                total = sum(size.adjoint(weight * size.apply(x)) for weight, size in sizes)
                plus, minus = np.maximum((total + signed) / 2, 1e-30), np.maximum((total - signed) / 2, 0)
                x = x * (np.sqrt(beta**2 + 4 * plus * minus) - beta) / (2 * plus)
            yield x, form.objective(x)


class ScipyQP(Backend[NonnegativeQP]):
    """L-BFGS-B."""

    name = "scipy"
    form = NonnegativeQP
    honours = ("time_limit", "gap")
    libraries = ("scipy.optimize",)
    rank = 30

    def solve(self, form: NonnegativeQP, options: Options) -> Answer:
        from scipy.optimize import Bounds, minimize

        watch = _Watch(options)

        def evaluate(x: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = form.value_and_gradient(x.reshape(form.shape))
            return value, gradient.ravel()

        def look(intermediate_result: Any) -> None:
            if watch.done(intermediate_result.x.copy(), intermediate_result.fun):
                raise StopIteration

        settings = {"maxiter": MOST_ITERATES, "maxfun": 10 * MOST_ITERATES, "ftol": 0, "gtol": 0, "maxcor": 5}
        start, bounds = _start(form, options).ravel().astype(float), Bounds(0, np.inf)
        found = minimize(evaluate, start, jac=True, bounds=bounds, callback=look, options=settings)
        if not watch.history:
            watch.done(found.x, found.fun)
        return watch.answer()


class CvxpyQP(Backend[NonnegativeQP]):
    """cvxpy on explicit matrices, with its own choice of solver or one named as in "cvxpy:CLARABEL"."""

    name = "cvxpy"
    form = NonnegativeQP
    libraries = ("cvxpy",)
    interruptible = False
    rank = 60
    #: Its matrices and their factors take some 100 kB for each variable.
    most_variables = 80_000

    def solve(self, form: NonnegativeQP, options: Options) -> Answer:
        import cvxpy as cp

        if form.size > self.most_variables:
            raise SolveError(
                f"cvxpy takes up to {self.most_variables:,} variables, not {form.size:,}; use native"
            )
        x = cp.Variable(form.size, nonneg=True)
        objective = form.linear.ravel() @ x
        for square in form.squares:
            root, target = (
                np.broadcast_to(v, form.shape).ravel() for v in (square.weight**0.5, square.target)
            )
            if len(rows := np.flatnonzero(root)):
                residual = square.operator.matrix(form.shape)[rows] @ x - target[rows]
                objective += cp.sum_squares(cp.multiply(root[rows], residual))
        problem = cp.Problem(cp.Minimize(objective))
        try:
            with warnings.catch_warnings(
                action="ignore"
            ):  # It warns of an inaccurate answer, which we report.
                problem.solve(self.engine and self.engine.upper())
        except cp.SolverError as error:
            raise SolveError(f"cvxpy failed: {error}") from error
        if x.value is None:
            raise SolveError(f"cvxpy found the problem {problem.status}")
        return Answer(
            Status.CONVERGED if problem.status == cp.OPTIMAL else Status.FEASIBLE, np.maximum(x.value, 0)
        )

"""The contract of a backend, as tests on small problems whose answers are known."""

import copy
import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from optitrack.solvers.backend import Backend, backends, find
from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.antichain import Antichain
from optitrack.solvers.forms.assignment import Assignment
from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.forms.cut import MinCut
from optitrack.solvers.forms.flow import MinCostFlow
from optitrack.solvers.forms.form import Form
from optitrack.solvers.forms.quadratic import NonnegativeQP, Square
from optitrack.solvers.forms.smooth import SmoothProblem
from optitrack.solvers.operators import Convolution
from optitrack.solvers.result import Options, Result, Status

#: What is special about a problem, the problem, and its least objective, which is infinite if it has none.
Case = tuple[str, Form, float]
SIZE = 9


def check_backend(backend: str | type[Backend[Any]]) -> None:
    """Run the contract tests on a backend, and raise an `AssertionError` that names the first that fails.

    On problems with tiny, tied, zero and negative costs, a fractional relaxation or no solution, its answers
    must be feasible and its claims true: "optimal", "converged", "infeasible" and the bound. It must leave
    the problem unchanged, run in another process and, if it says so, keep a time limit. A heuristic passes
    by saying "feasible".

    Parameters
    ----------
    backend
        A class; a name, which is checked on each form that it has; or an engine such as "cvxpy:GUROBI",
        which is checked on binary programs.

    Examples
    --------
    >>> check_backend("tree")
    """
    name = backend if isinstance(backend, str) else backend.name
    classes = [each for each in backends() if each is backend or each.name == str(backend).partition(":")[0]]
    if not classes:
        raise ValueError(f"there is no backend {backend!r}; optitrack solvers lists them")
    if ":" in name:
        classes = [each for each in classes if each.form is BinaryProgram] or classes
    for each in classes:
        cases = _cases(each.form)
        for case in cases:
            _check(name, case, Options())
        _check(name, (f"{cases[0][0]}, in another process", *cases[0][1:]), Options(isolate=True))
        if each.form is BinaryProgram and "time_limit" in find(name, each.form).honours:
            _check_time_limit(name)


def _check(name: str, case: Case, options: Options) -> None:
    what, form, best = case
    try:
        result = solve(copy.deepcopy(form), name, options)
    except Exception as error:
        fault = f"failed with {type(error).__name__}: {error}"
        raise AssertionError(f"on a {form.title} with {what}, {name} {fault}") from error
    if fault := _fault(result, form, best):
        raise AssertionError(f"on a {form.title} with {what}, {name} {fault}")


def _fault(result: Result, form: Form, best: float) -> str:
    if result.vector is None:
        right = best == math.inf and result.status is Status.INFEASIBLE
        return "" if right else f'said "{result.status}", and the optimum is {best:.8g}'
    if not form.is_feasible(result.x) or not math.isclose(form.objective(result.x), result.objective):
        return "changed the problem's arrays"
    slack = abs(best) * (1e-6 if form.binary else 1e-2)
    if result.status is not Status.FEASIBLE and result.objective > best + slack:
        return f'said "{result.status}" at {result.objective:.8g}, and the optimum is {best:.8g}'
    if result.bound > best + slack:
        return f"gave the bound {result.bound:.8g}, which is above the optimum of {best:.8g}"
    return ""


def _check_time_limit(name: str) -> None:
    """A random exact cover, which no solver proves in 0.05 s. Trial licences allow 1,000 variables."""
    random = np.random.default_rng(0)
    rows = Rows.of(np.hstack([np.eye(150), random.random((150, 840)) < 1 / 40]), 1, 1)
    program = BinaryProgram(np.append(np.full(150, 30.0), random.uniform(4, 5, 840)), rows)
    result = solve(program, name, Options(time_limit=0.05, isolate=True))
    if result.limit != "time":
        raise AssertionError(f'{name} said "{result.status}" after a time-out, and not limit="time"')
    if result.solve_seconds > 5:
        raise AssertionError(f"{name} says that it honours time_limit, and had to be stopped")


@cache
def _cases(form: type[Form]) -> list[Case]:
    random = np.random.default_rng(0)
    if form in CONTINUOUS:
        return [CONTINUOUS[form](random) for _ in range(3)]
    if form not in DISCRETE:
        raise ValueError(f"there are no contract tests for the form {form.__name__}")
    costs = {
        "plain costs": lambda: random.uniform(0, 1, SIZE),
        "tied costs": lambda: random.integers(-1, 2, SIZE).astype(float),
        "zero costs": lambda: np.zeros(SIZE),
        "negative costs": lambda: random.normal(-1, 3, SIZE),
        "tiny costs": lambda: random.normal(0, 1e-8, SIZE),
        "costs of mixed sizes": lambda: random.normal(0, 1, SIZE) * random.choice([0.01, 1, 1e3], SIZE),
    }
    every = np.array(list(product((0.0, 1.0), repeat=SIZE)))
    return [
        (what, each, min(map(each.objective, filter(each.is_feasible, every)), default=math.inf))
        for what, draw in costs.items()
        for each in DISCRETE[form](draw(), random)
    ]


def _programs(cost: np.ndarray, random: np.random.Generator) -> Iterator[Form]:
    # Each port of a triangle is covered alone or in a pair. Half of each pair covers them all.
    pairs = np.ones((3, 3)) - np.eye(3)
    cover = Rows.of(np.hstack([np.eye(3), pairs, np.zeros((3, 3))]), 1, 1)
    yield BinaryProgram(np.abs(cost) * np.repeat([9, 1, -1], 3), cover)
    yield BinaryProgram(cost, Rows.stack([cover, Rows.of(random.integers(-4, 5, (2, SIZE)) / 2, -1, 2.5)]))
    yield BinaryProgram(cost, Rows.stack([cover, Rows.sums([np.arange(3)], SIZE, upper=0)]))


def _flows(cost: np.ndarray, random: np.random.Generator) -> Iterator[Form]:
    tail, head = np.indices((3, 3)).reshape(2, -1)
    yield MinCostFlow(cost, tail, head + 3, np.repeat([1, -1], 3))
    yield MinCostFlow(cost, tail, head + 3, np.array([4, 0, 0, -2, -1, -1]))


def _assignments(cost: np.ndarray, random: np.random.Generator) -> Iterator[Form]:
    yield Assignment(cost, *np.indices((3, 3)).reshape(2, -1))
    yield Assignment(cost, np.array([0, 0, 1, 1, 2, 0, 2, -1, -1]), np.array([0, 1, 0, 1, 1, -1, -1, 0, 1]))


def _forests(cost: np.ndarray, random: np.random.Generator) -> Iterator[Form]:
    yield Antichain(cost, np.array([2, 2, 6, 5, 5, 6, -1, 8, -1]))


def _cuts(cost: np.ndarray, random: np.random.Generator) -> Iterator[Form]:
    first = np.arange(SIZE)
    yield MinCut(cost, first, (first + 2) % SIZE, np.abs(random.permutation(cost)) / 2)


def _quadratic(random: np.random.Generator) -> Case:
    from scipy.optimize import nnls

    shape, kernels = (6, 6), [random.normal(size=(3, 3)), np.full((1, 1), 0.5)]
    squares = [Square(Convolution(kernel), 1.0, random.normal(size=shape)) for kernel in kernels]
    matrix = np.vstack([each.operator.matrix(shape).toarray() for each in squares])
    best = nnls(matrix, np.concatenate([np.ravel(each.target) for each in squares]))[1] ** 2
    return "a random kernel", NonnegativeQP(squares, np.zeros(shape)), best


def _smooth(random: np.random.Generator) -> Case:
    basis, centre = np.eye(4) + random.normal(0, 0.3, (4, 4)), random.normal(size=4)

    def function(x: np.ndarray) -> tuple[float, np.ndarray]:
        return np.cosh(basis @ (x - centre)).sum(), np.sinh(basis @ (x - centre)) @ basis

    return "one minimum", SmoothProblem(function, np.zeros(4)), 4.0


DISCRETE: dict[type[Form], Callable[[np.ndarray, np.random.Generator], Iterator[Form]]] = {
    BinaryProgram: _programs,
    MinCostFlow: _flows,
    Assignment: _assignments,
    Antichain: _forests,
    MinCut: _cuts,
}
CONTINUOUS: dict[type[Form], Callable[[np.random.Generator], Case]] = {
    NonnegativeQP: _quadratic,
    SmoothProblem: _smooth,
}

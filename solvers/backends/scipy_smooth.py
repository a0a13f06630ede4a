"""SciPy's quasi-Newton and trust-region minimisers."""

import time
from typing import Any

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.smooth import SmoothProblem
from optitrack.solvers.result import Answer, Options, SolveError, Status

MOST_ITERATIONS = 1000
TOLERANCE = 1e-3


class ScipyLbfgs(Backend[SmoothProblem]):
    """L-BFGS-B."""

    name = "scipy"
    form = SmoothProblem
    honours = ("time_limit",)
    libraries = ("scipy.optimize",)
    rank = 10

    def settings(self) -> dict[str, Any]:
        options = {"maxiter": MOST_ITERATIONS, "gtol": TOLERANCE, "ftol": 1e-10, "maxcor": 60}
        return {"method": "L-BFGS-B", "options": options}

    def solve(self, form: SmoothProblem, options: Options) -> Answer:
        from scipy.optimize import minimize

        began, history = time.perf_counter(), []

        def record(intermediate_result: Any) -> None:
            history.append((time.perf_counter() - began, float(intermediate_result.fun)))
            if history[-1][0] >= options.seconds:
                raise StopIteration

        found = minimize(form.function, form.start, jac=True, callback=record, **self.settings())
        if not (np.isfinite(found.fun) and np.isfinite(found.jac).all()):
            raise SolveError(f"{self.name} met an objective or gradient that is not finite")
        if found.success or np.abs(found.jac).max() <= 100 * TOLERANCE:  # Rounding can stall the last steps.
            return Answer(Status.CONVERGED, found.x, history=tuple(history))
        if found.status not in (1, 99):
            raise SolveError(f"{self.name} stalled, as it does if a gradient is wrong: {found.message}")
        limit = "iterations" if found.status == 1 else "time"
        return Answer(Status.FEASIBLE, found.x, limit=limit, history=tuple(history))


class ScipyTrust(ScipyLbfgs):
    """Newton-CG in a trust region, with Hessian products from differences of the gradient."""

    name = "scipy.trust"
    rank = 20

    def settings(self) -> dict[str, Any]:
        options = {"maxiter": MOST_ITERATIONS, "gtol": TOLERANCE}
        return {"method": "trust-ncg", "hess": "2-point", "options": options}

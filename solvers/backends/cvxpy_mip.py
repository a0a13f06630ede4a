"""cvxpy, on HiGHS or on any solver that it knows, as in "cvxpy:GUROBI"."""

import warnings

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.result import Answer, Options, SolveError, Status

#: How each solver spells the time limit and the relative gap.
SPELLINGS = {
    "HIGHS": ("time_limit", "mip_rel_gap"),
    "GUROBI": ("TimeLimit", "MIPGap"),
    "COPT": ("TimeLimit", "RelGap"),
    "XPRESS": ("timelimit", "miprelstop"),
}


class CvxpyMip(Backend[BinaryProgram]):
    name = "cvxpy"
    form = BinaryProgram
    honours = ("time_limit", "gap")
    libraries = ("cvxpy", "highspy")
    interruptible = False
    rank = 60

    def solve(self, form: BinaryProgram, options: Options) -> Answer:
        import cvxpy as cp

        x, rows, engine = cp.Variable(form.size, boolean=True), form.rows, (self.engine or "HIGHS").upper()
        equal = rows.lower == rows.upper
        above, below = (np.isfinite(bound) & ~equal for bound in (rows.lower, rows.upper))
        constraints = [
            rows.matrix[equal] @ x == rows.lower[equal],
            rows.matrix[above] @ x >= rows.lower[above],
            rows.matrix[below] @ x <= rows.upper[below],
        ]
        problem = cp.Problem(
            cp.Minimize(form.cost * form.scale @ x), [each for each in constraints if each.size]
        )
        limits = min(float(options.seconds), 1e9), float(options.gap or 0)
        try:
            with warnings.catch_warnings(action="ignore"):  # It warns of a time-out, which we report.
                problem.solve(engine, **dict(zip(SPELLINGS.get(engine, ()), limits, strict=False)))
        except cp.SolverError as error:
            raise SolveError(f"cvxpy failed: {error}") from error
        if "infeasible" in problem.status:
            return Answer(Status.INFEASIBLE)
        bound = getattr(problem.solver_stats.extra_stats, "mip_dual_bound", -np.inf) / form.scale
        return Answer.of(x.value, bound, proved=problem.status == cp.OPTIMAL)

"""cvxpy, on HiGHS or on any solver that it knows, as in "cvxpy:GUROBI"."""

import warnings
from typing import Any

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.result import Answer, Options, SolveError, Status

#: How each engine spells the time limit and the relative gap, and the keyword that holds them, if any.
SPELLINGS = {
    "HIGHS": ("time_limit", "mip_rel_gap", None),
    "GUROBI": ("TimeLimit", "MIPGap", None),
    "COPT": ("TimeLimit", "RelGap", None),
    "XPRESS": ("timelimit", "miprelstop", None),
    "CPLEX": ("timelimit", "mip.tolerances.mipgap", "cplex_params"),
    "MOSEK": ("MSK_DPAR_OPTIMIZER_MAX_TIME", "MSK_DPAR_MIO_TOL_REL_GAP", "mosek_params"),
    "SCIP": ("limits/time", "limits/gap", "scip_params"),
    "SCIPY": ("time_limit", "mip_rel_gap", "scipy_options"),
}


class CvxpyMip(Backend[BinaryProgram]):
    name = "cvxpy"
    form = BinaryProgram
    honours = ("time_limit", "gap")
    libraries = ("cvxpy", "highspy")
    interruptible = False
    rank = 60

    @classmethod
    def engines(cls) -> list[str]:
        from cvxpy.reductions.solvers.defines import INSTALLED_MI_SOLVERS

        return sorted(INSTALLED_MI_SOLVERS)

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
        settings: dict[str, Any] = {}
        if engine in SPELLINGS:
            seconds, gap, holder = SPELLINGS[engine]
            settings = {seconds: min(float(options.seconds), 1e9), gap: float(options.gap or 0)}
            settings = {holder: settings} if holder else settings
        try:
            with warnings.catch_warnings(action="ignore"):  # It warns of a time-out, which we report.
                problem.solve(engine, **settings)
        except cp.SolverError as error:
            raise SolveError(f"cvxpy failed: {error}") from error
        if "infeasible" in problem.status:
            return Answer(Status.INFEASIBLE)
        bound = getattr(problem.solver_stats.extra_stats, "mip_dual_bound", -np.inf) / form.scale
        found = None if x.value is None else np.asarray(x.value)
        return Answer.of(found, bound, proved=problem.status == cp.OPTIMAL)

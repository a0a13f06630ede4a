"""PuLP 3 or 4, on HiGHS or on any solver that it knows, as in "pulp:GUROBI"."""

import math
from itertools import pairwise

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.result import Answer, Options, SolveError, Status


class PulpMip(Backend[BinaryProgram]):
    name = "pulp"
    form = BinaryProgram
    honours = ("time_limit", "gap")
    libraries = ("pulp",)
    interruptible = False
    rank = 70

    @classmethod
    def engines(cls) -> list[str]:
        import pulp

        return sorted(pulp.listSolvers(onlyAvailable=True))

    def solve(self, form: BinaryProgram, options: Options) -> Answer:
        import pulp

        known = {name.upper(): name for name in pulp.listSolvers()}
        if (engine := known.get((self.engine or "HiGHS").upper())) is None:
            raise SolveError(f"PuLP has no engine {self.engine}; it finds {', '.join(self.engines())}")
        problem, rows = pulp.LpProblem("optitrack", pulp.LpMinimize), form.rows
        x = [problem.add_variable(f"x{k:09}", cat="Binary") for k in range(form.size)]

        def weighted(columns: np.ndarray, weights: np.ndarray) -> "pulp.LpAffineExpression":
            return pulp.lpSum(
                weight * x[k] for k, weight in zip(columns.tolist(), weights.tolist(), strict=True)
            )

        problem += weighted(np.arange(form.size), form.cost * form.scale)
        spans = pairwise(rows.matrix.indptr)
        for (start, stop), lower, upper in zip(spans, rows.lower.tolist(), rows.upper.tolist(), strict=True):
            total = weighted(rows.matrix.indices[start:stop], rows.matrix.data[start:stop])
            if lower == upper:
                problem += total == lower
                continue
            if lower > -math.inf:
                problem += total >= lower
            if upper < math.inf:
                problem += total <= upper
        try:
            limits = {"timeLimit": options.time_limit, "gapRel": options.gap or 0.0}
            report = problem.solve(pulp.getSolver(engine, msg=False, **limits))
        except pulp.PulpSolverError as error:
            raise SolveError(f"PuLP failed: {error}") from error
        values = np.array([each.varValue or 0.0 for each in x])
        if isinstance(report, int):  # PuLP 3 says Optimal after a time-out; only sol_status tells.
            infeasible, solved, proved = report == -1, problem.sol_status > 0, problem.sol_status == 1
        else:
            infeasible, solved, proved = (
                report.status in (-1, -3),
                report.has_solution,
                report.status in (1, -7),
            )
        if infeasible:
            return Answer(Status.INFEASIBLE)
        bound = problem.solverModel.getInfo().mip_dual_bound / form.scale if engine == "HiGHS" else -math.inf
        return Answer.of(values if solved else None, bound, proved=proved)

"""SciPy's `milp`, which wraps its own copy of HiGHS."""

import math

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.result import Answer, Options, SolveError, Status


class ScipyMilp(Backend[BinaryProgram]):
    name = "scipy"
    form = BinaryProgram
    honours = ("time_limit", "gap")
    libraries = ("scipy.optimize",)
    interruptible = False
    rank = 30

    def solve(self, form: BinaryProgram, options: Options) -> Answer:
        from scipy.optimize import milp

        rows = form.rows
        found = milp(
            form.cost * form.scale,
            integrality=1,
            bounds=(0, 1),
            constraints=(rows.matrix, rows.lower, rows.upper),
            options={"mip_rel_gap": options.gap or 0, "time_limit": options.seconds},
        )
        if found.status == 2:
            return Answer(Status.INFEASIBLE)
        if found.status not in (0, 1):
            raise SolveError(f"SciPy's milp failed: {found.message}")
        bound = -math.inf if found.mip_dual_bound is None else found.mip_dual_bound / form.scale
        return Answer.of(found.x, bound, proved=found.status == 0)

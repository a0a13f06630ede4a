"""OR-Tools' CP-SAT and SCIP."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.result import Answer, Options, SolveError, Status


class _ModelBuilder(Backend[BinaryProgram]):
    """A solver behind OR-Tools' model builder, which takes a program as arrays."""

    form = BinaryProgram
    libraries = ("ortools.linear_solver.python.model_builder_helper",)
    interruptible = False
    solver: ClassVar[str]

    def parameters(self, options: Options) -> str:
        raise NotImplementedError

    def solve(self, form: BinaryProgram, options: Options) -> Answer:
        from ortools.linear_solver.python import model_builder_helper as builder

        model: Any = builder.ModelBuilderHelper()
        rows = form.rows
        bounds = np.zeros(form.size), np.ones(form.size)
        matrix = sparse.csr_matrix(rows.matrix)
        model.fill_model_from_sparse_data(*bounds, form.cost * form.scale, rows.lower, rows.upper, matrix)
        for variable in range(form.size):
            model.set_var_integrality(variable, True)
        solver: Any = builder.ModelSolverHelper(self.solver)
        solver.set_solver_specific_parameters(self.parameters(options))
        if options.time_limit is not None:
            solver.set_time_limit_in_seconds(max(options.time_limit, 1e-3))  # Zero would mean no limit.
        solver.solve(model)
        ended = solver.status().name
        if ended == "INFEASIBLE":
            return Answer(Status.INFEASIBLE)
        if solver.has_solution():
            bound = solver.best_objective_bound() / form.scale
            return Answer.of(solver.variable_values(), bound, proved=ended == "OPTIMAL")
        if ended in ("NOT_SOLVED", "UNKNOWN_STATUS") and options.seconds < math.inf:
            return Answer.of(None, proved=False)
        raise SolveError(f"{self.name} stopped with the status {ended}: {solver.status_string()}")


class CpSat(_ModelBuilder):
    name = "ortools.cp_sat"
    solver = "sat"
    honours = ("time_limit", "gap", "threads", "seed")
    rank = 50

    def parameters(self, options: Options) -> str:
        # Covering rows are Boolean to CP-SAT, and only level 2 puts those in the LP that gives the bound.
        return (
            f"num_workers:{options.threads or 1} random_seed:{options.seed or 0} "
            f"relative_gap_limit:{options.gap or 0} absolute_gap_limit:1e-9 mip_wanted_precision:1e-9 "
            "linearization_level:2 add_lp_constraints_lazily:false root_lp_iterations:1000000 "
            "cp_model_probing_level:0 symmetry_level:0 catch_sigint_signal:false"
        )


class Scip(_ModelBuilder):
    name = "ortools.scip"
    solver = "scip"
    honours = ("time_limit", "gap", "seed")
    rank = 40

    def parameters(self, options: Options) -> str:
        return f"limits/gap = {options.gap or 0}\nrandomization/randomseedshift = {options.seed or 0}"

"""HiGHS's branch and cut, through highspy."""

import threading
from typing import Any

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.result import Answer, Options, SolveError, Status


class Highs(Backend[BinaryProgram]):
    name = "highs"
    form = BinaryProgram
    honours = ("time_limit", "gap", "threads", "seed")
    libraries = ("highspy",)
    interruptible = False
    rank = 20

    def solve(self, form: BinaryProgram, options: Options) -> Answer:
        highs = pose(form, options)
        highs.resetGlobalScheduler(True)  # Or the first solve of the process fixes the thread count.
        highs.run()
        return answer(highs, form)


def pose(program: BinaryProgram, options: Options, *, integral: bool = True, **settings: Any) -> Any:
    """A silent HiGHS instance that holds the program, or its linear relaxation."""
    import highspy

    highs: Any = highspy.Highs()
    settings = {
        "output_flag": False,
        "mip_rel_gap": float(options.gap or 0),  # Its own default stops 1e-4 short of the optimum.
        "time_limit": float(options.seconds),
        "threads": options.threads,
        "random_seed": options.seed,
    } | settings
    for setting, value in settings.items():
        if value is not None:
            highs.setOptionValue(setting, value)
    rows, size = program.rows, program.size
    highs.passModel(
        *(size, len(rows), rows.matrix.nnz, highspy.MatrixFormat.kRowwise, highspy.ObjSense.kMinimize, 0.0),
        *(program.cost * program.scale, np.zeros(size), np.ones(size), rows.lower, rows.upper),
        *(rows.matrix.indptr, rows.matrix.indices, rows.matrix.data, np.full(size, integral, np.int32)),
    )
    return highs


def answer(highs: Any, program: BinaryProgram) -> Answer:
    """What a finished HiGHS instance found."""
    from highspy import HighsModelStatus as Ended

    ended, info = highs.getModelStatus(), highs.getInfo()
    if ended in (Ended.kInfeasible, Ended.kUnboundedOrInfeasible):
        return Answer(Status.INFEASIBLE)
    if ended not in (Ended.kOptimal, Ended.kTimeLimit, Ended.kSolutionLimit):
        raise SolveError(f"HiGHS stopped with the status {highs.modelStatusToString(ended)!r}")
    x = np.array(highs.getSolution().col_value) if info.primal_solution_status == 2 else None
    return Answer.of(x, info.mip_dual_bound / program.scale, proved=ended == Ended.kOptimal)


def solve_here(program: BinaryProgram, options: Options, **settings: Any) -> Answer:
    """Solve on a thread of this process, so that Ctrl-C is heard at once. HiGHS stops when it next looks."""
    highs = pose(program, options, **settings)
    highs.HandleUserInterrupt = True
    thread = threading.Thread(target=highs.run)
    thread.start()
    try:
        thread.join()
    except KeyboardInterrupt:
        highs.cancelSolve()
        raise
    return answer(highs, program)

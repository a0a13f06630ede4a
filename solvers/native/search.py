"""The native solver's phases, run in order under a time limit."""

import time
from dataclasses import replace

import numpy as np

from optitrack.solvers.backends import highs
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.native.branching import fractional, make_whole
from optitrack.solvers.native.pricing import Priced, extended, priced
from optitrack.solvers.native.relaxation import relax
from optitrack.solvers.native.repair import repair
from optitrack.solvers.native.simplex import INFEASIBLE, SOLVED, UNFINISHED
from optitrack.solvers.native.system import TOLERANCE
from optitrack.solvers.result import Answer, Options, Status, relative_gap


def search(program: BinaryProgram, options: Options) -> Answer:
    """The optimum or, under a limit, a valid answer with a proved bound."""
    deadline = time.perf_counter() + options.seconds
    if (program.rows.lower > program.rows.upper).any():
        return Answer(Status.INFEASIBLE)
    if p := extended(options.start, program):
        answer = _finish(p, options, deadline)
        x, left_out = answer.vector, program.rows.parts[1:]
        if x is None or not any(rows.violated(x[: program.size]).any() for rows in left_out):
            return answer
    p = priced(program, options.start, options.threads)
    return Answer(Status.INFEASIBLE) if (p.system.high < -TOLERANCE).any() else _finish(p, options, deadline)


def _finish(p: Priced, options: Options, deadline: float) -> Answer:
    def in_time() -> bool:
        return time.perf_counter() < deadline

    def exact(part: BinaryProgram, gap: float | None = None) -> Answer:
        return highs.solve_here(part, Options(max(deadline - time.perf_counter(), 0), gap))

    program, s, status = p.program, p.system, relax(p, in_time, options.threads)
    if status == INFEASIBLE:
        return Answer(Status.INFEASIBLE)
    if status == SOLVED and not len(fractional(s, program.size)):
        return Answer(Status.OPTIMAL, s.x, np.inf, state=p)  # The objective is its own bound.
    bound, stuck = p.bound(), status == UNFINISHED
    if (
        options.gap
        and (x := repair(program, s)) is not None
        and relative_gap(program.objective(x), bound) <= options.gap
    ):
        return Answer(Status.OPTIMAL, x, bound, state=p)
    if status == SOLVED:
        s = p.copy().system
        status, gain = make_whole(s, program.size, p.margin, exact, in_time)
        bound += gain / p.scale
        if status == INFEASIBLE:
            return Answer(Status.INFEASIBLE)
        if status == SOLVED:
            return Answer(Status.OPTIMAL, s.x, bound, state=p)
    found = exact(program, options.gap) if stuck and in_time() else Answer.of(None, proved=False)
    if found.limit is None:
        return replace(found, state=p)

    answers = [x for x in (found.vector, repair(program, s)) if x is not None]
    if not answers:  # Constraints that greed cannot meet: any valid answer is worth overrunning for.
        first = highs.solve_here(program, Options(), mip_max_improving_sols=1)
        return replace(first, bound=max(first.bound, bound), state=p)
    best = min(answers, key=lambda x: program.objective(np.rint(x)))
    return Answer(Status.FEASIBLE, best, max(bound, found.bound), "time", p)

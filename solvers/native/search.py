"""The native solver's phases, run in order under a time limit."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optitrack.solvers.backends import highs
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.native.branching import make_whole
from optitrack.solvers.native.repair import repair
from optitrack.solvers.native.simplex import INFEASIBLE, SOLVED, UNFINISHED, Basis, optimise
from optitrack.solvers.native.sweeps import share_costs, surround, sweep
from optitrack.solvers.native.system import TOLERANCE, System, build, choose, reprice
from optitrack.solvers.result import Answer, Options, Status, relative_gap

#: Matrix entries that the simplex visits between looks at the clock and at Ctrl-C.
SLICE = 20_000_000
TUNE = {"full": 4, "local": 10, "hops": 2, "within": 1.0, "rounds": 2}
LOG = []


class Start(NamedTuple):
    """Prices in the program's own units, and the answer to the linear program that goes with them."""

    price: np.ndarray
    x: np.ndarray


def priced(program: BinaryProgram, start: object = None) -> tuple[System, float]:
    """The program's system with good prices, and the margin for sweeping it."""
    s = build(program.cost * program.scale, program.rows)
    margin = 2 * max(s.cost.max(initial=1), -s.cost.min(initial=0))
    if isinstance(start, Start):
        rows, columns = min(len(start.price), len(s.price)), min(len(start.x), program.size)
        s.price[:rows], s.x[:columns] = start.price[:rows] * program.scale, start.x[:columns]
    else:
        share_costs(s)
    reprice(s)
    if not isinstance(start, Start) or choose(s) > 0.02 * len(s.price):
        sweep(s, np.arange(len(s.price)), TUNE["full"], margin)
        for _ in range(TUNE["rounds"]):
            choose(s)
            unsettled = np.abs(s.residual) > TOLERANCE
            surround(s, unsettled, TUNE["hops"], TUNE["within"])
            sweep(s, np.flatnonzero(unsettled), TUNE["local"], margin)
        LOG.append(("unmet", choose(s)))
    return s, margin


def search(program: BinaryProgram, options: Options) -> Answer:
    """The optimum or, under a limit, a valid answer with a proved bound."""
    deadline = time.perf_counter() + options.seconds
    LOG[:] = [("t", time.perf_counter())]

    def in_time() -> bool:
        return time.perf_counter() < deadline

    def exact(part: BinaryProgram, gap: float | None = None) -> Answer:
        LOG.append(("highs", part.size))
        left = max(deadline - time.perf_counter(), 0)
        return highs.solve_here(part, Options(left, gap))

    if (program.rows.lower > program.rows.upper).any():
        return Answer(Status.INFEASIBLE)
    s, margin = priced(program, options.start)
    if (s.high < -TOLERANCE).any():
        return Answer(Status.INFEASIBLE)
    LOG.append(("t", time.perf_counter()))
    status, basis, bound, stuck = UNFINISHED, Basis.empty(s), -np.inf, False
    effort = min(SLICE, 1000 * len(s.rows.values))
    while status == UNFINISHED and not stuck and in_time():
        before = np.count_nonzero(np.abs(s.residual) > TOLERANCE)
        status, left = optimise(s, basis, 0, len(s.price), effort)
        LOG.append(("effort", effort - left))
        if status == UNFINISHED:
            sweep(s, np.arange(len(s.price)), 4, margin)
            bound, last = s.bound(), bound
            stuck = choose(s) >= before and bound <= last + 1e-7 * abs(bound)
    if status == INFEASIBLE:
        return Answer(Status.INFEASIBLE)
    bound, state = s.bound() / program.scale, Start(s.price / program.scale, s.x[: program.size].copy())
    LOG.append(("t", time.perf_counter()))
    LOG.append(("frac", int((np.abs(s.x - 0.5) < 0.49).sum())))

    if (
        options.gap
        and (x := repair(program, s)) is not None
        and relative_gap(program.objective(x), bound) <= options.gap
    ):
        return Answer(Status.OPTIMAL, x, bound, state=state)
    if status == SOLVED:
        status, gain = make_whole(s, program.size, margin, exact, in_time)
        bound += gain / program.scale
        LOG.append(("t", time.perf_counter()))
        if status == INFEASIBLE:
            return Answer(Status.INFEASIBLE)
        if status == SOLVED:
            return Answer(Status.OPTIMAL, s.x, bound, state=state)
    found = exact(program, options.gap) if stuck and in_time() else Answer.of(None, proved=False)
    if found.limit is None:
        return replace(found, state=state)

    answers = [x for x in (found.vector, repair(program, s)) if x is not None]
    if not answers:  # Constraints that greed cannot meet: any valid answer is worth overrunning for.
        first = highs.solve_here(program, Options(), mip_max_improving_sols=1)
        return replace(first, bound=max(first.bound, bound), state=state)
    best = min(answers, key=lambda x: program.objective(np.rint(x)))
    return Answer(Status.FEASIBLE, best, max(bound, found.bound), "time", state)

"""The linear program, solved in stages: each half, then their seam, then the wide rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from optitrack.solvers.native.pricing import Priced
from optitrack.solvers.native.simplex import INFEASIBLE, SOLVED, UNFINISHED, Basis, optimise
from optitrack.solvers.native.sweeps import settle, sweep
from optitrack.solvers.native.system import TOLERANCE, assign, choose
from optitrack.solvers.threads import together

#: Matrix entries that the simplex visits between looks at the clock and at Ctrl-C.
SLICE = 10_000_000
#: With fewer unmet rows than this, a second thread costs more than it saves.
LEAST_SHARED = 100
MOST_TRIES = 24


def relax(p: Priced, in_time: Callable[[], bool], threads: int | None) -> int:
    """SOLVED, INFEASIBLE, or UNFINISHED if time ran out or the simplex made no headway."""
    s, (halves, seam, wide) = p.system, p.pieces
    if halves and _unmet(p) >= LEAST_SHARED:
        status = _solve(p, halves, in_time, threads)
        choose(s, np.flatnonzero(seam | wide))  # Both threads wrote to their residuals.
        if status != SOLVED:
            return status
    if wide.any() and (status := _solve(p, [~wide], in_time)) != SOLVED:
        return status
    for row in np.flatnonzero(wide).tolist():
        _balance(p, row, in_time)
    return _solve(p, [np.ones_like(wide)], in_time)


def _unmet(p: Priced) -> int:
    return int(np.count_nonzero(np.abs(p.system.residual) > TOLERANCE))


def _solve(
    p: Priced, masks: list[np.ndarray], in_time: Callable[[], bool], threads: int | None = None
) -> int:
    """Meet the rows in these masks, which share no column. The other rows keep their prices."""
    s, bound = p.system, -np.inf
    effort = min(SLICE, 1000 * len(s.rows.values))
    jobs = [partial(optimise, s, Basis.empty(s, mask), 0, len(mask), effort) for mask in masks]
    while in_time():
        before = _unmet(p)
        statuses = {status for status, _ in together(jobs, threads)}
        if statuses == {SOLVED} or INFEASIBLE in statuses:
            return INFEASIBLE if INFEASIBLE in statuses else SOLVED
        rows = [np.flatnonzero(mask) for mask in masks]
        together([partial(sweep, s, each, 8, p.margin) for each in rows], threads)
        unmet = choose(s, np.arange(len(s.price)))
        bound, last = s.bound(), bound
        if unmet >= before and bound <= last + 1e-7 * abs(bound):
            break
    return UNFINISHED


def _balance(p: Priced, row: int, in_time: Callable[[], bool]) -> None:
    """Search for the price that nearly meets a wide row, since each pivot on it visits all its entries."""
    s, narrow = p.system, ~p.pieces.wide
    entries = slice(*s.rows.starts[row : row + 2])
    columns, values = s.rows.indices[entries].astype(np.int64), s.rows.values[entries]
    slack, near = columns[columns >= p.program.size], 3 * np.abs(values).max()
    known: dict[bool, float] = {}  # The last price that left the row short (True), and over (False).
    step = 1 / np.abs(values).mean()
    for _ in range(MOST_TRIES):
        if abs(s.price[row]) < TOLERANCE:
            assign(s, slack, (s.x[slack] + s.residual[row]).clip(0, s.high[slack]))
        if abs(s.residual[row]) <= near or not in_time():
            return
        short = bool(s.residual[row] > 0)
        known[short], step = s.price[row], 2 * step
        price = sum(known.values()) / 2 if len(known) == 2 else s.price[row] + (step if short else -step)
        if len(slack) and price * s.price[row] < 0:
            price = 0.0  # Only here can the slack take up the rest.
        s.reduced[columns] -= (price - s.price[row]) * values
        s.price[row] = price
        settle(s, narrow, narrow, p.margin)
        choose(s, np.array([row]))
        if _solve(p, [narrow], in_time) != SOLVED:
            return

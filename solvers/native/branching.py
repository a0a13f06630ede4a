"""From the optimum of the linear program to the optimum in whole numbers.

The rows around fractional columns are made hard, and all others stay priced. That relaxation falls apart
into small blocks, each solved by branch and bound. If their answers break no priced row they are optimal;
otherwise the broken rows become hard too.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.native.simplex import INFEASIBLE, SOLVED, UNFINISHED, Basis, optimise
from optitrack.solvers.native.sweeps import surround, sweep
from optitrack.solvers.native.system import TOLERANCE, System, assemble, assign, choose, kernel
from optitrack.solvers.result import Answer, Status

#: Matrix entries that our own branch and bound may visit in one block, before HiGHS and its cuts take over.
EFFORT = 3_000_000
DEEPEST = 40


class Outcome(NamedTuple):
    status: int
    #: What whole numbers are proved to add to the cost of the linear program.
    gain: float


@kernel
def fractional(s: System, size: int) -> list[int]:
    """Those of the first ``size`` columns that are neither 0 nor 1."""
    return [column for column in range(size) if abs(s.x[column] - 0.5) < 0.5 - TOLERANCE]


def make_whole(
    s: System, size: int, margin: float, exact: Callable[[BinaryProgram], Answer], in_time: Callable[[], bool]
) -> Outcome:
    """Make the first ``size`` columns of an optimal system whole. ``exact`` solves the hard blocks."""
    unmet, anywhere = np.zeros(len(s.price), bool), np.ones(len(s.price), bool)
    for column in fractional(s, size):
        unmet[s.columns.indices[s.columns.starts[column] : s.columns.starts[column + 1]]] = True
    # The simplex leaves ties all around. Sweeps keep the prices optimal, and put room between the rivals.
    near = unmet.copy()
    surround(s, near, anywhere, 8, 1e-6)
    sweep(s, np.flatnonzero(near), 12, margin)
    choose(s, np.arange(len(s.price)))
    relaxed, hard, gain, rounds = s.x.copy(), np.zeros_like(unmet), 0.0, 0
    while unmet.any():
        if not in_time():
            return Outcome(UNFINISHED, gain)
        rounds += 1
        surround(s, unmet, anywhere, rounds + 1, 0.1 * rounds)
        hard |= unmet
        if (status := _solve_blocks(s, size, hard, unmet, exact, in_time)) != SOLVED:
            return Outcome(status, gain)
        gain = float(s.reduced @ (s.x - relaxed))
        unmet = (np.abs(s.residual) > 10 * TOLERANCE) & ~hard
    return Outcome(SOLVED, gain)


def _solve_blocks(
    s: System,
    size: int,
    hard: np.ndarray,
    changed: np.ndarray,
    exact: Callable[[BinaryProgram], Answer],
    in_time: Callable[[], bool],
) -> int:
    """Solve the blocks of hard rows that hold a changed row, and write their answers into the system."""
    rows, columns, corners, entries = _blocks(s, hard, changed)
    matrix = sparse.csr_array(entries, shape=(len(rows), len(columns)))
    part = assemble(matrix, s.target[rows], s.reduced[columns], s.high[columns])
    part.x[:] = s.x[columns]
    choose(part, np.arange(len(rows)))
    basis, whole, best = Basis.empty(part, np.ones(len(rows), bool)), columns < size, s.x[columns]
    for (top, left), (bottom, right) in pairwise(corners):
        status = _branch(part, basis, whole, top, bottom, left, right, best) if in_time() else UNFINISHED
        if status == UNFINISHED and in_time():
            own, slack = (left + np.flatnonzero(whole[left:right] == kind) for kind in (True, False))
            block, target = matrix[top:bottom], part.target[top:bottom]
            # A slack's reduced cost moves onto the columns of its row.
            cost = part.cost[own] - (block[:, slack] @ part.cost[slack]) @ block[:, own]
            lower = target - block[:, slack] @ s.high[columns[slack]]
            answer = exact(BinaryProgram(cost, Rows(block[:, own], lower, target)))
            status = {Status.OPTIMAL: SOLVED, Status.INFEASIBLE: INFEASIBLE}.get(answer.status, UNFINISHED)
            if answer.vector is not None:
                best[own] = np.rint(answer.vector)
                best[slack] = (target - block[:, own] @ best[own]) @ block[:, slack]
        if status != SOLVED:
            return status
    assign(s, columns, best)
    return SOLVED


@kernel
def _blocks(
    s: System, hard: np.ndarray, changed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Rows and columns in block order, the corners of the blocks, and their matrix as CSR arrays."""
    rows, columns, corners = (
        np.empty(len(hard), np.int64),
        np.empty(len(s.x), np.int64),
        np.zeros((len(hard) + 1, 2), np.int64),
    )
    values, indices, starts = (
        np.empty(len(s.rows.values)),
        np.empty(len(s.rows.values), np.int32),
        np.zeros(len(hard) + 1, np.int32),
    )
    seen, number = np.zeros(len(hard), np.bool_), np.zeros(len(s.x), np.int32)  # Numbers count from 1.
    height = width = done = filled = blocks = 0
    for seed in range(len(hard)):
        if not changed[seed] or seen[seed]:
            continue
        seen[seed], rows[height] = True, seed
        height += 1
        while done < height:
            for entry in range(s.rows.starts[rows[done]], s.rows.starts[rows[done] + 1]):
                column = s.rows.indices[entry]
                if not number[column]:
                    columns[width], number[column] = column, width + 1
                    width += 1
                    for row in s.columns.indices[s.columns.starts[column] : s.columns.starts[column + 1]]:
                        if hard[row] and not seen[row]:
                            seen[row], rows[height] = True, row
                            height += 1
                values[filled], indices[filled] = s.rows.values[entry], number[column] - 1
                filled += 1
            done += 1
            starts[done] = filled
        blocks += 1
        corners[blocks, 0], corners[blocks, 1] = height, width
    return (
        rows[:height],
        columns[:width],
        corners[: blocks + 1],
        (values[:filled], indices[:filled], starts[: height + 1]),
    )


@kernel
def _branch(
    s: System, basis: Basis, whole: np.ndarray, top: int, bottom: int, left: int, right: int, best: np.ndarray
) -> int:
    """Depth-first branch and bound on one block. Its best answer goes into ``best``."""
    state = (
        s.x[left:right],
        s.reduced[left:right],
        s.low[left:right],
        s.high[left:right],
        s.residual[top:bottom],
    )
    saved = np.empty((DEEPEST, len(state), max(right - left, bottom - top)))
    branched, value = np.empty((DEEPEST, 1), np.int64), np.empty(1)
    depth, least, effort = 0, np.inf, EFFORT + 0
    while True:
        status, effort = optimise(s, basis, top, bottom, effort - (right - left))
        if status == UNFINISHED:
            return UNFINISHED
        cost, split, nearest = 0.0, -1, 0.5 - TOLERANCE
        for column in range(left, right):
            cost += s.cost[column] * s.x[column]
            if whole[column] and abs(s.x[column] - 0.5) < nearest:
                split, nearest = column, abs(s.x[column] - 0.5)
        promising = status == SOLVED and cost < least - 1e-9
        if promising and split >= 0:
            if depth == DEEPEST:
                return UNFINISHED
            for k in range(len(state)):
                for i in range(len(state[k])):
                    saved[depth, k, i] = state[k][i]
            branched[depth, 0], value[0] = split, 1.0
            depth += 1
        else:
            if promising:
                least = cost
                for column in range(left, right):
                    best[column] = s.x[column]
            if depth == 0:
                return SOLVED if least < np.inf else INFEASIBLE
            depth -= 1
            for k in range(len(state)):
                for i in range(len(state[k])):
                    state[k][i] = saved[depth, k, i]
            split, value[0] = branched[depth, 0], 0.0
        s.low[split] = s.high[split] = value[0]
        assign(s, branched[depth - int(value[0])], value)

"""A valid answer near an unfinished one."""

import numpy as np

from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.native.system import TOLERANCE, Lines, System, kernel


def repair(program: BinaryProgram, s: System) -> np.ndarray | None:
    """Take columns greedily, the system's own choices first. Returns None if that leaves a row unmet.

    A row with a column to itself, as a port has in appearing or disappearing, can always be met last.
    The others go first, and equalities first of all.
    """
    rows, size = program.rows, program.size
    easy = rows.matrix @ (np.diff(s.columns.starts[: size + 1]) == 1) > 0
    turn = np.where(easy, 2, rows.lower != rows.upper)
    forced = ((turn == 0) & (rows.lower > 0)) @ rows.matrix
    order = np.lexsort((s.reduced[:size], -s.x[:size], -forced))
    x = _take(s.columns, order, turn, rows.lower, rows.upper)
    return x if program.is_feasible(x) else None


@kernel
def _take(
    columns: Lines, order: np.ndarray, turn: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    x, activity = np.zeros(len(order)), np.zeros(len(turn))
    for now in range(3):
        for column in order:
            fits, helps = x[column] == 0, False
            for entry in range(columns.starts[column], columns.starts[column + 1]):
                row, value = columns.indices[entry], columns.values[entry]
                short, spare = lower[row] - activity[row], upper[row] - activity[row]
                fits &= value <= spare + TOLERANCE if value > 0 else value >= short - TOLERANCE
                helps |= turn[row] <= now and (short > TOLERANCE if value > 0 else spare < -TOLERANCE)
            if fits and helps:
                x[column] = 1
                for entry in range(columns.starts[column], columns.starts[column + 1]):
                    activity[columns.indices[entry]] += columns.values[entry]
    return x

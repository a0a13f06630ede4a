"""A dual simplex that works on one neighbourhood at a time.

Any prices are a dual feasible start for the basis of artificial columns, one for each row. From an unmet
row, pivots spread only as far as the trouble does, so the part of the basis that is not artificial is small
enough to invert densely. Once every row that they disturbed is met, the prices and x hold all that was
learned, and the basis is dropped.
"""

from typing import NamedTuple

import numpy as np

from optitrack.solvers.native.system import TOLERANCE, System, kernel

SOLVED, INFEASIBLE, UNFINISHED = range(3)
MOST_BASIC = 1000
TINY = 1e-9


class Basis(NamedTuple):
    """Scratch space. ``inverse[p, q]`` belongs to the p-th basic column and the q-th row of the basis."""

    inverse: np.ndarray
    rows: np.ndarray
    basic: np.ndarray
    place: np.ndarray  # Of each row in the basis, or -1.
    position: np.ndarray  # Of each column in the basis, or -1.
    waiting: np.ndarray  # Rows that may be unmet.
    is_waiting: np.ndarray
    support: np.ndarray  # Where the leaving row of the inverse is not zero.
    touched: np.ndarray  # The columns that have an entry in the leaving row of the tableau.
    tableau: np.ndarray

    @classmethod
    def empty(cls, s: System, active: np.ndarray) -> "Basis":
        """Only the ``active`` rows will be met. The others count as always waiting, so none is taken up."""
        rows, columns = len(s.price), len(s.x)
        most = min(rows + 1, MOST_BASIC)
        basis_rows, basic, support = np.empty((3, most), np.int64)
        place, position = np.full(rows, -1, np.int16), np.full(columns, -1, np.int16)
        waiting, touched = np.empty(rows, np.int64), np.empty(columns, np.uint32)
        is_waiting, tableau = ~active, np.zeros(columns)
        return cls(
            np.empty((most, most)),
            basis_rows,
            basic,
            place,
            position,
            waiting,
            is_waiting,
            support,
            touched,
            tableau,
        )


@kernel
def optimise(s: System, b: Basis, first: int, last: int, effort: int) -> tuple[int, int]:
    """Meet the basis's active rows from ``first`` to before ``last``, at the least cost in real numbers.

    Returns SOLVED, INFEASIBLE or UNFINISHED, and what is left of ``effort``, counted in matrix entries.
    """
    row_starts, row_columns, row_values = s.rows
    column_starts, column_rows, column_values = s.columns
    x, low, high, reduced, price, residual = s.x, s.low, s.high, s.reduced, s.price, s.residual
    inverse, rows, basic, place, position, waiting, is_waiting, support, touched, tableau = b
    size = waits = 0
    status, scanned = SOLVED, first

    while True:
        # What leaves: the basic column furthest out of bounds, or else the artificial column of an unmet row.
        leaving, excess, unmet = -1, 0.0, -1
        for p in range(size):
            over = x[basic[p]] - min(max(x[basic[p]], low[basic[p]]), high[basic[p]])
            if abs(over) > max(abs(excess), TOLERANCE):
                leaving, excess = p, over
        while leaving < 0 and unmet < 0 and waits:
            waits -= 1
            is_waiting[waiting[waits]] = False
            if place[waiting[waits]] < 0 and abs(residual[waiting[waits]]) > TOLERANCE:
                unmet = waiting[waits]
        if effort < 0 and status == SOLVED:
            status = UNFINISHED
        if status != SOLVED or (leaving < 0 and unmet < 0) or (unmet >= 0 and size == len(rows)):
            for p in range(size):  # Drop the basis.
                place[rows[p]] = -1
                column = basic[p]
                if column >= 0:
                    position[column], reduced[column] = -1, 0.0
                    value = np.rint(x[column]) if abs(np.rint(x[column]) - x[column]) < TINY else x[column]
                    step = min(max(value, low[column]), high[column]) - x[column]
                    if step:
                        waits = _move(s, b, column, step, waits)
            size = 0
            if status != SOLVED:
                for k in range(waits):
                    is_waiting[waiting[k]] = False
                return status, effort
            while unmet < 0 and scanned < last:
                if not is_waiting[scanned] and abs(residual[scanned]) > TOLERANCE:
                    unmet = scanned
                scanned += 1
            if unmet < 0:
                if waits:
                    continue
                return SOLVED, effort
        if leaving < 0:
            leaving, excess = size, residual[unmet]
            for p in range(size):
                inverse[leaving, p] = inverse[p, size] = 0.0
            for entry in range(row_starts[unmet], row_starts[unmet + 1]):
                p = position[row_columns[entry]]
                if p >= 0:
                    for q in range(size):
                        inverse[leaving, q] -= row_values[entry] * inverse[p, q]
            inverse[size, size], rows[size], basic[size], place[unmet] = 1.0, unmet, -1, size
            size += 1

        # The leaving row of the tableau, signed so that raising a column with a positive entry helps.
        sign, supports, touches = np.sign(excess), 0, 0
        for q in range(size):
            if abs(inverse[leaving, q]) > TINY:
                support[supports] = q
                supports += 1
                effort -= row_starts[rows[q] + 1] - row_starts[rows[q]]
                for entry in range(row_starts[rows[q]], row_starts[rows[q] + 1]):
                    other = row_columns[entry]
                    if tableau[other] == 0:
                        touched[touches] = other
                        touches += 1
                    tableau[other] = (
                        tableau[other] + sign * inverse[leaving, q] * row_values[entry]
                    ) or 1e-300
        effort -= 4 * size

        # What enters: the column whose reduced cost reaches zero first; among ties, the steadiest pivot.
        entering, ratio, slope = -1, np.inf, 0.0
        for other in touched[:touches]:
            entry_size = abs(tableau[other])
            if (
                entry_size > TOLERANCE
                and abs(reduced[other]) < (ratio + TINY) * entry_size
                and position[other] < 0
            ):
                room = high[other] - x[other] if tableau[other] > 0 else x[other] - low[other]
                own = abs(reduced[other]) / entry_size
                if room > TINY and (own < ratio - TINY or entry_size > abs(slope)):
                    entering, ratio, slope = other, own, tableau[other]
        if entering < 0:
            status, ratio = INFEASIBLE, 0.0
        for other in touched[:touches]:
            reduced[other] -= ratio * tableau[other]
            tableau[other] = 0.0
        if entering < 0:
            size -= basic[leaving] < 0
            if unmet >= 0:
                place[unmet] = -1
            continue

        step = abs(excess) / slope
        for q in support[:supports]:
            price[rows[q]] += ratio * sign * inverse[leaving, q]
            inverse[leaving, q] /= sign * slope
        for p in range(size):
            weight = 0.0
            for entry in range(column_starts[entering], column_starts[entering + 1]):
                q = place[column_rows[entry]]
                if q >= 0:
                    weight += inverse[p, q] * column_values[entry]
            if p != leaving and abs(weight) > TINY:
                waits = _move(s, b, basic[p], -weight * step, waits)
                for q in support[:supports]:
                    inverse[p, q] -= weight * inverse[leaving, q]
                effort -= supports
        if basic[leaving] >= 0:
            position[basic[leaving]] = -1
            waits = _move(s, b, basic[leaving], -excess, waits)
        waits = _move(s, b, entering, step, waits)
        basic[leaving], position[entering] = entering, leaving


@kernel
def _move(s: System, b: Basis, column: int, step: float, waits: int) -> int:
    """Change one x, and put its rows among the ``waits`` that are waiting. Returns their new number."""
    s.x[column] += step
    for entry in range(s.columns.starts[column], s.columns.starts[column + 1]):
        row = s.columns.indices[entry]
        s.residual[row] -= s.columns.values[entry] * step
        if not b.is_waiting[row]:
            b.is_waiting[row], b.waiting[waits] = True, row
            waits += 1
    return waits

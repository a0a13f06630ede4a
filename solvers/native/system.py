"""The solver's working state: a program with equality rows, its prices and a trial answer."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy import sparse

from optitrack.solvers.forms.binary import Rows

kernel = njit(cache=True, nogil=True, error_model="numpy")
#: What a row with coefficients of 1 over 0/1 columns says: how many of its columns are chosen.
OTHER, ONE, ALL_BUT_ONE, NONE = range(4)
TOLERANCE = 1e-7


class Lines(NamedTuple):
    """A sparse matrix by rows or by columns. Unsigned indices spare numba its checks for negative ones."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array | sparse.csc_array) -> "Lines":
        starts, indices = (
            each.astype(np.int32, copy=False).view(np.uint32) for each in (matrix.indptr, matrix.indices)
        )
        return cls(starts, indices, matrix.data)


class System(NamedTuple):
    """Minimise ``cost @ x`` subject to A x = ``target`` and ``low`` <= x <= ``high``.

    The columns after the program's own are the slacks of its inequalities. ``reduced`` is
    ``cost`` − Aᵀ ``price``, and ``residual`` is ``target`` − A x. Each x is at the bound that its reduced
    cost favours, or anywhere if that is zero. So x is optimal as soon as no residual is left.
    """

    rows: Lines
    columns: Lines
    kind: np.ndarray
    target: np.ndarray
    price: np.ndarray
    residual: np.ndarray
    cost: np.ndarray
    low: np.ndarray
    high: np.ndarray
    reduced: np.ndarray
    x: np.ndarray

    def bound(self) -> float:
        """No answer costs less than this, whatever the prices."""
        return float(
            self.price @ self.target + np.minimum(self.reduced * self.low, self.reduced * self.high).sum()
        )


def build(cost: np.ndarray, rows: Rows) -> System:
    """The system of a binary program, with no prices yet."""
    matrix, target, high = rows.matrix, rows.upper.copy(), np.ones(len(cost))
    if len(loose := np.flatnonzero(rows.lower != rows.upper)):
        part = matrix[loose]
        lower = np.maximum(rows.lower[loose], part.minimum(0).sum(axis=1))
        upper = np.minimum(rows.upper[loose], part.maximum(0).sum(axis=1))
        whole = abs(part - part.rint()).sum(axis=1) == 0
        lower[whole], upper[whole] = np.ceil(lower[whole] - TOLERANCE), np.floor(upper[whole] + TOLERANCE)
        slacks = (np.ones(len(loose)), loose.astype(np.int32), np.arange(len(loose) + 1, dtype=np.int32))
        matrix = sparse.hstack(
            [matrix, sparse.csc_array(slacks, shape=(len(rows), len(loose))).tocsr()], "csr"
        )
        target[loose], high = upper, np.append(high, upper - lower)
        cost = np.append(cost, np.zeros(len(loose)))
    return assemble(matrix, target, cost, high)


def assemble(matrix: sparse.csr_array, target: np.ndarray, cost: np.ndarray, high: np.ndarray) -> System:
    """A system from equality rows over columns that run from 0 to ``high``."""
    rows, columns = Lines.of(matrix), Lines.of(matrix.tocsc())
    price, low, x = np.zeros(len(target)), np.zeros(len(cost)), np.zeros(len(cost))
    return System(
        rows,
        columns,
        _kinds(rows, target, high),
        target,
        price,
        target.copy(),
        cost,
        low,
        high,
        cost.copy(),
        x,
    )


@kernel
def _kinds(rows: Lines, target: np.ndarray, high: np.ndarray) -> np.ndarray:
    kind = np.zeros(len(target), np.int8)
    for row in range(len(target)):
        start, stop = rows.starts[row], rows.starts[row + 1]
        plain = stop > start and high[rows.indices[stop - 1]] == 1  # A slack comes last.
        for entry in range(start, stop):
            plain &= rows.values[entry] == 1
        if plain and target[row] == 0:
            kind[row] = NONE
        elif plain and target[row] == 1:
            kind[row] = ONE
        elif plain and target[row] == stop - start - 1:
            kind[row] = ALL_BUT_ONE
    return kind


@kernel
def reprice(s: System) -> None:
    """Recompute the reduced costs from the prices. A column in no row is then decided."""
    starts, rows, values = s.columns
    for column in range(len(s.cost)):
        reduced = s.cost[column]
        for entry in range(starts[column], starts[column + 1]):
            reduced -= values[entry] * s.price[rows[entry]]
        s.reduced[column] = reduced
        if starts[column] == starts[column + 1]:
            s.x[column] = reduced < 0


@kernel
def choose(s: System, rows: np.ndarray) -> int:
    """Put each x in these rows at the bound that its reduced cost favours, and count those left unmet."""
    starts, columns, values = s.rows
    x, reduced, unmet = s.x, s.reduced, 0
    for row in rows:
        residual = s.target[row]
        for entry in range(starts[row], starts[row + 1]):
            column = columns[entry]
            value = s.high[column] if reduced[column] < -1e-10 else x[column]
            value = 0.0 if reduced[column] > 1e-10 else value
            if value != x[column]:
                for other in range(s.columns.starts[column], s.columns.starts[column + 1]):
                    s.residual[s.columns.indices[other]] -= s.columns.values[other] * (value - x[column])
                x[column] = value
            residual -= values[entry] * value
        s.residual[row] = residual
        unmet += abs(residual) > TOLERANCE
    return unmet


@kernel
def assign(s: System, columns: np.ndarray, values: np.ndarray) -> None:
    """Give some x these values."""
    for k, column in enumerate(columns):
        for entry in range(s.columns.starts[column], s.columns.starts[column + 1]):
            s.residual[s.columns.indices[entry]] -= s.columns.values[entry] * (values[k] - s.x[column])
        s.x[column] = values[k]

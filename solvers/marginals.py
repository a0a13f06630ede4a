"""How probable each variable is, when an answer's probability is proportional to exp(−cost)."""

import numpy as np
from numba import njit

from optitrack.solvers.forms.binary import BinaryProgram

EXTREME = 1e-60


def marginals(program: BinaryProgram, sweeps: int = 20) -> np.ndarray:
    """Marginal probabilities by belief propagation, which is exact where the rows form no cycle."""
    matrix, rows = program.rows.matrix, program.rows
    odds = np.exp(-program.cost.clip(-100, 100))
    one = np.flatnonzero((rows.lower == 1) & (rows.upper == 1))
    propagate(matrix.indptr, matrix.indices, one, odds, np.ones(matrix.nnz), sweeps)
    return odds / (1 + odds)


@njit(cache=True, nogil=True, error_model="numpy")
def propagate(
    starts: np.ndarray,
    columns: np.ndarray,
    rows: np.ndarray,
    odds: np.ndarray,
    rivals: np.ndarray,
    sweeps: int,
) -> None:
    for sweep in range(sweeps):
        for k in range(len(rows)):
            row = rows[len(rows) - 1 - k if sweep % 2 else k]
            best, rest = 0.0, EXTREME
            for entry in range(starts[row], starts[row + 1]):
                own = odds[columns[entry]] * rivals[entry]
                rest += min(best, own)
                best = max(best, own)
            for entry in range(starts[row], starts[row + 1]):
                own = odds[columns[entry]] * rivals[entry]
                rivals[entry] = rest + (best - own) if own < best else rest
                odds[columns[entry]] = own / rivals[entry]

"""How probable each variable is, when an answer's probability is proportional to exp(−cost)."""

import numpy as np
from scipy import sparse

from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.native.search import priced
from optitrack.solvers.native.system import ALL_BUT_ONE, NONE, ONE, OTHER, Lines, kernel

#: Odds are kept between this and its inverse.
LEAST = 1e-60


class Propagation:
    """Belief propagation over rows of the given kinds, which keeps its messages from one update to the next."""

    def __init__(self, rows: Lines, kinds: np.ndarray, size: int) -> None:
        self.rows, self.kinds = rows, kinds
        self.cost, self.odds, self.rivals = np.zeros(size), np.ones(size), np.ones(len(rows.indices))

    @classmethod
    def of_partition(cls, matrix: sparse.csr_array) -> "Propagation":
        """For rows that each choose exactly one column."""
        return cls(Lines.of(matrix), np.full(matrix.shape[0], ONE, np.int8), matrix.shape[1])

    def update(self, cost: np.ndarray, passes: int) -> np.ndarray:
        """The probability of each column under these costs."""
        cost = cost.clip(-100, 100)
        self.odds *= np.exp(self.cost - cost)
        self.cost = cost
        _propagate(self.rows, self.kinds, self.odds, self.rivals, passes)
        return self.odds / (1 + self.odds)


def marginals(program: BinaryProgram, start: object = None, passes: int = 20) -> np.ndarray:
    """Marginal probabilities by belief propagation, which is exact where the rows form no cycle.

    It heeds the rows that choose none, one, at most one, or all but one of their columns, and takes any
    other row at its price. ``start`` is the state of a native solve.
    """
    if not program.size:
        return np.zeros(0)
    s, _ = priced(program, start)
    # Every answer pays the same prices, so reduced costs give the same probabilities without overflow.
    return Propagation(s.rows, s.kind, len(s.x)).update(s.reduced / program.scale, passes)[: program.size]


@kernel
def _propagate(rows: Lines, kinds: np.ndarray, odds: np.ndarray, rivals: np.ndarray, passes: int) -> None:
    """In each row, divide each column's odds by the summed odds of its rivals, which ``rivals`` remembers."""
    starts, columns, _ = rows
    for done in range(passes):
        for k in range(len(kinds)):
            row = len(kinds) - 1 - k if done % 2 else k
            if kinds[row] == OTHER:
                continue
            inverted, empty = kinds[row] == ALL_BUT_ONE, kinds[row] == NONE
            best, rest = 0.0, 1 / LEAST if empty else 0.0  # Apart, so that no subtraction loses the rest.
            for entry in range(starts[row], starts[row + 1]):
                own = (
                    rivals[entry] / odds[columns[entry]] if inverted else rivals[entry] * odds[columns[entry]]
                )
                rivals[entry] = own = min(max(own, LEAST), 1 / LEAST)
                rest += min(best, own)
                best = max(best, own)
            for entry in range(starts[row], starts[row + 1]):
                own = rivals[entry]
                rivals[entry] = max(rest + (best - own), LEAST)
                share = 0.0 if empty else own / rivals[entry]
                odds[columns[entry]] = 1 / share if inverted else share

"""How probable each variable is, when an answer's probability is proportional to exp(−cost)."""

import numpy as np

from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.native.search import priced
from optitrack.solvers.native.system import ALL_BUT_ONE, NONE, OTHER, Lines, kernel

#: Odds are kept between this and its inverse.
LEAST = 1e-60


def marginals(program: BinaryProgram, start: object = None, passes: int = 20) -> np.ndarray:
    """Marginal probabilities by belief propagation, which is exact where the rows form no cycle.

    It heeds the rows that choose none, one, at most one, or all but one of their columns, and takes any
    other row at its price. ``start`` is the state of a native solve.
    """
    if not program.size:
        return np.zeros(0)
    s, _ = priced(program, start)
    # Every answer pays the same prices, so reduced costs give the same probabilities without overflow.
    odds = np.exp((s.reduced / -program.scale).clip(-100, 100))
    propagate(s.rows, s.kind, odds, np.ones(len(s.rows.indices)), passes)
    return (odds / (1 + odds))[: program.size]


@kernel
def propagate(rows: Lines, kinds: np.ndarray, odds: np.ndarray, rivals: np.ndarray, passes: int) -> None:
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

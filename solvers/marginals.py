"""How probable each variable is, when an answer's probability is proportional to exp(−cost)."""

import numpy as np
from scipy import sparse

from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.native.pricing import Priced, priced
from optitrack.solvers.native.system import ALL_BUT_ONE, NONE, ONE, OTHER, Lines, kernel, reprice

#: Odds are kept between this and its inverse.
LEAST = 1e-60
SOFTNESS = 0.25


class Propagation:
    """Fractional belief propagation over rows of the given kinds, which keeps its messages between updates.

    Plain belief propagation ends up certain of one side of any short cycle, as where two cells could swap.
    Giving each column back ``SOFTNESS`` of the entropy that it discounts makes that case exact, and errs
    towards doubt where there is no cycle.
    """

    def __init__(self, rows: Lines, kinds: np.ndarray, size: int) -> None:
        self.rows, self.kinds = rows, kinds
        self.odds, self.rivals = np.ones(size), np.ones(len(rows.indices))
        #: What the log-odds hold apart from the messages.
        self.own = np.zeros(size)
        self.keep = 1 / (1 + SOFTNESS * (np.bincount(rows.indices, minlength=size) - 1).clip(0))

    @classmethod
    def of_partition(cls, matrix: sparse.csr_array) -> "Propagation":
        """For rows that each choose exactly one column."""
        return cls(Lines.of(matrix), np.full(matrix.shape[0], ONE, np.int8), matrix.shape[1])

    def update(self, cost: np.ndarray, passes: int) -> np.ndarray:
        """The probability of each column under these costs."""
        cost = cost.clip(-100, 100)
        for done in range(passes):
            messages = np.log(self.odds) - self.own
            logits = (messages - cost) * self.keep
            self.own, self.odds = logits - messages, np.exp(logits)
            _propagate(self.rows, self.kinds, self.odds, self.rivals, done % 2 == 1)
        return self.odds / (1 + self.odds)


def marginals(program: BinaryProgram, start: object = None, passes: int = 20) -> np.ndarray:
    """Approximate marginal probabilities, by `Propagation`.

    It heeds the rows that choose none, one, at most one, or all but one of their columns, and takes any
    other row at its price. ``start`` is the state of a native solve of the program.
    """
    if not program.size:
        return np.zeros(0)
    # Warm prices can be so far apart that the passes would not undo them, so only other rows keep theirs.
    s = priced(program).system
    if isinstance(start, Priced) and len(other := np.flatnonzero(s.kind == OTHER)):
        s.price[other] = start.prices()[other] * program.scale
        reprice(s)
    # Every answer pays the same prices, so reduced costs give the same probabilities without overflow.
    return Propagation(s.rows, s.kind, len(s.x)).update(s.reduced / program.scale, passes)[: program.size]


@kernel
def _propagate(rows: Lines, kinds: np.ndarray, odds: np.ndarray, rivals: np.ndarray, backwards: bool) -> None:
    """In each row, divide each column's odds by the summed odds of its rivals, which ``rivals`` remembers."""
    starts, columns, _ = rows
    for k in range(len(kinds)):
        row = len(kinds) - 1 - k if backwards else k
        if kinds[row] == OTHER:
            continue
        inverted, empty = kinds[row] == ALL_BUT_ONE, kinds[row] == NONE
        best, rest = 0.0, 1 / LEAST if empty else 0.0  # Apart, so that no subtraction loses the rest.
        for entry in range(starts[row], starts[row + 1]):
            own = rivals[entry] / odds[columns[entry]] if inverted else rivals[entry] * odds[columns[entry]]
            rivals[entry] = own = min(max(own, LEAST), 1 / LEAST)
            rest += min(best, own)
            best = max(best, own)
        for entry in range(starts[row], starts[row + 1]):
            own = rivals[entry]
            rivals[entry] = max(rest + (best - own), LEAST)
            share = own / rivals[entry]
            odds[columns[entry]] = 1 / share if inverted else share

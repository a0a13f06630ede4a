"""Good prices to start from: from nothing, or from an earlier solve."""

from functools import partial
from typing import NamedTuple

import numpy as np

from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.native.pieces import MOST_NARROW, Pieces
from optitrack.solvers.native.sweeps import settle, share_costs
from optitrack.solvers.native.system import System, assign, build, choose, reprice
from optitrack.solvers.threads import together

#: Earlier prices are swept again if they leave more than this share of the rows unmet.
STALE = 0.02
#: The price of a row that `extended` leaves out, in margins.
FIRM = 8


class Priced(NamedTuple):
    """A program's system, with costs times ``scale``. This is also the state that a solve leaves.

    The program's last rows may be missing from the system, and be ``charged`` to its reduced costs instead.
    """

    system: System
    program: BinaryProgram
    scale: float
    margin: float
    pieces: Pieces
    charged: np.ndarray = np.zeros(0)

    def prices(self) -> np.ndarray:
        """The price of each of the program's rows, in its own units."""
        return np.append(self.system.price, self.charged) / self.scale

    def bound(self) -> float:
        """No answer to the program costs less."""
        left_out = self.program.rows.upper[len(self.system.price) :]
        return (self.system.bound() + self.charged @ left_out) / self.scale

    def copy(self) -> "Priced":
        """One whose prices and answer can change without changing these."""
        changing = {name: getattr(self.system, name).copy() for name in ("price", "residual", "reduced", "x")}
        return self._replace(system=self.system._replace(**changing))


def priced(program: BinaryProgram, start: object = None, threads: int | None = None) -> Priced:
    """The program's system with prices that settle nearly all of its rows."""
    s = build(program.cost * program.scale, program.rows)
    margin, pieces = 2 * max(s.cost.max(initial=1), -s.cost.min(initial=0)), Pieces.of(s)
    if isinstance(start, Priced):
        price = start.prices()[: len(s.price)]
        size = min(start.program.size, program.size)
        s.price[: len(price)], s.x[:size] = price * program.scale, start.system.x[:size]
    else:
        share_costs(s)
    reprice(s)
    if not isinstance(start, Priced) or choose(s, np.arange(len(s.price))) > STALE * len(s.price):
        together([partial(settle, s, half, half, margin) for half in pieces.halves], threads)
        settle(s, pieces.seam, ~pieces.wide, margin)
        choose(s, np.flatnonzero(pieces.wide))
    return Priced(s, program, program.scale, margin, pieces)


def extended(start: object, program: BinaryProgram) -> Priced | None:
    """The earlier system itself, if the program only adds short rows that each choose one column or none.

    The new rows are not added to it, which would take as long as solving. They get a high price instead. That
    is a relaxation, so an optimum that meets them is the program's optimum too.
    """
    if not isinstance(start, Priced) or program.cost is not start.program.cost:
        return None
    old, new = start.program.rows.parts, program.rows.parts
    if len(new) <= len(old) or any(a is not b for a, b in zip(old, new, strict=False)):
        return None
    added = Rows.stack(new[len(old) :])
    matrix, counts = added.matrix, np.diff(added.matrix.indptr)
    simple = (
        (added.lower == added.upper) & ((added.upper == 0) | (added.upper == 1)) & (counts <= MOST_NARROW)
    )
    if not simple.all() or (matrix.data != 1).any():
        return None
    price = FIRM * start.margin * (2 * added.upper - 1)
    p = start.copy()._replace(program=program, charged=np.append(start.charged, price))
    s, columns = p.system, matrix.indices.astype(np.int64)
    np.subtract.at(s.reduced, columns, np.repeat(price, counts))
    assign(s, columns, (s.reduced[columns] < 0).astype(float))
    return p

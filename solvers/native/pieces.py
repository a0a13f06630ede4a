"""Dividing the rows into pieces that can be worked on at once."""

from typing import NamedTuple

import numpy as np

from optitrack.solvers.native.system import System, kernel

#: Fewer rows than this are not worth a second thread.
LEAST_HALVED = 12_000
#: A row with more entries than this is wide: it ties the whole program together, as a budget does.
MOST_NARROW = 1000
SEAM, WIDE = 2, 3


class Pieces(NamedTuple):
    """Masks of rows. The ``halves`` share no column, and every other row is in the ``seam`` or is ``wide``.

    They do not depend on the number of threads, and so neither does the answer.
    """

    halves: list[np.ndarray]
    seam: np.ndarray
    wide: np.ndarray

    @classmethod
    def of(cls, s: System) -> "Pieces":
        wide = np.diff(s.rows.starts) > MOST_NARROW
        if len(wide) < LEAST_HALVED:
            return cls([], ~wide, wide)
        piece = halve(s, wide)
        return cls([piece == 0, piece == 1], piece == SEAM, wide)


@kernel
def halve(s: System, wide: np.ndarray) -> np.ndarray:
    """Ports come first and in order of time, so the first row of a column tells when it is."""
    starts, columns, _ = s.rows
    when = np.zeros(len(wide), np.int64)
    for row in range(len(wide)):
        if starts[row + 1] > starts[row]:
            when[row] = s.columns.indices[s.columns.starts[columns[starts[row]]]]
    middle = when[np.searchsorted(starts, starts[-1] // 2)]
    piece, early = np.full(len(wide), WIDE, np.int8), np.zeros(len(s.x), np.bool_)
    for row in range(len(wide)):
        if when[row] < middle and not wide[row]:
            piece[row] = 0
            for entry in range(starts[row], starts[row + 1]):
                early[columns[entry]] = True
    for row in range(len(wide)):
        if when[row] >= middle and not wide[row]:
            shared = False
            for entry in range(starts[row], starts[row + 1]):
                shared |= early[columns[entry]]
            piece[row] = SEAM if shared else 1
    return piece

"""Our own exact solver for binary programs. `optitrack.solvers.native` describes it."""

from functools import cache

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.result import Answer, Options


class Native(Backend[BinaryProgram]):
    name = "native"
    form = BinaryProgram
    honours = ("time_limit", "gap", "threads")
    rank = 0

    def load(self) -> None:
        _compile()

    def solve(self, form: BinaryProgram, options: Options) -> Answer:
        from optitrack.solvers.native.search import search

        return search(form, options)


@cache
def _compile() -> None:
    """Load the kernels by solving an odd cycle, which needs every phase."""
    from optitrack.solvers.native.pieces import halve

    rows = Rows.of([[1, 1, 0, 1, 0, 0], [0, 1, 1, 0, 1, 0], [1, 0, 1, 0, 0, 1]], 1, 1)
    solved = Native().solve(BinaryProgram(np.ones(6), rows), Options(gap=1e-9)).state
    halve(solved.system, solved.pieces.wide)

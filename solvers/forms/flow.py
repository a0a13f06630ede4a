"""Minimum-cost flow with arcs of capacity one."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.forms.form import Form


@dataclass(frozen=True, eq=False)
class MinCostFlow(Form):
    """Choose arcs ``tail -> head`` of least cost so that each node sends ``supply`` more than it takes.

    The supplies sum to zero.
    """

    cost: np.ndarray
    tail: np.ndarray
    head: np.ndarray
    supply: np.ndarray

    title = "min-cost flow"
    wider = BinaryProgram

    @property
    def size(self) -> int:
        return len(self.cost)

    def objective(self, x: np.ndarray) -> float:
        return float(self.cost[x > 0].sum())

    def is_feasible(self, x: np.ndarray) -> bool:
        sent, taken = (np.bincount(end[x > 0], minlength=len(self.supply)) for end in (self.tail, self.head))
        return np.array_equal(sent - taken, self.supply)

    def widen(self) -> BinaryProgram:
        """A row for each node but the last, which the others imply, signed so that no supply is negative."""
        nodes = np.concatenate([self.tail, self.head], dtype=np.int32)
        arcs = np.tile(np.arange(self.size, dtype=np.int32), 2)
        signs = np.repeat([1.0, -1.0], self.size) * np.where(self.supply < 0, -1, 1)[nodes]
        matrix = sparse.csr_array((signs, (nodes, arcs)), shape=(len(self.supply), self.size))
        amounts = np.abs(self.supply[:-1])
        return BinaryProgram(self.cost, Rows.of(matrix[:-1], amounts, amounts))

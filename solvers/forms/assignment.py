"""Sparse linear assignment, in which a node may be allowed to stay alone."""

from dataclasses import dataclass

import numpy as np

from optitrack.solvers.forms.flow import MinCostFlow
from optitrack.solvers.forms.form import Form


@dataclass(frozen=True, eq=False)
class Assignment(Form):
    """Choose pairs (``left``, ``right``) of least cost, so that each node that any pair names is in one.

    The two sides number their nodes separately. A pair with -1 on one side leaves the other node alone.
    """

    cost: np.ndarray
    left: np.ndarray
    right: np.ndarray

    title = "linear assignment"
    wider = MinCostFlow

    @property
    def size(self) -> int:
        return len(self.cost)

    def objective(self, x: np.ndarray) -> float:
        return float(self.cost @ (x > 0))

    def is_feasible(self, x: np.ndarray) -> bool:
        return all(
            np.all(np.bincount(side + 1, x > 0)[side[side >= 0] + 1] == 1) for side in (self.left, self.right)
        )

    def widen(self) -> MinCostFlow:
        """Each left node sends one unit and each right node takes one. A last node serves the lone ones."""
        hub = 2 * (max(self.left.max(initial=-1), self.right.max(initial=-1)) + 1)
        tail = np.where(self.left < 0, hub, 2 * self.left + 1)
        head = np.where(self.right < 0, hub, 2 * self.right)
        supply = np.zeros(hub + 1, np.int64)
        supply[tail], supply[head] = 1, -1
        supply[hub] = -supply[:hub].sum()
        return MinCostFlow(self.cost, tail, head, supply)

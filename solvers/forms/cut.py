"""The minimum cut, as a labelling of nodes with 0 and 1."""

from dataclasses import dataclass

import numpy as np

from optitrack.solvers.forms.form import Form


@dataclass(frozen=True, eq=False)
class MinCut(Form):
    """Minimise ``constant`` + ``cost`` @ x + Σ ``weight`` · |x[``first``] − x[``second``]| over x in {0, 1}ⁿ.

    No weight is negative.
    """

    cost: np.ndarray
    first: np.ndarray
    second: np.ndarray
    weight: np.ndarray
    constant: float = 0.0

    title = "minimum cut"

    @property
    def size(self) -> int:
        return len(self.cost)

    def objective(self, x: np.ndarray) -> float:
        on = x > 0
        return float(
            self.constant + self.cost[on].sum() + self.weight[on[self.first] != on[self.second]].sum()
        )

    def is_feasible(self, x: np.ndarray) -> bool:
        return True

    def network(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The tail, head and capacity of each arc. The source is node ``size``, and the sink the next one.

        The nodes on the source's side of a minimum cut are those with x = 1. A cost that outweighs all of a
        node's edges settles its label, so it is trimmed: that leaves more digits for integer solvers.
        """
        edges = sum(np.bincount(end, self.weight, self.size) for end in (self.first, self.second))
        capacity = np.minimum(np.abs(self.cost), edges + (self.weight.max(initial=0) or np.inf))
        nodes, fed = np.arange(self.size), self.cost < 0
        return (
            np.concatenate([self.first, self.second, np.where(fed, self.size, nodes)], dtype=np.int32),
            np.concatenate([self.second, self.first, np.where(fed, nodes, self.size + 1)], dtype=np.int32),
            np.concatenate([self.weight, self.weight, capacity]),
        )

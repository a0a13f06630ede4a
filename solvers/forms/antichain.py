"""Choosing nodes of a forest, at most one on each path from a leaf to its root."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.forms.form import Form


def leaf_paths(parent: np.ndarray) -> sparse.csr_array:
    """A 0/1 row for each leaf, which marks the leaf and its ancestors. A root's parent is −1."""
    leaves = np.setdiff1d(np.arange(len(parent)), parent)
    rows, nodes = [np.arange(len(leaves))], [leaves]
    while (more := parent[nodes[-1]] >= 0).any():
        rows.append(rows[-1][more])
        nodes.append(parent[nodes[-1][more]])
    row, node = (np.concatenate(each, dtype=np.int32) for each in (rows, nodes))
    return sparse.csr_array((np.ones(len(row)), (row, node)), shape=(len(leaves), len(parent)))


@dataclass(frozen=True, eq=False)
class Antichain(Form):
    """Minimise ``cost @ x`` with no chosen node above another. Children come before their ``parent``."""

    cost: np.ndarray
    parent: np.ndarray

    title = "selection in a forest"
    wider = BinaryProgram

    def __post_init__(self) -> None:
        if ((self.parent >= 0) & (self.parent <= np.arange(self.size))).any():
            raise ValueError("each node of a forest must come before its parent")

    @property
    def size(self) -> int:
        return len(self.cost)

    @cached_property
    def _program(self) -> BinaryProgram:
        return BinaryProgram(self.cost, Rows.of(leaf_paths(self.parent), upper=1))

    def objective(self, x: np.ndarray) -> float:
        return self._program.objective(x)

    def is_feasible(self, x: np.ndarray) -> bool:
        return self._program.is_feasible(x)

    def widen(self) -> BinaryProgram:
        return self._program

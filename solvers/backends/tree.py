"""Selection in a forest by recursion."""

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.antichain import Antichain
from optitrack.solvers.result import Answer, Options, Status


class TreeRecursion(Backend[Antichain]):
    """best(v) = min(cost(v), Σ best(children)) from the leaves up; then the highest winners are taken."""

    name = "tree"
    form = Antichain
    rank = -1

    def solve(self, form: Antichain, options: Options) -> Answer:
        cost, parent = form.cost.tolist(), form.parent.tolist()
        below = [0.0] * (form.size + 1)  # The last entry stands for the parent of the roots.
        for node, above in enumerate(parent):
            below[above] += min(cost[node], below[node])
        covered, x = [False] * (form.size + 1), np.zeros(form.size)
        for node in reversed(range(form.size)):
            x[node] = chosen = not covered[parent[node]] and cost[node] < below[node]
            covered[node] = chosen or covered[parent[node]]
        return Answer(Status.OPTIMAL, x)

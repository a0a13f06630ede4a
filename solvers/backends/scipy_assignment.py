"""Linear assignment by SciPy's sparse Jonker-Volgenant algorithm."""

import numpy as np
from scipy import sparse

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.assignment import Assignment
from optitrack.solvers.forms.binary import integer_costs
from optitrack.solvers.result import Answer, Options, Status

#: Its time is quadratic in the nodes, so it is given whole components of about this many at a time.
BLOCK = 1000


class ScipyAssignment(Backend[Assignment]):
    name = "scipy"
    form = Assignment
    libraries = ("scipy.sparse.csgraph",)
    interruptible = False
    rank = 20

    def solve(self, form: Assignment, options: Options) -> Answer:
        from scipy.sparse import csgraph

        # Every node gets a stand-in on the other side, which it takes to stay alone. The stand-ins of a pair
        # may take each other for nothing, so the graph is square and its full matchings are the answers.
        left, right = form.left, -1 - form.right
        names = np.where([form.left < 0, form.right < 0], [right, left], [left, right])
        nodes, (row, column) = np.unique(names, return_inverse=True)
        graph = sparse.coo_array((np.ones(form.size), (row, column)), shape=(len(nodes),) * 2)
        component = csgraph.connected_components(graph, directed=False)[1]
        place = np.argsort(np.argsort(component, kind="stable"))
        row, column = place[row], place[column]

        # Whole numbers keep it from cycling, and it reads an entry of zero as no edge.
        cost = integer_costs(form.cost, 2**40)[0]
        cheapest = np.argsort(cost, kind="stable")
        keys, first = np.unique((row * len(nodes) + column)[cheapest], return_index=True)
        kept = cheapest[first]
        pairs = kept[row[kept] != column[kept]]
        entries = np.append(cost[kept], np.zeros(len(pairs))) + 2.0**41
        where = np.append(row[kept], column[pairs]), np.append(column[kept], row[pairs])
        matrix = sparse.csr_array((entries, tuple(np.array(where, np.int32))), shape=graph.shape)

        ends, partner, start = np.cumsum(np.bincount(component)), np.empty(len(nodes), np.int64), 0
        for stop in ends[np.diff(ends // BLOCK, append=-1) != 0]:
            try:
                partner[start:stop] = (
                    start + csgraph.min_weight_full_bipartite_matching(matrix[start:stop, start:stop])[1]
                )
            except ValueError:
                return Answer(Status.INFEASIBLE)
            start = stop
        x = np.zeros(form.size)
        x[kept] = partner[keys // len(nodes)] == keys % len(nodes)
        return Answer(Status.OPTIMAL, x)

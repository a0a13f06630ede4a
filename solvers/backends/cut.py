"""The minimum cut: natively, by the maximum flows of SciPy, OR-Tools and networkx, and as an LP in cvxpy."""

import numpy as np
from scipy import sparse

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import integer_costs
from optitrack.solvers.forms.cut import MinCut
from optitrack.solvers.result import Answer, Options, SolveError, Status


def _answer(form: MinCut, source_side: object) -> Answer:
    x = np.zeros(form.size + 2)
    x[np.asarray(source_side, int)] = 1
    return Answer(Status.OPTIMAL, x)


class NativeCut(Backend[MinCut]):
    """Boykov and Kolmogorov's algorithm, on the costs as they are."""

    name = "native"
    form = MinCut
    rank = 0

    def load(self) -> None:
        self.solve(MinCut(np.zeros(1), np.zeros(0), np.zeros(0), np.zeros(0)), Options())

    def solve(self, form: MinCut, options: Options) -> Answer:
        from optitrack.solvers.maxflow import source_side

        first, second = (np.array(end, np.int32) for end in (form.first, form.second))
        return Answer(
            Status.OPTIMAL,
            source_side(np.array(form.cost, float), first, second, np.array(form.weight, float)),
        )


class ScipyCut(Backend[MinCut]):
    name = "scipy"
    form = MinCut
    libraries = ("scipy.sparse.csgraph",)
    rank = 30

    def solve(self, form: MinCut, options: Options) -> Answer:
        from scipy.sparse import csgraph

        tail, head, capacity = form.network()
        graph = sparse.csr_array((capacity, (tail, head)), shape=(form.size + 2,) * 2)
        # An arc's residual can reach twice its capacity, and must fit in 32 bits.
        graph.data = integer_costs(graph.data, 2**30 - 1)[0].astype(np.int32)
        residual = graph - csgraph.maximum_flow(graph, form.size, form.size + 1).flow
        return _answer(form, csgraph.breadth_first_order(residual > 0, form.size, return_predecessors=False))


class OrToolsCut(Backend[MinCut]):
    name = "ortools.flow"
    form = MinCut
    libraries = ("ortools.graph.python.max_flow",)
    interruptible = False
    rank = 20

    def solve(self, form: MinCut, options: Options) -> Answer:
        from ortools.graph.python.max_flow import SimpleMaxFlow

        tail, head, capacity = form.network()
        flow = SimpleMaxFlow()
        flow.add_arcs_with_capacity(tail, head, integer_costs(capacity, 2**61 / len(tail))[0])
        flow.add_arc_with_capacity(form.size, form.size + 1, 0)  # So that both exist.
        if (ended := flow.solve(form.size, form.size + 1)) != flow.OPTIMAL:
            raise SolveError(f"OR-Tools' maximum flow stopped with the status {ended.name}")
        return _answer(form, flow.get_source_side_min_cut())


class NetworkxCut(Backend[MinCut]):
    name = "networkx"
    form = MinCut
    libraries = ("networkx",)
    rank = 90

    def solve(self, form: MinCut, options: Options) -> Answer:
        import networkx as nx

        tail, head, capacity = form.network()
        whole = integer_costs(capacity, 2**52)[0]
        graph = nx.from_scipy_sparse_array(
            sparse.csr_array((whole, (tail, head)), shape=(form.size + 2,) * 2), False, nx.DiGraph, "capacity"
        )
        return _answer(form, list(nx.minimum_cut(graph, form.size, form.size + 1)[1][0]))


class CvxpyCut(Backend[MinCut]):
    """The linear relaxation. Cutting any optimum of it at a half gives an optimal labelling."""

    name = "cvxpy"
    form = MinCut
    libraries = ("cvxpy", "highspy")
    interruptible = False
    rank = 60

    def solve(self, form: MinCut, options: Options) -> Answer:
        import cvxpy as cp

        x, scale = (
            cp.Variable(form.size, bounds=[0, 1]),
            form.weight.max(initial=0) or np.abs(form.cost).max() or 1,
        )
        objective = form.cost / scale @ x
        if len(form.weight):
            objective += form.weight / scale @ cp.abs(x[form.first] - x[form.second])
        problem = cp.Problem(cp.Minimize(objective))
        try:
            problem.solve((self.engine or "HIGHS").upper())
        except cp.SolverError as error:
            raise SolveError(f"cvxpy failed: {error}") from error
        if problem.status != cp.OPTIMAL:
            raise SolveError(f"cvxpy stopped with the status {problem.status}")
        return Answer(Status.OPTIMAL, np.asarray(x.value))

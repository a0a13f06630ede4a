"""Minimum-cost flow in OR-Tools and networkx. Both need whole-number costs."""

import numpy as np

from optitrack.solvers.backend import Backend
from optitrack.solvers.forms.binary import integer_costs
from optitrack.solvers.forms.flow import MinCostFlow
from optitrack.solvers.result import Answer, Options, SolveError, Status


class OrToolsFlow(Backend[MinCostFlow]):
    name = "ortools.flow"
    form = MinCostFlow
    libraries = ("ortools.graph.python.min_cost_flow",)
    interruptible = False
    rank = 15

    def solve(self, form: MinCostFlow, options: Options) -> Answer:
        from ortools.graph.python.min_cost_flow import SimpleMinCostFlow

        nodes = len(form.supply)
        # It multiplies the costs by the number of nodes, and node potentials sum them along paths.
        cost, _ = integer_costs(form.cost, 2**54 / (nodes + 1))
        flow = SimpleMinCostFlow()
        arcs = flow.add_arcs_with_capacity_and_unit_cost(form.tail, form.head, np.ones_like(cost), cost)
        flow.set_nodes_supplies(np.arange(nodes), form.supply)
        ended = flow.solve()
        if ended == flow.INFEASIBLE:
            return Answer(Status.INFEASIBLE)
        if ended != flow.OPTIMAL:
            raise SolveError(f"OR-Tools' min-cost flow stopped with the status {ended.name}")
        return Answer(Status.OPTIMAL, flow.flows(arcs))


class NetworkxFlow(Backend[MinCostFlow]):
    name = "networkx"
    form = MinCostFlow
    libraries = ("networkx",)
    rank = 90

    def solve(self, form: MinCostFlow, options: Options) -> Answer:
        import networkx as nx

        cost, _ = integer_costs(form.cost, 2**52)
        arcs = list(zip(form.tail.tolist(), form.head.tolist(), range(form.size), cost.tolist(), strict=True))
        graph: nx.MultiDiGraph = nx.MultiDiGraph()
        graph.add_nodes_from((node, {"demand": -supply}) for node, supply in enumerate(form.supply.tolist()))
        graph.add_edges_from((*arc, {"capacity": 1, "weight": weight}) for *arc, weight in arcs)
        try:
            _, flow = nx.network_simplex(graph)
        except nx.NetworkXUnfeasible:
            return Answer(Status.INFEASIBLE)
        return Answer(Status.OPTIMAL, np.array([flow[tail][head][key] for tail, head, key, _ in arcs]))

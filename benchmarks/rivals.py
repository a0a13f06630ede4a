"""The same work posed in laptrack and motile."""

import networkx as nx
import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from benchmarks.hard_cases import fixed_costs


def run_laptrack(table: pd.DataFrame, settings: pd.Series) -> pd.DataFrame:
    """laptrack on points, at the cut-offs that were tuned for the case."""
    from laptrack import LapTrack

    tracker = LapTrack(
        cutoff=settings["link_px"] ** 2,
        splitting_cutoff=settings["split_px"] ** 2,
        gap_closing_cutoff=settings["gap_px"] ** 2 or False,
    )
    return tracker.predict_dataframe(table, [axis for axis in "zyx" if axis in table], "t")[0]


def run_overlap(masks: np.ndarray) -> pd.DataFrame:
    """laptrack on masks, with splitting and without gap closing."""
    from laptrack import OverLapTrack

    return OverLapTrack(cutoff=0.9, splitting_cutoff=0.9, gap_closing_cutoff=False).predict_overlap_dataframe(
        masks
    )[0]


def run_motile(table: pd.DataFrame, reach: float, step: float) -> float:
    """The least cost of a lineage under `fixed_costs`, over all links within ``reach``."""
    import motile
    from motile import constraints, costs

    graph = nx.DiGraph()
    graph.add_nodes_from((row, {"t": t, "kept": True}) for row, t in table["t"].items())
    frames = {
        t: (rows.index, cKDTree(rows[[axis for axis in "zyx" if axis in table]]))
        for t, rows in table.groupby("t")
    }
    for t, (rows, tree) in frames.items():
        if t + 1 in frames:
            later, later_tree = frames[t + 1]
            near = tree.sparse_distance_matrix(later_tree, reach, output_type="ndarray")
            graph.add_weighted_edges_from(
                zip(rows[near["i"]], later[near["j"]], near["v"], strict=True), "distance"
            )
    solver = motile.Solver(motile.TrackGraph(graph))
    _, division, appear, disappear = (getattr(term, "cost", 0) for term in fixed_costs(step))
    solver.add_cost(costs.EdgeSelectedCost(1 / step, "distance"))
    solver.add_cost(costs.NodeSplitCost(constant=division))
    solver.add_cost(costs.NodeAppearCost(constant=appear))
    solver.add_cost(costs.NodeDisappearCost(constant=disappear))
    for constraint in (constraints.MaxParents(1), constraints.MaxChildren(2), constraints.Pin("kept")):
        solver.add_constraint(constraint)
    solution = solver.solve()
    solver.get_selected_subgraph(solution)
    return solution.get_value()

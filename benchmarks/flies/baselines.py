"""The trackers that the cascade is compared with, and their tuning."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import optitrack as ot
from optitrack.metrics import identity_scores

Tracker = Callable[[ot.Detections], ot.Lineage]


def hungarian(cells: ot.Detections, gate: float, persistence: float) -> ot.Lineage:
    """One assignment for each pair of frames, on the squared distance from a linear prediction."""
    points, velocity, links = cells.positions, np.zeros_like(cells.positions), []
    for before, after in pairwise(cells.frames.values()):
        squared = cdist(points[before] + persistence * velocity[before], points[after], "sqeuclidean")
        i, j = linear_sum_assignment(np.minimum(squared, gate**2))
        source, target = np.stack([i + before.start, j + after.start])[:, squared[i, j] < gate**2]
        velocity[target] = points[target] - points[source]
        links.append([source, target])
    return ot.Lineage(cells, *np.hstack(links))


def trackpy_particles(cells: ot.Detections, gate: float, memory: int, predict: bool = False) -> np.ndarray:
    """trackpy's number for each detection."""
    import trackpy

    trackpy.quiet()
    table = pd.DataFrame({"frame": cells.time, "y": cells["y"], "x": cells["x"]})
    link = trackpy.predict.NearestVelocityPredict().link_df if predict else trackpy.link
    with warnings.catch_warnings(action="ignore"):
        linked = link(table, gate, memory=memory, adaptive_stop=gate / 10, adaptive_step=0.8)
    return linked["particle"].sort_index().to_numpy()


def trackpy_link(cells: ot.Detections, gate: float, memory: int, predict: bool = False) -> ot.Lineage:
    particle = trackpy_particles(cells, gate, memory, predict)
    order = np.argsort(particle, kind="stable")
    same = np.diff(particle[order]) == 0
    return ot.Lineage(cells, order[:-1][same], order[1:][same])


def grid(name: str, gates: tuple[float, ...]) -> list[partial[ot.Lineage]]:
    """The settings to try for "Hungarian" or "trackpy"."""
    if name == "Hungarian":
        return [partial(hungarian, gate=g, persistence=p) for g, p in product(gates, (0, 0.5, 1))]
    settings = [*product(gates, (0, 5, 30), [False]), *product(gates[1::2], [30], [True])]
    return [partial(trackpy_link, gate=g, memory=m, predict=p) for g, m, p in settings]


def scored(lineage: ot.Lineage, truth: pd.DataFrame, reach: float, shortest: int = 1) -> dict[str, float]:
    """Identity scores with gaps interpolated, without tracks of fewer than ``shortest`` detections."""
    tracks = lineage.track_ids
    tracks = np.where(np.bincount(tracks + 1)[tracks + 1] >= shortest, tracks, -1)
    bare = ot.Lineage(lineage.cells, lineage.source, lineage.target, track_ids=tracks)
    return identity_scores(bare.to_dataframe(interpolate=True), truth, reach)

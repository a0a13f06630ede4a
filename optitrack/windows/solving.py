"""Solving one window, and the seam between two.

They give arrays of `EVENT`: hypotheses with their costs and probabilities, over rows of the whole movie.
"""

import gc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optitrack.models.costs.cost import Cost
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import MERGE, Hypotheses
from optitrack.models.lineage_model import LineageModel
from optitrack.models.search import Search
from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.windows.plan import Window

EVENT = np.dtype(
    [
        ("kind", np.int8),
        ("chosen", bool),
        ("source", np.int64, 2),
        ("target", np.int64, 2),
        ("cost", float),
        ("probability", float),
        ("link_probability", float, 2),
    ]
)


@dataclass(frozen=True)
class Recipe:
    """A model with no detections in it, and how to solve it."""

    search: Search
    costs: Sequence[Cost]
    solver: str
    time_limit: float | None


def reach_of(h: Hypotheses) -> int:
    """The most frames that a link spans, counting only frames that hold detections."""
    source, target, _ = h.distinct_links
    frame = np.cumsum(np.diff(h.cells.t, prepend=h.cells.t[:1]) > 0)
    return int((frame[target] - frame[source]).max(initial=0))


def first_rows(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """A row in the earliest frame of each hypothesis."""
    first = np.where(source[:, 1] < 0, source[:, 0], source.min(axis=1))
    return np.where(first < 0, target[:, 0], first)


def lying(events: np.ndarray, start: int, stop: int) -> np.ndarray:
    """The events that lie in these rows."""
    rows = first_rows(events["source"], events["target"])
    return events[(rows >= start) & (rows < stop)]


def solve_window(recipe: Recipe, cells: Detections, rows: Window, reach: int) -> dict[str, np.ndarray]:
    """The events that a window chose in its own frames, and all that it offers to its seams.

    ``rows`` is the window with each frame replaced by its first row.
    """
    if len(cells) > 20_000:
        gc.collect()  # Detections and what is derived from them form cycles, which keep the last window.
    model = LineageModel(recipe.search(cells), recipe.costs)
    h, holds = model.columns, model.columns.distinct_links[2]
    if reach_of(h) > reach:
        raise ValueError(f"{recipe.search.name} needs a max_gap that says how many frames its links may skip")
    solution = model.solve(recipe.solver, time_limit=recipe.time_limit)
    first, chosen = first_rows(h.source, h.target) + np.int64(rows.read_start), solution.x > 0
    offered = (first < rows.offer_stop) | (first >= rows.keep_stop)
    columns = np.flatnonzero((first >= rows.start) & (first < rows.stop) & (chosen | offered))

    events = np.zeros(len(columns), EVENT)
    events["kind"], events["chosen"], events["cost"] = h.kind[columns], chosen[columns], model.cost[columns]
    for name, local in {"source": h.source[columns], "target": h.target[columns]}.items():
        events[name] = np.where(local < 0, -1, local + np.int64(rows.read_start))
    events["probability"] = solution.probabilities[columns]
    # Each hypothesis's first link comes before all the second links, as in `Hypotheses.links`.
    of_link, firsts = (solution.probabilities @ holds.tocsr()).clip(0, 1)[holds.col], np.sum(h.kind <= MERGE)
    for slot, entries in enumerate([slice(firsts), slice(firsts, None)]):
        probability = np.zeros(len(h))
        probability[holds.row[entries]] = of_link[entries]
        events["link_probability"][:, slot] = probability[columns]
    return {
        "events": events,
        "backend": np.array(solution.backend),
        "stopped": np.array(bool(solution.limit)),
    }


def solve_seam(offered: np.ndarray, kept: np.ndarray, cells: Detections, start: int) -> np.ndarray:
    """The cheapest of the ``offered`` events that cover exactly the ports that the ``kept`` ones leave open.

    ``cells`` holds every detection that is on offer, from row ``start`` of the movie.
    """
    free = np.ones(len(offered), bool)
    for side in ("source", "target"):
        taken = kept[side][(kept[side] >= start) & (kept[side] < start + len(cells))]
        free &= ~np.isin(offered[side], taken).any(axis=1)
    events = offered[free]
    source, target = ((events[side] - start).clip(-1).astype(np.int32) for side in ("source", "target"))
    h = Hypotheses(cells, events["kind"].copy(), source, target)
    return events[solve(BinaryProgram(events["cost"].copy(), h.cover)).x > 0]

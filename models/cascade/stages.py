"""First tracklets, and joining them under gates that go from fine to coarse (Li 2016, Algorithm 3)."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from optitrack.models import costs
from optitrack.models.cascade.terms import Direction
from optitrack.models.costs.batch import lengths
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import GAP
from optitrack.models.strips import Strips
from optitrack.models.tracklet_model import TrackletModel
from optitrack.models.tracklets import Gates, Tracklets, successors
from optitrack.solvers.progress import progress

GROWTH = 1.3
#: Detections in a subsequence.
SUBSEQUENCE = 200_000
#: The most frames that a link skips before the last stage.
SHORT_GAP = 4


@dataclass(frozen=True)
class Scales:
    """The mean step of an object, the median distance between neighbours, and the widest gates."""

    step: float
    spacing: float
    max_distance: float
    max_gap: int
    #: Whether the objects are as evenly spaced as cells in a tissue.
    regular: bool
    #: The mean steps that a velocity spans. Noisy positions need more, and agile objects fewer.
    span: float = 3.0

    @classmethod
    def of(cls, cells: Detections, max_distance: float | None, max_gap: int | None) -> "Scales":
        """Measure them on detections from all over the movie."""
        sample = np.linspace(0, len(cells) - 1, min(len(cells), 10_000), dtype=int)
        points, time = cells.positions[sample], cells.time[sample]
        tree, field = Strips.of(cells), float(np.ptp(points, axis=0).max()) or 1.0
        apart = tree.nearest(points, time, 2)[0][:, 1]
        apart = apart[np.isfinite(apart) & (apart > 0)]
        spacing = float(np.median(apart)) if len(apart) else field
        # A false or missing detection makes a long step, but seldom one that is the shortest from both ends.
        steps, later = (each[:, 0] for each in tree.nearest(points, time + 1, 1))
        steps = steps[(later >= 0) & (tree.nearest(cells.positions[later], time, 1)[1][:, 0] == sample)]
        step = float(steps.clip(max=np.quantile(steps, 0.9)).mean()) if len(steps) else 0.0
        step = max(step, spacing / 1000)
        widest = max(2 * spacing, 8 * step) if max_distance is None else max_distance
        # Among points at random, a sixth have a neighbour within half the median distance.
        regular = bool(np.mean(apart < 0.5 * spacing) < 0.05) if len(apart) else False
        return cls(step, spacing, widest, 120 if max_gap is None else max_gap, regular)

    def tracklets(
        self,
        cells: Detections,
        previous: np.ndarray,
        context: np.ndarray | None = None,
        rows: np.ndarray | None = None,
    ) -> Tracklets:
        """Tracklets whose velocities span a set distance: one frame in flight, and up to eight at rest."""
        return Tracklets(cells, previous, context, frames=8, distance=self.span * self.step, rows=rows)


class Draft(NamedTuple):
    """Provisional tracks, as arrays over the detections.

    ``previous`` is the row before, or -1; ``enlargements`` says how often the gates had grown when that link
    was made, or in all if none was; ``room`` is the distance from an obvious link to the nearest rival, and
    zero for other links.
    """

    previous: np.ndarray
    enlargements: np.ndarray
    room: np.ndarray


def draft(cells: Detections, scales: Scales, solver: str) -> Draft:
    """Link subsequences on their own and in parallel, and then run the stages again across their seams."""
    cuts = np.unique([*np.searchsorted(cells.t, cells.t[::SUBSEQUENCE]), len(cells)]).tolist()

    def subsequence(rows: tuple[int, int]) -> Draft:
        part = cells if len(cuts) == 2 else _bare(cells, slice(*rows))
        linked = _first_tracklets(part, scales, solver)
        _widen(part, linked, scales, solver)
        return linked._replace(previous=np.where(linked.previous < 0, -1, linked.previous + rows[0]))

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        parts = list(progress(pool.map(subsequence, pairwise(cuts)), "Linking", len(cuts) - 1))
    whole = Draft(*map(np.concatenate, zip(*parts, strict=True)))
    if len(parts) > 1:
        _widen(cells, whole, scales, solver)
    return whole


def _bare(cells: Detections, rows: slice) -> Detections:
    """The positions alone, on the whole movie's clock."""
    table = {"t": cells.time[rows], **dict(zip(cells.axes, cells.positions[rows].T, strict=True))}
    return Detections(table, extent=(1,) * (1 + len(cells.axes)))


def _first_tracklets(cells: Detections, scales: Scales, solver: str) -> Draft:
    """Match consecutive frames at the cost ‖new − last‖ + ‖new − predicted‖ (eq. 4.2), within a gate.

    A step under a third of the way to any neighbour needs no solver. The rest of all frames are assigned at
    once, and then again with the velocities that this gave.
    """
    points, time, gate = cells.positions, cells.time, min(4 * scales.step, scales.max_distance)
    tree = Strips.of(cells)
    room = tree.nearest(points, time, 2)[0][:, 1]
    distance, nearest = (each[:, 0] for each in tree.nearest(points, time - 1, 1, gate))
    room = np.minimum(room, room[nearest])
    obvious = previous = np.where(3 * distance < room, nearest, -1)
    terms = [0.3 * costs.Distance(gate, 2), costs.Motion(gate, 2)]
    for _ in range(3):
        ends = scales.tracklets(cells, obvious, previous)
        links = Gates(gate).links(ends, ends.is_tail, ends.is_head)
        previous, before = _joined(obvious, ends, links, terms, 0.65, solver), previous
        if np.array_equal(previous, before):
            break
    return Draft(previous, np.zeros(len(cells), np.uint8), np.where(obvious < 0, 0, room).astype(np.float32))


def _widen(cells: Detections, linked: Draft, scales: Scales, solver: str) -> None:
    """Join loose ends in place, from gates of a tenth of the mean step and one frame up to the widest."""
    previous, ends = linked.previous, scales.tracklets(cells, linked.previous)
    widest = Gates(scales.max_distance, min(scales.max_gap, SHORT_GAP))
    links = ends.origin[widest.links(ends, ends.is_tail, ends.is_head)]
    distance = lengths(cells.positions[links[:, 1]] - cells.positions[links[:, 0]])
    elapsed, first = np.diff(cells.time[links]).ravel(), 0.1 * scales.step
    stages = np.ceil(np.log(np.maximum(distance / first, elapsed)) / np.log(GROWTH))
    ended = np.zeros(len(cells), bool)
    for stage in np.unique(stages):
        now = links[stages == stage]
        now = now[~ended[now[:, 0]] & (previous[now[:, 1]] < 0)]
        if _contested(now):
            rows, local = np.unique(now, return_inverse=True)
            space, time = first * GROWTH**stage, min(GROWTH**stage, widest.max_gap + 1)
            # Eq. 4.1 and 4.3: the mean of each difference over its gate. Staying apart costs η = 10.
            terms = [costs.Distance(space), costs.Motion(2 * space), costs.Gap(1 / time), Direction()]
            ends = scales.tracklets(cells, previous, rows=rows)
            previous[:] = _joined(previous, ends, local, [0.25 * term for term in terms], 10, solver)
            now = now[previous[now[:, 1]] == now[:, 0]]
        previous[now[:, 1]], linked.enlargements[now[:, 1]], ended[now[:, 0]] = (
            now[:, 0],
            min(stage, 255),
            True,
        )
    linked.enlargements[(previous < 0) & (cells.time > 0)] = min(stages.max(initial=0), 255)


def _contested(links: np.ndarray) -> bool:
    return any(len(np.unique(side)) < len(side) for side in links.T)


def _joined(
    previous: np.ndarray,
    ends: Tracklets,
    links: np.ndarray,
    terms: list[costs.Cost],
    alone: float,
    solver: str,
) -> np.ndarray:
    """``previous`` with the best assignment among ``links`` added."""
    h = ends.hypotheses(links, appear=np.unique(links[:, 1]), disappear=np.unique(links[:, 0]), reject=())
    model = TrackletModel(h, [*terms, costs.Constant(alone, "appear"), costs.Constant(alone, "disappear")])
    chosen, joined = (model.solve(solver).x > 0) & (h.kind <= GAP), previous.copy()
    joined[ends.origin[h.target[chosen, 0]]] = ends.origin[h.source[chosen, 0]]
    return joined


def firm_links(cells: Detections, linked: Draft, scales: Scales) -> np.ndarray:
    """The draft's links that need no second look, as the row before each row or -1.

    Either no rival is within three steps, or the link is long but just what the steps before and after it
    predict, as in a flight. Those steps count in both cases: a fast object may land just where another was.
    """
    previous, following = linked.previous, successors(linked.previous)
    elapsed = (cells.time - cells.time[previous]).astype(np.float32)
    speed = lengths(cells.positions - cells.positions.take(previous, axis=0)).astype(np.float32)
    speed = np.append(np.where(previous < 0, np.inf, speed / elapsed.clip(1)), np.float32(np.inf))
    firm = 3 * np.maximum(speed[previous], speed[following]) < linked.room

    rows = np.flatnonzero(~firm & (speed[:-1] > 4 * scales.step) & (previous >= 0) & (following >= 0))
    rows = rows[previous[previous[rows]] >= 0]
    path = np.column_stack([previous[previous[rows]], previous[rows], rows, following[rows]])
    change = lengths(np.diff(cells.positions[path], 2, axis=1)).max(axis=1)
    steady = change < np.minimum(0.3 * speed[rows], scales.spacing / 8)
    firm[rows[steady & (cells.time[path[:, 3]] - cells.time[path[:, 0]] == 3)]] = True
    return np.where(firm, previous, -1)

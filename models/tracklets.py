"""Tracklets: runs of detections that are taken to be one object, and the hypotheses between them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numba import njit

from optitrack.models.costs.batch import lengths
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import Hypotheses
from optitrack.models.lineage import Lineage
from optitrack.models.neighbours import distinct_pairs, found_pairs, siblings
from optitrack.models.parts import Part, register
from optitrack.models.search import Search
from optitrack.models.strips import Strips

#: Searches for neighbours that are made at a time.
QUERIES = 200_000


class Tracklets(Detections):
    """Runs of detections. As a table it holds each run's first detection (its head) and last (its tail).

    Hypotheses and cost terms therefore work on it as on any detections. It has more columns:
    ``tracklet_length``; ``velocity_*`` and ``frames_before``, the mean velocity on the way to a detection and
    how many frames that spans; and ``onward_velocity_*`` and ``frames_after`` for the way on from it.

    Parameters
    ----------
    cells
        All the detections.
    previous
        For each row of ``cells``, the row before it in its tracklet, or -1.
    context
        Links like ``previous`` to measure velocities along, if there are more of them.
    frames, distance
        A velocity spans this many links, or fewer once they cover this distance.
    rows
        The rows of ``cells`` to hold, in order, in place of all heads and tails.
    """

    def __init__(
        self,
        cells: Detections,
        previous: np.ndarray,
        context: np.ndarray | None = None,
        *,
        frames: int = 3,
        distance: float = np.inf,
        rows: np.ndarray | None = None,
    ) -> None:
        # The cascade makes dozens of these and reads few columns of each, so none is worked out until then.
        self.whole, self.previous = cells, previous
        self.axes, self.spacing, self.extent = cells.axes, cells.spacing, cells.extent
        self.images, self.sources, self._derived = cells.images, cells.sources, {}
        self._context, self._reach = previous if context is None else context, (frames, float(distance))
        following = successors(previous)
        #: The row of ``whole`` that each row is.
        self.origin = np.flatnonzero((previous < 0) | (following < 0)) if rows is None else rows
        self.is_head, self.is_tail = previous[self.origin] < 0, following[self.origin] < 0
        self.shapes = None if cells.shapes is None else cells.shapes.select(self.origin)

    @classmethod
    def of(cls, lineage: Lineage) -> "Tracklets":
        """The tracks of a lineage, cut at its divisions and merges."""
        return cls(lineage.cells, predecessors(lineage))

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        first, count = starts(self.previous)
        return first[self.origin], count[first[self.origin]]

    @property
    def first(self) -> np.ndarray:
        """The head of each row's tracklet, as a row of ``whole``."""
        return self._runs[0]

    @cached_property
    def time(self) -> np.ndarray:
        return self.whole.time[self.origin]

    @cached_property
    def positions(self) -> np.ndarray:
        return self.whole.positions.take(self.origin, axis=0)

    @cached_property
    def border_distance(self) -> np.ndarray:
        return self.whole.border_distance[self.origin]

    def _motion(self, onward: bool) -> tuple[np.ndarray, np.ndarray]:
        def measured(_: Detections) -> tuple[np.ndarray, np.ndarray]:
            path = successors(self._context) if onward else self._context
            return velocities(self.whole.positions, self.whole.time, path, self.origin, *self._reach)

        return self.derived(measured, ("motion", onward))

    def velocity(self, *, onward: bool = False) -> np.ndarray:
        """(n, 2 or 3) velocities per step, with the spacing applied."""
        return self._motion(onward)[0]

    @cached_property
    def _own_columns(self) -> list[str]:
        speeds = [f"{way}velocity_{axis}" for way in ("", "onward_") for axis in self.axes]
        return ["tracklet_length", "frames_before", "frames_after", *speeds]

    def __len__(self) -> int:
        return len(self.origin)

    def __contains__(self, column: str) -> bool:
        return column in self._own_columns or column in self.whole

    def __getitem__(self, column: str) -> np.ndarray:
        if column not in self._own_columns:
            return self.derived(lambda _: self.whole[column][self.origin], ("column", column))
        if column == "tracklet_length":
            return self._runs[1]
        velocity, span = self._motion(column.startswith(("onward", "frames_after")))
        if column.startswith("frames"):
            return span
        axis = self.axes.index(column[-1])
        return velocity[:, axis] / self.spacing[axis]

    @cached_property
    def _table(self) -> pd.DataFrame:
        table = self.whole._table.take(self.origin).reset_index(drop=True)
        return table.assign(**{name: self[name] for name in self._own_columns})

    def hypotheses(
        self,
        links: np.ndarray,
        tails: np.ndarray | None = None,
        heads: np.ndarray | None = None,
        **more: object,
    ) -> Hypotheses:
        """These (tail, head) links, each tracklet's start, end and reject, and ``more`` for `Hypotheses.of`.

        The masks ``tails`` and ``heads`` limit which ends need explaining.
        """
        tails, heads = self.is_tail if tails is None else tails, self.is_head if heads is None else heads
        if "reject" not in more:
            runs = np.column_stack([np.flatnonzero(tails), np.searchsorted(self.origin, self.first[tails])])
            more["reject"] = runs[heads[runs[:, 1]]]
        ends = {"appear": np.flatnonzero(heads), "disappear": np.flatnonzero(tails)}
        return Hypotheses.of(self, links=links, **(ends | more))  # type: ignore[arg-type]

    def rejected(self, joints: Lineage) -> np.ndarray:
        """A mask over ``whole`` of the tracklets whose heads are rejected in a lineage over this table."""
        heads = np.zeros(len(self.whole), bool)
        heads[self.origin[joints.rejected]] = True
        return heads[starts(self.previous)[0]]

    def joined(self, joints: Lineage) -> np.ndarray:
        """``previous`` with the one-to-one links of a lineage over this table, less what it rejects."""
        previous, before = np.where(self.rejected(joints), -1, self.previous), predecessors(joints)
        previous[self.origin[before >= 0]] = self.origin[before[before >= 0]]
        return previous

    def __str__(self) -> str:
        return f"{np.count_nonzero(self.is_head):,} tracklets of {self.whole}"


@register
@dataclass(frozen=True)
class Gates(Search):
    """Hypotheses from each tracklet's tail to the heads that follow it nearby.

    Parameters
    ----------
    max_distance, max_gap
        The longest link, and the most frames that it may skip. A link that skips frames may be longer by one
        and a half times the way that either end would have covered in them.
    neighbours
        How many heads a tail looks at in each frame, and how many tails a head.
    divisions, merges
        Whether to pair up the links from a tail, and the links to a head.
    sibling_distance, sibling_gap
        How far apart two daughters or merging parents may be, and how many frames their links may skip.
    """

    max_distance: float
    max_gap: int = 0
    neighbours: int = 3
    divisions: bool = True
    merges: bool = True
    sibling_distance: float = np.inf
    sibling_gap: int = 0

    def __post_init__(self) -> None:
        if not (self.max_distance >= 0 and self.max_gap >= 0 and self.neighbours >= 1):
            raise ValueError(f"{self} needs a neighbour, and a distance and a gap that are not negative")

    def __call__(self, cells: Detections) -> Hypotheses:
        if not isinstance(cells, Tracklets):
            cells = Tracklets(cells, np.full(len(cells), -1))
        return self.between(cells, cells.is_tail, cells.is_head)

    def between(self, cells: Tracklets, tails: np.ndarray, heads: np.ndarray) -> Hypotheses:
        """The hypotheses that explain the ends in two masks of rows."""
        links = self.links(cells, tails, heads)
        near = links[np.diff(cells.time[links]).ravel() <= self.sibling_gap + 1]
        return cells.hypotheses(
            links,
            tails,
            heads,
            divisions=self._paired(cells, near, cells.velocity(onward=True)) if self.divisions else (),
            merges=self._paired(cells, near[:, ::-1], cells.velocity())[:, [1, 2, 0]] if self.merges else (),
            search=self,
        )

    def links(self, cells: Tracklets, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """The (tail, head) candidates between two masks of rows: those nearest to where each is heading."""
        points, time, pairs = cells.positions, cells.time, []
        steps = np.arange(1, int(min(self.max_gap + 1, time.max(initial=0))) + 1)
        for way, askers, others in ((1, tails, heads), (-1, heads, tails)):
            askers, others = np.flatnonzero(askers), np.flatnonzero(others)
            strips, velocity = Strips(points[others], time[others]), way * cells.velocity(onward=way < 0)
            speed = lengths(velocity)
            for some in np.array_split(askers, len(askers) * len(steps) // QUERIES + 1):
                asker, step = np.tile(some, len(steps)), np.repeat(steps, len(some))
                peopled = np.isin(time[asker] + way * step, strips.time)
                asker, step = asker[peopled], step[peopled]
                aim = points.take(asker, 0) + velocity.take(asker, 0) * (step.clip(max=3) / 2)[:, None]
                reach = self.max_distance + 1.5 * speed[asker] * (step - 1)
                query, other = found_pairs(
                    strips.nearest(
                        aim, time[asker] + way * step, self.neighbours, reach + 1.5 * speed[asker]
                    )[1]
                )
                asker, other = asker[query], others[other]
                within = lengths(points.take(asker, 0) - points.take(other, 0)) <= reach[query]
                pairs.append((asker[within], other[within])[::way])
        return distinct_pairs(pairs)

    def _paired(self, cells: Tracklets, links: np.ndarray, velocity: np.ndarray) -> np.ndarray:
        """(one, sibling, sibling) rows, from (one, sibling) links. A fast sibling may be further away."""
        one, other = links.T
        a, b = siblings(one, lengths(cells.positions[other] - cells.positions[one]), self.neighbours + 1)
        slack = lengths(velocity[other[a]]) + lengths(velocity[other[b]])
        close = (
            lengths(cells.positions[other[a]] - cells.positions[other[b]]) <= self.sibling_distance + slack
        )
        return np.column_stack([one[a], other[a], other[b]])[close]


def ports(constraint: Part) -> tuple[list[int], list[int]]:
    """The ids whose way out a constraint speaks of, and those whose way in it does."""
    name, settings = constraint.name, constraint.settings()
    if name in ("Link", "NoLink"):
        return [settings["source"]], [settings["target"]]
    if name in ("Division", "NoDivision"):
        return [settings["mother"]], [] if settings["daughters"] is None else list(settings["daughters"])
    if name in ("Exclusion", "MinCycle"):
        raise ValueError(f"{name} cannot be applied to tracklets; use a LineageModel")
    out, into = name in ("Disappear", "NoDetection"), name in ("Appear", "Detection", "NoDetection")
    return [settings.get("id", -1)] * out, [settings.get("id", -1)] * into


def predecessors(lineage: Lineage) -> np.ndarray:
    """The row before each row, or -1, leaving out the links of divisions and merges."""
    plain = (lineage.child_counts[lineage.source] == 1) & (lineage.parent_counts[lineage.target] == 1)
    previous = np.full(len(lineage.cells), -1, np.int32)
    previous[lineage.target[plain]] = lineage.source[plain]
    return previous


@njit(cache=True, nogil=True)
def successors(previous: np.ndarray) -> np.ndarray:
    """The row after each row, or -1."""
    following = np.full_like(previous, -1)
    for row in range(len(previous)):
        if previous[row] >= 0:
            following[previous[row]] = row
    return following


@njit(cache=True, nogil=True)
def starts(previous: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each row's run and, at each first row, the run's length."""
    first, count = np.empty_like(previous), np.zeros_like(previous)
    for row in range(len(previous)):
        first[row] = row if previous[row] < 0 else first[previous[row]]
        count[first[row]] += 1
    return first, count


@njit(cache=True, nogil=True)
def velocities(
    points: np.ndarray, time: np.ndarray, path: np.ndarray, rows: np.ndarray, links: int, distance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The mean velocity along ``path`` from each of ``rows``, and the frames that it spans."""
    velocity, span = np.zeros((len(rows), points.shape[1])), np.zeros(len(rows), np.int32)
    for k in range(len(rows)):
        row = other = rows[k]
        for _ in range(links):
            if path[other] < 0:
                break
            other, squared = path[other], 0.0
            for axis in range(points.shape[1]):
                squared += (points[other, axis] - points[row, axis]) ** 2
            if squared >= distance**2:
                break
        span[k] = abs(time[other] - time[row])
        for axis in range(points.shape[1] * (other != row)):
            velocity[k, axis] = (points[other, axis] - points[row, axis]) / (time[other] - time[row])
    return velocity, span

"""Finding the hypotheses worth considering."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from optitrack.models.detections import Detections
from optitrack.models.hypothesis import Hypotheses
from optitrack.models.neighbours import FrameTree, distinct_pairs, found_pairs, siblings
from optitrack.models.parts import Part, register

#: Pricing and solving take about 150 bytes for each.
MOST_HYPOTHESES = 30_000_000
MOST_DAUGHTERS = 8


@dataclass(frozen=True)
class Search(Part, ABC):
    """A rule that proposes hypotheses for any detections."""

    @abstractmethod
    def __call__(self, cells: Detections) -> Hypotheses: ...

    def findings(self, cells: Detections) -> list[str]:
        """What the search estimated from these detections, as lines to show."""
        return []

    def allows_divisions(self) -> bool:
        return getattr(self, "divisions", True)


@register
@dataclass(frozen=True)
class Nearby(Search):
    """Links to nearby detections and overlapping masks. See `hypotheses` for the settings."""

    max_distance: float | None = None
    max_gap: int = 0
    neighbours: int | None = None
    divisions: bool = True
    overlap: bool = True

    def __post_init__(self) -> None:
        if self.max_distance is not None and not self.max_distance >= 0:
            raise ValueError(f"max_distance must not be negative, and is {self.max_distance}")
        for name, least in {"max_gap": 0, "neighbours": 1}.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | np.integer) and value >= least):
                raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")

    def __call__(self, cells: Detections) -> Hypotheses:
        links = self._links(cells)
        divisions = np.empty((0, 3))
        if self.divisions:
            source, target = links.T
            distance = np.linalg.norm(cells.positions[target] - cells.positions[source], axis=1)
            a, b = siblings(source, distance * (cells.time[target] - cells.time[source]), MOST_DAUGHTERS)
            divisions = np.column_stack([source[a], np.sort([target[a], target[b]], axis=0).T])
        return Hypotheses.of(cells, links=links, divisions=divisions, search=self)

    def _links(self, cells: Detections) -> np.ndarray:
        points, time = cells.positions, cells.time
        steps = range(1, min(self.max_gap + 1, time.max(initial=0)) + 1)
        radius = np.inf if self.max_distance is None else self.max_distance
        count = self.neighbours or (6 if self.max_distance is None else None)
        tree = FrameTree(points, time)
        self._refuse_too_many(cells, tree, steps, radius, count or np.inf)
        pairs = []
        for step in steps:
            if count is None:
                pairs.append(tree.within(points, time + step, radius))
            else:
                count = min(count, int(np.bincount(time).max()))
                pairs.append(found_pairs(tree.nearest(points, time + step, count, radius)[1]))
                pairs.append(found_pairs(tree.nearest(points, time - step, count, radius)[1])[::-1])
        if self.overlap and cells.shapes is not None:
            frames = list(cells.frames.values())
            pairs += [
                cells.shapes.overlapping(earlier, later)
                for earlier, later in pairwise(frames)
                if time[later.start] - time[earlier.start] == 1
            ]
        return distinct_pairs(pairs)

    def _refuse_too_many(
        self, cells: Detections, tree: FrameTree, steps: range, radius: float, most: float
    ) -> None:
        if not steps:
            return
        sample = np.linspace(0, len(cells) - 1, min(len(cells), 200)).astype(int)
        points, time = cells.positions[sample], cells.time[sample]
        links = sum(np.minimum(tree.count_within(points, time + step, radius), most) for step in steps)
        daughters = np.minimum(links, MOST_DAUGHTERS) * self.divisions
        total = len(cells) * np.mean(3 + links + daughters * (daughters - 1) / 2)
        if total > MOST_HYPOTHESES:
            raise ValueError(
                f"this would make about {total:,.0f} hypotheses (the limit is {MOST_HYPOTHESES:,}); "
                "lower max_distance or max_gap, or keep only the nearest few with neighbours"
            )


def hypotheses(
    cells: Detections,
    max_distance: float | None = None,
    max_gap: int = 0,
    *,
    neighbours: int | None = None,
    divisions: bool = True,
    overlap: bool = True,
) -> Hypotheses:
    """Candidate moves, gaps and divisions, and an appearance, disappearance and reject for each detection.

    Parameters
    ----------
    cells
        The detections.
    max_distance
        The longest link, in the units of the spacing.
    max_gap
        How many frames in a row a cell may be missing from.
    neighbours
        Keep only the links from or to a detection's nearest few in each frame. By default all links within
        ``max_distance`` are kept or, without one, the nearest six.
    divisions
        Whether to pair up each detection's eight shortest links as divisions.
    overlap
        Whether masks that overlap in consecutive frames are linked however far apart their centres are.

    Examples
    --------
    >>> cells = Detections({"t": [0, 1, 1], "y": [0, 0, 0], "x": [0, -2, 2]})
    >>> print(hypotheses(cells, max_distance=3))
    2 move, 1 division, 3 appear, 3 disappear, 3 reject
    """
    return Nearby(max_distance, max_gap, neighbours, divisions, overlap)(cells)

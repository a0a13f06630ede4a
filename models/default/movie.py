"""Detections in a form that does not depend on their units, the order of their axes, or of their rows."""

from functools import cached_property

import numpy as np

from optitrack.models.costs.batch import lengths
from optitrack.models.default.drift import shifts
from optitrack.models.default.nearest import nearest
from optitrack.models.default.overrides import Overrides
from optitrack.models.detections import Detections

NEIGHBOURS = 12
#: On fewer detections, two threads mostly wait for each other.
LEAST_THREADED = 8000
#: Columns that describe a cell's looks, where the table has them.
LOOKS = ("area", "intensity", "elongation")


class Movie:
    """What can be measured before any link is known. Row ``k`` here is row ``order[k]`` of the detections.

    Attributes
    ----------
    points
        Positions in units of ``unit``, along those of the ``axes`` that vary, with large shifts removed.
    frame
        Each detection's place among the frames that have any, whose first rows are ``starts``.
    shapes
        The detections' masks, in their own order, unless those only mark places.
    neighbours, spacing
        The nearest others in the same frame, and the local distance between cells.
    """

    def __init__(self, cells: Detections, overrides: Overrides) -> None:
        self.cells, self.overrides = cells, overrides
        self.threads = 1 if len(cells) < LEAST_THREADED else 2
        self.shapes = None if cells.shapes is None or _are_markers(cells.shapes.sizes) else cells.shapes
        positions = cells.positions - cells.positions.min(axis=0)
        spread = positions.std(axis=0)
        self.axes = np.argsort(-spread, kind="stable")[: max(2, np.count_nonzero(spread))]
        self.unit = float(positions.max()) or 1.0
        # Rounding makes ties in distance break the same way in any units.
        points = np.rint(positions[:, self.axes] / self.unit * 2**26) / 2**26
        self.order = np.lexsort((*points.T[::-1], cells.time))
        self.rank = np.argsort(self.order)
        self.seen, self.time = np.ascontiguousarray(points[self.order]), cells.time
        self.starts = np.array([*(rows.start for rows in cells.frames.values()), len(cells)])
        self.counts = np.diff(self.starts)
        self.frame = np.repeat(np.arange(len(self.counts)), self.counts)

        rows, distances = nearest(self.seen, self.starts, self.seen, self.frame, NEIGHBOURS + 1)
        self.neighbours, self.gaps = rows[:, 1:], distances[:, 1:]
        self.spacing = self._spacing()
        self.shifts = self._shifts()
        self.points = self.seen - np.cumsum(self.shifts, axis=0)[self.frame]

    def __len__(self) -> int:
        return len(self.time)

    @property
    def dimensions(self) -> int:
        return len(self.axes)

    def frame_mean(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1]) / self.counts

    def nearest(self, queries: np.ndarray, ahead: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows and distances of the ``count`` nearest to each detection's query, ``ahead`` frames on."""
        return nearest(self.points, self.starts, queries, self.frame + ahead, count)

    def _spacing(self) -> np.ndarray:
        """A blend of the distance to the nearest three and the frame's usual one, at most 100 steps."""
        steps = nearest(self.seen, self.starts, self.seen, self.frame + 1, 1)[1]
        steps = steps[np.isfinite(steps) & (steps > 0)]
        most = 100 * float(np.median(steps)) if len(steps) else 1.0
        near = self.gaps[:, :3]
        known = np.isfinite(near) & (near > 0)
        alone = ~known.any(axis=1)
        # Two sisters alone in the field say little about how far apart cells are.
        few = np.maximum(4 / self.counts[self.frame], 1) ** 2
        mean = few * np.where(known, near, 0).sum(axis=1) / (known.sum(axis=1) + alone)
        local = np.log(np.where(alone, most, np.minimum(mean, most)))
        return np.exp((local + self.frame_mean(local)[self.frame]) / 2)

    def _shifts(self) -> np.ndarray:
        drift = np.asarray(self.overrides.drift or 0.0, float)
        if drift.shape not in ((), (len(self.cells.axes),)) or (drift.any() and not drift.shape):
            raise ValueError(f"drift must be 0, or a shift along each of {', '.join(self.cells.axes)}")
        elapsed = np.diff(self.time[self.starts[:-1]], prepend=0)
        steady = np.outer(elapsed, np.broadcast_to(drift, len(self.cells.axes))[self.axes] / self.unit)
        steadied = self.seen - np.cumsum(steady, axis=0)[self.frame]
        return steady + shifts(steadied, self.starts, self.frame_mean(self.spacing), self.overrides.jolts)

    @cached_property
    def carried(self) -> np.ndarray:
        """The large ``shifts`` that took all cells along, as with an embryo, and left the same ones seen."""
        centres = np.add.reduceat(self.seen, self.starts[:-1]) / self.counts[:, None]
        moves, sizes = np.diff(centres, axis=0, prepend=centres[:1]), lengths(self.shifts)
        along = (sizes > 2 * self.frame_mean(self.spacing)) & (lengths(moves - self.shifts) < sizes / 3)
        return self.shifts * along[:, None]

    @cached_property
    def placed(self) -> np.ndarray:
        """Positions within the field that cells are seen in."""
        return self.seen - np.cumsum(self.carried, axis=0)[self.frame]

    @cached_property
    def box(self) -> np.ndarray:
        """The corners of that field, which a few stray detections do not move."""
        return np.quantile(self.placed, [0.002, 0.998], axis=0)

    def border(self, moved: np.ndarray | float = 0.0) -> np.ndarray:
        """How far inside the box each detection is, after it is moved."""
        points = self.placed + moved
        return np.minimum.reduce(list(np.minimum(points - self.box[0], self.box[1] - points).T))

    @cached_property
    def looks(self) -> dict[str, np.ndarray]:
        """Logarithms of the `LOOKS` over their medians, for those that are given and vary."""
        looks = {}
        for name in LOOKS if self.shapes is self.cells.shapes else ["intensity"]:
            column = self.cells.column_like(name)
            if column is not None and self.cells[column].dtype.kind in "iuf":
                values = self.cells[column][self.order].astype(float)
                known = np.isfinite(values) & (values > 0)
                if known.mean() > 0.9 and np.ptp(values[known]) > 0:
                    looks[name] = np.log(np.where(known, values / np.median(values[known]), 1))
        return looks

    def in_input_units(self, vectors: np.ndarray) -> np.ndarray:
        """Displacements along the detections' own axes, in the units of their spacing."""
        return vectors @ np.eye(len(self.cells.axes))[self.axes] * self.unit


def _are_markers(sizes: np.ndarray) -> bool:
    """Whether the masks are one stamp, cut at times by a neighbour or the edge, but never to a speck."""
    usual = np.median(sizes)
    return len(sizes) >= 300 and np.mean(sizes == usual) > 0.9 and sizes.min() > usual / 10

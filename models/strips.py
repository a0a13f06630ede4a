"""Nearest neighbours within a frame, for movies of many frames with few detections in each."""

import numpy as np
from numba import njit

from optitrack.models.detections import Detections


class Strips:
    """Each frame's points in order along the field's longest axis, so that a query scans a narrow strip.

    It answers as `FrameTree.nearest` does, but costs next to nothing to build, which suits the cascade's
    many searches among loose ends. ``time`` must be in order.
    """

    def __init__(self, points: np.ndarray, time: np.ndarray) -> None:
        self.points, self.time = _plain(points, float), _plain(time, np.int64)
        spans = [np.ptp(values) if len(values) else 0.0 for values in points.T]
        self.axis = int(np.argmax(spans))
        frame = np.cumsum(np.diff(time, prepend=time[:1]) > 0) * (2 * max(spans) or 1.0)
        frame += points[:, self.axis]
        self.order = np.argsort(frame).astype(np.int32)

    @classmethod
    def of(cls, cells: Detections) -> "Strips":
        """The strips of all these detections, which keep them."""
        return cells.derived(lambda cells: cls(cells.positions, cells.time), cls)

    def nearest(
        self, points: np.ndarray, time: np.ndarray, count: int, radius: float | np.ndarray = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """(queries, count) distances and rows of the nearest in frame ``time``, padded with inf and -1."""
        distances, rows = np.empty((len(points), count)), np.full((len(points), count), -1, np.int32)
        queries = (
            _plain(points, float),
            _plain(time, np.int64),
            _plain(np.broadcast_to(radius, len(time)), float),
        )
        _scan(self.points, self.time, self.order, self.axis, *queries, distances, rows)
        return distances, rows


def _plain(array: np.ndarray, dtype: type) -> np.ndarray:
    """A contiguous, read-only view, since each other kind of array would be compiled for anew."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


@njit(cache=True, nogil=True)
def _scan(
    points: np.ndarray,
    time: np.ndarray,
    order: np.ndarray,
    axis: int,
    queries: np.ndarray,
    when: np.ndarray,
    radius: np.ndarray,
    distances: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Fill in ``distances`` and ``rows``. A query's distances are squared until it is answered."""
    start = stop = 0
    last = rows.shape[1] - 1
    for q in range(len(queries)):
        if q == 0 or when[q] != when[q - 1]:
            start, stop = np.searchsorted(time, when[q]), np.searchsorted(time, when[q] + 1)
        at, low, size = queries[q, axis], start, stop - start
        while size > 1:
            low += (size // 2) * (points[order[low + size // 2], axis] < at)
            size -= size // 2
        # The scan goes outwards on both sides at once, until neither can hold anything nearer.
        left, right, worst = min(low, stop - 1), low + 1, radius[q] ** 2 * (1 + 1e-9)
        for k in range(last + 1):
            distances[q, k] = worst
        while left >= start or right < stop:
            for side in range(2):
                place = right if side else left
                if not start <= place < stop:
                    continue
                row = order[place]
                if (points[row, axis] - at) ** 2 > worst:
                    left, right = (left, stop) if side else (start - 1, right)
                    continue
                left, right, distance = left - 1 + side, right + side, 0.0
                for each in range(points.shape[1]):
                    distance += (points[row, each] - queries[q, each]) ** 2
                if distance <= worst:
                    k = last
                    while k and distances[q, k - 1] >= distance:
                        distances[q, k], rows[q, k] = distances[q, k - 1], rows[q, k - 1]
                        k -= 1
                    distances[q, k], rows[q, k] = distance, row
                    worst = distances[q, last]
        for k in range(last + 1):
            distances[q, k] = np.inf if rows[q, k] < 0 else np.sqrt(distances[q, k])

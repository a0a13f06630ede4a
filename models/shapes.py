"""The pixels of detections, run-length coded so that they are small and may overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

Z, Y, START, STOP = range(4)
BLOCK = 64


@dataclass(frozen=True, eq=False)
class Shapes:
    """Shape ``i`` is ``runs[starts[i]:starts[i + 1]]``, which is never empty.

    A run is an int32 row (z, y, first x, last x + 1), with z = 0 in 2D. A shape's runs are in raster order.
    """

    runs: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def from_labels(cls, frame: np.ndarray) -> tuple[np.ndarray, "Shapes"]:
        """The non-zero labels of a ([z,] y, x) frame in ascending order, and their shapes."""
        runs, values = _encode(np.ascontiguousarray(frame).reshape((1, *frame.shape)[-3:]))
        order = np.argsort(values, kind="stable")
        labels, starts = np.unique(values[order], return_index=True)
        return labels, cls(runs[order], np.append(starts, len(runs)))

    @classmethod
    def concatenate(cls, parts: Sequence["Shapes"]) -> "Shapes":
        runs = np.concatenate([np.empty((0, 4), np.int32), *(part.runs for part in parts)])
        return cls(runs, np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)])))

    def select(self, rows: np.ndarray) -> "Shapes":
        counts = self.starts[rows + 1] - self.starts[rows]
        starts = np.append(0, np.cumsum(counts))
        return Shapes(
            self.runs[np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])], starts
        )

    @cached_property
    def sizes(self) -> np.ndarray:
        """Pixels in each shape."""
        return np.add.reduceat(self.runs[:, STOP] - self.runs[:, START], self.starts[:-1], dtype=np.int64)

    @cached_property
    def boxes(self) -> np.ndarray:
        """(n, 2, 3) first and last (z, y, x) of each shape."""
        low = np.minimum.reduceat(self.runs[:, [Z, Y, START]], self.starts[:-1])
        high = np.maximum.reduceat(self.runs[:, [Z, Y, STOP]], self.starts[:-1]) - np.array(
            [0, 0, 1], np.int32
        )
        return np.stack([low, high], axis=1)

    def shared(self, first: np.ndarray, second: np.ndarray, shift: np.ndarray | None = None) -> np.ndarray:
        """Pixels in common for each pair of rows, after moving the first by ([z,] y, x) ``shift`` pixels."""
        moves = np.zeros((len(first), 3), np.int64)
        if shift is not None:
            moves[:, -shift.shape[1] :] = np.rint(shift)
        return _shared(
            self.runs, self.starts, self.boxes, first.astype(np.int64), second.astype(np.int64), moves
        )

    def iou(self, first: np.ndarray, second: np.ndarray, shift: np.ndarray | None = None) -> np.ndarray:
        """Intersection over union for each pair of rows, as in `shared`."""
        shared = self.shared(first, second, shift)
        return shared / (self.sizes[first] + self.sizes[second] - shared)

    def overlapping(self, first: slice, second: slice) -> tuple[np.ndarray, np.ndarray]:
        """The pairs of a row in ``first`` and a row in ``second`` that share a pixel."""
        a, b = _meeting_boxes(self.boxes[first], self.boxes[second]).T
        a, b = a + first.start, b + second.start
        touch = self.shared(a, b) > 0
        return a[touch], b[touch]

    def paint(self, frame: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
        """Fill the shapes of ``rows`` with ``values`` in a ([z,] y, x) frame."""
        _paint(frame if frame.ndim == 3 else frame[None], self.runs, self.starts, rows, values)


@njit(cache=True, nogil=True)
def _encode(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    depth, height, width = frame.shape
    flat = frame.ravel()
    after, before = flat[1:], flat[:-1]
    changes = np.zeros(len(flat) // BLOCK + 1, np.uint8)  # Counting by blocks compiles to vector code.
    for block in range(len(changes)):
        a, b, count = after[block * BLOCK : (block + 1) * BLOCK], before[block * BLOCK :], 0
        for i in range(len(a)):
            count += a[i] != b[i]
        changes[block] = count
    most = depth * height + int(changes.sum())  # A run starts a line or follows a change.
    runs, values, count = np.empty((most, 4), np.int32), np.empty(most, frame.dtype), 0
    for z in range(depth):
        for y in range(height):
            line, x, offset = frame[z, y], 0, (z * height + y) * width - 1
            while x < width:
                start, value = x, line[x]
                x += 1
                while x < width and line[x] == value:
                    x += 1 if changes[(offset + x) // BLOCK] else BLOCK - (offset + x) % BLOCK
                x = min(x, width)
                if value:
                    runs[count, Z], runs[count, Y], runs[count, START], runs[count, STOP] = z, y, start, x
                    values[count] = value
                    count += 1
    return runs[:count], values[:count]


@njit(cache=True, nogil=True)
def _shared(
    runs: np.ndarray,
    starts: np.ndarray,
    boxes: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    moves: np.ndarray,
) -> np.ndarray:
    shared = np.zeros(len(first), np.int64)
    for pair in range(len(first)):
        a, b, apart = first[pair], second[pair], False
        for axis in range(3):
            apart |= boxes[a, 0, axis] + moves[pair, axis] > boxes[b, 1, axis]
            apart |= boxes[a, 1, axis] + moves[pair, axis] < boxes[b, 0, axis]
        dz, dy, dx = moves[pair, 0], moves[pair, 1], moves[pair, 2]
        i, j = starts[a], starts[b]
        while not apart and i < starts[a + 1] and j < starts[b + 1]:
            ahead = (runs[i, Z] + dz - runs[j, Z]) or (runs[i, Y] + dy - runs[j, Y])
            if not ahead:
                stop = runs[i, STOP] + dx
                shared[pair] += max(0, min(stop, runs[j, STOP]) - max(runs[i, START] + dx, runs[j, START]))
                ahead = stop - runs[j, STOP]
            i += ahead <= 0
            j += ahead >= 0
    return shared


@njit(cache=True, nogil=True)
def _meeting_boxes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    order = np.argsort(second[:, 0, 1])
    tops = second[order, 0, 1]
    tallest = (second[:, 1, 1] - second[:, 0, 1]).max()
    pairs = []
    for a in range(len(first)):
        for b in order[
            np.searchsorted(tops, first[a, 0, 1] - tallest) : np.searchsorted(tops, first[a, 1, 1] + 1)
        ]:
            meet = True
            for axis in range(3):
                meet &= first[a, 0, axis] <= second[b, 1, axis] and second[b, 0, axis] <= first[a, 1, axis]
            if meet:
                pairs.append(a)
                pairs.append(b)
    return np.array(pairs).reshape(-1, 2)


@njit(cache=True, nogil=True)
def _paint(
    frame: np.ndarray, runs: np.ndarray, starts: np.ndarray, rows: np.ndarray, values: np.ndarray
) -> None:
    for k, row in enumerate(rows):
        for run in runs[starts[row] : starts[row + 1]]:
            frame[run[Z], run[Y], run[START] : run[STOP]] = values[k]

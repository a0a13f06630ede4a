"""Nearest neighbours among points that are sorted by frame and then along their first axis."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def find(
    points: np.ndarray, start: int, stop: int, query: np.ndarray, rows: np.ndarray, squares: np.ndarray
) -> None:
    """Fill ``rows`` and ``squares`` with the nearest of ``points[start:stop]`` and their distances²."""
    last = len(rows) - 1
    for k in range(last + 1):
        rows[k], squares[k] = -1, np.inf
    low, high = start, stop
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if points[middle, 0] < query[0] else (low, middle)
    low -= 1
    while True:  # Outwards on both sides, until the first axis alone puts the points too far away.
        below = (points[low, 0] - query[0]) ** 2 if low >= start else np.inf
        above = (points[high, 0] - query[0]) ** 2 if high < stop else np.inf
        square = min(below, above)
        if square >= squares[last]:
            return
        row = low if below < above else high
        low, high = low - (below < above), high + (below >= above)
        for axis in range(1, len(query)):
            square += (points[row, axis] - query[axis]) ** 2
        if square < squares[last]:
            k = last
            while k and squares[k - 1] > square:
                rows[k], squares[k] = rows[k - 1], squares[k - 1]
                k -= 1
            rows[k], squares[k] = row, square


@njit(cache=True, nogil=True)
def nearest(
    points: np.ndarray, starts: np.ndarray, queries: np.ndarray, frames: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """(queries, count) rows and distances of the nearest in each query's frame, padded with -1 and inf."""
    rows, squares = np.empty((len(queries), count), np.int64), np.empty((len(queries), count))
    for k, frame in enumerate(frames):
        start, stop = (starts[frame], starts[frame + 1]) if 0 <= frame < len(starts) - 1 else (0, 0)
        find(points, start, stop, queries[k], rows[k], squares[k])
    return rows, np.sqrt(squares)

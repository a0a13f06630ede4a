"""Shifts of the whole field that are too large for nearest neighbours to follow."""

import numpy as np
from numba import njit

from optitrack.models.default.nearest import find

MOST_SAMPLES, MOST_VOTERS, BUCKETS = 200, 50, 1 << 14
#: In a restless packed sheet, a vote can be half a cell out, and closes in slowly.
REFINEMENTS = 6


def shifts(points: np.ndarray, starts: np.ndarray, spacing: np.ndarray, reach: float) -> np.ndarray:
    """The shift into each frame from the one before: zero unless another fits far better than chance would.

    ``spacing`` is each frame's distance between cells, and ``reach`` the largest shift in those units.
    """
    found, counts = np.zeros((len(spacing), points.shape[1])), np.diff(starts)
    if reach:
        for frame in np.flatnonzero(np.minimum(counts[:-1], counts[1:]) >= 5):
            earlier, later = (
                points[starts[frame] : starts[frame + 1]],
                points[starts[frame + 1] : starts[frame + 2]],
            )
            sample = earlier[:: len(earlier) // MOST_SAMPLES + 1].copy()
            unit, still = spacing[frame], found[0]
            misfit = _fit(sample, later, still.copy(), unit, 0)
            if misfit < np.log(0.12):
                continue
            guesses = _votes(sample[:: len(sample) // MOST_VOTERS + 1].copy(), later, unit, reach * unit)
            guesses = np.vstack([guesses, later.mean(axis=0) - earlier.mean(axis=0)])
            misfits = [_fit(sample, later, guess, unit, REFINEMENTS) for guess in guesses]
            # The best of many shifts gains about 2 / √n on unrelated frames.
            if misfit - min(misfits) > 2.4 / np.sqrt(len(sample)):
                found[frame + 1] = guesses[np.argmin(misfits)]
    return found


@njit(cache=True, nogil=True)
def _votes(voters: np.ndarray, later: np.ndarray, unit: float, reach: float) -> np.ndarray:
    """The commonest displacement from a voter to any later point, on two fine grids and two coarse ones."""
    axes = voters.shape[1]
    winners, most, tally = np.zeros((4, axes)), np.zeros(4), np.zeros((4, BUCKETS), np.int32)
    for voter in voters:
        for point in later:
            square = 0.0
            for axis in range(axes):
                square += (point[axis] - voter[axis]) ** 2
            if square > reach**2:
                continue
            for grid in range(4):
                key, fineness = 0, (8.0 if grid < 2 else 2.5) / unit
                for axis in range(axes):
                    key = key * 7919 + int((point[axis] - voter[axis]) * fineness + 4096 + 0.5 * (grid % 2))
                tally[grid, key % BUCKETS] += 1
                if tally[grid, key % BUCKETS] > most[grid]:
                    most[grid] += 1
                    for axis in range(axes):
                        winners[grid, axis] = point[axis] - voter[axis]
    return winners


@njit(cache=True, nogil=True)
def _fit(sample: np.ndarray, later: np.ndarray, shift: np.ndarray, unit: float, steps: int) -> float:
    """Improve ``shift`` in place, and return the mean log distance left to the nearest later point."""
    axes, misfit = len(shift), 0.0
    query, row, square = np.empty(axes), np.empty(1, np.int64), np.empty(1)
    for step in range(steps + 1):
        pull, total, misfit = np.zeros(axes), 0.0, 0.0
        for point in sample:
            for axis in range(axes):
                query[axis] = point[axis] + shift[axis]
            find(later, 0, len(later), query, row, square)
            relative = min(square[0] / unit**2, 1.0)
            weight = 1 / (0.03 + relative) ** 2
            misfit, total = misfit + 0.5 * np.log(relative + 0.002), total + weight
            for axis in range(axes):
                pull[axis] += weight * (later[row[0], axis] - query[axis])
        for axis in range(axes if step < steps else 0):
            shift[axis] += pull[axis] / total
    return misfit / len(sample)

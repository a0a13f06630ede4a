"""What a cell's neighbours are believed to do, and whether a link moves it as they move."""

import numpy as np
from numba import njit

from optitrack.models.default.candidates import Beliefs, Candidates
from optitrack.models.default.motion import Motion

COMPANIONS = 5


def disagreement(motion: Motion, beliefs: Beliefs, found: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """How each link's velocity differs from the source's nearest neighbour's, and from the nearest few's.

    A neighbour's velocity is the mean over its believed links that would remain if this link were true. Of
    two cells that travel side by side, that favours the links which keep them on their sides.
    """
    known, movie = beliefs.candidates, motion.movie
    weight = beliefs.of.link + 0.3 * beliefs.in_division
    likely = np.flatnonzero(weight > 1e-5)
    source, target = known.source[likely], known.target[likely]
    options = (
        np.searchsorted(source, np.arange(len(movie) + 1)),
        target,
        weight[likely],
        motion.velocity(source, target)[0],
    )
    links = found.source, found.target, motion.velocity(found.source, found.target)[0]
    return _disagreement(movie.neighbours, movie.gaps / movie.spacing[:, None], options, links)


def surroundings(motion: Motion, beliefs: Beliefs, way: int) -> dict[str, np.ndarray]:
    """What each detection's neighbours do in their next step if ``way`` is 1, or their last if -1.

    In a packed sheet they close in on a cell that leaves, and grow into its place.
    """
    movie, known, count = motion.movie, beliefs.candidates, len(motion.movie)
    weight = beliefs.of.link + beliefs.in_division / (2 if way > 0 else 1)
    likely = np.flatnonzero(weight > 1e-3)
    here, there = (known.source[likely], known.target[likely])[::way]
    area = movie.looks.get("area", np.zeros(count))
    moves, weight = beliefs.of.link[likely], weight[likely]
    velocity = way * motion.residual(known.source[likely], known.target[likely])[0]
    doings = np.column_stack(
        [
            np.bincount(here, each, count)
            for each in (weight, weight - moves, moves * (area[there] - area[here]), *(weight * velocity.T))
        ]
    ).astype(float)
    around = _around(movie.neighbours, movie.gaps / movie.spacing[:, None], movie.points, doings)
    return {
        "neighbours go on": 4 * (around[:, 0] - 1),
        "neighbours divide": 4 * around[:, 1],
        "neighbours grow": 6 * around[:, 2],
        "neighbours recede": np.arcsinh(2 * around[:, 3] / motion.step),
        "neighbours make room": np.arcsinh(12 * around[:, 3] / movie.spacing),
    }


@njit(cache=True, nogil=True, error_model="numpy")
def _around(neighbours: np.ndarray, gaps: np.ndarray, points: np.ndarray, doings: np.ndarray) -> np.ndarray:
    """The neighbours' means of the first three ``doings``, and of their outward velocity (the rest)."""
    means = np.zeros((len(points), 4))
    for row in range(len(points)):
        total = 1e-3
        for k in range(COMPANIONS + 2):
            other = neighbours[row, k]
            if other < 0:
                break
            closeness, outward, square = 1 / (1 + (gaps[row, k] / 1.3) ** 6), 0.0, 1e-20
            for axis in range(points.shape[1]):
                offset = points[other, axis] - points[row, axis]
                outward, square = outward + offset * doings[other, 3 + axis], square + offset**2
            for j in range(3):
                means[row, j] += closeness * doings[other, j]
            means[row, 3] += closeness * outward / np.sqrt(square)
            total += closeness
        for j in range(4):
            means[row, j] /= total
    return means


@njit(cache=True, nogil=True, error_model="numpy")
def _disagreement(
    neighbours: np.ndarray, gaps: np.ndarray, options: tuple[np.ndarray, ...], links: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    starts, ends, weight, theirs = options
    source, target, velocity = links
    nearest, few = np.zeros(velocity.shape), np.zeros(velocity.shape)
    for link, row in enumerate(source):
        total = 1e-3
        for k in range(COMPANIONS):
            other, mass = neighbours[row, k], 1e-3
            if other < 0:
                break
            for option in range(starts[other], starts[other + 1]):
                mass += weight[option] * (ends[option] != target[link])
            closeness = 1 / (0.01 + gaps[row, k] ** 2)
            for option in range(starts[other], starts[other + 1]):
                share = weight[option] * (ends[option] != target[link]) / mass
                total += closeness * share
                for axis in range(velocity.shape[1]):
                    difference = share * (velocity[link, axis] - theirs[option, axis])
                    nearest[link, axis] += difference * (k == 0)
                    few[link, axis] += closeness * difference
        for axis in range(velocity.shape[1]):
            few[link, axis] /= total
    return nearest, few

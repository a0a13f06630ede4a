"""Whether a link moves a cell as its neighbours move."""

import numpy as np
from numba import njit

from optitrack.models.default.candidates import Beliefs, Candidates
from optitrack.models.default.motion import Motion

COMPANIONS = 5


def disagreement(motion: Motion, beliefs: Beliefs, found: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """For each link, how its velocity differs from the source's nearest neighbour's, and from the nearest few's.

    A neighbour's velocity is the mean over its believed links that would remain if this link were true. Of two
    cells that travel side by side, that favours the links which keep them on their sides.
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

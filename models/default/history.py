"""What believed links say about each detection's past or, run backwards, its future.

A link's features draw on the past of its source and the future of its target. Neither depends on the link
itself, so one pass does not merely confirm the last.
"""

import numpy as np
from numba import njit

from optitrack.models.costs.batch import lengths
from optitrack.models.default.candidates import Beliefs
from optitrack.models.default.motion import Motion, regress

#: The share of a running mean that each new step replaces.
RENEWAL = 0.35


class History:
    """The past of each detection if ``way`` is 1, and its future if -1.

    Attributes
    ----------
    features
        Named values for each detection: how lately its track began or divided, its speed and its looks.
    persistence
        How much of its last step, and of its earlier mean, a cell's next step repeats.
    """

    def __init__(self, motion: Motion, beliefs: Beliefs, way: int, division_rate: float) -> None:
        movie, of, count = motion.movie, beliefs.of, len(motion.movie)
        likely = np.flatnonzero(of.link + beliefs.in_division > 1e-4)[::way]
        source, target = beliefs.candidates.source[likely], beliefs.candidates.target[likely]
        far, near = (source, target)[::way]
        # Probabilities are given that the detection is real.
        ends = of.appear if way > 0 else of.disappear
        move, split = of.link[likely], beliefs.in_division[likely] * (1 if way > 0 else 0.5)
        real = ends + np.bincount(near, move + split, count) + 1e-9
        move, split = move / real[near], split / real[near]
        divided = np.bincount(near, split, count)
        edge = movie.frame == (0 if way > 0 else movie.frame[-1])
        ended = (1 - np.bincount(near, move, count) - divided) * ~edge

        def carried(own: np.ndarray, weight: np.ndarray, decay: list[float]) -> np.ndarray:
            return _carry(own.reshape(count, -1) * np.ones(len(decay)), far, near, weight, np.array(decay))

        def running_mean(values: np.ndarray) -> np.ndarray:
            own = np.column_stack([np.bincount(near, move * each, count) for each in values.T])
            return carried(RENEWAL * own, move, [1 - RENEWAL] * values.shape[1])

        residual = motion.residual(source, target)[0]
        speed = np.log(lengths(residual) / motion.step[source] + 0.2)
        changes = [look[near] - look[far] for look in movie.looks.values()]
        means = running_mean(np.column_stack([np.ones(len(likely)), speed, *changes, residual]))
        fresh = carried(ended, move + split, [0.4, 0.75, 0.93])
        born = carried(divided, move, [0.4, 0.8, 0.95, np.exp(-3 * division_rate)])
        self.cycle = born[:, 3]
        self.features = {
            **{f"track ends {k}": each for k, each in enumerate(fresh.T)},
            **{f"divides {k}": each for k, each in enumerate(born.T)},
            "movie ends": 0.7 ** np.abs(movie.frame - movie.frame[0 if way > 0 else -1]),
            "known steps": means[:, 0],
            "speed": means[:, 1],
            "last speed": np.bincount(near, move * speed, count),
        }
        #: How far each look is from its recent values along the track.
        self.trends = {name: means[:, 2 + k] / RENEWAL * (1 - RENEWAL) for k, name in enumerate(movie.looks)}
        self.mean_velocity = np.ascontiguousarray(means[:, -movie.dimensions :])
        self.velocity = np.column_stack(
            [np.bincount(near, move * each, count) for each in residual.T]
        ).astype(float)

        earlier = (self.mean_velocity - RENEWAL * self.velocity) / (1 - RENEWAL)
        guides = np.stack([self.velocity.take(far, 0), earlier.take(far, 0)])
        weight = of.link[likely] / (
            motion.step[source] ** 2 + lengths(residual) ** 2 / 8 + lengths(guides[0]) ** 2 / 8
        )
        self.persistence = regress(guides, residual, weight, [0.2, 0.0])
        if movie.overrides.persistence is not None:
            self.persistence = np.array([movie.overrides.persistence, 0.0])
        self.expected = self.persistence[0] * self.velocity + self.persistence[1] * earlier
        misses = np.log(lengths(residual - self.expected.take(far, 0)) / motion.step[source] + 0.2)
        #: The log of how much smaller steps are once the expected part is taken away.
        self.sharpness = float(of.link[likely] @ (misses - speed) / (of.link[likely].sum() + 5))

        order = np.argsort(near, kind="stable")
        foretold = self.persistence[0] * residual + self.persistence[1] * self.mean_velocity.take(far, 0)
        self._options = (
            np.searchsorted(near[order], np.arange(count + 1)),
            move[order],
            foretold.take(order, 0),
        )

    def support(self, rows: np.ndarray, residual: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Log-likelihood of each residual, averaged over the links that may lead to its row."""
        return np.log(_mixture(*self._options, rows, residual, step * np.exp(self.sharpness)) + 1e-12)


@njit(cache=True, nogil=True)
def _carry(
    values: np.ndarray, far: np.ndarray, near: np.ndarray, weight: np.ndarray, decay: np.ndarray
) -> np.ndarray:
    """Add to each detection's values, in order of time, the decayed values of those that lead to it."""
    for link in range(len(far)):
        for k in range(len(decay)):
            values[near[link], k] += weight[link] * decay[k] * values[far[link], k]
    return values


@njit(cache=True, nogil=True, error_model="numpy")
def _mixture(
    starts: np.ndarray,
    weight: np.ndarray,
    foretold: np.ndarray,
    rows: np.ndarray,
    residual: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:
    density = np.zeros(len(rows))
    for link, row in enumerate(rows):
        rest = 1.0
        for option in range(starts[row], starts[row + 1] + 1):  # The last stands for having no earlier step.
            known, square = option < starts[row + 1], 0.0
            for axis in range(residual.shape[1]):
                square += (residual[link, axis] - (foretold[option, axis] if known else 0.0)) ** 2
            share = weight[option] if known else max(rest, 0.0)
            width = 1.0 if known else 2.0
            density[link] += share / width / (1 + square / scale[link] ** 2 / (3 * width)) ** 3
            rest -= share
    return density

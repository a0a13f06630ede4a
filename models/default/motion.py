"""How cells move, estimated from believed links: drift, collective flow, and the size of a step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter1d

from optitrack.models.costs.batch import lengths
from optitrack.models.default.candidates import Beliefs
from optitrack.models.default.movie import Movie

#: Steps are taken to be at least this share of the distance between cells, so that still cells have a scale.
LEAST_STEP = 0.004


@dataclass(frozen=True, eq=False)
class Motion:
    """A cell moves by ``flow`` in each step, plus a residual of its own whose typical length is ``step``.

    Both are given for each detection. ``stretch`` evens out the residuals' spread along the axes, and
    ``tails`` is the spread of their log lengths. The flow is made of each frame's ``drift`` and a share,
    ``following``, of the neighbours' motion.
    """

    movie: Movie
    flow: np.ndarray
    step: np.ndarray
    stretch: np.ndarray
    drift: np.ndarray
    tails: float = 0.7
    following: float = 0.0

    @classmethod
    def guess(cls, movie: Movie) -> "Motion":
        """No flow, and steps to the nearest detection."""
        distance = movie.nearest(movie.points, 1, 1)[1][:, 0]
        known = np.isfinite(distance)
        step, _ = _steps(movie, np.flatnonzero(known), distance[known], np.ones(known.sum()))
        return cls(
            movie, np.zeros_like(movie.points), step, np.ones(movie.dimensions), np.zeros_like(movie.shifts)
        )

    @cached_property
    def _steadied(self) -> tuple[np.ndarray, np.ndarray]:
        """The points and the flow with the drift taken out, which may change within a gap."""
        movie = self.movie
        times = movie.time[movie.starts[:-1]]
        moves = self.drift * np.diff(times, append=times[-1])[:, None]
        stage, drift = (each.take(movie.frame, 0) for each in (np.cumsum(moves, axis=0) - moves, self.drift))
        return (movie.points - stage) * self.stretch, (self.flow - drift) * self.stretch

    def velocity(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The displacement per step of each link, and its number of steps."""
        return _velocity(self.movie.points, np.zeros_like(self.flow), self.movie.time, source, target)

    def residual(self, source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each link's own velocity, apart from the flow, and its number of steps."""
        return _velocity(*self._steadied, self.movie.time, source, target)

    def updated(self, beliefs: Beliefs) -> "Motion":
        movie, count = self.movie, len(self.movie)
        likely = np.flatnonzero(beliefs.of.link + beliefs.in_division > 0.01)
        source, target = beliefs.candidates.source[likely], beliefs.candidates.target[likely]
        moves, (velocity, elapsed) = beliefs.of.link[likely], self.velocity(source, target)

        # Each detection's own velocity, out and in; surprising ones count less.
        surprise = (lengths(velocity - self.flow.take(source, 0)) / self.step[source]) ** 2
        weight = moves / (1 + surprise / 8)
        sums = [
            _sums(ends, weight + 0.15 * beliefs.in_division[likely], velocity, count)
            for ends in (source, target)
        ]
        totals = np.add.reduceat(sums[0], movie.starts[:-1])
        totals[:, 1:] *= movie.overrides.drift is None
        others = totals.take(movie.frame, 0) - sums[0]
        drift = others[:, 1:] / (others[:, :1] + 1) * (movie.overrides.drift is None)
        near, wide, earlier = (
            _neighbour_mean(movie.neighbours, movie.gaps, reach * movie.spacing, each, drift)
            for reach, each in ((1.0, sums[0]), (3.0, sums[0]), (2.0, sums[1]))
        )
        # None of these knows the detection's own next step, so regression tells how far to trust each.
        guides = np.stack([drift, wide, near - wide, earlier - wide])
        shares = regress(guides.take(source, 1), velocity, weight / self.step[source] ** 2, [0.5, 0, 0, 0])
        if movie.overrides.flow is not None:
            shares[1:] = movie.overrides.flow * np.array([1, 0.5, 0])
        flow = np.tensordot(shares, guides, 1)

        residual = (velocity - flow.take(source, 0)) * np.sqrt(elapsed)[:, None]
        relative = np.minimum(np.abs(residual) / self.step[source, None], 3)
        spread = moves @ relative + 0.1 * moves.sum() + 20
        stretch = np.exp(np.log(spread).mean()) / spread
        step, tails = _steps(movie, source, lengths(residual * stretch), moves)
        return Motion(
            movie,
            flow,
            step,
            stretch,
            shares[0] * totals[:, 1:] / (totals[:, :1] + 1),
            tails,
            float(shares[1]),
        )


def regress(guides: np.ndarray, values: np.ndarray, weight: np.ndarray, prior: list[float]) -> np.ndarray:
    """Weighted least squares of (n, d) ``values`` on (k, n, d) ``guides``, drawn towards ``prior``."""
    root = np.sqrt(weight)[:, None]
    design = (guides * root).reshape(len(guides), values.size)
    return np.linalg.solve(
        design @ design.T + 5 * np.eye(len(prior)), design @ (values * root).ravel() + 5 * np.array(prior)
    )


def _sums(rows: np.ndarray, weight: np.ndarray, vectors: np.ndarray, count: int) -> np.ndarray:
    """For each detection, the total weight and then the weighted sum of vectors."""
    return np.column_stack([np.bincount(rows, weight * each, count) for each in (1.0, *vectors.T)]).astype(
        float
    )


def _steps(
    movie: Movie, rows: np.ndarray, distance: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, float]:
    """The geometric mean step in each detection's frame, helped by nearby frames, and its spread."""
    least = LEAST_STEP * movie.spacing
    # Distances of zero, as whole-pixel positions give, would drag a geometric mean down without limit.
    floor = 0.15 * (weight @ np.minimum(distance, movie.spacing[rows])) / (weight.sum() + 1e-9)
    logs = 0.5 * np.log(distance**2 + floor**2 + least[rows] ** 2)
    total, mass = (
        np.bincount(movie.frame[rows], weight * each, len(movie.counts)).astype(float) for each in (logs, 1.0)
    )
    overall = (total.sum() + 0.01 * np.log(10 * least.mean())) / (mass.sum() + 0.01)
    nearby = (gaussian_filter1d(total, 3) + 0.5 * overall) / (gaussian_filter1d(mass, 3) + 0.5)
    level = ((total + 10 * nearby) / (mass + 10))[movie.frame]
    tails = np.sqrt((weight @ (logs - level[rows]) ** 2 + 5 * 0.6**2) / (weight.sum() + 5))
    given = movie.overrides
    step = np.exp(level) if given.step is None else np.maximum(given.step / movie.unit, least)
    return step, float(tails if given.tails is None else given.tails)


@njit(cache=True, nogil=True, error_model="numpy")
def _neighbour_mean(
    neighbours: np.ndarray, gaps: np.ndarray, reach: np.ndarray, sums: np.ndarray, drift: np.ndarray
) -> np.ndarray:
    """The mean velocity of each detection's neighbours within about ``reach``, relative to the drift."""
    mean = np.zeros_like(drift)
    for row in range(len(mean)):
        total = 0.1
        for k in range(neighbours.shape[1]):
            other = neighbours[row, k]
            if other >= 0 and other != row:
                closeness = 1 / (1 + (gaps[row, k] / reach[row]) ** 4)
                total += closeness * sums[other, 0]
                for axis in range(mean.shape[1]):
                    mean[row, axis] += closeness * (sums[other, axis + 1] - sums[other, 0] * drift[row, axis])
        for axis in range(mean.shape[1]):
            mean[row, axis] /= total
    return mean


@njit(cache=True, nogil=True, error_model="numpy")
def _velocity(
    points: np.ndarray, flow: np.ndarray, time: np.ndarray, source: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    velocity, elapsed = np.empty((len(source), points.shape[1])), np.empty(len(source))
    for link in range(len(source)):
        start, end = source[link], target[link]
        elapsed[link] = time[end] - time[start]
        for axis in range(points.shape[1]):
            velocity[link, axis] = (points[end, axis] - points[start, axis]) / elapsed[link] - flow[
                start, axis
            ]
    return velocity, elapsed

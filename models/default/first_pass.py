"""Plain costs that need only a step size, and the first pass that they make over a movie."""

import numpy as np

from optitrack.models.costs.batch import lengths
from optitrack.models.default.candidates import ByKind, Candidates
from optitrack.models.default.motion import Motion
from optitrack.models.default.movie import Movie

#: Candidates are dropped if they are less probable than these while beliefs are still loose.
LEAST_LINK, LEAST_DIVISION = 3e-3, 7e-4


def plain_costs(motion: Motion, candidates: Candidates) -> ByKind:
    """Student's t for each step, against a cell's being anywhere, with fixed odds for the other events."""
    movie, source, target, (first, second) = (
        motion.movie,
        candidates.source,
        candidates.target,
        candidates.pairs,
    )
    residual, elapsed = motion.residual(source, target)
    distance, spacing = lengths(residual) * np.sqrt(elapsed), movie.spacing[source]
    skips = 3.0 * (movie.frame[target] - movie.frame[source] - 1) + movie.dimensions / 2 * np.log(elapsed)

    def student(scale: np.ndarray) -> np.ndarray:
        tail = (3 + movie.dimensions) / 2 * np.log1p((distance / scale) ** 2 / 2)
        return tail + movie.dimensions * np.log(2 * scale / spacing) + skips

    daughter = student(np.hypot(1.5 * motion.step[source], 0.15 * spacing))
    start, end = 3.5 * (movie.frame > 0), 3.5 * (movie.frame < movie.frame[-1])
    return ByKind(
        student(motion.step[source]),
        3.5 + daughter[first] + daughter[second],
        start,
        end,
        np.full(len(movie), 4.5),
    )


def first_pass(movie: Movie) -> tuple[Motion, Candidates]:
    """Estimate the motion and the links in turn, and keep the candidates that stand any chance."""
    motion = Motion.guess(movie)
    for _ in range(2):
        candidates = Candidates.near(movie, motion.flow, thorough=False)
        for _ in range(2):
            motion = motion.updated(candidates.believe(plain_costs(motion, candidates), 4))
    candidates = Candidates.near(movie, motion.flow, thorough=True)
    believed = candidates.believe(plain_costs(motion, candidates), 2).of
    return motion, candidates.keep(believed.link > LEAST_LINK, believed.division > LEAST_DIVISION)

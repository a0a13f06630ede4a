"""The default model's hypotheses, and how much each is believed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from optitrack.models.costs.batch import lengths
from optitrack.models.default.movie import Movie
from optitrack.models.hypothesis import Hypotheses
from optitrack.models.neighbours import distinct_pairs, found_pairs, siblings
from optitrack.solvers.marginals import Propagation

#: Frames with no detections at all are bridged up to this many steps, whatever ``max_gap`` is.
LONGEST_BLANK = 10


class ByKind(NamedTuple):
    """A number for each candidate, in the order of the hypotheses."""

    link: np.ndarray
    division: np.ndarray
    appear: np.ndarray
    disappear: np.ndarray
    reject: np.ndarray


@dataclass(frozen=True, eq=False)
class Candidates:
    """Links ``source -> target`` in order of source, and divisions as (2, n) ``pairs`` of those links."""

    movie: Movie
    source: np.ndarray
    target: np.ndarray
    pairs: np.ndarray

    @classmethod
    def near(cls, movie: Movie, flow: np.ndarray, *, thorough: bool) -> "Candidates":
        """Links to the nearest detections after ``flow``; if ``thorough``, gaps and divisions too."""
        settings, times, found = movie.overrides, movie.time[movie.starts[:-1]], []
        max_gap = settings.max_gap if thorough and settings.missed_rate != 0 else 0
        for ahead in range(1, min(max_gap + 2, len(times))):
            for way, count in zip(
                (1, -1), (3, 2) if not thorough else (5, 3) if ahead == 1 else (2, 1), strict=True
            ):
                elapsed = times.take(movie.frame + way * ahead, mode="clip") - movie.time
                rows = movie.nearest(movie.points + flow * elapsed[:, None], way * ahead, count)[0]
                rows[np.abs(elapsed) > max(settings.max_gap + 1, LONGEST_BLANK * (settings.max_gap > 0))] = -1
                found.append(found_pairs(rows)[::way])
        source, target = distinct_pairs(found).T.copy()
        if settings.max_distance is not None:
            short = lengths(movie.seen[target] - movie.seen[source]) * movie.unit <= settings.max_distance * (
                1 + 1e-6
            )
            source, target = source[short], target[short]
        pairs = np.empty((2, 0), np.int64)
        if thorough and settings.division_rate != 0:
            elapsed = (movie.time[target] - movie.time[source])[:, None]
            miss = lengths(
                movie.points.take(target, 0) - movie.points.take(source, 0) - flow.take(source, 0) * elapsed
            )
            skipped = movie.frame[target] - movie.frame[source] - 1
            pairs = np.array(siblings(source, miss / movie.spacing[source] + 0.4 * skipped, 6))
        return cls(movie, source, target, pairs)

    def hypotheses(self, rows: np.ndarray | None = None) -> Hypotheses:
        """The candidates as hypotheses, with each of the movie's rows replaced by ``rows`` of it."""
        rows = np.arange(len(self.movie)) if rows is None else rows
        source, target = rows[self.source], rows[self.target]
        divisions = np.column_stack([source[self.pairs[0]], *target[self.pairs]])
        links = np.column_stack([source, target])
        return Hypotheses.of(
            self.movie.cells, links=links, divisions=divisions, appear=rows, disappear=rows, reject=rows
        )

    def split(self, values: np.ndarray) -> ByKind:
        count = len(self.movie)
        return ByKind(*np.split(values, np.cumsum([len(self.source), self.pairs.shape[1], count, count])))

    @cached_property
    def _propagation(self) -> Propagation:
        return Propagation.of_partition(self.hypotheses().ports)

    def believe(self, costs: ByKind, passes: int = 10) -> "Beliefs":
        """The probabilities under these costs. Each call goes on from the messages of the last."""
        if self.movie.overrides.false_rate == 0:
            costs = costs._replace(reject=costs.reject + 100)
        return Beliefs(self, self.split(self._propagation.update(np.concatenate(costs), passes)))

    def keep(self, links: np.ndarray, divisions: np.ndarray) -> "Candidates":
        """Those in these masks, and the links of the divisions."""
        pairs, links = self.pairs[:, divisions], links.copy()
        links[pairs] = True
        return Candidates(self.movie, self.source[links], self.target[links], (np.cumsum(links) - 1)[pairs])


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The probability ``of`` each candidate."""

    candidates: Candidates
    of: ByKind

    @cached_property
    def in_division(self) -> np.ndarray:
        """The probability that each link is half of a division."""
        return np.bincount(
            self.candidates.pairs.ravel(), np.tile(self.of.division, 2), len(self.of.link)
        ).astype(float)

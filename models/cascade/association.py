"""Associating the tracklets of a movie of any length, a stretch of frames at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optitrack.models.constraints import Constraint
from optitrack.models.costs.cost import Cost
from optitrack.models.lineage import Lineage
from optitrack.models.tracklet_model import TrackletModel, TrackletSolution
from optitrack.models.tracklets import Gates, Tracklets

#: Heads and tails that are decided at a time.
STRETCH = 30_000
#: Frames after a stretch, and after its longest link, that are solved with it and then again with the next.
LOOKAHEAD = 20


@dataclass(frozen=True, eq=False)
class Association:
    """A `TrackletModel` whose hypotheses are never all in memory."""

    tracklets: Callable[[], Tracklets]
    gates: Gates
    terms: Sequence[Cost]
    solver: str

    @cached_property
    def ends(self) -> Tracklets:
        return self.tracklets()

    def model(self, constraints: Sequence[Constraint] = ()) -> TrackletModel:
        """The model of the whole movie."""
        return TrackletModel(self.gates(self.ends), self.terms, constraints)

    @cached_property
    def _whole(self) -> TrackletSolution:
        return self.model().solve(self.solver)

    def stretches(self) -> Iterator[tuple[TrackletSolution, np.ndarray]]:
        """Each stretch's solution, and a mask of the hypotheses that are chosen for good."""
        if len(self.ends) <= STRETCH:
            yield self._whole, self._whole.x > 0
            return
        ends = self.tracklets()  # A copy, so that the columns that the costs read go with it.
        time = np.append(ends.time, np.iinfo(np.int64).max)  # Row -1 is never the earliest.
        tails, heads = (np.append(mask, False) for mask in (ends.is_tail, ends.is_head))
        for last in np.unique([*time[STRETCH:-1:STRETCH], time[-2]]):
            near = time <= last + self.gates.max_gap + LOOKAHEAD
            h = self.gates.between(ends, (tails & near)[:-1], (heads & near)[:-1])
            solution = TrackletModel(h, self.terms).solve(self.solver)
            kept = (solution.x > 0) & (time[np.hstack([h.source, h.target])].min(axis=1) <= last)
            tails[h.source[kept]], heads[h.target[kept]] = False, False
            yield solution, kept

    @cached_property
    def joints(self) -> Lineage:
        """The chosen links, over the heads and tails."""
        links, rejected = [], np.zeros(len(self.ends), bool)
        for solution, kept in self.stretches():
            chosen = solution.model.columns.select(kept)
            links.append(chosen.links()[1:])
            rejected[chosen.target[chosen.is_a("reject"), 0]] = True
        return Lineage(self.ends, *np.hstack(links), rejected=rejected)

    def sureness(self) -> np.ndarray:
        """For each of the ends, the probability of the least sure link into it, or 1."""
        sure = np.ones(len(self.ends))
        for solution, kept in self.stretches():
            joints = solution.joints
            final = np.isin(joints.target, solution.model.columns.target[kept])
            np.minimum.at(sure, joints.target[final], joints.probabilities.link[final])
        return sure

"""Cascaded tracklet association (Li 2016, chapter 4), for small animals and for dividing cells."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from optitrack.models.cascade.features import node_features, over_all_detections
from optitrack.models.cascade.groundwork import Groundwork
from optitrack.models.constraints import Constraint
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import Hypotheses
from optitrack.models.lineage import Lineage, Probabilities
from optitrack.models.model import Described
from optitrack.models.tracklet_model import TrackletModel, TrackletSolution
from optitrack.models.tracklets import ports

__all__ = ["Cascade", "cascade"]


class Cascade(Described):
    """Tracks from fine to coarse, with every scale taken from the movie. Nothing runs until it is needed.

    Parameters
    ----------
    cells
        The detections.
    solver
        The backend of every stage.
    constraints
        Links, divisions and detections to force or forbid, by id.
    max_distance
        The longest link between consecutive frames. By default it is twice the distance between neighbours,
        or eight mean steps if that is more.
    max_gap
        The most frames that a link skips, merges aside. By default 120 for animals and 2 for cells.
    divisions
        True for cells, which divide. False for animals, which merge and split again. By default the data
        decide.
    """

    def __init__(
        self,
        cells: Detections,
        solver: str = "auto",
        constraints: Sequence[Constraint] = (),
        *,
        max_distance: float | None = None,
        max_gap: int | None = None,
        divisions: bool | None = None,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise ValueError(
                f"the cascade has no setting {min(unknown)!r}; use max_distance, max_gap or divisions"
            )
        if max_distance is not None and not max_distance > 0:
            raise ValueError(f"max_distance must be positive, not {max_distance}")
        if max_gap is not None and not (isinstance(max_gap, int | np.integer) and max_gap >= 0):
            raise ValueError(f"max_gap must be a whole number from 0 up, not {max_gap!r}")
        self.cells, self.constraints = cells, tuple(constraints)
        self._work = Groundwork(cells, solver, max_distance, max_gap, divisions)

    def add_constraints(self, *constraints: Constraint) -> "Cascade":
        """The cascade with more constraints. Only its last stage runs again."""
        other = Cascade(self.cells, constraints=(*self.constraints, *constraints))
        other._work = self._work
        return other

    @property
    def divides(self) -> bool:
        """Whether the objects are taken to divide, rather than to merge and split again."""
        return self._work.divides

    @cached_property
    def model(self) -> TrackletModel:
        """The last stage."""
        return self._work.last_model(self.constraints)

    @cached_property
    def solution(self) -> TrackletSolution:
        return self.model.solve(self._work.solver)

    @cached_property
    def lineage(self) -> Lineage:
        """The tracks. Of animals that merge, one keeps the blob's detections and the others have a gap."""
        if not len(self.cells) and not self.constraints:
            return Lineage(self.cells, [], [])
        found = self.solution.lineage
        return Lineage(
            self.cells,
            found.source,
            found.target,
            rejected=found.rejected,
            probabilities=self._probabilities,
            track_ids=found.track_ids,
            origin={"estimated": self._estimates(), **found.origin},
        )

    def _probabilities(self) -> Probabilities:
        found = self.solution.lineage
        if self.divides:
            return found.probabilities
        # The last stage takes the earlier ones' word for it, so their doubts count too.
        merged, (rows, sureness) = self._work.merged, self._work.passages.sureness()
        sure = np.ones(len(self.cells))
        sure[merged.ends.origin] = merged.sureness()
        sure[rows] *= sureness
        sure[self.cells.rows([id for each in self.constraints for id in ports(each)[1]])] = 1
        return found.probabilities._replace(link=found.probabilities.link * sure[found.target])

    @cached_property
    def hypotheses(self) -> Hypotheses:
        """The last stage's hypotheses over all the detections, and a move for each link in a tracklet."""
        return over_all_detections(self.model.columns)

    @cached_property
    def features(self) -> pd.DataFrame:
        """The node features of Table 4.1, by id.

        ``cost`` is that of the latest hypothesis chosen for the way in, and ``enlargements`` how often the
        gates had grown when a first link came in. ``successors`` and ``predecessors`` count the candidates,
        ``degree`` is their sum, and ``shortest_tracklet`` is the least length among theirs, or else its own.
        """
        work = self._work
        every = work.scales.tracklets(self.cells, work.firm, work.draft.previous, np.arange(len(self.cells)))
        solutions = chain(
            () if self.divides else work.merged.stretches(), [(self.solution, self.solution.x > 0)]
        )
        return node_features(every, work.fit.prediction, solutions, work.draft.enlargements)

    def _estimates(self) -> list[str]:
        scales, contacts = self._work.scales, self._work.first_fit.contacts
        return [
            f"steps of {scales.step:.3g}, neighbours {scales.spacing:.3g} apart, "
            f"links up to {scales.max_distance:.3g}",
            f"objects {'divide' if self.divides else 'merge and split again'}: "
            f"{contacts.reversed:,} of {contacts.splits:,} plain splits follow a merge",
        ]

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {**self.lineage.summary(), "constraints": self.constraints}


def cascade(cells: Detections, solver: str = "auto", **overrides: Any) -> Lineage:
    """The tracks that a `Cascade` finds.

    Examples
    --------
    >>> crossing = {"t": [0, 0, 1, 1, 2, 3, 3, 4, 4], "y": [0] * 9, "x": [-4, 4, -2, 2, 0, 2, -2, 4, -4]}
    >>> tracks = cascade(Detections(crossing)).track_ids
    >>> tracks[:2].tolist(), tracks[-2:].tolist()
    ([1, 2], [1, 2])
    """
    return Cascade(cells, solver, **overrides).lineage

"""Joining tracklets by migration, division, merge, appearance and disappearance (Li 2016, eq. 4.8)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optitrack.models.hypothesis import DIVISION, MERGE
from optitrack.models.lineage import Lineage, Probabilities
from optitrack.models.lineage_model import LineageSolution
from optitrack.models.partition import PartitionModel
from optitrack.models.tracklets import Tracklets, ports, starts
from optitrack.solvers.forms.assignment import Assignment
from optitrack.solvers.forms.form import Form
from optitrack.solvers.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrackletSolution(LineageSolution):
    """Solved tracklet association. `explain` takes the id of a head or a tail."""

    @cached_property
    def joints(self) -> Lineage:
        """The chosen links alone, over the heads and tails."""
        return LineageSolution.of(self.model, self).lineage

    @cached_property
    def lineage(self) -> Lineage:
        """All the detections, with the links within and between the tracklets. Those within count as sure."""
        tracklets, joints = self.model.columns.cells, self.joints
        if not isinstance(tracklets, Tracklets):
            return joints
        rejected = tracklets.rejected(joints)
        first = starts(tracklets.joined(joints))[0]
        numbers = np.cumsum((first == np.arange(len(first), dtype=first.dtype)) & ~rejected, dtype=np.int32)
        tracks = np.where(rejected, -1, numbers[first])
        del first, numbers
        target = np.append(
            tracklets.origin[joints.target], np.flatnonzero((tracklets.previous >= 0) & ~rejected)
        )
        source = tracklets.previous[target].astype(np.int64)
        source[: len(joints.source)] = tracklets.origin[joints.source]

        def probabilities() -> Probabilities:
            link, division = np.ones(len(target)), np.full(len(rejected), np.nan)
            link[: len(joints.source)], division[tracklets.origin] = joints.probabilities
            return Probabilities(link, division)

        return Lineage(
            tracklets.whole,
            source,
            target,
            rejected=rejected,
            probabilities=probabilities,
            track_ids=tracks,
            origin=joints.origin,
        )


class TrackletModel(PartitionModel[TrackletSolution]):
    """Choose the hypotheses of least total cost that explain every tracklet's head and tail once.

    Parameters
    ----------
    hypotheses
        From `Gates` or `Tracklets.hypotheses`. Over plain detections, each is a tracklet of its own.
    costs
        Terms from `optitrack.models.costs`, as for a `LineageModel`.
    constraints
        Rules about the ways into heads and out of tails.

    Examples
    --------
    >>> from optitrack.models import Detections, costs
    >>> from optitrack.models.tracklets import Gates
    >>> cells = Detections({"t": [0, 0, 1, 1, 2], "y": [0] * 5, "x": [-4, 4, -2, 2, 0]})
    >>> tracklets = Tracklets(cells, np.array([-1, -1, 0, 1, -1]))
    >>> terms = [costs.Motion(), costs.Merge(1), costs.Appear(6), costs.Disappear(6)]
    >>> print(TrackletModel(Gates(max_distance=5)(tracklets), terms).solve().lineage)
    3 tracks, 4 links, 1 merges
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(tracklets := self.hypotheses.cells, Tracklets) and self.constraints:
            tails, heads = (
                set(tracklets.ids[end].tolist()) for end in (tracklets.is_tail, tracklets.is_head)
            )
            for constraint in self.constraints:
                out, into = ports(constraint)
                if not (tails.issuperset(out) and heads.issuperset(into)):
                    raise ValueError(
                        f"{constraint} speaks of no tracklet's end: cut the tracklets there first"
                    )

    @cached_property
    def _form(self) -> Form:
        h = self.columns
        if self.constraints or ((h.kind == DIVISION) | (h.kind == MERGE)).any():
            return self.program
        return Assignment(self.cost, h.source[:, 0], h.target[:, 0])

    def lower(self) -> Form:
        """An assignment if there are no divisions, merges or constraints; else a binary program."""
        return self._form

    def decode(self, result: Result) -> TrackletSolution:
        return TrackletSolution.of(self, result)

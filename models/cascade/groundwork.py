"""The part of the cascade that no constraint changes, and the last stage's model on top of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optitrack.models import costs
from optitrack.models.cascade.calibration import Contacts, find_contacts, fit_prediction, reopened
from optitrack.models.cascade.identities import Passages, through_merges
from optitrack.models.cascade.stages import SHORT_GAP, Draft, Scales, draft, smooth
from optitrack.models.cascade.terms import Absence, Junction, Prediction, Settled
from optitrack.models.constraints import Constraint
from optitrack.models.detections import Detections
from optitrack.models.neighbours import distinct_pairs
from optitrack.models.tracklet_model import TrackletModel, TrackletSolution
from optitrack.models.tracklets import Gates, ports, successors


@dataclass(frozen=True, eq=False)
class Groundwork:
    """Each step of the cascade, worked out when it is first needed."""

    cells: Detections
    solver: str
    max_distance: float | None
    max_gap: int | None
    divisions: bool | None

    @cached_property
    def scales(self) -> Scales:
        return Scales.of(self.cells, self.max_distance, self.max_gap)

    @cached_property
    def draft(self) -> Draft:
        return draft(self.cells, self.scales, self.solver)

    @cached_property
    def contacts(self) -> Contacts:
        rows = int(np.searchsorted(self.cells.t, self.cells.t[:1_000_000][-1], side="right"))
        sample = self.cells if rows == len(self.cells) else self.cells.select(slice(rows))
        return find_contacts(sample, self.draft.previous[:rows])

    @cached_property
    def divides(self) -> bool:
        return self.contacts.are_divisions if self.divisions is None else bool(self.divisions)

    @cached_property
    def prediction(self) -> Prediction:
        return fit_prediction(self.cells, self.draft.previous, self.scales)

    @cached_property
    def junction(self) -> Junction:
        return self.contacts.junction(self.prediction, self.scales, divisions=self.divides)

    @cached_property
    def terms(self) -> list[costs.Cost]:
        """What every model after the draft shares. A track is false if that is cheaper than its two ends."""
        return [
            self.prediction,
            Absence(3),
            costs.Appear(3),
            costs.Disappear(3),
            3 * costs.Border(max(3 * self.scales.step, self.junction.separation)),
            costs.Reject(3),
            2 * costs.Column("tracklet_length", "reject"),
        ]

    @cached_property
    def firm(self) -> np.ndarray:
        """The draft's links that stand: those with no rival, and no loose end nearby."""
        cells, (previous, _, firm) = self.cells, self.draft
        kept = np.where(firm, previous, -1)
        steady = smooth(cells, self.draft, self.scales)
        kept[steady] = previous[steady]
        unbroken = np.where(cells.time - cells.time[previous] == 1, previous, -1)
        tails, heads = np.flatnonzero(successors(unbroken) < 0), np.flatnonzero(unbroken < 0)
        return reopened(cells, kept, tails, heads, 1.5 * self.junction.separation)

    def _association(self, previous: np.ndarray, constraints: Sequence[Constraint] = ()) -> TrackletModel:
        """All five hypotheses under the widest gates, with velocities from the draft."""
        gates = Gates(
            self.scales.max_distance,
            min(
                self.scales.max_gap,
                2 if self.divides and self.max_gap is None else np.inf if self.divides else SHORT_GAP,
            ),
            merges=not self.divides,
            sibling_distance=2.5 * self.junction.separation,
            sibling_gap=int(self.divides),
        )
        tracklets = self.scales.tracklets(self.cells, previous, self.draft.previous)
        terms = [*self.terms, self.junction, costs.Division(3), costs.Merge(3)]
        return TrackletModel(gates(tracklets), terms, constraints)

    @cached_property
    def merged(self) -> TrackletSolution:
        """Animals' tracks, with their merges and splits."""
        return self._association(self.firm).solve(self.solver)

    @cached_property
    def passages(self) -> Passages:
        return through_merges(self.merged.lineage, self.scales, [self.prediction], self.solver)

    def last_model(self, constraints: Sequence[Constraint]) -> TrackletModel:
        """The model whose solution is the result.

        For cells it is the association itself. For animals it keeps the ways through merges unless a
        constraint objects, and joins what is still loose across long gaps.
        """
        if self.divides:
            return self._association(self._cut(self.firm, constraints), constraints)
        runs, links, rivals, _ = self.passages
        ends = self.scales.tracklets(self.cells, self._cut(runs, constraints), runs)
        settled = np.full(len(runs), -1, np.int32)
        settled[links[:, 1]] = links[:, 0]
        loose = (
            ends.is_tail & (successors(settled)[ends.origin] < 0),
            ends.is_head & (settled[ends.origin] < 0),
        )
        real = ~self.merged.lineage.rejected[ends.origin]
        gates = Gates(self.scales.max_distance, self.scales.max_gap, neighbours=2)
        pairs = [
            gates.links(ends, loose[0] & real, loose[1] & real),
            replace(gates, max_gap=min(gates.max_gap, 1)).links(ends, *loose),
            np.searchsorted(ends.origin, np.vstack([links, rivals])),
        ]
        h = ends.hypotheses(distinct_pairs([(each[:, 0], each[:, 1]) for each in pairs]))
        # Only constraints can make an animal divide.
        return TrackletModel(h, [*self.terms, 40 * Settled(settled), costs.Division(100)], constraints)

    def _cut(self, previous: np.ndarray, constraints: Sequence[Constraint]) -> np.ndarray:
        """``previous``, open wherever a constraint speaks and where its detections might go instead."""
        named = [ports(constraint) for constraint in constraints]
        tails, heads = (
            np.unique(self.cells.rows(np.array([id for each in named for id in each[side]], int)))
            for side in (0, 1)
        )
        cut, after = (
            reopened(self.cells, previous, tails, heads, self.scales.spacing / 2),
            successors(previous)[tails],
        )
        cut[heads], cut[after[after >= 0]] = -1, -1
        return cut

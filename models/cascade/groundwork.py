"""The part of the cascade that no constraint changes, and the last stage's model on top of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from optitrack.models import costs
from optitrack.models.cascade.association import Association
from optitrack.models.cascade.calibration import Fit, reopened, specks
from optitrack.models.cascade.identities import Passages, through_merges
from optitrack.models.cascade.stages import SHORT_GAP, Draft, Scales, draft, firm_links
from optitrack.models.cascade.terms import Settled, Speck
from optitrack.models.constraints import Constraint
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import Hypotheses
from optitrack.models.neighbours import distinct_pairs
from optitrack.models.tracklet_model import TrackletModel
from optitrack.models.tracklets import Gates, Tracklets, ports, successors

#: Costs are fitted anew up to so many times, until an association changes less than this share of the links.
ROUNDS, SETTLED = 4, 0.004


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
    def first_fit(self) -> Fit:
        return Fit.of(self.cells, self.draft.previous, self.scales, self.divisions)

    @property
    def divides(self) -> bool:
        return self.first_fit.divides

    @cached_property
    def firm(self) -> np.ndarray:
        """The draft's links that stand: those with no rival, and no loose end nearby."""
        kept = firm_links(self.cells, self.draft, self.scales)
        return self._reopened(kept, self.draft.previous, self.first_fit)

    def _reopened(self, firm: np.ndarray, tracks: np.ndarray, fit: Fit) -> np.ndarray:
        unbroken = np.where(self.cells.time - self.cells.time[tracks] == 1, tracks, -1)
        ends = self.scales.tracklets(self.cells, unbroken, tracks)
        return reopened(ends, firm, ends.is_tail, ends.is_head, 1.5 * fit.junction.separation)

    def _association(self, firm: np.ndarray, context: np.ndarray, fit: Fit) -> Association:
        """All five hypotheses, under the widest gates."""
        short = (2 if self.max_gap is None else self.max_gap) if self.divides else SHORT_GAP
        gates = Gates(
            self.scales.max_distance,
            min(self.scales.max_gap, short),
            merges=not self.divides,
            sibling_distance=2.5 * fit.junction.separation,
            sibling_gap=1,
        )
        terms = [*fit.terms, fit.junction, costs.Division(4), costs.Merge(4)]
        return Association(
            partial(fit.scales.tracklets, self.cells, firm, context), gates, terms, self.solver
        )

    @cached_property
    def _corrected(self) -> tuple[np.ndarray, Fit]:
        """Associate, and fit the costs to the result, until few links change."""
        tracks, fit = self.draft.previous, self.first_fit
        for _ in range(ROUNDS):
            association = self._association(self.firm, tracks, fit)
            before, tracks = tracks, association.ends.joined(association.joints)
            if np.mean((tracks != before) & (tracks >= 0)) < SETTLED:
                break
            fit = Fit.of(self.cells, tracks, self.scales, self.divides)
        return tracks, fit

    @property
    def context(self) -> np.ndarray:
        """Links to measure velocities along: the draft's, as associations correct them."""
        return self._corrected[0]

    @property
    def fit(self) -> Fit:
        return self._corrected[1]

    @cached_property
    def merged(self) -> Association:
        """Animals' tracks, with their merges and splits."""
        firm, following = self._reopened(self.firm, self.context, self.fit), successors(self.context)
        # A blob may last a single frame, so each track's first and last detections are set free.
        firm[(following < 0) | (self.context[self.context] < 0)] = -1
        return self._association(firm, self.context, self.fit)

    @cached_property
    def passages(self) -> Passages:
        return through_merges(self.merged, self.fit, self.solver)

    @cached_property
    def closing_terms(self) -> list[costs.Cost]:
        """The terms once a first closing has shown how seldom animals come and go, and what is dirt."""
        tracks = np.maximum(self.passages.runs, self.passages.settled)
        terms = self.fit.with_ends(self.cells, tracks).terms
        ends, h = self._loose_ends(())
        tracks = ends.joined(self._closing(h, terms).solve(self.solver).joints)
        dirt = specks(self.cells, tracks, self.passages.settled >= 0, self.scales.step)
        return [*self.fit.with_ends(self.cells, tracks).terms, 50 * Speck(dirt)]

    def last_model(self, constraints: Sequence[Constraint]) -> TrackletModel:
        """The model whose solution is the result: the association for cells, and the closing for animals."""
        if not self.divides:
            return self._closing(self._loose_ends(constraints)[1], self.closing_terms, constraints)
        return self._association(self._cut(self.firm, constraints), self.context, self.fit).model(constraints)

    def _closing(
        self, h: Hypotheses, terms: list[costs.Cost], constraints: Sequence[Constraint] = ()
    ) -> TrackletModel:
        """Keep the ways through merges unless a constraint objects. Only one can make an animal divide."""
        return TrackletModel(
            h, [*terms, 40 * Settled(self.passages.settled), costs.Division(100)], constraints
        )

    def _loose_ends(self, constraints: Sequence[Constraint]) -> tuple[Tracklets, Hypotheses]:
        """The ways through merges, and links between loose ends across long gaps."""
        runs, settled, rivals, _ = self.passages
        ends = self.fit.scales.tracklets(self.cells, self._cut(runs, constraints), runs)
        loose = (
            ends.is_tail & (successors(settled)[ends.origin] < 0),
            ends.is_head & (settled[ends.origin] < 0),
        )
        real, joined = (
            ~self.merged.ends.rejected(self.merged.joints)[ends.origin],
            np.flatnonzero(settled >= 0),
        )
        gates = Gates(self.scales.max_distance, self.scales.max_gap, neighbours=2)
        pairs = [
            gates.links(ends, loose[0] & real, loose[1] & real),
            replace(gates, max_gap=min(gates.max_gap, 1)).links(ends, *loose),
            np.searchsorted(ends.origin, np.vstack([np.column_stack([settled[joined], joined]), rivals])),
        ]
        return ends, ends.hypotheses(distinct_pairs([(each[:, 0], each[:, 1]) for each in pairs]))

    def _cut(self, previous: np.ndarray, constraints: Sequence[Constraint]) -> np.ndarray:
        """``previous``, open wherever a constraint speaks and where its detections might go instead."""
        if not constraints:
            return previous
        named = [ports(constraint) for constraint in constraints]
        tails, heads = (
            np.unique(self.cells.rows(np.array([id for each in named for id in each[side]], int)))
            for side in (0, 1)
        )
        ends = self.scales.tracklets(self.cells, previous, rows=np.union1d(tails, heads))
        masks = np.isin(ends.origin, tails), np.isin(ends.origin, heads)
        cut, after = reopened(ends, previous, *masks, self.scales.spacing / 2), successors(previous)[tails]
        cut[heads], cut[after[after >= 0]] = -1, -1
        return cut

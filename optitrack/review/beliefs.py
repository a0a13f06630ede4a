"""The model's own doubts about the draft, worked out again near each answer when they are next needed."""

import numpy as np

from optitrack.review.claims import Partners
from optitrack.review.draft import Draft
from optitrack.review.exchanges import regrets
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.native.pricing import priced

#: An answer changes the odds of whatever is joined to it by hypotheses of higher odds than this.
PLAUSIBLE = 0.003


class Beliefs:
    """Keeps ``pool.odds``: for each hypothesis, the odds of the best lineage with it against the draft."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._unseen: list[np.ndarray] = []

    @property
    def odds(self) -> np.ndarray:
        draft, pool = self.draft, self.draft.pool
        if draft.touched:
            inner = region = np.unique(np.concatenate(draft.touched))
            if len(inner) < len(draft.everything):
                # The first step also follows what the answers have just ruled out, or allowed again.
                inner = draft.around(pool.ports[pool.covering(inner)[1]].ravel(), 2, PLAUSIBLE)
                region = draft.around(inner, 2)
            if len(inner):
                self._work_out(inner, region)
            draft.touched = []
            self._unseen.append(inner)
        return pool.odds

    def _work_out(self, inner: np.ndarray, region: np.ndarray) -> None:
        draft, pool = self.draft, self.draft.pool
        columns, rows = draft.program(region)
        program = BinaryProgram(pool.cost[columns], rows)
        reduced = priced(program)[0].reduced[: len(columns)] / program.scale
        chosen = draft.holder[pool.ports[columns].max(axis=1)] == columns
        near = pool.covering(inner)[1]
        wanted = np.isin(columns, near)
        regret = regrets(rows.matrix[: len(region)], reduced, chosen, wanted)
        pool.odds[near] = 0
        pool.odds[columns[wanted]] = np.exp(-regret[wanted].clip(-30))

    def news(self) -> np.ndarray:
        """The ports whose odds have been worked out since the last call."""
        _ = self.odds
        ports, self._unseen = np.unique(np.concatenate([np.empty(0, int), *self._unseen])), []
        return ports

    def shares(self, ports: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs of `Pool.covering`, and the probability of the hypothesis among the port's."""
        odds, (which, columns) = self.odds, self.draft.pool.covering(ports)
        return which, columns, odds[columns] / np.bincount(which, odds[columns])[which]

    def alternatives(self, port: int) -> dict[Partners, float]:
        """The partners that a port may have, with their probabilities."""
        _, columns, shares = self.shares(np.array([port]))
        found: dict[Partners, float] = {}
        for pair, share in zip(
            self.draft.pool.partners(np.array(port), columns).tolist(), shares.tolist(), strict=True
        ):
            partners = tuple(partner for partner in pair[::-1] if partner >= 0)
            found[partners] = found.get(partners, 0.0) + share
        return {partners: share for partners, share in found.items() if share}

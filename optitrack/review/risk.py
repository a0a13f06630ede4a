"""How likely each port is to be wrongly linked: the model's own doubt, corrected by the answers so far."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from optitrack.models.hypothesis import APPEAR, DISAPPEAR, DIVISION, GAP, REJECT
from optitrack.review.beliefs import Beliefs
from optitrack.review.claims import Partners

#: Each feature's weight before any answer, and how far answers are expected to move it.
PRIOR = {
    "constant": (-0.5, 1.0),
    "doubt": (0.8, 0.3),
    "division": (0.0, 1.0),
    "end": (0.0, 1.0),
    "gap or reject": (0.0, 1.0),
    "errors nearby": (0.5, 0.5),
}
WEIGHTS, SPREADS = np.array(list(PRIOR.values())).T


class Risk:
    """A logistic regression from features of a port to its being wrong, fitted to the answers."""

    def __init__(self, beliefs: Beliefs) -> None:
        self.beliefs = beliefs
        draft = beliefs.draft
        self.draft, self.weights = draft, WEIGHTS
        count = len(draft.everything)
        self.features = np.zeros((count, len(PRIOR)), np.float32)
        self.stake = np.zeros(count, np.float32)
        self._logit = np.zeros(count, np.float32)
        self._samples: dict[int, tuple[np.ndarray, Partners]] = {}
        self._wrong: dict[int, bool] = {}
        self._near = np.zeros(count // 2)

    def refresh(self) -> np.ndarray:
        draft, pool = self.draft, self.draft.pool
        ports = self.beliefs.news()
        if not len(ports):
            return ports
        which, columns, belief = self.beliefs.shares(ports)
        theirs, ours = pool.partners(ports[which], columns), draft.partners(ports)[which]
        shared = ((theirs >= 0) & ((theirs == ours[:, :1]) | (theirs == ours[:, 1:]))).sum(axis=1)
        edits = (theirs >= 0).sum(axis=1) + (ours >= 0).sum(axis=1) - 2 * shared
        doubt, trust, stake = (
            np.bincount(which, belief * w, len(ports)) + 1e-12 for w in (edits > 0, edits == 0, edits)
        )
        kind = pool.kind[draft.holder[ports]]
        time = draft.cells.time[ports // 2]
        inner = np.where(ports & 1, time < draft.cells.time[-1], time > 0)
        self.features[ports, :5] = np.column_stack(
            [
                np.ones(len(ports)),
                np.log(doubt / trust).clip(-30, 4),
                kind == DIVISION,
                ((kind == APPEAR) | (kind == DISAPPEAR)) & inner,
                (kind == GAP) | (kind == REJECT),
            ]
        )
        self.stake[ports] = np.where(draft.facts.settle(ports), 0, stake / doubt)
        return ports

    @property
    def logit(self) -> np.ndarray:
        self.refresh()
        return self.features @ self.weights.astype(np.float32)

    def errors_left(self) -> float:
        return float((expit(self.logit) * self.stake)[1::2].sum())

    def record(self, port: int) -> None:
        self.refresh()
        if port not in self._wrong:
            self._samples[port] = self.features[port].copy(), self.draft.present(port)

    def learn(self, standing: Mapping[int, Partners | None]) -> None:
        for port, partners in standing.items():
            self._wrong.pop(port, None)
            if partners is not None and port in self._samples:
                self._wrong[port] = partners != self._samples[port][1]
        x = np.reshape([self._samples[port][0] for port in self._wrong], (-1, len(PRIOR)))
        y = np.array(list(self._wrong.values()))
        for _ in range(2):
            p = expit(x @ self.weights)
            slope = x.T @ (p - y) + (self.weights - WEIGHTS) / SPREADS**2
            self.weights = self.weights - np.linalg.solve(
                (x.T * (p * (1 - p) + 0.02)) @ x + np.diag(SPREADS**-2), slope
            )

    def of(self, port: int) -> float:
        self.refresh()
        return float(expit(self.features[port] @ self.weights))

    def gain(self) -> np.ndarray:
        risk = expit(self.logit)
        return np.where(self.stake > 0, risk * self.stake, -np.inf)

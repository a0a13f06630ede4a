"""How likely each port is to be wrongly linked: the model's own doubt, corrected by the answers so far."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from optitrack.models.detections import Detections
from optitrack.models.hypothesis import APPEAR, DISAPPEAR, DIVISION, GAP, REJECT
from optitrack.review.beliefs import Beliefs
from optitrack.review.claims import Partners

#: Each feature's weight before any answer, and how far answers are expected to move it.
PRIOR = {
    "constant": (-0.4, 0.5),
    "log-odds of the rivals": (0.62, 0.1),
    "a given lineage's own log-odds, less those": (0.35, 0.15),
    "divides": (-0.3, 0.5),
    "ends": (1.0, 0.5),
    "skips or is rejected": (0.0, 0.5),
    "rival divides": (0.0, 0.5),
    "rival ends": (-0.6, 0.5),
    "size": (0.0, 0.3),
    "change of size": (0.0, 0.3),
    "errors in these frames": (0.7, 0.3),
}
WEIGHTS, SPREADS = np.array(list(PRIOR.values())).T
#: A verdict bears on the frames within so many steps.
STEPS = 2


class _Asked(NamedTuple):
    """What was known of a port before its first answer."""

    features: np.ndarray
    partners: Partners
    risk: float


def _sizes(cells: Detections) -> np.ndarray:
    """The standardised log of each area, or 0 where there is none."""
    column, sizes = cells.column_like("area"), np.zeros(len(cells))
    if column is not None and cells[column].dtype.kind in "iuf":
        area = cells[column].astype(float)
        if (known := np.isfinite(area) & (area > 0)).any():
            logs = np.log(area[known])
            sizes[known] = (logs - logs.mean()) / (logs.std() + 1e-6)
    return sizes.clip(-4, 4)


class Risk:
    """A logistic regression from a port's features to its being wrong, fitted to the answers as they come."""

    def __init__(self, beliefs: Beliefs) -> None:
        self.beliefs, self.draft, self.weights = beliefs, beliefs.draft, WEIGHTS
        self._time, self._size = np.repeat(self.draft.cells.time, 2), _sizes(self.draft.cells)
        self._features = np.zeros((len(PRIOR), len(self._time)), np.float32)
        self._stake = np.zeros(len(self._time), np.float32)  # The link errors at a port, if it is wrong.
        self._asked: dict[int, _Asked] = {}
        self._wrong: dict[int, bool] = {}
        self._found, self._expected = np.zeros((2, self._time.max(initial=0) + 1))  # Errors, by frame.

    def _refresh(self) -> None:
        if not len(ports := self.beliefs.news()):
            return
        draft, pool = self.draft, self.draft.pool
        which, columns, share = self.beliefs.shares(ports)
        theirs, ours = (
            np.where(partners == ports[which, None] ^ 1, -1, partners)  # A reject has no link.
            for partners in (pool.partners(ports[which], columns), draft.partners(ports)[which])
        )
        shared = (theirs >= 0) & ((theirs == ours[:, :1]) | (theirs == ours[:, 1:]))
        edits = ((theirs >= 0) * 1 + (ours >= 0) - 2 * shared) @ [1, 1]
        rival, kinds = share * (edits > 0), pool.kind[columns]

        def total(values: np.ndarray) -> np.ndarray:
            return np.bincount(which, values, len(ports))

        doubt = total(rival) + 1e-12
        log_odds = np.log(doubt / (total(share - rival) + 1e-12)).clip(max=2)
        kind, partner = pool.kind[draft.holder[ports]], draft.partners(ports)[:, 0]
        self._features[:-1, ports] = [
            np.ones(len(ports)),
            log_odds,
            np.nan_to_num(draft.given_doubt(ports).clip(max=2) - log_odds),
            kind == DIVISION,
            (kind == APPEAR) | (kind == DISAPPEAR),
            (kind == GAP) | (kind == REJECT),
            total(rival * (kinds == DIVISION)) / doubt,
            total(rival * ((kinds == APPEAR) | (kinds == DISAPPEAR))) / doubt,
            self._size[ports // 2],
            np.abs(self._size[ports // 2] - self._size[partner // 2]) * (partner >= 0),
        ]
        askable = ~draft.facts.settle(ports) & (self._time[ports] != (ports & 1) * self._time[-1])
        self._stake[ports] = askable * (total(rival * edits) / doubt).clip(1)

    def of(self, ports: int | slice) -> np.ndarray:
        """The probability that ports are wrong."""
        self._refresh()
        return 1 / (1 + np.exp(-self.weights.astype(np.float32) @ self._features[:, ports]))

    def gains(self) -> np.ndarray:
        """The link errors that a question on each port is expected to mend.

        Each error at the port but one has a counterpart at a neighbour, as in a swap, which is mended too.
        """
        return self.of(slice(None)) * (2 * self._stake - (self._stake > 0))

    def errors_left(self) -> float:
        """The expected link errors. Each is counted at its source."""
        return float(self.of(slice(None))[1::2] @ self._stake[1::2])

    def record(self, port: int) -> None:
        """Keep what is known of a port that is about to get its first answer."""
        risk = float(self.of(port))
        self._asked[port] = _Asked(self._features[:, port].copy(), self.draft.present(port), risk)

    def learn(self, standing: Mapping[int, Partners | None]) -> None:
        """Fit again, now that these verdicts stand or have fallen."""
        for port, partners in standing.items():
            if port in self._wrong:
                self._tally(port, self._wrong.pop(port), -1)
            if partners is not None:
                self._wrong[port] = bool((set(partners) ^ set(self._asked[port].partners)) - {port ^ 1})
                self._tally(port, self._wrong[port], 1)
        x = np.array([self._asked[port].features for port in self._wrong], float).reshape(-1, len(PRIOR))
        y = np.array(list(self._wrong.values()))
        for _ in range(2):  # Newton steps from the last fit.
            p = expit(x @ self.weights)
            slope = x.T @ (p - y) + (self.weights - WEIGHTS) / SPREADS**2
            curvature = (x.T * (p * (1 - p))) @ x + np.diag(SPREADS**-2)
            self.weights = self.weights - np.linalg.solve(curvature, slope)

    def _tally(self, port: int, wrong: bool, sign: int) -> None:
        """Some frames are harder than others, so count a verdict (or stop counting it) for those near it."""
        now = int(self._time[port])
        for time in range(max(now - STEPS, 0), min(now + STEPS + 1, len(self._found))):
            share = sign * 0.5 ** (abs(time - now + 0.5 - (port & 1)) - 0.5)
            self._found[time] += share * wrong
            self._expected[time] += share * self._asked[port].risk
            frame = slice(*np.searchsorted(self._time, [time, time + 1]))
            self._features[-1, frame] = np.log((2 + self._found[time]) / (2 + self._expected[time]))

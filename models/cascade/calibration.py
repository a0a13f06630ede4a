"""What provisional tracks say about how objects move, and about whether they divide or merge."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from optitrack.models.cascade.stages import Scales
from optitrack.models.cascade.terms import Junction, Prediction, ball, surprise
from optitrack.models.costs.batch import lengths
from optitrack.models.detections import Detections
from optitrack.models.neighbours import FrameTree
from optitrack.models.tracklets import starts, successors

SAMPLE = 1500
LAGS = (1, 2, 4, 10, 30)


def fit_prediction(cells: Detections, previous: np.ndarray, scales: Scales) -> Prediction:
    """The likeliest `Prediction` for stretches of these tracks, one lag at a time."""
    following, axes, step = successors(previous), len(cells.axes), scales.step
    rows = np.flatnonzero((previous >= 0) & (following >= 0))
    rows = np.sort(np.random.default_rng(0).choice(rows, min(len(rows), SAMPLE), replace=False))
    velocity = scales.tracklets(cells, previous, rows=rows).velocity() / step
    fits, later = {}, rows
    for lag in range(1, LAGS[-1] + 1):
        onward = (following[later] >= 0) & (cells.time[later] - cells.time[rows] < lag)
        later = np.where(onward, following[later], later)
        reached = cells.time[later] - cells.time[rows] == lag
        if lag in LAGS and reached.sum() >= 4 * lag:
            moved = (cells.positions[later] - cells.positions[rows])[reached] / step
            fits[lag] = _fit_lag(moved, lag * velocity[reached], 0.25 * lag**0.5)
    fits = fits or {1: (0.5, 1.0, 0.5, 1.0)}
    persistence, noise, drift, spread = np.array(list(fits.values())).T * np.array([[1], [step], [1], [step]])
    volume = ball(max(scales.spacing, 4 * step), axes) / np.log(2)
    return Prediction(
        volume, tuple(fits), *(tuple(each.tolist()) for each in (persistence, noise, drift, spread))
    )


def _fit_lag(moved: np.ndarray, travel: np.ndarray, floor: float) -> tuple[float, ...]:
    """Persistence, noise, drift and spread. The floors allow for surprises in movies that show none."""
    mm, mt, tt = ((a * b).sum(axis=1) for a, b in ((moved, moved), (moved, travel), (travel, travel)))

    def cost(values: np.ndarray) -> float:
        persistence, (noise, drift, spread) = values[0], np.exp(2 * values[1:])
        squared = np.abs(mm - 2 * persistence * mt + persistence**2 * tt)
        return float(
            np.mean(
                surprise(squared, noise + drift * tt, moved.shape[1]) + surprise(mm, spread, moved.shape[1])
            )
        )

    bounds = [(0, 1), (np.log(floor), 8), (np.log(0.15), 1), (np.log(2 * floor), 8)]
    best = minimize(cost, [0.5, np.log(2 * floor), -1, np.log(4 * floor)], bounds=bounds, tol=1e-5).x
    return best[0], *np.exp(best[1:])


@dataclass(frozen=True, eq=False)
class Contacts:
    """The places where two detections plainly become one, or one becomes two.

    Attributes
    ----------
    merges, splits
        How many there are.
    reversed
        How many of the splits undo a merge earlier in the same track.
    apart, off
        At each, the distance between the two, and from their midpoint to the one.
    """

    merges: int
    splits: int
    reversed: int
    apart: np.ndarray
    off: np.ndarray

    @property
    def are_divisions(self) -> bool:
        """Cells become more without having merged. Animals mostly part because they met."""
        return self.reversed < 0.3 * self.splits and self.merges < 0.9 * self.splits

    def junction(self, prediction: Prediction, scales: Scales, *, divisions: bool) -> Junction:
        """The term that prices junctions like these. Daughters have no velocity from before they exist."""
        separation = float(np.quantile(self.apart, 0.7)) if len(self.apart) else scales.spacing / 4
        spread = max(float(np.median(self.off)) if len(self.off) else 0, separation / 12, prediction.noise[0])
        moving = () if divisions else (prediction.persistence[0], prediction.drift[0])
        return Junction(prediction.volume, separation, spread, *moving)


def find_contacts(cells: Detections, previous: np.ndarray) -> Contacts:
    """Look beside each loose end for a pair whose midpoint is the nearest detection to both, a frame away."""
    tree, points, time = FrameTree(cells.positions, cells.time), cells.positions, cells.time
    previous = np.where(time - time[previous] == 1, previous, -1)
    events = []
    for way, path in ((1, successors(previous)), (-1, previous)):
        loose = np.flatnonzero(path < 0)
        one = np.unique(tree.nearest(points[loose], time[loose] + way, 1)[1])
        one = one[one >= 0]
        pair = tree.nearest(points[one], time[one] - way, 2)[1]
        apart = lengths(points[pair[:, 0]] - points[pair[:, 1]])
        off = lengths(points[pair].mean(axis=1) - points[one])
        plain = (off < 0.3 * apart) & (pair >= 0).all(axis=1) & (path[pair] < 0).any(axis=1)
        for each in pair.T:
            plain &= tree.nearest(points[each], time[one], 1)[1][:, 0] == one
        events.append(np.column_stack([one, np.full(len(one), way < 0), apart, off])[plain])
    row, splits, apart, off = np.concatenate(events).T
    track = starts(previous)[0][row.astype(int)]
    order = np.lexsort((splits, row, track))
    undone = (np.diff(splits[order]) > 0) & (np.diff(track[order]) == 0)
    return Contacts(len(events[0]), len(events[1]), int(undone.sum()), apart, off)


def reopened(
    cells: Detections, previous: np.ndarray, tails: np.ndarray, heads: np.ndarray, reach: float
) -> np.ndarray:
    """``previous`` without the links that these loose ends might have a claim on.

    An early link from a mother to one daughter would hide the division, and one into a blob the merge. So
    each tail cuts the way into its two nearest detections a frame later, and each head likewise.
    """
    cut, following = previous.copy(), successors(previous)
    for way, ends in ((1, tails), (-1, heads)):
        for rows in np.split(ends, np.flatnonzero(np.diff(ends // 200_000)) + 1) if len(ends) else ():
            start, stop = np.searchsorted(cells.time, cells.time[rows[[0, -1]]] + [-1, 2])
            tree = FrameTree(cells.positions[start:stop], cells.time[start:stop])
            near = tree.nearest(cells.positions[rows], cells.time[rows] + way, 2, reach)[1]
            near = near[near >= 0] + start
            near = near if way > 0 else following[near]
            cut[near[near >= 0]] = -1
    return cut

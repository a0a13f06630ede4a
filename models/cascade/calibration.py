"""What provisional tracks say about how objects move, and about whether they divide or merge."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from optitrack.models import costs
from optitrack.models.cascade.stages import Scales
from optitrack.models.cascade.terms import TAILS, Absence, Junction, Prediction, Resemblance, ball, surprise
from optitrack.models.costs.batch import lengths
from optitrack.models.detections import Detections
from optitrack.models.strips import Strips
from optitrack.models.tracklets import Tracklets, starts, successors

SAMPLE = 1500
LAGS = (1, 2, 4, 10, 30)


def fit_span(cells: Detections, previous: np.ndarray, scales: Scales) -> Scales:
    """The scales with the span of velocities that best predicts these tracks two frames on."""
    following = successors(previous)
    rows = np.linspace(0, len(cells) - 1, min(len(cells), 2 * SAMPLE), dtype=int)
    later = following[following[rows]]
    kept = (previous[rows] >= 0) & (following[rows] >= 0) & (cells.time[later] - cells.time[rows] == 2)
    rows, moved = rows[kept], cells.positions[later[kept]] - cells.positions[rows[kept]]

    def error(option: Scales) -> float:
        travel = 2 * option.tracklets(cells, previous, rows=rows).velocity()
        errors = (lengths(moved - persistence * travel) for persistence in (0.3, 0.7, 1))
        return min(np.log(each + 0.1 * scales.step).sum() for each in errors)

    return min((replace(scales, span=span) for span in (3, 1)), key=error)


def fit_prediction(cells: Detections, previous: np.ndarray, scales: Scales) -> Prediction:
    """The likeliest `Prediction` for stretches of these tracks, one lag at a time."""
    following, axes, step = successors(previous), len(cells.axes), scales.step
    rows = np.flatnonzero((previous >= 0) & (following >= 0))
    rows = np.sort(np.random.default_rng(0).choice(rows, min(len(rows), 20 * SAMPLE), replace=False))
    velocity = scales.tracklets(cells, previous, rows=rows).velocity() / step
    # The few fast objects are the hard ones, so each gets a share of the sample that grows with its speed.
    share = np.cumsum(1 + lengths(velocity).clip(max=10))
    kept = np.unique(np.searchsorted(share, np.linspace(0, share.max(initial=0), SAMPLE * (len(rows) > 0))))
    rows, velocity = rows[kept], velocity[kept]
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

    axes = moved.shape[1]

    def slopes(squared: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The derivatives of `surprise` by each of its arguments."""
        by_squared = (TAILS + axes) / 2 / (TAILS * variance + squared)
        return by_squared, (axes / 2 - squared * by_squared) / variance

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        persistence, (noise, drift, spread) = values[0], np.exp(2 * values[1:])
        steady = np.abs(mm - 2 * persistence * mt + persistence**2 * tt), noise + drift * tt
        (by_squared, by_variance), by_spread = slopes(*steady), slopes(mm, spread)[1]
        gradient = [
            by_squared @ (persistence * tt - mt),
            noise * by_variance.sum(),
            drift * by_variance @ tt,
            spread * by_spread.sum(),
        ]
        return np.mean(surprise(*steady, axes) + surprise(mm, spread, axes)), 2 * np.array(gradient) / len(mm)

    bounds = [(0, 1), (np.log(floor), 8), (np.log(0.15), 1), (np.log(2 * floor), 8)]
    best = minimize(
        cost, [0.5, np.log(2 * floor), -1, np.log(4 * floor)], jac=True, bounds=bounds, tol=1e-5
    ).x
    return best[0], *np.exp(best[1:])


def fit_resemblance(cells: Detections, previous: np.ndarray) -> list[Resemblance]:
    """A term for the ``area`` column, if there is one and it tells objects apart."""
    rows = np.flatnonzero(previous >= 0)
    if "area" not in cells or cells["area"].dtype.kind not in "iuf" or len(rows) < 30:
        return []
    if not (np.isfinite(cells["area"]) & (cells["area"] > 0)).all():
        return []
    rows = np.random.default_rng(0).choice(rows, SAMPLE)
    before, after = (np.log(cells["area"][each].astype(float)) for each in (previous[rows], rows))
    same, strangers = (np.quantile(np.abs(after - each), 0.75) / 1.4 for each in (before, before[::-1]))
    return [Resemblance(max(same, 0.05), strangers)] if strangers > max(same, 0.05) else []


def fit_ends(cells: Detections, previous: np.ndarray, width: float) -> list[costs.Cost]:
    """The costs of starting and ending, from how often lasting tracks do at the border and elsewhere."""
    first, length = starts(previous)
    lasting, border = (length >= 5)[first], cells.border_distance < width
    heads, tails = (
        (previous < 0) & (cells.time > 0),
        (successors(previous) < 0) & (cells.time < cells.time[-1]),
    )
    # Divisions leave loose heads that are no appearances, so the rarer kind of end stands for both.
    inner, outer = (
        np.log(
            (np.count_nonzero(zone) + 200)
            / (min(np.count_nonzero(zone & end) for end in (heads, tails)) + 0.5)
        )
        for zone in (lasting & ~border, lasting & border)
    )
    outer = min(outer, inner)
    return [costs.Appear(outer), costs.Disappear(outer), (inner - outer) * costs.Border(width)]


def specks(cells: Detections, previous: np.ndarray, hidden: np.ndarray, step: float) -> np.ndarray:
    """A mask of the tracks that stay in one place and are seen in under a third of their frames, as dirt is.

    The frames before a row in the mask ``hidden`` were spent in a merge, and do not count.
    """
    first, length = starts(previous)
    gaps = np.flatnonzero((cells.time - cells.time[previous] > 1) & (previous >= 0) & ~hidden)
    missed = np.bincount(first[gaps], cells.time[gaps] - cells.time[previous[gaps]] - 1, len(cells))
    rows, marked = np.flatnonzero((missed > 2 * length)[first]), np.zeros(len(cells), bool)
    points = pd.DataFrame(cells.positions[rows])
    away = pd.Series(lengths((points - points.groupby(first[rows]).transform("median")).to_numpy()))
    marked[rows] = away.groupby(first[rows]).transform("quantile", 0.75) < 2 * step
    return marked


@dataclass(frozen=True, eq=False)
class Contacts:
    """The places where two detections plainly become one, or one becomes two.

    Attributes
    ----------
    merges, splits
        How many there are.
    reversed
        How many of the splits undo a merge earlier in the same track.
    growth
        How many more detections the last frames have than the first.
    apart, off
        At each, the distance between the two, and from their midpoint to the one.
    """

    merges: int
    splits: int
    reversed: int
    growth: float
    apart: np.ndarray
    off: np.ndarray

    def are_divisions(self, scales: Scales) -> bool:
        """Animals mostly part because they met. Cells become more, or replace others in packed tissue."""
        packed = self.splits >= 10 and scales.regular and np.median(self.apart) > 0.6 * scales.spacing
        more = self.splits - self.merges > min(self.merges, 3 * np.sqrt(self.splits + self.merges))
        more &= (
            self.splits >= 10 or self.growth > 0
        )  # A few splits may be chance, or merges that went unseen.
        return self.reversed < 0.4 * self.splits and bool(more or packed)

    def junction(self, prediction: Prediction, scales: Scales, *, divisions: bool) -> Junction:
        """The term that prices junctions like these. Daughters have no velocity from before they exist."""
        separation = float(np.quantile(self.apart, 0.7)) if len(self.apart) else scales.spacing / 4
        spread = max(float(np.median(self.off)) if len(self.off) else 0, separation / 12, prediction.noise[0])
        moving = () if divisions else (prediction.persistence[0], prediction.drift[0])
        return Junction(prediction.volume, separation, spread, *moving)


def find_contacts(cells: Detections, previous: np.ndarray) -> Contacts:
    """Look beside each loose end for a pair whose midpoint is the nearest detection to both, a frame away."""
    tree, points, time = Strips.of(cells), cells.positions, cells.time
    previous = np.where(time - time[previous] == 1, previous, -1)
    following, events = successors(previous), []
    for way, path, back in ((1, following, previous), (-1, previous, following)):
        loose = np.flatnonzero(path < 0)
        one = np.unique(tree.nearest(points[loose], time[loose] + way, 1)[1])
        one = one[one >= 0]
        pair = tree.nearest(points[one], time[one] - way, 2)[1]
        apart = lengths(points[pair[:, 0]] - points[pair[:, 1]])
        off = lengths(points[pair].mean(axis=1) - points[one])
        plain = (off < 0.3 * apart) & (pair >= 0).all(axis=1) & (path[pair] < 0).any(axis=1)
        plain &= (back[pair] >= 0).all(axis=1)  # False detections come from nowhere.
        for each in pair.T:
            plain &= tree.nearest(points[each], time[one], 1)[1][:, 0] == one
        events.append(np.column_stack([one, np.full(len(one), way < 0), apart, off])[plain])
    row, splits, apart, off = np.concatenate(events).T
    track = starts(previous)[0][row.astype(int)]
    order = np.lexsort((splits, row, track))
    undone = (np.diff(splits[order]) > 0) & (np.diff(track[order]) == 0)
    counts = np.diff(np.flatnonzero(np.diff(time, prepend=-1, append=-1)))
    few = min(len(counts) // 4, 8) + 1
    growth = float(np.median(counts[-few:]) - np.median(counts[:few]))
    return Contacts(len(events[0]), len(events[1]), int(undone.sum()), growth, apart, off)


@dataclass(frozen=True, eq=False)
class Fit:
    """The cost terms that provisional tracks suggest."""

    scales: Scales
    contacts: Contacts
    divides: bool
    prediction: Prediction
    junction: Junction
    resemblance: list[Resemblance]
    border: float
    ends: list[costs.Cost]

    @classmethod
    def of(cls, cells: Detections, tracks: np.ndarray, scales: Scales, divisions: bool | None) -> "Fit":
        scales = fit_span(cells, tracks, scales)
        contacts, prediction = find_contacts(cells, tracks), fit_prediction(cells, tracks, scales)
        divides = contacts.are_divisions(scales) if divisions is None else bool(divisions)
        junction = contacts.junction(prediction, scales, divisions=divides)
        border, resemblance = max(3 * scales.step, junction.separation), fit_resemblance(cells, tracks)
        return cls(
            scales,
            contacts,
            divides,
            prediction,
            junction,
            resemblance,
            border,
            fit_ends(cells, tracks, border),
        )

    def with_ends(self, cells: Detections, tracks: np.ndarray) -> "Fit":
        """The fit, with starts and ends as rare as in these tracks."""
        return replace(self, ends=fit_ends(cells, tracks, self.border))

    @property
    def terms(self) -> list[costs.Cost]:
        """What every model after the draft shares. A tracklet is false if its ends cost more to explain."""
        false = [costs.Reject(3), 2 * costs.Column("tracklet_length", "reject")]
        return [self.prediction, *self.resemblance, Absence(4.5), *self.ends, *false]


def reopened(
    ends: Tracklets, previous: np.ndarray, tails: np.ndarray, heads: np.ndarray, reach: float
) -> np.ndarray:
    """``previous`` without the links that the ``ends`` in two masks might have a claim on.

    An early link from a mother to one daughter would hide the division, and one into a blob the merge. So a
    tail cuts the ways into the detections of the next frame that are nearest to where it is and to where it
    is heading, and a head likewise.
    """
    cells, cut, following = ends.whole, previous.copy(), successors(previous)
    for way, loose in ((1, np.flatnonzero(tails)), (-1, np.flatnonzero(heads))):
        velocity = way * ends.velocity(onward=way < 0)[loose]
        for step in (0 * velocity, velocity):
            aim, limit = ends.positions[loose] + step, reach + lengths(step)
            near = Strips.of(cells).nearest(aim, ends.time[loose] + way, 2, limit)[1]
            near = near[near >= 0] if way > 0 else following[near[near >= 0]]
            cut[near[near >= 0]] = -1
    return cut

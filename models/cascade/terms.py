"""Cost terms over tracklets. All but `Direction` are negative log-likelihoods, so that they add up."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from optitrack.models.costs.appearance import Size
from optitrack.models.costs.batch import Batch, Side, lengths
from optitrack.models.costs.cost import Cost
from optitrack.models.parts import register
from optitrack.models.tracklets import Tracklets

#: Degrees of freedom of the Student's t errors. Few, since animals take off without warning.
TAILS = 3.0
#: How often an object goes anywhere within its reach, as when it bounces off a wall.
TURNS = 0.2


def surprise(squared: np.ndarray, variance: np.ndarray | float, axes: int) -> np.ndarray:
    """−log density of an error of this squared length, under Student's t."""
    return (TAILS + axes) / 2 * np.log1p(squared / (TAILS * variance)) + axes / 2 * np.log(
        2 * np.pi * variance
    )


def ball(radius: float, axes: int) -> float:
    """The area of a disc, or the volume of a sphere."""
    return np.pi * radius**axes * (4 / 3 if axes == 3 else 1)


def _velocity(side: Side, *, onward: bool) -> np.ndarray:
    if not isinstance(side.cells, Tracklets):
        raise ValueError("it needs the velocities of tracklets")
    return side.cells.velocity(onward=onward).take(side.rows, axis=0)


@register
@dataclass(frozen=True)
class Direction(Cost):
    """The angle between the way into a tail and the way on from a head, over π. Zero if either has none."""

    def __call__(self, h: Batch) -> np.ndarray:
        before, after = _velocity(h.source, onward=False), _velocity(h.target, onward=True)
        size = lengths(before) * lengths(after)
        cosine = np.divide((before * after).sum(axis=1), size, out=np.ones(len(h)), where=size > 0)
        return np.arccos(cosine.clip(-1, 1)) / np.pi


@register
@dataclass(frozen=True)
class Prediction(Cost):
    """How unlikely a move or gap is, against meeting a stranger where there is one in each ``volume``.

    Over g frames, an object of velocity v goes ``persistence`` × g v, with a Student's t error of variance
    ``noise``² + (``drift`` × g‖v‖)². The cost is the mean of predicting forwards from the tail and backwards
    from the head. With neither velocity, the whole step is the error, and ``spread`` its scale. Each of these
    is listed for g in ``lags``, and interpolated.
    """

    volume: float
    lags: tuple[int, ...] = field(repr=False)
    persistence: tuple[float, ...] = field(repr=False)
    noise: tuple[float, ...] = field(repr=False)
    drift: tuple[float, ...] = field(repr=False)
    spread: tuple[float, ...] = field(repr=False)

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("move", "gap")

    def at(self, elapsed: np.ndarray) -> tuple[np.ndarray, ...]:
        """Persistence, noise, drift and spread over so many frames. Past the last lag, objects diffuse."""
        lag, beyond = np.log(np.arange(1, elapsed.max() + 1)), np.log(self.lags[-1])
        tables = (self.persistence, self.noise, self.drift, self.spread)
        return tuple(
            (np.interp(lag, np.log(self.lags), table) * np.exp(power * (lag - beyond).clip(0)))[elapsed - 1]
            for table, power in zip(tables, (-0.7, 0.7, -0.5, 0.7), strict=True)
        )

    def __call__(self, h: Batch) -> np.ndarray:
        persistence, noise, drift, spread = self.at(h.elapsed)
        axes, total, count = len(h.cells.axes), np.zeros(len(h)), np.zeros(len(h))
        for side, span in ((h.source, "frames_before"), (h.target, "frames_after")):
            travel, known = _velocity(side, onward=side is h.target) * h.elapsed[:, None], side[span] > 0
            error = lengths(h.displacement - persistence[:, None] * travel)
            steady = surprise(error**2, noise**2 + (drift * lengths(travel)) ** 2, axes)
            turned = surprise(h.distance**2, spread**2 + lengths(travel) ** 2 / 2, axes)
            total -= known * np.logaddexp(-steady, np.log(TURNS) - turned)
            count += known
        blind = surprise(h.distance**2, spread**2, axes)
        return np.where(count > 0, total / count.clip(1), blind) - np.log(self.volume)


@register
@dataclass(frozen=True)
class Pace(Cost):
    """How unlike the velocities into a tail and on from a head are, where objects move ``step`` a frame."""

    step: float

    def __call__(self, h: Batch) -> np.ndarray:
        before, after = _velocity(h.source, onward=False), _velocity(h.target, onward=True)
        change, speeds = (
            (lengths(before - after) / self.step) ** 2,
            lengths(before) ** 2 + lengths(after) ** 2,
        )
        return surprise(change, 0.04 + 0.01 * np.sqrt(h.elapsed) * speeds / self.step**2, len(h.cells.axes))


@register
@dataclass(frozen=True)
class Junction(Cost):
    """How unlikely the shape of a division or merge is.

    The two siblings are carried to the single detection's frame at ``persistence`` × their velocity. Their
    midpoint should be on it, within ``spread`` and ``drift`` × their speed, and they should be no more than
    ``separation`` apart.
    """

    volume: float
    separation: float
    spread: float
    persistence: float = 0.0
    drift: float = 0.0

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("division", "merge")

    def __call__(self, h: Batch) -> np.ndarray:
        divides, axes = h.kind == "division", len(h.cells.axes)
        one, pair = (
            (h.source, (h.target, h.second_target)) if divides else (h.target, (h.source, h.second_source))
        )
        travel = [_velocity(side, onward=divides) * (one.time - side.time)[:, None] for side in pair]
        a, b = (side.position + self.persistence * way for side, way in zip(pair, travel, strict=True))
        variance = self.spread**2 + self.drift**2 * (lengths(travel[0]) ** 2 + lengths(travel[1]) ** 2) / 4
        errors = lengths((a + b) / 2 - one.position), (lengths(a - b) - self.separation).clip(0) / 2
        room = np.log(ball(self.separation, axes) / self.volume**2)
        return surprise(errors[0] ** 2 + errors[1] ** 2, variance, axes) + room


@register
@dataclass(frozen=True)
class Resemblance(Cost):
    """How unlikely a change of ``area`` is, against the difference between strangers.

    ``same`` and ``strangers`` are the scales of ln(after / before) for one object over a frame, and for two
    objects. Siblings count together.
    """

    same: float
    strangers: float

    @property
    def kinds(self) -> tuple[str, ...]:
        return Size().kinds

    def __call__(self, h: Batch) -> np.ndarray:
        variance = np.minimum(self.same**2 * np.sqrt(h.elapsed), self.strangers**2)
        return self.of_change(Size()(h), variance, 0.15 * (h.kind in ("division", "merge")))

    def of_change(self, change: np.ndarray, variance: np.ndarray | float, slack: float = 0.0) -> np.ndarray:
        """The cost of these log ratios, if one object's have this variance. ``slack`` blurs both cases."""
        same, strangers = variance + slack**2, self.strangers**2 + slack**2
        return surprise(change**2, same, 1) - surprise(change**2, strangers, 1)


@register
@dataclass(frozen=True)
class Absence(Cost):
    """``cost`` + ``growth`` × ln(frames skipped), for each link that skips any."""

    cost: float
    growth: float = 1.5

    def __call__(self, h: Batch) -> ArrayLike:
        return (h.elapsed > 1) * (self.cost + self.growth * np.log((h.elapsed - 1).clip(1)))


@dataclass(frozen=True, eq=False)
class Settled(Cost):
    """−1 for each link that an earlier step chose. ``previous`` holds them, over the whole movie's rows."""

    previous: np.ndarray = field(repr=False)

    def __call__(self, h: Batch) -> ArrayLike:
        origin = h.cells.origin  # type: ignore[attr-defined]
        return -1.0 * (self.previous[origin[h.target.rows]] == origin[h.source.rows])


@dataclass(frozen=True, eq=False)
class Speck(Cost):
    """−``tracklet_length`` for rejecting a tracklet that ``marked``, over the whole movie's rows, holds."""

    marked: np.ndarray = field(repr=False)

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("reject",)

    def __call__(self, h: Batch) -> ArrayLike:
        origin = h.cells.origin  # type: ignore[attr-defined]
        return -1.0 * self.marked[origin[h.source.rows]] * h.source["tracklet_length"]

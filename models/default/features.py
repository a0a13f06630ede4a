"""Scale-free descriptions of hypotheses, measured against what this movie's believed events look like."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from optitrack.models.costs.batch import lengths
from optitrack.models.default.candidates import Beliefs, Candidates
from optitrack.models.default.company import disagreement, surroundings
from optitrack.models.default.history import History
from optitrack.models.default.motion import Motion
from optitrack.models.default.movie import LOOKS
from optitrack.models.default.overrides import RATES
from optitrack.solvers.threads import together

#: An array, or one number that holds for every item.
Features = dict[str, Any]
DAUGHTER = (
    "distance",
    "over spacing",
    "raw distance",
    "skipped",
    "nearest in",
    "overlap",
    "of target",
    "area change",
)
FUTURE = ("track ends 0", "track ends 2", "divides 1", "divides 3", "speed", "movie ends")


class Context:
    """All that is estimated about a movie after one pass, from which any hypothesis can be described."""

    def __init__(self, motion: Motion, beliefs: Beliefs, passes: int) -> None:
        self.movie, self.beliefs, self.passes = motion.movie, beliefs, passes
        self.motion = motion.updated(beliefs)
        movie, of, found = self.movie, beliefs.of, beliefs.candidates
        count, early, late = len(movie), movie.frame < movie.frame[-1], movie.frame > 0
        gaps = (of.link + beliefs.in_division) * (movie.frame[found.target] - movie.frame[found.source] > 1)
        #: For each event, its probability at each detection, and where it could happen at all.
        self.events = {
            "division_rate": (np.bincount(found.source, beliefs.in_division / 2, count), early),
            "entry_rate": (of.appear * late, late),
            "exit_rate": (of.disappear * early, early),
            "missed_rate": (np.bincount(found.source, gaps, count), early),
            "false_rate": (of.reject, np.ones(count, bool)),
            "birth": (np.bincount(found.target, beliefs.in_division, count), late),
        }
        self.rates = {
            name: float((p.sum() + 0.1) / (possible.sum() + 10))
            for name, (p, possible) in self.events.items()
        }
        self.rates |= {name: rate for name in RATES if (rate := getattr(movie.overrides, name)) is not None}
        self.past, self.future = together(
            [partial(History, self.motion, beliefs, way, self.rates["division_rate"]) for way in (1, -1)],
            movie.threads,
        )
        self._usual: dict[str, tuple[float, float, float]] = {}

    @cached_property
    def whole(self) -> Features:
        """What describes the movie as a whole."""
        movie = self.movie
        return {
            "3D": movie.dimensions - 2.0,
            "pass": 1 / (1 + self.passes),
            "small": 1 / np.sqrt(1 + len(movie) / 30),
            "tails": 3 * (self.motion.tails - 0.6),
            "persistence": self.past.persistence.sum(),
            "sharpness": 2 * self.past.sharpness,
            "masks": float(movie.shapes is not None),
            **{f"has {name}": float(name in movie.looks) for name in LOOKS[:2]},
            "area spread": 3 * movie.looks.get("area", np.zeros(1)).std(),
            **{name: (np.log(self.rates[name] + 1e-5) + 5) / 2 for name in RATES},
        }

    @cached_property
    def _place(self) -> Features:
        movie = self.movie
        return {
            "step over spacing": np.log(self.motion.step / movie.spacing) + 2,
            "cover": np.minimum(2 * self._radius / movie.spacing, 3) * (movie.shapes is not None),
            "crowding": np.log(np.minimum(movie.gaps[:, 0] / movie.spacing, 2) + 0.03),
            "few": 1 / np.sqrt(movie.counts[movie.frame]),
            "border": np.log1p(movie.border().clip(0) / movie.spacing).clip(0, 1.5),
        }

    @cached_property
    def _groups(self) -> dict[str, np.ndarray]:
        """Ways to sort detections into groups that may have event rates of their own."""
        movie = self.movie
        size = np.median(movie.spacing) * 1.5
        squares = np.clip((movie.placed - movie.placed.min(axis=0))[:, :2] / size, 0, 255).astype(int)
        groups = {
            "frame": movie.frame,
            "border": (2 * np.log2(1 + movie.border().clip(0) / np.median(self.motion.step))).astype(int),
            "place": squares[:, 0] * (squares[:, 1].max() + 1) + squares[:, 1],
        }
        for name in LOOKS:
            look = movie.looks.get(name, np.zeros(len(movie)))
            groups[name] = (2 * look / (look.std() or 1) + 6).clip(0, 12).astype(int)
        return groups

    def _enrichment(self, event: str, group: np.ndarray) -> np.ndarray:
        """The log of how much commoner an event is among the others of each detection's group."""
        p, possible = self.events[event]
        overall = (p.sum() + 0.1) / (possible.sum() + 10)
        seen, chances = np.bincount(group, p)[group] - p, np.bincount(group, possible)[group] - possible
        return np.log((seen.clip(0) + 0.5) / (overall * chances + 0.5))

    def side(self, way: int) -> Features:
        """Each detection as a source (``way`` 1), described by its past, or as a target (-1)."""
        movie, motion, history = self.movie, self.motion, self.past if way > 0 else self.future
        ends, splits = ("exit_rate", "division_rate") if way > 0 else ("entry_rate", "birth")
        shift = np.roll(movie.shifts - movie.carried, -1 if way > 0 else 0, axis=0)
        border = movie.border(way * (motion.flow + history.expected + shift[movie.frame])) / motion.step
        times = movie.time[movie.starts[:-1]]
        features = self.whole | self._place | history.features | surroundings(motion, self.beliefs, way)
        features |= {
            "border ahead": np.arcsinh(border) / 2,
            "elapsed": np.log(np.abs(times.take(movie.frame + way, mode="clip") - movie.time).clip(1)),
            "movie ends ahead": 0.6 ** np.abs(movie.frame - movie.frame[-1 if way > 0 else 0]),
        }
        for name in LOOKS:
            look, trend = movie.looks.get(name, np.zeros(1)), history.trends.get(name, np.zeros(1))
            features |= {name: look / (look.std() + 0.02), f"{name} trend": trend / (trend.std() + 0.02)}
        features["log area"] = movie.looks.get("area", 0.0)
        groups = self._groups | {
            "cycle": (8 * np.sqrt(history.cycle)).astype(int),
            "speed": (3 * history.features["speed"] + 4).clip(0, 8).astype(int),
            "growth": (1.5 * np.broadcast_to(features["area trend"], len(movie)) + 4).clip(0, 8).astype(int),
        }
        for event in (ends, splits):
            features |= {
                f"{event} by {name}": self._enrichment(event, group) for name, group in groups.items()
            }
        for name in ("frame", "border", "area", "intensity"):
            features[f"false by {name}"] = self._enrichment("false_rate", groups[name])
        features["missed by frame"] = self._enrichment("missed_rate", movie.frame)
        return features

    def _standardised(self, name: str, values: np.ndarray, weight: np.ndarray, least: float) -> Features:
        """Values against the mean and spread of the believed events, which the first call must describe."""
        if name not in self._usual:
            mass = weight.sum() + 1e-9
            mean = weight @ values / mass
            spread = 1.25 * weight @ np.abs(values - mean) / mass
            self._usual[name] = mean, spread + least * (1 + 10 / (1 + mass)), mass / (mass + 4)
        mean, spread, trust = self._usual[name]
        return {
            f"{name} score": trust * np.arcsinh(np.abs(values - mean) / spread),
            f"{name} usual": trust * mean,
        }

    @cached_property
    def _nearest(self) -> list[np.ndarray]:
        """The shortest candidate link out of each detection, and into each."""
        found = self.beliefs.candidates
        residual, elapsed = self.motion.residual(found.source, found.target)
        shortest = [2 * self.movie.spacing for _ in range(2)]
        for least, rows in zip(shortest, (found.source, found.target), strict=True):
            np.minimum.at(least, rows, lengths(residual) * elapsed**2)
        return shortest

    @cached_property
    def _radius(self) -> np.ndarray:
        """The radius of a disc or ball as large as each mask; infinite for points."""
        movie, cells = self.movie, self.movie.cells
        if movie.shapes is None:
            return np.full(len(movie), np.inf)
        volume = movie.shapes.sizes[movie.order] * np.prod(np.array(cells.spacing)[movie.axes] / movie.unit)
        return (volume / (np.pi * (movie.dimensions + 1) / 3)) ** (1 / movie.dimensions)

    def links(self, found: Candidates) -> Features:
        movie, motion, past, future = self.movie, self.motion, self.past, self.future
        source, target = found.source, found.target
        residual, elapsed = motion.residual(source, target)
        step, distance = motion.step[source], lengths(residual) * elapsed
        before, after = past.expected.take(source, 0), future.expected.take(target, 0)

        def in_steps(vectors: np.ndarray) -> np.ndarray:
            return np.log(lengths(vectors) * np.sqrt(elapsed) / step + 0.2)

        nearest, few = map(lengths, disagreement(motion, self.beliefs, found))
        gap = np.minimum(movie.gaps[source, 0], 2 * movie.spacing[source]) + 0.02 * step
        features = self.whole | _at(self._place, source) | _at(past.features, source, "past ")
        features |= _at(future.features, target, "future ") | {
            "distance": in_steps(residual),
            "over spacing": np.minimum(distance / movie.spacing[source], 3) * 2,
            "raw distance": in_steps(motion.velocity(source, target)[0]),
            "in steps": distance / step / 3,
            "from nearest": np.log(nearest / step + 0.05),
            "from nearest few": np.log(few / step + 0.05),
            "strain": np.minimum(nearest / gap, 3),
            "strain of few": np.minimum(few / gap, 3),
            "over size": distance / self._radius[source],
            "elapsed": np.log(elapsed),
            "skipped": movie.frame[target] - movie.frame[source] - 1.0,
            "after past": in_steps(residual - before),
            "before future": in_steps(residual - after),
            "between": in_steps(residual - (before + after) / (1 + past.persistence[0] ** 2)),
            "straight on": in_steps(residual - past.velocity.take(source, 0)),
            "straight back": in_steps(residual - future.velocity.take(target, 0)),
            "turn": in_steps(past.velocity.take(source, 0) - future.velocity.take(target, 0)),
            "past support": past.support(source, residual, step) / 4,
            "future support": future.support(target, residual, step) / 4,
            "nearest out": np.log((distance + 0.3 * step) / (self._nearest[0][source] + 0.3 * step)),
            "nearest in": np.log((distance + 0.3 * step) / (self._nearest[1][target] + 0.3 * step)),
            "target crowding": self._place["crowding"][target],
        }
        weight, nothing = self.beliefs.of.link, np.zeros(len(source))
        for name in LOOKS:
            change = steady = nothing
            if name in movie.looks:
                change = movie.looks[name][target] - movie.looks[name][source]
                steady = change + (past.trends[name][source] - future.trends[name][target]) / 2
            features[f"{name} change"] = 2 * change
            features |= self._standardised(f"{name} change", change, weight, 0.01)
            features |= self._standardised(f"{name} steady", steady, weight, 0.01)
        features["log area"] = movie.looks["area"][source] if "area" in movie.looks else nothing
        overlaps = self._overlaps(source, target, elapsed)
        return features | overlaps | self._standardised("overlap", overlaps["overlap"], weight, 0.03)

    def _overlaps(self, source: np.ndarray, target: np.ndarray, elapsed: np.ndarray) -> dict[str, np.ndarray]:
        movie, shapes = self.movie, self.movie.shapes
        names = ("overlap", "of source", "of target", "unmoved overlap", "likeness")
        if shapes is None:
            return dict.fromkeys(names, np.zeros(len(source)))
        whole = movie.seen.take(target, 0) - movie.seen.take(source, 0)
        own = (
            movie.points.take(target, 0)
            - movie.points.take(source, 0)
            - self.motion.flow.take(source, 0) * elapsed[:, None]
        )
        carried, centred = (
            movie.in_input_units(shift) / movie.cells.spacing for shift in (whole - own, whole)
        )
        a, b = movie.order[source], movie.order[target]
        shared, first, second = shapes.shared(a, b, carried), shapes.sizes[a], shapes.sizes[b]
        values = (
            shared / (first + second - shared),
            shared / first,
            shared / second,
            shapes.iou(a, b),
            shapes.iou(a, b, centred),
        )
        return {name: 2 * each for name, each in zip(names, values, strict=True)}

    def divisions(self, found: Candidates, links: Features) -> Features:
        """``links`` are the features of the candidates' links."""
        movie, past, future = self.movie, self.past, self.future
        residual, elapsed = self.motion.residual(found.source, found.target)
        offset = residual * elapsed[:, None]
        distance = lengths(offset)
        near, far = np.where(
            distance[found.pairs[0]] <= distance[found.pairs[1]], found.pairs, found.pairs[::-1]
        )
        mother, first, second = found.source[near], found.target[near], found.target[far]
        step, spacing = self.motion.step[mother], movie.spacing[mother]
        apart, middle = (
            offset.take(far, 0) - offset.take(near, 0),
            (offset.take(far, 0) + offset.take(near, 0)) / 2,
        )
        span = lengths(apart) + 0.2 * step
        parting = future.velocity.take(second, 0) - future.velocity.take(first, 0)
        shape = {
            "span": np.log(span / step),
            "span over spacing": np.log(span / spacing),
            "middle": np.log(lengths(middle - past.expected.take(mother, 0)) / step + 0.2),
            "lopsided": np.minimum(lengths(middle) / span, 2),
            "parting": np.log((lengths(apart + parting) + 0.2 * step) / span),
            "contact": 2 * span / (self._radius[first] + self._radius[second]),
            "covered": links["of source"][near] + links["of source"][far],
        }
        for name in LOOKS:
            look = movie.looks.get(name, np.zeros(len(movie)))
            shape[f"{name} sum"] = (
                2 * (np.logaddexp(look[first], look[second]) - look[mother]) * (name in movie.looks)
            )
            shape[f"{name} difference"] = 2 * np.abs(look[first] - look[second])
        features = self.whole | _at(self._place, mother) | _at(past.features, mother, "past ") | shape
        for name, values in shape.items():
            features |= self._standardised(name, values, self.beliefs.of.division, 0.04)
        features["log area"] = links["log area"][near]
        kept = {
            name: links[name]
            for name in (
                *DAUGHTER,
                "after past",
                "before future",
                "area change score",
                "likeness",
                "target crowding",
                "of source",
                "from nearest few",
            )
        }
        kept |= {name: links[f"future {name}"] for name in FUTURE}
        return features | _at(kept, near, "near ") | _at(kept, far, "far ")


def _at(features: Features, rows: np.ndarray, prefix: str = "") -> Features:
    return {
        prefix + name: value[rows] if isinstance(value, np.ndarray) else value
        for name, value in features.items()
    }

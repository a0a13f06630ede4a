"""Movies with their true links, and the ways in which they are spoiled for training."""

from dataclasses import dataclass, replace

import numpy as np

from optitrack.models.default.candidates import ByKind, Candidates
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage
from optitrack.models.shapes import Shapes

NO_PARENT, FALSE = -1, -2


def between(rng: np.random.Generator, low: float, high: float, chance: float = 1.0) -> float:
    """A log-uniform number, or else, with probability 1 − ``chance``, zero."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high)))) if rng.random() < chance else 0.0


@dataclass(frozen=True)
class Example:
    """Detections in order of time. ``parent`` holds a row, NO_PARENT or FALSE."""

    t: np.ndarray
    points: np.ndarray
    parent: np.ndarray
    looks: dict[str, np.ndarray]
    shapes: Shapes | None = None

    @classmethod
    def of(cls, truth: Lineage) -> "Example":
        cells = truth.cells
        parent = np.where(truth.child_counts > 0, NO_PARENT, FALSE)
        parent[(cells.time == 0) | (cells.time == cells.time[-1])] = NO_PARENT
        parent[truth.target] = truth.source
        looks = {name: cells[name] for name in ("area", "intensity", "elongation") if name in cells}
        return cls(cells.time, cells.positions, parent, looks, cells.shapes)

    def take(self, rows: np.ndarray, parent: np.ndarray) -> "Example":
        shapes = None if self.shapes is None else self.shapes.select(rows)
        return Example(
            self.t[rows], self.points[rows], parent, {k: v[rows] for k, v in self.looks.items()}, shapes
        )

    def keep(self, kept: np.ndarray, longest: int = 12) -> "Example":
        """Only these rows, each linked to its latest ancestor among them."""
        rows = np.flatnonzero(kept)
        parent = self.parent[rows]
        for _ in range(longest):
            lost = (parent >= 0) & ~kept[parent.clip(0)]
            parent[lost] = self.parent[parent[lost]]
        number = np.where(kept, np.cumsum(kept) - 1, NO_PARENT)
        return self.take(rows, np.where(parent >= 0, number[parent.clip(0)], parent))

    def excerpt(self, rng: np.random.Generator, size: int) -> "Example":
        """About ``size`` detections in a row of frames, perhaps at a lower rate or in a smaller field."""
        frames = self.t[-1] + 1
        every = int(between(rng, 1, min(10, 1 + frames / 12), 0.6)) or 1
        kept = self.t % every == rng.integers(every)
        if rng.random() < 0.4:
            axis = self.points[:, -rng.integers(1, 3)] * rng.choice([-1, 1])
            kept &= axis < np.quantile(axis, rng.uniform(0.3, 0.7))
        rows = np.flatnonzero(kept)
        middle = (
            np.searchsorted(self.t[rows], rng.integers(frames))
            if rng.random() < 0.4
            else rng.integers(len(rows))
        )
        first = np.clip(middle - size // 2, 0, max(len(rows) - size, 0))
        kept &= (self.t >= self.t[rows[first]]) & (self.t <= self.t[rows[min(first + size, len(rows) - 1)]])
        part = self.keep(kept)
        return replace(part, t=part.t // every)

    def spoiled(self, rng: np.random.Generator) -> "Example":
        """Perhaps with missed and false detections, blank frames, or less known about each detection."""
        noisy, example = rng.random() < 0.45, self
        missed = rng.random(len(self.t)) < between(rng, 0.0007, 0.1, 0.9 if noisy else 0.1)
        if rng.random() < 0.2:  # A few families are dim, and often missed.
            founder = np.where(self.parent >= 0, self.parent, np.arange(len(missed)))
            for _ in range(8):
                founder = founder[founder]
            dim = rng.random(len(missed))[founder] < between(rng, 0.015, 0.3)
            missed |= dim & (rng.random(len(missed)) < between(rng, 0.08, 0.45))
        if rng.random() < 0.3:  # Misses come in runs.
            missed |= (self.parent >= 0) & missed[self.parent.clip(0)] & (rng.random(len(missed)) < 0.4)
        if rng.random() < 0.1:
            missed |= np.isin(self.t, rng.integers(self.t[-1] + 1) + np.arange(rng.integers(1, 4)))
        if missed.any() and not missed.all():
            example = example.keep(~missed)
        example = example._with_false(rng, between(rng, 0.003, 0.12, 0.85 * noisy))
        if rng.random() < 0.25:
            looks = {name: values for name, values in example.looks.items() if rng.random() < 0.3}
            example = replace(example, shapes=None, looks=looks)
        return example

    def _with_false(self, rng: np.random.Generator, rate: float) -> "Example":
        count, (real, axes) = rng.binomial(len(self.t), rate), self.points.shape
        if not count:
            return self
        models = rng.integers(real, size=count)
        span = np.ptp(self.points, axis=0)
        spacing = (np.prod(span + span.max() * 0.05) * len(np.unique(self.t)) / real) ** (1 / axes)
        offset = rng.normal(0, between(rng, 0.25, 2) * spacing, (count, axes))
        if rng.random() < 0.5:
            offset = self.points.min(axis=0) + rng.random((count, axes)) * span - self.points[models]
        rows = np.append(np.arange(real), models)
        both = self.take(rows, np.append(self.parent, np.full(count, FALSE)))
        both.points[real:] += offset
        if both.shapes is not None:
            moves = np.rint(offset)[:, [0, 1, 2, 2] if axes == 3 else [0, 0, 1, 1]] * [axes == 3, 1, 1, 1]
            both.shapes.runs[both.shapes.starts[real] :] += np.repeat(
                moves, np.diff(both.shapes.starts[real:]), 0
            ).astype(np.int32)
        for name, values in both.looks.items():
            factor = np.exp(rng.normal(-between(rng, 0.2, 2.5, 0.6) * (name != "elongation"), 0.3, count))
            both.looks[name] = values * np.append(np.ones(real), factor)
        order = np.argsort(both.t, kind="stable")
        parent = both.parent[order]
        return both.take(order, np.where(parent >= 0, np.argsort(order)[parent.clip(0)], parent))

    def detections(self) -> Detections:
        axes = dict(zip("zyx"[-self.points.shape[1] :], self.points.T, strict=True))
        return Detections({"t": self.t, **axes, **self.looks}, shapes=self.shapes)

    def labels(self, found: Candidates) -> ByKind:
        """The cover of the ports that keeps as many true links as the candidates allow."""
        movie = found.movie
        parent = self.parent[movie.order]
        true = parent[found.target] == movie.order[found.source]
        mothers = found.source[found.pairs[0]]
        division, link = _first(true[found.pairs].all(axis=0), mothers), true.copy()
        link = _first(link & ~np.isin(found.source, mothers[division]), found.source)
        used = link.copy()
        used[found.pairs[:, division]] = True
        real = parent != FALSE
        appear, disappear = (
            real & (np.bincount(end[used], minlength=len(real)) == 0) for end in (found.target, found.source)
        )
        return ByKind(link, division, appear, disappear, ~real)


def _first(mask: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The mask with only the first of each group left."""
    chosen = np.flatnonzero(mask)
    first = np.zeros_like(mask)
    first[chosen[np.unique(group[chosen], return_index=True)[1]]] = True
    return first

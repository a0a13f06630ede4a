"""Simulated movies under randomly drawn laws, from a few still particles to packed, flowing tissue.

Lengths are in units of the first frame's distance between cells.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numba import njit

from benchmarks.pretraining.examples import NO_PARENT, Example, between
from optitrack.models.shapes import Shapes

CELL = np.dtype(
    [(name, float, 3) for name in ("position", "velocity", "kick", "axis")]
    + [(name, float) for name in ("age", "cycle", "doom", "pace", "mood", "size", "wobble", "glow", "length")]
    + [("parent", int), ("twin", int)]
)


class World:
    """One random set of laws of motion, growth, division and death."""

    def __init__(self, rng: np.random.Generator, size: int) -> None:
        self.rng = rng

        def draw(low: float, high: float, chance: float = 1.0) -> float:
            return between(rng, low, high, chance)

        self.toy = rng.random() < 0.12
        self.axes = 3 if rng.random() < 0.25 else 2
        self.count = int(draw(1, 12) if self.toy else draw(8, 350))
        self.frames = int(draw(2.5, 30) if self.toy else np.clip(size / self.count, 4, 120))
        self.size, self.side = size, self.count ** (1 / self.axes)
        self.plane = np.array([self.axes == 3, 1, 1])
        self.margin = 0.0 if self.toy else 1.2 * (rng.random() < 0.6)  # Cells come and go through it.
        self.round = not self.margin and rng.random() < 0.5

        self.packed = not self.toy and rng.random() < 0.4
        self.radius = rng.uniform(0.38, 0.6) if self.packed else draw(0.06, 0.35)
        self.stiffness = rng.uniform(0.1, 0.5) if self.packed or rng.random() < 0.5 else 0.0
        self.step = draw(0.001, 0.1, 0.85) if self.toy else draw(0.015, 0.17 if self.packed else 0.25)
        self.persistence = rng.choice([0, rng.uniform(0, 0.95), 1 - draw(0.02, 0.4)], p=[0.35, 0.3, 0.35])
        if self.toy and rng.random() < 0.5:
            self.persistence = 1.0
        self.freedom = draw(2.5, 30)
        self.variety, self.moods, self.bursts = draw(0.1, 0.6, 0.7), draw(0.1, 0.7, 0.6), draw(0.1, 0.5, 0.4)
        self.blur = draw(0.05, 1, 0.6) * min(self.step, 0.06) * np.array([draw(1, 3), 1, 1])
        self.flow, self.eddy, self.flow_memory = (
            draw(0.02, 0.3, 0.5 * (not self.toy)),
            draw(1.5, 10),
            rng.choice([0, 0.7, 0.98]),
        )
        self.drift, self.shake = (
            draw(0.02, 0.5, 0.25) * self.direction(1)[0],
            draw(0.01, 0.2, 0.3 * (not self.toy)),
        )
        self.jolt = draw(0.5, 6, 0.1 * (self.count > 15))

        self.cycle = draw(5, 50 if self.toy else 250, 0.8) or np.inf
        self.cycle_spread, self.synchrony = draw(0.08, 0.7), rng.random() < 0.2
        self.span = (
            self.radius * rng.uniform(0.8, 2.2)
            if self.packed
            else max(self.radius * draw(0.7, 3), self.step * draw(0.7, 4))
        )
        self.span_spread, self.lopsided, self.parting = (
            draw(0.08, 0.5),
            draw(0.03, 0.35),
            draw(0.05, 0.6, 0.5),
        )
        self.rest, self.rush = draw(0.3, 1.5, 0.5) or 1, draw(1, 2.5, 0.6) or 1
        self.shrink, self.unequal = rng.uniform(0.35, 0.75) if rng.random() < 0.85 else 1, draw(0.03, 0.3)
        self.swell, self.flash = (
            rng.normal(0, 0.25) * (rng.random() < 0.4),
            rng.normal(0.2, 0.3) * (rng.random() < 0.5),
        )
        self.sizes, self.wobble = draw(0.05, 0.4), draw(0.01, 0.3)
        balanced = self.cycle * self.frames**-1 < 1 and rng.random() < 0.6
        self.death = rng.uniform(0.5, 1.2) / self.cycle if balanced else draw(0.0005, 0.05, 0.4)
        self.wasting, self.birth = draw(0.2, 1.2, 0.6), draw(0.0005, 0.05, 0.2)

        self.sizer, self.waves = draw(0.3, 2, 0.5), draw(0.3, 1.5, 0.3)
        self.twins, self.bond = draw(0.01, 0.15, 0.3 * (not self.packed)), draw(0.01, 0.15)
        self.markers = not self.packed and rng.random() < 0.3  # Masks are discs of one size.
        self.rounds, self.wobble_memory = int(draw(2, 7)) if self.packed else 2, rng.uniform(0.1, 0.8)
        if self.packed and rng.random() < 0.5:
            self._renew_quickly(draw)
        if not self.packed and rng.random() < 0.15:  # Far apart, and perhaps moving less than they jitter.
            self.step, self.flow = draw(0.002, 0.03), self.flow / 10
            self.blur = draw(0.3, 4, 0.7) * self.step * np.array([draw(1, 3), 1, 1])
        self.drawn_share = 0.15 if self.axes == 3 else 0.7 if self.packed else 0.4

    def _renew_quickly(self, draw: Callable[..., float]) -> None:
        """A sheet that is filmed so seldom that many of its cells divide, grow or leave between frames."""
        self.axes, self.plane, self.count = 2, np.array([0, 1, 1]), int(draw(50, 250))
        self.frames, self.side = max(self.size // self.count, 6), self.count**0.5
        self.cycle, self.cycle_spread, self.synchrony = draw(5, 22), draw(0.25, 0.8), False
        self.death, self.birth = self.rng.uniform(0.7, 1.3) * 0.8 / self.cycle, 0.0
        self.shrink, self.sizes, self.wobble = self.rng.uniform(0.45, 0.8), draw(0.06, 0.3), draw(0.07, 0.35)
        self.step, self.persistence, self.drift = draw(0.03, 0.2), 0.0, self.drift * self.plane
        self.lopsided, self.span_spread = draw(0.1, 0.35), draw(0.1, 0.3)

    def noise(self, count: int) -> np.ndarray:
        return self.rng.normal(size=(count, 3)) * self.plane

    def direction(self, count: int) -> np.ndarray:
        vectors = self.noise(count)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def newcomers(self, count: int) -> np.ndarray:
        rng, cells = self.rng, np.zeros(count, CELL)
        cells["position"] = rng.uniform(-self.margin, self.side + self.margin, (count, 3)) * self.plane
        cells["velocity"], cells["axis"], cells["parent"] = (
            self.noise(count),
            self.direction(count),
            NO_PARENT,
        )
        cells["cycle"] = self.cycle * np.exp(rng.normal(0, self.cycle_spread, count))
        cells["age"] = min(self.cycle, 1e4) * (rng.random() if self.synchrony else rng.random(count)) * 0.9
        cells["doom"] = rng.exponential(1 / (self.death + 1e-9), count)
        for name, spread in {
            "pace": self.variety,
            "mood": 1,
            "size": self.sizes,
            "glow": 0.25,
            "length": 0.25,
        }.items():
            cells[name] = rng.normal(0, spread, count)
        return cells

    def volume(self, cells: np.ndarray) -> np.ndarray:
        grown = np.log(self.shrink) * (0.5 - np.minimum(cells["age"] / cells["cycle"], 1))
        dying = -self.wasting * np.exp(-cells["doom"].clip(0) / 2)
        return np.exp(
            cells["size"] + self.wobble * cells["wobble"] + grown + dying + self.swell * _mitotic(cells)
        )

    def settle(self, cells: np.ndarray, rounds: int) -> None:
        position, whole = cells["position"].copy(), self.side + 2 * self.margin
        radius = self.radius * self.volume(cells) ** (1 / self.axes)
        radius *= min(1, whole / max(len(cells), 1) ** (1 / self.axes) * 1.05)
        radius[cells["twin"] > 0] = 0
        for _ in range(rounds if self.stiffness else 0):
            repel(position, radius, self.stiffness)
        if self.margin:  # A cell that leaves the margin comes back on the other side as a stranger.
            cells["parent"][
                ((position < -self.margin) | (position > self.side + self.margin)).any(axis=1)
            ] = NO_PARENT
            position = (position + self.margin) % whole - self.margin
        elif self.round and not self.toy:
            outward = (position - self.side / 2) * self.plane
            position -= (
                0.7 * outward * (1 - 0.6 * self.side / np.linalg.norm(outward, axis=1, keepdims=True)).clip(0)
            )
        elif not self.toy:
            outside = position - position.clip(0, self.side)
            position -= 1.5 * outside
            cells["velocity"][outside * cells["velocity"] > 0] *= -1
        cells["position"] = position * self.plane

    def cleavage(self, mothers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Half the way from one daughter to the other, and the axes of the first daughters and the second."""
        way = self.direction(len(mothers)) + mothers["axis"]
        way *= self.span / 2 / np.linalg.norm(way, axis=1, keepdims=True)
        return way, self.direction(2 * len(mothers))

    def divide(self, cells: np.ndarray) -> np.ndarray:
        rng = self.rng
        # Divisions come in waves, and large cells go first.
        early = self.waves * rng.normal() + self.sizer * (cells["size"] + self.wobble * cells["wobble"]) * 3
        due = cells["age"] >= cells["cycle"] * np.exp(-early * min(1.5 / self.cycle, 0.3))
        count = int(due.sum())
        if not count:
            return cells
        daughters, sign = np.tile(cells[due], 2), np.repeat([1, -1], count)
        half, daughters["axis"] = self.cleavage(cells[due])
        half = half * np.exp(rng.normal(0, self.span_spread, (count, 1)))
        half, off = np.tile(half, (2, 1)), np.tile(rng.normal(0, 2 * self.lopsided, count), 2).clip(-1, 1)
        daughters["position"] += half * (sign + off)[:, None]
        daughters["kick"] = 2 * self.parting * half * sign[:, None]
        fresh = self.newcomers(2 * count)
        for name in ("cycle", "velocity"):
            daughters[name] = fresh[name]
        daughters["age"] = 0
        daughters["size"] = 0.8 * daughters["size"] + sign * np.tile(rng.normal(0, self.unequal, count), 2)
        return np.concatenate([cells[~due], daughters])

    def run(self) -> Iterator[np.ndarray]:
        """The cells of each frame. ``parent`` counts rows over all frames."""
        rng = self.rng
        cells = self.newcomers(round((self.side + 2 * self.margin) ** self.axes))
        self.settle(cells, 15)
        pairs = int(self.twins * len(cells))
        cells["twin"][: 2 * pairs] = np.tile(np.arange(1, pairs + 1), 2)
        cells["position"][pairs : 2 * pairs] = cells["position"][:pairs] + self.bond * self.noise(pairs)
        waves, phases = self.noise(8) / self.eddy, rng.uniform(0, 7, 8)
        currents, rows, seen = self.noise(8), 0, 0
        for _ in range(self.frames):
            yield cells.copy()
            count = len(cells)
            cells["parent"], rows = rows + np.arange(count), rows + count
            seen += count * (self.side / (self.side + 2 * self.margin)) ** self.axes
            if seen > 1.3 * self.size or count > 900:
                return
            for name, memory in {"mood": 0.8, "wobble": self.wobble_memory}.items():
                cells[name] = _renewed(cells[name], memory, rng.normal(size=count))
            cells["length"] = _renewed(cells["length"], 1 - self.wobble, rng.normal(0, 0.25, count))
            cells["axis"] += self.wobble * self.noise(count)
            cells["axis"] /= np.linalg.norm(cells["axis"], axis=1, keepdims=True)
            shocks = self.noise(count) / np.sqrt(rng.chisquare(self.freedom, (count, 1)) / self.freedom)
            cells["velocity"] = _renewed(cells["velocity"], self.persistence, shocks)
            pace = np.exp(cells["pace"] + self.moods * cells["mood"] + rng.normal(0, self.bursts))
            pace *= self.rest ** _mitotic(cells) * self.rush ** np.exp(-cells["age"] / 2)
            currents = _renewed(currents, self.flow_memory, self.noise(8))
            flow = np.sin(cells["position"] @ waves.T + phases) @ currents * self.flow / 2.5
            own = (self.step * pace[:, None] * cells["velocity"] / np.sqrt(self.axes)).clip(-1.5, 1.5)
            first, second = self._twins(cells)
            own[second] = own[first] + 0.3 * self.bond * self.noise(len(first))
            own[second] += 0.1 * (cells["position"][first] - cells["position"][second]).clip(-0.1, 0.1)
            cells["position"] += own + flow + cells["kick"] + self.drift * bool(self.margin)
            cells["kick"] *= 0.5
            cells["age"] += 1
            cells["doom"] -= 1
            cells = self.divide(cells[cells["doom"] > 0])
            cells = np.concatenate([cells, self.newcomers(rng.poisson(self.birth * count))])
            self.settle(cells, self.rounds)

    def _twins(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of cells that stick together."""
        order = np.flatnonzero(cells["twin"])
        order = order[np.argsort(cells["twin"][order], kind="stable")]
        first, second = order[:-1], order[1:]
        near = np.abs(cells["position"][first] - cells["position"][second]).max(axis=1) < 5 * self.bond
        together = near & (cells["twin"][first] == cells["twin"][second])
        return first[together], second[together]

    def example(self) -> Example:
        rng, frames = self.rng, list(self.run())
        t = np.repeat(np.arange(len(frames)), list(map(len, frames)))
        cells = np.concatenate(frames)
        stage = self.shake * self.noise(len(frames)) + np.outer(
            np.arange(len(frames)), self.drift * (not self.margin)
        )
        stage[rng.integers(len(frames)) :] += self.jolt * self.direction(1)
        points = cells["position"] + self.blur * self.noise(len(t))
        inside = ((points + stage[t].clip(-1, 1) >= 0) & (points + stage[t].clip(-1, 1) <= self.side)).all(
            axis=1, where=self.plane > 0
        )
        inside |= not self.margin
        points += stage[t]
        volume = self.volume(cells)
        looks = {"area": volume * np.exp(rng.normal(0, self.wobble / 2, len(t)))}
        if rng.random() < 0.5:
            looks["intensity"] = np.exp(
                cells["glow"] + self.flash * _mitotic(cells) + rng.normal(0, between(rng, 0.01, 0.3), len(t))
            )
        example = Example(t, points[:, -self.axes :], cells["parent"], looks)
        if rng.random() < self.drawn_share:
            example, visible = self.drawn(example, cells, points, volume, stage - stage.clip(-1, 1))
            return example.keep(visible, 0)
        if rng.random() < 0.3:  # Whole pixels, and coarser slices.
            pixel = between(rng, 0.01, 0.06) * np.array([between(rng, 1, 4), 1, 1])[-self.axes :]
            example = replace(example, points=np.rint(example.points / pixel) * pixel)
        # A mask that leaves the field comes back as a stranger. The edge of a cloud of points is less plain.
        return replace(example, looks=looks if rng.random() < 0.25 else {}).keep(inside, 2)

    def drawn(
        self, example: Example, cells: np.ndarray, points: np.ndarray, volume: np.ndarray, corners: np.ndarray
    ) -> tuple[Example, np.ndarray]:
        """The example as masks, and which cells can be seen. ``corners`` place the field in each frame.

        Each pixel goes to the nearest cell that reaches it, and the edge of the field cuts through cells.
        """
        from optitrack.io import read_detections

        reach = self.radius * (self.rng.uniform(0.7, 2.4) if self.packed else 1)
        scale = min(
            (6 if self.axes == 2 else 3) / reach,
            (300 if self.axes == 2 else 50) / (np.ptp(points, axis=0).max() + 1),
        )
        centres = ((points - points.min(axis=0) + 2 * reach) * scale) * self.plane
        radii = np.maximum(reach * scale * volume ** (1 / self.axes), 1.2)
        lengths = np.exp(cells["length"])
        if self.markers:
            radii[:], lengths[:] = reach * scale, 1
        shape = (np.ceil(centres.max(axis=0) + 2 * reach * scale) * self.plane).astype(int).clip(1)
        masks = np.zeros((example.t[-1] + 1, *shape), np.int32)
        _draw(masks, example.t, centres, radii, cells["axis"].copy(), lengths)
        # Some segmenters drop what the edge touches, and others keep slivers.
        least = (
            min(self.rng.uniform(0.05, 1.3), 1) * np.bincount(masks.ravel(), minlength=len(points) + 1)[1:]
        )
        for frame, corner in zip(masks, corners, strict=False):
            low = (corner - points.min(axis=0) + 2 * reach) * scale
            for axis in np.flatnonzero(self.plane * self.margin):
                pixels = np.arange(shape[axis]) - low[axis]
                frame.swapaxes(0, axis)[(pixels < 0) | (pixels > self.side * scale)] = 0
        found = read_detections(
            masks if self.axes == 3 else masks[:, 0], axes="tzyx" if self.axes == 3 else "tyx"
        )
        rows = np.zeros(len(points), int)
        rows[found["label"] - 1] = np.arange(len(found))
        looks = example.looks | {name: found[name][rows] for name in ("area", "elongation") if name in found}
        assert isinstance(found.shapes, Shapes)
        drawn = replace(example, points=found.positions[rows], looks=looks, shapes=found.shapes.select(rows))
        return drawn, (found["label"][rows] - 1 == np.arange(len(rows))) & (looks["area"] >= least)


def _mitotic(cells: np.ndarray) -> np.ndarray:
    return np.exp(-(cells["cycle"] - cells["age"] - 1).clip(0))


def _renewed(values: np.ndarray, memory: float, shocks: np.ndarray) -> np.ndarray:
    return memory * values + np.sqrt(1 - memory**2) * shocks


@njit(cache=True, fastmath=True)
def repel(position: np.ndarray, radius: np.ndarray, stiffness: float) -> None:
    order = np.argsort(position[:, 2])
    reach = 2.2 * radius.max() if len(radius) else 0.0
    for k, a in enumerate(order):
        for b in order[k + 1 :]:
            z, y, x = (
                position[a, 0] - position[b, 0],
                position[a, 1] - position[b, 1],
                position[a, 2] - position[b, 2],
            )
            if -x > reach:
                break
            square = z * z + y * y + x * x + 1e-12
            if square < (radius[a] + radius[b]) ** 2:
                push = stiffness / 2 * ((radius[a] + radius[b]) / np.sqrt(square) - 1)
                for axis, along in enumerate((z, y, x)):
                    position[a, axis] += push * along
                    position[b, axis] -= push * along


@njit(cache=True, fastmath=True)
def _draw(
    masks: np.ndarray,
    t: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    axes: np.ndarray,
    lengths: np.ndarray,
) -> None:
    claim = np.ones(masks.shape[1:], np.float32)
    for row in range(len(t)):
        if row and t[row] != t[row - 1]:
            claim[:] = 1
        reach, (cz, cy, cx) = radii[row] * max(lengths[row], 1 / lengths[row]), centres[row]
        for z in range(max(int(cz - reach), 0), min(int(cz + reach) + 1, claim.shape[0])):
            for y in range(max(int(cy - reach), 0), min(int(cy + reach) + 1, claim.shape[1])):
                for x in range(max(int(cx - reach), 0), min(int(cx + reach) + 1, claim.shape[2])):
                    along = ((z - cz) * axes[row, 0] + (y - cy) * axes[row, 1] + (x - cx) * axes[row, 2]) ** 2
                    across = (z - cz) ** 2 + (y - cy) ** 2 + (x - cx) ** 2 - along
                    far = (along / lengths[row] ** 2 + across * lengths[row] ** 2) / radii[row] ** 2
                    if far < claim[z, y, x]:
                        claim[z, y, x], masks[t[row], z, y, x] = far, row + 1

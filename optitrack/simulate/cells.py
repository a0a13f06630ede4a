"""A colony of cells that crawl, push each other, grow, divide and die."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage
from optitrack.models.model import Described

PERSISTENCE = 0.6  # Correlation between a cell's successive velocities.
ROOM = 3.6  # Side of the square or cube that each cell of a full colony has, in radii.


@dataclass(frozen=True)
class Rendered:
    """A movie whose frames are drawn when they are asked for. ``np.asarray`` draws them all."""

    draw: Callable[[int], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any, /) -> np.ndarray:
        t, *within = key if isinstance(key, tuple) else (key,)
        if isinstance(t, slice):
            return np.array([self[(each, *within)] for each in range(len(self))[t]], self.dtype)
        return self.draw(range(len(self))[t]).astype(self.dtype)[tuple(within)]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(list(self), dtype)


@dataclass(frozen=True, repr=False)
class Simulation(Described):
    """A simulated movie.

    Attributes
    ----------
    truth
        The true lineage of `cells`. Its links skip missed detections, and false ones are rejected.
    images, masks
        Lazy (t, [z,] y, x) frames. Missed cells are only in the images, and false ones only in the masks.
    """

    truth: Lineage
    images: Rendered
    masks: Rendered

    @property
    def cells(self) -> Detections:
        """What a detector would report. Neither ids, labels nor order give the truth away."""
        return self.truth.cells

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {"detections": [self.cells], "truth": [self.truth], "images": [self.images.shape]}


class _Bodies(NamedTuple):
    """The objects in one frame. ``parent`` indexes the frame before, or is -1."""

    position: np.ndarray
    radius: np.ndarray
    brightness: np.ndarray
    parent: np.ndarray


def dividing_cells(
    count: int = 20,
    frames: int = 40,
    *,
    ndim: int = 2,
    speed: float = 2.0,
    cycle: float | None = 25,
    missed: float = 0.0,
    false: float = 0.0,
    radius: float = 7.0,
    capacity: int | None = None,
    masks: bool = False,
    seed: int = 0,
) -> Simulation:
    """Simulate a movie of dividing cells.

    Parameters
    ----------
    count, frames, ndim
        Cells in the first frame, the number of frames, and 2 or 3 dimensions.
    speed
        The root-mean-square step in pixels, before cells push each other.
    cycle
        The mean number of frames between divisions, or None for no divisions.
    missed, false
        The share of cells that go undetected, and the number of false detections per cell.
    radius
        Of a cell about to divide, in pixels.
    capacity
        The most cells that the field holds, which sets its size; beyond it, cells die at random. By default
        it is what the colony would grow to, up to three times ``count``.
    masks
        Whether the detections carry their masks and ``area``. Otherwise they are points, and nothing is drawn
        until a frame is asked for.
    seed
        The same seed gives the same movie.

    Examples
    --------
    >>> movie = dividing_cells(5, 3, cycle=None)
    >>> print(movie.truth)
    5 tracks, 10 links
    """
    if ndim not in (2, 3) or count < 1 or frames < 1:
        raise ValueError("a simulation needs at least one cell, at least one frame, and 2 or 3 dimensions")
    if not (0 <= missed < 1 and false >= 0 and speed >= 0 and radius >= 1 and (cycle is None or cycle >= 2)):
        raise ValueError(
            "a simulation needs 0 <= missed < 1, false >= 0, speed >= 0, radius >= 1, cycle >= 2"
        )
    cycle = cycle or np.inf
    capacity = max(capacity or int(np.ceil(count * min(2 ** min(frames / cycle, 2), 3))), count)
    side = int(np.ceil(radius * (ROOM * capacity ** (1 / ndim) + 2)))
    shape = (frames, *[side] * ndim)
    motion, detector = np.random.default_rng(seed).spawn(2)
    colony = list(_grow(count, shape, speed, cycle, radius, capacity, motion))

    seen: list[_Bodies] = []  # Here, parents are rows of the whole table.
    real, shapes, last_seen, rows = [], [], np.empty(0, np.int64), 0
    for cells in colony:
        ancestor = np.append(last_seen, -1)[cells.parent]
        debris = _scatter(detector.poisson(false * len(ancestor)), shape, radius, detector)
        both = _Bodies(*map(np.concatenate, zip(cells._replace(parent=ancestor), debris, strict=True)))
        order = detector.permutation(len(both.parent))
        order = order[(order >= len(ancestor)) | (detector.random(len(order)) >= missed)]
        if masks:
            from optitrack.models.shapes import Shapes

            labels, drawn = Shapes.from_labels(_paint(_Bodies(*(c[order] for c in both)), shape[1:])[0])
            order = order[labels - 1]  # A cell that others hide is missed.
            shapes.append(drawn)
        seen.append(_Bodies(*(column[order] for column in both)))
        real.append(order < len(ancestor))
        last_seen = ancestor
        last_seen[order[real[-1]]] = rows + np.flatnonzero(real[-1])
        rows += len(order)

    def image(t: int) -> np.ndarray:
        labels, depth = _paint(colony[t], shape[1:])
        light = 100 + 600 * np.append(0, colony[t].brightness)[labels] * np.sqrt(1 - depth)
        return np.random.default_rng([seed, t]).poisson(light / 8) * 8

    images = Rendered(image, shape, np.dtype(np.uint16))
    everything = _Bodies(*map(np.concatenate, zip(*seen, strict=True)))
    sizes = [len(bodies.parent) for bodies in seen]
    table = pd.DataFrame(everything.position, columns=["z", "y", "x"][-ndim:])
    table["t"] = np.repeat(np.arange(frames), sizes)
    pixels = None
    if masks:
        pixels = Shapes.concatenate(shapes)
        table = table.assign(label=table.groupby("t").cumcount() + 1, area=pixels.sizes)
    target = np.flatnonzero(everything.parent >= 0)
    truth = Lineage(
        Detections(table, shapes=pixels, images=images, extent=shape),
        everything.parent[target],
        target,
        rejected=~np.concatenate(real),
    )
    return Simulation(truth, images, Rendered(lambda t: _paint(seen[t], shape[1:])[0], shape, np.dtype("i4")))


def _scatter(count: int, shape: Sequence[int], radius: float, random: np.random.Generator) -> _Bodies:
    position = random.uniform(radius, shape[-1] - 1 - radius, (count, len(shape) - 1))
    size = radius * random.uniform(0.5, 0.9, count)
    return _Bodies(position, size, random.uniform(0.6, 1.4, count), np.full(count, -1))


def _grow(
    count: int,
    shape: Sequence[int],
    speed: float,
    cycle: float,
    radius: float,
    capacity: int,
    random: np.random.Generator,
) -> Iterator[_Bodies]:
    ndim, far = len(shape) - 1, shape[-1] - 1 - radius
    position, _, brightness, parent = _scatter(count, shape, radius, random)
    phase = random.random(count)  # A cell is born at 0, and divides at 1 with twice the volume.
    rate = random.lognormal(0, 0.15, count) / cycle
    velocity = random.normal(0, speed / np.sqrt(ndim), position.shape)
    for t in range(shape[0]):
        size = radius * ((1 + phase) / 2) ** (1 / ndim)
        for _ in range(1 if t else 8):
            position = (position + _pushes(position, size)).clip(radius, far)
        yield _Bodies(position, size, brightness, parent)

        phase = phase + rate
        copies = 1 + (phase >= 1)
        plain = np.flatnonzero(copies == 1)
        copies[random.permutation(plain)[: max(copies.sum() - capacity, 0)]] = 0
        parent = np.repeat(np.arange(len(phase)), copies)
        position, velocity, phase, rate, brightness = (
            each[parent] for each in (position, velocity, phase, rate, brightness)
        )
        born = np.flatnonzero(phase >= 1)  # Sisters are next to each other.
        axis = random.normal(size=(len(born) // 2, ndim))
        axis *= 0.75 * radius / np.linalg.norm(axis, axis=1, keepdims=True)
        position[born[::2]] += axis
        position[born[1::2]] -= axis
        phase[born], rate[born] = 0, random.lognormal(0, 0.15, len(born)) / cycle
        kick = random.normal(0, speed * np.sqrt((1 - PERSISTENCE**2) / ndim), position.shape)
        velocity = PERSISTENCE * velocity + kick
        velocity[(position + velocity < radius) | (position + velocity > far)] *= -1
        position += velocity


def _pushes(position: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The moves that take overlapping cells most of the way apart."""
    a, b = cKDTree(position, balanced_tree=False).query_pairs(2 * size.max(), output_type="ndarray").T
    apart = position[a] - position[b]
    distance = np.linalg.norm(apart, axis=1).clip(1e-9)
    push = apart * (0.4 * (size[a] + size[b] - distance).clip(0) / distance)[:, None]
    return np.column_stack([np.bincount(a, p, len(size)) - np.bincount(b, p, len(size)) for p in push.T])


def _paint(bodies: _Bodies, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's body, from 1 up, and its squared distance from that body's centre in radii."""
    labels, depth = np.zeros(shape, np.int32), np.ones(shape)
    reach = int(np.ceil(bodies.radius.max(initial=0)))
    offsets = np.indices([2 * reach + 1] * len(shape)).reshape(len(shape), -1).T - reach
    pixels = np.rint(bodies.position).astype(int)[:, None] + offsets
    away = ((pixels - bodies.position[:, None]) ** 2).sum(axis=2) / bodies.radius[:, None] ** 2
    body, which = np.nonzero(away < 1)
    where, away = np.ravel_multi_index(tuple(pixels[body, which].T), shape, mode="clip"), away[body, which]
    np.minimum.at(depth.ravel(), where, away)
    nearest = away == depth.ravel()[where]
    labels.ravel()[where[nearest]] = body[nearest] + 1
    return labels, depth

"""Simulated flies in an arena, filmed from afar, with their true tracks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import signal, sparse

from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage
from optitrack.models.neighbours import FrameTree

LENGTH, WIDTH = 6.0, 3.0
WALL = 8  # Pixels between the edge of the image and the nearest that a fly gets.
SHUTTER = 0.3  # The share of a frame's time for which the sensor is exposed.
PATCH = np.arange(-9, 10)
# Resting, walking and flying: how often a bout is of each kind, its mean frames, and its pixels per frame.
CHANCE, DURATION = np.array([0.33, 0.45, 0.22]), np.array([150, 180, 25])
SLOWEST, FASTEST = np.array([0, 0.3, 8]), np.array([0, 1.5, 30])


@dataclass(frozen=True, eq=False, repr=False)
class Arena:
    """A simulated movie of flies: ``arena[t]`` draws frame t. Make one with `arena`.

    Attributes
    ----------
    positions : (frames, flies, 2)
        The true y and x.
    headings : (frames, flies)
        Radians.
    sizes : (flies,)
        Body length relative to six pixels.
    shape
        (frames, y, x).
    """

    positions: np.ndarray
    headings: np.ndarray
    sizes: np.ndarray
    shape: tuple[int, int, int]
    seed: int

    rate = 120.0

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"Arena({len(self.sizes)} simulated flies, {len(self):,} frames of {self.shape[1:]})"

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[t] for t in range(len(self)))

    def __getitem__(self, t: int) -> np.ndarray:
        t = range(len(self))[t]
        rng, (floor, noise) = np.random.default_rng([self.seed, 2, t]), self._scene
        # Mains light beats against the frame rate, and a rolling shutter turns that into moving bands.
        phase = 2 * np.pi * (t * 100 / self.rate + np.arange(len(floor)) / len(floor))
        image = floor * (1 + 0.08 * np.sin(phase) + rng.normal(0, 0.02)).astype(np.float32)[:, None]
        pixels, cover = self._bodies(t)
        np.multiply.at(image, pixels, (1 - 0.48 * cover).astype(np.float32))
        image += noise[rng.integers(floor.size) :][: floor.size].reshape(floor.shape)
        return image.clip(0, 255).astype(np.uint8)

    def mask(self, t: int) -> np.ndarray:
        """The pixels of frame t that a fly darkens by half of its most, as that fly's number from 1 up."""
        (y, x), cover = self._bodies(t)
        body = cover > cover.max(axis=(1, 2), keepdims=True) / 2
        labels = np.zeros(self.shape[1:], np.uint16)
        labels[y[body], x[body]] = np.nonzero(body)[0] + 1
        return labels

    def dots(self, *frames: int) -> pd.DataFrame:
        """A click on each fly in these frames, about a pixel off: columns ``t, y, x``."""
        points = self.positions[list(frames)].reshape(-1, 2)
        points = np.rint(points + np.random.default_rng([self.seed, 3]).normal(0, 0.7, points.shape))
        return pd.DataFrame({"t": np.repeat(frames, len(self.sizes)), "y": points[:, 0], "x": points[:, 1]})

    @cached_property
    def truth(self) -> Lineage:
        """Every fly in every frame, hidden or not."""
        flies, (y, x) = len(self.sizes), self.positions.reshape(-1, 2).T
        table = {"t": np.repeat(np.arange(len(self)), flies), "y": y, "x": x}
        rows = np.arange(len(y) - flies)
        return Lineage(Detections(table, extent=self.shape, images=self), rows, rows + flies)

    def detections(self, missed: float = 0.01, false: float = 0.005) -> Detections:
        """What a detector might find, without drawing the frames.

        Flies that touch are one detection. A share ``missed`` is lost (five times that in flight), and
        ``false`` points per fly are added.
        """
        rng, pieces = np.random.default_rng([self.seed, 4]), []
        for start in range(0, len(self), 2000):
            block = self.positions[start : start + 2000]
            t = np.repeat(np.arange(start, start + len(block)), len(self.sizes))
            points, area = block.reshape(-1, 2), np.tile(14 * self.sizes**2, len(block))
            flying = np.linalg.norm(np.diff(block, axis=0, prepend=block[:1]), axis=2).ravel() > 3
            near = FrameTree(points, t).tree.query_pairs(0.9 * LENGTH, output_type="ndarray")
            touching = sparse.coo_array((np.ones(len(near)), tuple(near.T)), shape=(len(t), len(t)))
            blob = sparse.csgraph.connected_components(touching, directed=False)[1]
            total, count = np.bincount(blob, area), np.bincount(blob)
            when, y, x, flying = (np.bincount(blob, area * each) / total for each in (t, *points.T, flying))
            error = rng.normal(0, 0.15 + 0.6 * flying, (2, len(when)))
            found = np.column_stack([when, y + error[0], x + error[1], total * count**-0.25])
            found = found[rng.random(len(when)) >= missed * (1 + 4 * flying)]
            found[:, 3] *= rng.lognormal(0, 0.1, len(found))
            low, high = (
                (start - 0.5, 0, 0, 3),
                (start + len(block) - 0.5, *np.subtract(self.shape[1:], 1), 12),
            )
            rows = np.vstack([found, rng.uniform(low, high, (rng.poisson(false * len(points)), 4))])
            rows[:, [0, 3]] = np.rint(rows[:, [0, 3]])
            pieces.append(rows[np.lexsort((rows[:, 1], rows[:, 0]))])
        table = pd.DataFrame(np.concatenate(pieces), columns=["t", "y", "x", "area"], copy=False)
        return Detections(table, extent=self.shape, images=self)

    def _bodies(self, t: int) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
        """The pixels around each fly, and the share of the exposure for which it covers each."""
        centre, heading = self.positions[t], self.headings[t, :, None, None]
        velocity = (self.positions[min(t + 1, len(self) - 1)] - self.positions[max(t - 1, 0)]) / 2
        y, x = np.broadcast_arrays(
            np.rint(centre[:, 0, None, None]).astype(int) + PATCH[:, None],
            np.rint(centre[:, 1, None, None]).astype(int) + PATCH,
        )
        moments = SHUTTER * np.linspace(-0.4, 0.4, 5)[:, None, None]
        places = (centre + moments * velocity)[..., None, None]
        dy, dx = (y - places[:, :, 0]).astype(np.float32), (x - places[:, :, 1]).astype(np.float32)
        sin, cos = np.float32(np.sin(heading)), np.float32(np.cos(heading))
        radius = np.hypot((dy * sin + dx * cos) / (LENGTH / 2), (dy * cos - dx * sin) / (WIDTH / 2))
        cover = (0.5 + 1.3 * (np.float32(self.sizes[:, None, None]) - radius)).clip(0, 1).mean(axis=0)
        return (y.clip(0, self.shape[1] - 1), x.clip(0, self.shape[2] - 1)), cover

    @cached_property
    def _scene(self) -> tuple[np.ndarray, np.ndarray]:
        """The empty arena under steady light, and a store of sensor noise."""
        rng, size = np.random.default_rng([self.seed, 1]), np.array(self.shape[1:])
        y, x = np.indices(self.shape[1:])
        lamp = rng.uniform(0.25, 0.75, 2) * size
        floor = 40 + 180 * np.exp(-(((y - lamp[0]) / size[0]) ** 2 + ((x - lamp[1]) / size[1]) ** 2) / 0.2)
        for _ in range(8):  # Seams between the panes.
            point, angle = rng.uniform(0, size), rng.integers(2) * np.pi / 2 + rng.normal(0, 0.15)
            across = (y - point[0]) * np.cos(angle) - (x - point[1]) * np.sin(angle)
            floor *= 1 - rng.uniform(0.1, 0.2) * np.exp(-((across / rng.uniform(1, 2)) ** 2))
        for point in rng.uniform(0, size, (y.size // 10_000, 2)):  # Smudges on them.
            away = np.hypot(y - point[0], x - point[1]) / rng.uniform(1.5, 3)
            floor *= 1 - rng.uniform(0.1, 0.25) * np.exp(-(away.clip(0, 9) ** 2))
        return floor.astype(np.float32), 3.5 * rng.standard_normal(2 * y.size, np.float32) + 0.5


def arena(flies: int = 52, frames: int = 600, shape: tuple[int, int] = (480, 848), seed: int = 0) -> Arena:
    """Simulate dark flies of 3×6 pixels that rest, walk and fly at up to 30 pixels a frame.

    They ignore one another, so their paths cross. The light is uneven and flickers, the floor has faint
    seams and smudges, and flight blurs. Frames are drawn when they are asked for.

    Examples
    --------
    >>> movie = arena(flies=5, frames=100)
    >>> movie[0].shape, str(movie.truth)
    ((480, 848), '5 tracks, 495 links')
    """
    if flies < 1 or frames < 1 or min(shape) <= 4 * WALL:
        raise ValueError(f"an arena needs a fly, a frame and sides of over {4 * WALL} pixels")
    rng, room = np.random.default_rng([seed, 0]), np.subtract(shape, 2 * WALL + 1)
    positions, headings = np.empty((frames, flies, 2)), np.empty((frames, flies), np.float32)
    for fly in range(flies):
        speed, heading = _gait(rng, frames)
        steps = speed[:, None] * np.column_stack([np.sin(heading), np.cos(heading)])
        # Folding the free path into the room bounces it off the walls.
        folded = (rng.uniform(0, room) + np.cumsum(steps, axis=0)) % (2 * room) - room
        positions[:, fly], sign = WALL + np.abs(folded), np.sign(folded).T
        headings[:, fly] = np.arctan2(sign[0] * np.sin(heading), sign[1] * np.cos(heading))
    return Arena(positions, headings, rng.uniform(0.9, 1.15, flies), (frames, *shape), seed)


def _gait(rng: np.random.Generator, frames: int) -> tuple[np.ndarray, np.ndarray]:
    """One fly's speed and heading in each frame, after a run-in that makes the start like any other time."""
    total = frames + 500
    kinds = rng.choice(3, total // 10, p=CHANCE)
    bout = np.searchsorted(np.cumsum(3 + rng.exponential(DURATION[kinds])), np.arange(total))

    def smooth(values: np.ndarray, memory: float) -> np.ndarray:
        return signal.lfilter([1 - memory], [1, -memory], values)

    wanted = rng.uniform(SLOWEST[kinds], FASTEST[kinds])[bout] * (1 + smooth(rng.normal(0, 0.6, total), 0.9))
    turning = smooth(rng.normal(0, 1, total), 0.8) * np.array([0, 0.09, 0.3])[kinds[bout]]
    swerves = rng.normal(0, 0.8, total) * (np.diff(bout, prepend=0) > 0) * (kinds[bout] > 0)
    heading = rng.uniform(0, 2 * np.pi) + np.cumsum(turning + smooth(swerves, 0.6))
    return smooth(wanted.clip(0, FASTEST[2]), 0.5)[-frames:], heading[-frames:]

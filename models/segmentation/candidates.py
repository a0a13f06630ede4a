"""The nested regions of a frame that may be cells, and what they look like."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage

from optitrack.models.images import checked, noise, thinned
from optitrack.models.model import Described
from optitrack.models.segmentation.outlines import Slopes
from optitrack.models.segmentation.tree import ComponentTree
from optitrack.models.shapes import Shapes

LEVELS = 100
#: A candidate is the most stable region of its branch, over sizes within about this factor of its own.
GROWTH = 1.4
FEATURES = (
    *("log_area", "area_deviation", "stability", "contrast", "edge", "eccentricity", "raggedness"),
    *("peaks", "border", "dim", "middle", "bright"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Candidates(Described):
    """Stable extremal regions that form a forest under inclusion. Children come before their parents.

    Attributes
    ----------
    image, tree
        The band-passed frame, with cells bright and on a scale of 0 to 1; and its component tree.
    light
        The frame, only smoothed, from which outlines are drawn.
    node, stability
        Each candidate's node of the tree, and how little its area changes with the threshold.
    area
        The usual area of a cell, in pixels.
    """

    image: np.ndarray
    tree: ComponentTree
    light: np.ndarray
    node: np.ndarray
    stability: np.ndarray
    area: float

    @classmethod
    def of(
        cls, frame: ArrayLike, area: float, *, dark: bool = False, bounds: tuple[float, float] = (1 / 10, 6)
    ) -> "Candidates":
        """The candidates of a 2D or 3D frame, whose areas are within ``bounds`` times a cell's ``area``."""
        raw = checked(frame, "the frame", (2, 3)).astype(np.float32) * (-1 if dark else 1)
        if not area >= 1:
            raise ValueError(f"a cell's area is at least one pixel, not {area}")
        # Smooth by a tenth of a cell, or up to a quarter if the noise would stay over 3 % of the range.
        side, rough = area ** (1 / raw.ndim), noise(raw.reshape(-1, raw.shape[-1]))
        span = np.ptp(np.quantile(thinned(raw), [0.5, 0.99])) or np.inf
        quiet = (rough / (0.03 * span)) ** (2 / raw.ndim) / (2 * np.sqrt(np.pi))
        sigma = max(np.clip(quiet, side / 10, side / 4), 0.8)
        light = ndimage.gaussian_filter(raw, sigma, truncate=3)
        # Taking away some of the surroundings deepens the valleys between cells that touch.
        width = 2 * round(0.6 * side) + 1
        image = light - 0.8 * ndimage.uniform_filter(ndimage.uniform_filter(light, width), width)
        # Neither one dazzling cell nor the noise of an empty frame may set the scale.
        low, high = np.quantile(thinned(image), [0.01, 0.99])
        grain = rough / (2 * np.sqrt(np.pi) * sigma) ** (raw.ndim / 2)
        scale = max(high - low, 20 * grain, (image.max() - low) / 4, 1e-5 * abs(low)) or 1
        image = ((image - low) / scale).astype(np.float32)
        levels = (image.clip(0) * LEVELS + 0.00123).astype(np.uint16)
        tree = ComponentTree.of(levels)

        clear = np.median(thinned(image)) + 4.5 * grain / scale
        large = (tree.area >= max(bounds[0] * area, 3)) & (tree.peak > clear * LEVELS)
        nodes = np.flatnonzero(large & (tree.area <= min(bounds[1] * area, raw.size - 1)))
        # A region changes little with the threshold where its boundary is steep and short. That is far less
        # noisy than a count of pixels. Summed over a region, the Laplacian leaves only the steps across its
        # boundary.
        perimeter = tree.sums(_lower_less_higher(levels))[nodes]
        slope = -tree.sums(ndimage.laplace(image))[nodes] / perimeter
        stability = slope * tree.area[nodes] / perimeter
        # A branch runs from a leaf or a fork up to the next fork. It is named by its lowest node.
        forks = np.bincount(tree.parent[:-1], large[:-1], len(tree)) != 1
        branch = np.where(forks, np.arange(len(tree)), tree.largest_child)
        while not forks[branch].all():
            branch = branch[branch]
        size = np.floor(np.log(tree.area[nodes] / area) / np.log(GROWTH))
        table = pd.DataFrame({"branch": branch[nodes], "size": size, "stability": stability})
        table = table.loc[table.groupby(["branch", "size"])["stability"].idxmax()]
        along = table.groupby("branch")["stability"]
        beaten = (along.shift(1) > table["stability"]) | (along.shift(-1) > table["stability"])
        best = np.sort(table.index[~beaten & (table["stability"] > 0)])
        return cls(image, tree, light, nodes[best], stability[best], area)

    def __len__(self) -> int:
        return len(self.node)

    @cached_property
    def _spans(self) -> tuple[np.ndarray, np.ndarray]:
        stop = self.tree.stop[self.node]
        return stop - self.tree.area[self.node], stop

    @cached_property
    def parent(self) -> np.ndarray:
        """The smallest candidate that holds each one, or −1."""
        parent, starts, waiting = np.full(len(self), -1), self._spans[0].tolist(), list[int]()
        for row, start in enumerate(starts):
            while waiting and starts[waiting[-1]] >= start:
                parent[waiting.pop()] = row
            waiting.append(row)
        return parent

    def holds(self, points: np.ndarray) -> np.ndarray:
        """(candidates, points): whether each candidate holds each ([z,] y, x) point."""
        place = self.tree.stop[self.tree.node[tuple(np.rint(points).astype(int).T)]]
        start, stop = self._spans
        return (start[:, None] < place) & (place <= stop[:, None])

    def shapes(self, rows: np.ndarray) -> Shapes:
        """The masks of these candidates: each region, grown down its slopes to the cell's edge."""
        return self._slopes.outlines(self.node[rows])

    @cached_property
    def _slopes(self) -> Slopes:
        return Slopes.of(self.tree, self.image, self.light, round(3 * self.area ** (1 / self.image.ndim)))

    @cached_property
    def _covered(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pixels that lie in any candidate, and the slice of them that each candidate is."""
        opens, closes = (np.bincount(end, minlength=self.image.size + 1) for end in self._spans)
        inside = np.cumsum(opens - closes)[:-1] > 0
        rank = np.append(0, np.cumsum(inside))
        return self.tree.order[inside], rank[self._spans[0]], rank[self._spans[1]]

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """Each candidate's mean of values that are given for the covered pixels."""
        (_, start, stop), total = self._covered, np.append(0, np.cumsum(values, dtype=float))
        return (total[stop] - total[start]) / (stop - start)

    @cached_property
    def centres(self) -> np.ndarray:
        """(candidates, 2 or 3) centroids."""
        return np.column_stack(
            [self._mean(axis) for axis in np.unravel_index(self._covered[0], self.image.shape)]
        )

    @cached_property
    def features(self) -> pd.DataFrame:
        """A row per candidate.

        ``log_area`` is relative to a cell's, and ``area_deviation`` is its square. ``contrast`` is the log of
        the mean height above the threshold, and ``edge`` that of the boundary's slope over the mean
        intensity. ``raggedness`` is how far the region is from filling its ellipse. ``peaks`` is the log of
        the number of leaves within it. ``dim``, ``middle`` and ``bright`` are its histogram. A region that
        the ``border`` cuts does not count as small or eccentric.
        """
        tree, image, ndim = self.tree, self.image, self.image.ndim
        area, leaves = tree.area[self.node], np.cumsum(~np.isin(np.arange(len(self)), self.parent))
        (start, stop), pixels, mean, centre = self._spans, self._covered[0], self._mean, self.centres.T
        at, values = np.unravel_index(pixels, image.shape), image.ravel()[pixels]
        spread = np.empty((len(self), ndim, ndim))
        for a, b in zip(*np.triu_indices(ndim), strict=True):
            spread[:, a, b] = spread[:, b, a] = mean(at[a] * at[b]) - centre[a] * centre[b] + (a == b) / 12
        axes = np.sqrt((ndim + 2) * np.linalg.eigvalsh(spread))
        on_border = np.any(
            [(axis == 0) | (axis == n - 1) for axis, n in zip(at[-2:], image.shape[-2:], strict=True)], axis=0
        )
        level, log_area, cut = mean(values), np.log(area / self.area), mean(on_border) > 0
        columns = [
            log_area,
            np.where(cut, log_area.clip(0), log_area) ** 2,
            np.log(self.stability + 0.01),
            np.log((level - tree.level[self.node] / LEVELS).clip(0) + 0.01),
            np.log(self.stability / area ** (1 / ndim) / (level + 0.01) + 0.01),
            np.log(axes[:, -1] / axes[:, 0]) * ~cut,
            np.sqrt(np.log(np.pi * (1 if ndim == 2 else 4 / 3) * axes.prod(axis=1) / area).clip(0)),
            np.log(leaves - np.append(0, leaves)[np.searchsorted(stop, start, "right")]),
            cut,
            *(mean(np.digitize(values, [1 / 3, 2 / 3]) == k) for k in range(3)),
        ]
        return pd.DataFrame(dict(zip(FEATURES, columns, strict=True)), dtype=float)

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {"candidates": [f"{len(self):,} regions in {np.count_nonzero(self.parent < 0):,} trees"]}


def _lower_less_higher(levels: np.ndarray) -> np.ndarray:
    """For each pixel, its lower neighbours less its higher ones. Over a node, this sums to the perimeter."""
    count = np.zeros(levels.shape, np.int8)
    for axis in range(levels.ndim):
        rise, along = (
            np.sign(np.diff(levels.astype(np.int32), axis=axis)).astype(np.int8),
            np.moveaxis(count, axis, 0),
        )
        along[1:] += np.moveaxis(rise, axis, 0)
        along[:-1] -= np.moveaxis(rise, axis, 0)
    return count

"""Growing a region from its bright core to the edge of its cell."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from optitrack.models.segmentation.tree import ComponentTree, shapes_of
from optitrack.models.shapes import Shapes

#: A cell ends where it has fallen to this share of its height above the background.
EDGE = 0.4


@dataclass(frozen=True, eq=False)
class Slopes:
    """The ``pixels`` that stand high on a hill, sorted by the ``place`` of its summit in the tree's order.

    A threshold that parts two touching cells leaves only their cores. A region's outline adds the slopes of
    every summit within it. Outlines so nest as their regions do, and those of separate regions do not meet.
    """

    tree: ComponentTree
    pixels: np.ndarray
    place: np.ndarray

    @classmethod
    def of(cls, tree: ComponentTree, relief: np.ndarray, light: np.ndarray, width: int) -> "Slopes":
        """The hills are those of ``relief``, which the tree is of. Heights are in ``light``, above its
        opening by this ``width``."""
        summit = _summits(relief)
        height = (light - ndimage.grey_opening(light, width)).ravel()
        pixels = np.flatnonzero(height >= EDGE * height[summit])
        place = tree.stop[tree.node.ravel()[summit[pixels]]]
        order = np.argsort(place)
        return cls(tree, pixels[order], place[order])

    def outlines(self, nodes: np.ndarray) -> Shapes:
        stop = self.tree.stop[nodes]
        first, last = np.searchsorted(self.place, [stop - self.tree.area[nodes], stop], "right")
        grown = (self.pixels[a:b] for a, b in zip(first, last, strict=True))
        return shapes_of(list(map(np.union1d, map(self.tree.pixels, nodes), grown)), self.tree.node.shape)


def _summits(relief: np.ndarray) -> np.ndarray:
    """The flat index of the peak that each pixel reaches by steepest ascent."""
    index = np.arange(relief.size, dtype=np.int32).reshape(relief.shape)
    highest, above = relief.copy(), index.copy()
    for axis in range(relief.ndim):
        near, far = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
        for here, there in ((near, far), (far, near)):
            np.copyto(above[here], index[there], where=relief[there] > highest[here])
            np.maximum(highest[here], relief[there], out=highest[here])
    summit = above.ravel()
    while not np.array_equal(summit, further := summit.take(summit)):
        summit = further
    return summit

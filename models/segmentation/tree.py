"""The component tree: every connected region above every threshold of an image, nested by inclusion."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe import numbers
from numpy.typing import ArrayLike

from optitrack.models.images import checked
from optitrack.models.shapes import Shapes

leading_zeros: Any = numbers.leading_zeros  # Its signature shows an argument that numba supplies.


@dataclass(frozen=True, eq=False)
class ComponentTree:
    """A max-tree. Node n is a connected part of ``image >= level[n]``; children come before their parents.

    Attributes
    ----------
    parent, level, area : (nodes,)
        The root comes last, and is its own parent.
    node
        For each pixel, the smallest node that holds it.
    """

    parent: np.ndarray
    level: np.ndarray
    area: np.ndarray
    node: np.ndarray

    @classmethod
    def of(cls, image: ArrayLike) -> "ComponentTree":
        """The tree of a 2D or 3D image, whose pixels touch by their faces. Negate it for dark regions."""
        values = checked(image, ndim=(2, 3))
        if np.prod(np.add(values.shape, 2)) >= 2**31:
            raise ValueError(f"a component tree takes under 2³¹ pixels, not shape {values.shape}")
        ranks, distinct = values, None
        if values.dtype not in (np.uint8, np.uint16):
            distinct, ranks = np.unique(values, return_inverse=True)
        padded = np.full(np.add(values.shape, 2), -1, np.int32)
        inner = (slice(1, -1),) * values.ndim
        padded[inner] = ranks
        steps = np.array(padded.strides) // padded.itemsize
        counts = np.bincount(ranks.ravel())
        parent, level, area = _flood(padded.ravel(), np.append(-steps, steps[::-1]), counts)
        return cls(parent, level if distinct is None else distinct[level], area, -2 - padded[inner])

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def stop(self) -> np.ndarray:
        """Where each node ends in `order`."""
        return np.cumsum(np.bincount(self.node.ravel()))

    @cached_property
    def order(self) -> np.ndarray:
        """Flat pixel indices, sorted by node. A node follows its descendants, so each region is a slice."""
        return _sorted_by(self.node.ravel(), self.stop)

    def pixels(self, node: int) -> np.ndarray:
        """The flat indices of a node's pixels."""
        return self.order[self.stop[node] - self.area[node] : self.stop[node]]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of an image over each node."""
        return _sums(self.parent, self.node.ravel(), values.astype(np.float32, copy=False).ravel())

    def coverage(self, nodes: np.ndarray) -> np.ndarray:
        """An image that counts how many of these nodes hold each pixel. A node may be repeated."""
        return _inherited(self.parent, np.bincount(nodes, minlength=len(self)).astype(np.int32))[self.node]

    @cached_property
    def peak(self) -> np.ndarray:
        """The highest level within each node."""
        return _highest(self.parent, self.level.copy())

    @cached_property
    def largest_child(self) -> np.ndarray:
        """The child of each node that has the most pixels, or −1 for a leaf."""
        best = np.full(len(self), -1)
        np.maximum.at(
            best, self.parent[:-1], self.area[:-1].astype(np.int64) << 32 | np.arange(len(self) - 1)
        )
        return best.astype(np.int32)  # Keeps the low 32 bits.


def shapes_of(regions: Sequence[np.ndarray], shape: tuple[int, ...]) -> Shapes:
    """Regions that may overlap, each given as sorted flat indices into an image of this shape."""
    height, width = shape[-2:]
    starts = np.cumsum([0, *map(len, regions)])
    pixels = np.concatenate([np.empty(0, np.int32), *regions])
    begins = (np.diff(pixels, prepend=-2) != 1) | (pixels % width == 0)
    begins[starts[:-1]] = True
    first = np.flatnonzero(begins)
    line, x = np.divmod(pixels[first], width)
    runs = np.column_stack([*np.divmod(line, height), x, x + np.diff(first, append=len(pixels))])
    return Shapes(runs.astype(np.int32), np.searchsorted(first, starts))


@njit(cache=True, nogil=True)
def _flood(image: np.ndarray, steps: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Nistér and Stewénius's (2008) linear-time flood, which goes on from the highest pixel on its shore.

    ``image`` has a border of −1, and is overwritten with −2 − node. The shore is a stack of pixels for each
    level, and a two-tier bitmap says which stacks have any.
    """
    size = counts.sum()
    base = np.cumsum(counts) - counts
    top, shore = base.copy(), np.empty(size, np.int32)
    fine, coarse = np.zeros(len(counts) // 64 + 1, np.uint64), np.zeros(len(counts) // 4096 + 1, np.uint64)
    one = np.uint64(1)
    # Nodes are numbered as they open, and again as they close.
    parent, rank = np.empty(size, np.int32), np.empty(size, np.int32)
    level, area = np.empty(size, np.int32), np.empty(size, np.int32)
    # The number, level and first pixel of each open node.
    stack = np.full((len(counts) + 2, 3), -1, np.int32)
    pixel = steps[len(steps) // 2 :].sum()
    here, image[pixel] = image[pixel], -1
    stack[1, 0], stack[1, 1], stack[1, 2] = 0, here, 0
    depth, opened, closed, done = 1, 1, 0, 0
    while True:
        k = 0
        while k < len(steps):
            other = pixel + steps[k]
            there, k = image[other], k + 1
            if there < 0:
                continue
            image[other] = -1
            if there > here:
                pixel, other, here, there, k, depth = other, pixel, there, here, 0, depth + 1
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = opened, here, done
                opened += 1
            shore[top[there]] = other
            top[there] += 1
            fine[there >> 6] |= one << np.uint64(there & 63)
            coarse[there >> 12] |= one << np.uint64((there >> 6) & 63)
        image[pixel] = -2 - stack[depth, 0]
        done += 1

        if done == size:
            here = -1
        else:
            if top[here] == base[here]:
                word = here >> 12
                while not coarse[word]:
                    word -= 1
                word = 64 * word + 63 - np.int64(leading_zeros(coarse[word]))
                here = np.int32(64 * word + 63 - np.int64(leading_zeros(fine[word])))
            top[here] -= 1
            pixel = shore[top[here]]
            if top[here] == base[here]:
                fine[here >> 6] ^= one << np.uint64(here & 63)
                if not fine[here >> 6]:
                    coarse[here >> 12] ^= one << np.uint64((here >> 6) & 63)
        while here < stack[depth, 1]:
            rank[stack[depth, 0]] = closed
            level[closed], area[closed] = stack[depth, 1], done - stack[depth, 2]
            if here > stack[depth - 1, 1]:
                stack[depth, 0], stack[depth, 1] = opened, here
                opened += 1
            else:
                depth -= 1
            parent[closed] = stack[depth, 0]
            closed += 1
        if here < 0:
            break
    for node in range(closed - 1):
        parent[node] = rank[parent[node]]
    parent[closed - 1] = closed - 1
    for pixel in range(len(image)):
        if image[pixel] < -1:
            image[pixel] = -2 - rank[-2 - image[pixel]]
    return parent[:closed].copy(), level[:closed].copy(), area[:closed].copy()


@njit(cache=True, nogil=True)
def _sorted_by(node: np.ndarray, stop: np.ndarray) -> np.ndarray:
    order, end = np.empty(len(node), np.int32), stop.copy()
    for pixel in range(len(node) - 1, -1, -1):
        end[node[pixel]] -= 1
        order[end[node[pixel]]] = pixel
    return order


@njit(cache=True, nogil=True)
def _sums(parent: np.ndarray, node_of: np.ndarray, values: np.ndarray) -> np.ndarray:
    total = np.zeros(len(parent))
    for pixel in range(len(values)):
        total[node_of[pixel]] += values[pixel]
    for node in range(len(parent) - 1):
        total[parent[node]] += total[node]
    return total


@njit(cache=True, nogil=True)
def _inherited(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    for node in range(len(parent) - 2, -1, -1):
        values[node] += values[parent[node]]
    return values


@njit(cache=True, nogil=True)
def _highest(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    for node in range(len(parent) - 1):
        values[parent[node]] = max(values[parent[node]], values[node])
    return values

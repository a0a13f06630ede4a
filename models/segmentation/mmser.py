"""Regions that are stable across thresholds and exposures: the multi-exposure MSER of Li (2016)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from optitrack.models.segmentation.tree import ComponentTree


def instability(area: ArrayLike, neighbours: ArrayLike) -> np.ndarray:
    """Ψ: the mean over the rows of ``neighbours`` of |area − their area| / area (eq. 3.17).

    A neighbour that has vanished counts 1, and none counts more.

    Examples
    --------
    >>> instability(901, [954, 923, 811, 547]).round(3)
    np.float64(0.144)
    """
    return np.abs(np.divide(neighbours, area) - 1).clip(0, 1).mean(axis=0)


@dataclass(frozen=True, eq=False)
class ExtremalRegions:
    """The connected regions of one image at each whole threshold, from the nodes that are ``eligible``.

    A node of the tree is one region for each threshold above its parent's level, up to its own.
    """

    tree: ComponentTree
    eligible: np.ndarray

    @cached_property
    def _counts(self) -> np.ndarray:
        tree = self.tree
        return (tree.level - tree.level[tree.parent]) * self.eligible

    @cached_property
    def _last(self) -> np.ndarray:
        return np.cumsum(self._counts) - 1

    @cached_property
    def node(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.tree)), self._counts)

    @cached_property
    def threshold(self) -> np.ndarray:
        return self.tree.level[self.node] - (self._last[self.node] - np.arange(len(self.node)))

    def row(self, node: np.ndarray, threshold: np.ndarray) -> np.ndarray:
        """The row of each node's region at a threshold, or −1 if it has none. So has the node −1."""
        listed = (node >= 0) & (self._counts[node] > 0)
        return np.where(listed, self._last[node] - (self.tree.level[node] - threshold), -1)

    def grown(self) -> np.ndarray:
        """The node that each region becomes one threshold lower."""
        above = self.tree.parent[self.node]
        return np.where(self.threshold - 1 > self.tree.level[above], self.node, above)

    def shrunk(self) -> np.ndarray:
        """The largest node that is left of each region one threshold higher, or −1."""
        return np.where(
            self.threshold < self.tree.level[self.node], self.node, self.tree.largest_child[self.node]
        )

    def counterparts(self, other: ComponentTree) -> np.ndarray:
        """The node of another exposure that overlaps each region most at the same threshold, or −1."""
        rows, found = np.argsort(self.threshold, kind="stable"), np.empty(len(self.node), np.int32)
        stop, area = self.tree.stop[self.node[rows]], self.tree.area[self.node[rows]]
        found[rows] = _most_overlapping(
            self.tree.order,
            stop - area,
            stop,
            self.threshold[rows],
            other.node.ravel(),
            other.parent,
            other.level,
        )
        return found


def stable_regions(stack: Sequence[ExtremalRegions]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each exposure, the rows of its regions whose Ψ is least among their neighbours, and every row's Ψ.

    A region's neighbours are one threshold step and one exposure away. With one exposure, these are MSERs.
    """
    neighbours, psi = [], []
    for k, regions in enumerate(stack):
        t = regions.threshold
        near = [(k, regions.grown(), t - 1), (k, regions.shrunk(), t + 1)]
        near += [(j, regions.counterparts(stack[j].tree), t) for j in (k - 1, k + 1) if 0 <= j < len(stack)]
        areas = [np.append(stack[j].tree.area, 0)[node] for j, node, _ in near]
        psi.append(instability(regions.tree.area[regions.node], areas))
        neighbours.append([(j, stack[j].row(node, at)) for j, node, at in near])
    least = [np.min([np.append(psi[j], np.inf)[rows] for j, rows in near], axis=0) for near in neighbours]
    return [(np.flatnonzero(own <= other), own) for own, other in zip(psi, least, strict=True)]


@njit(cache=True, nogil=True)
def _most_overlapping(
    pixels: np.ndarray,
    start: np.ndarray,
    stop: np.ndarray,
    threshold: np.ndarray,
    node_of: np.ndarray,
    parent: np.ndarray,
    level: np.ndarray,
) -> np.ndarray:
    """For each slice of ``pixels``, in order of threshold, the node there that holds most of it."""
    found, votes = np.full(len(start), -1, np.int32), np.zeros(len(parent), np.int32)
    owner = np.empty(len(parent), np.int32)
    for row in range(len(start)):
        if row == 0 or threshold[row] != threshold[row - 1]:
            owner[-1] = -1
            for node in range(len(parent) - 1, -1, -1):
                above = owner[parent[node]]
                owner[node] = above if above >= 0 or level[node] < threshold[row] else node
        most = 0
        for k in range(start[row], stop[row]):
            other = owner[node_of[pixels[k]]]
            if other >= 0:
                votes[other] += 1
                if votes[other] > most:
                    most, found[row] = votes[other], other
        for k in range(start[row], stop[row] if most else 0):
            votes[owner[node_of[pixels[k]]]] = 0
    return found

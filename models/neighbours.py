"""Nearest-neighbour queries within any frame of a movie."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree


class FrameTree:
    """One k-d tree over all frames, which it sets so far apart that a query never leaves its own."""

    def __init__(self, points: np.ndarray, time: np.ndarray) -> None:
        self.centre = points.mean(axis=0) if len(points) else 0.0
        #: Further than any answer can be.
        self.reach = 8 * float(np.abs(points - self.centre).max(initial=0)) or 1.0
        self.tree = cKDTree(self._placed(points, time), leafsize=12, balanced_tree=False, compact_nodes=False)

    def _placed(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        return np.column_stack([time * (2 * self.reach), points - self.centre])

    def _radius(self, radius: float) -> float:
        return min(radius * (1 + 1e-9) + 1e-12 * self.reach, self.reach)  # The limit itself is within reach.

    def nearest(
        self, points: np.ndarray, time: np.ndarray, count: int, radius: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """(queries, count) distances and rows of the nearest in frame ``time``, padded with inf and -1."""
        ranks = range(1, count + 1)
        distances, rows = self.tree.query(
            self._placed(points, time), ranks, distance_upper_bound=self._radius(radius)
        )
        return distances, np.where(np.isfinite(distances), rows, -1)

    def count_within(self, points: np.ndarray, time: np.ndarray, radius: float) -> np.ndarray:
        """How many points of frame ``time`` lie within ``radius`` of each query."""
        return self.tree.query_ball_point(
            self._placed(points, time), self._radius(radius), return_length=True
        )

    def within(self, points: np.ndarray, time: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of a query and a row of frame ``time`` within ``radius``."""
        queries = cKDTree(self._placed(points, time), balanced_tree=False)
        pairs = queries.sparse_distance_matrix(self.tree, self._radius(radius), output_type="ndarray")
        return pairs["i"], pairs["j"]


def found_pairs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (query, row) pairs in an answer of `FrameTree.nearest`."""
    return np.nonzero(rows >= 0)[0], rows[rows >= 0]


def distinct_pairs(pairs: Sequence[tuple[np.ndarray, ...]]) -> np.ndarray:
    """The union of several (first, second) arrays of rows, as a sorted (n, 2) array."""
    keys = np.sort(
        np.concatenate([np.empty(0, np.int64), *((a.astype(np.int64) << 32) | b for a, b in pairs)])
    )
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF])


def siblings(group: np.ndarray, score: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Index pairs of items in the same group, among each group's ``most`` lowest scores."""
    order = np.lexsort((score, group))
    ranks = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    later = [np.flatnonzero((ranks >= step) & (ranks < most)) for step in range(1, max(most, 2))]
    earlier = [places - step for step, places in enumerate(later, 1)]
    return order[np.concatenate(earlier)], order[np.concatenate(later)]

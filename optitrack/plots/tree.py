"""Tracks in time."""

from collections import defaultdict

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from optitrack.models.lineage import Lineage
from optitrack.plots.marks import draw_lineage, families


def plot_tree(
    lineage: Lineage, ax: Axes | None = None, *, ids: ArrayLike | None = None, leaves: int = 150
) -> Axes:
    """Draw the lineage tree, with time running to the right.

    Parameters
    ----------
    lineage, ax
        What to draw, and where.
    ids
        Show the families of these detections.
    leaves
        Without ``ids``, the largest families are shown until they have this many ends.
    """
    ax = ax or plt.subplots(layout="constrained")[1]
    family, real = families(lineage), ~lineage.rejected
    sizes = np.bincount(family, real)
    ends = np.bincount(family, real & (lineage.child_counts == 0))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if ids is None:
        kept = order[np.cumsum(ends[order]) - ends[order] < leaves]
    else:
        kept = order[np.isin(order, family[lineage.cells.rows(ids)])]
    shown = np.isin(family, kept) & real
    height = _heights(lineage, shown, -sizes[family] + family / max(len(sizes), 1))
    width = float(np.clip(110 / max(ends[kept].sum(), 1), 0.45, 1.4))
    draw_lineage(ax, lineage, np.column_stack([lineage.cells.t, height]), family, width)
    some = f": {len(kept):,} of {len(order):,} families" + ", largest first" * (ids is None)
    ax.set_title("Lineage" + some * (len(kept) < len(order)), loc="left")
    ax.set(xlabel="frame", yticks=[])
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_inverted(True)
    ax.margins(0.02)
    ax.spines[["left", "top", "right"]].set_visible(False)
    return ax


def _heights(lineage: Lineage, shown: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """Each shown detection's height: a line for each last track, and mothers between their daughters."""
    track = lineage.track_ids
    rows = np.flatnonzero(shown)
    tracks, firsts = np.unique(track[rows], return_index=True)
    starts = np.zeros(len(shown), bool)
    starts[rows[firsts]] = True
    into = starts[lineage.target]
    parent = dict(
        zip(track[lineage.target[into]].tolist(), track[lineage.source[into]].tolist(), strict=True)
    )
    children = defaultdict(list)
    for each in tracks[np.argsort(rank[rows[firsts]], kind="stable")].tolist():
        children[parent.get(each)].append(each)

    order, stack = [], children[None][::-1]
    while stack:
        order.append(stack.pop())
        stack += children[order[-1]][::-1]
    last = [each for each in order if not children[each]]
    height = dict(zip(last, map(float, range(len(last))), strict=True))
    for each in reversed(order):
        if children[each]:
            height[each] = (height[children[each][0]] + height[children[each][-1]]) / 2
    heights = np.full(len(shown), np.nan)
    heights[rows] = np.array([height[each] for each in tracks.tolist()])[np.searchsorted(tracks, track[rows])]
    return heights

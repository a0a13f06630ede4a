"""How links and divisions are drawn, in every picture of a lineage."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from optitrack.models.lineage import Lineage

#: Families are cool, so that doubt, which is warm, stands out.
FAMILY_COLOURS = ("#1f77b4", "#2ca02c", "#17becf", "#9467bd", "#7f9bb3", "#66c2a5", "#5254cf", "#8ca252")
DOUBTFUL = 0.9


def doubt_scale() -> ScalarMappable:
    """Probabilities from red to yellow, and white above `DOUBTFUL` or where unknown."""
    return ScalarMappable(
        Normalize(0, DOUBTFUL), colormaps["autumn"].with_extremes(over="white", bad="white")
    )


def families(lineage: Lineage) -> np.ndarray:
    """For each detection, the number of the set of detections that links connect it to."""
    count = len(lineage.cells)
    graph = sparse.coo_array((np.ones(len(lineage.source)), (lineage.source, lineage.target)), (count, count))
    return connected_components(graph, directed=False)[1]


def draw_lineage(ax: Axes, lineage: Lineage, points: np.ndarray, colour: np.ndarray, width: float) -> None:
    """Draw links and divisions at ``points``, leaving out detections whose point is NaN."""
    shown = np.isfinite(points).all(axis=1)
    links = np.flatnonzero(shown[lineage.source] & shown[lineage.target])
    source, target = lineage.source[links], lineage.target[links]
    segments = np.stack([points[source], points[target], np.full((len(links), 2), np.nan)], axis=1)
    alone = shown & ~lineage.rejected
    alone[source] = alone[target] = False
    for number, name in enumerate(FAMILY_COLOURS):
        ours = colour % len(FAMILY_COLOURS) == number
        # One broken line for each colour is far faster than a line for each link.
        ax.plot(*segments[ours[source]].reshape(-1, 2).T, color=name, linewidth=width, solid_capstyle="round")
        ax.plot(*points[alone & ours].T, ".", color=name, markersize=2.5 * width)
    ax.plot(*points[shown & lineage.rejected].T, "x", color="0.55", markersize=3 * width, mew=width / 2)

    scale, sure = doubt_scale(), lineage.probabilities
    doubts = np.flatnonzero(sure.link[links] < DOUBTFUL)
    colours = scale.to_rgba(sure.link[links[doubts]])
    ax.add_collection(
        LineCollection(list(segments[doubts, :2]), colors=colours, lw=1 + width, zorder=3, capstyle="round")
    )
    mothers = shown & (lineage.child_counts > 1)
    colours = scale.to_rgba(sure.division[mothers])
    x, y = points[mothers].T
    ax.scatter(x, y, s=4 + 10 * width, c=colours, edgecolors="0.15", linewidths=0.4, zorder=4)

"""One call that draws whatever it is given."""

import importlib
from functools import singledispatch
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from optitrack.models.detections import Frames
from optitrack.models.lineage import Lineage
from optitrack.plots.comparison import plot_comparison
from optitrack.plots.marks import doubt_scale
from optitrack.plots.sweeps import plot_sweep
from optitrack.plots.tracks import plot_tracks
from optitrack.plots.tree import plot_tree


@singledispatch
def plot(result: Any, **settings: Any) -> Figure:
    """Draw a lineage, anything that has one (a solution, a review), or a comparison, sweep or ablation.

    A lineage is drawn as tracks and as a tree. Dots are divisions and crosses are rejected detections. Links
    and divisions of probability under 0.9 are yellow to red. ``images`` and ``frames`` are as in
    `plot_tracks`. Restorations, segmentations, cuts and selections of regions are drawn stage by stage.
    """
    if isinstance(result, pd.DataFrame) and {"solver", "status", "solve_seconds"} <= set(result):
        return plot_comparison(result, **settings)
    if isinstance(result, pd.DataFrame) and {"status", "objective"} <= set(result):
        return plot_sweep(result, **settings)
    if isinstance(getattr(result, "lineage", None), Lineage):
        return plot(result.lineage, **settings)
    importlib.import_module("optitrack.plots.imaging")  # It is slow to load, and registers its own types.
    if (draw := plot.dispatch(type(result))) is plot.dispatch(object):
        raise TypeError(f"plot draws a lineage, a solution or a comparison, not this {type(result).__name__}")
    return draw(result, **settings)


@plot.register
def _(lineage: Lineage, *, images: Frames | None = None, frames: tuple[int, int] | None = None) -> Figure:
    views = ["yx", "zx"] if "z" in lineage.cells.axes else ["yx"]
    figure, axes = plt.subplot_mosaic(
        [[view, "tree"] for view in views], figsize=(13, 6.2), layout="constrained"
    )
    for view in views:
        plot_tracks(lineage, axes[view], images=images, frames=frames, view=view)
    plot_tree(lineage, axes["tree"])
    if np.isfinite(lineage.probabilities.link).any():
        label = "probability of a link (line) or division (dot)"
        figure.colorbar(doubt_scale(), ax=axes["tree"], extend="max", shrink=0.6, aspect=30, label=label)
    figure.suptitle(str(lineage))
    return figure

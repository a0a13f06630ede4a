"""Tracks in space."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from optitrack.models.detections import Frames
from optitrack.models.lineage import Lineage
from optitrack.plots.marks import draw_lineage, families

#: The length of line that stays legible, in widths of the field.
MOST_INK = 150


def plot_tracks(
    lineage: Lineage,
    ax: Axes | None = None,
    *,
    images: Frames | None = None,
    frames: tuple[int, int] | None = None,
    view: str = "yx",
) -> Axes:
    """Draw the tracks, coloured by family, over the last frame shown or over its detections.

    Parameters
    ----------
    lineage, ax
        What to draw, and where.
    images
        The movie, if the detections do not carry it. A volume is shown by its maximum projection.
    frames
        The first and last frame to show. By default all, or the last few if all would be one tangle.
    view
        The vertical and the horizontal axis: "yx", or in 3D also "zx" or "zy".
    """
    cells = lineage.cells
    if view not in ("yx", "zx", "zy") or view[0] not in cells.axes:
        raise ValueError(f"view must be yx, or in 3D zx or zy; got {view!r}")
    ax = ax or plt.subplots(layout="constrained")[1]
    frames = frames or _legible_frames(lineage)
    shown = (cells.t >= frames[0]) & (cells.t <= frames[1])
    points = np.where(shown[:, None], np.column_stack([cells[view[1]], cells[view[0]]]), np.nan)
    images = cells.images if images is None else images
    if shown.any():
        first, last = cells.t[shown][[0, -1]].tolist()
        ax.set_title(f"Tracks in frames {first} to {last}" if view == "yx" else "", loc="left")
        if images is None:
            ax.plot(*points[cells.frames[last]].T, ".", color="0.25", markersize=2.5, zorder=2.5)
        else:
            image = np.asarray(images[last])
            if image.ndim == 3:
                image = image.max(axis=next(k for k, axis in enumerate("zyx") if axis not in view))
            low, high = np.nanpercentile(image, [0.5, 99.8])
            ax.imshow(image, cmap="gray", vmin=low, vmax=high + 0.6 * (high - low))
    width = float(np.clip(90 / np.sqrt(shown.sum() + 1), 0.45, 1.4))
    draw_lineage(ax, lineage, points, families(lineage), width)
    step = dict(zip(cells.axes, cells.spacing, strict=True))
    ax.set(xlabel=view[1], ylabel=view[0], aspect=step[view[0]] / step[view[1]])
    ax.yaxis.set_inverted(True)
    return ax


def _legible_frames(lineage: Lineage) -> tuple[int, int]:
    cells = lineage.cells
    if not len(cells):
        return 0, 0
    order = np.argsort(-lineage.source)
    source, target = lineage.source[order], lineage.target[order]
    ink = np.linalg.norm(cells.positions[target] - cells.positions[source], axis=1).cumsum()
    excess = source[ink > MOST_INK * np.ptp(cells.positions, axis=0).max()]
    return int(cells.t[excess[0] if len(excess) else 0]), int(cells.t[-1])

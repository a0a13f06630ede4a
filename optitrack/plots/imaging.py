"""A picture of each stage of a restoration, a segmentation or a selection of regions."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import ndimage

from optitrack.imaging.exposures import Segmentation
from optitrack.imaging.restoration import Restoration
from optitrack.metrics.masks import Images, precision_recall
from optitrack.models.segmentation.graph_cut import BACKGROUND, OBJECT, GraphCutSolution
from optitrack.models.segmentation.selection import RegionSelectionSolution
from optitrack.plots.figure import plot

#: Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = {
    **dict.fromkeys(("cell", "normal", "pre-mitotic"), "#009e73"),
    **dict.fromkeys(("flat", "transitional", "halo"), "#56b4e9"),
    "mitotic": "#e69f00",
}
TITLES = {"phase": "phase contrast", "dic": "DIC"}


@plot.register
def plot_restoration(result: Restoration) -> Figure:
    """Each flattened frame and its restoration; a pair's weights and joint image; and the cells."""
    pair = result.trust is not None
    figure, axes = _panels(7 if pair else 3, result.image.shape)
    for key, flat in result.flat.items():
        _show(axes.pop(0), flat, f"{TITLES[key]}, flattened")
        _show(axes.pop(0), result.singles[key], f"restored from {TITLES[key]}", "magma")
    if result.trust is not None:
        axes[0].imshow(result.trust, "PuOr", vmin=0, vmax=1)
        axes.pop(0).set_title("trust: phase (purple) or DIC (orange)")
        _show(axes.pop(0), result.image, "restored from both", "magma")
    _show(axes[0], next(iter(result.flat.values())), f"{len(result.cells):,} cells")
    _by_class(axes[0], result.labels, result.cells.get("class"))
    return figure


@plot.register
def plot_segmentation(result: Segmentation) -> Figure:
    """The mean exposure, the stable regions, their clusters, the seeds, the cut and the stages."""
    figure, axes = _panels(6, result.mean.shape)
    titles = [
        "mean exposure, flattened",
        "stable regions: dark (purple), bright",
        "clusters",
        "seeds",
        "cut",
        f"{len(result.cells):,} cells",
    ]
    for each, title in zip(axes, titles, strict=True):
        _show(each, result.mean, title)
    deepest = np.abs(result.accumulated).max() or 1
    axes[1].imshow(result.accumulated, "PuOr", vmin=-deepest, vmax=deepest)
    axes[2].imshow(
        np.ma.masked_where(result.clusters == 0, result.clusters % 10), "tab10", interpolation="nearest"
    )
    _overlay(axes[3], {"cell": result.seeds == OBJECT, "halo": result.seeds == BACKGROUND})
    _overlay(axes[4], {"cell": result.labels > 0, "halo": result.halos > 0})
    _by_class(axes[5], result.labels, result.cells["stage"])
    return figure


@plot.register
def plot_cut(solution: GraphCutSolution) -> Figure:
    """The image, what the unary terms prefer, and the cut. A volume is shown by its middle plane."""
    model = solution.model
    preference = np.zeros(model.shape)
    preference[model.pixels.where] = -model.lower().cost
    image = _plane(model.image[..., 0] if model.channels else model.image)
    figure, axes = _panels(3, image.shape)
    _show(axes[0], image, "image")
    axes[1].imshow(_plane(preference), "PuOr", vmin=-5, vmax=5)
    axes[1].set_title("unary terms: object (purple) or not")
    _show(axes[2], image, "cut")
    _by_class(axes[2], _plane(solution.mask), None)
    return figure


@plot.register
def plot_selection(solution: RegionSelectionSolution) -> Figure:
    """The filtered frame, the candidates and the chosen ones. A volume is shown by its middle plane."""
    candidates = solution.model.candidates
    image = _plane(candidates.image)
    figure, axes = _panels(3, image.shape)
    _show(axes[0], image, "frame, filtered")
    _show(
        axes[1],
        _plane(candidates.tree.coverage(candidates.node)),
        f"{len(candidates):,} nested candidates",
        "magma",
    )
    _show(axes[2], image, f"{len(solution.chosen):,} chosen")
    _by_class(axes[2], _plane(solution.labels), None)
    return figure


def plot_precision_recall(scores: Mapping[str, Images], truth: Images) -> Figure:
    """A curve for each named image, such as a restoration, with a dot at its best F-score."""
    figure, axes = plt.subplots(figsize=(4.5, 4), layout="constrained")
    for name, image in scores.items():
        curve = precision_recall(image, truth)
        curve, best = curve[curve["recall"] > 0], curve.loc[curve["f"].idxmax()]
        (line,) = axes.plot(curve["recall"], curve["precision"], label=f"{name}: F = {best['f']:.3f}")
        axes.plot(best["recall"], best["precision"], "o", color=line.get_color())
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.legend(loc="lower left")
    return figure


def _panels(count: int, shape: tuple[int, ...]) -> tuple[Figure, list[Axes]]:
    rows = 1 if count <= 4 else 2
    columns, height = -(-count // rows), 3.4 * np.clip(shape[0] / shape[1], 0.4, 1.6) + 0.3
    figure, grid = plt.subplots(
        rows,
        columns,
        figsize=(3.4 * columns, rows * height + 0.4),
        sharex=True,
        sharey=True,
        layout="compressed",
    )
    for axes in grid.flat:
        axes.set_axis_off()
    return figure, list(grid.flat)


def _plane(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else image[len(image) // 2]


def _show(axes: Axes, image: np.ndarray, title: str, colours: str = "gray") -> None:
    low, high = np.quantile(image.astype(float), [0.002, 0.998])
    axes.imshow(image, colours, vmin=low, vmax=high if high > low else None)
    axes.set_title(title)


def _overlay(axes: Axes, masks: Mapping[str, np.ndarray]) -> None:
    for name, mask in masks.items():
        axes.imshow(mask[..., None] * np.array(to_rgba(COLOURS[name]), np.float32))
    if set(masks) - {"cell"}:
        keys = [Patch(color=COLOURS[name], label=name) for name in masks]
        axes.legend(
            handles=keys,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=3,
            frameon=False,
            fontsize="small",
        )


def _by_class(axes: Axes, labels: np.ndarray, classes: pd.Series | None) -> None:
    """Outline each cell in the colour of its class."""
    near = ndimage.maximum_filter(labels, 3)
    outline = near * (near != ndimage.minimum_filter(labels, 3))
    if classes is None:
        _overlay(axes, {"cell": outline > 0})
    else:
        _overlay(axes, {name: np.append(False, classes == name)[outline] for name in sorted(set(classes))})

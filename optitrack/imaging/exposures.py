"""From a stack of exposures to cells, halos and stages (Li 2016): stable regions, seeds, and a graph cut."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from optitrack.imaging.labels import label_cells, measure
from optitrack.models.images import background, checked, noise, same_shape, thinned
from optitrack.models.model import Described
from optitrack.models.segmentation.graph_cut import (
    BACKGROUND,
    OBJECT,
    Contrast,
    GraphCutModel,
    GraphCutSolution,
    Mixture,
)
from optitrack.models.segmentation.mmser import ExtremalRegions, stable_regions
from optitrack.models.segmentation.tree import ComponentTree

STAGES = ("normal", "transitional", "mitotic")
#: Regions of a higher Ψ are not counted, even where it is least.
UNSTABLE = 0.7
#: The share of a region's pixels that must stand out from the background.
STANDING_OUT = 0.6
#: In cell diameters: how near the members of a cluster are, and how wide it may grow before it is tiled.
LINKAGE, TILE = 3, 16


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(Described):
    """A segmented stack of exposures, with every stage that led to it.

    Attributes
    ----------
    solution
        The cut between cell and halo. Its ``model`` can be changed, solved again or given to `compare`.
    mean, accumulated
        I_m, the mean exposure less its background; and I_A, the stable dark regions over each pixel less the
        bright ones.
    clusters, seeds
        The cluster of each pixel in a stable region; and 2 where all of those are dark, 1 where all are
        bright.
    faint
        The least difference from the background that counts.
    """

    solution: GraphCutSolution
    mean: np.ndarray
    accumulated: np.ndarray
    clusters: np.ndarray
    seeds: np.ndarray
    faint: float
    min_area: int
    ratios: tuple[float, float]

    @property
    def model(self) -> GraphCutModel:
        return self.solution.model

    @cached_property
    def labels(self) -> np.ndarray:
        """The cells, numbered from 1."""
        return label_cells(self.solution.mask, self.min_area)

    @cached_property
    def halos(self) -> np.ndarray:
        """Each halo pixel has the label of the nearest cell, if that is within two cell diameters."""
        halos, cells = np.zeros_like(self.labels), self.labels > 0
        if cells.any():
            # A thin halo is in no stable region, but it is the upper half of a ridge of light.
            ridge = self.mean > np.maximum(ndimage.maximum_filter(self.mean, 7) / 2, self.faint)
            halo = (ridge | (self.clusters > 0) & (self.mean > 0)) & ~cells
            rim = cells & ~ndimage.binary_erosion(cells)
            reach = 2 * _diameter(self.labels)
            nearest = KDTree(np.argwhere(rim)).query(np.argwhere(halo), distance_upper_bound=reach)[1]
            halos[halo] = np.append(self.labels[rim], 0)[nearest]
        return halos

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row per cell: label, y, x, area, halo_area, their ``ratio`` halo / cell, and the ``stage``."""
        table = measure(self.labels)
        table["halo_area"] = np.bincount(self.halos.ravel(), minlength=len(table) + 1)[1:]
        table["ratio"] = table["halo_area"] / table["area"]
        return table.assign(stage=np.array(STAGES)[np.digitize(table["ratio"], self.ratios)])

    def summary(self) -> Mapping[str, Sequence[object]]:
        stages = self.cells["stage"].value_counts().items()
        return {
            **self.model.summary(),
            "cells": [len(self.cells), *(f"{count} {name}" for name, count in stages)],
            "solver": self.solution.summary()["solver"],
        }


def segment(
    exposures: Sequence[ArrayLike] | np.ndarray,
    *,
    bright: bool = False,
    step: float = 0.02,
    min_area: int = 20,
    smoothness: float = 1.0,
    ratios: tuple[float, float] = (1.4, 6.1),
    solver: str = "auto",
) -> Segmentation:
    """Find the cells and their halos in aligned phase-contrast exposures of one field.

    Parameters
    ----------
    exposures : (exposure, y, x)
        Two or more, on one intensity scale, in any order.
    bright
        Whether cells are bright with dark halos.
    step
        The spacing of the thresholds, as a share of the range of intensities.
    min_area
        Smaller regions and cells are dropped.
    smoothness
        The weight γ of the cut's pairwise term.
    ratios
        A cell is "normal" where halo area / cell area is under the first, and "mitotic" from the second up.
        `fit_ratios` finds them from cells of known stage.
    solver
        The backend of the cut.
    """
    if not 0.004 <= step <= 0.5:
        raise ValueError(f"the threshold step must be from 0.004 to 0.5, not {step}")
    if not 0 <= ratios[0] <= ratios[1]:
        raise ValueError(f"the two ratios must not be negative, and the smaller comes first; got {ratios}")
    stack = _ordered(exposures)
    if bright:
        stack = 1 - stack
    mean = stack.mean(axis=0)
    mean -= background(mean)
    faint = max(3 * noise(mean), 0.02)
    mean = ndimage.uniform_filter(mean, 3)
    # The small offset keeps values that lie on a threshold on one side of it at any bit depth.
    levels = (ndimage.uniform_filter(stack, (1, 3, 3)) / step + 0.00123).astype(np.uint8)
    dark = _accumulated(levels.max() - levels, mean < -faint, min_area)
    light = _accumulated(levels, mean > faint, min_area)
    accumulated = dark - light

    clusters = _clusters(ndimage.label(dark + light)[0], _diameter(label_cells(dark > 0, min_area)))
    seeds = (OBJECT * (light == 0) + BACKGROUND * (dark == 0)) * (clusters > 0)
    # The cube root keeps a pixel under one region well apart from those of the other sign.
    features = np.dstack([mean, np.cbrt(accumulated, dtype=np.float32)])
    terms = [Mixture(seeds, clusters), smoothness * Contrast()]
    model = GraphCutModel(features, terms, where=clusters, channels=True)
    return Segmentation(model.solve(solver), mean, accumulated, clusters, seeds, faint, min_area, ratios)


def fit_ratios(ratios: ArrayLike, stages: Sequence[str]) -> tuple[float, float]:
    """The ``ratios`` for `segment` that misjudge the fewest of these cells, whose stages are known."""
    if not {"normal", "mitotic"} <= set(stages) <= set(STAGES) or np.shape(ratios) != (len(stages),):
        raise ValueError(
            f"each ratio needs a stage among {', '.join(STAGES)}, with the first and last present"
        )
    values, rank = np.asarray(ratios, float), np.array([STAGES.index(stage) for stage in stages])
    distinct = np.unique(values)
    cuts = np.convolve(distinct, [0.5, 0.5])

    def best(least: int) -> float:
        below, above = np.sort(values[rank < least]), np.sort(values[rank >= least])
        errors = np.searchsorted(above, cuts) - np.searchsorted(below, cuts)
        return float(np.median(cuts[errors == errors.min()]))

    return best(1), max(best(1), best(2))


def _ordered(exposures: Sequence[ArrayLike] | np.ndarray) -> np.ndarray:
    """The exposures from shortest to longest, on a common scale of 0 to 1 that hot pixels do not set."""
    if len(exposures) < 2 or np.ndim(exposures[0]) < 2:
        raise ValueError("two or more exposures of the field are needed; for one image, use restore")
    images = {f"exposure {k}": checked(image, f"exposure {k}") for k, image in enumerate(exposures)}
    same_shape({name: image.shape for name, image in images.items()})
    ordered = sorted(images.values(), key=lambda image: thinned(image).mean())
    low, high = np.quantile(np.array([thinned(image) for image in ordered], float), [1e-4, 1 - 1e-4])
    return np.array([((image - low) / (high - low or 1)).clip(0, 1).astype(np.float32) for image in ordered])


def _accumulated(levels: np.ndarray, stands_out: np.ndarray, min_area: int) -> np.ndarray:
    """How many stable bright regions of all the exposures cover each pixel."""
    stack = []
    for tree in map(ComponentTree.of, levels):
        stack.append(
            ExtremalRegions(
                tree, (tree.area >= min_area) & (tree.sums(stands_out) >= STANDING_OUT * tree.area)
            )
        )
    total = np.zeros(stands_out.shape, np.int32)
    for regions, (rows, psi) in zip(stack, stable_regions(stack), strict=True):
        total += regions.tree.coverage(regions.node[rows[psi[rows] < UNSTABLE]])
    return total


def _diameter(labels: np.ndarray) -> float:
    return float(np.sqrt(4 / np.pi * np.median(np.bincount(labels[labels > 0])[1:]))) if labels.any() else 1.0


def _clusters(parts: np.ndarray, diameter: float) -> np.ndarray:
    """Single-linkage clusters of the parts' centroids, each cut into tiles from its own corner."""
    if not parts.any():
        return parts
    centres = measure(parts)[["y", "x"]]
    pairs = KDTree(centres).query_pairs(LINKAGE * diameter, output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(centres),) * 2)
    cluster = connected_components(links, directed=False)[1]
    tile = (centres - centres.groupby(cluster).transform("min")) // (TILE * diameter)
    return np.append(0, 1 + np.unique(np.column_stack([cluster, tile]), axis=0, return_inverse=True)[1])[
        parts
    ]

"""Detecting cells by selecting among nested extremal regions, with a classifier that is learned from dots."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import ndimage, sparse

from optitrack.io import read_detections, read_movie
from optitrack.io.masks import moments
from optitrack.models.detections import Detections
from optitrack.models.files import whole_file
from optitrack.models.images import checked
from optitrack.models.model import Described
from optitrack.models.segmentation.candidates import FEATURES, Candidates
from optitrack.models.segmentation.selection import Bias, Feature, RegionSelectionModel
from optitrack.models.shapes import Shapes
from optitrack.models.training import (
    Examples,
    Groups,
    OnePerPath,
    Prior,
    Supervised,
    TrainingModel,
    TrainingSolution,
)
from optitrack.solvers.forms.antichain import leaf_paths
from optitrack.solvers.progress import progress

FORMAT = 1
#: Regions of a lower logit are not offered to the tracker.
HOPELESS = -7.0


class Regions(Described):
    """Finds cells or nuclei as the best set of extremal regions (Ramesh and Tasdizen 2018).

    Parameters
    ----------
    size
        A cell's width in pixels. By default it is measured at the dots.
    dark
        Whether cells are darker than their surroundings. By default the dots tell.

    Attributes
    ----------
    fitted
        What `fit` learned, as plain values.
    training
        The solved `TrainingModel`, after `fit`.

    Examples
    --------
    >>> from optitrack.simulate import dividing_cells
    >>> movie = dividing_cells(12, 3, cycle=None)
    >>> print(Regions().fit(movie.images, movie.cells.select(movie.cells.t == 0)).predict(movie.images))
    36 masks in 2D over 3 frames
    """

    def __init__(self, size: float | None = None, dark: bool | None = None) -> None:
        if size is not None and not 2 <= size <= 1000:
            raise ValueError(f"size is a cell's width, from 2 to 1,000 pixels; got {size}")
        self.size, self.dark = size, dark
        self.fitted: dict[str, Any] = {}
        self.training: TrainingSolution | None = None

    def fit(self, movie: Any, dots: Any) -> Self:
        """Learn from ``dots`` (columns ``t, [z,] y, x``), one on each cell of a frame or a few."""
        marked = _marked(read_movie(movie), read_detections(dots))
        dark = _are_dark(marked) if self.dark is None else self.dark
        ndim = marked[0][0].ndim
        area = _usual_area(marked, dark) if self.size is None else np.pi / (2 * ndim) * self.size**ndim
        frames = [Candidates.of(frame, area, dark=dark) for frame, _ in marked]
        labels = np.concatenate(
            [_labels(each, points) for each, (_, points) in zip(frames, marked, strict=True)]
        )
        if not (labels == 1).any():
            raise ValueError("no region holds exactly one dot; check the dots, or give the cells' size")
        features = pd.concat([each.features for each in frames])
        paths = sparse.block_diag([leaf_paths(each.parent) for each in frames], format="csr")
        dotless = np.concatenate(
            [~each.holds(at).any(axis=1) for each, (_, at) in zip(frames, marked, strict=True)]
        )

        known = labels
        # A dotless region that scores like the dotted cells is likely a cell without a dot.
        for _ in range(5):
            examples = Examples(features, known)
            logits = examples.design @ examples.logistic_fit(precision=5.0)
            alike = dotless & (logits >= np.quantile(logits[labels == 1], 0.02))
            known = np.where(dotless & (paths.T @ (paths @ alike) > 0), np.nan, labels)
        # A path through a dotted cell must hold one. With σ learned, the path loss would reject all.
        groups = {"path": Groups.of(paths, none=paths @ (labels == 1) == 0)}
        losses = [Supervised("cell"), OnePerPath("cell", sigma=0.3, pseudocount=20 * len(labels)), Prior(0.5)]
        examples = Examples(features, known, names=FEATURES, groups=groups)
        solution: TrainingSolution = TrainingModel({"cell": examples}, losses).solve()
        self.training, classifier = solution, solution.classifiers["cell"]
        self.fitted = {
            "dark": bool(dark),
            "area": float(area),
            "bias": classifier.bias,
            "coefficients": dict(zip(FEATURES, classifier.coefficients.tolist(), strict=True)),
            "candidate_recall": float((labels == 1).sum() / sum(len(points) for _, points in marked)),
        }
        return self

    def model(self, frame: np.ndarray) -> RegionSelectionModel:
        """One frame's selection, in which a region costs minus its logit of being a cell."""
        fitted = self._learned
        terms = [-value * Feature(name) for name, value in fitted["coefficients"].items()]
        return RegionSelectionModel(
            Candidates.of(frame, fitted["area"], dark=fitted["dark"]), [*terms, -fitted["bias"] * Bias()]
        )

    def predict(self, movie: Any, solver: str = "auto") -> Detections:
        """The cells of every frame, with their masks and ``logit``. One frame is in memory at a time."""
        return self._detect(movie, lambda model: model.solve(solver).chosen)

    def candidates(self, movie: Any) -> Detections:
        """Every region that may be a cell, nested as they are, for `optitrack.track_candidates`."""
        return self._detect(movie, lambda model: np.flatnonzero(-model.lower().cost > HOPELESS))

    def _detect(self, movie: Any, choose: Callable[[RegionSelectionModel], np.ndarray]) -> Detections:
        frames, tables, shapes = read_movie(movie), [], []
        axes, spacing = ["z", "y", "x"][1 - len(frames.shape) :], getattr(frames, "spacing", None)
        for t in progress(range(len(frames)), "Detecting"):
            model = self.model(checked(frames[t], f"frame {t}", (2, 3)))
            rows = choose(model)
            shapes.append(model.candidates.shapes(rows))
            centres, elongation = moments(shapes[-1], np.array(spacing or [1] * len(axes), float))
            columns = dict(zip(axes, centres.T, strict=True)) | {
                "label": np.arange(len(rows)) + 1,
                "area": shapes[-1].sizes,
                "elongation": elongation,
                "logit": -model.lower().cost[rows],
            }
            tables.append(pd.DataFrame(columns).assign(t=t))
        return Detections(
            pd.concat(tables), spacing, shapes=Shapes.concatenate(shapes), images=frames, extent=frames.shape
        )

    @property
    def _learned(self) -> dict[str, Any]:
        if not self.fitted:
            raise ValueError("the detector is not fitted: call fit with some dots first")
        return self.fitted

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted detector as JSON."""
        document = {"format": FORMAT, "detector": "Regions", "fitted": self._learned}
        with whole_file(path) as scratch:
            scratch.write_text(json.dumps(document, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The detector that `save` wrote."""
        try:
            document, detector = json.loads(Path(path).read_bytes()), cls()
            if (document["format"], document["detector"]) != (FORMAT, "Regions"):
                raise ValueError(f"it holds {document['detector']} in format {document['format']}")
            fitted = document["fitted"]
            detector.fitted = {name: float(fitted[name]) for name in ("area", "bias", "candidate_recall")} | {
                "dark": bool(fitted["dark"]),
                "coefficients": {name: float(value) for name, value in dict(fitted["coefficients"]).items()},
            }
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is not a saved region detector of format {FORMAT}: {cause}") from error
        return detector

    def summary(self) -> Mapping[str, Sequence[object]]:
        if not self.fitted:
            return {"state": ["not fitted"]}
        return {
            "cells": [
                f"{'dark' if self.fitted['dark'] else 'bright'}, of about {self.fitted['area']:.0f} pixels"
            ],
            "training": [f"{self.fitted['candidate_recall']:.0%} of the dots have a region to themselves"],
        }


Marked = Sequence[tuple[np.ndarray, np.ndarray]]


def _marked(frames: Any, dots: Detections) -> Marked:
    """Each frame that has dots, and their ([z,] y, x)."""
    points = np.column_stack([dots[axis] for axis in ("t", *dots.axes)])
    if len(points) < 3:
        raise ValueError(f"at least 3 dots are needed, and there are {len(points)}")
    if points.shape[1] != len(frames.shape):
        raise ValueError(
            f"the dots have the columns t, {', '.join(dots.axes)}, and the movie's shape is {frames.shape}"
        )
    if (outside := ((points < -0.5) | (points > np.subtract(frames.shape, 0.5))).any(axis=1)).any():
        raise ValueError(
            f"the dot at {points[outside][0].tolist()} is outside the movie, whose shape is {frames.shape}"
        )
    points = np.rint(points).clip(0, np.subtract(frames.shape, 1)).astype(int)
    return [
        (checked(frames[t], f"frame {t}", (2, 3)), np.unique(points[rows, 1:], axis=0))
        for t, rows in dots.frames.items()
    ]


def _are_dark(marked: Marked) -> bool:
    lead = [
        ndimage.uniform_filter(frame.astype(np.float32), 3)[tuple(at.T)] - frame.mean()
        for frame, at in marked
    ]
    return bool(np.median(np.concatenate(lead)) < 0)


def _usual_area(marked: Marked, dark: bool) -> float:
    """The median area of the most stable region that each dot has to itself."""
    areas = []
    for frame, points in marked:
        candidates = Candidates.of(frame, 256, dark=dark, bounds=(1 / 32, frame.size / 1024))
        areas.append(candidates.tree.area[candidates.node[_labels(candidates, points) == 1]])
    return float(np.median(found)) if len(found := np.concatenate(areas)) else 256.0


def _labels(candidates: Candidates, points: np.ndarray) -> np.ndarray:
    """1 for the most stable region that a dot has to itself, NaN for its others, and 0 for the rest."""
    holds = candidates.holds(points)
    rows, dot = np.nonzero(holds & (holds.sum(axis=1, keepdims=True) == 1))
    # Size is taken out of stability, or a cell would lose to its union with a neighbour that has no dot.
    merit = candidates.stability / candidates.tree.area[candidates.node] ** (1 / candidates.image.ndim)
    labels = np.zeros(len(candidates))
    labels[rows] = np.nan
    labels[pd.Series(merit[rows], rows).groupby(dot).idxmax().to_numpy(int)] = 1
    return labels

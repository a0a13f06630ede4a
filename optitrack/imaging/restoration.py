"""From phase-contrast and DIC frames to a restored image, masks and cell classes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import ndimage

from optitrack.imaging.labels import closed, label_cells, measure, split_cells, with_discs
from optitrack.imaging.settings import Calibration, estimated, flattened, single_terms, solve_rounds
from optitrack.models.model import Described
from optitrack.models.restoration import RestorationModel, RestorationSolution
from optitrack.models.restoration.estimation import busiest
from optitrack.models.restoration.preparation import typical
from optitrack.models.restoration.weighting import WEIGHTINGS, by_evidence, by_residual, gain_between

#: Algorithm 2 stops when f changes by less than this fraction, or after this many rounds.
SETTLED, MOST_ROUNDS = 0.02, 10
WIDEST_CLOSING = 16
#: The least level of cells in a restoration of each modality. One that is fainter is mostly noise.
FAINT = {"phase": 0.5, "dic": 0.1}


def levelled(restored: np.ndarray, modalities: Iterable[str]) -> np.ndarray:
    """A restored image in units of its typical level on cells."""
    return restored / max(typical(restored), *(FAINT[key] for key in modalities))


@dataclass(frozen=True, eq=False, repr=False)
class Restoration(Described):
    """A restored frame, with every stage that led to it.

    Attributes
    ----------
    solution
        The last round's solution. Its ``model`` can be changed, solved again or given to `compare`.
    flat, singles
        For "phase" and "dic", where given: the flattened frame, and its restoration alone.
    trust, gain
        With both modalities: the weight of phase contrast at each pixel, and the factor applied to DIC.
    """

    solution: RestorationSolution
    calibration: Calibration
    flat: Mapping[str, np.ndarray]
    singles: Mapping[str, np.ndarray]
    trust: np.ndarray | None = None
    gain: float | None = None

    @property
    def model(self) -> RestorationModel:
        return self.solution.model

    @property
    def image(self) -> np.ndarray:
        """The restored image, which is zero on the background."""
        return self.solution.image

    @cached_property
    def labels(self) -> np.ndarray:
        """The cells, numbered from 1."""
        settings = self.calibration
        image = closed(levelled(self.image, self.flat), settings.closing)
        parts = label_cells(image > settings.threshold, settings.min_area)
        labels = split_cells(parts, image, settings.min_area, settings.valley)
        if "dic" in self.flat:
            return labels
        # Without DIC, a mitotic cell is only a round patch of reversed contrast, which the model left out.
        left_out = (self.model.data[0].image == 0) & (self.flat["phase"] != 0)
        return with_discs(labels, ndimage.minimum_filter(left_out, 3), settings.min_area)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row per cell: label, y, x and area.

        With both modalities, also the share of the cell that each one's own mask covers (``phase_cover``,
        ``dic_cover``) and the ``class``: "mitotic" (or apoptotic) if phase contrast covers under half, else
        "flat" (migrating) if DIC does, else "pre-mitotic".
        """
        if len(self.singles) < 2:
            return measure(self.labels)
        closing, threshold = self.calibration.closing, self.calibration.threshold
        covers = {
            f"{key}_cover": closed(levelled(image, [key]), closing) > threshold
            for key, image in self.singles.items()
        }
        table = measure(self.labels, **covers)
        missed = [table["phase_cover"] < 0.5, table["dic_cover"] < 0.5]
        return table.assign(**{"class": np.select(missed, ["mitotic", "flat"], "pre-mitotic")})

    def summary(self) -> Mapping[str, Sequence[object]]:
        classes = self.cells["class"].value_counts().items() if "class" in self.cells else ()
        return {
            **self.model.summary(),
            "gain": [f"{self.gain:.3g}"] if self.gain else [],
            "cells": [len(self.cells), *(f"{count} {name}" for name, count in classes)],
            "solver": self.solution.summary()["solver"],
        }


def restore(
    phase: ArrayLike | None = None,
    dic: ArrayLike | None = None,
    *,
    calibration: Calibration | None = None,
    weighting: str = "evidence",
    solver: str = "auto",
) -> Restoration:
    """Restore a phase-contrast frame, a DIC frame, or an aligned pair. No parameter is needed.

    Parameters
    ----------
    calibration
        The optics, weights and threshold, from `calibrate`. By default they are estimated from this frame.
        For a movie, calibrate once.
    weighting
        How a pair is weighed at each pixel. "evidence" trusts the modality that shows a cell there. "printed"
        is Algorithm 2 of Li (2016), which trusts the smaller residual, from a random start. "residual" is
        that rule from the "evidence" weights, on blurred residuals.
    solver
        The backend.
    """
    if weighting not in WEIGHTINGS:
        raise ValueError(f"there is no weighting {weighting!r}; use one of {', '.join(WEIGHTINGS)}")
    flat = flattened(phase, dic)
    return restore_flat(flat, calibration or self_calibrated([flat]), weighting, solver)


def self_calibrated(frames: Sequence[Mapping[str, np.ndarray]], **known: Any) -> Calibration:
    """The settings that these flattened frames suggest, with no masks to go by.

    A large cell is restored in pieces. So the closing grows to a quarter of the width of the cells that it
    gives, and the least area to an eighth of their area, for as long as that makes a tenth fewer pieces.
    """
    settings = estimated(frames, **known)
    if "closing" in known or "min_area" in known:
        return settings
    key = next(iter(frames[0]))
    results = [restore_flat({key: busiest(frame[key], 512)}, settings, rough=True) for frame in frames]

    def areas(trial: Calibration) -> np.ndarray:
        labels = (replace(result, calibration=trial).labels for result in results)
        return np.concatenate([np.bincount(each.ravel())[1:] for each in labels])

    pieces = areas(settings)
    while (closing := min(round(typical(pieces) ** 0.5 / 4), WIDEST_CLOSING)) > max(settings.closing, 4):
        trial = replace(settings, closing=closing, min_area=2 * closing**2)
        if len(joined := areas(trial)) > 0.9 * len(pieces):
            break
        settings, pieces = trial, joined
    return settings


def restore_flat(
    flat: Mapping[str, np.ndarray],
    settings: Calibration,
    weighting: str = "evidence",
    solver: str = "auto",
    rough: bool = False,
) -> Restoration:
    """`restore`, for frames that are flattened already."""
    models = {key: RestorationModel(single_terms(key, image, settings)) for key, image in flat.items()}
    if len(models) == 1:
        ((key, model),) = models.items()
        solution = solve_rounds(model, settings.rounds, solver, rough)
        return Restoration(solution, settings, flat, {key: solution.image})

    # These only steer the weights and name the classes, so rough answers will do.
    singles = {
        key: solve_rounds(model, min(settings.rounds, 2), solver, rough=True).image
        for key, model in models.items()
    }
    gain, trust = gain_between(*singles.values()), by_evidence(*singles.values())
    if weighting == "printed":
        trust = np.random.default_rng(0).random(trust.shape, np.float32)
    first, second = (model.data[0] for model in models.values())
    priors = models["phase"].terms[1:]

    def joint(trust: np.ndarray) -> RestorationSolution:
        # Dividing by the gain keeps the balance that DIC has with sparsity when it is alone.
        data = [
            replace(first, trust=trust),
            replace(second, image=gain * second.image, trust=1 - trust) * (1 / gain),
        ]
        return solve_rounds(RestorationModel([*data, *priors]), settings.rounds, solver, rough)

    solution = joint(trust)
    for _ in range(MOST_ROUNDS if weighting != "evidence" else 0):
        before = solution.image
        in_phase, in_dic = solution.residuals()
        trust = by_residual(trust, in_phase, in_dic, blur=2.0 * (weighting == "residual"))
        solution = joint(trust)
        if np.linalg.norm(solution.image - before) <= SETTLED * np.linalg.norm(before):
            break
    return Restoration(solution, settings, flat, singles, trust, gain)

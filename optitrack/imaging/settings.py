"""The settings of a restoration, and the models that they make."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optitrack.models.images import noise, same_shape
from optitrack.models.parts import Part, register
from optitrack.models.recipe import load_recipe, save_recipe
from optitrack.models.restoration import (
    DIC,
    Data,
    Optics,
    PhaseContrast,
    RestorationModel,
    RestorationSolution,
    RestorationTerm,
    Smoothness,
    Sparsity,
    flatten,
)
from optitrack.models.restoration.estimation import is_bright, shear_angle
from optitrack.models.restoration.preparation import without_reversals
from optitrack.solvers.backend import find
from optitrack.solvers.forms.quadratic import NonnegativeQP
from optitrack.solvers.result import Options

#: DIC is integrated along the shear, noise and all, so it counts for less against the priors.
DIC_WEIGHT = 0.6
#: The noise of a flattened frame that halves its weight.
NOISY = 0.06
#: The gap to which a restoration is solved when it only informs another.
ROUGH = 0.02


@register
@dataclass(frozen=True)
class Calibration(Part):
    """The settings of `restore` for one microscope and kind of cell.

    Parameters
    ----------
    phase, dic
        The optics of each modality.
    smoothness, sparsity
        The weights of those terms.
    rounds
        How often the model is solved, with sparsity reweighted in between.
    threshold
        Cells are where the restored image exceeds this fraction of its typical level on cells.
    closing
        The width of the widest gap within a cell that is closed, in pixels.
    min_area
        Smaller cells are dropped, and smaller holes are filled.
    valley
        Two peaks are two cells if the pass between them is under this share of the lower one.
    reversals
        Whether phase contrast that is strongly the wrong way round is left out, or else explained as halo.
    """

    phase: Optics | None = None
    dic: Optics | None = None
    smoothness: float = 0.05
    sparsity: float = 0.008
    rounds: int = 3
    threshold: float = 0.3
    closing: int = 0
    min_area: int = 20
    valley: float = 0.6
    reversals: bool = True

    def __post_init__(self) -> None:
        for name in ("smoothness", "sparsity", "rounds", "threshold", "closing", "min_area", "valley"):
            least = int(name == "rounds")
            if not least <= getattr(self, name) < np.inf:
                raise ValueError(f"{name} must be at least {least}, not {getattr(self, name)}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the settings as TOML."""
        save_recipe(path, "RestorationModel", calibration=self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Calibration":
        found = load_recipe(path, "RestorationModel", calibration=cls).get("calibration")
        if not isinstance(found, cls):
            raise ValueError(f"cannot load the calibration {path}: it needs one [calibration] section")
        return found


def flattened(phase: ArrayLike | None, dic: ArrayLike | None) -> dict[str, np.ndarray]:
    """The flattened frame of each modality that is given."""
    given = {"phase": phase, "dic": dic}
    flat = {key: flatten(image, f"the {key} image") for key, image in given.items() if image is not None}
    if not flat:
        raise ValueError("give a phase-contrast image, a DIC image, or both")
    same_shape({key: image.shape for key, image in flat.items()})
    return flat


def single_terms(key: str, flat: np.ndarray, settings: Calibration) -> list[RestorationTerm]:
    """The terms that restore one flattened frame, of the modality "phase" or "dic", alone."""
    if (optics := getattr(settings, key)) is None:
        raise ValueError(f"the calibration has no {key} optics; calibrate with a {key} image")
    if isinstance(optics, PhaseContrast) and settings.reversals:
        flat = without_reversals(flat, optics.bright)
    data = Data(flat, optics, weight=(DIC_WEIGHT if key == "dic" else 1) / (1 + (noise(flat) / NOISY) ** 2))
    return [data, settings.smoothness * Smoothness(), settings.sparsity * Sparsity()]


def solve_rounds(
    model: RestorationModel, rounds: int, solver: str = "auto", rough: bool = False
) -> RestorationSolution:
    """Solve and reweight in turn, each round starting from the one before."""
    start, loose = None, ROUGH if "gap" in find(solver, NonnegativeQP).honours else None
    for left in reversed(range(rounds)):
        solution = model.decode(model.run(solver, Options(gap=loose if left or rough else None, start=start)))
        if left:
            model, start = solution.reweighted(), solution.x
    return solution


def estimated(
    frames: Sequence[Mapping[str, np.ndarray]],
    bright: bool | None = None,
    angle: float | None = None,
    **known: Any,
) -> Calibration:
    """The default settings, with the polarity and the shear angle that these flattened frames show."""
    flats = {key: [frame[key] for frame in frames] for key in frames[0]}
    if "phase" in flats:
        known["phase"] = PhaseContrast(bright=is_bright(flats["phase"]) if bright is None else bright)
    if "dic" in flats:
        known["dic"] = DIC(shear_angle(flats["dic"]) if angle is None else angle)
    return Calibration(**known)

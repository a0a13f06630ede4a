"""How far to trust phase contrast, rather than DIC, at each pixel. DIC gets one minus this weight."""

import numpy as np
from scipy import ndimage

from optitrack.models.restoration.preparation import typical

WEIGHTINGS = ("evidence", "residual", "printed")


def by_evidence(phase: np.ndarray, dic: np.ndarray) -> np.ndarray:
    """Trust the modality whose own restoration shows a cell nearby."""

    def evidence(restored: np.ndarray) -> np.ndarray:
        clear = (restored / (typical(restored) or 1) - 0.25).clip(0)
        return ndimage.gaussian_filter(ndimage.maximum_filter(clear, 5), 2, truncate=3) ** 2 + 0.05**2

    first = evidence(phase)
    return first / (first + evidence(dic))


def by_residual(weight: np.ndarray, phase: np.ndarray, dic: np.ndarray, blur: float) -> np.ndarray:
    """A step of Algorithm 2 (Li 2016): move halfway towards the modality with the smaller residual.

    A modality that is blind to a cell fits f = 0 perfectly there, and so gains weight.
    """
    first, second = (ndimage.gaussian_filter(np.abs(each), blur) + 1e-12 for each in (phase, dic))
    return (weight + second / (first + second)) / 2


def gain_between(phase: np.ndarray, dic: np.ndarray) -> float:
    """The factor that brings a DIC restoration to the level of a phase one, on the cells that both show."""
    first, second = typical(phase), typical(dic)
    if not (first and second):
        return 1.0
    both = (phase > first / 2) & (dic > second / 2)
    return float(np.median(phase[both] / dic[both])) if both.sum() >= 20 else first / second

"""Estimating the optics from flattened frames alone."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import fft, ndimage

from optitrack.models.images import thinned
from optitrack.models.restoration.model import RestorationModel
from optitrack.models.restoration.optics import DIC
from optitrack.models.restoration.preparation import typical
from optitrack.models.restoration.terms import Data, Smoothness, Sparsity


def best_window(interest: np.ndarray, size: int) -> tuple[slice, ...]:
    """The square of this size that holds the most interest."""
    sums = ndimage.uniform_filter(interest[::4, ::4].astype(np.float32), size // 4, mode="constant")
    centre = 4 * np.array(np.unravel_index(sums.argmax(), sums.shape))
    corner = np.minimum(centre - size // 2, np.subtract(interest.shape, size)).clip(0)
    return tuple(slice(at, at + size) for at in corner)


def busiest(flat: np.ndarray, size: int) -> np.ndarray:
    """The square of this size that holds the most detail."""
    return flat[best_window(np.abs(flat - ndimage.uniform_filter(flat, 9)).clip(0, 0.1), size)]


def is_bright(flats: Sequence[np.ndarray]) -> bool:
    """Whether cells are bright in these phase-contrast frames.

    Coming from the quiet background one meets the halo first, and the cell is of the other sign. Contrast is
    capped and each pixel has one vote, so a few dazzling mitotic cells cannot win.
    """
    lead = 0.0
    for flat in flats:
        smooth = ndimage.uniform_filter(flat, 3)
        smooth = np.tanh(smooth / (2 * min(typical(smooth), typical(-smooth)) or 1))
        slope = ndimage.maximum_filter(np.hypot(ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1)), 5)
        floor = float(np.quantile(thinned(slope), 0.25))
        busy = ndimage.binary_fill_holes(slope > max(0.4 * typical(slope - floor) + floor, 1e-6))
        rim, inside = busy & ~ndimage.minimum_filter(busy, 5), ndimage.minimum_filter(busy, 11)
        if rim.any() and inside.any():
            lead += np.sign(smooth[inside]).mean() - np.sign(smooth[rim]).mean()
    return bool(lead > 0.3 * len(flats))  # In doubt, dark: positive phase contrast is far commoner.


def shear_angle(flats: Sequence[np.ndarray]) -> float:
    """The DIC angle of least misfit. The spectrum, which is empty across the shear, gives a start."""
    flats, moment = [ndimage.gaussian_filter(busiest(flat, 256), 1) for flat in flats], 0j
    for flat in flats:
        waves = fft.fftfreq(flat.shape[1]) + 1j * fft.fftfreq(flat.shape[0])[:, None]
        band = (np.abs(waves) > 0.01) & (np.abs(waves) < 0.15)
        moment += (np.abs(fft.fft2(flat))[band] * np.exp(2j * np.angle(waves[band]))).sum()

    @cache
    def misfit(angle: float) -> float:
        models = (
            RestorationModel([Data(flat, DIC(angle, 1.5)), 0.05 * Smoothness(), 0.02 * Sparsity()])
            for flat in flats
        )
        return sum(model.solve(gap=2e-3).objective for model in models)

    axis, step = float(np.degrees(np.angle(moment))) / 2, 8.0
    angle = min(axis, axis + 180, key=misfit)
    while (better := min(angle, angle - step, angle + step, key=misfit)) != angle:
        angle = better
    before, at, after = (misfit(angle + k * step) for k in (-1, 0, 1))
    return round(angle + step * (before - after) / (2 * (before - 2 * at + after) or 1), 1) % 360

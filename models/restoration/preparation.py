"""From a raw frame to the data of a restoration."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from optitrack.models.images import background, checked, noise, spread, thinned, unit_range

#: The contrast that `flatten` gives to clear detail. The default weights of the terms assume it.
CONTRAST = 0.2
#: Faint shading that is wider than this many pixels belongs to the background.
HAZE = 65


def flatten(image: ArrayLike, what: str = "the image") -> np.ndarray:
    """A frame less its background, scaled so that its detail has a standard contrast.

    The scale comes from the pixels that stand clear of the noise, so it depends little on bit depth, hot
    pixels or the number of cells. A frame with no such pixels is blank, and gives zeros.
    """
    flat = unit_range(checked(image, what))
    flat -= background(flat)
    flat -= _haze(flat)
    fine = ndimage.uniform_filter(flat, 3)
    detail = np.abs(fine - ndimage.uniform_filter(fine, 21))
    floor = max(2 * noise(flat), 1e-4)  # Six standard deviations of a 3 × 3 mean.
    clear = detail[detail > floor]
    if len(clear) < 10:
        return np.zeros_like(flat)
    return flat * np.float32(CONTRAST / typical(clear))


def typical(values: np.ndarray) -> float:
    """The value below which half of the sum lies. Small values hardly move it, however many they are."""
    ordered = np.sort(thinned(values[values > 0]))
    total = np.cumsum(ordered, dtype=float)
    return float(ordered[np.searchsorted(total, total[-1] / 2)]) if len(total) else 0.0


def _haze(flat: np.ndarray) -> np.ndarray:
    """Uneven light that a quadratic misses. Restoration would integrate it into large false cells."""
    limit = 2 * spread(thinned(flat))
    return ndimage.uniform_filter(ndimage.uniform_filter(flat.clip(-limit, limit), HAZE), HAZE)


def without_reversals(flat: np.ndarray, bright: bool) -> np.ndarray:
    """A flattened phase-contrast frame, with zeros where its contrast is strongly the wrong way round.

    A thick, rounded cell reverses its contrast. The linear model could explain it only as a hole in a large
    false cell. The frame is scaled again, so that the cells of the right sign have the standard contrast.
    """
    signed = ndimage.uniform_filter(flat, 3) * (1 if bright else -1)
    sample = thinned(signed)
    contrast = typical(sample[sample > 0.3 * np.quantile(sample, 0.998)])
    if not contrast:
        return np.zeros_like(flat)
    reversed_ = ndimage.maximum_filter(signed < -contrast, 3)
    outside = ndimage.label(~reversed_)[0]
    small = np.bincount(outside.ravel()) < HAZE**2 / 16  # The dim centre of a bright ring.
    return np.where(reversed_ | small[outside], 0, flat * np.float32(CONTRAST / contrast))

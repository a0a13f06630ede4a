"""How a microscope turns a specimen into an image: linear imaging models as convolution kernels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.special import j1

from optitrack.models.parts import Part, register


@dataclass(frozen=True)
class Optics(Part, ABC):
    """An imaging model that is the same all over the field."""

    @abstractmethod
    def kernel(self) -> np.ndarray:
        """The point-spread function, with its origin in the middle."""


def _offsets(reach: int) -> np.ndarray:
    return np.mgrid[-reach : reach + 1, -reach : reach + 1]


@register
@dataclass(frozen=True)
class PhaseContrast(Optics):
    """±(δ − a / Σa), where a is the phase ring's squared Airy pattern (Yin, Kanade and Chen 2012).

    Parameters
    ----------
    radius, width
        The ring's outer radius and width, in cycles per pixel.
    reach
        The radius of the kernel, in pixels.
    bright
        Whether cells are brighter than the background.
    """

    radius: float = 0.1
    width: float = 0.02
    reach: int = 5
    bright: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.width <= self.radius < np.inf and 1 <= self.reach <= 256):
            raise ValueError(f"{self} needs 0 < width ≤ radius, and a reach of 1 to 256 pixels")

    def kernel(self) -> np.ndarray:
        r = np.hypot(*_offsets(self.reach)).clip(1e-9)
        outer, inner = (
            edge * j1(2 * np.pi * edge * r) / r for edge in (self.radius, self.radius - self.width)
        )
        halo = (outer - inner) ** 2 * (r <= self.reach)
        return ((r < 1) - halo / halo.sum()) * (1 if self.bright else -1)

    def scaled(self, factor: float) -> "PhaseContrast":
        """The same optics at ``factor`` times the magnification."""
        reach = max(round(self.reach * factor), 1)
        return PhaseContrast(self.radius / factor, self.width / factor, reach, self.bright)


@register
@dataclass(frozen=True)
class DIC(Optics):
    """−(x cos θ + y sin θ) exp(−(x² + y²) / 2σ²), with a positive lobe that sums to 1 (Li and Kanade 2009).

    ``angle`` is the shear direction θ in degrees, from the x axis towards the y axis. A cell is bright on the
    side where one enters it going that way.
    """

    angle: float = 45.0
    sigma: float = 1.0

    def __post_init__(self) -> None:
        if not (np.isfinite(self.angle) and 0.1 <= self.sigma <= 64):
            raise ValueError(f"{self} needs a finite angle, and a sigma of 0.1 to 64 pixels")

    def kernel(self) -> np.ndarray:
        (y, x), theta = _offsets(int(np.ceil(3 * self.sigma))), np.radians(self.angle)
        slope = -(x * np.cos(theta) + y * np.sin(theta)) * np.exp(-(x * x + y * y) / (2 * self.sigma**2))
        return slope / slope.clip(0).sum()

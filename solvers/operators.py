"""Linear maps from a 2D grid to itself, which are applied without forming a matrix."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, sparse

from optitrack.solvers.result import UnsupportedError

Shape = tuple[int, ...]


class Operator(ABC):
    """A linear map A. `apply` and `adjoint` are enough for the "native" and "scipy" backends."""

    @abstractmethod
    def apply(self, x: np.ndarray) -> np.ndarray:
        """A x, in the shape of ``x``."""

    @abstractmethod
    def adjoint(self, y: np.ndarray) -> np.ndarray:
        """Aᵀ y, in the shape of ``y``."""

    def matrix(self, shape: Shape) -> sparse.csr_array:
        """A as a matrix over the flattened grid."""
        raise UnsupportedError(
            f"{self} has no matrix() method, which this backend needs; use native or scipy"
        )

    def absolute(self, shape: Shape) -> "Operator":
        """The operator whose entries are the sizes of this one's."""
        return Matrix(abs(self.matrix(shape)))

    def adjoint_error(self, shape: Shape) -> float:
        """The relative difference of ⟨A x, y⟩ and ⟨x, Aᵀ y⟩ for random x and y, which should be near 0."""
        x, y = np.random.default_rng(0).normal(size=(2, *shape))
        forward = self.apply(x)
        y += forward / (forward.std() or 1)  # Keeps the products well away from zero.
        first, second = np.vdot(forward, y), np.vdot(x, self.adjoint(y))
        return float(abs(first - second) / (max(abs(first), abs(second)) or 1))

    def __repr__(self) -> str:
        return type(self).__name__


class Matrix(Operator):
    """A square sparse matrix over the flattened grid."""

    def __init__(self, entries: ArrayLike) -> None:
        self.entries = sparse.csr_array(entries)

    def apply(self, x: np.ndarray) -> np.ndarray:
        return (self.entries @ x.ravel()).reshape(x.shape)

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        return (self.entries.T @ y.ravel()).reshape(y.shape)

    def matrix(self, shape: Shape) -> sparse.csr_array:
        return self.entries


class Convolution(Operator):
    """Convolution with a kernel whose origin is at ``shape // 2``. The grid wraps round at its edges."""

    def __init__(self, kernel: ArrayLike) -> None:
        self.kernel = np.array(kernel, float)
        if self.kernel.ndim != 2 or not np.isfinite(self.kernel).all():
            raise ValueError("a kernel must be a 2D array of finite numbers")
        self._spectra: dict[Shape, np.ndarray] = {}

    @cached_property
    def _taps(self) -> list[tuple[np.ndarray, float]]:
        origin = np.array(self.kernel.shape) // 2
        return [(at - origin, float(self.kernel[tuple(at)])) for at in np.argwhere(self.kernel)]

    def waves(self, shape: Shape, dtype: type = np.complex128) -> np.ndarray:
        """The kernel's `rfft2` on a grid of this shape."""
        down, across = (
            np.exp(-2j * np.pi * np.outer(frequencies, np.arange(size) - size // 2)).astype(dtype)
            for frequencies, size in zip(
                (fft.fftfreq(shape[0]), fft.rfftfreq(shape[1])), self.kernel.shape, strict=True
            )
        )
        return down @ self.kernel.astype(dtype) @ across.T

    def _convolve(self, x: np.ndarray, sign: int) -> np.ndarray:
        if len(self._taps) <= 4:
            shifted = (value * np.roll(x, sign * shift, (0, 1)) for shift, value in self._taps)
            return sum(shifted, np.zeros_like(x))
        if x.shape not in self._spectra:
            self._spectra[x.shape] = self.waves(x.shape)
        spectrum = self._spectra[x.shape]
        return fft.irfft2(fft.rfft2(x) * (spectrum if sign > 0 else spectrum.conj()), x.shape)

    def apply(self, x: np.ndarray) -> np.ndarray:
        return self._convolve(x, 1)

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        return self._convolve(y, -1)

    def matrix(self, shape: Shape) -> sparse.csr_array:
        index = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
        columns = np.ravel([np.roll(index, shift, (0, 1)) for shift, _ in self._taps]).astype(np.int32)
        values = np.repeat([value for _, value in self._taps], index.size)
        rows = np.tile(index.ravel(), len(self._taps))
        return sparse.csr_array((values, (rows, columns)), shape=(index.size, index.size))

    def absolute(self, shape: Shape) -> Operator:
        return Convolution(np.abs(self.kernel))

"""Over-relaxed ADMM for a nonnegative QP whose operators are all convolutions.

Each square with a weight or a target that varies over the grid gets a copy z = A x of its own, and so does
the bound x ≥ 0. What remains for x is diagonal in Fourier space, so a step costs the same for any kernel. The
iteration is in Douglas and Rachford's form, which keeps one float32 grid s per copy: z = prox(s).
"""

from collections.abc import Iterator
from itertools import count
from typing import cast

import numpy as np
from numba import njit
from scipy import fft

from optitrack.solvers.forms.quadratic import NonnegativeQP
from optitrack.solvers.operators import Convolution

RELAXATION = np.float32(1.8)
#: Steps between looks at the objective.
STRIDE = 4
#: The penalty on a square's copy over its mean weight, and the first on the bound's over the mean curvature.
COPY, BOUND = 0.5, 0.025


def iterate(form: NonnegativeQP, start: np.ndarray | None) -> Iterator[tuple[np.ndarray, float]]:
    """Yield ever better feasible grids, each with its objective."""
    shape = form.shape

    def grid(values: np.ndarray | float) -> np.ndarray:
        return np.ascontiguousarray(np.broadcast_to(values, shape), np.float32)

    # Spectra of the quadratic forms: of the uniform squares, and of the others at their mean weights.
    uniform = np.zeros((shape[0], shape[1] // 2 + 1), np.float32)
    varying, copies = uniform.copy(), []
    for square in form.squares:
        waves = cast(Convolution, square.operator).waves(shape, np.complex64)
        mean = float(np.mean(square.weight))
        power = mean * (waves.real**2 + waves.imag**2)
        if np.ndim(square.weight) == 0 and not np.any(square.target):
            uniform += power
        elif mean:
            varying += power
            copies.append((waves, grid(square.weight), grid(square.target), np.float32(COPY * mean)))
    rho = first_rho = np.float32(BOUND * (varying + uniform).mean() or 1)
    curvature, linear = uniform + COPY * varying, grid(form.linear)
    returns = [waves.conj() * penalty for waves, _, _, penalty in copies]
    shift = linear / (2 * rho)
    # Parseval's sum over half a spectrum counts the columns that have a mirror image twice.
    uniform[:, 1 : (shape[1] + 1) // 2] *= 2
    uniform /= form.size

    x = np.zeros(shape, np.float32) if start is None else grid(start.reshape(shape)).copy()
    bound, spectrum = x + shift * (x > 0), fft.rfft2(x)
    states = []
    for waves, weight, target, penalty in copies:
        seen = fft.irfft2(spectrum * waves, shape)
        states.append(seen if start is None else seen + weight * (seen - target) / penalty)
    scratch, relaxation = np.empty_like(spectrum), np.float32(0)

    def objective(feasible: np.ndarray) -> float:
        at = fft.rfft2(feasible)
        value = (linear * feasible).sum(dtype=float) + (uniform * (at.real**2 + at.imag**2)).sum(dtype=float)
        for waves, weight, target, _ in copies:
            residual = fft.irfft2(np.multiply(at, waves, out=scratch), shape, overwrite_x=True) - target
            value += (weight * residual * residual).sum(dtype=float)
        return float(value)

    largest = 0.0
    for look in count():
        inverse = 1 / (curvature + rho)
        for _ in range(STRIDE):
            _reflect_bound(bound, x, shift, relaxation)
            total = fft.rfft2(x)
            total *= rho
            for (waves, weight, target, penalty), state, back in zip(copies, states, returns, strict=True):
                seen = fft.irfft2(np.multiply(spectrum, waves, out=scratch), shape, overwrite_x=True)
                _reflect_copy(state, seen, weight, target, penalty, relaxation)
                total += np.multiply(fft.rfft2(seen), back, out=scratch)
            total *= inverse
            spectrum, relaxation = total, RELAXATION
            x = fft.irfft2(spectrum, shape)
        feasible = np.maximum(bound + x - np.maximum(bound - shift, 0) - shift, 0)
        # While the copies disagree, the objective can stand still although the multipliers are on the move.
        largest = max(largest, float(np.linalg.norm(x)))
        if np.linalg.norm(x - feasible) <= 0.02 * largest or look > 100:
            yield feasible, objective(feasible)

        # The best penalty is in proportion to the size of the bound's multiplier over that of x.
        if look in (0, 1, 3, 7):
            z = np.maximum(bound - shift, 0)
            multiplier = rho * (bound - z)
            if size := np.linalg.norm(z):
                rho = np.float32(
                    np.clip(3 * np.linalg.norm(multiplier) / size, first_rho / 30, first_rho * 30)
                )
                bound, shift = z + multiplier / rho, linear / (2 * rho)


@njit(cache=True, nogil=True, fastmath=True)
def _reflect_bound(state: np.ndarray, x: np.ndarray, shift: np.ndarray, relaxation: np.float32) -> None:
    """Move the state towards ``x``, and overwrite ``x`` with its reflection 2 prox(s) − s."""
    zero = np.float32(0)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            s = state[i, j]
            s += relaxation * (x[i, j] - max(s - shift[i, j], zero))
            z = max(s - shift[i, j], zero)
            state[i, j], x[i, j] = s, z + z - s


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _reflect_copy(
    state: np.ndarray,
    seen: np.ndarray,
    weight: np.ndarray,
    target: np.ndarray,
    penalty: np.float32,
    relaxation: np.float32,
) -> None:
    """As `_reflect_bound`, for the prox of weight · (z − target)²."""
    for i in range(seen.shape[0]):
        for j in range(seen.shape[1]):
            s, pull = state[i, j], weight[i, j] / (weight[i, j] + penalty)
            s += relaxation * (seen[i, j] - s - pull * (target[i, j] - s))
            state[i, j], seen[i, j] = s, s + (pull + pull) * (target[i, j] - s)

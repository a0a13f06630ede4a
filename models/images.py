"""What the image models share: checked input, and the background and noise of a frame."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from optitrack.models.parts import Term


def checked(image: ArrayLike, what: str = "the image", ndim: Sequence[int] = (2,)) -> np.ndarray:
    """An array of finite real numbers with one of these numbers of axes, or an error that names ``what``."""
    array = np.asarray(image)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must hold real numbers, not {array.dtype}")
    if array.ndim not in ndim or not array.size:
        raise ValueError(f"{what} must be {' or '.join(f'{n}D' for n in ndim)}, but has shape {array.shape}")
    if array.dtype.kind == "f" and (bad := ~np.isfinite(array)).any():
        first = tuple(np.argwhere(bad)[0].tolist())
        raise ValueError(f"{what} has {bad.sum():,} NaN or infinite pixels, the first at {first}")
    return array


def same_shape(shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Raise unless the named shapes are all equal."""
    if len(set(shapes.values())) > 1:
        raise ValueError("the shapes differ: " + ", ".join(f"{name} {s}" for name, s in shapes.items()))


def unit_range(image: np.ndarray) -> np.ndarray:
    """The image stretched to [0, 1] in float32, so that its bit depth does not matter. A constant gives 0."""
    low, high = float(image.min()), float(image.max())
    return (np.subtract(image, low, dtype=float) / (high - low or 1)).astype(np.float32)


def spread(values: np.ndarray) -> float:
    """The standard deviation, robustly: from the median absolute deviation."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def thinned(image: np.ndarray, most: int = 40_000) -> np.ndarray:
    """A regular sample of about ``most`` pixels."""
    return image[(slice(None, None, int((image.size / most) ** (1 / image.ndim)) or 1),) * image.ndim]


def noise(image: np.ndarray) -> float:
    """The standard deviation of a 2D frame's pixel noise, from its second differences (Immerkær 1996)."""
    if min(image.shape) < 3:
        return 0.0
    step = max(3, image.size // 100_000)
    rows = image[:-2:step] - 2 * image[1:-1:step] + image[2::step]
    sizes = np.abs(np.diff(rows, 2))
    # The mean of the smaller nine tenths leaves out edges and, unlike a median, is not zeroed by rounding.
    return float(np.sort(sizes, axis=None)[: 9 * sizes.size // 10 + 1].mean()) / (6 * 0.657)


def background(image: np.ndarray) -> np.ndarray:
    """The least-squares quadratic surface under a 2D frame, refitted without its 3σ outliers."""
    y, x = np.meshgrid(
        *(np.linspace(-1, 1, n, dtype=np.float32) for n in image.shape), indexing="ij", copy=False
    )
    v, u, values = (thinned(each, 10_000).ravel().astype(float) for each in (y, x, image))
    basis, kept = np.column_stack([u**0, v, v * v, u, u * u, u * v]), np.ones(len(u), bool)
    for _ in range(4):
        c = np.linalg.lstsq(basis[kept], values[kept], rcond=None)[0]
        residual = values - basis @ c
        kept = np.abs(residual - np.median(residual)) <= 3 * spread(residual) + 1e-9
    c, y, x = c.astype(np.float32), y[:, :1], x[:1]
    return c[0] + y * (c[1] + c[2] * y) + x * (c[3] + c[4] * x) + (c[5] * y) * x


def on_grid(values: ArrayLike, shape: tuple[int, ...], term: Term) -> np.ndarray:
    """What a term returned, as finite numbers in this shape, or an error that names the term."""
    array = np.asarray(values)
    if values is None or array.shape not in ((), shape):
        got = "nothing" if values is None else f"shape {array.shape}"
        raise ValueError(f"the term {term.name} gave {got} where shape {shape} is needed")
    if not np.isfinite(array).all():
        raise ValueError(f"the term {term.name} gave NaN or infinite values")
    return np.broadcast_to(array, shape)

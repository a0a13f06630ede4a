"""Simulated phase-contrast, DIC and multi-exposure images of cultured cells, with their truth.

The optics are not those of the solvers: light is a complex field, so images are not linear in the specimen.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

#: The exposure times of Li (2016), in milliseconds.
EXPOSURES = (50, 100, 200, 250, 300, 350, 400, 500)


@dataclass(frozen=True, eq=False)
class PhaseDicPair:
    """Two aligned 16-bit images, the true labels, and ``classes[label − 1]`` for each cell."""

    phase: np.ndarray
    dic: np.ndarray
    labels: np.ndarray
    classes: np.ndarray


@dataclass(frozen=True, eq=False)
class ExposureStack:
    """8-bit (exposure, y, x) images, the true labels of cells and halos, and ``stages[label − 1]``."""

    images: np.ndarray
    labels: np.ndarray
    halos: np.ndarray
    stages: np.ndarray


def _culture(
    shape: tuple[int, int], radii: np.ndarray, roundness: np.ndarray, gap: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Lobed cells at least ``gap`` apart: labels, a dome of height 1 on each, and which ones found room."""
    labels, dome, placed = np.zeros(shape, np.int32), np.zeros(shape), []
    for cell, (radius, round_) in enumerate(zip(radii, roundness, strict=True)):
        reach, stretch = int(2 * radius + gap), 1 + (1 - round_) * rng.uniform(0.1, 0.5)
        for _ in range(30):
            centre, turn = rng.uniform(0, shape), rng.uniform(0, 2 * np.pi, 4)
            box = tuple(
                slice(max(int(c) - reach, 0), min(int(c) + reach, n))
                for c, n in zip(centre, shape, strict=True)
            )
            y, x = np.mgrid[box] - centre[:, None, None]
            z = (x + 1j * y) * np.exp(1j * turn[0])
            z = z.real / stretch + 1j * z.imag * stretch
            lobes = sum(np.cos(k * np.angle(z) + turn[k - 2]) * 0.3 / k for k in (3, 4, 5))
            depth = np.abs(z) / (radius * (1 + (1 - round_) * lobes))
            if not labels[box][depth < 1 + gap / radius].any():
                placed.append(cell)
                labels[box][depth < 1] = len(placed)
                dome[box] += np.sqrt((1 - depth**2).clip(0))
                break
    return labels, dome, np.array(placed, int)


def _texture(shape: tuple[int, int], grain: float, rng: np.random.Generator) -> np.ndarray:
    field = ndimage.gaussian_filter(rng.normal(size=shape), grain)
    return field / field.std()


def _lamp(shape: tuple[int, int], unevenness: float, rng: np.random.Generator) -> np.ndarray:
    """An off-centre Gaussian beam, which no quadratic fits exactly."""
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    cy, cx = rng.uniform(-0.5, 0.5, 2)
    return 1 - unevenness + unevenness * np.exp(-((y - cy) ** 2 + (x - cx) ** 2) / 2)


def phase_dic_pair(
    shape: tuple[int, int] = (256, 256),
    *,
    cells: int | None = None,
    angle: float = 45.0,
    noise: float = 0.02,
    unevenness: float = 0.3,
    seed: int = 0,
) -> PhaseDicPair:
    """The same cells in positive phase contrast and in DIC.

    A fifth of the cells are "mitotic": round, and so thick that their phase contrast reverses. Three tenths
    are "flat", and are given a tenth of their DIC contrast. The rest, "pre-mitotic", show in both.

    Parameters
    ----------
    cells
        How many to try to place. By default, one for each 2,500 pixels.
    angle
        The DIC shear direction in degrees.
    noise, unevenness
        The noise and the fall of the lamp, as fractions of the background.
    """
    rng = np.random.default_rng(seed)
    count = shape[0] * shape[1] // 2500 if cells is None else cells
    kind = rng.choice(3, count, p=[0.2, 0.3, 0.5])
    radii = np.array([8.0, 12, 9])[kind] * rng.uniform(0.85, 1.15, count)
    labels, dome, placed = _culture(shape, radii, np.array([1, 0, 0.4])[kind], 4, rng)
    kind = kind[placed]

    def painted(values: np.ndarray) -> np.ndarray:
        return np.append(0, values)[labels]

    thickness = np.array([4.0, 0.35, 0.5])[kind] * rng.uniform(0.85, 1.15, len(kind))
    delay = painted(thickness) * np.sqrt(dome) * (1 + 0.08 * _texture(shape, 1.2, rng))

    # Zernike: the ring dims the undiffracted light, and advances it by a quarter wave.
    wave = np.exp(-1j * delay)
    surround = 0.5 * ndimage.gaussian_filter(wave, 3.0) + 0.5 * ndimage.gaussian_filter(wave, 9.0)
    phase = np.abs(wave - surround + 0.6j * surround) ** 2 / 0.36
    # Nomarski: two copies of the wave, sheared apart and biased by a quarter wave, interfere.
    shear = 0.6 * np.array([np.sin(np.radians(angle)), np.cos(np.radians(angle))])
    seen = ndimage.gaussian_filter(delay * painted(np.array([0.2, 0.1, 1])[kind]), 0.7)
    ahead, behind = (ndimage.shift(seen, step, mode="nearest") for step in (-shear, shear))
    dic = 1 + np.sin(ahead - behind)

    def camera(light: np.ndarray) -> np.ndarray:
        light = ndimage.gaussian_filter(light, 0.7) * _lamp(shape, unevenness, rng)
        return (
            (16000 * (light + noise * np.sqrt(light) * rng.normal(size=shape)))
            .clip(0, 65535)
            .astype(np.uint16)
        )

    return PhaseDicPair(
        camera(phase), camera(dic), labels, np.array(["mitotic", "flat", "pre-mitotic"])[kind]
    )


def exposure_stack(
    shape: tuple[int, int] = (256, 256),
    *,
    cells: int | None = None,
    exposures: Sequence[float] = EXPOSURES,
    noise: float = 3.0,
    unevenness: float = 0.3,
    seed: int = 0,
) -> ExposureStack:
    """Dark cells with bright halos, as in phase contrast, through a camera that saturates at long exposures.

    "normal" cells are spread out, some of them flat and faint, with thin halos. "mitotic" cells are small and
    round, with wide halos. "transitional" cells lie between. ``noise`` is the read noise in grey levels, on
    top of shot noise. The other parameters are those of `phase_dic_pair`.
    """
    rng = np.random.default_rng(seed)
    count = shape[0] * shape[1] // 2500 if cells is None else cells
    kind = rng.choice(3, count, p=[0.7, 0.1, 0.2])
    radii = np.array([11.0, 7, 4.5])[kind] * rng.uniform(0.85, 1.2, count)
    labels, dome, placed = _culture(shape, radii, np.array([0, 0.6, 1])[kind], 6, rng)
    kind = kind[placed]
    depth = np.append(0, np.where(kind == 0, rng.uniform(0.15, 0.7, len(kind)), 0.6))
    width, glow = (
        np.append(1, np.array([3.0, 6, 10])[kind]),
        depth * np.append(0, np.array([1.0, 2, 4])[kind]),
    )
    distance, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    owner = labels[tuple(nearest)]
    light = 1 - depth[labels] * dome**0.4 * (1 + 0.2 * _texture(shape, 1.5, rng))
    light += (
        (labels == 0)
        * glow[owner]
        * np.exp(-((distance / width[owner]) ** 4))
        * (1 + 0.25 * _texture(shape, 5, rng))
    )
    light = ndimage.gaussian_filter(light.clip(0.02), 0.9) * (1 + 0.015 * _texture(shape, 3, rng))
    light *= _lamp(shape, unevenness, rng)
    images = []
    for time in exposures:
        grey = 255 * (light * time / 420) ** 0.85
        images.append((grey + np.sqrt(noise**2 + 0.2 * grey) * rng.normal(size=shape)).clip(0, 255).round())
    halos = owner * ((labels == 0) & (distance <= width[owner]))
    stages = np.array(["normal", "transitional", "mitotic"])[kind]
    return ExposureStack(np.array(images, np.uint8), labels, halos, stages)

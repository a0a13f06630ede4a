"""Turning a few dots or masks into labelled pixels to learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from optitrack.models.detections import Detections, Frames, listed

MOST_FRAMES = 8
EIGHT = np.ones((3, 3), bool)


@dataclass(frozen=True, eq=False)
class Example:
    """One frame, negated if the animals are bright, with the animals' pixels and their (n, 2) centres."""

    image: np.ndarray
    mask: np.ndarray
    centres: np.ndarray


@dataclass(frozen=True, eq=False)
class Examples:
    """Marked frames. ``sign`` is 1 for dark animals and −1 for bright; lengths are medians, in pixels."""

    frames: list[Example]
    sign: int
    width: float
    length: float

    @cached_property
    def area_limits(self) -> np.ndarray:
        """The (least, most) pixels of a detection that are worth trying."""
        body = sum(each.mask.sum() for each in self.frames) / sum(len(each.centres) for each in self.frames)
        least = np.maximum(np.rint(body * np.array([0, 0.15, 0.3, 0.45, 0.6])), 3)
        return np.column_stack([least, np.full(len(least), 12 * body + 3)]).astype(int)

    def f1(self, found: Sequence[np.ndarray], spared: Sequence[np.ndarray] | None = None) -> np.ndarray:
        """How well each frame's (y, x, area) blobs match the marked animals, under each of `area_limits`.

        One blob near each of a frame's ``spared`` points is no error.
        """
        least, most = self.area_limits[:, :1], self.area_limits[0, 1]
        hits, extras = [], []
        for k, (blobs, frame) in enumerate(zip(found, self.frames, strict=True)):
            blobs = blobs[(blobs[:, 2] >= least[0]) & (blobs[:, 2] <= most)]
            blobs = blobs[np.argsort(-blobs[:, 2])]
            points = frame.centres if spared is None else np.vstack([frame.centres, spared[k]])
            nearest = cKDTree(points).query(blobs[:, :2], distance_upper_bound=max(0.75 * self.length, 3))[1]
            point, largest = np.unique(nearest, return_index=True)
            hits.append(blobs[largest[point < len(frame.centres)], 2])
            extras.append(np.delete(blobs[:, 2], largest[point < len(points)]))
        right, wrong = ((np.concatenate(areas) >= least).sum(axis=1) for areas in (hits, extras))
        return 2 * right / (right + wrong + sum(len(each.centres) for each in self.frames))


def grey(frame: np.ndarray) -> np.ndarray:
    """A frame as a 2D array, or an error."""
    frame = np.asarray(frame)
    if frame.ndim != 2:
        raise ValueError(f"animals are detected in grey 2D frames, and these have the shape {frame.shape}")
    return frame


def from_dots(movie: Frames, dots: Detections, size: float | None, sign: int | None) -> Examples:
    """Grow each dot into the pixels that have over half of its animal's contrast."""
    if not len(dots):
        raise ValueError("there are no dots: mark some animals, with a row of t, y, x for each")
    points, limits = np.column_stack([dots.t, dots["y"], dots["x"]]), (len(movie), *grey(movie[0]).shape)
    outside = ((points < -0.5) | (points > np.subtract(limits, 0.5))).any(axis=1)
    if outside.any():
        shown = listed([f"(t={t:g}, y={y:g}, x={x:g})" for t, y, x in points[outside]], 3)
        raise ValueError(
            f"dots lie outside the movie: {shown}. It has t from 0 to {limits[0] - 1}, "
            f"y (the row) from 0 to {limits[1] - 1} and x (the column) from 0 to {limits[2] - 1}"
        )
    marked = [(image, points[dots.frames[t], 1:]) for t, image in _read(movie, dots.frames).items()]
    scale, sign = _blob_scale(marked, size, sign)
    return _measured([_grown(sign * image, clicks, scale) for image, clicks in marked], sign)


def from_masks(movie: Frames, masks: Mapping[int, np.ndarray], sign: int | None) -> Examples:
    """Take the non-zero pixels of each frame's mask as they are."""
    frames, contrast = [], 0.0
    if misfits := [t for t in masks if not 0 <= t < len(movie) or np.shape(masks[t]) != np.shape(movie[0])]:
        raise ValueError(f"the mask for frame {listed(misfits)} fits no frame of the movie")
    for t, image in _read(movie, masks).items():
        mask = np.asarray(masks[t]) != 0
        if mask.any():
            labels, count = ndimage.label(mask, EIGHT)
            centres = np.array(ndimage.center_of_mass(mask, labels, range(1, count + 1)))
            contrast += image[ndimage.binary_dilation(mask, EIGHT, 3) & ~mask].mean() - image[mask].mean()
            frames.append(Example(image, mask, centres))
    if not frames:
        raise ValueError("the masks mark no animal")
    sign = sign or (1 if contrast > 0 else -1)
    return _measured([Example(sign * each.image, each.mask, each.centres) for each in frames], sign)


def _read(movie: Frames, marked: Mapping[int, object]) -> dict[int, np.ndarray]:
    """A few of the marked frames, spread evenly; more would add time and little else.

    In a damaged movie those before the damage will do, so that it can still be searched that far.
    """
    images: dict[int, np.ndarray] = {}
    for t in sorted(marked)[:: -(-len(marked) // MOST_FRAMES) or 1]:
        try:
            images[t] = grey(movie[t]).astype(np.float32)
        except (ValueError, OSError):
            if not images:
                raise
            break
    return images


def _blob_scale(
    marked: list[tuple[np.ndarray, np.ndarray]], size: float | None, sign: int | None
) -> tuple[float, int]:
    """The first peak over scales of the Laplacian of Gaussian at the dots, and its sign."""
    grid = np.mgrid[-4:4:17j, -4:4:17j].reshape(2, -1)
    squared = (grid**2).sum(axis=0)
    kernel = (squared - 2) * np.exp(-squared / 2)
    scales = (
        [size / 2] if size else 1.25 ** np.arange(np.log(max(min(marked[0][0].shape) / 8, 2)) / np.log(1.25))
    )
    responses = np.zeros(len(scales))
    for k, scale in enumerate(scales):
        patches = [
            ndimage.map_coordinates(
                image, clicks.T[..., None] + scale * grid[:, None], order=1, mode="nearest"
            )
            for image, clicks in marked
        ]
        responses[k] = np.median(np.concatenate(patches) @ (kernel - kernel.mean()))
    strength = sign * responses if sign else np.abs(responses)
    peaks = (strength >= np.append(strength[1:], -np.inf)) & (strength > 0.5 * strength.max())
    if not peaks.any():
        kind = {1: "darker", -1: "brighter", None: "darker or brighter"}[sign]
        raise ValueError(
            f"the dots are on nothing {kind} than its surroundings; is y the row and x the column?"
        )
    best = int(np.argmax(peaks))
    return float(scales[best]), int(np.sign(responses[best]))


def _grown(image: np.ndarray, clicks: np.ndarray, scale: float) -> Example:
    mask, centres, reach = np.zeros(image.shape, bool), [], int(4 * scale) + 2
    for click in clicks:
        corner = np.maximum(np.rint(click).astype(int) - reach, 0)
        box = tuple(slice(low, round(at) + reach + 1) for low, at in zip(corner, click, strict=True))
        patch = ndimage.gaussian_filter(image[box], scale / 5)
        away = np.hypot(*(np.indices(patch.shape) - (click - corner)[:, None, None]))
        seed = np.unravel_index(np.where(away <= scale + 0.5, patch, np.inf).argmin(), patch.shape)
        labels = ndimage.label((patch <= (patch[seed] + np.median(patch)) / 2) & (away <= reach), EIGHT)[0]
        body = (labels == labels[seed]) & (labels > 0)
        # A dot on nothing, or on an animal against something as dark, shows no outline to learn from.
        if body.any() and body.mean() < 0.3:
            mask[box] |= body
        centres.append(corner + seed)
    return Example(image, mask, np.array(centres, float))


def _measured(frames: list[Example], sign: int) -> Examples:
    axes = []
    for frame in frames:
        labels = ndimage.label(frame.mask, EIGHT)[0]
        for pixels in ndimage.value_indices(labels, ignore_value=0).values():
            axes.append(4 * np.sqrt(np.linalg.eigvalsh(np.cov(pixels, bias=True)) + 1 / 12))
    if not axes:
        raise ValueError("no dot is on a spot that stands out; is y the row and x the column?")
    return Examples(frames, sign, *map(float, np.median(axes, axis=0)))

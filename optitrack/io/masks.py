"""From label images to detections, and from a lineage back to label images."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numba import njit

from optitrack.io.parsed import planar
from optitrack.models.detections import Detections
from optitrack.models.shapes import START, STOP, Shapes, Y, Z
from optitrack.solvers.progress import progress


def measure(masks: Any, images: Any = None, spacing: Sequence[float] | None = None) -> Detections:
    """A detection for each label of each frame, holding one frame at a time."""
    extent = tuple(masks.shape)
    if getattr(masks, "is_colour", False):
        raise ValueError("the masks are in colour; give label images, or pick a channel with --channel")
    if images is not None and tuple(images.shape) != extent:
        raise ValueError(f"the images have the shape {tuple(images.shape)}, and the masks {extent}")
    axes = "zyx"[1 - len(extent) :]
    if spacing is None:
        spacing = getattr(masks, "spacing", None) or getattr(images, "spacing", None)
    spacing = planar(spacing) if len(axes) == 2 else spacing
    if spacing is not None and len(spacing) != len(axes):
        raise ValueError(
            f"--spacing has {len(spacing)} numbers, but the masks {extent} were read as "
            f"t, {', '.join(axes)}; if that is wrong, name their axes with --axes"
        )
    found = [_shapes(frame, t) for t, frame in enumerate(progress(masks, "Reading masks"))]
    if _is_binary(found):
        warnings.warn("the masks are binary, so each connected region is taken as one object", stacklevel=3)
        found = [_regions(shapes, extent[1:]) for _, shapes in found]
    shapes = Shapes.concatenate([part for _, part in found])
    centres, elongation = moments(shapes, np.ones(len(axes)) if spacing is None else np.array(spacing, float))
    table = {
        "t": np.repeat(np.arange(len(found)), [len(labels) for labels, _ in found]),
        **dict(zip(axes, centres.T, strict=True)),
        "label": np.concatenate([np.empty(0, np.int64), *(labels for labels, _ in found)]),
        "area": shapes.sizes,
        "elongation": elongation,
    }
    if images is not None:
        levels = [
            _levels(np.asarray(frame, _native(frame)).reshape(-1, *extent[-2:]), part.runs, part.starts)
            for frame, (_, part) in zip(progress(images, "Reading images"), found, strict=True)
        ]
        table["intensity"], table["intensity_std"] = np.concatenate(levels).T
    return Detections(pd.DataFrame(table), spacing, shapes=shapes, images=images, extent=extent)


def _native(frame: np.ndarray) -> np.dtype:
    """The frame's type, or the nearest that compiled code takes."""
    return np.dtype({"bool": "uint8", "float16": "float32"}.get(frame.dtype.name, frame.dtype.name))


def _shapes(frame: np.ndarray, t: int) -> tuple[np.ndarray, Shapes]:
    if frame.dtype.kind not in "biuf":
        raise ValueError(f"masks hold whole numbers, not {frame.dtype}")
    labels, shapes = Shapes.from_labels(frame.astype(_native(frame), copy=False))
    if (bad := ~((labels > 0) & (labels < 2**63) & (labels == np.round(labels)))).any():
        raise ValueError(
            f"frame {t} of the masks holds {labels[bad][0]}, but labels are whole numbers, and 0 is none"
        )
    if len(labels) and _is_background(frame, ground := labels[shapes.sizes.argmax()], shapes.sizes):
        warnings.warn(
            f"the value {ground:g} surrounds the rest of the masks, so it is their background", stacklevel=4
        )
        return _shapes((frame != ground) * np.where(frame == 0, ground, frame), t)
    if len(labels) > 8 and len(shapes.runs) > max(frame.size / 10, 1000):
        # An object fills a good part of its box, while a grey level is scattered over the whole picture.
        scattered = shapes.sizes < np.prod(np.diff(shapes.boxes, axis=1)[:, 0] + 1.0, axis=1) / 20
        if np.diff(shapes.starts)[scattered].sum() > len(shapes.runs) / 2:
            raise ValueError(
                f"frame {t} is an image, not masks; find the cells first with optitrack detect, "
                "and give the image as --images"
            )
    return labels.astype(np.int64), shapes


def _is_background(frame: np.ndarray, value: float, sizes: np.ndarray) -> bool:
    """Whether the commonest label is the background, as in ilastik's 1 and 2, or black objects on white."""
    if 2 * sizes.max() <= frame.size or (len(sizes) > 1 and sizes.sum() < frame.size) or frame.size < 256:
        return False
    from scipy import ndimage

    # In a packed tissue the objects too fill the frame, but no one region of them does.
    regions = ndimage.label(frame == value)[0]
    counts = np.bincount(regions.ravel())[1:]
    rim = np.concatenate([regions[..., [0, -1], :].ravel(), regions[..., [0, -1]].ravel()])
    return bool(2 * counts.max() > frame.size and np.mean(rim == counts.argmax() + 1) > 0.5)


def _is_binary(found: Sequence[tuple[np.ndarray, Shapes]]) -> bool:
    """Whether one value marks everything, in a movie where it cannot be a single object's label."""
    values = {int(label) for labels, _ in found for label in labels[:2]}
    return len(values) == 1 and any(
        len(_regions(shapes, shapes.boxes[0, 1] + 1)[0]) > 1 for _, shapes in found if len(shapes)
    )


def _regions(shapes: Shapes, size: Sequence[int]) -> tuple[np.ndarray, Shapes]:
    from scipy import ndimage

    frame = np.zeros(size, np.uint8)
    shapes.paint(frame, np.arange(len(shapes)), np.ones(len(shapes), np.uint8))
    return Shapes.from_labels(ndimage.label(frame, np.ones((3,) * frame.ndim))[0])


def moments(shapes: Shapes, spacing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each shape's centre, and the ratio of the longest to the shortest axis of its ellipse."""
    centres, spread = _sums(shapes.runs, shapes.starts)
    first = 3 - len(spacing)
    variances = np.linalg.eigvalsh(spread[:, first:, first:] * np.outer(spacing, spacing))
    return centres[:, first:], np.sqrt(variances[:, -1] / variances[:, 0])


@njit(cache=True, nogil=True)
def _sums(runs: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and covariances, taking pixels as unit cubes so that no shape is infinitely thin."""
    centres, spread, at = np.zeros((len(starts) - 1, 3)), np.zeros((len(starts) - 1, 3, 3)), np.empty(3)
    for k in range(len(centres)):
        size = 0
        for r in range(starts[k], starts[k + 1]):
            n = runs[r, STOP] - runs[r, START]
            at[0], at[1], at[2] = runs[r, Z], runs[r, Y], runs[r, START] + (n - 1) / 2
            size += n
            for a in range(3):
                centres[k, a] += n * at[a]
                spread[k, a, a] += n * (n * n if a == 2 else 1) / 12
                for b in range(3):
                    spread[k, a, b] += n * at[a] * at[b]
        for a in range(3):
            centres[k, a] /= size
        for a in range(3):
            for b in range(3):
                spread[k, a, b] = spread[k, a, b] / size - centres[k, a] * centres[k, b]
    return centres, spread


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _levels(image: np.ndarray, runs: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The mean and standard deviation of the image within each shape."""
    levels = np.empty((len(starts) - 1, 2))
    for k in range(len(levels)):
        first = runs[starts[k]]
        base, size, total, squares = np.float64(image[first[Z], first[Y], first[START]]), 0, 0.0, 0.0
        for r in range(starts[k], starts[k + 1]):
            line = image[runs[r, Z], runs[r, Y], runs[r, START] : runs[r, STOP]]
            for x in range(len(line)):
                value = line[x] - base
                size, total, squares = size + 1, total + value, squares + value * value
        levels[k, 0] = base + total / size
        levels[k, 1] = np.sqrt(max(squares / size - (total / size) ** 2, 0.0))
    return levels


def painted(cells: Detections, labels: np.ndarray) -> Iterator[np.ndarray]:
    """Each frame of the movie, with every shape filled with its label. Those labelled 0 are left out."""
    assert cells.shapes is not None and cells.extent is not None
    values = labels.astype(np.uint16 if labels.max(initial=0) < 2**16 else np.uint32)
    for t in progress(range(cells.extent[0]), "Writing masks"):
        frame, span = np.zeros(cells.extent[1:], values.dtype), cells.frames.get(t, slice(0, 0))
        rows = span.start + np.flatnonzero(values[span])
        cells.shapes.paint(frame, rows, values[rows])
        yield frame

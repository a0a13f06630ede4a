"""From a mask to numbered cells."""

import numpy as np
import pandas as pd
from scipy import ndimage

from optitrack.models.segmentation.tree import ComponentTree


def closed(image: np.ndarray, width: int) -> np.ndarray:
    """The image with its valleys filled, up to this width, and the corners that this leaves rounded."""
    if not width:
        return image
    # Blurring the root keeps a bright speck from spreading further than a faint rim does.
    root = ndimage.grey_closing(np.copysign(np.sqrt(np.abs(image)), image), width + 1)
    root = ndimage.gaussian_filter(root, width / 4, truncate=3)
    return root * np.abs(root)


def label_cells(mask: np.ndarray, min_area: int) -> np.ndarray:
    """The mask's connected parts of at least ``min_area`` pixels, from 1 up. Smaller holes are filled."""
    gaps = ndimage.label(~mask)[0]
    parts = ndimage.label(mask | (np.bincount(gaps.ravel()) < min(min_area, mask.size / 2))[gaps])[0]
    kept = np.bincount(parts.ravel()) >= min_area
    kept[0] = False
    return (np.cumsum(kept, dtype=np.int32) * kept)[parts]


def split_cells(labels: np.ndarray, image: np.ndarray, min_area: int, valley: float) -> np.ndarray:
    """The labels, parted wherever a nonnegative image falls between two peaks to ``valley`` of the lower."""
    from skimage.segmentation import watershed

    if not (valley and labels.any()):
        return labels
    levels = (np.sqrt(image / (image.max() or 1)) * 200 + 1).astype(np.uint8) * (labels > 0)
    tree = ComponentTree.of(levels)
    tall = (tree.level[tree.parent] < np.sqrt(valley) * tree.peak) & (tree.area >= min_area)
    tall[-1] = False
    tops = tall & (np.bincount(tree.parent, tall, len(tree)) == 0)
    markers = ndimage.label(tree.coverage(np.flatnonzero(tops)))[0]
    return watershed(~levels, markers, mask=labels > 0)


def with_discs(labels: np.ndarray, mask: np.ndarray, min_area: int) -> np.ndarray:
    """The labels, and a new one for each part of the mask that is round and is not a cell already."""
    parts = label_cells(mask, min_area)
    y, x = np.arange(mask.shape[0])[:, None], np.arange(mask.shape[1])
    table = measure(parts, square=y * y + x * x, known=labels > 0)
    # No shape has a smaller moment of inertia than a disc, whose own is area / 2π.
    moment = table["square"] - table["y"] ** 2 - table["x"] ** 2
    discs = np.append(False, (2 * np.pi * moment < 1.1 * table["area"]) & (table["known"] < 0.25))
    return np.where(labels, labels, ((np.cumsum(discs, dtype=np.int32) + labels.max()) * discs)[parts])


def measure(labels: np.ndarray, **images: np.ndarray) -> pd.DataFrame:
    """A row for each of the labels 1, 2, ...: its centroid, its area and the mean of each named image."""
    y, x = np.nonzero(labels)
    row = labels[y, x] - 1
    area = np.bincount(row)
    values = {"y": y, "x": x} | {name: image[y, x] for name, image in images.items()}
    table = pd.DataFrame({name: np.bincount(row, each) / area for name, each in values.items()})
    table.insert(0, "label", np.arange(len(area)) + 1)
    table.insert(3, "area", area)
    return table

"""From a mask to numbered cells."""

import numpy as np
import pandas as pd
from scipy import ndimage


def closed(image: np.ndarray, width: int) -> np.ndarray:
    """The image with its valleys filled, up to this width."""
    return ndimage.grey_closing(image, width + 1) if width else image


def label_cells(mask: np.ndarray, min_area: int) -> np.ndarray:
    """The mask's connected parts of at least ``min_area`` pixels, numbered from 1. Smaller holes are filled."""
    gaps = ndimage.label(~mask)[0]
    parts = ndimage.label(mask | (np.bincount(gaps.ravel()) < min(min_area, mask.size / 2))[gaps])[0]
    kept = np.bincount(parts.ravel()) >= min_area
    kept[0] = False
    return (np.cumsum(kept, dtype=np.int32) * kept)[parts]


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

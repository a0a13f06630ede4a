"""A movie's detections, fetched a few frames at a time."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from optitrack.models.detections import Detections


class Excerpt(Detections):
    """Some frames of a movie, with the whole movie's time step and field of view, and without its images."""

    def __init__(self, cells: Detections, step: int, field: np.ndarray) -> None:
        super().__init__(cells.to_dataframe(), cells.spacing, shapes=cells.shapes, extent=cells.extent)
        self.step, self.field = step, field

    @cached_property
    def time(self) -> np.ndarray:
        return (self.t - self.t[:1]) // self.step

    @cached_property
    def border_distance(self) -> np.ndarray:
        if self.extent:
            return super().border_distance
        return np.abs(self.positions[:, None, -2:] - self.field).min(axis=(1, 2))


class Source(ABC):
    """Detections in order of time. Frames that hold none are not counted.

    Attributes
    ----------
    numbers, counts
        The number of each frame, and how many detections it holds.
    field : (2, 2)
        The least and the greatest (y, x).
    """

    numbers: np.ndarray
    counts: np.ndarray
    field: np.ndarray

    @abstractmethod
    def read(self, start: int, stop: int) -> Detections:
        """The detections of the frames from ``start`` up to ``stop``, which are within the movie."""

    def __len__(self) -> int:
        return int(self.counts.sum())

    @property
    def frames(self) -> int:
        return len(self.counts)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.counts))

    def row(self, frame: int) -> int:
        """How many detections come before a frame."""
        return int(self._starts[min(max(frame, 0), self.frames)])

    def frame_of(self, row: int) -> int:
        """The frame that holds a row."""
        return int(np.searchsorted(self._starts, row, side="right")) - 1

    def excerpt(self, start: int, stop: int) -> Excerpt:
        """Those of the frames from ``start`` up to ``stop`` that exist."""
        cells = self.read(max(start, 0), min(stop, self.frames))
        step = 1 if cells.extent else max(int(np.gcd.reduce(np.diff(self.numbers))), 1)
        return Excerpt(cells, step, self.field)

    def whole(self) -> Detections:
        return self.read(0, self.frames)


class InMemory(Source):
    def __init__(self, cells: Detections) -> None:
        self.cells, self.field = cells, field_of(cells)
        self.numbers, self.counts = np.unique(cells.t, return_counts=True)

    def read(self, start: int, stop: int) -> Detections:
        return self.cells.select(slice(self.row(start), self.row(stop)))

    def whole(self) -> Detections:
        return self.cells


def field_of(cells: Detections) -> np.ndarray:
    plane = cells.positions[:, -2:]
    return np.array([plane.min(axis=0, initial=np.inf), plane.max(axis=0, initial=-np.inf)])

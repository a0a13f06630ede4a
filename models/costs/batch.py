"""What a cost term is given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optitrack.models.detections import Detections
from optitrack.models.hypothesis import Hypotheses


@dataclass(frozen=True, eq=False)
class Side:
    """One detection for each hypothesis of a batch. ``side["area"]`` is that column's value for each."""

    cells: Detections
    rows: np.ndarray

    def __getitem__(self, column: str) -> np.ndarray:
        values = self.cells[column][self.rows]
        # Differences of unsigned integers would wrap around.
        return values.astype(np.int64) if values.dtype.kind in "ub" else values

    @cached_property
    def position(self) -> np.ndarray:
        """(n, 2 or 3) coordinates, with the spacing applied."""
        return self.cells.positions.take(self.rows, axis=0)

    @property
    def time(self) -> np.ndarray:
        """Steps since the first frame."""
        return self.cells.time[self.rows]


@dataclass(frozen=True, eq=False)
class Batch:
    """Links, or hypotheses of one kind, to be priced together.

    ``source`` is the earlier detection and ``target`` the later. A division's other daughter is
    ``second_target``, and a merge's other parent ``second_source``. Where a hypothesis has no such detection
    the name gives its nearest counterpart, so both ``source`` and ``target`` of an appearance are the
    detection that appears.
    """

    kind: str
    source: Side
    target: Side
    second_source: Side
    second_target: Side

    @classmethod
    def of(cls, kind: str, cells: Detections, *rows: np.ndarray) -> "Batch":
        """A batch from the rows of the source and target and then, if any, the second source and target."""
        return cls(kind, *(Side(cells, each) for each in (rows * 2)[:4]))

    @classmethod
    def of_events(cls, kind: str, hypotheses: Hypotheses) -> "Batch":
        """A batch of hypotheses that are all of this kind."""
        (source, second_source), (target, second_target) = hypotheses.source.T, hypotheses.target.T
        source, target = (target if kind == "appear" else source), (source if kind == "disappear" else target)
        seconds = (
            (second_source if kind == "merge" else source),
            (second_target if kind == "division" else target),
        )
        return cls.of(kind, hypotheses.cells, source, target, *seconds)

    def __len__(self) -> int:
        return len(self.source.rows)

    @property
    def cells(self) -> Detections:
        return self.source.cells

    @cached_property
    def elapsed(self) -> np.ndarray:
        """Steps from source to target: 1 for a move, more for a gap."""
        return self.target.time - self.source.time

    @cached_property
    def displacement(self) -> np.ndarray:
        """(n, 2 or 3) vectors from source to target."""
        return self.target.position - self.source.position

    @cached_property
    def distance(self) -> np.ndarray:
        return lengths(self.displacement)


def lengths(vectors: np.ndarray) -> np.ndarray:
    """The Euclidean length along the last axis."""
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))

"""Costs of an event's happening at all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from optitrack.models.costs.batch import Batch
from optitrack.models.costs.cost import Cost
from optitrack.models.parts import register


@register
@dataclass(frozen=True)
class Constant(Cost):
    """``cost`` for each link, or each hypothesis of another ``kind``. A negative cost is a reward."""

    cost: float
    kind: str = "link"

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.kind,)

    def __call__(self, h: Batch) -> ArrayLike:
        return self.cost


@dataclass(frozen=True)
class _Event(Cost):
    """``cost`` for each hypothesis of the kind that the class is named after."""

    cost: float

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.name.lower(),)

    def __call__(self, h: Batch) -> ArrayLike:
        return self.cost * _is_unexplained(h)


@register
class Appear(_Event):
    """``cost`` for each track that starts after the first frame."""


@register
class Disappear(_Event):
    """``cost`` for each track that ends before the last frame."""


@register
class Division(_Event):
    """``cost`` for each division, on top of its two links."""


@register
class Merge(_Event):
    """``cost`` for each merge, on top of its two links."""


@register
class Reject(_Event):
    """``cost`` for each detection judged false. Without a term that prices rejects, none is."""


@register
@dataclass(frozen=True)
class Gap(Cost):
    """``cost`` for each frame that a link skips."""

    cost: float

    def __call__(self, h: Batch) -> ArrayLike:
        return self.cost * (h.elapsed - 1)


@register
@dataclass(frozen=True)
class Border(Cost):
    """min(distance to the border / ``width``, 1) for each appearance and disappearance.

    Tracks may then start and end cheaply at the edge of the field, and in the first and last frames.
    """

    width: float

    @property
    def kinds(self) -> tuple[str, ...]:
        return ("appear", "disappear")

    def __call__(self, h: Batch) -> ArrayLike:
        return np.minimum(h.cells.border_distance[h.source.rows] / self.width, 1) * _is_unexplained(h)


def _is_unexplained(h: Batch) -> np.ndarray | bool:
    """False for tracks that start or end because the movie does."""
    if h.kind == "appear":
        return h.target.time > 0
    return h.source.time < h.cells.time[-1] if h.kind == "disappear" else True

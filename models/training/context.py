"""A cost that is learned from the default model's own description of each link or division."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from optitrack.models.costs.batch import Batch
from optitrack.models.costs.cost import Cost
from optitrack.models.default import Plausible
from optitrack.models.parts import register

#: Hypotheses that are described at once.
BLOCK = 2**17


def described(search: Plausible, h: Batch) -> Iterator[dict[str, np.ndarray]]:
    """The named features that the default model's networks read, for each block of a batch."""
    from optitrack.models.default.candidates import Candidates

    calibration = search.calibration(h.cells)
    movie, context = calibration.movie, calibration.context
    for start in range(0, len(h), BLOCK):
        source, *targets = (
            movie.rank[side.rows[start : start + BLOCK]].astype(np.int64)
            for side in (h.source, h.target, h.second_target)[: 2 + (h.kind == "division")]
        )
        keys, link = np.unique(source * len(movie) + targets, return_inverse=True)
        link = link.reshape(len(targets), -1)
        pairs = link if h.kind == "division" else np.empty((2, 0), np.int64)
        found = Candidates(movie, keys // len(movie), keys % len(movie), pairs)
        features = context.links(found)
        if h.kind == "division":
            features, link = context.divisions(found, features), np.arange(len(source))[None]
        count = link.max() + 1
        yield {name: np.broadcast_to(each, count)[link[0]] for name, each in features.items()}


@register
@dataclass(frozen=True)
class Context(Cost):
    """Σ slope × feature for each link or division (``kind``), over the features of a default ``search``.

    Each feature is held between the ``lows`` and ``highs`` that it had in training. ``columns`` are those of
    the detections that the features drew on.
    """

    kind: str
    search: Plausible = field(repr=False)
    columns: tuple[str, ...] = field(repr=False)
    features: tuple[str, ...]
    slopes: tuple[float, ...] = field(repr=False)
    lows: tuple[float, ...] = field(repr=False)
    highs: tuple[float, ...] = field(repr=False)

    @property
    def name(self) -> str:
        return f"context ({self.kind})"

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.kind,)

    def __call__(self, h: Batch) -> np.ndarray:
        for column in self.columns:
            if h.cells.column_like(column) is None:
                raise ValueError(f"the detections have no column {column!r}")
        parts = list(zip(self.features, self.slopes, self.lows, self.highs, strict=True))
        return np.concatenate(
            [
                sum(slope * block[name].clip(low, high) for name, slope, low, high in parts)
                for block in described(self.search, h)
            ]
        )

"""One side of one detection, put to an annotator."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from optitrack.review.ledger import wording

if TYPE_CHECKING:
    from optitrack.review.ledger import Answer
    from optitrack.review.session import Review

MOST_CANDIDATES, FEWEST_CANDIDATES = 9, 4


class Option(NamedTuple):
    """A possible answer: the partners' ids, or None for a false detection."""

    partners: tuple[int, ...] | None
    probability: float


@dataclass(frozen=True)
class Question:
    """What becomes of detection ``id`` (``side`` "out"), or where it comes from ("in").

    ``present`` is the lineage's answer when the question was put: ids, or None if it rejects the detection.
    A notebook shows a question as the page does.
    """

    id: int
    side: str
    present: tuple[int, ...] | None
    annotator: str
    review: "Review" = field(repr=False, compare=False)

    @cached_property
    def port(self) -> int:
        return self.review.port(self.id, self.side)

    @cached_property
    def options(self) -> list[Option]:
        """The answers that the model considers, the most probable first."""
        with self.review.lock:
            found = self.review.beliefs.alternatives(self.port)
        options = [Option(self.review.ids(self.port, partners), share) for partners, share in found.items()]
        return sorted(options, key=lambda option: -option.probability)

    @cached_property
    def candidates(self) -> list[int]:
        """The ids to number: present and plausible partners, then the nearest in the adjacent frame."""
        cells, row = self.review.cells, self.port // 2
        plausible = [option.partners or () for option in self.options if option.probability > 1e-3]
        ids = list(dict.fromkeys(chain(self.present or (), *plausible)))[:MOST_CANDIDATES]
        frame = cells.frames[int(cells.t[row])]
        beyond = frame.stop if self.side == "out" else frame.start - 1
        if 0 <= beyond < len(cells):
            rows = cells.frames[int(cells.t[beyond])]
            distance = np.linalg.norm(cells.positions[rows] - cells.positions[row], axis=1)
            nearest = np.argsort(distance)[:FEWEST_CANDIDATES]
            # In a sparse movie, a far neighbour would shrink the picture and be no help.
            near = nearest[distance[nearest] <= max(4 * distance.min(), 60 * min(cells.spacing))]
            ids += [id for id in cells.ids[rows][near].tolist() if id not in ids][
                : max(FEWEST_CANDIDATES - len(ids), 0)
            ]
        return ids

    def answer(self, partners: int | Sequence[int] | None, *, insist: bool = False) -> "Answer":
        """Give all the detection's partners on this side: one id, several, or none (``[]``) for an end.

        None says that the detection is false. The answer is stored before this returns.

        Raises
        ------
        ContradictionError
            If it contradicts earlier answers. With ``insist`` it replaces the annotator's own, and opens a
            vote on those of others.
        """
        return self.review.answer(self.id, self.side, partners, self.annotator, insist=insist)

    def confirm(self, *, insist: bool = False) -> "Answer":
        """Say that `present` is right."""
        return self.answer(self.present, insist=insist)

    def skip(self) -> None:
        """Leave the question to others."""
        self.review.skip(self.id, self.side, self.annotator)

    @property
    def text(self) -> str:
        return (
            f"What becomes of detection {self.id}?"
            if self.side == "out"
            else f"Where does detection {self.id} come from?"
        )

    def __str__(self) -> str:
        return f"{self.text} At present it {wording(self.side, self.present)}."

    def _repr_html_(self) -> str:
        from optitrack.review.scene import notebook_html

        return notebook_html(self)

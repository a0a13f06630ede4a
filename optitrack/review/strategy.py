"""What decides which question comes next."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping

import numpy as np

from optitrack.review.claims import Partners
from optitrack.review.draft import Draft
from optitrack.review.ledger import Ledger, Vote
from optitrack.review.risk import Risk


class Strategy(ABC):
    """An order of questions, each named by its port. An instance serves one review."""

    #: Whether an answer's neighbourhood is solved again.
    propagate = True

    def start(self, draft: Draft, ledger: Ledger, risk: Risk) -> None:
        self.draft, self.ledger, self.risk = draft, ledger, risk

    @abstractmethod
    def ports(self, annotator: str) -> Iterator[int]:
        """Ports to ask about, the best first. The review passes over those that are taken or skipped."""

    @abstractmethod
    def hear(self, vote: Vote) -> None:
        """Take note of an answer, before it changes the draft."""

    @abstractmethod
    def update(self, standing: Mapping[int, Partners | None], solved: np.ndarray) -> None:
        """Take note of the verdicts that now stand, and of the ports that were solved again for them."""


def descending(score: np.ndarray, floor: float = -np.inf) -> Iterator[int]:
    """The indices of the scores above ``floor``, highest first. Sorting is put off, as few are needed."""
    given = np.zeros(len(score), bool)
    for count in (1, 256, len(score)):
        if 0 < count <= len(score):
            best = (
                score.argmax(axis=0, keepdims=True)
                if count == 1
                else np.argpartition(-score, count - 1)[:count]
            )
            best = best[(score[best] > floor) & ~given[best]]
            given[best] = True
            yield from best[np.argsort(-score[best], kind="stable")].tolist()

"""Annotators who answer from the truth, for measuring strategies."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from optitrack.models.lineage import Lineage
from optitrack.review.question import Question
from optitrack.review.session import Review


class SimulatedAnnotator:
    """Answers from a true lineage of the same detections, and slips with probability ``error_rate``.

    A slip is one of the three most probable wrong answers.
    """

    def __init__(
        self, truth: Lineage, name: str = "simulated", error_rate: float = 0.0, seed: int = 0
    ) -> None:
        self.truth, self.name, self.error_rate = truth, name, error_rate
        self._random = np.random.default_rng(seed)
        self._said: dict[tuple[int, str], list[int]] = {}
        for source, target in truth.links[["source", "target"]].to_numpy().tolist():
            self._said.setdefault((source, "out"), []).append(target)
            self._said.setdefault((target, "in"), []).append(source)
        self._false = set(truth.cells.ids[truth.rejected].tolist())

    def __call__(self, question: Question) -> Sequence[int] | None:
        right = None if question.id in self._false else self._said.get((question.id, question.side), [])
        if self._random.random() >= self.error_rate:
            return right
        wrong = [
            option.partners for option in question.options if set(option.partners or ()) != set(right or ())
        ][:3]
        return wrong[self._random.integers(len(wrong))] if wrong else right


def rehearse(review: Review, annotators: Sequence[SimulatedAnnotator]) -> Iterator[int]:
    """Let the annotators take turns. Yields the link errors at the start, and then after each question."""
    truth = annotators[0].truth
    rows, count = review.cells.rows(truth.cells.ids), len(review.cells)
    true = rows[truth.source] * count + rows[truth.target]
    errors, seen, idle = 0, -1, 0
    for annotator in cycle(annotators):
        if seen != review.draft.edition:
            seen, found = review.draft.edition, review.draft.lineage()
            errors = len(np.setxor1d(true, found.source * count + found.target, assume_unique=True))
        if not idle:
            yield errors
        question = review.next(annotator.name)
        idle = 0 if question else idle + 1
        if question:
            question.answer(annotator(question), insist=True)
        elif idle == len(annotators):
            return

"""A review: questions handed out, answers stored, and the lineage that they lead to."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from optitrack.models.lineage import Lineage
from optitrack.models.model import Described
from optitrack.review import results
from optitrack.review.beliefs import Beliefs
from optitrack.review.claims import SIDES, Partners
from optitrack.review.draft import Draft
from optitrack.review.journal import Event, Journal
from optitrack.review.ledger import Answer, ContradictionError, Ledger, Vote
from optitrack.review.question import Question
from optitrack.review.ranking import Ranking
from optitrack.review.risk import Risk
from optitrack.review.strategy import Strategy
from optitrack.solvers.progress import progress

if TYPE_CHECKING:
    from optitrack.review.server import Page

#: Seconds for which a question, and those that its answer may settle, are kept for one annotator.
LEASE = 600.0
LONGEST_NAME = 80


class Progress(NamedTuple):
    """``corrections`` are the answers that changed the lineage, and ``errors_left`` is an estimate."""

    answers: int
    corrections: int
    confirmed_links: int
    presumed_links: int
    disputes: int
    errors_left: float


class _Lease(NamedTuple):
    port: int
    near: frozenset[int]
    until: float


class _Step(NamedTuple):
    """An answer with the votes that it replaced, or a skip if there is no vote."""

    port: int
    vote: Vote | None
    replaced: Sequence[Vote]


class Review(Described):
    """Corrects a lineage by asking about the links most likely to be wrong.

    Parameters
    ----------
    start
        Detections to track with the default model, a `LineageModel`, a `Cascade`, or any `Lineage`.
    path
        The SQLite file that keeps the answers. If it exists, its review is taken up where it stopped.
    strategy
        `Ranking` by default, or `Published`.
    solver
        The backend.

    Examples
    --------
    >>> from optitrack.simulate import dividing_cells
    >>> review = Review(dividing_cells(5, 5).cells)
    >>> answer = review.next("ada").confirm()
    >>> review.progress.answers
    1
    """

    def __init__(
        self,
        start: Any,
        path: str | os.PathLike[str] | None = None,
        *,
        strategy: Strategy | None = None,
        solver: str = "auto",
    ) -> None:
        self.strategy = strategy or Ranking()
        self.draft = Draft.of(start, solver, self.strategy.propagate)
        self.cells, self.lock = self.draft.cells, threading.RLock()
        self.beliefs = Beliefs(self.draft)
        self._journal = Journal(path, self.cells)
        self._ledger, self._risk = Ledger(self.draft.facts.most_parents), Risk(self.beliefs)
        self.strategy.start(self.draft, self._ledger, self._risk)
        self._steps: defaultdict[str, list[_Step]] = defaultdict(list)
        self._skipped: set[tuple[str, int]] = set()
        self._leases: dict[str, _Lease] = {}
        self._counted: dict[int, bool] = {}  # For each answer that counts, whether it was a correction.
        self._last = 0
        for event in progress(self._journal.since(0), "Taking up the review"):
            self._apply(event)

    def port(self, id: int, side: str) -> int:
        if side not in SIDES:
            raise ValueError(f"a side is 'in' or 'out', not {side!r}")
        return 2 * self._row(id) + SIDES.index(side)

    def _row(self, id: int) -> int:
        if not isinstance(id, int | np.integer) or isinstance(id, bool):
            raise ValueError(f"an id is a whole number, not {id!r}")
        return int(self.cells.rows(id))

    def ids(self, port: int, partners: Partners) -> tuple[int, ...] | None:
        """The ids of a port's partners, or None for a false detection."""
        return None if partners == (port ^ 1,) else tuple(int(self.cells.ids[each // 2]) for each in partners)

    def _vote(self, number: int, annotator: str, id: int, side: str, ids: Sequence[int] | None) -> Vote:
        port = self.port(id, side)
        partners = (
            (port ^ 1,)
            if ids is None
            else tuple(sorted({2 * self._row(each) + 1 - port % 2 for each in ids}))
        )
        t = self.cells.t
        for partner in partners if ids else ():
            if (t[partner // 2] - t[port // 2]) * (1 if port & 1 else -1) <= 0:
                when = "a later" if port & 1 else "an earlier"
                raise ValueError(f"{self.cells.ids[partner // 2]} is not in {when} frame than {id}")
        if side == "in" and len(partners) > self.draft.facts.most_parents:
            raise ValueError(f"{id} cannot have {len(partners)} parents in this model")
        return Vote(port, partners, Answer(number, annotator, int(id), side, self.ids(port, partners)))

    @contextmanager
    def _current(self, annotator: str = "me") -> Iterator[None]:
        """Hold the lock, with any events that another process has added applied."""
        if not (
            isinstance(annotator, str)
            and annotator.isprintable()
            and 0 < len(annotator.strip()) <= LONGEST_NAME
        ):
            raise ValueError(f"an annotator needs a name of 1 to {LONGEST_NAME} printable characters")
        with self.lock:
            for event in self._journal.since(self._last):
                self._apply(event)
            yield

    def ask(self, id: int, side: str = "out", annotator: str = "me") -> Question:
        """The question on one side of a detection of your choice."""
        with self._current(annotator):
            return self._question(self.port(id, side), annotator)

    def _question(self, port: int, annotator: str) -> Question:
        present = self.ids(port, self.draft.present(port))
        return Question(int(self.cells.ids[port // 2]), SIDES[port & 1], present, annotator, self)

    def next(self, annotator: str = "me") -> Question | None:
        """The annotator's next question, or None if there is none. It stays theirs until it is dealt with."""
        with self._current(annotator):
            now, own = time.monotonic(), self._leases.pop(annotator, None)
            others = [lease for lease in self._leases.values() if lease.until > now]
            taken = {lease.port for lease in others}
            for avoided in (taken.union(*(lease.near for lease in others)), taken):
                wanted = chain(
                    [own.port] if own else [], sorted(self._ledger.disputed), self.strategy.ports(annotator)
                )
                for port in wanted:
                    if own and port == own.port and port not in taken:
                        self._leases[annotator] = own._replace(until=now + LEASE)
                    elif self._is_for(annotator, port) and port not in avoided:
                        self._lease(annotator, port)
                    else:
                        continue
                    return self._question(port, annotator)
            return None

    def _is_for(self, annotator: str, port: int) -> bool:
        return annotator not in self._ledger.votes.get(port, ()) and (annotator, port) not in self._skipped

    def _lease(self, annotator: str, port: int) -> None:
        near = self.draft.around(np.array([port]), 1, 0.05)
        self._leases[annotator] = _Lease(port, frozenset(near.tolist()), time.monotonic() + LEASE)

    def answer(
        self,
        id: int,
        side: str,
        partners: int | Sequence[int] | None,
        annotator: str = "me",
        *,
        insist: bool = False,
    ) -> Answer:
        """Store an answer and mend the lineage around it. See `Question.answer`."""
        ids = None if partners is None else np.ravel(partners).tolist()
        with self._writing(annotator):
            vote = self._vote(self._last + 1, annotator, id, side, ids)
            if not insist and (earlier := self._ledger.against(vote.port, vote.partners)):
                raise ContradictionError([each.answer for each in earlier])
            self._record(annotator, "answer", vote.port, vote.answer.partners)
        return vote.answer

    def skip(self, id: int, side: str, annotator: str = "me") -> None:
        """Do not put this question to this annotator again."""
        with self._writing(annotator):
            self._record(annotator, "skip", self.port(id, side))

    def undo(self, annotator: str = "me") -> Question:
        """Take back the annotator's last answer or skip, and return its question."""
        with self._writing(annotator):
            if not self._steps[annotator]:
                raise ValueError("there is nothing to undo")
            port = self._steps[annotator][-1].port
            self._record(annotator, "undo", port)
            self._lease(annotator, port)
            return self._question(port, annotator)

    @contextmanager
    def _writing(self, annotator: str) -> Iterator[None]:
        with self.lock:
            last = None
            try:
                with self._journal.transaction(), self._current(annotator):
                    last = self._last
                    yield
            except OSError:
                if last not in (None, self._last):
                    self._journal.close()  # What is in memory is now ahead of the file, so stop here.
                raise

    def _record(self, annotator: str, action: str, port: int, ids: tuple[int, ...] | None = None) -> None:
        event = Event(self._last + 1, annotator, action, int(self.cells.ids[port // 2]), SIDES[port & 1], ids)
        self._journal.append(event)
        self._apply(event)

    def _apply(self, event: Event) -> None:
        name, steps = event.annotator, self._steps[event.annotator]
        if event.action == "undo":
            port, vote, replaced = steps[-1]
            if vote:
                self._count(replaced, [vote])
                del self._counted[vote.answer.number]
            self._skipped.discard((name, port))
            steps.pop()
        elif event.action == "skip":
            steps.append(_Step(self.port(event.id, event.side), None, ()))
            self._skipped.add((name, steps[-1].port))
        else:
            vote = self._vote(event.number, name, event.id, event.side, event.partners)
            earlier = {
                *self._ledger.against(vote.port, vote.partners),
                *self._ledger.votes[vote.port].values(),
            }
            replaced = [each for each in earlier if each.answer.annotator == name]
            corrects = vote.partners != self.draft.present(vote.port)
            self.strategy.hear(vote)
            self._count([vote], replaced)
            steps.append(_Step(vote.port, vote, replaced))
            self._counted[event.number] = corrects
        self._leases.pop(name, None)
        self._last = event.number

    def _count(self, add: Sequence[Vote], remove: Sequence[Vote]) -> None:
        standing = self._ledger.change(add, remove)
        try:
            solved = self.draft.impose(
                {port: new for port, new in standing.items() if new != self.draft.facts.of.get(port)}
            )
        except BaseException:
            self._ledger.change(remove, add)
            raise
        self.strategy.update(standing, solved)

    @property
    def lineage(self) -> Lineage:
        """The corrected lineage. See `results.marked` for how it marks what a person confirmed."""
        with self._current():
            return results.marked(self.beliefs)

    @property
    def labels(self) -> pd.DataFrame:
        """``source, target, linked``: the links that answers confirm (1) or rule out (0), for training."""
        with self._current():
            return results.labels(self.draft)

    @property
    def answers(self) -> pd.DataFrame:
        """The answers that count as votes, and whether each one ``stands``."""
        with self._current():
            votes = [vote for votes in self._ledger.votes.values() for vote in votes.values()]
            rows = [(*vote.answer, self.draft.facts.of.get(vote.port) == vote.partners) for vote in votes]
        return pd.DataFrame(sorted(rows), columns=[*Answer._fields, "stands"])

    @property
    def progress(self) -> Progress:
        with self._current():
            confirmed, counted = len(self.draft.facts.links()), self._counted
            disputes, left = len(self._ledger.disputed), self._risk.errors_left()
            presumed = len(self.draft.lineage().source) - confirmed
            return Progress(len(counted), sum(counted.values()), confirmed, presumed, disputes, left)

    def serve(
        self, output: str | os.PathLike[str] | None = None, *, host: str = "127.0.0.1", port: int = 0
    ) -> "Page":
        """Start the page in the background. A notebook shows what this returns; its ``url`` opens anywhere.

        ``output`` is where the page's export button writes the tracks.
        """
        from optitrack.review.server import Page

        return Page(self, output, host, port)

    def summary(self) -> Mapping[str, Sequence[object]]:
        now = self.progress
        return {
            "detections": [self.cells],
            "answers": [f"{now.answers:,}, of which {now.corrections:,} corrections"],
            "links": [f"{now.confirmed_links:,} confirmed, {now.presumed_links:,} presumed"],
            "errors left": [f"about {now.errors_left:,.1f}"],
            "disputes": [now.disputes] * bool(now.disputes),
        }

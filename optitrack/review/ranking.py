"""The default strategy: ask where an answer is expected to mend the most."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from optitrack.review.claims import Partners
from optitrack.review.ledger import Vote
from optitrack.review.strategy import Strategy, descending

#: Before any is checked, an annotator is taken to have slipped once in this many answers.
TRUST = 10
#: The number of wrong answers that a slip is spread over.
WAYS_TO_SLIP = 3


class Ranking(Strategy):
    """Rank ports by their risk times the links at stake. It needs no start-up labelling.

    Among several annotators, a surprising answer competes in the same ranking for a second opinion, at the
    probability that it is a slip.
    """

    def __init__(self) -> None:
        self._expected: dict[int, float] = {}  # How probable each port's first answer was.
        self._lone: dict[int, str] = {}  # Who gave the one answer that a port has.
        self._checked: dict[int, dict[str, bool]] = {}  # Who was overruled, where a majority decided.

    def hear(self, vote: Vote) -> None:
        if not self.ledger.votes[vote.port]:
            self.risk.record(vote.port)
            risk, present = float(self.risk.of(vote.port)), self.draft.present(vote.port)
            rivals = self.risk.beliefs.alternatives(vote.port)
            rivals.pop(present, None)
            share = rivals.get(vote.partners, 0) / (sum(rivals.values()) or 1)
            self._expected[vote.port] = 1 - risk if vote.partners == present else risk * share

    def update(self, standing: Mapping[int, Partners | None], solved: np.ndarray) -> None:
        self.risk.learn(standing)
        for port, verdict in standing.items():
            votes = self.ledger.votes[port]
            self._lone.pop(port, None)
            self._checked.pop(port, None)
            if verdict is not None and len(votes) == 1:
                self._lone[port] = next(iter(votes))
            elif verdict is not None:
                self._checked[port] = {name: vote.partners != verdict for name, vote in votes.items()}

    def ports(self, annotator: str) -> Iterator[int]:
        gain = self.risk.gains()
        if others := {port: name for port, name in self._lone.items() if name != annotator}:
            checks = Counter(pair for names in self._checked.values() for pair in names.items())
            rate = {
                name: (checks[name, True] + 1) / (checks[name, True] + checks[name, False] + TRUST)
                for name in set(others.values())
            }
            slips = np.array([rate[name] for name in others.values()])
            expected = np.array([self._expected[port] for port in others])
            slipped = slips * (1 - expected) / WAYS_TO_SLIP
            gain[list(others)] = 2 * slipped / (slipped + (1 - slips) * expected)
        return descending(gain, 0)

"""Who answered what, which answers contradict each other, and which of them stand."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from optitrack.review.claims import Claims, Partners


class Answer(NamedTuple):
    """What an annotator said of one side of a detection. ``partners`` holds ids, or is None for "false"."""

    number: int
    annotator: str
    id: int
    side: str
    partners: tuple[int, ...] | None

    def __str__(self) -> str:
        return f"answer {self.number} by {self.annotator}: {self.id} {wording(self.side, self.partners)}"


def wording(side: str, partners: Sequence[object] | None) -> str:
    """What a detection is said to do."""
    if partners is None:
        return "is a false detection"
    verbs = (
        ("ends here", "becomes", "divides into") if side == "out" else ("starts here", "comes from", "merges")
    )
    return f"{verbs[min(len(partners), 2)]} {' and '.join(map(str, partners))}".strip()


class ContradictionError(ValueError):
    """An answer cannot be true together with the ``earlier`` ones."""

    def __init__(self, earlier: Sequence[Answer]) -> None:
        super().__init__(f"this contradicts {'; '.join(map(str, earlier))}")
        self.earlier = list(earlier)


class Vote(NamedTuple):
    """An answer in terms of ports."""

    port: int
    partners: Partners
    answer: Answer


class Ledger:
    """The votes on each port.

    A port's verdict is the answer with more votes than any other. It stands unless a verdict that contradicts
    it leads by as many votes. So ties stay open, and the verdicts that stand never contradict each other.
    """

    def __init__(self, most_parents: int) -> None:
        self.most_parents = most_parents
        self.votes: defaultdict[int, dict[str, Vote]] = defaultdict(dict)
        self.verdicts = Claims()
        self._lead: dict[int, int] = {}
        #: The ports whose votes are tied, or whose verdict another contradicts.
        self.disputed: set[int] = set()

    def _conflicts(self, port: int, partners: Partners) -> set[int]:
        """The other ports whose verdicts rule out these partners."""
        said, naming = self.verdicts.of, self.verdicts.naming
        found = naming[port] - set(partners)
        for partner in partners:
            if partner in said and port not in said[partner]:
                found.add(partner)
            others = naming[partner] - {port}
            crowded = partner % 2 == 0 and len(others) >= self.most_parents
            found |= {other for other in others if crowded or partner ^ 1 in (port, other)}
        return found

    def against(self, port: int, partners: Partners) -> list[Vote]:
        """The votes that an answer would contradict."""
        found = [vote for vote in self.votes[port].values() if vote.partners != partners]
        for other in self._conflicts(port, partners):
            found += [vote for vote in self.votes[other].values() if vote.partners == self.verdicts.of[other]]
        return sorted(found, key=lambda vote: vote.answer.number)

    def change(self, add: Sequence[Vote], remove: Sequence[Vote]) -> dict[int, Partners | None]:
        """Count and withdraw votes. Returns the verdict that now stands, or None, for each port concerned."""
        for vote in remove:
            del self.votes[vote.port][vote.answer.annotator]
        for vote in add:
            self.votes[vote.port][vote.answer.annotator] = vote
        concerned = set()
        for port in {vote.port for vote in (*add, *remove)}:
            concerned |= {port} | self._opponents(port)
            ranked = Counter(vote.partners for vote in self.votes[port].values()).most_common(2)
            (partners, most), (_, fewer), *_ = *ranked, (None, 0), (None, 0)
            self._lead[port] = most - fewer
            self.verdicts.put(port, partners if most > fewer else None)
            concerned |= self._opponents(port)
        standing = {}
        for port in sorted(concerned):
            opponents = self._opponents(port)
            stands = all(self._lead[port] > self._lead[other] for other in opponents)
            standing[port] = self.verdicts.of.get(port) if stands else None
            self.disputed.discard(port)
            if self.votes[port] and standing[port] is None:
                self.disputed.add(port)
        return standing

    def _opponents(self, port: int) -> set[int]:
        return self._conflicts(port, self.verdicts.of[port]) if port in self.verdicts.of else set()

"""Statements about ports, the terms in which a review works.

Row i of the detections has the in-port 2i and the out-port 2i + 1. A question asks for one port's partners:
the ports at the other ends of its links. A false detection's two ports are each other's partner, as in the
hypothesis that rejects it.
"""

from collections import defaultdict

Partners = tuple[int, ...]
SIDES = ("in", "out")


class Claims:
    """The whole list of partners for some ports, which can be looked up from either end of a link."""

    def __init__(self) -> None:
        self.of: dict[int, Partners] = {}
        self.naming: defaultdict[int, set[int]] = defaultdict(set)

    def put(self, port: int, partners: Partners | None) -> None:
        """Make, change or, with None, withdraw a claim."""
        for partner in self.of.pop(port, ()):
            self.naming[partner].discard(port)
        if partners is not None:
            self.of[port] = partners
            for partner in partners:
                self.naming[partner].add(port)

    def linked(self, port: int) -> set[int]:
        """The port's partners by its own claim or by theirs."""
        return self.naming[port].union(self.of.get(port, ()))

    def links(self) -> list[tuple[int, int]]:
        """The (source, target) rows of every link that is claimed."""
        pairs = {(a, b) if a % 2 else (b, a) for a, partners in self.of.items() for b in partners}
        return sorted((a // 2, b // 2) for a, b in pairs if a // 2 != b // 2)

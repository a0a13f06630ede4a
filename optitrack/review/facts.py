"""The answers that stand, as hard constraints: which hypotheses they allow, and which they call for."""

from collections.abc import Mapping

import numpy as np

from optitrack.models.hypothesis import DIVISION, MERGE, REJECT, Hypotheses
from optitrack.review.claims import Claims, Partners
from optitrack.review.pool import Pool


class Facts(Claims):
    """Claims that do not contradict each other, kept in step with ``pool.allowed``.

    Attributes
    ----------
    must : (ports + 1, 2) int
        The partners that each port's hypothesis must give it, or -1. The last row stands for the port -1.
    extra
        The (out-port, in-port) links that no hypothesis can hold, such as the one to a third daughter.
    """

    def __init__(self, pool: Pool) -> None:
        super().__init__()
        self.pool, self.most_parents = pool, 1 + bool((pool.kind == MERGE).any())
        self.must = np.full((2 * len(pool.cells) + 1, 2), -1)
        self._closed = np.zeros(len(self.must), bool)  # Whether a port may have no partners but those.
        self.extra: set[tuple[int, int]] = set()
        self._added_for: dict[int, tuple[int, int]] = {}  # The link that each added hypothesis serves.

    def settle(self, ports: np.ndarray) -> np.ndarray:
        """Whether the facts leave each of these ports no choice of partners."""
        last = self.must[ports, np.where(ports & 1, 1, self.most_parents - 1)]
        return self._closed[ports] | (last >= 0) | (self.must[ports, 0] == ports ^ 1)

    def change(self, changes: Mapping[int, Partners | None]) -> np.ndarray:
        """Make or withdraw claims, and return the ports that they bear on."""
        touched = set(changes)
        for port, partners in changes.items():
            touched |= self.linked(port)
            self.put(port, partners)
        while further := set().union(*map(self.linked, touched)) - touched:
            touched |= further

        held: dict[int, list[int]] = {port: [] for port in touched}
        self.extra = {link for link in self.extra if link[0] not in touched}
        closed = touched & self.of.keys()
        links = sorted((port, partner) for port in touched if port & 1 for partner in self.linked(port))
        for a, b in links:
            others = held[a] + held[b]
            if len(others) > 1 or (others and len(held[others[0]]) > 1):
                self.extra.add((a, b))
                closed |= {a, b}
            else:
                held[a].append(b)
                held[b].append(a)
        for port in touched:
            self.must[port], self._closed[port] = [*held[port], -1, -1][:2], port in closed
        for a, b in links:
            if b in held[a] and a != b ^ 1:
                self._supply(a, b, set(held[a]), set(held[b]))
        ports = np.array(sorted(touched), int)
        self._allow(np.unique(self.pool.covering(ports)[1]))
        return ports

    def _supply(self, a: int, b: int, children: set[int], parents: set[int]) -> None:
        """Add the hypotheses that the link from port ``a`` to port ``b`` needs and the search missed."""
        pool = self.pool
        columns = pool.covering(np.array([a]))[1]
        ours = [column for column in columns.tolist() if self._added_for.get(column, (a, b)) == (a, b)]
        known = {frozenset(ports) - {-1} for ports in pool.ports[ours].tolist()}
        if {a, b} not in known and not self._closed[a] and (pool.kind[columns] == DIVISION).any():
            # A new link may be one half of a division.
            children |= {min(ports - {a}) for ports in known if len(ports) == 2} - {a ^ 1}
        wanted: list[list[tuple[int, ...]]] = [
            [(a, b)],
            [(a, *sorted((b, other))) for other in sorted(children - {b})],
            [(*sorted((a, other)), b) for other in parents - {a}],
        ]
        links, divisions, merges = (
            np.array([each for each in group if {*each} not in known], int) // 2 for group in wanted
        )
        if count := len(links) + len(divisions) + len(merges):
            pool.add(
                Hypotheses.of(
                    pool.cells,
                    links=links,
                    divisions=divisions,
                    merges=merges,
                    appear=(),
                    disappear=(),
                    reject=(),
                )
            )
            self._added_for |= dict.fromkeys(range(len(pool) - count, len(pool)), (a, b))

    def _allow(self, columns: np.ndarray) -> None:
        pool, covered = self.pool, self.pool.ports[columns]
        partners, must = covered[:, [[2, 3], [2, 3], [0, 1], [0, 1]]], self.must[covered]
        kept = (must < 0) | (must == partners[..., :1]) | (must == partners[..., 1:])
        surplus = self._closed[covered] & ((partners >= 0).sum(axis=2) > (must >= 0).sum(axis=2))
        # What the model did not offer is allowed only while an answer calls for it.
        unasked = (columns >= pool.offered) & (pool.kind[columns] == REJECT) & (must[:, 0, 0] < 0)
        pool.allowed[columns] = kept.all(axis=(1, 2)) & ~surplus.any(axis=1) & ~unasked
        for column in columns[columns >= pool.indexed].tolist():
            a, b = self._added_for[column]
            pool.allowed[column] &= b in self.must[a]

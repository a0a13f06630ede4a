"""The lineage under review, which each answer mends by solving its neighbourhood again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from optitrack.models.hypothesis import DIVISION, MERGE, REJECT, Hypotheses
from optitrack.models.lineage import Lineage
from optitrack.models.lineage_model import LineageModel, LineageSolution
from optitrack.review.claims import Claims, Partners
from optitrack.review.pool import Pool, events, locate
from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.marginals import marginals
from optitrack.solvers.result import SolveError

#: An answer changes the probabilities of what is joined to it by hypotheses more probable than this.
PLAUSIBLE = 0.01
#: A neighbourhood stops growing once it has this many ports.
MOST_PORTS = 400


class Draft:
    """The best lineage that obeys the claims so far, and the probability of every hypothesis.

    Parameters
    ----------
    solution, solver
        The solved model, and the backend that solves parts of it again.
    given
        A lineage to start from in place of the solution's. Where the two differ, its links are kept until an
        answer contradicts them.
    propagate
        If False, an answer only cuts the links that contradict it.
    recorded
        The node features that the cascade recorded.

    Attributes
    ----------
    holder : (ports,) int
        The chosen hypothesis that covers each port.
    edition
        A count of the changes to the links.
    extra
        The (out-port, in-port) links that are claimed but that no hypothesis can hold, as to a third daughter.
    """

    def __init__(
        self,
        solution: LineageSolution,
        solver: str = "auto",
        given: Lineage | None = None,
        propagate: bool = True,
        recorded: pd.DataFrame | None = None,
    ) -> None:
        self.solver, self.propagate, self.recorded = solver, propagate, recorded
        model, best = solution.model, np.flatnonzero(solution.x)
        if given is None:
            self.pool, chosen = Pool(model), best
        else:
            wanted = events(given)
            self.pool = Pool(model, wanted.select(locate(wanted, model.columns) < 0))
            chosen = locate(wanted, self.pool.h)
        pool, self.cells = self.pool, self.pool.cells
        self.most_parents = 1 + bool((pool.kind == MERGE).any())
        self.everything = np.arange(2 * len(self.cells))
        # Arrays over ports have a last entry for the port -1.
        self.holder = np.full(len(self.everything) + 1, -1)
        for columns in (np.flatnonzero(pool.kind[pool.offered :] != REJECT) + pool.offered, chosen):
            self.holder[pool.ports[columns]] = columns[:, None]
        self._insisted = np.setdiff1d(chosen, best, assume_unique=True)
        self._first_partners = np.vstack([self.partners(self.everything), [-1, -1]])
        self.claims, self.extra = Claims(), set[tuple[int, int]]()
        self._must, self._exact = np.full((len(self.holder), 2), -1), np.zeros(len(self.holder), bool)
        self.allowed = (np.arange(len(pool)) < pool.offered) | (pool.kind != REJECT)
        self._belief = np.zeros(len(pool))
        self._added_for: dict[int, tuple[int, int]] = {}  # The link that each added hypothesis serves.
        self.edition = 0
        self._cuts: list[Rows] = []
        self._rules: Rows | None = None
        self._stale: list[np.ndarray] = [self.everything]
        self._unseen: list[np.ndarray] = []

    @classmethod
    def of(cls, start: Any, solver: str, propagate: bool) -> "Draft":
        """The draft of a model, a solution, a cascade, a lineage, or detections in any form."""
        from optitrack.io import read_detections
        from optitrack.models.default import default_model

        if isinstance(start, LineageSolution) and isinstance(start.model, LineageModel):
            return cls(start, solver, None, propagate)
        if isinstance(given := getattr(start, "lineage", start), Lineage):
            recorded = getattr(start, "features", None)
            return cls(default_model(given.cells).solve(solver), solver, given, propagate, recorded)
        model = start if isinstance(start, LineageModel) else default_model(read_detections(start))
        return cls(model.solve(solver), solver, None, propagate)

    def lineage(self) -> Lineage:
        """The present links and rejects."""
        parents = self.partners(self.everything[::2])
        rejected = parents[:, 0] == self.everything[1::2]
        target, slot = np.nonzero((parents >= 0) & ~rejected[:, None])
        extra = np.array(sorted(self.extra), int).reshape(-1, 2) // 2
        source, target = np.append(parents[target, slot] // 2, extra[:, 0]), np.append(target, extra[:, 1])
        return Lineage(self.cells, source, target, rejected=rejected)

    def partners(self, ports: np.ndarray) -> np.ndarray:
        """(n, 2) present partners, as in `Pool.partners`."""
        return self.pool.partners(ports, self.holder[ports])

    def present(self, port: int) -> Partners:
        """One port's present partners, in ascending order."""
        held = self.pool.ports[self.holder[port]].tolist()[2 * (port & 1) :][:2]
        return tuple(sorted(self.claims.linked(port).union(held) - {-1}))

    def is_settled(self, ports: np.ndarray) -> np.ndarray:
        """Whether the claims leave each port no choice of partners."""
        last = self._must[ports, np.where(ports & 1, 1, self.most_parents - 1)]
        return self._exact[ports] | (last >= 0) | (self._must[ports, 0] == ports ^ 1)

    def impose(self, changes: Mapping[int, Partners | None]) -> np.ndarray:
        """Make or withdraw claims, and return the ports that were solved again.

        If the model's own constraints forbid the claims, nothing changes and `SolveError` is raised.
        """
        before = {port: self.claims.of.get(port) for port in changes}
        extra, ports = self.extra, self._claim(changes)
        try:
            obeyed = self.allowed[self.holder[ports]].all() and all(old is None for old in before.values())
            region = ports[:0] if obeyed else self._mend(ports)
        except BaseException:
            self._claim(before)
            raise
        self._stale.append(ports)
        self.edition += len(region) > 0 or extra != self.extra
        return region

    def _claim(self, changes: Mapping[int, Partners | None]) -> np.ndarray:
        """Note the claims, and which hypotheses they allow. Returns the ports that they bear on."""
        claims, touched = self.claims, set(changes)
        for port, partners in changes.items():
            touched |= claims.linked(port)
            claims.put(port, partners)
        while further := set().union(*map(claims.linked, touched)) - touched:
            touched |= further

        held: dict[int, list[int]] = {port: [] for port in touched}
        self.extra = {link for link in self.extra if link[0] not in touched}
        closed = touched & claims.of.keys()
        for a, b in sorted((a, b) for a in touched if a & 1 for b in claims.linked(a)):
            others = held[a] + held[b]
            if len(others) > 1 or (others and len(held[others[0]]) > 1):
                self.extra.add((a, b))
                closed |= {a, b}
            else:
                held[a].append(b)
                held[b].append(a)
        for port, partners in held.items():
            self._must[port], self._exact[port] = [*partners, -1, -1][:2], port in closed
        ports = np.array(sorted(touched), int)
        self._supply(held)

        columns = np.unique(self.pool.covering(ports)[1])
        covered = self.pool.ports[columns]
        partners, must = covered[:, [[2, 3], [2, 3], [0, 1], [0, 1]]], self._must[covered]
        kept = (must < 0) | (must == partners[..., :1]) | (must == partners[..., 1:])
        surplus = self._exact[covered] & ((partners >= 0).sum(axis=2) > (must >= 0).sum(axis=2))
        unasked = (columns >= self.pool.offered) & (self.pool.kind[columns] == REJECT) & (must[:, 0, 0] < 0)
        self.allowed[columns] = kept.all(axis=(1, 2)) & ~surplus.any(axis=1) & ~unasked
        for column in columns[columns >= self.pool.indexed].tolist():
            a, b = self._added_for[column]
            self.allowed[column] &= b in self._must[a]
        return ports

    def _supply(self, held: Mapping[int, list[int]]) -> None:
        """Add the hypotheses that claimed links need and the search missed."""
        pool = self.pool
        for a, b in ((a, b) for a in sorted(held) if a & 1 for b in held[a] if a != b ^ 1):
            columns = pool.covering(np.array([a]))[1]
            ours = [c for c in columns.tolist() if self._added_for.get(c, (a, b)) == (a, b)]
            known = {frozenset(ports) - {-1} for ports in pool.ports[ours].tolist()}
            sisters = set(held[a])
            if frozenset((a, b)) not in known and (pool.kind[columns] == DIVISION).any():
                sisters |= {min(ports - {a}) for ports in known if len(ports) == 2} - {a ^ 1}
            wanted = {
                "links": [(a, b)],
                "divisions": [(a, *sorted((b, c))) for c in sorted(sisters - {b})],
                "merges": [(*sorted((a, c)), b) for c in held[b] if c != a],
            }
            new = {
                kind: [[port // 2 for port in ports] for ports in group if frozenset(ports) not in known]
                for kind, group in wanted.items()
            }
            if any(new.values()):
                pool.add(Hypotheses.of(self.cells, **new, appear=(), disappear=(), reject=()))
                count = len(pool) - len(self.allowed)
                self._added_for |= dict.fromkeys(range(len(self.allowed), len(pool)), (a, b))
                self.allowed = np.append(self.allowed, np.zeros(count, bool))
                self._belief, self._rules = np.append(self._belief, np.zeros(count)), None

    def around(self, ports: np.ndarray, hops: int, least: float = 0.0) -> np.ndarray:
        """The ports within some hypotheses of these, with all the ports of each chosen hypothesis."""
        inside = np.zeros(len(self.holder), bool)
        inside[-1], found = True, []
        for hop in range(hops + 1):
            ports = np.unique(self.pool.ports[self.holder[ports[~inside[ports]]]])
            ports = ports[ports >= 0]
            inside[ports] = True
            found.append(ports)
            if hop == hops or not len(ports) or (hop and sum(map(len, found)) > MOST_PORTS):
                break
            columns = self.pool.covering(ports)[1]
            ports = self.pool.ports[columns[self.allowed[columns] & (self._belief[columns] >= least)]].ravel()
        return np.sort(np.concatenate(found))

    def _program(self, region: np.ndarray, new_links: bool = True) -> tuple[np.ndarray, Rows]:
        """The hypotheses within a region, and the rows on them when all else stays as it is."""
        which, columns = self.pool.covering(region)
        columns, place, counts = np.unique(columns, return_inverse=True, return_counts=True)
        usable = self.allowed[columns] & (counts == (self.pool.ports[columns] >= 0).sum(axis=1))
        if not new_links:
            usable &= self._needs_no_new_link(columns)
        entries, columns = usable[place], columns[usable]
        coordinates = (which[entries], (usable.cumsum() - 1)[place[entries]])
        cover = Rows.of(
            sparse.coo_array((np.ones(entries.sum()), coordinates), (len(region), len(columns))), 1, 1
        )
        if not self.pool.model.constraints:
            return columns, cover
        if self._rules is None:
            self._rules = Rows.stack([rule.rows(self.pool.h) for rule in self.pool.model.constraints])
        outside = self.chosen()
        outside[self.holder[region]] = False
        rules = Rows.stack([self._rules, *self._cuts])
        fixed, matrix = rules.matrix @ outside, rules.matrix[:, columns]
        local = np.flatnonzero((np.diff(matrix.indptr) > 0) | rules.violated(outside))
        bounds = ((bound - fixed)[local] for bound in (rules.lower, rules.upper))
        return columns, Rows.stack([cover, Rows.of(matrix[local], *bounds)])

    def _needs_no_new_link(self, columns: np.ndarray) -> np.ndarray:
        sources, targets = self.pool.ports[columns, :2], self.pool.ports[columns, 2:]
        known = np.concatenate([self._first_partners[sources], self._must[sources]], axis=2)
        old = (known[:, :, None] == targets[:, None, :, None]).any(axis=3)
        return (old | (sources < 0)[:, :, None] | (targets < 0)[:, None]).all(axis=(1, 2))

    def chosen(self) -> np.ndarray:
        """A mask of the chosen hypotheses."""
        chosen = np.zeros(len(self.pool), bool)
        chosen[self.holder[:-1]] = True
        return chosen

    def _mend(self, ports: np.ndarray) -> np.ndarray:
        """Solve around the ports, then around whatever that changed, until nothing more changes."""
        before = self.holder.copy()
        try:
            region = self.around(ports, 2 if self.propagate else 1)
            while len(changed := self._solve(region)) and self.propagate:
                region = np.union1d(region, self.around(changed, 2))
        except BaseException:
            self.holder = before
            raise
        self._stale.append(region[self.holder[region] != before[region]])
        return region

    def _solve(self, region: np.ndarray) -> np.ndarray:
        pool, before, self._cuts = self.pool, self.holder[region], []
        while True:
            columns, rows = self._program(region, self.propagate)
            covered = pool.ports[columns]
            leading, cost = covered.max(axis=1), pool.cost[columns]
            if not self.propagate:
                cost = 1.0 - (covered >= 0).sum(axis=1) + (pool.kind[columns] == REJECT) / 2
            else:
                cost = cost - pool.dear / 2 * np.isin(columns, self._insisted)
            # Of equally good lineages, keep the present one.
            cost = cost - 1e-6 * np.abs(cost).mean() * (self.holder[leading] == columns) / len(region)
            result = solve(BinaryProgram(cost, rows), self.solver)
            if result.vector is None:
                self._cuts = []
                if len(region) < len(self.everything):
                    return self._solve(self.everything)
                raise SolveError("no lineage obeys both the answers and the constraints of the model")
            chosen = columns[result.x > 0]
            self.holder[pool.ports[chosen]] = chosen[:, None]
            cuts = [rule.violations(pool.h, self.chosen()) for rule in pool.model.constraints]
            if not any(map(len, cuts)):
                self._cuts = []
                return region[self.holder[region] != before]
            self._cuts += cuts

    @property
    def belief(self) -> np.ndarray:
        """The probability of each hypothesis. It is brought up to date, near the answers, when asked for."""
        if self._stale:
            inner = region = np.unique(np.concatenate(self._stale))
            if len(inner) < len(self.everything):
                inner = self.around(inner, 3, PLAUSIBLE)
                region = self.around(inner, 2)
            columns, rows = self._program(region)
            fresh = np.zeros(len(self.pool))
            fresh[columns] = marginals(BinaryProgram(self.pool.cost[columns], rows))
            touched = self.pool.covering(inner)[1]
            self._belief[touched] = fresh[touched]
            self._stale = []
            self._unseen.append(inner)
        return self._belief

    def news(self) -> np.ndarray:
        """The ports whose probabilities have been worked out since the last call."""
        _ = self.belief
        ports, self._unseen = np.unique(np.concatenate([self.everything[:0], *self._unseen])), []
        return ports

    def alternatives(self, port: int) -> dict[Partners, float]:
        """The partners that a port may have, with their probabilities."""
        belief, columns = self.belief, self.pool.covering(np.array([port]))[1]
        found: dict[Partners, float] = {}
        for pair, column in zip(self.pool.partners(np.array(port), columns).tolist(), columns, strict=True):
            partners = tuple(partner for partner in pair[::-1] if partner >= 0)
            found[partners] = found.get(partners, 0.0) + float(belief[column])
        total = sum(found.values()) or 1.0
        return {partners: share / total for partners, share in found.items()}

"""The lineage under review, which each answer mends by solving its neighbourhood again."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import logit

from optitrack.io import read_detections
from optitrack.models.default import default_model
from optitrack.models.hypothesis import REJECT
from optitrack.models.lineage import Lineage
from optitrack.models.lineage_model import LineageModel, LineageSolution
from optitrack.review.claims import Partners
from optitrack.review.facts import Facts
from optitrack.review.pool import Pool, events, locate
from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.result import SolveError

#: A neighbourhood stops growing once it has this many ports.
MOST_PORTS = 400


class Draft:
    """The cheapest lineage that obeys the facts so far.

    Parameters
    ----------
    solution, solver
        The solved model, and the backend that solves parts of it again.
    given
        A lineage to start from in place of the solution's. Where the two differ, its links are kept until an
        answer contradicts them.
    recorded
        The node features that the cascade recorded.
    propagate
        If False, an answer only cuts the links that contradict it.

    Attributes
    ----------
    holder : (ports + 1,) int
        The chosen hypothesis that covers each port. The last entry stands for the port -1.
    edition
        A count of the changes to the links.
    touched
        The ports that answers have borne on. Whoever reads it empties it.
    """

    def __init__(
        self,
        solution: LineageSolution,
        solver: str = "auto",
        given: Lineage | None = None,
        recorded: pd.DataFrame | None = None,
        propagate: bool = True,
    ) -> None:
        self.solver, self.propagate, self.recorded = solver, propagate, recorded
        model, best = solution.model, np.flatnonzero(solution.x)
        if given is None:
            pool, chosen = Pool(model), best
        else:
            wanted = events(given)
            pool = Pool(model, wanted.select(locate(wanted, model.columns) < 0))
            chosen = locate(wanted, pool.h)
        self.pool, self.cells, self.facts = pool, pool.cells, Facts(pool)
        self.everything = np.arange(2 * len(self.cells))
        self.holder = np.full(len(self.everything) + 1, -1)
        for columns in (np.flatnonzero(pool.kind[pool.offered :] != REJECT) + pool.offered, chosen):
            self.holder[pool.ports[columns]] = columns[:, None]
        self._insisted = np.setdiff1d(chosen, best, assume_unique=True)
        self._first_partners = np.vstack([self.partners(self.everything), [-1, -1]])
        self._first_holder, self._first_doubt = self.holder.copy(), np.full(len(self.everything), np.nan)
        if given is not None:
            sure = given.probabilities.link.clip(1e-6, 1 - 1e-6)
            for ports in (2 * given.source + 1, 2 * given.target):
                np.fmax.at(self._first_doubt, ports, -logit(sure))
        self.edition, self.touched = 0, [self.everything]

    @classmethod
    def of(cls, start: Any, solver: str, propagate: bool) -> "Draft":
        """The draft of a model, a solution, a cascade, a lineage, or detections in any form."""
        if isinstance(start, LineageSolution) and isinstance(start.model, LineageModel):
            return cls(start, solver, propagate=propagate)
        if isinstance(given := getattr(start, "lineage", start), Lineage):
            recorded = getattr(start, "features", None)
            return cls(default_model(given.cells).solve(solver), solver, given, recorded, propagate)
        model = start if isinstance(start, LineageModel) else default_model(read_detections(start))
        return cls(model.solve(solver), solver, propagate=propagate)

    def partners(self, ports: np.ndarray) -> np.ndarray:
        """(n, 2) partners in the chosen hypotheses, as in `Pool.partners`."""
        return self.pool.partners(ports, self.holder[ports])

    def present(self, port: int) -> Partners:
        """One port's present partners, in ascending order."""
        held = self.pool.ports[self.holder[port]].tolist()[2 * (port & 1) :][:2]
        return tuple(sorted(self.facts.linked(port).union(held) - {-1}))

    def given_doubt(self, ports: np.ndarray) -> np.ndarray:
        """The ``given`` lineage's own log-odds against ports' links, while those last; otherwise NaN."""
        return np.where(self.holder[ports] == self._first_holder[ports], self._first_doubt[ports], np.nan)

    def chosen(self) -> np.ndarray:
        """A mask of the chosen hypotheses."""
        chosen = np.zeros(len(self.pool), bool)
        chosen[self.holder[:-1]] = True
        return chosen

    def lineage(self) -> Lineage:
        """The present links and rejects."""
        parents = self.partners(self.everything[::2])
        rejected = parents[:, 0] == self.everything[1::2]
        target, slot = np.nonzero((parents >= 0) & ~rejected[:, None])
        extra = np.array(sorted(self.facts.extra), int).reshape(-1, 2) // 2
        source, target = np.append(parents[target, slot] // 2, extra[:, 0]), np.append(target, extra[:, 1])
        return Lineage(self.cells, source, target, rejected=rejected)

    def impose(self, changes: Mapping[int, Partners | None]) -> np.ndarray:
        """Make or withdraw claims, and return the ports that were solved again.

        If the model's own constraints forbid the claims, nothing changes and `SolveError` is raised.
        """
        before, extra = {port: self.facts.of.get(port) for port in changes}, self.facts.extra
        try:
            ports = self.facts.change(changes)
            obeyed = self.pool.allowed[self.holder[ports]].all() and set(before.values()) <= {None}
            region = ports[:0] if obeyed else self._mend(ports)
        except BaseException:
            self.facts.change(before)
            raise
        self.touched.append(ports)
        self.edition += len(region) > 0 or extra != self.facts.extra
        return region

    def around(self, ports: np.ndarray, hops: int, least: float = 0.0) -> np.ndarray:
        """The ports that some hypotheses, of odds at least ``least``, lead to. Chosen ones are never cut."""
        pool, inside, found = self.pool, np.zeros(len(self.holder), bool), []
        inside[-1] = True
        for hop in range(hops + 1):
            ports = np.unique(pool.ports[self.holder[ports[~inside[ports]]]])
            ports = ports[ports >= 0]
            inside[ports] = True
            found.append(ports)
            if hop == hops or not len(ports) or (hop and sum(map(len, found)) > MOST_PORTS):
                break
            columns = pool.covering(ports)[1]
            ports = pool.ports[columns[pool.allowed[columns] & (pool.odds[columns] >= least)]].ravel()
        return np.sort(np.concatenate(found))

    def program(
        self, region: np.ndarray, cuts: Sequence[Rows] = (), new_links: bool = True
    ) -> tuple[np.ndarray, Rows]:
        """The hypotheses within a region, and the rows on them when all else stays as it is."""
        pool = self.pool
        which, columns = pool.covering(region)
        columns, place, counts = np.unique(columns, return_inverse=True, return_counts=True)
        usable = pool.allowed[columns] & (counts == (pool.ports[columns] >= 0).sum(axis=1))
        if not new_links:
            usable &= self._needs_no_new_link(columns)
        entries, columns = usable[place], columns[usable]
        coordinates = (which[entries], (usable.cumsum() - 1)[place[entries]])
        matrix = sparse.coo_array((np.ones(entries.sum()), coordinates), (len(region), len(columns)))
        cover = Rows.of(matrix, 1, 1)
        if not pool.model.constraints:
            return columns, cover
        outside, rules = self.chosen(), Rows.stack([pool.rules, *cuts])
        outside[self.holder[region]] = False
        fixed, matrix = rules.matrix @ outside, rules.matrix[:, columns]
        local = np.flatnonzero((np.diff(matrix.indptr) > 0) | rules.violated(outside))
        bounds = ((bound - fixed)[local] for bound in (rules.lower, rules.upper))
        return columns, Rows.stack([cover, Rows.of(matrix[local], *bounds)])

    def _needs_no_new_link(self, columns: np.ndarray) -> np.ndarray:
        sources, targets = self.pool.ports[columns, :2], self.pool.ports[columns, 2:]
        known = np.concatenate([self._first_partners[sources], self.facts.must[sources]], axis=2)
        old = (known[:, :, None] == targets[:, None, :, None]).any(axis=3)
        return (old | (sources < 0)[:, :, None] | (targets < 0)[:, None]).all(axis=(1, 2))

    def _mend(self, ports: np.ndarray) -> np.ndarray:
        """Solve around the ports, then around whatever that changed, until the region holds it all."""
        before, region = self.holder.copy(), ports[:0]
        try:
            wider = self.around(ports, 3 if self.propagate else 1)
            while len(wider) > len(region):
                region, changed = wider, self._solve(wider)
                if self.propagate:
                    wider = np.union1d(region, self.around(changed, 2))
        except BaseException:
            self.holder = before
            raise
        self.touched.append(np.flatnonzero(self.holder[:-1] != before[:-1]))
        return region

    def _solve(self, region: np.ndarray) -> np.ndarray:
        """Choose the region's hypotheses afresh, and return the ports where that changes anything."""
        pool, before = self.pool, self.holder[region]
        cuts: list[Rows] = []
        while True:
            columns, rows = self.program(region, cuts, self.propagate)
            covered = pool.ports[columns]
            if self.propagate:
                cost = pool.cost[columns] - pool.dear / 2 * np.isin(columns, self._insisted)
            else:  # Keep as many links as can be kept.
                cost = 1.0 - (covered >= 0).sum(axis=1) + (pool.kind[columns] == REJECT) / 2
            # Of equally good lineages, keep the present one.
            cost -= 1e-5 * np.abs(cost).mean() * (self.holder[covered.max(axis=1)] == columns)
            result = solve(BinaryProgram(cost, rows), self.solver)
            if result.vector is None:
                if len(region) < len(self.everything):
                    return self._solve(self.everything)
                raise SolveError("no lineage obeys both the answers and the constraints of the model")
            chosen = columns[result.x > 0]
            self.holder[pool.ports[chosen]] = chosen[:, None]
            broken = [rule.violations(pool.h, self.chosen()) for rule in pool.model.constraints]
            if not any(map(len, broken)):
                return region[self.holder[region] != before]
            cuts += broken

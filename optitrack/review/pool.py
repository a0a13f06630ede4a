"""A priced set of hypotheses that can be searched by port and added to."""

from functools import cached_property

import numpy as np

from optitrack.models.hypothesis import APPEAR, DISAPPEAR, REJECT, Hypotheses
from optitrack.models.lineage import Lineage
from optitrack.models.partition import PartitionModel
from optitrack.solvers.forms.binary import Rows


class Pool:
    """A model's hypotheses, then those that a review needs besides.

    Attributes
    ----------
    ports : (n, 4) int32
        Two out-ports and two in-ports for each hypothesis, or -1.
    allowed, odds : (n,)
        What `Facts` and `Beliefs` make of each hypothesis.
    offered, indexed
        The hypotheses before ``offered`` are the model's, and those after ``indexed`` were added for answers.
    """

    def __init__(self, model: PartitionModel, more: Hypotheses | None = None) -> None:
        self.model, self.cells = model, model.columns.cells
        h, cost = model.columns, model.cost
        if more is not None:
            h, cost = h + more, np.append(cost, self._price(more))
        # Any detection may turn out to start, to end or to be false. Where the model rules that out, it costs
        # so much that only an answer can bring it about.
        rows = np.arange(len(self.cells))
        appear, disappear, reject = (
            np.setdiff1d(rows, side[h.kind == kind, 0])
            for kind, side in ((APPEAR, h.target), (DISAPPEAR, h.source), (REJECT, h.target))
        )
        self.offered = len(h)
        self.h = h + Hypotheses.of(self.cells, appear=appear, disappear=disappear, reject=reject)
        self.dear = 10 * np.abs(cost).max(initial=10)
        self.cost = np.append(cost, np.full(len(self.h) - len(h), self.dear))
        self.ports, self.kind = ports_of(self.h), self.h.kind
        self._index, self.indexed = self.h.ports, len(self.h)
        self.allowed = (np.arange(len(self)) < self.offered) | (self.kind != REJECT)
        self.odds = np.zeros(len(self))

    def __len__(self) -> int:
        return len(self.cost)

    def _price(self, h: Hypotheses) -> np.ndarray:
        return sum((term.weight * term.values(h) for term in self.model.costs), np.zeros(len(h)))

    def add(self, h: Hypotheses) -> None:
        self.cost = np.append(self.cost, self._price(h))
        self.h += h
        self.ports, self.kind = np.concatenate([self.ports, ports_of(h)]), self.h.kind
        self.allowed, self.odds = (np.pad(each, (0, len(h))) for each in (self.allowed, self.odds))
        vars(self).pop("rules", None)

    @cached_property
    def rules(self) -> Rows:
        """The rows of the model's own constraints."""
        return Rows.stack([constraint.rows(self.h) for constraint in self.model.constraints])

    def covering(self, ports: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every pair of an index into ``ports``, which ascend, and a hypothesis that covers that port."""
        starts = self._index.indptr[ports]
        counts = self._index.indptr[ports + 1] - starts
        which = np.repeat(np.arange(len(ports)), counts)
        columns = self._index.indices[(starts - counts.cumsum() + counts)[which] + np.arange(len(which))]
        if len(self) > self.indexed and len(ports):
            added = self.ports[self.indexed :]
            place = np.searchsorted(ports, added).clip(max=len(ports) - 1)
            hit = ports[place] == added
            which, columns = np.append(which, place[hit]), np.append(columns, self.indexed + hit.nonzero()[0])
        return which, columns

    def partners(self, ports: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(n, 2) partners that each port has in the hypothesis beside it: the larger first, then -1."""
        first = 4 * columns.astype(np.int64) + 2 * (ports & 1)
        a, b = self.ports.ravel()[first], self.ports.ravel()[first + 1]
        return np.column_stack([np.maximum(a, b), np.minimum(a, b)])


def ports_of(h: Hypotheses) -> np.ndarray:
    return np.hstack([2 * h.source + 1, 2 * h.target]).clip(-1).astype(np.int32)


def events(lineage: Lineage) -> Hypotheses:
    """The hypotheses that make up a lineage."""
    source, target = lineage.source, lineage.target
    children, parents = lineage.child_counts[source], lineage.parent_counts[target]
    if (children + parents > 3).any():
        tangled = lineage.cells.ids[source[children + parents > 3][0]]
        raise ValueError(
            f"a review starts from moves, divisions in two and merges of two; the links of id {tangled} are "
            "more tangled than that"
        )
    links = np.column_stack([source, target])
    divisions, merges = links[children == 2], links[parents == 2]
    return Hypotheses.of(
        lineage.cells,
        links=links[children + parents == 2],
        divisions=divisions[np.lexsort(divisions.T[::-1])].reshape(-1, 4)[:, [0, 1, 3]],
        merges=merges[np.lexsort(merges.T)].reshape(-1, 4)[:, [0, 2, 3]],
        appear=np.flatnonzero((lineage.parent_counts == 0) & ~lineage.rejected),
        disappear=np.flatnonzero((lineage.child_counts == 0) & ~lineage.rejected),
        reject=np.flatnonzero(lineage.rejected),
    )


def locate(wanted: Hypotheses, among: Hypotheses) -> np.ndarray:
    """For hypotheses that share no port, the index of each in ``among``, or -1."""
    ours, theirs = (np.sort(ports_of(h), axis=1) for h in (wanted, among))
    by_port = np.full(2 * len(wanted.cells), -1)
    by_port[ours[:, -1]] = np.arange(len(ours))
    guess, found = by_port[theirs[:, -1]], np.full(len(ours), -1)
    same = (guess >= 0) & (ours[guess] == theirs).all(axis=1)
    found[guess[same]] = np.flatnonzero(same)
    return found

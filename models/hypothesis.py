"""Hypotheses: the events that may explain each detection, held as arrays.

Every detection has an in-port and an out-port. A hypothesis covers the out-ports of its sources and the
in-ports of its targets, and a lineage is a set of hypotheses that covers each port exactly once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from optitrack.models.detections import Detections
from optitrack.models.model import Described
from optitrack.solvers.forms.binary import Rows
from optitrack.solvers.forms.flow import MinCostFlow

if TYPE_CHECKING:
    from optitrack.models.search import Search

KINDS = ("move", "gap", "division", "merge", "appear", "disappear", "reject")
MOVE, GAP, DIVISION, MERGE, APPEAR, DISAPPEAR, REJECT = range(len(KINDS))


@dataclass(frozen=True, eq=False, repr=False)
class Hypotheses(Described):
    """Candidate events over some detections. `optitrack.hypotheses` searches for them; `of` takes a list.

    Attributes
    ----------
    kind : (n,) int8
        Indices into `KINDS`.
    source, target : (n, 2) int32
        Rows of ``cells``, or -1. Only a merge has a second source, and only a division a second target.
    search
        What found them, for saving a recipe.
    """

    cells: Detections
    kind: np.ndarray
    source: np.ndarray
    target: np.ndarray
    search: "Search | None" = None

    @classmethod
    def of(
        cls,
        cells: Detections,
        *,
        links: ArrayLike = (),
        divisions: ArrayLike = (),
        merges: ArrayLike = (),
        appear: ArrayLike | None = None,
        disappear: ArrayLike | None = None,
        reject: ArrayLike | None = None,
        search: "Search | None" = None,
    ) -> "Hypotheses":
        """Hypotheses from rows of ``cells``.

        ``links`` holds (source, target), ``divisions`` (mother, daughter, daughter) and ``merges`` (source,
        source, target). ``appear``, ``disappear`` and ``reject`` are every row by default. ``reject`` may
        hold (last, first) rows of tracklets. A port that no hypothesis touches need not be covered.
        """
        ends = [
            np.arange(len(cells)) if rows is None else np.asarray(rows)
            for rows in (appear, disappear, reject)
        ]
        if ends[2].ndim == 1:
            ends[2] = np.column_stack([ends[2], ends[2]])
        # Where each kind's entries go among (source, second source, target, second target).
        places = {
            MOVE: [0, 2],
            DIVISION: [0, 2, 3],
            MERGE: [0, 1, 2],
            APPEAR: [2],
            DISAPPEAR: [0],
            REJECT: [0, 2],
        }
        given = [links, divisions, merges, *ends]
        blocks = [
            np.reshape(rows, (-1, len(place))) for rows, place in zip(given, places.values(), strict=True)
        ]
        kind = np.repeat(np.array(list(places), np.int8), list(map(len, blocks)))
        table, start = np.full((len(kind), 4), -1, np.int32), 0
        for block, place in zip(blocks, places.values(), strict=True):
            table[start : start + len(block), place] = block
            start += len(block)
        moves = table[: len(blocks[0])]
        kind[: len(moves)] = np.where(cells.time[moves[:, 2]] - cells.time[moves[:, 0]] > 1, GAP, MOVE)
        return cls(cells, kind, table[:, :2].copy(), table[:, 2:].copy(), search)

    def __post_init__(self) -> None:
        for array in (self.kind, self.source, self.target):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.kind)

    def is_a(self, *kinds: str) -> np.ndarray:
        """A mask of the hypotheses of these kinds."""
        if unknown := set(kinds) - set(KINDS):
            raise ValueError(f"there is no hypothesis kind {unknown.pop()!r}; use one of {', '.join(KINDS)}")
        return _among(kinds)[self.kind]

    def select(self, which: np.ndarray) -> "Hypotheses":
        """Some of the hypotheses, by index or mask."""
        index = np.flatnonzero(which) if which.dtype == bool else which
        return Hypotheses(
            self.cells, self.kind[index], self.source.take(index, 0), self.target.take(index, 0)
        )

    def __add__(self, other: "Hypotheses") -> "Hypotheses":
        if not len(other):
            return self
        parts = [(each.kind, each.source, each.target) for each in (self, other)]
        kind, source, target = map(np.concatenate, zip(*parts, strict=True))
        return Hypotheses(self.cells, kind, source, target)

    @cached_property
    def without_rejects(self) -> "Hypotheses":
        return self.select(self.kind != REJECT)

    def links(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The hypothesis, source and target of every link within a move, gap, division or merge."""
        first, divisions, merges = (
            np.flatnonzero(mask) for mask in (self.kind <= MERGE, self.kind == DIVISION, self.kind == MERGE)
        )
        return (
            np.concatenate([first, divisions, merges]),
            np.concatenate([self.source[first, 0], self.source[divisions, 0], self.source[merges, 1]]),
            np.concatenate([self.target[first, 0], self.target[divisions, 1], self.target[merges, 0]]),
        )

    @cached_property
    def distinct_links(self) -> tuple[np.ndarray, np.ndarray, sparse.coo_array]:
        """Source and target of each distinct link, and the hypotheses × links matrix of which holds which."""
        holder, source, target = self.links()
        count = max(len(self.cells), 1)
        link, keys = pd.factorize(source.astype(np.int64) * count + target)
        holds = sparse.coo_array((np.ones(len(link)), (holder, link)), shape=(len(self), len(keys)))
        return keys // count, keys % count, holds

    @cached_property
    def ports(self) -> sparse.csr_array:
        """The ports × hypotheses matrix. Row 2i is the in-port of detection i, and 2i + 1 its out-port."""
        ports = np.empty((len(self), 4), np.int32)
        ports[:, :2], ports[:, 2:] = 2 * self.source + 1, 2 * self.target
        sizes = np.array([2, 2, 3, 3, 1, 1, 2], np.int32)[self.kind]
        starts = np.append(np.int32(0), np.cumsum(sizes, dtype=np.int32))
        shape = (2 * len(self.cells), len(self))
        return sparse.csc_array((np.ones(starts[-1]), ports[ports >= 0], starts), shape=shape).tocsr()

    @cached_property
    def cover(self) -> Rows:
        """The rows that say that each port is covered once."""
        used = np.diff(self.ports.indptr) > 0
        return Rows.of(self.ports if used.all() else self.ports[used], 1, 1)

    def flow(self, cost: np.ndarray) -> MinCostFlow:
        """Covering the ports as a flow from out-ports to in-ports, given no divisions or merges."""
        hub = 2 * len(self.cells)  # Appearances leave it and disappearances enter it.
        tail = np.where(self.kind == APPEAR, hub, 2 * self.source[:, 0] + 1)
        head = np.where(self.kind == DISAPPEAR, hub, 2 * self.target[:, 0])
        supply = np.zeros(hub + 1, np.int64)
        supply[tail], supply[head] = 1, -1
        supply[hub] = -supply[:hub].sum()
        return MinCostFlow(cost, tail, head, supply)

    def entering(self, row: int, *kinds: str) -> np.ndarray:
        """The hypotheses, of any kind or of these, that cover a detection's in-port."""
        return self._covering(2 * row, kinds)

    def leaving(self, row: int, *kinds: str) -> np.ndarray:
        """The hypotheses, of any kind or of these, that cover a detection's out-port."""
        return self._covering(2 * row + 1, kinds)

    def linking(self, source: int, target: int) -> np.ndarray:
        """The hypotheses that hold the link between two rows."""
        columns = self.leaving(source, "move", "gap", "division", "merge")
        return columns[(self.target[columns] == target).any(axis=1)]

    def _covering(self, port: int, kinds: Sequence[str]) -> np.ndarray:
        columns = self.ports.indices[self.ports.indptr[port] : self.ports.indptr[port + 1]]
        return columns[_among(kinds)[self.kind[columns]]] if kinds else columns

    def to_dataframe(self) -> pd.DataFrame:
        """A row per hypothesis: its kind and the ids that it joins, with -1 for none."""
        ids = np.append(self.cells.ids, -1)[np.hstack([self.source, self.target])]
        table = pd.DataFrame(ids, columns=["source", "second_source", "target", "second_target"])
        table.insert(0, "kind", pd.Categorical.from_codes(self.kind, KINDS))
        return table

    def __str__(self) -> str:
        counts = zip(np.bincount(self.kind, minlength=len(KINDS)), KINDS, strict=True)
        return ", ".join(f"{count:,} {kind}" for count, kind in counts if count) or "none"

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {
            "detections": [self.cells],
            "search": [self.search, *self.search.findings(self.cells)] if self.search else [],
            "hypotheses": [self],
        }


def _among(kinds: Sequence[str]) -> np.ndarray:
    return np.array([kind in kinds for kind in KINDS])

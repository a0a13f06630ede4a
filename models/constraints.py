"""Hard constraints on a lineage. Detections are named by id."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from optitrack.models.detections import Detections
from optitrack.models.hypothesis import DIVISION, GAP, REJECT, Hypotheses
from optitrack.models.parts import Part, register
from optitrack.solvers.forms.binary import Rows


class Needs(NamedTuple):
    """Links (source, target) and rejects, by row, that must be among the hypotheses."""

    links: Sequence[tuple[int, int]] = ()
    rejects: ArrayLike = ()


@dataclass(frozen=True)
class Constraint(Part):
    """A rule that the lineage must obey. A subclass overrides `rows`, or `violations` if it is lazy."""

    def needs(self, cells: Detections) -> Needs:
        """What to add to the hypotheses if the search missed it."""
        return Needs()

    def rows(self, h: Hypotheses) -> Rows:
        """Linear rows over the hypotheses."""
        return Rows.sums([], len(h))

    def violations(self, h: Hypotheses, chosen: np.ndarray) -> Rows:
        """Rows that the ``chosen`` hypotheses (a mask) break. They are added before solving again."""
        return Rows.sums([], len(h))


def _exactly(count: int, h: Hypotheses, *groups: np.ndarray) -> Rows:
    return Rows.sums(groups, len(h), count, count)


def _link_rows(constraint: Constraint, cells: Detections, source: int, target: int) -> tuple[int, int]:
    first, second = cells.rows([source, target]).tolist()
    if cells.t[first] >= cells.t[second]:
        frames = f"{source} is in frame {cells.t[first]} and {target} in frame {cells.t[second]}"
        raise ValueError(f"{constraint} does not go forward in time: {frames}")
    return first, second


@register
@dataclass(frozen=True)
class Link(Constraint):
    """``source`` becomes ``target``, by a move or as one part of a division or merge."""

    source: int
    target: int

    def needs(self, cells: Detections) -> Needs:
        return Needs([_link_rows(self, cells, self.source, self.target)])

    def rows(self, h: Hypotheses) -> Rows:
        return _exactly(1, h, h.linking(*_link_rows(self, h.cells, self.source, self.target)))


@register
@dataclass(frozen=True)
class NoLink(Constraint):
    """``source`` does not become ``target``."""

    source: int
    target: int

    def rows(self, h: Hypotheses) -> Rows:
        return _exactly(0, h, h.linking(*_link_rows(self, h.cells, self.source, self.target)))


@dataclass(frozen=True)
class _Division(Constraint):
    mother: int
    daughters: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if self.daughters is not None and (np.shape(self.daughters) != (2,) or len(set(self.daughters)) != 2):
            raise ValueError(f"{self} needs a pair of two different daughters, or none")

    def _links(self, cells: Detections) -> list[tuple[int, int]]:
        daughters = () if self.daughters is None else self.daughters
        return [_link_rows(self, cells, self.mother, daughter) for daughter in daughters]

    def _columns(self, h: Hypotheses) -> np.ndarray:
        columns = h.leaving(int(h.cells.rows(self.mother)), "division")
        for link in self._links(h.cells):
            columns = np.intersect1d(columns, h.linking(*link))
        return columns


@register
class Division(_Division):
    """``mother`` divides, into these two ``daughters`` if they are given."""

    def needs(self, cells: Detections) -> Needs:
        return Needs(self._links(cells))

    def rows(self, h: Hypotheses) -> Rows:
        return _exactly(1, h, self._columns(h))


@register
class NoDivision(_Division):
    """``mother`` does not divide, or not into these two ``daughters``."""

    def rows(self, h: Hypotheses) -> Rows:
        return _exactly(0, h, self._columns(h))


@dataclass(frozen=True)
class _OnDetection(Constraint):
    id: int

    def _row(self, cells: Detections) -> int:
        return int(cells.rows(self.id))


@register
class Detection(_OnDetection):
    """The detection is real."""

    def rows(self, h: Hypotheses) -> Rows:
        return _exactly(0, h, h.entering(self._row(h.cells), "reject"))


@register
class NoDetection(_OnDetection):
    """The detection is false."""

    def needs(self, cells: Detections) -> Needs:
        return Needs(rejects=[self._row(cells)])

    def rows(self, h: Hypotheses) -> Rows:
        return _exactly(1, h, h.entering(self._row(h.cells), "reject"))


@register
class Appear(_OnDetection):
    """The detection is real and has no parent."""

    def rows(self, h: Hypotheses) -> Rows:
        return _exactly(1, h, h.entering(self._row(h.cells), "appear"))


@register
class Disappear(_OnDetection):
    """The detection is real and has no child."""

    def rows(self, h: Hypotheses) -> Rows:
        return _exactly(1, h, h.leaving(self._row(h.cells), "disappear"))


@register
@dataclass(frozen=True, init=False)
class Exclusion(Constraint):
    """At most one detection of each set is real, as with nested candidates for one cell.

    ``sets`` is one set of ids, or a list of them. The detections that lose are left out of the lineage.
    """

    sets: tuple[tuple[int, ...], ...]

    def __init__(self, sets: Iterable[int] | Iterable[Iterable[int]]) -> None:
        given: list = list(sets)
        nested = given if not given or isinstance(given[0], Iterable) else [given]
        object.__setattr__(self, "sets", tuple(tuple(dict.fromkeys(members)) for members in nested))

    def members(self, cells: Detections) -> np.ndarray:
        """The rows of all the sets, end to end."""
        return cells.rows(list(chain.from_iterable(self.sets)))

    def needs(self, cells: Detections) -> Needs:
        return Needs(rejects=self.members(cells))

    def rows(self, h: Hypotheses) -> Rows:
        rejects, reject_of = np.flatnonzero(h.kind == REJECT), np.zeros(len(h.cells), np.int32)
        reject_of[h.target[rejects, 0]] = rejects
        starts = np.cumsum([0, *map(len, self.sets)], dtype=np.int32)
        entries = (np.ones(starts[-1]), reject_of[self.members(h.cells)], starts)
        return Rows.of(sparse.csr_array(entries, shape=(len(self.sets), len(h))), lower=np.diff(starts) - 1)


@register
@dataclass(frozen=True)
class MinCycle(Constraint):
    """A daughter divides at least ``frames`` frames after her mother did."""

    frames: int

    def violations(self, h: Hypotheses, chosen: np.ndarray) -> Rows:
        entered_by = np.full(len(h.cells) + 1, -1)
        entered_by[h.target[chosen]] = np.flatnonzero(chosen)[:, None]
        t, groups, limits = h.cells.t, [], []
        for daughter in h.source[chosen & (h.kind == DIVISION), 0]:
            # Walk back from a division to the one before. No two divisions may have this path between them.
            row, path = daughter, []
            while (
                (step := entered_by[row]) >= 0 and h.kind[step] <= GAP and t[daughter] - t[row] < self.frames
            ):
                path.append(step)
                row = h.source[step, 0]
            births = h.entering(row, "division")
            births = births[t[daughter] - t[h.source[births, 0]] < self.frames]
            if chosen[births].any():
                groups.append(np.concatenate([births, np.array(path, int), h.leaving(daughter, "division")]))
                limits.append(len(path) + 1)
        return Rows.sums(groups, len(h), upper=limits)


@dataclass(frozen=True)
class Linear(Constraint):
    """``lower <= coefficients(h) @ x <= upper``, where x is 1 for each chosen hypothesis of ``h``.

    The function returns one row of coefficients or a matrix of them, which may be sparse.

    Examples
    --------
    >>> at_most_ten_divisions = Linear(lambda h: h.is_a("division"), upper=10)
    """

    coefficients: Callable[[Hypotheses], ArrayLike]
    lower: ArrayLike = -np.inf
    upper: ArrayLike = np.inf

    def rows(self, h: Hypotheses) -> Rows:
        given = self.coefficients(h)
        rows = Rows.of(given if sparse.issparse(given) else np.atleast_2d(given), self.lower, self.upper)
        if rows.matrix.shape[1] != len(h) or not np.isfinite(rows.matrix.data).all():
            raise ValueError(f"{self} needs a finite coefficient for each of the {len(h):,} hypotheses")
        if np.isnan(rows.lower).any() or np.isnan(rows.upper).any():
            raise ValueError(f"{self} has a bound that is not a number")
        rows.matrix.sum_duplicates()
        rows.matrix.eliminate_zeros()
        return rows

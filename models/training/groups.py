"""The probability that exactly one candidate of a group is on (Ramesh and Tasdizen 2018, eq. 3)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy import sparse

NEARLY_ONE = 1 - 1e-12


@dataclass(frozen=True, eq=False)
class Groups:
    """Sets of rival candidates, such as the links into a detection or the regions on a path of a tree.

    Attributes
    ----------
    members : (groups, candidates) sparse array
        Which candidates each group holds.
    none : (groups,)
        How acceptable it is, from 0 to 1, that no member is on.
    weight : (groups,)
        A factor on each group's residual, such as the probability that its detection is real.
    """

    members: sparse.csr_array
    none: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(cls, members: Any, none: ArrayLike = 1.0, weight: ArrayLike = 1.0) -> "Groups":
        """Groups from a dense or sparse membership matrix."""
        matrix = sparse.csr_array(members, dtype=float)
        matrix.eliminate_zeros()
        return cls(matrix, *(np.full(matrix.shape[0], each, float) for each in (none, weight)))

    @classmethod
    def by(cls, group: np.ndarray, count: int, none: ArrayLike = 1.0, weight: ArrayLike = 1.0) -> "Groups":
        """``count`` groups, from the group of each candidate."""
        entries = (np.ones(len(group)), (group, np.arange(len(group))))
        return cls.of(sparse.coo_array(entries, shape=(count, len(group))), none, weight)

    def exactly_one(self, odds: np.ndarray, exact: bool = False) -> tuple[np.ndarray, sparse.csr_array]:
        """G for each group, and its Jacobian by the candidates' logits, in time linear in the members.

        With t_j the probability that only j is on, and t_0 that none is times ``none``, G is the published
        1 − Π(1 − t_j) or, if ``exact``, Σ t_j.

        Examples
        --------
        >>> p = np.array([0.9, 0.2, 0.1])
        >>> Groups.of([[1, 1, 1]], none=0.1).exactly_one(p / (1 - p))[0].round(5)
        array([0.65957])
        """
        starts, columns = self.members.indptr, self.members.indices
        value, slope = np.empty(len(self.none)), np.empty(len(columns))
        _exactly_one(starts, odds[columns], self.none, exact, value, slope)
        return value, sparse.csr_array((slope, columns, starts), shape=self.members.shape)


@njit(cache=True, nogil=True, error_model="numpy")
def _exactly_one(
    starts: np.ndarray, odds: np.ndarray, none: np.ndarray, exact: bool, value: np.ndarray, slope: np.ndarray
) -> None:
    for group in range(len(none)):
        first, last = starts[group], starts[group + 1]
        product = 1.0
        for k in range(first, last):
            product *= 1 + odds[k]
        all_off = 1 / product
        t = min(none[group] * all_off, NEARLY_ONE)
        neither, total = 1 - t, (t if exact else t / (1 - t))
        for k in range(first, last):
            t = min(odds[k] * all_off, NEARLY_ONE)
            slope[k] = t if exact else t / (1 - t)
            neither *= 1 - t
            total += slope[k]
        value[group] = total if exact else 1 - neither
        for k in range(first, last):
            slope[k] = (slope[k] - total * odds[k] / (1 + odds[k])) * (1.0 if exact else neither)

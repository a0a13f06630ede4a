"""The binary program, which every other discrete form converts to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from optitrack.solvers.forms.form import Form


@dataclass(frozen=True, eq=False)
class Rows:
    """Linear constraints ``lower <= matrix @ x <= upper``."""

    matrix: sparse.csr_array
    lower: np.ndarray
    upper: np.ndarray

    def __len__(self) -> int:
        return len(self.lower)

    @classmethod
    def of(cls, matrix: ArrayLike, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> "Rows":
        """Rows from a dense or sparse matrix, with bounds that may be scalars."""
        rows = sparse.csr_array(matrix, dtype=float)
        return cls(rows, *(np.full(rows.shape[0], bound, float) for bound in (lower, upper)))

    @classmethod
    def sums(
        cls, groups: Sequence[np.ndarray], size: int, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf
    ) -> "Rows":
        """One row for each group of columns, bounding how many of them are chosen."""
        columns = np.concatenate([np.empty(0, np.int32), *groups], dtype=np.int32)
        starts = np.cumsum([0, *map(len, groups)], dtype=np.int32)
        matrix = sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(groups), size))
        return cls.of(matrix, lower, upper)

    @classmethod
    def stack(cls, parts: Sequence["Rows"]) -> "Rows":
        """The rows of all the parts, in order."""
        return parts[0] if len(parts) == 1 else _Stack([each for part in parts for each in part.parts])

    @property
    def parts(self) -> Sequence["Rows"]:
        """What these rows were stacked from."""
        return [self]

    def violated(self, x: np.ndarray) -> np.ndarray:
        """A mask of the rows that ``x`` breaks."""
        activity = self.matrix @ x
        return (activity < self.lower - 1e-6) | (activity > self.upper + 1e-6)


class _Stack(Rows):
    """Rows that join their parts' matrices only if asked, since a warm start needs just the new ones."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        lower, upper = (
            np.concatenate([getattr(part, side) for part in parts]) for side in ("lower", "upper")
        )
        vars(self).update(_parts=parts, lower=lower, upper=upper)

    @property
    def parts(self) -> Sequence[Rows]:
        return vars(self)["_parts"]

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return sparse.vstack([part.matrix for part in self.parts], format="csr")

    def violated(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([part.violated(x) for part in self.parts])


@dataclass(frozen=True, eq=False)
class BinaryProgram(Form):
    """Minimise ``cost @ x`` over x in {0, 1}ⁿ, subject to ``rows``."""

    cost: np.ndarray
    rows: Rows

    title = "binary program"

    @property
    def size(self) -> int:
        return len(self.cost)

    def objective(self, x: np.ndarray) -> float:
        return float(np.einsum("i,i", self.cost, x))

    def is_feasible(self, x: np.ndarray) -> bool:
        return not self.rows.violated(x).any()

    @cached_property
    def scale(self) -> float:
        """A power of two that lifts the small costs well above solvers' absolute tolerances."""
        sizes = np.abs(self.cost[self.cost != 0])
        if not len(sizes):
            return 1.0
        small = np.quantile(sizes[:: len(sizes) // 2000 + 1], 0.1)
        return float(2 ** np.round(np.log2(min(max(1 / small, 1), 1e9 / sizes.max()))))


def integer_costs(cost: np.ndarray, largest: float) -> tuple[np.ndarray, float]:
    """Costs as whole numbers of size up to ``largest``, and the factor that was applied.

    Raises if overflow leaves too few digits for objectives to agree to 1e-6.
    """
    if largest < 2**24:
        raise OverflowError("the problem is too large for a solver that needs whole-number costs")
    top = np.abs(cost).max(initial=0)
    factor = float(2 ** np.floor(np.log2(largest / top))) if top else 1.0
    return np.rint(cost * factor).astype(np.int64), factor

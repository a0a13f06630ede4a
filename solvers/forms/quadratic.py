"""The nonnegative quadratic program, as a sum of squares over linear operators."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optitrack.solvers.forms.form import Form
from optitrack.solvers.operators import Operator


@dataclass(frozen=True, eq=False)
class Square:
    """Σ ``weight`` · (``operator`` x − ``target``)². Weight and target are numbers or grids."""

    operator: Operator
    weight: np.ndarray | float = 1.0
    target: np.ndarray | float = 0.0

    def residual(self, x: np.ndarray) -> np.ndarray:
        return self.operator.apply(x) - self.target

    def value(self, x: np.ndarray) -> float:
        residual = self.residual(x)
        return float(np.vdot(self.weight * residual, residual))


@dataclass(frozen=True, eq=False)
class NonnegativeQP(Form):
    """Minimise the sum of ``squares`` plus Σ ``linear`` · x, over grids x ≥ 0 in the shape of ``linear``."""

    squares: Sequence[Square]
    linear: np.ndarray

    title = "nonnegative QP"
    binary = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.linear.shape

    @property
    def size(self) -> int:
        return self.linear.size

    def objective(self, x: np.ndarray) -> float:
        grid = np.asarray(x, float).reshape(self.shape)
        return float(np.vdot(self.linear, grid)) + sum(square.value(grid) for square in self.squares)

    def value_and_gradient(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective at a grid, and its gradient."""
        value, gradient = float(np.vdot(self.linear, x)), self.linear.astype(float)
        for square in self.squares:
            residual = square.residual(x)
            weighted = square.weight * residual
            value += float(np.vdot(weighted, residual))
            gradient += 2 * square.operator.adjoint(weighted)
        return value, gradient

    def is_feasible(self, x: np.ndarray) -> bool:
        return bool(x.min() >= 0 and x.max() < np.inf)

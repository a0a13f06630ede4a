"""A differentiable objective with no constraints."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from optitrack.solvers.forms.form import Form


@dataclass(frozen=True, eq=False)
class SmoothProblem(Form):
    """Find a local minimum near ``start`` of ``function``, which returns its value and its gradient.

    Backends take a step of length one to be a modest one, so scale the variables accordingly.
    """

    function: Callable[[np.ndarray], tuple[float, np.ndarray]]
    start: np.ndarray

    title = "smooth problem"
    binary = False

    @property
    def size(self) -> int:
        return len(self.start)

    def objective(self, x: np.ndarray) -> float:
        return float(self.function(x)[0])

    def warm_up(self) -> None:
        self.function(self.start)

    def is_feasible(self, x: np.ndarray) -> bool:
        return bool(np.isfinite(x).all())

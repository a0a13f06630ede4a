"""Restoring an artefact-free image from one or more microscope images of the same specimen."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optitrack.models.images import on_grid, same_shape
from optitrack.models.model import Model, Solution
from optitrack.models.restoration.terms import Canvas, Data, RestorationTerm
from optitrack.solvers.forms.quadratic import NonnegativeQP, Square
from optitrack.solvers.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RestorationSolution(Solution):
    """A solved restoration: ``image`` is the answer."""

    model: "RestorationModel"

    @cached_property
    def image(self) -> np.ndarray:
        """The restored image, which is zero on the background."""
        return self.model.canvas.crop(self.x).astype(np.float32)

    def residuals(self) -> list[np.ndarray]:
        """H f − g for each `Data` term."""
        canvas = self.model.canvas
        grid = self.x.reshape(canvas.shape)
        return [canvas.crop(term.squares(canvas)[0].residual(grid)) for term in self.model.data]

    def reweighted(self) -> "RestorationModel":
        """The next round's model, in which each term has been reweighted by this answer."""
        return self.model.with_terms([term.reweighted(self.image) for term in self.model.terms])


@dataclass(frozen=True, eq=False, repr=False)
class RestorationModel(Model[RestorationSolution]):
    """Find the image f ≥ 0 that minimises a sum of terms (Li 2016, eq. 3.3 to 3.7).

    Parameters
    ----------
    terms
        A `Data` term for each modality, and any others, such as `Smoothness` and `Sparsity`.

    Examples
    --------
    >>> from optitrack.models.restoration import Sparsity
    >>> model = RestorationModel([Data(np.array([[1.0, -1.0]]), [[1]]), 0.5 * Sparsity()])
    >>> model.solve(gap=1e-6).image.round(2)
    array([[0.75, 0.  ]], dtype=float32)
    """

    terms: Sequence[RestorationTerm]

    def __post_init__(self) -> None:
        self._keep_terms(RestorationTerm)
        if not self.data:
            raise ValueError("a RestorationModel needs a Data term")
        named = zip(self.term_names, self.terms, strict=True)
        same_shape({name: term.image.shape for name, term in named if isinstance(term, Data)})

    @property
    def data(self) -> list[Data]:
        return [term for term in self.terms if isinstance(term, Data)]

    @cached_property
    def canvas(self) -> Canvas:
        return Canvas(self.data[0].image.shape, max(1, *(term.reach for term in self.data)))

    def _form(self, terms: Sequence[RestorationTerm]) -> NonnegativeQP:
        shape, squares = self.canvas.shape, list[Square]()
        linear = np.zeros(shape)
        for term in terms:
            linear += term.weight * on_grid(term.prices(self.canvas), shape, term)
            for square in term.squares(self.canvas):
                on_grid(square.target, shape, term)
                if on_grid(weight := term.weight * square.weight, shape, term).min() < 0:
                    raise ValueError(f"the term {term.name} has a negative weight, so it is not convex")
                squares.append(dataclasses.replace(square, weight=weight))
        return NonnegativeQP(squares, linear)

    @cached_property
    def _lowered(self) -> NonnegativeQP:
        return self._form(self.terms)

    def lower(self) -> NonnegativeQP:
        return self._lowered

    def term_values(self, x: np.ndarray) -> Sequence[float]:
        return [self._form([term]).objective(x) for term in self.terms]

    def decode(self, result: Result) -> RestorationSolution:
        return RestorationSolution.of(self, result)

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {"image": ["{} × {} pixels".format(*self.canvas.image)], "terms": self.terms}

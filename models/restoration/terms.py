"""The terms of a restoration's objective, over the restored image f ≥ 0."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, sparse

from optitrack.models.images import checked, same_shape
from optitrack.models.parts import Term
from optitrack.models.restoration.optics import Optics
from optitrack.solvers.forms.quadratic import Square
from optitrack.solvers.operators import Convolution, Operator, Shape


@dataclass(frozen=True)
class Canvas:
    """The grid that f lives on: the image in one corner, and a margin for cells just out of view.

    The grid wraps round, so the margin lies on all four sides of the image.
    """

    image: Shape
    reach: int

    @cached_property
    def shape(self) -> Shape:
        return tuple(fft.next_fast_len(size + 2 * self.reach, real=True) for size in self.image)

    def pad(self, values: ArrayLike, fill: float = 0.0) -> np.ndarray:
        """A grid with ``values`` in the image and ``fill`` in the margin."""
        grid = np.full(self.shape, fill, np.result_type(np.asarray(values), np.float32))
        self.crop(grid)[:] = values
        return grid

    def extend(self, values: np.ndarray) -> np.ndarray:
        """A grid whose margin repeats the nearest of the image's ``values``."""
        extra = np.subtract(self.shape, self.image)
        grid = np.pad(values, np.column_stack([extra // 2, extra - extra // 2]), "edge")
        return np.roll(grid, -(extra // 2), (0, 1))

    def crop(self, grid: np.ndarray) -> np.ndarray:
        """The image's part of a grid."""
        return grid.reshape(self.shape)[: self.image[0], : self.image[1]]


@dataclass(frozen=True, eq=False)
class RestorationTerm(Term):
    """A convex term: some weighted squares of linear operators, and a price on each pixel's value."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # Terms may hold images.

    def squares(self, canvas: Canvas) -> Sequence[Square]:
        """The term's squares, over grids of ``canvas.shape``."""
        return ()

    def prices(self, canvas: Canvas) -> ArrayLike:
        """The price of a unit of f at each point of the canvas, or one price for all."""
        return 0.0

    def reweighted(self, restored: np.ndarray) -> Self:
        """The term to use in the next round, given this round's answer."""
        return self


@dataclass(frozen=True, eq=False)
class Data(RestorationTerm):
    """‖``trust`` · (H f − ``image``)‖², where H is the imaging model.

    Parameters
    ----------
    image
        A frame without its background, as from `flatten`.
    optics
        H: `PhaseContrast`, `DIC`, a kernel as an array, or any `Operator` on arrays of the image's shape.
    trust
        How much each pixel counts. Zero leaves it out.
    """

    image: np.ndarray = field(repr=False)
    optics: Optics | Operator | np.ndarray
    trust: np.ndarray | float = field(default=1.0, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "image", checked(self.image, f"the image of {self.name}"))
        if checked(self.trust, f"the trust of {self.name}", (0, 2)).ndim:
            same_shape({"image": self.image.shape, "trust": np.shape(self.trust)})

    @property
    def name(self) -> str:
        return f"Data({type(self.optics if isinstance(self.optics, Optics) else self.operator).__name__})"

    @cached_property
    def operator(self) -> Operator:
        if isinstance(self.optics, Operator):
            return self.optics
        return Convolution(self.optics.kernel() if isinstance(self.optics, Optics) else self.optics)

    @property
    def reach(self) -> int:
        """How far out of view a cell can be and still show."""
        return max(self.operator.kernel.shape) // 2 if isinstance(self.operator, Convolution) else 0

    def squares(self, canvas: Canvas) -> Sequence[Square]:
        operator = self.operator
        if not isinstance(operator, Convolution):
            if not operator.adjoint_error(canvas.image) < 1e-4:
                raise ValueError(f"in the term {self.name}, adjoint() is not the transpose of apply()")
            operator = _InView(operator, canvas)
        return [Square(operator, canvas.pad(np.square(self.trust, dtype=np.float32)), canvas.pad(self.image))]


@dataclass(frozen=True, eq=False)
class Smoothness(RestorationTerm):
    """fᵀLf: the sum of squared differences between each pixel and its four neighbours, each pair once."""

    def squares(self, canvas: Canvas) -> Sequence[Square]:
        return [Square(Convolution([[1, -1]])), Square(Convolution([[1], [-1]]))]


@dataclass(frozen=True, eq=False)
class Sparsity(RestorationTerm):
    """λᵀf. At first λ = 1; reweighting sets λ = ε / (f + ε), which spares the cells that were found."""

    epsilon: float = 0.1
    previous: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.epsilon > 0 and self.weight >= 0):
            raise ValueError(f"{self} needs a positive epsilon, and a weight that is not negative")

    def prices(self, canvas: Canvas) -> ArrayLike:
        return 1.0 if self.previous is None else canvas.extend(self.epsilon / (self.previous + self.epsilon))

    def reweighted(self, restored: np.ndarray) -> Self:
        return dataclasses.replace(self, previous=restored)


class _InView(Operator):
    """An operator on the image, as one on the canvas."""

    def __init__(self, operator: Operator, canvas: Canvas) -> None:
        self.operator, self.canvas = operator, canvas

    def apply(self, x: np.ndarray) -> np.ndarray:
        return self.canvas.pad(self.operator.apply(self.canvas.crop(x)))

    def adjoint(self, y: np.ndarray) -> np.ndarray:
        return self.canvas.pad(self.operator.adjoint(self.canvas.crop(y)))

    def matrix(self, shape: Shape) -> sparse.csr_array:
        size = int(np.prod(shape))
        crop = sparse.eye_array(size, format="csr")[self.canvas.crop(np.arange(size)).ravel()]
        return sparse.csr_array(crop.T @ self.operator.matrix(self.canvas.image) @ crop)

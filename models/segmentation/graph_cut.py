"""Labelling pixels as object or background by a minimum cut, and the terms that price a labelling."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from optitrack.models.images import checked, on_grid, same_shape, spread, unit_range
from optitrack.models.model import Model, Solution
from optitrack.models.parts import Term
from optitrack.solvers.forms.cut import MinCut
from optitrack.solvers.result import Result

BACKGROUND, OBJECT = 1, 2


@dataclass(frozen=True, eq=False)
class Pixels:
    """The pixels to be labelled, and the pairs of them that share a face.

    Attributes
    ----------
    where
        Which pixels of the image these are, in raster order.
    features : (n, channels)
        Their values, with each channel stretched to [0, 1].
    first, second, distance : (pairs,)
        The rows of each pair, and how far apart they are in units of the finest spacing.
    """

    where: np.ndarray
    features: np.ndarray
    first: np.ndarray
    second: np.ndarray
    distance: np.ndarray

    def __len__(self) -> int:
        return len(self.features)

    def take(self, image: ArrayLike, what: str) -> np.ndarray:
        """These pixels' values in another image."""
        values = checked(image, what, (self.where.ndim,))
        same_shape({"the image": self.where.shape, what: values.shape})
        return values[self.where]


@dataclass(frozen=True, eq=False)
class CutTerm(Term, ABC):
    """A term of a graph cut: a `Unary` or a `Pairwise`."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # Terms may hold images.

    @abstractmethod
    def __call__(self, pixels: Pixels) -> ArrayLike: ...


class Unary(CutTerm):
    """Returns (n, 2): the cost of each pixel as background, and as object."""


class Pairwise(CutTerm):
    """Returns, for each pair, the cost of giving its pixels different labels. None may be negative."""


@dataclass(frozen=True, eq=False)
class Probability(Unary):
    """−ln p as object and −ln(1 − p) as background, for a ``map`` of p, such as a pixel classifier's."""

    map: np.ndarray = field(repr=False)

    def __call__(self, pixels: Pixels) -> ArrayLike:
        p = pixels.take(self.map, "the probability map").astype(float)
        if ((p < 0) | (p > 1)).any():
            raise ValueError(f"probabilities lie in [0, 1], but the map runs from {p.min():g} to {p.max():g}")
        return -np.log(np.column_stack([1 - p, p]).clip(1e-12))


@dataclass(frozen=True, eq=False)
class Mixture(Unary):
    """−ln P(label | features), from a Gaussian mixture fitted to each label's seeds.

    Parameters
    ----------
    seeds
        An image with 1 on examples of background, 2 on examples of object, and 0 elsewhere. By default, the
        two sides of Otsu's threshold on the smoothed first channel, with the bright side as the object.
    groups
        An image of whole numbers. Each group of pixels gets mixtures of its own.
    floor
        The least standard deviation of a component.
    """

    seeds: np.ndarray | None = field(default=None, repr=False)
    groups: np.ndarray | None = field(default=None, repr=False)
    components: int = 2
    floor: float = 0.02

    def __call__(self, pixels: Pixels) -> ArrayLike:
        if self.seeds is None:
            seeds = BACKGROUND + _bright_side(pixels)
        else:
            seeds = pixels.take(self.seeds, "the seeds")
            if not (np.isin(seeds, (0, BACKGROUND, OBJECT)).all() and seeds.any()):
                raise ValueError("seeds must be 1 on background, 2 on object and 0 elsewhere, and not all 0")
        groups = np.zeros(len(pixels), int) if self.groups is None else pixels.take(self.groups, "the groups")
        order, costs = np.argsort(groups, kind="stable"), np.empty((len(pixels), 2))
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            features = pixels.features[rows].astype(float)
            odds = np.subtract(
                *(self._log_density(features, seeds[rows] == label) for label in (OBJECT, BACKGROUND))
            )
            costs[rows] = np.logaddexp(0, np.outer(odds.clip(-50, 50), (1, -1)))
        return costs

    def _log_density(self, features: np.ndarray, seeded: np.ndarray) -> np.ndarray:
        from sklearn.mixture import GaussianMixture

        if not seeded.any():
            return np.full(len(features), -1e9)
        examples = features[seeded][:: seeded.sum() // 1000 + 1]
        examples = np.tile(examples, (2 * self.components // len(examples) + 1, 1))
        starts = np.quantile(examples, (np.arange(self.components) + 0.5) / self.components, axis=0)
        mixture = GaussianMixture(
            self.components,
            tol=0.01,
            reg_covar=self.floor**2,
            init_params="random",
            means_init=starts,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore"):  # A mixture that has not quite converged will do.
            return mixture.fit(examples).score_samples(features)


def _bright_side(pixels: Pixels) -> np.ndarray:
    """The pixels above Otsu's threshold, or none if noise explains them.

    Without smoothing, the two sides would not overlap, and the mixtures would be sure of every noisy pixel.
    """
    from skimage.filters import threshold_otsu

    image = np.zeros(pixels.where.shape, np.float32)
    image[pixels.where] = values = pixels.features[:, 0]
    total, share = (ndimage.gaussian_filter(each, 1, output=np.float32) for each in (image, pixels.where))
    smooth = total[pixels.where] / share[pixels.where]
    bright = smooth > threshold_otsu(smooth)
    grain = spread(values - smooth) / (2 * np.sqrt(np.pi)) ** (image.ndim / 2)
    return bright & (bright.any() and smooth[bright].mean() - smooth[~bright].mean() > 2.5 * grain + 1e-5)


@dataclass(frozen=True, eq=False)
class Potts(Pairwise):
    """1 / distance for each pair that is split, which shortens the boundary."""

    def __call__(self, pixels: Pixels) -> ArrayLike:
        return 1 / pixels.distance


@dataclass(frozen=True, eq=False)
class Contrast(Pairwise):
    """exp(−‖Δ features‖² / σ²) / distance for each pair that is split, which draws the boundary to edges.

    By default σ² is twice the mean of ‖Δ features‖².
    """

    sigma: float | None = None

    def __call__(self, pixels: Pixels) -> ArrayLike:
        change = sum(np.square(each[pixels.first] - each[pixels.second]) for each in pixels.features.T)
        variance = self.sigma**2 if self.sigma else 2 * np.sum(change) / max(len(pixels.first), 1)
        return np.exp(-change / (variance or 1)) / pixels.distance


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphCutSolution(Solution):
    """A solved cut: ``mask`` is the answer."""

    model: "GraphCutModel"

    @cached_property
    def mask(self) -> np.ndarray:
        """True on the object."""
        mask = np.zeros_like(self.model.pixels.where)
        mask[self.model.pixels.where] = self.x > 0
        return mask


@dataclass(frozen=True, eq=False, repr=False)
class GraphCutModel(Model[GraphCutSolution]):
    """Label each pixel as object or background at least total cost (Li 2016, eq. 3.18 to 3.20).

    Parameters
    ----------
    image
        A 2D or 3D image. With ``channels``, its last axis holds each pixel's features.
    terms
        `Unary` and `Pairwise` terms. The default finds bright objects.
    where
        The pixels to label. The rest are background, and no part of the problem.
    spacing
        The size of a step along each axis.

    Examples
    --------
    >>> image = np.array([[0.1, 0.4, 0.6, 0.2, 0.9, 0.9, 0.9]])
    >>> GraphCutModel(image, [Probability(image), 0.5 * Potts()]).solve().mask.astype(int)
    array([[0, 0, 0, 0, 1, 1, 1]])
    """

    image: np.ndarray
    terms: Sequence[CutTerm] = (Mixture(), 2 * Contrast())
    _: KW_ONLY
    where: np.ndarray | None = None
    channels: bool = False
    spacing: Sequence[float] | None = None

    def __post_init__(self) -> None:
        self._keep_terms(CutTerm)
        object.__setattr__(self, "image", checked(self.image, ndim=(2 + self.channels, 3 + self.channels)))
        if self.where is not None:
            same_shape({"the image": self.shape, "where": np.shape(self.where)})
        if self.spacing is not None and not (len(self.spacing) == len(self.shape) and min(self.spacing) > 0):
            raise ValueError(
                f"spacing needs a positive number for each of {len(self.shape)} axes; got {self.spacing}"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.image.shape[:-1] if self.channels else self.image.shape

    @cached_property
    def pixels(self) -> Pixels:
        where = np.ones(self.shape, bool) if self.where is None else np.asarray(self.where) != 0
        planes = np.moveaxis(self.image, -1, 0) if self.channels else [self.image]
        row, firsts, seconds = (np.cumsum(where, dtype=np.int32) - 1).reshape(self.shape), [], []
        for axis in range(where.ndim):
            near, far = ((slice(None),) * axis + (part,) for part in (slice(-1), slice(1, None)))
            both = where[near] & where[far]
            firsts.append(row[near][both])
            seconds.append(row[far][both])
        steps = np.ones(where.ndim) if self.spacing is None else np.divide(self.spacing, min(self.spacing))
        features = np.column_stack([unit_range(plane)[where] for plane in planes])
        distance = np.repeat(steps, list(map(len, firsts)))
        return Pixels(where, features, np.concatenate(firsts), np.concatenate(seconds), distance)

    @cached_property
    def _parts(self) -> list[MinCut]:
        """Each weighted term as a problem of its own."""
        pixels, parts = self.pixels, []
        for term in self.terms:
            unary = isinstance(term, Unary)
            shape = (len(pixels), 2) if unary else pixels.first.shape
            values = term.weight * on_grid(term(pixels) if shape[0] else 0.0, shape, term).astype(float)
            if not unary and (values < 0).any():
                raise ValueError(f"the term {term.name} is negative, and no cut can reward a boundary")
            off, on = values.T if unary else np.zeros((2, len(pixels)))
            weight = np.zeros(len(pixels.first)) if unary else values
            parts.append(MinCut(on - off, pixels.first, pixels.second, weight, off.sum()))
        return parts

    @cached_property
    def _lowered(self) -> MinCut:
        total: dict[str, Any] = {
            key: sum(getattr(part, key) for part in self._parts) for key in ("cost", "weight", "constant")
        }
        return MinCut(first=self.pixels.first, second=self.pixels.second, **total)

    def lower(self) -> MinCut:
        return self._lowered

    def term_values(self, x: np.ndarray) -> Sequence[float]:
        return [part.objective(x) for part in self._parts]

    def decode(self, result: Result) -> GraphCutSolution:
        return GraphCutSolution.of(self, result)

    def summary(self) -> Mapping[str, Sequence[object]]:
        size = f"{len(self.pixels):,} pixels and {len(self.pixels.first):,} pairs"
        return {"image": [" × ".join(map(str, self.shape))], "size": [size], "terms": self.terms}

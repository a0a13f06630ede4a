"""Choosing which of a frame's nested regions are cells (Ramesh and Tasdizen 2018)."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optitrack.models.images import on_grid
from optitrack.models.model import Model, Solution
from optitrack.models.parts import Term, register
from optitrack.models.segmentation.candidates import Candidates
from optitrack.solvers.forms.antichain import Antichain
from optitrack.solvers.result import Result


@dataclass(frozen=True)
class RegionTerm(Term, ABC):
    """A term that prices the choice of each candidate. Only those of negative total cost can be chosen."""

    @abstractmethod
    def __call__(self, candidates: Candidates) -> ArrayLike:
        """The unweighted cost of each candidate, or one number for them all."""


@register
@dataclass(frozen=True)
class Feature(RegionTerm):
    """One of `Candidates.features`. A logistic classifier is a weighted sum of these."""

    feature: str

    @property
    def name(self) -> str:
        return f"Feature({self.feature})"

    def __call__(self, candidates: Candidates) -> ArrayLike:
        if self.feature not in candidates.features:
            raise ValueError(
                f"there is no feature {self.feature!r}; use one of {', '.join(candidates.features)}"
            )
        return candidates.features[self.feature].to_numpy()


@register
@dataclass(frozen=True)
class Bias(RegionTerm):
    """1 for each chosen region. With a negative weight it is a reward."""

    def __call__(self, candidates: Candidates) -> ArrayLike:
        return 1.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegionSelectionSolution(Solution):
    """A solved selection: ``chosen`` holds the rows of the candidates that are cells."""

    model: "RegionSelectionModel"

    @property
    def chosen(self) -> np.ndarray:
        return np.flatnonzero(self.x)

    @cached_property
    def labels(self) -> np.ndarray:
        """The chosen regions as an image, numbered from 1."""
        candidates, rows = self.model.candidates, np.arange(len(self.chosen))
        labels = np.zeros(candidates.image.shape, np.int32)
        candidates.shapes(self.chosen).paint(labels, rows, rows + 1)
        return labels

    def explain(self, at: Sequence[float] | None = None) -> pd.DataFrame:
        """Each term's weight, value and share or, ``at`` a point, its cost of each region there."""
        shares, candidates = self.model.shares, self.model.candidates
        if at is None:
            return super().explain()
        if len(at) != candidates.image.ndim or not all(
            0 <= a <= n - 1 for a, n in zip(at, candidates.image.shape, strict=True)
        ):
            raise ValueError(f"the point {tuple(at)} is not in a frame of shape {candidates.image.shape}")
        facts = {
            "area": candidates.tree.area[candidates.node],
            "chosen": self.x > 0,
            "total": shares.sum(axis=1),
        }
        return (
            pd.DataFrame(facts).join(shares)[candidates.holds(np.array([at]))[:, 0]].rename_axis("candidate")
        )


@dataclass(frozen=True, eq=False, repr=False)
class RegionSelectionModel(Model[RegionSelectionSolution]):
    """Choose the regions of least total cost such that none lies within another.

    Parameters
    ----------
    candidates
        From `Candidates.of`.
    terms
        `RegionTerm` costs. `optitrack.detectors.Regions` learns them from dots.

    Examples
    --------
    >>> frame = np.zeros((30, 30))
    >>> frame[5:12, 5:12] = frame[18:25, 15:22] = 1
    >>> model = RegionSelectionModel(Candidates.of(frame, area=49), [Feature("area_deviation"), -Bias()])
    >>> len(model.solve().chosen)
    2
    """

    candidates: Candidates
    terms: Sequence[RegionTerm]

    def __post_init__(self) -> None:
        self._keep_terms(RegionTerm)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Each term's weighted cost of each candidate."""
        shape, named = (len(self.candidates),), zip(self.term_names, self.terms, strict=True)
        return pd.DataFrame(
            {name: t.weight * on_grid(t(self.candidates), shape, t) for name, t in named}, dtype=float
        )

    @cached_property
    def _lowered(self) -> Antichain:
        return Antichain(self.shares.to_numpy().sum(axis=1), self.candidates.parent)

    def lower(self) -> Antichain:
        return self._lowered

    def term_values(self, x: np.ndarray) -> Sequence[float]:
        return self.shares[x > 0].sum().tolist()

    def decode(self, result: Result) -> RegionSelectionSolution:
        return RegionSelectionSolution.of(self, result)

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {**self.candidates.summary(), "terms": self.terms}

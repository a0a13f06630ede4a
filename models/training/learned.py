"""Costs that were learned. Their features are other cost terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from optitrack.models.costs.batch import Batch
from optitrack.models.costs.cost import Cost
from optitrack.models.parts import register
from optitrack.models.training.labels import CLASSIFIERS, LabelledMovie, as_hypotheses

LEAST_PROBABILITY = 1e-6


def feature(term: Cost, h: Batch) -> np.ndarray:
    """All that a term would add to the cost of each link, or each division, of a batch."""
    if term.kinds == (h.kind,):
        return term.checked(h)
    targets = [h.target.rows, h.second_target.rows][: 1 + (h.kind == "division")]
    return term.values(as_hypotheses(h.cells, h.source.rows, *targets))


def hinges(values: np.ndarray, knots: Sequence[float]) -> np.ndarray:
    """The values, and then by how much they exceed each knot, as columns."""
    return np.column_stack([values, *(np.maximum(values - knot, 0) for knot in knots)])


@register
@dataclass(frozen=True)
class Learned(Cost):
    """A piecewise linear function of another ``term``, for each link or division (``kind``).

    It is the term times ``slopes[0]``, and the slope changes by each further one at its knot.
    """

    term: Cost
    kind: str
    slopes: tuple[float, ...]
    knots: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kind not in CLASSIFIERS.values() or len(self.slopes) != len(self.knots) + 1:
            raise ValueError("Learned prices a link or a division, and needs one slope more than its knots")

    @property
    def name(self) -> str:
        return f"{self.term.name} ({self.kind})"

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.kind,)

    def __call__(self, h: Batch) -> np.ndarray:
        return self.of(feature(self.term, h))

    def of(self, values: np.ndarray) -> np.ndarray:
        """The cost at these values of the term."""
        bends = zip(self.slopes[1:], self.knots, strict=True)
        return sum((slope * np.maximum(values - knot, 0) for slope, knot in bends), self.slopes[0] * values)


@dataclass(frozen=True)
class Classifier(Cost):
    """−logit of a fitted scikit-learn classifier's probability, for each link or division (``kind``).

    The estimator's columns are the values of the terms in ``features``. One with no ``predict_proba`` gives
    its ``decision_function`` in place of the logit.
    """

    estimator: Any
    features: Sequence[Cost]
    kind: str = "link"

    @classmethod
    def fit(
        cls, estimator: Any, movie: LabelledMovie, features: Sequence[Cost], kind: str = "link"
    ) -> "Classifier":
        """The cost from a copy of ``estimator``, fitted to a movie's labelled links or divisions."""
        from sklearn.base import clone

        name = {priced: name for name, priced in CLASSIFIERS.items()}.get(kind)
        if name is None:
            raise ValueError(f"a classifier prices a link or a division, not {kind!r}")
        labels = movie.labels[name]
        if not ((labels == 0).any() and (labels == 1).any()):
            raise ValueError(f"the labels must hold a true {kind} and rule out another")
        known = ~np.isnan(labels)
        columns = np.column_stack([movie.values(term, name)[known] for term in features])
        return cls(clone(estimator).fit(columns, labels[known].astype(int)), tuple(features), kind)

    @property
    def name(self) -> str:
        return f"{type(self.estimator).__name__} ({self.kind})"

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.kind,)

    def __call__(self, h: Batch) -> np.ndarray:
        columns = np.column_stack([feature(term, h) for term in self.features])
        if not hasattr(self.estimator, "predict_proba"):
            return -self.estimator.decision_function(columns)
        true = self.estimator.predict_proba(columns)[:, 1]
        return -logit(true.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))

    def __repr__(self) -> str:
        return f"{self.weight:.4g} * " * (self.weight != 1) + self.name

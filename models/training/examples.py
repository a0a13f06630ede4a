"""What one classifier learns from, and the classifier that results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from optitrack.models.training.groups import Groups


@dataclass(frozen=True, eq=False)
class Logistic:
    """p = sigmoid(features @ ``coefficients`` + ``bias``), in the features' own units."""

    coefficients: np.ndarray
    bias: float

    def logits(self, features: ArrayLike) -> np.ndarray:
        return np.asarray(features, float) @ self.coefficients + self.bias

    def probabilities(self, features: ArrayLike) -> np.ndarray:
        return expit(self.logits(features))


class Examples:
    """The candidates of one logistic classifier.

    Parameters
    ----------
    features : (n, k)
        They are standardised for fitting, and a bias is added.
    labels : (n,)
        1, 0, or NaN where unknown. By default none is known.
    names
        A name for each feature.
    groups
        Sets of rival candidates, under the names that the losses ask for.
    offset : (n,)
        Logits that the classifier adds to. With zero weights it then repeats an earlier opinion.
    standardise
        If false, the features are fitted, and the prior applies, in their own units.
    """

    def __init__(
        self,
        features: ArrayLike,
        labels: ArrayLike = np.nan,
        *,
        names: Sequence[str] | None = None,
        groups: Mapping[str, Groups] | None = None,
        offset: ArrayLike = 0.0,
        standardise: bool = True,
    ) -> None:
        self.features, self.standardise = np.asarray(features, float), standardise
        if self.features.ndim != 2:
            raise ValueError(f"features must be a (candidates, features) matrix, not {self.features.shape}")
        count, width = self.features.shape
        self.names = [f"feature {k}" for k in range(width)] if names is None else list(names)
        if len(self.names) != width or np.shape(labels) not in ((), (count,)):
            raise ValueError(f"{count:,} × {width} features need {count:,} labels and {width} names")
        if not (finite := np.isfinite(self.features).all(axis=0)).all():
            raise ValueError(f"{self.names[finite.argmin()]} is NaN or infinite for some candidates")
        self.labels, self.offset = np.full(count, labels, float), np.full(count, offset, float)
        self.labelled = np.flatnonzero(~np.isnan(self.labels))
        if not np.isin(self.labels[self.labelled], (0, 1)).all():
            raise ValueError("labels must be 1, 0, or NaN where unknown")
        self.groups = dict(groups or {})
        for name, each in self.groups.items():
            if each.members.shape[1] != count:
                raise ValueError(f"the groups {name!r} need a column for each of the {count:,} candidates")

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _standard(self) -> tuple[np.ndarray, np.ndarray]:
        if not self.standardise:
            return np.zeros(len(self.names)), np.ones(len(self.names))
        rows = self.features if len(self) else np.zeros((1, len(self.names)))
        mean, spread = rows.mean(axis=0), rows.std(axis=0)
        return mean, np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)  # A constant teaches nothing.

    @cached_property
    def design(self) -> np.ndarray:
        """The standardised features, and a last column of ones."""
        mean, spread = self._standard
        design = np.ones((len(self), len(mean) + 1), order="F")
        design[:, :-1] = (self.features - mean) / spread
        return design

    def classifier(self, weights: np.ndarray) -> Logistic:
        """The classifier that has these weights on the columns of `design`."""
        mean, spread = self._standard
        coefficients = weights[:-1] / spread
        return Logistic(coefficients, float(weights[-1] - coefficients @ mean))

    def logistic_fit(self, precision: float) -> np.ndarray:
        """Weights of a ridge logistic regression on the labelled candidates, by damped Newton steps."""
        x, y, offset = self.design[self.labelled], self.labels[self.labelled], self.offset[self.labelled]

        def loss(w: np.ndarray) -> float:
            return np.logaddexp(0, (1 - 2 * y) * (x @ w + offset)).sum() + precision * w @ w / 2

        w = np.zeros(x.shape[1])
        value = loss(w)
        for _ in range(50):
            p = expit(x @ w + offset)
            gradient = (p - y) @ x + precision * w
            step = np.linalg.solve((x.T * (p * (1 - p))) @ x + precision * np.eye(len(w)), gradient)
            if step @ gradient < 1e-3:
                break
            while (lower := loss(w - step)) > value:
                step /= 2
            w, value = w - step, lower
        return w

    def __str__(self) -> str:
        positive = int(np.nansum(self.labels))
        labels = f"{positive:,} labelled true and {len(self.labelled) - positive:,} false"
        return f"{len(self):,} candidates, {len(self.names)} features, {labels}"

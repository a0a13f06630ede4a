"""The terms of a training objective, which is a negative log-posterior (Ramesh and Tasdizen 2018, eq. 10)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from optitrack.models.parts import Term
from optitrack.models.training.examples import Examples

#: An array for each of some classifiers, by name.
Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Trial:
    """One classifier at the weights being tried. Losses share what it computes."""

    examples: Examples
    weights: np.ndarray

    @cached_property
    def logits(self) -> np.ndarray:
        return self.examples.design @ self.weights + self.examples.offset

    @cached_property
    def odds(self) -> np.ndarray:
        return np.exp(self.logits.clip(-100, 100))

    def exactly_one(self, groups: str, exact: bool) -> tuple[np.ndarray, sparse.csr_array]:
        """`Groups.exactly_one` for the groups of this name."""
        if groups not in self.examples.groups:
            raise ValueError(f"its examples have no groups called {groups!r}")
        return self.examples.groups[groups].exactly_one(self.odds, exact)


Trials = Mapping[str, Trial]


@dataclass(frozen=True)
class Loss(Term, ABC):
    """A term of a training objective."""

    @abstractmethod
    def __call__(self, trials: Trials) -> tuple[float, Arrays]:
        """The unweighted value, and its gradient by the weights of each classifier that it depends on."""


@dataclass(frozen=True)
class Prior(Loss):
    """‖w‖² / 2 ``scale``² over the standardised weights and bias of every classifier."""

    scale: float = 1.0

    def __call__(self, trials: Trials) -> tuple[float, Arrays]:
        gradient = {name: trial.weights / self.scale**2 for name, trial in trials.items()}
        return sum(trials[name].weights @ each for name, each in gradient.items()) / 2, gradient


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """−ln(probability of the label) for each labelled candidate of one classifier: logistic regression."""

    classifier: str

    @property
    def name(self) -> str:
        return f"CrossEntropy({self.classifier})"

    def __call__(self, trials: Trials) -> tuple[float, Arrays]:
        trial = trials[self.classifier]
        rows, by_logit = trial.examples.labelled, np.zeros(len(trial.examples))
        labels, logits = trial.examples.labels[rows], trial.logits[rows]
        by_logit[rows] = expit(logits) - labels
        value = np.logaddexp(0, (1 - 2 * labels) * logits).sum()
        return value, {self.classifier: by_logit @ trial.examples.design}


@dataclass(frozen=True, kw_only=True)
class Residuals(Loss):
    """(‖r‖² + νσ₀²) / 2σ² + (N + ν) ln σ for N residuals r, at the σ that minimises it.

    σ is thus learned with the weights: σ² = (‖r‖² + νσ₀²) / (N + ν). The ν = ``pseudocount`` imagined
    residuals of size σ₀ = ``sigma`` keep separable labels from sending it to zero.
    """

    sigma: float = 0.1
    pseudocount: float = 10.0

    @abstractmethod
    def residuals(self, trials: Trials) -> tuple[np.ndarray, Callable[[np.ndarray], Arrays]]:
        """r, and a function that maps v to the gradient of v·r by each classifier's logits."""

    def learned_sigma(self, r: np.ndarray) -> float:
        return float(np.sqrt((r @ r + self.pseudocount * self.sigma**2) / (len(r) + self.pseudocount)))

    def __call__(self, trials: Trials) -> tuple[float, Arrays]:
        r, pull_back = self.residuals(trials)
        sigma = self.learned_sigma(r)
        gradient = {name: by @ trials[name].examples.design for name, by in pull_back(r / sigma**2).items()}
        return (len(r) + self.pseudocount) * (np.log(sigma) + 0.5), gradient


@dataclass(frozen=True)
class Supervised(Residuals):
    """r = label − probability, for each labelled candidate of one classifier."""

    classifier: str

    @property
    def name(self) -> str:
        return f"Supervised({self.classifier})"

    def residuals(self, trials: Trials) -> tuple[np.ndarray, Callable[[np.ndarray], Arrays]]:
        trial = trials[self.classifier]
        rows = trial.examples.labelled
        odds = trial.odds[rows]
        p = odds / (1 + odds)

        def pull_back(v: np.ndarray) -> Arrays:
            by_logit = np.zeros(len(trial.examples))
            by_logit[rows] = -v * p / (1 + odds)
            return {self.classifier: by_logit}

        return trial.examples.labels[rows] - p, pull_back


@dataclass(frozen=True)
class OnePerPath(Residuals):
    """r = 1 − G for each of one classifier's groups "path": a path of nested regions holds one cell at most.

    ``exact`` is as in `Groups.exactly_one`.
    """

    classifier: str
    exact: bool = False

    def residuals(self, trials: Trials) -> tuple[np.ndarray, Callable[[np.ndarray], Arrays]]:
        value, jacobian = trials[self.classifier].exactly_one("path", self.exact)
        weight = trials[self.classifier].examples.groups["path"].weight
        return weight * (1 - value), lambda v: {self.classifier: (-v * weight) @ jacobian}


@dataclass(frozen=True)
class PathConstraint(Residuals):
    """r = 1 − E·(M + D − 2MD) for each detection: one link enters it, and it either moves or divides.

    E and M are G over its "move" groups "in" and "out", and D over its "division" group "out". It needs no
    labels. ``exact`` is as in `Groups.exactly_one`.
    """

    exact: bool = False

    def residuals(self, trials: Trials) -> tuple[np.ndarray, Callable[[np.ndarray], Arrays]]:
        enters, by_entering = trials["move"].exactly_one("in", self.exact)
        moves, by_moving = trials["move"].exactly_one("out", self.exact)
        divides, by_dividing = trials["division"].exactly_one("out", self.exact)
        leaves = moves + divides - 2 * moves * divides
        weight = trials["move"].examples.groups["in"].weight

        def pull_back(v: np.ndarray) -> Arrays:
            v = v * weight
            return {
                "move": (-v * leaves) @ by_entering + (v * enters * (2 * divides - 1)) @ by_moving,
                "division": (v * enters * (2 * moves - 1)) @ by_dividing,
            }

        return weight * (1 - enters * leaves), pull_back

"""Fitting logistic classifiers together, by minimising a sum of losses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from optitrack.models.model import Model, Solution
from optitrack.models.training.examples import Examples, Logistic
from optitrack.models.training.losses import Arrays, Loss, Prior, Residuals, Trial, Trials
from optitrack.solvers.forms.smooth import SmoothProblem
from optitrack.solvers.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TrainingSolution(Solution):
    """Fitted ``classifiers``, the learned ``sigmas``, and `explain` to say what they rest on."""

    model: "TrainingModel[Any]"

    @cached_property
    def trials(self) -> Trials:
        """Each classifier's standardised ``weights``, and its ``logits`` on its own examples."""
        return self.model.trials(self.x)

    @cached_property
    def classifiers(self) -> dict[str, Logistic]:
        return {name: trial.examples.classifier(trial.weights) for name, trial in self.trials.items()}

    @cached_property
    def losses(self) -> pd.DataFrame:
        """A row per loss: its share of the objective and, if it has them, its residuals' count and σ."""
        rows = []
        for loss in self.model.losses:
            rows.append({"loss": loss.name, "value": loss.weight * loss(self.trials)[0]})
            if isinstance(loss, Residuals):
                r = loss.residuals(self.trials)[0]
                rows[-1] |= {"residuals": len(r), "sigma": loss.learned_sigma(r)}
        return pd.DataFrame(rows, columns=["loss", "value", "residuals", "sigma"])

    @property
    def sigmas(self) -> dict[str, float]:
        """The learned σ of each loss that has one."""
        return self.losses.set_index("loss")["sigma"].dropna().to_dict()

    def explain(self, classifier: str | None = None) -> pd.DataFrame:
        """Each loss's weight, value and share or, given a ``classifier``, what each of its features does.

        ``coefficient`` is the change of the logit per unit of the feature, and ``effect`` per standard
        deviation. The strongest comes first.
        """
        if classifier is None:
            return super().explain()
        if classifier not in self.trials:
            raise ValueError(f"there is no classifier {classifier!r}; the model has {', '.join(self.trials)}")
        trial = self.trials[classifier]
        columns = {"coefficient": self.classifiers[classifier].coefficients, "effect": trial.weights[:-1]}
        table = pd.DataFrame(columns, index=pd.Index(trial.examples.names, name="feature"))
        return table.sort_values("effect", key=abs, ascending=False)

    def summary(self) -> Mapping[str, Sequence[object]]:
        sigmas = {} if self.vector is None else self.sigmas
        return {**super().summary(), "sigmas": [f"{name}: {sigma:.3g}" for name, sigma in sigmas.items()]}


S = TypeVar("S", bound=TrainingSolution)


@dataclass(frozen=True, eq=False, repr=False)
class TrainingModel(Model[S]):
    """The most probable weights of some logistic classifiers, given labels and rules that need none.

    The objective is not convex, so the search starts from a logistic regression on the labels.

    Parameters
    ----------
    examples
        The candidates of each classifier, by name. `lineage_training` makes those of moves and divisions.
    losses
        Terms from `optitrack.models.training`, or subclasses of `Loss` or `Residuals`.

    Examples
    --------
    >>> from optitrack.models.training import Supervised
    >>> examples = Examples([[0.0], [1.0], [4.0], [5.0]], [1, np.nan, np.nan, 0])
    >>> solution = TrainingModel({"cell": examples}, [Supervised("cell"), Prior()]).solve()
    >>> solution.classifiers["cell"].probabilities([[1.0], [4.0]]) > 0.5
    array([ True, False])
    """

    examples: Mapping[str, Examples]
    losses: Sequence[Loss]

    _terms_field = "losses"

    def __post_init__(self) -> None:
        self._keep_terms(Loss)

    @property
    def _trusts_labels(self) -> bool:
        """Whether the search starts from the labels' logistic regression, rather than from zero."""
        return True

    @cached_property
    def _start(self) -> tuple[np.ndarray, np.ndarray]:
        """The supervised weights, and a basis around them in which the objective is roughly round."""
        precision = sum(loss.weight / loss.scale**2 for loss in self.losses if isinstance(loss, Prior)) or 1.0
        weights, bases = [], []
        for examples in self.examples.values():
            trial = Trial(examples, examples.logistic_fit(precision) * self._trusts_labels)
            x, variance = examples.design, trial.odds / (1 + trial.odds) ** 2
            curvatures, axes = np.linalg.eigh((x.T * variance) @ x + precision * np.eye(x.shape[1]))
            weights.append(trial.weights)
            bases.append(axes / np.sqrt(curvatures))
        return np.concatenate(weights), block_diag(*bases)

    def trials(self, x: np.ndarray) -> Trials:
        """The classifiers at a point of the standard form."""
        start, basis = self._start
        ends = np.cumsum([each.design.shape[1] for each in self.examples.values()])
        named = zip(self.examples.items(), np.split(start + basis @ x, ends[:-1]), strict=True)
        return {name: Trial(examples, weights) for (name, examples), weights in named}

    def _objective(self, x: np.ndarray) -> tuple[float, np.ndarray]:
        trials = self.trials(x)
        total, gradient = 0.0, {name: np.zeros_like(trial.weights) for name, trial in trials.items()}
        for loss in self.losses:
            value, slopes = _checked(loss, trials)
            total += loss.weight * value
            for name, slope in slopes.items():
                gradient[name] += loss.weight * slope
        return total, np.concatenate(list(gradient.values())) @ self._start[1]

    def lower(self) -> SmoothProblem:
        return SmoothProblem(self._objective, np.zeros(len(self._start[0])))

    def decode(self, result: Result) -> S:
        return cast(S, TrainingSolution.of(self, result))

    def term_values(self, x: np.ndarray) -> Sequence[float]:
        trials = self.trials(x)
        return [loss.weight * loss(trials)[0] for loss in self.losses]

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {**{name: [each] for name, each in self.examples.items()}, "losses": self.losses}


def _checked(loss: Loss, trials: Trials) -> tuple[float, Arrays]:
    try:
        value, slopes = loss(trials)
        shaped = all(np.shape(slope) == trials[name].weights.shape for name, slope in slopes.items())
    except KeyError as error:
        raise ValueError(f"the loss {loss.name} needs {error}; the model has {', '.join(trials)}") from error
    except ValueError as error:
        raise ValueError(f"the loss {loss.name} failed: {error}") from error
    if not (shaped and np.isfinite(value) and all(np.isfinite(slope).all() for slope in slopes.values())):
        raise ValueError(
            f"the loss {loss.name} must return a finite value, and a finite slope for each weight"
        )
    return value, slopes

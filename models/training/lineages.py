"""The training model of a move and a division classifier (Ramesh and Tasdizen 2018)."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from optitrack.models.costs.cost import Cost
from optitrack.models.costs.events import Appear, Disappear
from optitrack.models.training.examples import Examples
from optitrack.models.training.features import plain_features, room
from optitrack.models.training.groups import Groups
from optitrack.models.training.labels import CLASSIFIERS, LabelledMovie
from optitrack.models.training.learned import Learned, hinges
from optitrack.models.training.losses import Loss, PathConstraint, Prior, Supervised
from optitrack.models.training.model import TrainingModel, TrainingSolution
from optitrack.models.training.weights import Weights
from optitrack.solvers.result import Result

#: The probability that a track starts, or ends, inside the field and the movie.
ENDING = 0.1
#: A candidate with a lower logit than this teaches nothing, unless it is labelled true.
HOPELESS = -10.0
PUBLISHED = (Supervised("move"), Supervised("division"), PathConstraint(), Prior())


class Opinion(NamedTuple):
    """A model's logit for each candidate of each classifier, and its probability of each detection."""

    logits: dict[str, np.ndarray]
    real: np.ndarray


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LineageTrainingSolution(TrainingSolution):
    """Fitted move and division classifiers. ``weights`` holds them as costs."""

    model: "LineageTraining"

    @cached_property
    def weights(self) -> Weights:
        """The weights that the model started from, with the classifiers' −logits added."""
        start, learned = self.model.start, []
        for name, kind in CLASSIFIERS.items():
            classifier, column = self.classifiers[name], 0
            for each in (each for each in start.learned if each.kind == kind):
                change = classifier.coefficients[column : column + len(each.slopes)]
                learned.append(dataclasses.replace(each, slopes=tuple((each.slopes - change).tolist())))
                column += len(each.slopes)
        bias = np.subtract(start.bias, [each.bias for each in self.classifiers.values()]).tolist()
        return dataclasses.replace(start, learned=learned, bias=bias)


@dataclass(frozen=True, eq=False, repr=False)
class LineageTraining(TrainingModel[LineageTrainingSolution]):
    """A `TrainingModel` of the classifiers "move" and "division". See `lineage_training`."""

    start: Weights

    @classmethod
    def of(
        cls,
        movies: Sequence[LabelledMovie],
        start: Weights,
        losses: Sequence[Loss],
        opinions: Sequence[Opinion] | None = None,
    ) -> "LineageTraining":
        """The model that learns changes to ``start``, whose ``opinions`` the classifiers add to."""
        opinions = opinions or [_no_opinion(movie) for movie in movies]
        return cls({name: _examples(name, movies, start, opinions) for name in CLASSIFIERS}, losses, start)

    @property
    def _trusts_labels(self) -> bool:
        # From labels that make divisions look common, the path constraint settles on every cell's dividing.
        labels = self.examples["division"].labels
        return bool(np.count_nonzero(labels == 0) >= 2 * np.count_nonzero(labels == 1))

    def decode(self, result: Result) -> LineageTrainingSolution:
        return LineageTrainingSolution.of(self, result)


def lineage_training(
    movies: LabelledMovie | Sequence[LabelledMovie],
    features: Sequence[Cost] | None = None,
    losses: Sequence[Loss] = PUBLISHED,
) -> LineageTraining:
    """Ramesh and Tasdizen's model: classifiers that are linear in some cost terms, learned from nothing.

    Parameters
    ----------
    movies
        Add the movie to be tracked, with no labels, to make the training transductive.
    features
        Cost terms, by default `plain_features`. A link's term is a feature of divisions too, as the sum over
        their two links.
    losses
        By default the two supervised losses, the path constraint and the prior.
    """
    movies = [movies] if isinstance(movies, LabelledMovie) else movies
    features = plain_features(*(each.hypotheses.cells for each in movies)) if features is None else features
    ending = -float(logit(ENDING))
    start = Weights(movies[0].hypotheses.search, [Appear(ending), Disappear(ending)], untrained(features))
    return LineageTraining.of(movies, start, losses)


def untrained(features: Sequence[Cost]) -> list[Learned]:
    """A term with no slope for each classifier that each feature can serve."""
    serves = {"link": {"link", "move", "gap"}, "division": {"link", "division"}}
    for term in features:
        if not isinstance(term, Cost):
            raise TypeError(f"{term!r} is among the features, but is not a Cost")
        if not set(term.kinds) & (serves["link"] | serves["division"]):
            raise ValueError(f"{term.name} prices no link and no division, so it cannot be a feature")
    return [
        Learned(term, kind, (0.0,)) for kind in serves for term in features if serves[kind] & set(term.kinds)
    ]


def plausible(movie: LabelledMovie, opinion: Opinion, classifier: str) -> np.ndarray:
    """The candidates that are worth learning from."""
    return np.flatnonzero((opinion.logits[classifier] > HOPELESS) | (movie.labels[classifier] == 1))


def _no_opinion(movie: LabelledMovie) -> Opinion:
    logits = {name: np.zeros(len(labels)) for name, labels in movie.labels.items()}
    return Opinion(logits, np.ones(len(movie.hypotheses.cells)))


def _examples(
    name: str, movies: Sequence[LabelledMovie], start: Weights, opinions: Sequence[Opinion]
) -> Examples:
    learned = [each for each in start.learned if each.kind == CLASSIFIERS[name]]
    parts, count = [], 0
    for movie, opinion in zip(movies, opinions, strict=True):
        rows, cells = plausible(movie, opinion, name), movie.hypotheses.cells
        columns = [hinges(movie.values(each.term, name)[rows], each.knots) for each in learned]
        at_edge = cells.border_distance < cells.derived(room) / 2
        parts.append(
            (
                np.hstack([np.empty((len(rows), 0)), *columns]),
                movie.labels[name][rows],
                opinion.logits[name][rows],
                count + movie.candidates[name].source[rows, 0],
                count + movie.candidates[name].target[rows, 0],
                np.where(at_edge | (cells.time == 0), 1, ENDING),
                np.where(at_edge | (cells.time == cells.time.max(initial=0)), 1, ENDING),
                opinion.real,
            )
        )
        count += len(cells)
    features, labels, offset, source, target, starts, ends, real = map(
        np.concatenate, zip(*parts, strict=True)
    )
    groups = {"out": Groups.by(source, count, ends * (name == "move"))}
    if name == "move":
        groups["in"] = Groups.by(target, count, starts, real)
    names = [
        each.term.name + end for each in learned for end in ("", *(f" over {k:.3g}" for k in each.knots))
    ]
    return Examples(features, labels, names=names, groups=groups, offset=offset)

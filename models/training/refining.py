"""Training that corrects a model which already tracks, rather than replacing it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from optitrack.models.costs.cost import Cost
from optitrack.models.default import default_model
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import DIVISION, REJECT
from optitrack.models.lineage_model import LineageModel
from optitrack.models.training.features import plain_features
from optitrack.models.training.labels import CLASSIFIERS, LabelledMovie, Links, checked_links
from optitrack.models.training.learned import Learned
from optitrack.models.training.lineages import LineageTraining, Opinion, plausible, untrained
from optitrack.models.training.losses import CrossEntropy, Loss, Prior
from optitrack.models.training.weights import Weights
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.marginals import marginals
from optitrack.solvers.progress import progress

ROUNDS = 6
STEPS = (1.0, 0.5, 0.25, 0.1)
KNOTS = (0.25, 0.5, 0.75)
LOSSES = (CrossEntropy("move"), CrossEntropy("division"), Prior(0.3))


def train(
    cells: Detections | Sequence[Detections],
    links: Links | Sequence[Links] = None,
    *,
    features: Sequence[Cost] = (),
    base: Callable[[Detections], LineageModel] = default_model,
    unlabelled: Sequence[Detections] = (),
    losses: Sequence[Loss] = LOSSES,
    solver: str = "auto",
) -> Weights:
    """Learn corrections to a model's costs from checked links, which may be few or none.

    Each round asks the model how probable every link and division is, given its rivals, fits a move and a
    division classifier that start from those logits, and adds what they learned to the costs. A round is
    kept only if it brings the probabilities closer to the labels.

    Parameters
    ----------
    cells, links
        Detections, and their labels as `LabelledMovie.of` takes them; or a list of each.
    features
        Cost terms to learn from, besides the model's own and `plain_features`.
    base
        Makes the model to correct. ``weights.model`` trains earlier weights further.
    unlabelled
        More movies for the path constraint. Give the one to be tracked to make the training transductive.
    losses, solver
        The terms of each round's `TrainingModel`, and its backend.

    Examples
    --------
    >>> from optitrack.simulate import dividing_cells
    >>> movie = dividing_cells(frames=10)
    >>> weights = train(movie.cells, movie.truth)
    >>> lineage = weights.model(dividing_cells(frames=10, seed=1).cells).solve().lineage
    """
    pairs = [*_paired(cells, links), *((each, None) for each in unlabelled)]
    for each, known in pairs:
        if len(each.frames) < 2:
            raise ValueError("training needs detections in two frames at least")
        checked_links(each, known)  # Bad labels are refused before the slow work.
    models = [base(each) for each, _ in pairs]
    movies = [LabelledMovie.of(model.columns, known) for model, (_, known) in zip(models, pairs, strict=True)]

    terms = [term for term in models[0].costs if {"link", "move", "gap", "division"} & set(term.kinds)]
    terms += [*plain_features(*(each for each, _ in pairs)), *features]
    weights = Weights(models[0].hypotheses.search, models[0].costs, [], notes=list(map(str, movies)))

    def judged(weights: Weights) -> tuple[float, list[Opinion]]:
        opinions = [_opinion(model, movie, weights) for model, movie in zip(models, movies, strict=True)]
        return sum(map(_error, movies, opinions)), opinions

    error, opinions = judged(weights)
    weights = dataclasses.replace(weights, learned=_with_knots(untrained(terms), movies, opinions))
    for _ in progress(range(ROUNDS), "Training"):
        solution = LineageTraining.of(movies, weights, losses, opinions).solve(solver)
        for share in STEPS:
            tried = solution.stepped(share)
            lower, revised = judged(tried)
            if lower <= error:
                break
        else:
            break
        weights, error, opinions = tried, lower, revised
    return weights


def _paired(cells: Detections | Sequence[Detections], links: Any) -> list[tuple[Detections, Links]]:
    if isinstance(cells, Detections):
        return [(cells, links)]
    if not (
        isinstance(cells, list | tuple) and cells and all(isinstance(each, Detections) for each in cells)
    ):
        raise TypeError("train takes Detections, as from read_detections, or a list of them")
    if links is not None and not (isinstance(links, list | tuple) and len(links) == len(cells)):
        raise ValueError(f"{len(cells)} movies need a list of {len(cells)} sets of labels")
    return list(zip(cells, links or [None] * len(cells), strict=True))


def _with_knots(
    learned: Sequence[Learned], movies: Sequence[LabelledMovie], opinions: Sequence[Opinion]
) -> list[Learned]:
    """The terms that vary among the plausible candidates, free to bend at their quartiles."""
    bent = []
    for name, kind in CLASSIFIERS.items():
        rows = [plausible(movie, opinion, name) for movie, opinion in zip(movies, opinions, strict=True)]
        for each in (each for each in learned if each.kind == kind):
            values = np.concatenate([m.values(each.term, name)[r] for m, r in zip(movies, rows, strict=True)])
            if len(values) and np.ptp(values) > 0:
                knots = np.unique(np.quantile(values, KNOTS))
                knots = knots[(knots > values.min()) & (knots < values.max())]
                bent.append(Learned(each.term, kind, (0.0,) * (len(knots) + 1), tuple(knots.tolist())))
    return bent


def _opinion(model: LineageModel, movie: LabelledMovie, weights: Weights) -> Opinion:
    """How probable each candidate is, given its rivals, once the learned costs are added to the model's."""
    h, holds = model.columns, model.columns.distinct_links[2]
    added = {}
    for (name, kind), bias in zip(CLASSIFIERS.items(), weights.bias, strict=True):
        shares = (each.of(movie.values(each.term, name)) for each in weights.learned if each.kind == kind)
        added[name] = sum(shares, np.full(len(movie.labels[name]), bias))
    cost = model.cost + holds @ added["move"]
    cost[h.kind == DIVISION] += added["division"]
    p, real = marginals(BinaryProgram(cost, model.program.rows)), np.ones(len(h.cells))
    real[h.target[h.kind == REJECT, 0]] -= p[h.kind == REJECT]
    chances = {"move": holds.T @ p, "division": p[h.kind == DIVISION]}
    return Opinion({name: logit(each.clip(1e-6, 1 - 1e-6)) for name, each in chances.items()}, real)


def _error(movie: LabelledMovie, opinion: Opinion) -> float:
    """The squared distance between the labels and their probabilities."""
    return sum(np.nansum((movie.labels[name] - expit(z)) ** 2) for name, z in opinion.logits.items())

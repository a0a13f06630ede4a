"""Training that corrects a model which already tracks, rather than replacing it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from optitrack.models.costs.cost import Cost
from optitrack.models.default import default_model
from optitrack.models.detections import Detections
from optitrack.models.lineage_model import LineageModel
from optitrack.models.training.correcting import Lesson, corrected
from optitrack.models.training.features import plain_features
from optitrack.models.training.labels import CLASSIFIERS, LabelledMovie, Links, checked_links
from optitrack.models.training.learned import Learned
from optitrack.models.training.lineages import LineageTraining, Opinion, plausible, untrained
from optitrack.models.training.losses import Loss, PathConstraint, Prior
from optitrack.models.training.weights import Weights

KNOTS = (0.25, 0.5, 0.75)
LOSSES = (PathConstraint(), Prior(0.1))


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

    The costs are first adapted by the path constraint, which needs no labels. They are then corrected to make
    the labels most probable. A step is not kept if the best lineage then contradicts more labels.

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
    losses
        Those of the first step. With none, it is left out.
    solver
        The backend of each `TrainingModel`.

    Examples
    --------
    >>> from optitrack.simulate import dividing_cells
    >>> movie = dividing_cells(frames=10)
    >>> weights = train(movie.cells, movie.truth)
    >>> lineage = weights.model(dividing_cells(frames=10, seed=1).cells).solve().lineage
    """
    pairs = _paired(cells, links) + (_paired(unlabelled, None) if len(unlabelled) else [])
    if any(len(each.frames) < 2 for each, _ in pairs):
        raise ValueError("training needs detections in two frames at least")
    checked = [checked_links(*pair) for pair in pairs]  # Bad labels are refused before the slow work.
    models = [base(each) for each, _ in pairs]
    movies = [LabelledMovie.of(model.columns, known) for model, (_, known) in zip(models, pairs, strict=True)]
    lessons = [
        Lesson(model, movie, *rows) for model, movie, rows in zip(models, movies, checked, strict=True)
    ]
    labelled = [lesson for lesson in lessons if len(lesson.true) or len(lesson.false)]

    model, opinions = models[0], [lesson.untrained for lesson in lessons]
    terms = [term for term in model.costs if {"link", "move", "gap", "division"} & set(term.kinds)]
    terms += [*plain_features(*(each for each, _ in pairs)), *features]
    weights = Weights(
        model.hypotheses.search,
        model.costs,
        _with_knots(untrained(terms), movies, opinions),
        constraints=model.constraints,
        notes=list(map(str, movies)),
    )
    before = fewest = sum(lesson.mistakes() for lesson in labelled)
    if losses and (before or len(labelled) < len(lessons)):
        adapted = LineageTraining.of(movies, weights, losses, opinions).solve(solver).weights
        after = sum(lesson.mistakes(lesson.changes(adapted)) for lesson in labelled)
        # The labels are a fair test of this step, which must pass it clearly unless a movie has no other.
        if after <= before - np.sqrt(before) * (len(labelled) == len(lessons)):
            weights, fewest = adapted, after
    if not labelled:
        return weights
    tried, changes = corrected(labelled, weights, features, solver)
    if (after := sum(map(Lesson.mistakes, labelled, changes))) <= fewest:
        weights, fewest = tried, after
    note = f"choices that the labels contradict: {before:,} before, {fewest:,} after"
    return dataclasses.replace(weights, notes=[*weights.notes, note])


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

"""Variants of one model, each solved and scored: a sweep over weights, and an ablation of terms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import pandas as pd

from optitrack.metrics.scores import evaluate
from optitrack.metrics.truth import read_truth
from optitrack.models.model import Model
from optitrack.models.partition import PartitionModel
from optitrack.solvers.progress import progress


def sweep(
    model: Model[Any],
    truth: Any,
    weights: Mapping[str, Iterable[float]],
    *,
    solver: str = "auto",
    time_limit: float | None = None,
) -> pd.DataFrame:
    """Solve and score a model at every combination of some terms' weights.

    The terms of a lineage or tracklet model are priced once for the whole sweep.

    Parameters
    ----------
    model
        Any model.
    truth
        The true lineage, as `evaluate` takes it. Or, for any model, a function from a solution to a score or
        a mapping of scores.
    weights
        The weights to try for each term, by its name in ``model.term_names``.
    solver, time_limit
        The backend, and the seconds that each solve may take.

    Returns
    -------
    DataFrame
        Indexed by the weights: status, objective and the scores. `optitrack.plot` draws it.

    Examples
    --------
    >>> import optitrack as ot
    >>> cells = ot.Detections({"t": [0, 1, 1], "y": [0, 0, 0], "x": [0, -2, 3]})
    >>> terms = [ot.costs.Distance(), ot.costs.Division(1), ot.costs.Appear(6), ot.costs.Disappear(6)]
    >>> model, truth = ot.LineageModel(ot.hypotheses(cells), terms), ot.Lineage(cells, [0, 0], [1, 2])
    >>> sweep(model, truth, {"Division": [1, 5]})["link_errors"].to_dict()
    {1: 0, 5: 1}
    """
    grid = {name: list(values) for name, values in weights.items()}
    if not grid or not all(grid.values()):
        raise ValueError("a sweep needs at least one term, and at least one weight for each")
    for name, values in grid.items():  # A bad name or weight is refused before any solve.
        for value in values:
            model.with_weights({name: value})
    points = list(product(*grid.values()))
    changes = [lambda m, point=point: m.with_weights(dict(zip(grid, point, strict=True))) for point in points]
    index = pd.DataFrame(points, columns=list(grid)).set_index(list(grid)).index
    return _scored(model, changes, truth, solver, time_limit).set_axis(index)


def ablate(
    model: Model[Any],
    truth: Any,
    terms: Iterable[str] | None = None,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
) -> pd.DataFrame:
    """Solve and score a model whole, and then without each of its terms in turn.

    Parameters
    ----------
    terms
        The names of the terms to leave out. By default, all.
    model, truth, solver, time_limit
        As for `sweep`.

    Returns
    -------
    DataFrame
        Indexed by the term left out, starting with "nothing": status, objective and the scores.
        `optitrack.plot` draws it.
    """
    names = model.term_names if terms is None else [terms] if isinstance(terms, str) else list(terms)
    for name in names:
        model.without_terms(name)
    changes = [lambda m: m, *(lambda m, name=name: m.without_terms(name) for name in names)]
    index = pd.Index(["nothing", *names], name="without")
    return _scored(model, changes, truth, solver, time_limit).set_axis(index)


def _scored(
    model: Model[Any], changes: Sequence[Callable[..., Any]], truth: Any, solver: str, limit: float | None
) -> pd.DataFrame:
    score = truth if callable(truth) else _against(model, truth)
    model.lower()  # Prices the terms, which the variants then inherit.
    rows = []
    for change in progress(changes, "Solving variants"):
        solution = change(model).solve(solver, time_limit=limit)
        scores = {} if solution.vector is None else score(solution)
        scores = dict(scores) if isinstance(scores, Mapping | pd.Series) else {"score": scores}
        rows.append({"status": solution.status.value, "objective": solution.objective} | scores)
    return pd.DataFrame(rows)


def _against(model: Model[Any], truth: Any) -> Callable[[Any], pd.Series]:
    if not isinstance(model, PartitionModel):
        raise TypeError(f"a {type(model).__name__} gives no lineage: pass a function that scores a solution")
    cells = model.hypotheses.cells
    true = read_truth(truth, getattr(cells, "whole", cells))
    return lambda solution: evaluate(solution.lineage, true).drop("matched_by")

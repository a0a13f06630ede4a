"""Tracking in one call."""

import os
import sys
from typing import Any

from optitrack.models.default import default_model
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage
from optitrack.models.lineage_model import LineageModel

File = str | os.PathLike[str]


def model_for(
    cells: Detections, *, model: File | None = None, weights: File | None = None, **overrides: Any
) -> LineageModel:
    """The model that `track` solves: from a recipe, from trained weights, or else the default."""
    if sum([model is not None, weights is not None, bool(overrides)]) > 1:
        raise ValueError("a model file, weights and overrides of the default each decide the costs: give one")
    if model is not None:
        return LineageModel.load(model, cells)
    if weights is not None:
        from optitrack.models.training import Weights

        return Weights.load(weights).model(cells)
    return default_model(cells, **overrides)


def track(
    cells: Any,
    *,
    method: str = "lineage",
    solver: str = "auto",
    model: File | None = None,
    weights: File | None = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    window: int | None = None,
    checkpoint: File | None = None,
    verbose: bool = True,
    **overrides: Any,
) -> Lineage:
    """Link detections into a lineage. No parameter is needed: the scales come from the movie.

    Parameters
    ----------
    cells
        Detections, or anything that `read_detections` reads.
    method
        "lineage" decides the whole movie at once. "cascade" joins tracklets, and suits small animals.
    solver, time_limit
        The backend, and the seconds after which it returns its best lineage so far.
    model, weights
        A TOML recipe or trained weights, to use in place of the default model.
    verbose
        Whether to print what was estimated, on standard error.
    **overrides
        Values to use in place of estimates. See `default_model`.
    """
    if not isinstance(cells, Detections):
        from optitrack.io import read_detections

        cells = read_detections(cells)
    if method == "cascade":
        from optitrack.models.cascade import cascade

        if model is not None or weights is not None:
            raise ValueError("a model file or weights cannot be used with the cascade method")
        return cascade(cells, solver=solver, **overrides)
    if method != "lineage":
        raise ValueError(f"there is no method {method!r}; use lineage or cascade")
    problem = model_for(cells, model=model, weights=weights, **overrides)
    if verbose and problem.hypotheses.search and (found := problem.hypotheses.search.findings(cells)):
        print(*found, sep="\n", file=sys.stderr)
    return problem.solve(solver, time_limit=time_limit).lineage

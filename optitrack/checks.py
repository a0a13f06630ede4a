"""The contract of a cost term, as tests on a small movie."""

import pickle
import tomllib
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import cloudpickle
import numpy as np
import tomli_w

from optitrack.io import read_detections
from optitrack.models.costs.cost import Cost
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import DIVISION, MERGE, Hypotheses
from optitrack.models.neighbours import siblings
from optitrack.models.parts import from_recipe, is_registered, to_recipe
from optitrack.models.search import hypotheses
from optitrack.simulate import dividing_cells


def check_cost(term: Cost, cells: Detections | None = None) -> None:
    """Run the contract tests on a cost term, and raise an `AssertionError` that names the first that fails.

    The term must give a finite number for each hypothesis of its kinds, and not only zeros. That number must
    be the same on a second call, in any batch, with the two daughters or parents in either order, and after
    the term is reweighted, sent to another process or, if it is registered, saved in a recipe.

    Parameters
    ----------
    term
        The term, with its settings.
    cells
        Detections with the columns that it needs. By default, a simulated 2D movie with masks and images.

    Examples
    --------
    >>> from optitrack.models import costs
    >>> check_cost(costs.Overlap())
    >>> check_cost(costs.term("link")(lambda h: h.distance / h.distance.mean()))
    Traceback (most recent call last):
    AssertionError: <lambda> gives other values in a smaller batch: take scales from h.cells, not from h
    """
    if not isinstance(term, Cost):
        raise TypeError(f'{term!r} is not a Cost: make an instance, or decorate it with @costs.term("link")')
    h = _of_every_kind(_movie() if cells is None else cells)

    def priced(when: str, values: Callable[[], np.ndarray]) -> np.ndarray:
        try:
            return values()
        except Exception as error:
            raise AssertionError(f"{term.name} cannot be priced {when}: {error}") from error

    expected = priced("on these detections", lambda: term.values(h))
    if not expected.any():
        raise AssertionError(f"{term.name} is zero for every hypothesis; give cells on which it matters")

    def in_parts() -> np.ndarray:
        values = np.empty(len(h))
        for part in np.array_split(np.argsort(h.source[:, 0], kind="stable"), 8):
            values[part] = term.values(h.select(part))
        return values

    swapped = replace(
        h,
        source=np.where((h.kind == MERGE)[:, None], h.source[:, ::-1], h.source),
        target=np.where((h.kind == DIVISION)[:, None], h.target[:, ::-1], h.target),
    )
    trials: dict[str, Callable[[], np.ndarray]] = {
        "on a second call": lambda: term.values(h),
        "in a smaller batch: take scales from h.cells, not from h": in_parts,
        "after it is reweighted: make it a frozen dataclass that leaves its weight to the model": (
            lambda: (2 * term).values(h)
        ),
        "after it is sent to another process": lambda: pickle.loads(cloudpickle.dumps(term)).values(h),
    }
    if "merge" not in term.kinds or "division" in term.kinds:  # A merge may be priced by its first parent.
        trials["with the two daughters in the other order"] = lambda: term.values(swapped)
    if is_registered(term):
        trials["after it is saved in a recipe"] = lambda: from_recipe(
            tomllib.loads(tomli_w.dumps(to_recipe(term))),
            Cost,  # type: ignore[type-abstract]
        ).values(h)
    for when, values in trials.items():
        if not np.allclose(priced(when, values), expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max()):
            raise AssertionError(f"{term.name} gives other values {when}")


@cache
def _movie() -> Detections:
    movie = dividing_cells(8, 8, cycle=6, missed=0.05)
    return read_detections(np.asarray(movie.masks), np.asarray(movie.images))


def _of_every_kind(cells: Detections) -> Hypotheses:
    found = hypotheses(cells, max_gap=1, neighbours=2)
    source, target, _ = found.distinct_links
    a, b = siblings(target, cells.time[target] - cells.time[source], 2)
    merges = np.column_stack([source[a], source[b], target[a]])
    return found + Hypotheses.of(cells, merges=merges, appear=(), disappear=(), reject=())

"""One problem on many backends."""

import time
from collections.abc import Iterable
from typing import Any, Protocol

import pandas as pd

from optitrack.solvers.backend import backends, find
from optitrack.solvers.forms.form import Form
from optitrack.solvers.progress import progress
from optitrack.solvers.result import Options, Result, UnsupportedError

RECORDED = ["objective", "bound", "gap", "limit", "lower_seconds", "solve_seconds"]


class Problem(Protocol):
    """Anything that lowers to a standard form, as every model does.

    It may list the ``other_forms`` that it takes at times, whose backends are then shown as unsupported.
    """

    def lower(self) -> Form: ...

    def run(self, backend: str, options: Options) -> Result: ...


def compare(
    model: Problem,
    solvers: Iterable[str] | str | None = None,
    *,
    time_limit: float | None = 60.0,
    gap: float | None = None,
    threads: int | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Solve a model on each backend, in a process that is stopped if it overruns.

    Parameters
    ----------
    model
        Any model.
    solvers
        Backend names. By default, all those for this kind of problem.
    time_limit, gap, threads, seed
        Options for each backend.

    Returns
    -------
    DataFrame
        A row per backend: solver, status, objective, bound, gap, limit, lower_seconds, solve_seconds,
        differences (variables that differ from the best answer) and message. Times leave out imports and
        compilation. A backend that cannot take the model has the status "unsupported", and one that fails
        has "error". ``attrs["history"]`` maps each iterative backend to its (seconds, objective) pairs.
    """
    options = Options(time_limit, gap, threads, seed, isolate=True)
    start = time.perf_counter()
    form = model.lower()
    lowering = time.perf_counter() - start
    if solvers is None:
        forms = {*form.widenings(), *getattr(model, "other_forms", ())}
        solvers = dict.fromkeys(each.name for each in backends() if each.form in forms)
    names = [solvers] if isinstance(solvers, str) else list(solvers)

    rows: dict[str, dict[str, Any]] = {}
    for name in names:  # A misspelt name is the caller's error, and is raised before any long solve.
        try:
            find(name, type(form))
        except UnsupportedError as error:
            rows[name] = {"status": "unsupported", "message": str(error)}
    results: dict[str, Result] = {}
    for name in progress([name for name in names if name not in rows], "Comparing solvers"):
        try:
            result = results[name] = model.run(name, options)
        except Exception as error:
            rows[name] = {"status": "error", "message": f"{type(error).__name__}: {error}"}
        else:
            rows[name] = {"status": result.status.value} | {key: getattr(result, key) for key in RECORDED}
            rows[name]["lower_seconds"] += lowering

    solved = {name: result for name, result in results.items() if result.vector is not None}
    for name, result in solved.items():
        best = min(solved.values(), key=lambda each: each.objective)
        rows[name]["differences"] = form.differences(result.x, best.x)
    table = pd.DataFrame(
        [{"solver": name} | rows[name] for name in names],
        columns=["solver", "status", *RECORDED, "differences", "message"],
    ).astype({"differences": "Int64", "limit": "string", "message": "string"})
    table.attrs["history"] = {name: result.history for name, result in results.items() if result.history}
    return table

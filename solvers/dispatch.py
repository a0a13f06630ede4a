"""Solving a standard form on a named backend, and checking what it returns."""

import math
import time
import warnings
from typing import Any

import numpy as np

from optitrack.solvers import worker
from optitrack.solvers.backend import Backend, find
from optitrack.solvers.forms.form import Form
from optitrack.solvers.result import Answer, Options, Result, SolveError, Status, relative_gap

#: Seconds that a backend may take beyond its time limit to hand back its answer, before it is killed.
GRACE = 5.0


def solve(form: Form, backend: str = "auto", options: Options | None = None) -> Result:
    """Solve ``form``, converting it to a wider form if the backend needs one.

    The answer is not taken on trust: its constraints are checked and its objective recomputed.
    """
    options = options or Options()
    solver = find(backend, type(form))
    start = time.perf_counter()
    posed = form.widened_to(solver.form)
    lower_seconds = time.perf_counter() - start
    answer, seconds = _run(solver, posed, options)
    record: dict[str, Any] = {
        "backend": solver.name if backend == "auto" else backend,
        "lower_seconds": lower_seconds,
        "solve_seconds": seconds,
        "state": answer.state,
        "history": answer.history,
    }
    if answer.vector is None:
        return Result(status=answer.status, bound=answer.bound, limit=answer.limit, **record)

    x = np.asarray(answer.vector, float)[: form.size]
    if form.binary:
        x = (x > 0.5).astype(float)
    if len(x) != form.size or not form.is_feasible(x):
        if answer.limit:
            return Result(status=Status.NO_SOLUTION, bound=answer.bound, limit=answer.limit, **record)
        raise SolveError(f"{solver.name} returned an answer that breaks the constraints")
    objective = form.objective(x)
    status, bound, limit = answer.status, min(answer.bound, objective), answer.limit
    if status is Status.OPTIMAL:
        # Solvers say "optimal" on reaching the gap that was asked for.
        if options.gap and "gap" in solver.honours and not relative_gap(objective, bound) <= 1e-9:
            status, limit = Status.FEASIBLE, "gap"
        else:
            bound = objective
    return Result(status=status, objective=objective, bound=bound, limit=limit, vector=x, **record)


def _run(solver: Backend[Any], form: Form, options: Options) -> tuple[Answer, float]:
    if not form.size:
        nothing = np.zeros(0)
        feasible = form.is_feasible(nothing)
        return (Answer(Status.OPTIMAL, nothing, 0.0) if feasible else Answer(Status.INFEASIBLE)), 0.0
    for option in ("gap", "threads", "seed"):
        if getattr(options, option) and option not in solver.honours and not options.isolate:
            warnings.warn(f"{solver.name} ignores the {option} option", stacklevel=2)
    limit = options.seconds
    keeps_time = limit == math.inf or "time_limit" in solver.honours
    if solver.interruptible and keeps_time and not options.isolate:
        solver.load()
        return _timed(solver, form, options)
    worker.call(solver.load)
    start = time.perf_counter()
    try:
        return worker.call(_timed, solver, form, options, timeout=limit + GRACE if limit < math.inf else None)
    except TimeoutError:
        return Answer(Status.NO_SOLUTION, limit="time"), time.perf_counter() - start


def _timed(solver: Backend[Any], form: Form, options: Options) -> tuple[Answer, float]:
    if options.isolate:
        form.warm_up()
    start = time.perf_counter()
    answer = solver.solve(form, options)
    return answer, time.perf_counter() - start

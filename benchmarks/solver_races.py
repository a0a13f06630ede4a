"""Timing solvers on one model."""

from typing import Any

import numpy as np

import optitrack as ot
from benchmarks.common import timed
from optitrack.models import constraints
from optitrack.solvers import Options, solve
from optitrack.solvers.backends import highs

OTHERS = ("scipy", "ortools.cp_sat", "ortools.scip", "pulp", "cvxpy")


def race(model: ot.LineageModel, every: bool) -> dict[str, Any]:
    """Seconds on the same program, as ratios to native's. A rival that times out counts its limit."""
    program = model.program
    native = min((solve(program, "native") for _ in range(3)), key=lambda result: result.solve_seconds)
    rivals = {"highs": solve(program, "highs", Options(time_limit=120))}
    # The others need only be shown to be slower.
    rivals |= {name: solve(program, name, Options(time_limit=2)) for name in OTHERS if every}
    for name, rival in rivals.items():
        tolerance = 1e-6 * abs(native.objective)
        if rival.objective < native.objective - tolerance or rival.bound > native.objective + tolerance:
            raise AssertionError(f"native reached {native.objective}, and {name} {rival.objective}")

    def relaxation() -> None:
        highs.pose(
            program, Options(), integral=False, presolve="off", solver="simplex", simplex_strategy=1
        ).run()

    seconds = {name: rival.solve_seconds for name, rival in rivals.items()} | {
        "simplex": timed(relaxation, 2)[1]
    }
    return {
        "hypotheses": program.size,
        "native_seconds": native.solve_seconds,
        **{f"vs_{name}": each / native.solve_seconds for name, each in seconds.items()},
        "timed_out": " ".join(name for name, rival in rivals.items() if rival.limit),
    }


def resolving(model: ot.LineageModel) -> dict[str, float]:
    """How much faster a model is solved after forcing one link that its solution lacks, over five such links.

    ``resolve_gain`` compares with declaring, pricing and solving the same model again, on a movie that is
    already calibrated. ``resolve_solver_gain`` compares the solver's own time.
    """
    h, solution = model.columns, model.solve()
    chosen = set(zip(solution.lineage.source, solution.lineage.target, strict=True))
    times = []
    for column in np.random.default_rng(0).permutation(np.flatnonzero(h.is_a("move"))):
        link = h.source[column, 0], h.target[column, 0]
        if link in chosen:
            continue
        rule = constraints.Link(*h.cells.ids[list(link)])
        warm, warm_seconds = timed(lambda rule=rule: model.add_constraints(rule).solve())
        cold, cold_seconds = timed(
            lambda rule=rule: ot.LineageModel(h.search(h.cells), model.costs, [rule]).solve()
        )
        assert np.isclose(warm.objective, cold.objective, rtol=1e-9)
        times.append([cold_seconds, warm_seconds, cold.solve_seconds, warm.solve_seconds])
        if len(times) == 5:
            break
    cold_total, warm_total, cold_solver, warm_solver = np.median(times, axis=0)
    return {
        "resolve_seconds": warm_total,
        "resolve_gain": cold_total / warm_total,
        "resolve_solver_gain": cold_solver / warm_solver,
    }

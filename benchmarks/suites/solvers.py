"""The native solver beside the other backends."""

from typing import Annotated

import typer

from benchmarks.common import Data, Json, Only


def solvers(
    data: Data,
    only: Only = None,
    every: Annotated[bool, typer.Option("--all", help="Also race every other backend.")] = False,
    hard: Annotated[bool, typer.Option(help="Add simulated hard cases.")] = True,
    as_json: Json = False,
) -> None:
    """Time native against HiGHS's MIP solver and one dual-simplex solve, on the default model's program."""
    import pandas as pd

    from benchmarks.common import cases, geometric_mean, show, timed
    from benchmarks.hard_cases import hard_cases
    from benchmarks.solver_races import race, resolving
    from optitrack.solvers.backends.native import Native

    _, loading = timed(Native().load)
    rows = []
    for case in cases(data, only):
        model = case.default_model()
        rows.append({"case": case.name, **race(model, every), **resolving(model)})
    real = pd.DataFrame(rows)
    if hard and not only:
        rows += [{"case": name, **race(model, every)} for name, model in hard_cases()]
    notes = [f"Loading or compiling the native solver, not counted: {loading:.2f} s"] + [
        f"{name}: geometric mean {geometric_mean(real[name]):.1f}, least {real[name].min():.1f}"
        for name in real
        if name.startswith("vs_") or name.endswith("_gain")
    ]
    show(rows, as_json, *notes)

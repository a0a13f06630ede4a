from typing import Annotated

import typer

from optitrack.cli import inputs

MODELS = {
    "binary program": "LineageModel, TrackletModel",
    "min-cost flow": "LineageModel with no divisions, merges or constraints",
    "linear assignment": "TrackletModel with no divisions, merges or constraints",
    "selection in a forest": "RegionSelectionModel",
    "minimum cut": "GraphCutModel",
    "nonnegative QP": "RestorationModel",
    "smooth problem": "TrainingModel",
}


def solvers(
    engines: Annotated[
        bool, typer.Option("--engines", help="Also find the installed engines, as in cvxpy:GUROBI.")
    ] = False,
    as_json: inputs.Json = False,
) -> None:
    """List the backends, and the problems and options that each accepts."""
    import json

    from optitrack.solvers.backend import catalogue

    rows = catalogue(engines=engines)
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    width = max(len(row["solver"]) for row in rows)
    for form in dict.fromkeys([*MODELS, *(row["form"] for row in rows)]):
        own = [row for row in rows if row["form"] == form]
        print(f"{form}: {MODELS[form]}" if form in MODELS else form)
        for row in own:
            notes = [f"honours {', '.join(row['honours'])}"] * bool(row["honours"])
            notes += ["chosen by auto"] * (form in row["auto"])
            notes += [f"from {row['package']}"] * (row["package"] != "optitrack")
            notes += [f"engines {', '.join(row['engines'])}"] if row.get("engines") else []
            print(f"  {row['solver']:{width}}  {'; '.join(notes)}".rstrip())
        if wider := own[0]["converts_to"]:
            print(f"  and every solver of a {' or a '.join(wider)}")
        print()
    print("cvxpy:NAME and pulp:NAME use any engine that those libraries know, such as GUROBI or CPLEX.")

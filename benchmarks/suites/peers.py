"""Time from a table or masks to a lineage, beside laptrack and motile."""

from typing import Annotated

import typer

from benchmarks.common import Data, Json, Only


def peers(
    data: Data,
    only: Only = None,
    motile_limit: Annotated[
        int, typer.Option(help="Give motile the frames of this many detections.")
    ] = 10_000,
    as_json: Json = False,
) -> None:
    """Time optitrack against laptrack and motile. Each vs_ column is their time over ours."""
    import pandas as pd

    from benchmarks.common import cases, geometric_mean, show
    from benchmarks.peer_races import race

    found = cases(data, only)
    race(found[0], 1000, frames=4)  # Imports and compilation are not counted, on either side.
    table = pd.DataFrame([race(case, motile_limit) for case in found])
    ratios = {name: table[name].dropna() for name in table if "_vs_" in name}
    show(
        table,
        as_json,
        *(
            f"{name}: geometric mean {geometric_mean(each):.2f}, least {each.min():.2f}"
            for name, each in ratios.items()
        ),
    )

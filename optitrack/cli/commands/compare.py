import json
from typing import Annotated

import typer

from optitrack.cli import inputs


def compare(
    source: inputs.Input,
    solvers: Annotated[
        list[str] | None, typer.Option("--solver", help="A backend to run. May be repeated. By default, all.")
    ] = None,
    images: inputs.Images = None,
    spacing: inputs.Spacing = None,
    model: inputs.ModelFile = None,
    weights: inputs.WeightsFile = None,
    settings: inputs.Settings = None,
    time_limit: inputs.TimeLimit = 60.0,
    columns: inputs.Columns = None,
    frame_interval: inputs.FrameInterval = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
    as_json: inputs.Json = False,
) -> None:
    """Solve one model on several backends, and show a row for each."""
    import math

    from optitrack import io, tracking
    from optitrack.solvers import comparison

    overrides = inputs.overrides(settings)
    cells = io.read_detections(
        source, images, spacing, columns=columns, frame_interval=frame_interval, channel=channel, axes=axes
    )
    problem = tracking.model_for(cells, model=model, weights=weights, **overrides)
    table = comparison.compare(problem, solvers or None, time_limit=time_limit)
    known = table.notna() & ~table.isin([math.inf, -math.inf])
    if as_json:
        print(
            json.dumps(table.astype(object).where(known, None).to_dict("records"), indent=1, allow_nan=False)
        )
        return
    digits = {
        "objective": ".8g",
        "bound": ".8g",
        "gap": ".2g",
        "lower_seconds": ".3f",
        "solve_seconds": ".3f",
    }
    text = table.astype(object).apply(
        lambda column: column[known[column.name]].map(
            lambda value: format(value, digits.get(column.name, ""))
        )
    )
    print(text.drop(columns="message").dropna(axis=1, how="all").fillna("").to_string(index=False))
    for solver, message in table[["solver", "message"]].dropna().to_numpy():
        print(message if message.startswith(solver) else f"{solver}: {message}")

from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def track(
    source: inputs.Input,
    output: inputs.Output,
    images: inputs.Images = None,
    spacing: inputs.Spacing = None,
    method: inputs.Method = "lineage",
    solver: inputs.Solver = "auto",
    model: inputs.ModelFile = None,
    weights: inputs.WeightsFile = None,
    settings: inputs.Settings = None,
    time_limit: inputs.TimeLimit = None,
    window: Annotated[
        int | None, typer.Option(help="Solve a long movie in windows of this many frames.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(help="The Dask scheduler that solves the windows.")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="A folder that keeps solved windows, so that a run can resume.")
    ] = None,
    columns: inputs.Columns = None,
    frame_interval: inputs.FrameInterval = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
    format: inputs.Format = None,
    interpolate: inputs.Interpolate = False,
    drop_rejected: inputs.DropRejected = False,
    plot: Annotated[
        Path | None, typer.Option(help="Also draw the tracks and trees, as PNG, PDF or SVG.")
    ] = None,
) -> None:
    """Link detections into tracks and lineages."""
    from optitrack import io, tracking
    from optitrack.models.files import whole_file

    overrides = inputs.overrides(settings)
    io.check_output(output, [source, images, model, weights], format)
    if plot:
        io.check_output(plot, [source, images], suffixes=(".png", ".pdf", ".svg"))
    cells = io.read_detections(
        source, images, spacing, columns=columns, frame_interval=frame_interval, channel=channel, axes=axes
    )
    lineage = tracking.track(
        cells,
        method=method,
        solver=solver,
        model=model,
        weights=weights,
        time_limit=time_limit,
        scheduler=scheduler,
        window=window,
        checkpoint=checkpoint,
        verbose=True,
        **overrides,
    )
    io.write(lineage, output, format, interpolate, drop_rejected=drop_rejected)
    if plot:
        from optitrack import plots

        with whole_file(plot) as scratch:
            plots.plot(lineage).savefig(scratch, dpi=150)
    print(f"{output}: {lineage}", *(f"({line})" for line in lineage.origin.get("solver", ())[:1]))

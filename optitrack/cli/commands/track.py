from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def track(
    source: inputs.Input,
    output: inputs.Output,
    images: inputs.Images = None,
    masks: inputs.Masks = None,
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
        Path | None,
        typer.Option(
            help="A folder for solved windows. By default they stay beside the output until it is done."
        ),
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
    report: Annotated[Path | None, typer.Option(help="Also write an HTML report.")] = None,
) -> None:
    """Link detections into tracks and lineages."""
    from optitrack import io, tracking
    from optitrack.models.files import whole_file
    from optitrack.models.lineage import Lineage

    overrides, read = inputs.overrides(settings), [source, images, masks, model, weights]
    io.check_output(output, read, format)
    for picture, suffixes in ((plot, (".png", ".pdf", ".svg")), (report, (".html", ".htm"))):
        if picture:
            io.check_output(picture, read, suffixes=suffixes)
    reading = {"columns": columns, "frame_interval": frame_interval, "channel": channel, "axes": axes}
    result = tracking.track_file(
        source,
        output,
        images=images,
        spacing=spacing,
        reading=reading | ({"masks": masks} if masks else {}),
        writing={"format": format, "interpolate": interpolate, "drop_rejected": drop_rejected},
        in_memory=bool(plot or report),
        method=method,
        solver=solver,
        model=model,
        weights=weights,
        time_limit=time_limit,
        scheduler=scheduler,
        window=window,
        checkpoint=checkpoint,
        **overrides,
    )
    if plot:
        from optitrack import plots

        with whole_file(plot) as scratch:
            plots.plot(result).savefig(scratch, dpi=150)
    if report and isinstance(result, Lineage):
        io.write_report(result, report, f"Tracks of {source.resolve().name}")
    print(f"{output}: {result}", *(f"({line})" for line in result.origin.get("solver", ())[:1]))

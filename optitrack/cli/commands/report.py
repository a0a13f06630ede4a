from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def report(
    source: inputs.Tracks,
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML page to write.")],
    images: inputs.Images = None,
    masks: inputs.Masks = None,
    links: inputs.Links = None,
    spacing: inputs.Spacing = None,
    columns: inputs.Columns = None,
    frame_interval: inputs.FrameInterval = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
) -> None:
    """Write one HTML page of tracks, trees and statistics. Bare detections are tracked first."""
    from typing import Any

    from optitrack import io, tracking

    io.check_output(output, [source, images, masks, links], suffixes=(".html", ".htm"))
    options: dict[str, Any] = {
        "columns": columns,
        "frame_interval": frame_interval,
        "channel": channel,
        "axes": axes,
    }
    try:
        lineage = io.read_lineage(source, images, spacing, links=links, masks=masks, **options)
    except io.NoLinksError:
        lineage = tracking.track(io.read_detections(source, images, spacing, masks=masks, **options))
    io.write_report(lineage, output, f"Tracks of {source.resolve().name}")
    print(f"{output}: {lineage}")

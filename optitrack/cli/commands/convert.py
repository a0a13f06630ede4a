from optitrack.cli import inputs


def convert(
    source: inputs.Tracks,
    output: inputs.Output,
    format: inputs.Format = None,
    links: inputs.Links = None,
    masks: inputs.Masks = None,
    images: inputs.Images = None,
    spacing: inputs.Spacing = None,
    columns: inputs.Columns = None,
    frame_interval: inputs.FrameInterval = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
    interpolate: inputs.Interpolate = False,
    drop_rejected: inputs.DropRejected = False,
) -> None:
    """Write tracks, or detections, in another format."""
    from typing import Any

    from optitrack import io

    io.check_output(output, [source, links, masks, images], format)
    options: dict[str, Any] = {
        "columns": columns,
        "frame_interval": frame_interval,
        "channel": channel,
        "axes": axes,
    }
    found: Any
    try:
        found = io.read_lineage(source, images, spacing, links=links, masks=masks, **options)
    except io.NoLinksError:
        found = io.read_detections(source, images, spacing, masks=masks, **options)
    io.write(found, output, format, interpolate, drop_rejected=drop_rejected)
    print(f"{output}: {found}")

from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def overlay(
    tracks: inputs.Tracks,
    images: Annotated[Path, typer.Option(help="The movie that the tracks come from.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The video to write, such as tracks.mp4.")],
    frames: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="FIRST STOP", help="Draw only from FIRST to before STOP."),
    ] = None,
    trail: Annotated[int, typer.Option(help="The frames that a trail reaches back.")] = 30,
    rate: Annotated[float | None, typer.Option(help="Frames per second.")] = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
) -> None:
    """Draw tracks over their movie, as a video."""
    from optitrack import io
    from optitrack.plots import overlay_video

    io.check_output(output, [tracks, images], suffixes=overlay_video.SUFFIXES)
    lineage, movie = io.read_lineage(tracks), io.read_movie(images, channel=channel, axes=axes)
    overlay_video.overlay(lineage, output, movie, frames=frames, trail=trail, rate=rate)
    print(f"{output}: {lineage}")

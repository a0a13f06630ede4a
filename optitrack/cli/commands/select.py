from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def select(
    output: inputs.Output,
    segmentations: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[MASKS]...", help="Two or more segmentations of one movie."),
    ] = None,
    images: inputs.Images = None,
    dots: Annotated[
        Path | None,
        typer.Option(
            help="In place of segmentations, use regions of --images, learned from this t, y, x table."
        ),
    ] = None,
    detector: Annotated[
        Path | None, typer.Option(help="In place of --dots, a detector from detect --method regions --save.")
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(help="Also write the chosen masks, each labelled with its track.")
    ] = None,
    solver: inputs.Solver = "auto",
    time_limit: inputs.TimeLimit = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
    format: inputs.Format = None,
) -> None:
    """Choose masks and track them together, among several segmentations or nested regions."""
    from optitrack import imaging, io
    from optitrack.detectors.regions import Regions

    if sum(map(bool, (segmentations, dots, detector))) != 1 or not (segmentations or images):
        raise ValueError("give two or more segmentations, or else --images with --dots or --detector")
    read = [*(segmentations or ()), images, dots, detector]
    io.check_output(output, read, format)
    if masks:
        io.check_output(masks, read, among=("masks",))
        if masks.resolve() == output.resolve():
            raise ValueError(f"two outputs have the name {masks}")
    if segmentations:
        candidates = imaging.alternatives(segmentations, images, channel=channel, axes=axes)
    else:
        frames = io.read_movie(images, channel=channel, axes=axes)
        candidates = (Regions.load(detector) if detector else Regions().fit(frames, dots)).candidates(frames)
    lineage = imaging.track_candidates(candidates, solver=solver, time_limit=time_limit)
    io.write(lineage, output, format=format)
    if masks:
        io.write(lineage, masks)
    print(f"{output}: {lineage}, from {len(lineage.cells):,} of {len(candidates):,} candidates")

from pathlib import Path
from typing import Annotated, Any

import typer

from optitrack.cli import inputs

METHODS = {"albp": "ALBP", "regions": "Regions", "tlbp": "TLBP", "lbp": "LBP", "otsu": "Otsu"}


def detect(
    movie: Annotated[
        Path, typer.Argument(metavar="MOVIE", help="A video, a TIFF stack or a folder of frames.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A table (.csv, .tsv, .parquet) or, for regions, masks (.tif)."),
    ],
    method: Annotated[
        str, typer.Option(help="albp for small animals, regions for cells; tlbp, lbp and otsu are baselines.")
    ] = "albp",
    dots: Annotated[
        Path | None, typer.Option(help="A table of t, y, x: a dot on each object in a few frames.")
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(help="In place of dots, a stack of masks that is blank in unmarked frames.")
    ] = None,
    size: Annotated[
        float | None, typer.Option(help="An object's width in pixels. By default the dots tell.")
    ] = None,
    dark: Annotated[
        bool | None, typer.Option("--dark/--bright", help="How objects look. By default the dots tell.")
    ] = None,
    roi: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(metavar="TOP LEFT BOTTOM RIGHT", help="Look only in this box."),
    ] = None,
    roi_mask: Annotated[Path | None, typer.Option(help="Look only where this image is not zero.")] = None,
    save: Annotated[Path | None, typer.Option(help="Also write the fitted detector, as JSON.")] = None,
    detector: Annotated[Path | None, typer.Option(help="A saved detector, in place of fitting one.")] = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
) -> None:
    """Find animals or cells in a movie, learning from a few dots."""
    from optitrack import detectors, io
    from optitrack.io.paths import TABLES

    if method.lower() not in METHODS:
        raise ValueError(f"there is no method {method!r}; use one of {', '.join(METHODS)}")
    if sum(each is not None for each in (dots, masks, detector)) != 1:
        raise ValueError("give one of --dots (t, y, x of the objects in a few frames), --masks or --detector")
    if roi and roi_mask:
        raise ValueError("give either --roi or --roi-mask")
    if detector and (size is not None or dark is not None):
        raise ValueError("a saved detector has its own size and shade: leave out --size, --dark and --bright")
    finder: Any = (
        detectors.load(detector) if detector else getattr(detectors, METHODS[method.lower()])(size, dark)
    )
    animals, read = isinstance(finder, detectors.Detector), [movie, dots, masks, roi_mask, detector]
    if not animals and (roi or roi_mask or masks):
        raise ValueError("the regions method takes no --roi, --roi-mask or --masks")
    io.check_output(output, read, among=TABLES if animals else (*TABLES, "masks"))
    if save:
        io.check_output(save, read, suffixes=(".json",))

    frames = io.read_movie(movie, channel=channel, axes=axes)
    if roi or roi_mask:
        finder.roi = roi or io.read_movie(roi_mask)[0]
    if dots:
        finder.fit(frames, dots)
    elif masks:
        finder.fit(frames, masks={t: mask for t, mask in enumerate(io.read_movie(masks)) if mask.any()})
    typer.echo(repr(finder), err=True)
    if save:
        finder.save(save)
    try:
        found = finder.predict(frames)
    except detectors.IncompleteMovieError as error:
        io.write(error.detections, output)
        raise ValueError(
            f"{error}. The {len(error.detections):,} detections before it are in {output}"
        ) from error
    io.write(found, output)
    print(f"{output}: {found}")

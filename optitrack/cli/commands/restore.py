from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def restore(
    output: Annotated[Path, typer.Option("--output", "-o", help="The restored images, as a TIFF.")],
    phase: Annotated[Path | None, typer.Option(help="A phase-contrast image or movie.")] = None,
    dic: Annotated[
        Path | None, typer.Option(help="A DIC image or movie, aligned with --phase if both are given.")
    ] = None,
    masks: Annotated[
        Path | None, typer.Option(help="Also write the cells' masks, for optitrack track.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(help="Also write a row per cell, with its class for a pair.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Also draw each stage of the first frame.")] = None,
    fit: Annotated[
        Path | None,
        typer.Option(
            help="True masks of the first frames, to fit the kernel and threshold to. Empty ones are skipped."
        ),
    ] = None,
    calibration: Annotated[Path | None, typer.Option(help="Use these saved settings.")] = None,
    save_calibration: Annotated[Path | None, typer.Option(help="Save the settings as TOML.")] = None,
    bright: Annotated[
        bool | None,
        typer.Option("--bright/--dark", help="Cells in phase contrast. By default it is estimated."),
    ] = None,
    angle: Annotated[
        float | None, typer.Option(help="The DIC shear in degrees. By default it is estimated.")
    ] = None,
    weighting: Annotated[
        str, typer.Option(help="How a pair is weighed: evidence, residual or printed.")
    ] = "evidence",
    solver: inputs.Solver = "auto",
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
) -> None:
    """Restore phase-contrast or DIC images, or both together, and find the cells."""
    from optitrack import imaging
    from optitrack.imaging import files
    from optitrack.models.images import same_shape

    if not (phase or dic):
        raise ValueError("give --phase, --dic or both")
    if calibration and (fit or bright is not None or angle is not None):
        raise ValueError(
            "--calibration holds every setting, so leave out --fit, --bright, --dark and --angle"
        )
    files.check_outputs([phase, dic, fit, calibration], [output, masks], table, plot, save_calibration)
    pair = [files.flat_movie(path, channel, axes) for path in (phase, dic)]
    movies = {
        name: movie for name, movie in zip(("--phase", "--dic"), pair, strict=True) if movie is not None
    }
    same_shape({name: tuple(movie.shape) for name, movie in movies.items()})
    if calibration:
        settings = imaging.Calibration.load(calibration)
    else:
        settings = imaging.calibrate(
            pair[0], pair[1], files.flat_movie(fit, None, None), bright=bright, angle=angle
        )

    def solve(t: int) -> imaging.Restoration:
        frames = (None if movie is None else movie[t] for movie in pair)
        return imaging.restore(*frames, calibration=settings, weighting=weighting, solver=solver)

    movie = next(iter(movies.values()))
    cells = files.write_results(solve, movie, {"image": output, "labels": masks}, table, plot)
    if save_calibration:
        settings.save(save_calibration)
    print(f"{output}: {len(cells):,} cells in {len(movie):,} frames, by {settings}")

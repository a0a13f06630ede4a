from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def segment(
    exposures: Annotated[
        Path, typer.Argument(metavar="EXPOSURES", help="Aligned exposures of one field, or a movie of them.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The cells' masks, as a TIFF.")],
    halos: Annotated[Path | None, typer.Option(help="Also write the halos, labelled as their cells.")] = None,
    table: Annotated[Path | None, typer.Option(help="Also write a row per cell, with its stage.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Also draw each stage of the first frame.")] = None,
    bright: Annotated[bool, typer.Option("--bright", help="Cells are bright, with dark halos.")] = False,
    min_area: Annotated[int, typer.Option(help="The fewest pixels of a cell.")] = 20,
    ratios: Annotated[
        tuple[float, float],
        typer.Option(help="Halo area over cell area: the most if normal, the least if mitotic."),
    ] = (1.4, 6.1),
    solver: inputs.Solver = "auto",
    axes: Annotated[
        str | None, typer.Option(help="The order of the axes, with E for exposure, as in ETYX.")
    ] = None,
) -> None:
    """Find cells, halos and stages in multi-exposure phase-contrast images."""
    from optitrack import imaging
    from optitrack.imaging import files

    files.check_outputs([exposures], [output, halos], table, plot)
    movie = files.exposure_movie(exposures, axes)

    def solve(t: int) -> imaging.Segmentation:
        return imaging.segment(movie[t], bright=bright, min_area=min_area, ratios=ratios, solver=solver)

    cells = files.write_results(solve, movie, {"labels": output, "halos": halos}, table, plot)
    stages = "".join(f", {count:,} {stage}" for stage, count in cells["stage"].value_counts().items())
    print(f"{output}: {len(cells):,} cells in {len(movie):,} frames{stages}")

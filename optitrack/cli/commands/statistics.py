from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def statistics(
    tracks: inputs.Tracks,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The table to write: .csv, .tsv or .parquet.")
    ],
    spacing: inputs.Spacing = None,
    frame_interval: Annotated[float, typer.Option(help="The time between frames.")] = 1.0,
) -> None:
    """Write each track's speed, displacement and straightness."""
    from optitrack import io
    from optitrack.io.paths import TABLES
    from optitrack.metrics.statistics import track_statistics

    io.check_output(output, [tracks], among=TABLES)
    table = track_statistics(io.read_lineage(tracks, spacing=spacing), frame_interval)
    io.write_table(table, output)
    print(f"{output}: {len(table):,} tracks")

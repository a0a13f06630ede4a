"""A lineage, or bare detections, in the format that a name implies."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optitrack.io import ctc, graphs, mot, trackmate
from optitrack.io.parsed import FORMAT, notes
from optitrack.io.paths import TABLES, File, check_output, format_of
from optitrack.io.tables import write_table
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage, Probabilities

WRITERS = {
    "ctc": ctc.write,
    "masks": ctc.write_masks,
    "geff": graphs.write_geff,
    "trackmate": trackmate.write,
    "mot": mot.write,
}


def write(
    lineage: Lineage | Detections,
    path: File,
    format: str | None = None,
    interpolate: bool = False,
    *,
    drop_rejected: bool = False,
) -> None:
    """Write a lineage, whole or not at all, and never over a file that it was read from.

    Parameters
    ----------
    lineage
        A lineage, or detections. In formats other than tables, each detection is then a track of its own.
    path, format
        The format is "csv", "tsv", "parquet", "ctc", "geff", "trackmate", "mot" or "masks". By default it is
        what the suffix implies: .xml is TrackMate, .txt MOTChallenge, .tif masks, and none a CTC folder.
    interpolate
        Add a position on the straight line for each frame that a link skips.
    drop_rejected
        Leave out the detections judged false. Otherwise they have ``track_id`` -1 in tables, and are
        tracks of one frame in masks.
    """
    cells = lineage if isinstance(lineage, Detections) else lineage.cells
    check_output(path, cells.sources, format)
    check_fit(cells, path, format, interpolate)
    format = format_of(path, format)
    if isinstance(lineage, Detections):
        if format in TABLES:
            facts = {"format": FORMAT, "spacing": cells.spacing}
            return write_table(annotated(cells.to_dataframe(), facts), path, format)
        lineage = Lineage(cells, [], [])
    if drop_rejected:
        lineage = _without_rejected(lineage)
    if format in TABLES:
        return write_table(
            annotated(lineage.to_dataframe(interpolate=interpolate), notes(lineage)), path, format
        )
    return WRITERS[format](_interpolated(lineage) if interpolate else lineage, Path(path))


def check_fit(cells: Detections, path: File, format: str | None = None, interpolate: bool = False) -> None:
    """Refuse a format that no lineage of these detections would fit, before they are tracked."""
    format = format_of(path, format)
    if format in ("ctc", "masks"):
        if cells.shapes is None or cells.extent is None:
            raise ValueError(
                f"{path} would be written as {'a CTC folder' if format == 'ctc' else 'masks'}, which needs "
                "shapes, and these detections are points; give --masks, or write a table such as tracks.csv"
            )
        if interpolate:
            raise ValueError("--interpolate cannot be used with masks, whose shapes are never made up")
    if format == "mot" and len(cells.axes) > 2:
        raise ValueError("MOTChallenge cannot hold 3D positions; write CSV, geff or TrackMate XML")


def annotated(table: pd.DataFrame, notes: Mapping[str, Any]) -> pd.DataFrame:
    """The table as it is written: with its notes, and any constant z column that reading set aside."""
    if "z" not in table and "input_z" in table and table["input_z"].nunique() <= 1:
        table.insert(2, "z", table.pop("input_z"))
        notes = {**notes, "spacing": [1.0, *notes["spacing"]]}
    table.attrs = {"optitrack": dict(notes)}
    return table


def _without_rejected(lineage: Lineage) -> Lineage:
    kept, (link, division) = ~lineage.rejected, lineage.probabilities
    row = np.cumsum(kept) - 1
    return Lineage(
        lineage.cells.select(kept),
        row[lineage.source],
        row[lineage.target],
        probabilities=Probabilities(link, division[kept]),
        track_ids=lineage.track_ids[kept],
        origin=lineage.origin,
    )


def _interpolated(lineage: Lineage) -> Lineage:
    from optitrack.io.reading import read_lineage

    filled = read_lineage(lineage.to_dataframe(interpolate=True), spacing=lineage.cells.spacing)
    filled.origin = lineage.origin
    return filled

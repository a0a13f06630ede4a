"""Detections and lineages from whatever holds them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from optitrack.io.columns import find, standardise
from optitrack.io.movies import read_movie
from optitrack.io.paths import File, existing, is_path
from optitrack.io.stacks import PICTURES
from optitrack.io.tables import read_table
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage


def read_detections(
    source: Any,
    images: Any = None,
    spacing: Sequence[float] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    channel: int | None = None,
    axes: str | None = None,
    frame_interval: float | None = None,
) -> Detections:
    """Read detections from a table or from masks."""
    from optitrack.io.masks import measure

    if isinstance(source, Detections):
        return source
    movie = None if images is None else read_movie(images, channel=channel, axes=axes)
    if is_path(source) and (existing(source) / "detections.csv").exists():
        folder = Path(source)
        table = read_table(folder / "detections.csv")
        if not (folder / "masks.tif").exists():
            return Detections(table, spacing, images=movie)
        cells = measure(read_movie(folder / "masks.tif"), movie, spacing)
        return cells.assign(
            id=cells.to_dataframe()[["t", "label"]].merge(table, on=["t", "label"])["id"].to_numpy()
        )
    if isinstance(source, pd.DataFrame) or (
        is_path(source) and Path(source).is_file() and Path(source).suffix not in PICTURES
    ):
        return Detections(standardise(read_table(source), columns, frame_interval), spacing, images=movie)
    return measure(read_movie(source, channel=channel, axes=axes), movie, spacing)


def read_links(source: File | pd.DataFrame) -> pd.DataFrame:
    """A table of links, with the columns ``source, target`` and any others."""
    table = read_table(source)
    return table.rename(columns={find(table, role): role for role in ("source", "target")})


def read_lineage(
    source: Any, images: Any = None, spacing: Sequence[float] | None = None, **options: Any
) -> Lineage:
    """Read a lineage."""
    if isinstance(source, Lineage):
        return source
    cells = read_detections(source, images, spacing, **options)
    if is_path(source) and Path(source).is_dir():
        return Lineage.from_links(cells, read_links(Path(source) / "links.csv"))
    links = pd.DataFrame({"source": cells["input_parent_id"], "target": cells.ids})
    tracks = cells["input_track_id"]
    table = cells.to_dataframe()
    cells = Detections(table.loc[:, ~table.columns.str.startswith("input_")], spacing, images=cells.images)
    return Lineage.from_links(cells, links[links["source"] >= 0], track_ids=tracks, rejected=tracks < 0)

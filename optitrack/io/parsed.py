"""What every format's reader gives, and what its writer needs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from optitrack.models.detections import listed
from optitrack.models.lineage import Lineage

#: The version of the notes that we leave in Parquet, geff, TrackMate and mask files.
FORMAT = 1
#: Columns of the tracks table that say again what the links say.
DERIVED = ["parent_track_id", "parent_id", "second_parent_id", "link_probability"]


@dataclass
class Parsed:
    """A file's content, before its columns are interpreted.

    Attributes
    ----------
    table
        A row for each detection, under the file's own names.
    links
        ``source, target[, probability]`` by the table's ids, in either direction. None if the table tells.
    columns
        The roles of columns, where the format fixes them.
    hidden
        The rows that the file's author filtered out.
    pixel
        The size of a pixel along z, y and x, if positions are in physical units.
    notes
        What `notes` wrote, or the same facts from the format's own fields.
    """

    table: pd.DataFrame
    links: pd.DataFrame | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    hidden: np.ndarray | None = None
    pixel: Sequence[float] | None = None
    notes: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (version := self.notes.get("format", FORMAT)) != FORMAT:
            raise ValueError(f"it has format {version}, and this version of optitrack reads format {FORMAT}")


def planar(spacing: Sequence[float] | None) -> Sequence[float] | None:
    """The spacing of a 2D movie, without a z of 1 that was given only to fill the place."""
    return spacing[1:] if spacing is not None and len(spacing) == 3 and spacing[0] == 1 else spacing


def notes(lineage: Lineage) -> dict[str, Any]:
    """What a table has no place for."""
    origin = {heading: list(map(str, lines)) for heading, lines in lineage.origin.items()}
    return {"format": FORMAT, "spacing": list(lineage.cells.spacing), "origin": origin}


def node_table(lineage: Lineage) -> pd.DataFrame:
    """The tracks table without its links, for formats that hold them apart."""
    table, sure = lineage.cells.to_dataframe().rename(columns=str), lineage.probabilities.division
    table = table.rename(columns={"input_interpolated": "interpolated"}).assign(track_id=lineage.track_ids)
    return table if np.isnan(sure).all() else table.assign(division_probability=sure)


def safe_names(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """For each name, a distinct key that can be an XML attribute or a file on any system."""
    keys, used = {}, {name.lower() for name in taken}
    for name in names:
        key = re.sub(r"^(?![A-Za-z])|^(?=xml)", "f_", re.sub(r"\W", "_", name[:100], flags=re.ASCII))
        while key.lower() in used:
            key += "_"
        keys[name] = key
        used.add(key.lower())
    return keys


def refuse(lineage: Lineage, format: str, *events: str) -> None:
    """Raise if the lineage has any of these events, "divisions" or "merges", which a format cannot hold."""
    for event in events:
        found = lineage.cells.ids[(lineage.parent_counts if event == "merges" else lineage.child_counts) > 1]
        if len(found):
            raise ValueError(
                f"{format} cannot hold {event}, as at id {listed(found)}; write CSV, geff or TrackMate XML"
            )


def unbranched(lineage: Lineage, links: np.ndarray | slice = slice(None)) -> np.ndarray:
    """A number from 1 up for each run of these links between branchings, and for each lone detection."""
    plain = (lineage.child_counts[lineage.source] == 1) & (lineage.parent_counts[lineage.target] == 1)
    source, target = lineage.source[links][plain[links]], lineage.target[links][plain[links]]
    return Lineage(lineage.cells, source, target).track_ids

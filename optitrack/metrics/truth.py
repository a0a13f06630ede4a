"""The truth as people keep it: a lineage in any format, or links alone."""

from pathlib import Path
from typing import Any

import pandas as pd

from optitrack import io
from optitrack.io.columns import find
from optitrack.io.paths import FORMATS, TABLES, is_path
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage


def read_truth(source: Any, cells: Detections) -> Lineage:
    """The true lineage. A table of bare links names ``cells``, unless its own detections.csv is beside it."""
    path = Path(source) if is_path(source) else None
    if path and path.name == "links.csv" and path.is_file() and path.with_name("detections.csv").is_file():
        return io.read_lineage(path.parent)
    is_table = isinstance(source, pd.DataFrame) or (
        path and any(path.suffix.lower() in FORMATS[name] for name in TABLES)
    )
    if not is_table or not _holds_links(io.read_table(source)):
        return io.read_lineage(source)
    links = io.read_links(source)
    if "linked" in links:
        links = links[links["linked"].astype(bool)]
    if links[["source", "target"]].isna().any(axis=None):
        raise ValueError("a true link has no source or no target")
    try:
        if "input_id" in cells and cells.to_dataframe()["input_id"].is_unique:
            ids = dict(zip(cells["input_id"], cells.ids, strict=True))
            links = links[["source", "target"]].map(lambda name: ids.get(name, name))
        return Lineage.from_links(cells, links)
    except ValueError as error:
        raise ValueError(
            f"the true links do not fit the result's ids ({error}); give a truth that has its own detections"
        ) from error


def _holds_links(table: pd.DataFrame) -> bool:
    return all(find(table, role) is not None for role in ("source", "target")) and find(table, "x") is None

"""MOTChallenge text: ``frame, id, left, top, width, height, confidence, ...``, all counting from 1."""

from pathlib import Path

import numpy as np
import pandas as pd

from optitrack.io.columns import refuse_text
from optitrack.io.parsed import Parsed, refuse
from optitrack.models.files import whole_file
from optitrack.models.lineage import Lineage


def holds(table: pd.DataFrame) -> bool:
    """Whether a table has no header, and numbers that can be frames, tracks and boxes."""
    if not 7 <= table.shape[1] <= 10 or list(table) != [str(k) for k in range(table.shape[1])]:
        return False
    numbers = table.iloc[:, :6].apply(pd.to_numeric, errors="coerce")
    odd = (numbers[["0", "1"]] % 1 > 0).any(axis=None) or (numbers[["4", "5"]] < 0).any(axis=None)
    return bool(numbers.notna().any().all() and not odd)


def read(table: pd.DataFrame) -> Parsed:
    for k in range(6):
        refuse_text(table[str(k)].rename(f"column {k + 1}"))
    frame, track, left, top, width, height, confidence = (
        pd.to_numeric(table[str(k)], errors="coerce") for k in range(7)
    )
    # A box of whole pixels from `left` has its centre (width − 1) / 2 further on.
    found = pd.DataFrame({"t": frame - 1, "y": top - 1 + (height - 1) / 2, "x": left - 1 + (width - 1) / 2})
    if (track != -1).any():  # Truth marks the boxes that are to be ignored with a confidence of 0.
        found["track_id"] = track.mask((confidence == 0) & (set(confidence) == {0, 1}), -1)
    found = found.assign(width=width, height=height, confidence=confidence)
    if table.shape[1] == 9:
        found = found.assign(**{"class": table["7"], "visibility": table["8"]})
    return Parsed(found)


def write(lineage: Lineage, path: Path) -> None:
    """Write the boxes of the masks, or else boxes of the width and height, the area, or one pixel."""
    refuse(lineage, "MOTChallenge", "divisions", "merges")
    cells = lineage.cells
    table = cells.to_dataframe().select_dtypes("number")
    if cells.shapes is not None:
        corner = cells.shapes.boxes[:, 0, :0:-1]
        size = cells.shapes.boxes[:, 1, :0:-1] - corner + 1
    else:
        side = table["area"] ** 0.5 if "area" in table else pd.Series(1.0, table.index)
        size = np.column_stack(
            [table.get(name, side).astype(float).fillna(1) for name in ("width", "height")]
        )
        corner = table[["x", "y"]].to_numpy() - (size - 1) / 2
    rows = pd.DataFrame({"frame": cells.t + 1, "id": lineage.track_ids})
    rows[["left", "top"]], rows[["width", "height"]] = np.round(corner + 1, 9), size
    rows = rows.assign(confidence=table.get("confidence", 1), x=-1, y=-1, z=-1)[~lineage.rejected]
    with whole_file(path) as scratch:
        rows.sort_values(["frame", "id"]).to_csv(
            scratch, header=False, index=False, na_rep="1", lineterminator="\n"
        )

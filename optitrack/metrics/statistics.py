"""How far, how fast and how straight each track goes."""

import numpy as np
import pandas as pd

from optitrack.models.costs.batch import lengths
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage


def interpolated(cells: Detections) -> np.ndarray:
    """A mask of the rows that a tracks table marked as interpolated when it was written."""
    return np.isin(cells["input_interpolated"], True) if "input_interpolated" in cells else cells.ids < 0


def track_statistics(lineage: Lineage, frame_interval: float = 1.0) -> pd.DataFrame:
    """A row for each track, in the units of the spacing and of ``frame_interval``.

    Returns
    -------
    DataFrame
        ``track_id``; its ``first`` and ``last`` frames and number of ``detections``, without any that were
        interpolated; ``duration``;
        ``path_length``, with gaps crossed in a straight line; ``displacement`` from first to last;
        ``mean_speed`` (path over duration) and ``max_speed``; and ``straightness`` (displacement over path).
        A ratio is NaN where it would divide by zero.

    Examples
    --------
    >>> corner = Detections({"t": [0, 1, 2], "y": [0, 3, 3], "x": [0, 0, 4]})
    >>> row = track_statistics(Lineage(corner, [0, 1], [1, 2])).iloc[0]
    >>> print(row.path_length, row.displacement, row.mean_speed)
    7.0 5.0 3.5
    """
    if not 0 < frame_interval < np.inf:
        raise ValueError(f"frame_interval must be a positive number, not {frame_interval}")
    rows = np.flatnonzero(lineage.track_ids >= 0)
    rows = rows[np.argsort(lineage.track_ids[rows], kind="stable")]
    t, points = lineage.cells.t[rows], lineage.cells.positions[rows]
    tracks, first, count = np.unique(lineage.track_ids[rows], return_index=True, return_counts=True)
    last, steps = first + count - 1, lengths(np.diff(points, axis=0, prepend=points[:1]))
    steps[first], elapsed = 0, np.diff(t, prepend=t[:1]).clip(1) * frame_interval
    path, duration = np.add.reduceat(steps, first), (t[last] - t[first]) * frame_interval
    displacement = lengths(points[last] - points[first])
    with np.errstate(invalid="ignore"):
        columns = {
            "track_id": tracks,
            "first": t[first],
            "last": t[last],
            "detections": count - np.add.reduceat(interpolated(lineage.cells)[rows], first, dtype=int),
            "duration": duration,
            "path_length": path,
            "displacement": displacement,
            "mean_speed": path / duration,
            "max_speed": np.where(count > 1, np.maximum.reduceat(steps / elapsed, first), np.nan),
            "straightness": displacement / path,
        }
    return pd.DataFrame(columns)

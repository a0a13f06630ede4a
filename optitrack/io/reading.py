"""Detections and lineages from whatever holds them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from optitrack.io.paths import File, reading
from optitrack.io.sources import Source
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage


class NoLinksError(ValueError):
    """A lineage was asked of a file that holds only detections."""


def read_detections(
    source: Any,
    images: Any = None,
    spacing: Sequence[float] | None = None,
    *,
    masks: Any = None,
    columns: Mapping[str, str] | None = None,
    frame_interval: float | None = None,
    channel: int | None = None,
    axes: str | None = None,
) -> Detections:
    """Read the things to be tracked.

    Parameters
    ----------
    source
        A table (a file, a DataFrame, or an array of rows ``t, [z,] y, x``); masks (anything that
        `read_movie` opens); or anything that `read_lineage` reads, whose links are then ignored.
    images
        The movie. With masks, it gives the columns ``intensity`` and ``intensity_std``.
    spacing
        The size of a pixel along ([z,] y, x). By default, what the masks or their images say, or else 1.
    masks
        For a table: the masks that its ``label`` column refers to.
    columns
        The column for each role whose name is not recognised, as in ``{"t": "Slice", "x": "XM"}``.
    frame_interval
        The time between frames, for a table that has times and no frame numbers.
    channel, axes
        As for `read_movie`.

    Examples
    --------
    >>> print(read_detections(pd.DataFrame({"Frame": [1, 2], "X": [4.0, 4.5], "Y": [7.0, 7.0]})))
    2 points in 2D over 2 frames
    """
    if isinstance(source, Lineage):
        source = source.cells
    if isinstance(source, Detections) and images is None and spacing is None and masks is None:
        return source
    reader = Source(source, images, spacing, masks, columns or {}, frame_interval, channel, axes)
    with reading(reader.name):
        return reader.detections()


def read_lineage(
    source: Any,
    images: Any = None,
    spacing: Sequence[float] | None = None,
    *,
    links: File | pd.DataFrame | None = None,
    masks: Any = None,
    columns: Mapping[str, str] | None = None,
    frame_interval: float | None = None,
    channel: int | None = None,
    axes: str | None = None,
) -> Lineage:
    """Read detections with their links.

    Parameters
    ----------
    source
        A table with tracks or parents; TrackMate XML; a Cell Tracking Challenge folder; a geff store; a
        MOTChallenge file; masks labelled by track; a networkx graph; or a folder of ``detections.csv``,
        ``links.csv`` and perhaps ``masks.tif``.
    links
        A table of ``source, target[, probability]`` by id, in place of any links that the source has.
    images, spacing, masks, columns, frame_interval, channel, axes
        As for `read_detections`.
    """
    if isinstance(source, Lineage) and all(each is None for each in (images, spacing, masks, links)):
        return source
    reader = Source(source, images, spacing, masks, columns or {}, frame_interval, channel, axes)
    with reading(reader.name):
        lineage = reader.lineage(links)
    if lineage is None:
        raise NoLinksError(
            f"{reader.name} holds detections but no tracks; track them first, give --links, or name the "
            "column with --columns track_id=NAME or parent_id=NAME"
        )
    return lineage

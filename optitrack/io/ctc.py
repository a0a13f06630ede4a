"""Masks labelled by track: Cell Tracking Challenge folders, and single TIFF stacks."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optitrack.io.links import along_tracks
from optitrack.io.movies import NOTE_TAG, write_movie
from optitrack.io.parsed import Parsed, notes, refuse, unbranched
from optitrack.io.paths import TIFF, is_path, matches, whole_folder
from optitrack.models.detections import Detections, listed
from optitrack.models.lineage import Lineage

#: The name of the list of tracks, in results and in truth, and the names of the masks beside it.
INDEXES = {"res_track.txt": "mask*.tif*", "man_track.txt": "man_track*.tif*"}
MOST_TRACKS = 2**16 - 1


def index_of(path: Path) -> Path | None:
    """The list of tracks, if the path is one or is a CTC folder."""
    options = [path, *(folder / name for folder in (path, path / "TRA") for name in INDEXES)]
    return next((file for file in options if file.name in INDEXES and file.is_file()), None)


def masks_beside(index: Path) -> Path:
    pattern = index.with_name(INDEXES[index.name])
    return pattern if matches(pattern) else index.parent


def lineage(cells: Detections, source: Any, trusted: bool) -> Lineage | None:
    """The lineage of masks whose labels are tracks, with what a list of tracks or our own note adds.

    None if the labels were evidently given frame by frame, unless they are ``trusted``.
    """
    labels = pd.Series(cells["label"], name="label")
    path = Path(source) if is_path(source) else None
    if path and (index := index_of(path)):
        return Lineage(cells, *along_tracks(cells.t, labels, _parents(index, cells)).T)
    links, note = along_tracks(cells.t, labels), _note(path)
    if note is None:
        if not trusted:
            if not _follow_objects(cells, links):
                return None
            warnings.warn("each label of the masks is taken as one track, with no divisions", stacklevel=2)
        return Lineage(cells, *links.T, track_ids=cells["label"])
    links = np.array(sorted(_pairs(links) ^ _pairs(note["changes"])), int).reshape(-1, 2)
    if note["objects"] != len(cells):
        raise ValueError("the masks were changed after their links were saved in them")
    rejected = np.isin(labels, note["rejected"])
    return Lineage(
        cells, *links.T, rejected=rejected, track_ids=np.where(rejected, -1, labels), origin=note["origin"]
    )


def _follow_objects(cells: Detections, links: np.ndarray) -> bool:
    """Whether a label usually stays with the nearest object, and is not handed on when an object goes."""
    from optitrack.models.neighbours import FrameTree

    counts = [rows.stop - rows.start for rows in cells.frames.values()]
    renumbered = counts == [cells["label"][rows].max() for rows in cells.frames.values()]
    if not len(links) or (renumbered and (np.diff(counts) < 0).sum() > 1):
        return False
    source, target = links.T
    nearest = FrameTree(cells.positions, cells.time).nearest(cells.positions[source], cells.time[target], 1)[
        1
    ]
    return bool(np.mean(nearest.ravel() == target) > (0.95 if renumbered else 0.5))


def _pairs(links: Any) -> set[tuple[int, int]]:
    return set(map(tuple, np.asarray(links).tolist()))


def _note(path: Path | None) -> Any:
    import tifffile

    if path is None or path.suffix.lower() not in TIFF or not path.is_file():
        return None
    with tifffile.TiffFile(path) as tiff:
        text = tiff.pages.first.tags.valueof(NOTE_TAG)
    return Parsed(pd.DataFrame(), notes=json.loads(text)).notes if isinstance(text, str) else None


def _parents(index: Path, cells: Detections) -> pd.DataFrame:
    lines = [line.split() for line in index.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
    for line in lines:
        if len(line) != 4 or not all(word.isdecimal() and len(word) < 19 for word in line):
            raise ValueError(
                f"a line of {index.name} is 'label first last parent', not {' '.join(line)[:60]!r}"
            )
    tracks = pd.DataFrame(
        np.array(lines, np.int64).reshape(-1, 4), columns=["label", "first", "last", "parent"]
    )
    if len(odd := np.setxor1d(tracks["label"], cells["label"])):
        raise ValueError(f"the label {listed(odd)} is in only one of {index.name} and the masks")
    return tracks[["label", "parent"]]


def write(lineage: Lineage, path: Path) -> None:
    """Write ``mask000.tif`` and so on, with ``res_track.txt``. A gap starts a new label."""
    import tifffile

    from optitrack.io.masks import painted

    refuse(lineage, "the CTC format", "merges")
    cells, source, target = lineage.cells, lineage.source, lineage.target
    labels = unbranched(lineage, cells.t[target] - cells.t[source] == 1)
    if (count := labels.max(initial=0)) > MOST_TRACKS:
        raise ValueError(
            f"the CTC format holds {MOST_TRACKS:,} tracks, and this lineage needs {count:,}; "
            "write masks as one .tif, or a table"
        )
    tracks = pd.Series(cells.t).groupby(labels).agg(["min", "max"]).assign(parent=0)
    starts = labels[source] != labels[target]
    tracks.loc[labels[target[starts]], "parent"] = labels[source[starts]]
    assert cells.extent is not None
    digits = max(3, len(str(cells.extent[0])))
    with whole_folder(path) as folder:
        tracks.to_csv(folder / "res_track.txt", sep=" ", header=False, lineterminator="\n")
        for t, frame in enumerate(painted(cells, labels)):
            name = folder / f"mask{t:0{digits}}.tif"
            tifffile.imwrite(
                name, frame, photometric="minisblack", compression="zlib", compressionargs={"level": 1}
            )


def write_masks(lineage: Lineage, path: Path) -> None:
    """Write one stack in which each pixel is its ``track_id``. Rejected objects get the numbers that follow.

    A private tag holds the links that the labels do not imply, so that reading gives the whole lineage.
    """
    from optitrack.io.masks import painted

    cells, labels, rejected = lineage.cells, lineage.track_ids.copy(), lineage.rejected
    labels[rejected] = labels.max(initial=0) + 1 + np.arange(rejected.sum())
    order = np.lexsort((labels, cells.t))  # The order in which the objects will be read.
    links = np.argsort(order)[np.column_stack([lineage.source, lineage.target])]
    changes = _pairs(links) ^ _pairs(along_tracks(cells.t[order], pd.Series(labels[order], name="track")))
    note = notes(lineage) | {
        "objects": len(cells),
        "changes": sorted(changes),
        "rejected": labels[rejected].tolist(),
    }
    assert cells.extent is not None
    write_movie(
        painted(cells, labels), path, spacing=cells.spacing, count=cells.extent[0], note=json.dumps(note)
    )

"""The links that a table implies, by parents or by tracks. Links are (k, 2) arrays of rows."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from optitrack.io.columns import find, named
from optitrack.io.paths import File, is_path
from optitrack.io.tables import read_table
from optitrack.models.detections import listed

#: CellProfiler names an object, and its parent, by an image and a number within it.
PROFILER = ("image_?number", "object_?number", r".*parentimagenumber(_\d+)?", r".*parentobjectnumber(_\d+)?")


def read_links(source: File | pd.DataFrame) -> pd.DataFrame:
    """A table of links, with the names ``source, target[, probability]`` and any other columns."""
    table = read_table(source)
    found = {role: find(table, role) for role in ("source", "target", "probability")}
    if found["source"] is None or found["target"] is None:
        name = source if is_path(source) else "the table"
        raise ValueError(f"links need the columns source and target; {name} has {listed(table.columns, 20)}")
    if len(blank := np.flatnonzero(table[[found["source"], found["target"]]].isna().any(axis=1))):
        raise ValueError(f"the link in row {listed(blank)} (counting from 0) lacks its source or target")
    return table.rename(columns={name: role for role, name in found.items() if name is not None})


def rows_of(keys: Any, wanted: Any, what: str = "id") -> np.ndarray:
    """Where each wanted value is among the keys."""
    index, wanted = pd.Index(keys), pd.Index(wanted)
    whole = index.dtype == wanted.dtype == np.int64 and len(wanted) > 0
    if whole and index.equals(pd.RangeIndex(len(index))) and 0 <= wanted.min() <= wanted.max() < len(index):
        return wanted.to_numpy()  # The ids count the rows.
    if index.has_duplicates:
        raise ValueError(f"links need distinct ids, and {listed(index[index.duplicated()].unique())} repeat")
    if (index.dtype.kind in "iuf") != (wanted.dtype.kind in "iuf"):  # Some ids are text, and some numbers.
        index, wanted = index.astype(str), wanted.astype(str)
    rows = index.get_indexer(wanted)
    if (rows < 0).any():
        raise ValueError(
            f"a link names the {what} {listed(wanted[rows < 0].unique())}, which no detection has"
        )
    return rows


def present(column: pd.Series, keys: pd.Series | None = None) -> np.ndarray:
    """Which values name something. Blanks and -1 do not, nor does 0 unless it is among the ``keys``."""

    def equal(values: pd.Series, number: int, *words: str) -> np.ndarray:
        found = values == number if values.dtype.kind in "iuf" else values.isin([number, str(number), *words])
        return found.to_numpy(bool, na_value=False)

    absent = column.isna().to_numpy() | equal(column, -1, "None", "NA", "NaN", "nan")
    return ~(absent if keys is None or equal(keys, 0).any() else absent | equal(column, 0))


def along_tracks(t: np.ndarray, track: pd.Series, parents: pd.DataFrame | None = None) -> np.ndarray:
    """Links between the successive rows of each track, and from the end of a parent track to its child.

    ``parents`` has two columns, of a track and its parent.
    """
    rows = np.flatnonzero(present(track))
    codes, names = pd.factorize(track.iloc[rows])
    order = np.lexsort((t[rows], codes))
    rows, same = rows[order], np.diff(codes[order]) == 0
    links = np.column_stack([rows[:-1][same], rows[1:][same]])
    if len(twice := links[t[links[:, 0]] == t[links[:, 1]], 0]):
        raise ValueError(
            f"{track.name} {track.iloc[twice[0]]} is in frame {t[twice[0]]} twice, so its links are not "
            "clear. If tracks divide, as TrackMate's do, give the table of edges with --links, or the XML"
        )
    if parents is None or not len(rows):
        return links
    child, parent = (column for _, column in parents.drop_duplicates().items())
    has = present(child) & present(parent, track) & (parent.astype(object) != child.astype(object)).to_numpy()
    firsts, lasts = rows[np.append(True, ~same)], rows[np.append(~same, True)]
    ends = lasts[rows_of(names, parent[has], "parent track")]
    return np.concatenate([links, np.column_stack([ends, firsts[rows_of(names, child[has], "track")]])])


def track_column(table: pd.DataFrame, columns: Mapping[str, str]) -> Any:
    """The column that names each row's track, or None. In btrack's tables, that is the id."""
    name = find(table, "track_id", columns)
    if name is None and "id" in table and not table["id"].is_unique:
        return None if table.duplicated(["t", "id"]).any() or find(table, "parent_track_id") is None else "id"
    return name


def implied(table: pd.DataFrame, t: np.ndarray, columns: Mapping[str, str]) -> np.ndarray | None:
    """The links of a table with standard names, or None if it says nothing of links."""
    track = track_column(table, columns)
    parent, second, parent_track = (
        find(table, role, columns) for role in ("parent_id", "second_parent_id", "parent_track_id")
    )
    if parent is None and track is None:
        parent, parent_track = parent_track, None
    if parent is not None and "id" in table and track != "id":
        ids, links = table["id"], []
        for name in [parent] if second is None else [parent, second]:
            targets = np.flatnonzero(present(table[name], ids))
            links.append(np.stack([rows_of(ids, table[name].array[targets]), targets]))
        return (np.hstack(links) if second else links[0]).T
    numbers = [named(table, pattern) for pattern in PROFILER]
    if all(numbers[1:]):
        image, number, parent_image, parent_number = (table[(names or ["t"])[0]] for names in numbers)
        targets = np.flatnonzero(parent_number > 0)
        parents = (parent_image * 2**32 + parent_number).iloc[targets]
        return np.column_stack([rows_of(image * 2**32 + number, parents), targets])
    if track is None:
        return None
    if track in named(table, "track_n.?") and table.duplicated(["t", track]).any():
        # ImageJ's Manual Tracking lists each track in order, and lets a number be used again.
        again = (table[track].shift() == table[track]).to_numpy() & (np.diff(t, prepend=0) <= 0)
        warnings.warn(
            f"track {listed(table[track][again].unique())} goes back in time, and is split there",
            stacklevel=2,
        )
        return along_tracks(t, (again | (table[track].shift() != table[track])).cumsum())
    parent = parent if parent_track is None else parent_track
    return along_tracks(t, table[track], None if parent is None else table[[track, parent]])

"""What other programs call their columns, and how their tables say what follows what."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from optitrack.models.detections import listed

POSITION = (
    "@",
    "(position|pos|centroid|center|centre|location|cell|coord)_?@|@_?(position|pos|centroid|center|centre|coord)",
    "(.*_)?location_center_@",
    "(.*_)?areashape_center_@",
    "@_(px|pixels?|um|μm|microns?|nm|mm)",
    "@m",
)
#: For each role, patterns of the names that it goes by, the most trusted first. See `_plain`.
NAMES = {
    "t": (
        "frame(_?(n|no|nr|num|number|id|idx|index))?",
        "t",
        "frames",
        "time_?(point|index|step)|metadata_(t|frame|time_?point)",
        "(position_t|time|t)(_?(stamp|ms|s|secs?|seconds|min|minutes|h|hours))?|seconds",
        "slice(_n.?)?|image_?number",
    ),
    **{axis: tuple(pattern.replace("@", axis) for pattern in POSITION) for axis in "zyx"},
    "id": ("id", "(spot|node|detection)_?id"),
    "label": ("label",),
    "track_id": (
        "track_?id",
        "tracklet_id|particle|trajectory|track(_n.?)?|(.*_)?trackobjects_label(_\\d+)?",
    ),
    "parent_id": ("parent_?id",),
    "second_parent_id": ("second_parent_id",),
    "parent_track_id": ("parent_track(let)?(_id)?", "parent"),
    "source": ("(spot_)?source(_id)?", "from|parent(_id)?"),
    "target": ("(spot_)?target(_id)?", "to|child(_id)?"),
    "probability": ("(link_)?probability",),
}
CLOCK = r"(?i)(?:^|[\W_])(ms|s|secs?|seconds|min|minutes|h|hours)\W*$"


@lru_cache(maxsize=2**15, typed=True)
def _plain(name: object) -> str:
    """A name in lower case, with no unit, and with underscores between its words."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*[)\]]\s*$", "", str(name)).casefold()).strip("_")


def named(table: pd.DataFrame, pattern: str) -> list[Any]:
    """The columns whose plain name matches."""
    return [name for name in table if re.fullmatch(pattern, _plain(name))]


def find(table: pd.DataFrame, role: str, columns: Mapping[str, str] | None = None) -> Any:
    """The column that plays a role, or None. ``columns`` maps roles to names, and overrules the patterns."""
    columns = columns or {}
    if unknown := set(columns) - set(NAMES):
        raise ValueError(f"--columns cannot set {unknown.pop()!r}; it sets {', '.join(NAMES)}")
    if table.columns.has_duplicates:
        raise ValueError(f"the column {listed(table.columns[table.columns.duplicated()])} appears twice")
    if role in columns:
        wanted = columns[role]
        found = [wanted] if wanted in table else named(table, re.escape(_plain(wanted)))
        if len(found) != 1:
            raise ValueError(f"there is no column {wanted!r} for {role}; found {listed(table.columns, 30)}")
        return found[0]
    if role == "t" and {"id", "t", "track_id", "parent_id"} <= set(table):
        return "t"  # A tracks table, in which a column such as "frame" is the user's own.
    for pattern in NAMES[role]:
        found = [name for name in named(table, pattern) if name not in columns.values()]
        if role == "t" and "t" in table:  # A "frame" that holds the names of files yields to t.
            found = [name for name in found if name == "t" or table[name].dtype.kind in "iuf"]
        if len(found) > 1 and role not in found:
            likeliest = max(found, key=lambda name: _varies(table[name]))
            raise ValueError(f"{role} could be {listed(found)}; choose with --columns {role}={likeliest}")
        if found:
            return role if role in found else found[0]
    # scikit-image and napari number their columns in the order of the array's axes.
    numbered = sorted(named(table, r"centroid_\d"), key=_plain)
    if axes := sorted(named(table, r"axis_\d"), key=_plain):
        return dict(zip("xyz", reversed(axes[1:]), strict=False), t=axes[0]).get(role)
    return dict(zip("xyz", reversed(numbered), strict=False)).get(role)


def _varies(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.nunique() > 1


def _refuse_idle_frames(table: pd.DataFrame, name: Any) -> None:
    """Raise if the frames never change but another column's do, as with ImageJ's Slice beside its Frame."""
    rivals = [other for pattern in NAMES["t"] for other in named(table, pattern) if other != name]
    if not rivals or not len(table) or table[name].min() != table[name].max():
        return
    for other in filter(lambda other: _varies(table[other]), rivals):
        raise ValueError(
            f"{name} is {table[name].iloc[0]} in every row, while {other} varies. If those are the frames, "
            f"give --columns t={other}; if it is one time point, give --columns t={name}"
        )


def standardise(
    table: pd.DataFrame, columns: Mapping[str, str] | None = None, frame_interval: float | None = None
) -> pd.DataFrame:
    """The table with the names ``t, [z,] y, x, [id]``. Any other of such a name becomes ``input_<name>``."""
    found = {role: find(table, role, columns) for role in ("t", "z", "y", "x", "id")}
    seen = f"its columns are {listed(table.columns, 30)}"
    if list(table.columns[:2]) == ["0", "1"]:
        seen = "it has no header row, so its columns go by number, from 0"
    if found["x"] is None or found["y"] is None:
        raise ValueError(
            f"the table has no positions (x and y); name them with --columns x=NAME,y=NAME: {seen}"
        )
    if found["t"] is None:
        raise ValueError(f"the table has no frame column; name it with --columns t=NAME: {seen}")
    label = find(table, "label", columns)
    if label is not None and table[label].dtype.kind in "iuf":
        found["label"] = label

    for role in "tzyx":
        if found[role] is not None:
            refuse_text(table[found[role]])

    name = found["t"]
    if "t" not in (columns or {}) and name != "t":
        _refuse_idle_frames(table, name)
    times = pd.to_numeric(table[name], errors="coerce")
    times = times if times.dtype == np.int64 else times.astype(float)
    if frame_interval is not None:
        if not 0 < frame_interval < np.inf:
            raise ValueError(f"--frame-interval must be above 0, not {frame_interval}")
        frames = (times - times.min()) / frame_interval
        if (between := (frames - frames.round()).abs() > 0.25).any():
            raise ValueError(
                f"{name} {listed(times[between].unique())} falls between frames {frame_interval} apart"
            )
        found["t"] = object()
        table = table.copy(deep=False)
        table[found["t"]] = frames.round() + np.round(times.min() / frame_interval)
    elif (times.dtype == float and (times % 1 > 0).any()) or (
        re.search(CLOCK, str(name)) and "t" not in (columns or {})
    ):
        steps = np.diff(np.unique(times.dropna()))
        raise ValueError(
            f"the column {name!r} holds times, not whole frame numbers; give the time between frames with "
            f"--frame-interval (perhaps {np.median(steps) if len(steps) else 1:.6g}), or name a frame column "
            "with --columns t=NAME"
        )
    elif len(times) and max(times.max(), -float(times.min())) > 2**53:
        raise ValueError(f"the column {name!r} holds {times.abs().max():g}, which is no frame number")

    renamed = {name: role for role, name in found.items() if name is not None}
    if len(renamed) < sum(name is not None for name in found.values()):
        raise ValueError("--columns gives one column two roles")
    for role in list(renamed.values()):
        if role in table and role not in renamed:
            renamed[role] = unused(table, role)
    return table.rename(columns=renamed)


def refuse_text(column: pd.Series) -> None:
    """Raise if a column that should hold numbers has text in it, or dates."""
    if column.dtype.kind in "iuf":
        return
    if column.dtype.kind in "mM":
        raise ValueError(f"the column {column.name!r} holds dates or durations, not numbers")
    words = column.notna() & pd.to_numeric(column, errors="coerce").isna()
    if len(rows := np.flatnonzero(words)):
        # Decimal commas are not the fault, if some other value is.
        odd = rows[~column.iloc[rows].astype(str).str.fullmatch(r"\s*-?\d+(,\d+)?\s*").to_numpy(bool)]
        rows, hint = (odd, "") if len(odd) else (rows, "; its comma may mark a thousand or a decimal")
        raise ValueError(
            f"{column.name} is not a number in row {listed(rows)} (counting from 0), "
            f"where it is {column.iloc[rows[0]]!r:.40}{hint}"
        )


def unused(table: pd.DataFrame, name: str) -> str:
    """``input_<name>``, with the prefix repeated until no column has the name."""
    return unused(table, f"input_{name}") if f"input_{name}" in table else f"input_{name}"

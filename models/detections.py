"""The things to be tracked."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optitrack.models.model import Described

if TYPE_CHECKING:
    from optitrack.models.shapes import Shapes

T = TypeVar("T")
#: Columns of the tracks table. An input column of such a name is kept as ``input_<name>``.
RESERVED = (
    *("track_id", "parent_track_id", "parent_id", "second_parent_id"),
    *("link_probability", "division_probability", "interpolated"),
)


class Frames(Protocol):
    """A movie that may be read lazily: ``frames[t]`` is a ([z,] y, x) array."""

    def __len__(self) -> int: ...

    def __getitem__(self, t: int, /) -> np.ndarray: ...


class Detections(Described):
    """An immutable table of detections, held in order of time.

    Parameters
    ----------
    table
        Columns ``t`` (whole frame numbers), ``[z,] y, x``, and any others. ``id`` is kept if it holds
        distinct whole numbers from 0 up; otherwise it becomes ``input_id``, and ids count the rows.
    spacing
        The size of a step along each of ``[z,] y, x``. Distances are in these units, while the table keeps
        its own coordinates.
    shapes
        The pixels of each row, where detections come from masks.
    images
        The movie, for pictures.
    extent
        The (frames, [z,] y, x) shape of the movie, if it is known.
    sources
        The files that were read, which writing refuses to replace.
    """

    def __init__(
        self,
        table: pd.DataFrame | Mapping[str, ArrayLike],
        spacing: Sequence[float] | None = None,
        *,
        shapes: "Shapes | None" = None,
        images: Frames | None = None,
        extent: Sequence[int] | None = None,
        sources: Sequence[Path] = (),
    ) -> None:
        frame = pd.DataFrame(table).reset_index(drop=True)
        self.axes = ("z", "y", "x") if "z" in frame else ("y", "x")
        self.spacing = tuple(map(float, [1] * len(self.axes) if spacing is None else spacing))
        if len(self.spacing) != len(self.axes) or not all(0 < step < np.inf for step in self.spacing):
            raise ValueError(
                f"spacing needs a positive number for each of {', '.join(self.axes)}; got {spacing}"
            )
        frame = _with_ids(_with_coordinates(frame, self.axes))
        if not frame["t"].is_monotonic_increasing:
            order = np.argsort(frame["t"].to_numpy(), kind="stable")
            frame = frame.take(order).reset_index(drop=True)
            shapes = None if shapes is None else shapes.select(order)
        first = ["id", "t", *self.axes, *["label"] * ("label" in frame)]
        self._table = frame[first + [name for name in frame if name not in first]]
        self.shapes, self.images, self.sources = shapes, images, tuple(sources)
        self.extent = None if extent is None else tuple(map(int, extent))
        self._derived: dict[object, Any] = {}

    def __len__(self) -> int:
        return len(self._table)

    def __contains__(self, column: str) -> bool:
        return column in self._table

    def column_like(self, name: str) -> str | None:
        """The column of this name or, failing that, of this name in other letter case."""
        alike = (column for column in self._table if str(column).casefold() == name.casefold())
        return name if name in self else next(alike, None)

    def __getitem__(self, column: str) -> np.ndarray:
        """A column, as a read-only array."""
        if column not in self:
            known = ", ".join(map(str, self._table))
            raise KeyError(f"the detections have no column {column!r} (they have {known})")
        return _read_only(self._table[column].to_numpy().view())

    def to_dataframe(self) -> pd.DataFrame:
        """A copy of the table."""
        return self._table.copy()

    @cached_property
    def ids(self) -> np.ndarray:
        return self["id"]

    @cached_property
    def t(self) -> np.ndarray:
        return self["t"]

    @cached_property
    def positions(self) -> np.ndarray:
        """(n, 2 or 3) coordinates, with the spacing applied."""
        return _read_only(np.column_stack([self[axis] for axis in self.axes]) * self.spacing)

    @cached_property
    def frames(self) -> dict[int, slice]:
        """The rows of each frame number that has any."""
        numbers, starts, counts = np.unique(self.t, return_index=True, return_counts=True)
        return {int(t): slice(int(a), int(a + n)) for t, a, n in zip(numbers, starts, counts, strict=True)}

    @cached_property
    def time(self) -> np.ndarray:
        """Steps since the first frame. A table of frames 10, 15, 25 has steps of five, and times 0, 1, 3."""
        if not len(self):
            return self.t
        step = 1 if self.extent else max(np.gcd.reduce(np.diff([*self.frames, self.t[-1]])), 1)
        return self.t if self.t[0] == 0 and step == 1 else _read_only((self.t - self.t[0]) // step)

    @cached_property
    def border_distance(self) -> np.ndarray:
        """Distance in y and x to the edge of the image or, without one, of the box around all detections."""
        plane = self.positions[:, -2:]
        low, high = plane.min(axis=0, initial=np.inf), plane.max(axis=0, initial=-np.inf)
        if self.extent:
            low, high = np.zeros(2), (np.array(self.extent[-2:]) - 1) * self.spacing[-2:]
        return _read_only(np.minimum(plane - low, high - plane).min(axis=1).clip(0))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.ids)

    def rows(self, ids: ArrayLike) -> np.ndarray:
        """The row of each id, in the shape of ``ids``."""
        wanted = np.asarray(ids)
        rows = self._index.get_indexer(wanted.ravel())
        if (rows < 0).any():
            raise ValueError(f"there is no detection with id {listed(wanted.ravel()[rows < 0])}")
        return rows.reshape(wanted.shape)

    def select(self, rows: np.ndarray | slice) -> "Detections":
        """Some of the detections, by rows or a mask. They keep their ids."""
        kept = np.arange(len(self))[rows]
        return self._like(self._table.take(kept), None if self.shapes is None else self.shapes.select(kept))

    def assign(self, **columns: ArrayLike) -> "Detections":
        """The detections with columns added or replaced."""
        return self._like(self._table.assign(**columns), self.shapes)

    def _like(self, table: pd.DataFrame, shapes: "Shapes | None") -> "Detections":
        return Detections(
            table, self.spacing, shapes=shapes, images=self.images, extent=self.extent, sources=self.sources
        )

    def derived(self, compute: Callable[["Detections"], T], key: object = None) -> T:
        """``compute(self)``, kept under ``key`` or the function, so that terms can share an estimate."""
        key = compute if key is None else key
        if key not in self._derived:
            self._derived[key] = compute(self)
        return self._derived[key]

    def __str__(self) -> str:
        kind = "points" if self.shapes is None else "masks"
        return f"{len(self):,} {kind} in {len(self.axes)}D over {len(self.frames):,} frames"

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {"size": [self], "spacing": [self.spacing], "columns": [", ".join(map(str, self._table))]}


def listed(values: ArrayLike, most: int = 5) -> str:
    """The first few values, for an error message."""
    items = np.ravel(values)
    return ", ".join(map(str, items[:most])) + f" and {len(items) - most:,} more" * (len(items) > most)


def _read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array


def _with_coordinates(table: pd.DataFrame, axes: Sequence[str]) -> pd.DataFrame:
    if table.columns.has_duplicates:
        raise ValueError(f"the column {listed(table.columns[table.columns.duplicated()])} appears twice")
    if missing := [name for name in ("t", *axes) if name not in table]:
        raise ValueError(f"detections need the column {listed(missing)}; found {listed(table.columns, 20)}")
    for name in ("t", *axes):
        if name == "t" and table[name].dtype == np.int64:
            continue
        values = pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan)
        bad = ~np.isfinite(values) | (name == "t" and values != np.round(values))
        if bad.any():
            what = "a whole frame number" if name == "t" else "a finite number"
            raise ValueError(f"{name} is not {what} in row {listed(np.flatnonzero(bad))} (counting from 0)")
        table[name] = values.astype(np.int64) if name == "t" else values
    return table


def _with_ids(table: pd.DataFrame) -> pd.DataFrame:
    ids = table.get("id")
    usable = (
        ids is not None
        and ids.dtype.kind in "iuf"
        and bool((ids.notna() & (ids >= 0) & (ids < 2**63) & (ids.dtype.kind != "f" or ids % 1 == 0)).all())
        and pd.Index(ids).is_unique
    )
    for name in (*RESERVED, *["id"] * (not usable)):
        if name in table:
            kept = f"input_{name}"
            while kept in table:
                kept = f"input_{kept}"
            table = table.rename(columns={name: kept})
    table["id"] = table["id"].astype(np.int64) if usable else np.arange(len(table))
    return table

"""Telling what a source is, and making detections and links of what its reader finds."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optitrack.io import ctc, graphs, mot, trackmate
from optitrack.io.columns import standardise, unused
from optitrack.io.links import implied, present, read_links, rows_of, track_column
from optitrack.io.movies import VIDEO, Delayed, read_movie
from optitrack.io.parsed import DERIVED, Parsed, node_table, notes, planar
from optitrack.io.paths import existing, is_path
from optitrack.io.stacks import STACKS
from optitrack.io.tables import read_table, read_table_parts
from optitrack.models.detections import Detections, listed
from optitrack.models.lineage import Lineage, Probabilities

READERS: dict[str, Callable[[Any], Parsed]] = {
    "networkx": graphs.read_networkx,
    "geff": graphs.read_geff,
    "trackmate": trackmate.read,
    "points": lambda rows: Parsed(pd.DataFrame(rows, columns=["t", *"zyx"[1 - rows.shape[1] :]])),
    "columns": lambda columns: Parsed(pd.DataFrame(columns)),
}


def _kind(source: Any) -> str:
    if not is_path(source):
        tests = {
            "ours": isinstance(source, Detections | Lineage),
            "table": isinstance(source, pd.DataFrame),
            "networkx": hasattr(source, "adj"),
            "points": isinstance(source, np.ndarray) and source.shape[1:] in ((3,), (4,)),
            "columns": isinstance(source, Mapping),
        }
        return next((kind for kind, met in tests.items() if met), "masks")
    path = existing(source)
    tests = {
        "geff": graphs.geff_in(path) is not None,
        "trackmate": path.suffix.lower() == ".xml",
        "video": path.suffix.lower() in VIDEO,
        "case": (path / "detections.csv").is_file(),
        "ctc": ctc.index_of(path) is not None,
        "masks": path.suffix.lower() in STACKS or path.is_dir() or not path.exists(),
    }
    return next((kind for kind, met in tests.items() if met), "table")


def kind_of(source: Any) -> str:
    """ "table" or "masks" for a source that can be read in parts, and otherwise the name of its format."""
    kind = _kind(source)
    if kind == "table" and is_path(source):
        with closing(read_table_parts(source, 2**14)) as parts:
            return "mot" if mot.holds(next(parts, pd.DataFrame())) else kind
    return kind


@dataclass
class Source:
    """The arguments of `read_detections`, and the steps from them to a result."""

    source: Any
    images: Any
    spacing: Sequence[float] | None
    masks: Any
    columns: Mapping[str, str]
    frame_interval: float | None
    channel: int | None
    axes: str | None

    def __post_init__(self) -> None:
        self.name = existing(self.source) if is_path(self.source) else "the input"
        self.files = [
            Path(each).resolve() for each in (self.source, self.images, self.masks) if is_path(each)
        ]
        self.measured: Detections | None = None
        self.folder_links: Path | None = None

    def detections(self) -> Detections:
        parsed = self._parse()
        if parsed is None:
            return self._measure(self.source)
        cells, order = self._cells(self._standardise(parsed), parsed)
        return cells if parsed.hidden is None else cells.select(~parsed.hidden[order])

    def lineage(self, links: Any) -> Lineage | None:
        """The lineage, or None if nothing tells of links."""
        parsed = self._parse()
        if is_path(links):
            self.files.append(Path(links).resolve())
        given = self.folder_links if links is None else links
        if parsed is None:
            cells = self._measure(self.source)
            if given is not None:
                return Lineage.from_links(cells, read_links(given))
            return ctc.lineage(cells, self.source, trusted=self.columns.get("track_id") == "label")

        table = self._standardise(parsed)
        edges = parsed.links if given is None else read_links(given)
        ours = ["track_id", "division_probability", *DERIVED * (edges is None)]
        cells, order = self._cells(table.drop(columns=ours, errors="ignore"), parsed)
        rank = order if isinstance(order, slice) else np.argsort(order, kind="stable")
        t = cells.t[rank]
        if edges is not None:
            edges = edges.drop_duplicates(["source", "target"])
            ids = table.get("id", table.index)
            pairs = np.column_stack([rows_of(ids, edges[end]) for end in ("source", "target")])
            pairs = np.where((t[pairs[:, 0]] > t[pairs[:, 1]])[:, None], pairs[:, ::-1], pairs)
            sure = _numbers(edges, "probability")
        elif (found := implied(table, t, self.columns)) is not None:
            pairs = found
            sure = _numbers(table, "link_probability")[pairs[:, 1]]
            if "second_parent_id" in table:  # The table holds the probability of a merge's first link.
                sure[pd.Index(pairs[:, 1]).duplicated()] = np.nan
        else:
            return None

        rejected = np.zeros(len(table), bool) if parsed.hidden is None else parsed.hidden.copy()
        tracks = np.full(len(table), np.nan)
        if (name := track_column(table, self.columns)) is not None:
            tracks = _numbers(table, name)
            rejected |= ~present(table[name]) if edges is None else tracks == -1
        if rejected.any():
            rejected[pairs] = False
        dividing = _numbers(table, "division_probability")
        source, target = np.ascontiguousarray(pairs.T if isinstance(rank, slice) else rank[pairs.T])
        settings: dict[str, Any] = {
            "rejected": rejected[order],
            "probabilities": Probabilities(sure, dividing[order]),
            "origin": parsed.notes.get("origin"),
        }
        lineage = Lineage(cells, source, target, **settings)
        if _agree(lineage, tracks := np.where(rejected, -1, tracks)[order]):
            return Lineage(cells, source, target, track_ids=tracks.astype(np.int64), **settings)
        if "track_id" in table:
            cells = cells.assign(**{unused(table, "track_id"): table["track_id"].array[order]})
        return Lineage(cells, source, target, **settings)

    def _parse(self) -> Parsed | None:
        """What the source's reader finds, or None if the source is masks."""
        source, kind = self.source, _kind(self.source)
        if kind == "video":
            raise ValueError("it is a video, not detections; find them first with optitrack detect")
        if kind in ("masks", "ctc"):
            return None
        if kind in READERS:
            return READERS[kind](source)
        if kind == "ours":
            self.measured = source if isinstance(source, Detections) else source.cells
            self.files += self.measured.sources
            if isinstance(source, Lineage):
                return Parsed(node_table(source), source.links, {"t": "t"}, notes=notes(source))
            return Parsed(source.to_dataframe(), columns={"t": "t"}, notes={"spacing": source.spacing})
        if kind == "case":
            source, links, masks = (
                Path(source, name) for name in ("detections.csv", "links.csv", "masks.tif")
            )
            self.folder_links = links if links.exists() else None
            self.masks = masks if self.masks is None and masks.exists() else self.masks
        table = read_table(source)
        if not self.columns and mot.holds(table):
            return mot.read(table)
        return Parsed(table, notes=table.attrs.get("optitrack", {}))

    def _standardise(self, parsed: Parsed) -> pd.DataFrame:
        self.columns = {**parsed.columns, **self.columns}
        table = standardise(parsed.table, self.columns, self.frame_interval)
        renamed = ("t", "z", "y", "x", "id", "label")
        self.columns = {role: name for role, name in self.columns.items() if role not in renamed}
        return table

    def _movie(self, source: Any) -> Any:
        return None if source is None else read_movie(source, channel=self.channel, axes=self.axes)

    def _measure(self, source: Any) -> Detections:
        from optitrack.io.masks import measure

        if is_path(source) and (index := ctc.index_of(Path(source))):
            source = ctc.masks_beside(index)
        return self._signed(measure(self._movie(source), self._movie(self.images), self.spacing))

    def _signed(self, cells: Detections) -> Detections:
        cells.sources = tuple(self.files)
        return cells

    def _cells(self, table: pd.DataFrame, parsed: Parsed) -> tuple[Detections, np.ndarray | slice]:
        """The detections of a table with standard names, and the table's row for each."""
        known, images = self.measured, self._movie(self.images)
        spacing = parsed.notes.get("spacing") if self.spacing is None else self.spacing
        if parsed.pixel is not None and images is not None:  # Positions have to fall on the picture.
            steps = {axis: step for axis, step in zip("zyx", parsed.pixel, strict=True) if axis in table}
            table = table.assign(**{axis: table[axis] / step for axis, step in steps.items()})
            spacing = list(steps.values()) if spacing is None else spacing
        if known is None and _is_flat(table, images):
            table = table.assign(**{unused(table, "z"): table["z"]}).drop(columns="z")
            spacing = spacing if spacing is None else spacing[-2:]
        spacing = planar(spacing) if "z" not in table else spacing
        cells = Detections(table, spacing)
        t = pd.to_numeric(table["t"]).to_numpy(np.int64)
        order = slice(None) if np.array_equal(t, cells.t) else np.argsort(t, kind="stable")
        if self.masks is not None:
            return self._signed(_joined(cells, self._measure(self.masks))), order
        if images is None and known is None:
            return self._signed(cells), order
        table = cells.to_dataframe()
        shapes, extent = (None, None) if known is None else (known.shapes, known.extent)
        images = _aligned(images, cells) if images is not None else getattr(known, "images", None)
        return self._signed(Detections(table, spacing, shapes=shapes, images=images, extent=extent)), order


def _numbers(table: pd.DataFrame, name: str) -> np.ndarray:
    """A column as numbers, with NaN for whatever is none."""
    if name not in table:
        return np.full(len(table), np.nan)
    return pd.to_numeric(table[name], errors="coerce").to_numpy(float, na_value=np.nan, copy=True)


def _is_flat(table: pd.DataFrame, images: Any) -> bool:
    """Whether there is a z column that says nothing, as many programs write for 2D movies."""
    if "z" not in table or (images is not None and len(images.shape) > 3):
        return False
    z = _numbers(table, "z")
    return bool(len(z) and ((z == z[0]).all() or table["z"].isna().all()))


def _aligned(images: Any, cells: Detections) -> Any:
    """The movie, indexed by the table's frame numbers, which may count from 1 or from anywhere."""
    if not len(cells) or 0 <= cells.t[0] <= cells.t[-1] < len(images):
        return images
    first = 1 if cells.t[0] >= 1 and cells.t[-1] == len(images) else int(cells.t[0])
    if first < 0 or cells.t[-1] - first != len(images) - 1:
        raise ValueError(
            f"its frames run from {cells.t[0]} to {cells.t[-1]}, and the images have {len(images)}"
        )
    return Delayed(images, first)


def _joined(rows: Detections, objects: Detections) -> Detections:
    """The table's rows, with the shapes and measurements of the objects that their labels name."""
    if "label" not in rows:
        raise ValueError("masks need a label column in the table; name it with --columns label=NAME")
    keys = pd.MultiIndex.from_arrays([objects.t, objects["label"]])
    found = keys.get_indexer(pd.MultiIndex.from_arrays([rows.t, rows["label"]]))
    if (lost := (found < 0) | pd.Index(found).duplicated()).any():
        raise ValueError(
            f"the masks have no object of its own for the frame and label of id {listed(rows.ids[lost])}"
        )
    if len(found) < len(objects):
        warnings.warn(
            f"{len(objects) - len(found):,} objects of the masks have no row, and are left out", stacklevel=2
        )
    objects = objects.select(found)
    table, measured = rows.to_dataframe(), objects.to_dataframe()
    for axis in objects.axes:  # Positions have to be in the masks' pixels.
        if axis in table and not np.allclose(table[axis], measured[axis], rtol=0, atol=1):
            table = table.rename(columns={axis: unused(table, axis)})
    table = table.join(measured[[name for name in measured if name not in table]])
    return Detections(
        table, objects.spacing, shapes=objects.shapes, images=objects.images, extent=objects.extent
    )


def _agree(lineage: Lineage, tracks: np.ndarray) -> bool:
    """Whether a file's track numbers can serve as ours. Through a merge, they say more than the links do."""
    kept = ~lineage.rejected
    source, target = lineage.source, lineage.target
    plain = (lineage.child_counts == 1)[source] & (lineage.parent_counts == 1)[target]
    if ((tracks[source] != tracks[target]) & plain).any():
        return False
    first = kept.copy()
    first[target[plain]] = False
    starts = tracks[first]
    if not ((starts >= 1) & (starts < 2**53) & (starts == np.floor(starts))).all():
        return False
    if (lineage.parent_counts > 1).any():
        return not pd.DataFrame({"t": lineage.cells.t, "track": tracks})[kept].duplicated().any()
    return pd.Index(starts).is_unique

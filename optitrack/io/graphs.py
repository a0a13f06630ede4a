"""Graphs with attributes on their nodes: geff stores and networkx."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optitrack.io.columns import find, unused
from optitrack.io.parsed import DERIVED, Parsed, node_table, notes, safe_names, unbranched
from optitrack.io.paths import File, whole_folder
from optitrack.io.stacks import is_zarr
from optitrack.models.lineage import Lineage


def read_networkx(graph: Any) -> Parsed:
    table = pd.DataFrame([attributes for _, attributes in graph.nodes(data=True)], index=range(len(graph)))
    for name in ("pos", "position", "coords", "centroid"):
        if name in table and find(table, "x") is None:
            table = table.join(_split(name, np.stack(table.pop(name).tolist())))
    keys = {node: node if isinstance(node, int | np.integer) else str(node) for node in graph}
    if not len(graph):
        table = pd.DataFrame(columns=["t", "y", "x"])
    links = [(keys[a], keys[b], sure) for a, b, sure in graph.edges(data="probability")]
    links = pd.DataFrame(links, columns=["source", "target", "probability"])
    table = table.drop(columns=DERIVED, errors="ignore")
    return Parsed(_with_ids(table, list(keys.values())), links, {"id": "id"})


def _split(name: str, values: np.ndarray) -> pd.DataFrame:
    if values.ndim != 2 or values.shape[1] not in (2, 3):
        raise ValueError(f"the attribute {name!r} should hold ([z,] y, x)")
    return pd.DataFrame(values, columns=list("zyx"[-values.shape[1] :]))


def _with_ids(table: pd.DataFrame, ids: Any) -> pd.DataFrame:
    if "id" in table and not np.array_equal(table["id"], ids):
        table = table.rename(columns={"id": unused(table, "id")})
    return table.assign(id=ids)


def _library() -> Any:
    try:
        import geff.core_io
    except ImportError as error:
        raise ImportError("geff needs its library: install optitrack-bio with the [geff] extra") from error
    return geff


def geff_in(path: Path) -> Path | None:
    """The geff store that the path is, or that it holds as a Zarr group."""
    if not is_zarr(path):
        return None
    stores = [each for each in (path, *sorted(path.iterdir())) if (each / "nodes").is_dir() and is_zarr(each)]
    return stores[0] if len(stores) == 1 else None


def read_geff(path: File) -> Parsed:
    graph = _library().core_io.read_to_memory(geff_in(Path(path)))
    metadata = graph["metadata"]
    ours = dict(metadata.extra.get("optitrack", {}))
    table = _table(graph["node_props"], len(graph["node_ids"]))
    if ours.get("columns"):
        table = table.drop(columns=ours["tracklet"], errors="ignore")
        table = table[
            [key for key in ours["columns"] if key in table] + [k for k in table if k not in ours["columns"]]
        ]
        table = table.rename(columns=ours["columns"])

    columns, axes = {"id": "id"}, metadata.axes or []
    space = [axis for axis in axes if axis.type == "space"]
    names = pd.DataFrame(columns=[axis.name for axis in space])
    by_name = {role: name for role in "zyx" if (name := find(names, role)) is not None}
    if len(space) in (2, 3):
        columns |= (
            by_name if len(by_name) == len(space) else dict(zip("zyx"[-len(space) :], names, strict=True))
        )
        scales = {axis.name: axis.scale or 1.0 for axis in space}
        ours.setdefault("spacing", [scales[columns[role]] for role in "zyx" if role in columns])
    for axis in axes:  # A time axis in minutes yields to a property that counts frames.
        if axis.type == "time" and (axis.unit in (None, "frame") or find(table, "t") is None):
            columns["t"] = axis.name
    links = pd.DataFrame(graph["edge_ids"].reshape(-1, 2), columns=["source", "target"])
    if "probability" in graph["edge_props"]:
        links = links.join(_table({"probability": graph["edge_props"]["probability"]}, len(links)))
    return Parsed(_with_ids(table, graph["node_ids"]), links, columns, notes=ours)


def _table(properties: dict[str, Any], count: int) -> pd.DataFrame:
    """A column for each property, or each element of a short vector. Outlines are left out."""
    columns = {}
    for name, each in properties.items():
        values = each["values"]
        if values.dtype == object and count and not isinstance(values.flat[0], str):
            continue
        parts = {name: values} if values.ndim == 1 else {}
        if values.ndim == 2 and values.shape[1] <= 16:
            parts = {f"{name}-{k}": part for k, part in enumerate(values.T)}
        for key, part in parts.items():
            column = pd.Series(part.astype(object) if part.dtype.kind == "T" else part)
            if each["missing"] is not None and each["missing"].any():
                column = (column.convert_dtypes() if part.dtype.kind in "iub" else column).mask(
                    each["missing"]
                )
            columns[key] = column
    return pd.DataFrame(columns, index=range(count))


def write_geff(lineage: Lineage, path: Path) -> None:
    geff, cells, table = _library(), lineage.cells, node_table(lineage)
    ids = table.pop("id").to_numpy(np.uint64)
    keys = safe_names(
        [*table, tracklet := unused(table, "tracklet_id") if "tracklet_id" in table else "tracklet_id"]
    )
    metadata = geff.GeffMetadata(
        directed=True,
        axes=[{"name": "t", "type": "time", "unit": "frame"}]
        + [
            {"name": axis, "type": "space", "scale": None if set(cells.spacing) == {1} else step}
            for axis, step in zip(cells.axes, cells.spacing, strict=True)
        ],
        node_props_metadata={},
        edge_props_metadata={},
        track_node_props={"tracklet": keys[tracklet]},
        extra={
            "optitrack": notes(lineage) | {"tracklet": keys[tracklet], "columns": {keys[n]: n for n in table}}
        },
    )
    table[tracklet] = unbranched(lineage)
    with whole_folder(path) as folder:
        geff.core_io.write_arrays(
            folder / "store",
            ids,
            {keys[name]: _property(table[name]) for name in table},
            ids[np.column_stack([lineage.source, lineage.target])],
            {"probability": _property(pd.Series(lineage.probabilities.link))},
            metadata,
        )
        for member in (folder / "store").iterdir():
            member.rename(folder / member.name)
        (folder / "store").rmdir()


def _property(column: pd.Series) -> dict[str, Any]:
    missing = column.isna().to_numpy()
    if column.dtype.kind in "iufb":
        values = column.to_numpy(getattr(column.dtype, "numpy_dtype", column.dtype), na_value=0)
    else:
        values = np.array(column.astype("string").fillna("").tolist(), str)
    return {"values": values, "missing": missing if missing.any() else None}

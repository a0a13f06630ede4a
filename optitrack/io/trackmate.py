"""TrackMate's XML files: the full model, and the plain export of tracks."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, iterparse

from optitrack.io.parsed import Parsed, node_table, notes, safe_names
from optitrack.io.paths import File
from optitrack.io.values import as_text, typed
from optitrack.models.files import whole_file
from optitrack.models.lineage import Lineage

MOST_BYTES = 4 * 2**30
#: The features that TrackMate needs, and the dimension of each.
SPOT = {f"POSITION_{axis}": "POSITION" for axis in "XYZ"} | {
    "POSITION_T": "TIME",
    "FRAME": "NONE",
    "RADIUS": "LENGTH",
    "QUALITY": "QUALITY",
    "VISIBILITY": "NONE",
}
COLUMNS = {"id": "ID", "t": "FRAME", "z": "POSITION_Z", "y": "POSITION_Y", "x": "POSITION_X"}


def read(path: File) -> Parsed:
    if Path(path).stat().st_size > MOST_BYTES:
        raise ValueError(f"an XML file may have {MOST_BYTES // 2**30} GiB at most")
    found: dict[str, list[dict[str, str]]] = {
        tag: [] for tag in ("Spot", "Edge", "TrackID", "ImageData", "detection")
    }
    owners: list[str | None] = []  # The track of each edge or detection.
    ours, filtered, tag = {}, False, None
    try:
        for _, element in iterparse(path, forbid_dtd=True):
            tag = element.tag
            if tag in found:
                found[tag].append(dict(element.attrib))
            elif tag in ("Track", "particle"):
                count = len(found["Edge"]) + len(found["detection"]) - len(owners)
                owners += [element.get("TRACK_ID", str(len(owners)))] * count
            elif tag == "optitrack":
                ours = json.loads(element.text or "")
            filtered |= tag == "FilteredTracks"
            element.clear()
    except DefusedXmlException as error:
        raise ValueError("it declares a DTD or entities, which TrackMate never does") from error
    except (ParseError, LookupError, json.JSONDecodeError) as error:
        raise ValueError(f"it is not whole, well-formed XML: {error}") from error
    if tag == "Tracks":
        table = _table(found["detection"], "txy")
        return Parsed(table.assign(track_id=pd.factorize(pd.Series(owners))[0] + 1))
    if tag != "TrackMate":
        raise ValueError(f"it is XML with the root <{tag}>, not a TrackMate file")

    table = _table(found["Spot"], COLUMNS.values()).drop(columns="ROI_N_POINTS", errors="ignore")
    hidden = (table.pop("VISIBILITY") == 0).to_numpy(bool, na_value=False) if "VISIBILITY" in table else None
    links = _table(found["Edge"], ["SPOT_SOURCE_ID", "SPOT_TARGET_ID"]).rename(
        columns={"SPOT_SOURCE_ID": "source", "SPOT_TARGET_ID": "target", "LINK_PROBABILITY": "probability"}
    )
    if len(owners) != len(links):
        raise ValueError("it has edges that belong to no track")
    shown = pd.Series(owners).isin([each.get("TRACK_ID") for each in found["TrackID"]]) | (not filtered)
    if not shown.all():
        off = table["ID"].isin(links.loc[~shown, ["source", "target"]].to_numpy().ravel()).to_numpy()
        hidden, links = off if hidden is None else off | hidden, links[shown]
    if not ours:
        image = found["ImageData"][0] if found["ImageData"] else {}
        pixel = [float(image.get(key, 1)) or 1.0 for key in ("voxeldepth", "pixelheight", "pixelwidth")]
        return Parsed(table, links, COLUMNS, hidden, pixel)

    restored = table[["ID", "FRAME"]].set_axis(["id", "t"], axis=1)
    for axis, step in zip("xyz", reversed(ours["spacing"]), strict=False):
        restored[axis] = pd.to_numeric(table[COLUMNS[axis]], errors="coerce") / step
    for name, key in ours["columns"].items():
        restored[name] = table.get(key, np.nan) if isinstance(key, str) else pd.Series(key)
    return Parsed(restored, links, {"t": "t"}, hidden, notes=ours)


def _table(elements: list[dict[str, str]], needed: Any) -> pd.DataFrame:
    keys = dict.fromkeys(needed) | {key: None for each in {tuple(e): 0 for e in elements} for key in each}
    return pd.DataFrame(
        {key: typed(pa.array([each.get(key) for each in elements], pa.string())) for key in keys}
    )


def write(lineage: Lineage, path: Path) -> None:
    """Write a model that TrackMate opens. Its features are numbers, so text goes in an element of our own."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    cells, table = lineage.cells, node_table(lineage)
    if cells.ids.max(initial=0) >= 2**31 or (len(cells) and not 0 <= cells.t[0] <= cells.t[-1] < 2**31):
        raise ValueError("TrackMate XML holds ids and frames from 0 to 2,147,483,647; write CSV or geff")
    table = table.drop(columns=["id", "t", *cells.axes])
    numeric = [name for name in table if table[name].dtype.kind in "iuf"]
    keys = safe_names(numeric, ["ID", "name", "ROI_N_POINTS", *SPOT])
    keys |= {name: name for name in ("POSITION_T", "RADIUS", "QUALITY") if name in numeric}
    spots = pd.DataFrame(
        {"ID": cells.ids, "name": table.get("name", "ID" + pd.Series(cells.ids).astype(str))}
    )
    spots[["POSITION_X", "POSITION_Y", "POSITION_Z"]] = np.pad(
        cells.positions[:, ::-1], [(0, 0), (0, 3 - len(cells.axes))]
    )
    spots = spots.assign(
        POSITION_T=cells.t.astype(float),
        FRAME=cells.t,
        RADIUS=_radii(lineage),
        QUALITY=1.0,
        VISIBILITY=(~lineage.rejected).astype(int),
    ).assign(**{keys[name]: table[name] for name in numeric})

    # A TrackMate track is a whole family.
    graph = coo_array((np.ones(len(lineage.source)), (lineage.source, lineage.target)), (len(cells),) * 2)
    family = pd.factorize(connected_components(graph, directed=False)[1][lineage.source])[0]
    edges = lineage.links.set_axis(["SPOT_SOURCE_ID", "SPOT_TARGET_ID", "LINK_PROBABILITY"], axis=1)
    edges["LINK_COST"] = 0.0 - np.log(edges["LINK_PROBABILITY"].fillna(1).clip(1e-300))
    tracks = pd.DataFrame(dict.fromkeys(["TRACK_ID", "TRACK_INDEX"], np.unique(family)))
    text = {
        name: table[name].astype(object).where(table[name].notna(), None).tolist()
        for name in table
        if name not in keys
    }
    ours = notes(lineage) | {"columns": {name: keys[name] if name in keys else text[name] for name in table}}

    steps = (1.0, *cells.spacing)[-3:]
    corner = [cells[name].max(initial=0) + 1 if name in cells.axes or name == "t" else 1 for name in "tzyx"]
    if cells.extent:
        corner = [cells.extent[0], *(1, *cells.extent[1:])[-3:]]
    sizes = dict(zip(["nframes", "nslices", "height", "width"], map(int, np.ceil(corner)), strict=True))
    image = sizes | dict(zip(["voxeldepth", "pixelheight", "pixelwidth"], steps, strict=True))
    bounds = {
        f"{a}{end}": (n - 1) * (end == "end")
        for a, n in zip("tzyx", sizes.values(), strict=True)
        for end in ("start", "end")
    }

    def lines() -> Iterator[str]:
        yield '<?xml version="1.0" encoding="UTF-8"?>\n<TrackMate version="7.11.1">'
        yield f'<Model spatialunits="{"pixel" if set(steps) == {1} else "micron"}" timeunits="frame">'
        yield "<FeatureDeclarations>"
        titles = {key: name for name, key in keys.items()}
        for kind, features in {"Spot": spots.iloc[:, 2:], "Edge": edges, "Track": tracks}.items():
            yield f"<{kind}Features>"
            for key, column in features.items():
                title, whole = titles.get(key, key), str(column.dtype.kind != "f").lower()
                declared = {
                    "feature": key,
                    "name": title,
                    "shortname": title,
                    "dimension": SPOT.get(key, "NONE"),
                }
                yield _element("Feature", declared | {"isint": whole})
            yield f"</{kind}Features>"
        yield f'</FeatureDeclarations>\n<AllSpots nspots="{len(spots)}">'
        elements = _elements("Spot", spots)
        for t, rows in cells.frames.items():
            yield "\n".join([f'<SpotsInFrame frame="{t}">', *elements[rows], "</SpotsInFrame>"])
        yield "</AllSpots>\n<AllTracks>"
        elements = _elements("Edge", edges)
        for k, members in sorted(edges.groupby(family).indices.items()):
            yield f'<Track name="Track_{k}" TRACK_ID="{k}" TRACK_INDEX="{k}">'
            yield "\n".join([*elements[members], "</Track>"])
        yield "</AllTracks>\n<FilteredTracks>"
        yield from _elements("TrackID", tracks[["TRACK_ID"]])
        yield "</FilteredTracks>\n</Model>\n<Settings>"
        yield _element("ImageData", {"filename": "", "folder": "", **image, "timeinterval": 1.0})
        yield _element("BasicSettings", bounds)
        yield '<InitialSpotFilter feature="QUALITY" value="0.0" isabove="true" />'
        yield "<SpotFilterCollection />\n<TrackFilterCollection />\n<AnalyzerCollection>"
        yield "<SpotAnalyzers />\n<EdgeAnalyzers />\n<TrackAnalyzers />\n</AnalyzerCollection>\n</Settings>"
        yield '<GUIState state="ConfigureViews" />'
        yield f"<optitrack>{escape(json.dumps(ours, default=str))}</optitrack>\n</TrackMate>"

    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines())


def _radii(lineage: Lineage) -> np.ndarray | float:
    """The radius of a disc or ball of each mask's size. For points, a quarter of the way to a neighbour."""
    from scipy.spatial import KDTree

    cells, dimensions = lineage.cells, len(lineage.cells.axes)
    if cells.shapes is not None:
        return (cells.shapes.sizes * np.prod(cells.spacing) / (np.pi * (dimensions + 1) / 3)) ** (
            1 / dimensions
        )
    points = cells.positions[
        max(cells.frames.values(), key=lambda rows: rows.stop - rows.start, default=slice(0))
    ]
    return float(np.median(KDTree(points).query(points, 2)[0][:, 1]) / 4 or 1) if len(points) > 1 else 1.0


def _quoted(value: object) -> str:
    return quoteattr(re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "\ufffd", str(value)))


def _element(tag: str, attributes: Mapping[Any, object]) -> str:
    return f"<{tag} {' '.join(f'{key}={_quoted(value)}' for key, value in attributes.items())} />"


def _elements(tag: str, table: pd.DataFrame) -> np.ndarray:
    """An element for each row, with an attribute for each value that is not missing."""
    parts = []
    for key, column in table.items():
        if key == "name":
            parts.append(pa.array([f" name={_quoted(value)}" for value in column], pa.string()))
        else:  # Java spells out infinity.
            numbers = pc.replace_substring(as_text(column), "inf", "Infinity")
            parts.append(pc.binary_join_element_wise(f' {key}="', numbers, '"', ""))
    joined = pc.binary_join_element_wise(f"<{tag}", *parts, " />", "", null_handling="replace")
    return joined.to_numpy(zero_copy_only=False)

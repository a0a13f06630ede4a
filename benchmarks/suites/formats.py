"""Reading and writing, against pandas and scikit-image."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import tifffile
import typer

import optitrack as ot
from benchmarks.common import Json, cases, show, timed

Row = dict[str, Any]
PROPERTIES = ["label", "centroid", "area", "axis_major_length", "axis_minor_length"]


def formats(
    data: Annotated[Path | None, typer.Option(exists=True, help="The real data, to add its masks.")] = None,
    rows: Annotated[int, typer.Option(help="Rows of the simulated table.")] = 1_000_000,
    as_json: Json = False,
) -> None:
    """Time tables against pandas (at most 2 times slower) and masks against regionprops (5 times faster)."""
    with tempfile.TemporaryDirectory() as scratch:
        results = [*_tables(Path(scratch), rows), *_masks(data)]
        note = _memory(Path(scratch))
    show(results, as_json, note)


def _race(task: str, ours: Callable[[], Any], peer: Callable[[], Any], target: float) -> Row:
    return _row(task, timed(ours, 3)[1], timed(peer, 3)[1], target)


def _row(task: str, mine: float, theirs: float, target: float) -> Row:
    speedup = theirs / mine
    return {
        "task": task,
        "seconds": mine,
        "peer": theirs,
        "speedup": speedup,
        "target": target,
        "met": speedup >= target,
    }


def _tables(folder: Path, rows: int) -> Iterator[Row]:
    random, each = np.random.default_rng(0), 1000
    ids = np.arange(rows)
    table = pd.DataFrame(
        {"id": ids, "t": ids // each, "y": random.random(rows) * 1000, "x": random.random(rows) * 1000}
    )
    table = table.assign(area=random.integers(50, 500, rows), well=random.choice(["A1", "B12"], rows))
    links = pd.DataFrame(
        {"source": ids[:-each], "target": ids[each:], "probability": random.random(rows - each)}
    )
    lineage = ot.Lineage.from_links(ot.Detections(table), links)
    tracks = lineage.to_dataframe()
    for kind, read in {"csv": pd.read_csv, "parquet": pd.read_parquet}.items():
        source, ours, theirs = (folder / f"{name}.{kind}" for name in ("detections", "ours", "theirs"))
        ot.io.write_table(table, source)
        save = getattr(tracks, f"to_{kind}")
        tasks = {
            "read detections": (lambda: ot.read_detections(source), lambda: read(source)),  # noqa: B023
            "write tracks": (lambda: ot.write(lineage, ours), lambda: save(theirs, index=False)),  # noqa: B023
            "read tracks": (lambda: ot.read_lineage(ours), lambda: read(theirs)),  # noqa: B023
        }
        raced = [_race(f"{task}, {kind}", *pair, 0.5) for task, pair in tasks.items()]
        yield from raced
        yield _row(
            f"all three, {kind}", *(sum(row[key] for row in raced) for key in ("seconds", "peer")), 0.5
        )


def _balls(shape: tuple[int, ...], count: int, radius: float) -> np.ndarray:
    from skimage.segmentation import expand_labels

    frame = np.zeros(shape, np.uint16)
    frame.flat[np.random.default_rng(0).choice(frame.size, count, replace=False)] = np.arange(1, count + 1)
    return expand_labels(frame, radius)


def _masks(data: Path | None) -> Iterator[Row]:
    from skimage.measure import regionprops_table

    movies = {
        "simulated 2D, 500 cells": np.stack([_balls((1024, 1024), 500, 10)] * 8),
        "simulated 2D, 10 large cells": np.stack([_balls((2048, 2048), 10, 150)] * 4),
        "simulated 3D, 300 cells": np.stack([_balls((40, 256, 256), 300, 6)] * 3),
    }
    for case in cases(data, ["nuclei", "epidermis-1"]) if data else ():
        movies[case.name] = tifffile.imread(case.folder / "masks.tif", key=range(10))
    for name, masks in movies.items():
        images = np.random.default_rng(0).integers(0, 4096, masks.shape, np.uint16)

        def peer(masks: np.ndarray = masks, images: np.ndarray = images) -> None:
            for frame, image in zip(masks, images, strict=True):
                regionprops_table(frame, image, [*PROPERTIES, "intensity_mean", "intensity_std"])

        yield _race(f"features, {name}", lambda m=masks, i=images: ot.read_detections(m, i), peer, 5)


def _memory(folder: Path) -> str:
    frame, count = _balls((2048, 2048), 200, 12), 200
    ot.io.write_movie((frame for _ in range(count)), folder / "masks.tif", count=count)
    tracemalloc.start()
    ot.read_detections(folder / "masks.tif", images=folder / "masks.tif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (
        f"Masks and images of {count} frames of 2048 × 2048 ({2 * count * frame.nbytes / 1e6:,.0f} MB) were "
        f"read in {peak / 1e6:.0f} MB, results included: {peak / frame.nbytes:.1f} frames."
    )

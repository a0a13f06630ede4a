"""Restoring and segmenting whole movies, from files to files, one frame at a time."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optitrack import io
from optitrack.io.paths import TABLES, TIFF, existing, reading
from optitrack.io.stacks import open_stack
from optitrack.models.files import whole_file
from optitrack.models.images import checked
from optitrack.models.restoration import flatten
from optitrack.solvers.progress import progress


def check_outputs(
    inputs: Iterable[Any],
    movies: Iterable[Path | None],
    table: Path | None,
    plot: Path | None,
    settings: Path | None = None,
) -> None:
    """Refuse outputs that have the wrong ending, or would overwrite an input or each other."""
    read = list(inputs)
    named = [*((path, TIFF) for path in movies), (plot, (".png", ".pdf", ".svg")), (settings, (".toml",))]
    for path, suffixes in named:
        if path:
            io.check_output(path, read, suffixes=suffixes)
    if table:
        io.check_output(table, read, among=TABLES)
    paths = [path.resolve() for path, _ in named if path]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise ValueError(f"two outputs have the name {twice[0]}")


def flat_movie(path: Path | None, channel: int | None, axes: str | None) -> Any:
    """The movie at a path, if there is one, whose frames must be 2D."""
    movie = io.read_movie(path, channel=channel, axes=axes) if path else None
    if movie is not None and len(movie.shape) != 3:
        raise ValueError(f"{path} has 3D frames of shape {movie.shape[1:]}, and restoration is for 2D images")
    return movie


def exposure_movie(path: Path, axes: str | None) -> Any:
    """A lazy (t, exposure, y, x) movie. In ``axes``, E stands for the exposures.

    Programs store exposures as pages, slices or channels. So they are taken to lie along the last axis before
    y that is not named as time, or else along the only one.
    """
    with reading(path):
        stack = open_stack(existing(path))
    if axes is None:
        inner = "YXS" if stack.axes.endswith("YXS") else "YX"
        outer = range(len(stack.axes) - len(inner))
        long = sorted(
            (k for k in outer if stack.array.shape[k] > 1), key=lambda k: stack.axes[k] == "T", reverse=True
        )
        if len(long) > 2:
            raise ValueError(
                f"{path} has the shape {stack.array.shape}; exposures are ([time,] exposure, y, x)"
            )
        letters = dict(zip([*long[::-1], *(k for k in outer if k not in long)], "ETC", strict=False))
        axes = "".join(letters.get(k, "?") for k in outer) + inner if long else ""
    movie = io.read_movie(path, axes=axes.upper().replace("E", "Z")) if "E" in axes.upper() else None
    if movie is None or len(movie.shape) != 4:
        raise ValueError(f"{path} has one exposure, and two or more are needed; for one image, use restore")
    first = checked(movie[0], "the first stack of exposures", (3,))
    if np.ptp(first.mean(axis=(1, 2))) < 0.1 * first.std() and flatten(first[0]).any():
        raise ValueError(
            f"the {len(first)} images of {path} are equally bright, so they are not exposures of different "
            "lengths; name the axes, as in --axes TEYX, or use restore"
        )
    return movie


def write_results(
    solve: Callable[[int], Any],
    movie: Any,
    movies: Mapping[str, Path | None],
    table: Path | None,
    plot: Path | None,
) -> pd.DataFrame:
    """Solve each frame, write the named attributes of the results as movies, and return the cells.

    The frames wait on disk beside the first output, so nothing is written unless all of them are solved.
    """
    wanted, parts = {name: path for name, path in movies.items() if path}, []
    count, spacing = len(movie), getattr(movie, "spacing", None)
    beside = next(parent for parent in next(iter(wanted.values())).resolve().parents if parent.exists())
    with tempfile.TemporaryDirectory(prefix=".optitrack-", dir=beside) as scratch:
        for t in progress(range(count), "Solving frames"):
            try:
                result = solve(t)
            except ValueError as error:
                raise ValueError(f"frame {t}: {error}" if count > 1 else str(error)) from error
            if t == 0:
                first = result
            parts.append(result.cells.assign(t=t)[["t", *result.cells]])
            for name in wanted:
                np.save(Path(scratch, f"{name}{t}.npy"), getattr(result, name))
        labels = np.uint16 if max(map(len, parts)) < 2**16 else np.uint32
        for name, path in wanted.items():
            frames = (np.load(Path(scratch, f"{name}{t}.npy")) for t in range(count))
            typed = (frame if frame.dtype.kind == "f" else frame.astype(labels) for frame in frames)
            io.write_movie(typed, path, spacing=spacing and spacing[-2:], count=count)
    cells = pd.concat(parts, ignore_index=True)
    if table:
        io.write_table(cells, table)
    if plot:
        from optitrack.plots.imaging import plot as draw

        with whole_file(plot) as picture:
            draw(first).savefig(picture, dpi=150)
    return cells

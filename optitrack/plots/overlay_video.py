"""A video of tracks drawn over their movie."""

import os
from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import numpy as np
from matplotlib.colors import hsv_to_rgb
from PIL import Image, ImageDraw

from optitrack.io.paths import check_output
from optitrack.io.video import pyav
from optitrack.metrics.statistics import interpolated
from optitrack.models.detections import Frames
from optitrack.models.files import whole_file
from optitrack.models.lineage import Lineage
from optitrack.solvers.progress import progress

SUFFIXES = (".mp4", ".mkv", ".mov", ".avi")
#: Smaller movies are enlarged to about this many pixels, so that the marks do not hide them.
LEGIBLE = 800


def overlay(
    lineage: Lineage,
    path: str | os.PathLike[str],
    images: Frames | None = None,
    *,
    frames: tuple[int, int] | None = None,
    trail: int = 30,
    rate: float | None = None,
) -> Path:
    """Write an H.264 video in which each track has a colour, a number and a trail.

    A ring marks a detection, and a dot the place of an object in a frame that its link skips.

    Parameters
    ----------
    lineage, path
        The tracks, and the file to write.
    images
        The movie, if the detections do not carry it. A 3D one is projected along z.
    frames
        The first frame and the one to stop before. By default, all.
    trail
        The frames that a trail reaches back.
    rate
        Frames per second. By default the video's own, up to 60, or else 10.
    """
    images = lineage.cells.images if images is None else images
    if images is None:
        raise ValueError("an overlay needs the movie: give images (--images)")
    check_output(path, [getattr(images, "path", None)], suffixes=SUFFIXES)
    if len(lineage.cells) and lineage.cells.t[-1] >= len(images):
        raise ValueError(
            f"the tracks reach frame {lineage.cells.t[-1]}, and the movie ends at {len(images) - 1}"
        )
    times = range(len(images))[slice(*frames or (None,))]
    rate = min(getattr(images, "rate", 10), 60) if rate is None else rate
    if not times or trail < 0 or not 0.1 <= rate <= 1000:
        raise ValueError("an overlay needs a frame, a trail of zero or more, and a rate from 0.1 to 1000")

    av, pictures = pyav(), overlay_frames(lineage, images, times, trail)
    first = next(pictures)
    with whole_file(path) as scratch, av.open(str(scratch.resolve()), "w") as container:
        width, height = (side + side % 2 for side in first.size)  # Players need even sides.
        stream = container.add_stream(
            "libx264",
            Fraction(rate).limit_denominator(1001),
            {"preset": "veryfast"},
            width=width,
            height=height,
        )
        for picture in progress(chain([first], pictures), "Drawing", len(times)):
            pixels = np.asarray(picture.crop((0, 0, width, height)))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return Path(path)


def overlay_frames(lineage: Lineage, images: Frames, times: range, trail: int = 30) -> Iterator[Image.Image]:
    """The pictures of `overlay` for these frames."""
    bare = Lineage(lineage.cells, lineage.source, lineage.target, track_ids=lineage.track_ids)
    table = bare.to_dataframe(interpolate=True).query("track_id >= 0")
    first = _plane(images[times[0]])
    low, high = (0, 255) if first.dtype == np.uint8 else np.nanquantile(first.astype(float), [0.001, 0.999])
    zoom = max(LEGIBLE // max(first.shape), 1)
    t, track = (table[name].to_numpy() for name in ("t", "track_id"))
    guessed = (~table["id"].isin(lineage.cells.ids[~interpolated(lineage.cells)])).to_numpy()
    points = (table[["x", "y"]].to_numpy() + 0.5) * zoom - 0.5
    for now in times:
        plane = np.nan_to_num((_plane(images[now]) - np.float32(low)) * np.float32(255 / (high - low or 1)))
        picture = Image.fromarray(
            plane.clip(0, 255).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
        ).convert("RGB")
        pen, rows = ImageDraw.Draw(picture), np.arange(*np.searchsorted(t, [now - trail, now + 1]))
        rows = rows[np.argsort(track[rows], kind="stable")]
        for path in np.split(rows, np.flatnonzero(np.diff(track[rows])) + 1):
            if len(path) and t[last := path[-1]] == now:
                # Steps of the golden angle keep tracks with close numbers apart in hue.
                colour = tuple(
                    int(255 * part) for part in hsv_to_rgb((track[last] * 0.618034 % 1, 0.9, 0.95))
                )
                pen.line(points[path].ravel().tolist(), colour, 2)
                pen.circle(
                    points[last].tolist(),
                    3 if guessed[last] else 9,
                    colour if guessed[last] else None,
                    colour,
                    2,
                )
                pen.text(
                    tuple(points[last] + (9, -17)),
                    str(track[last]),
                    colour,
                    stroke_width=1,
                    stroke_fill="black",
                )
        pen.text((6, 4), f"frame {now}", "white", stroke_width=1, stroke_fill="black")
        yield picture


def _plane(frame: np.ndarray) -> np.ndarray:
    return frame.max(axis=0) if frame.ndim == 3 else frame

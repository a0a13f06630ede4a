"""Movies whose frames are read when they are asked for."""

import math
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from optitrack.io.paths import TIFF, File, check_output, existing, is_path, reading
from optitrack.io.stacks import Stack, open_stack
from optitrack.models.files import whole_file

VIDEO = (".mp4", ".avi", ".mov", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".wmv")
MOST_PIXELS, MOST_FRAMES = 2**33, 10**8
NOTE_TAG = 65117


class Movie:
    """Lazy frames: ``movie[t]`` is a ([z,] y, x) array, and ``numpy.asarray(movie)`` reads them all.

    Attributes
    ----------
    shape
        (frames, [z,] y, x).
    spacing
        The size of a pixel along ([z,] y, x), or None if the file does not say.
    """

    def __init__(self, stack: Stack, axes: str, channel: int | None, name: File) -> None:
        self._array, self._axes, self._name = stack.array, axes, name
        sizes = dict(zip(axes, stack.array.shape, strict=True))
        colour = next((axis for axis in "CS" if sizes.get(axis, 1) > 1), None)
        if colour == "C" and channel is None:
            raise ValueError(f"it has {sizes['C']} channels; pick one with --channel, counting from 0")
        if colour and channel is not None and not 0 <= channel < sizes[colour]:
            raise ValueError(f"it has channels 0 to {sizes[colour] - 1}, and no channel {channel}")
        self._fixed = {axis: 0 for axis in axes if sizes[axis] == 1 and axis not in "YX"}
        if colour and channel is not None:
            self._fixed[colour] = channel
        self._kept = [axis for axis in axes if axis not in self._fixed and axis != "T"]
        space = [axis for axis in "ZYX" if axis in self._kept]
        self.is_colour = "S" in self._kept
        self.shape = (sizes.get("T", 1), *(sizes[axis] for axis in space))
        self.dtype = np.dtype(stack.array.dtype).newbyteorder("=")
        self.spacing = tuple(stack.steps.get(axis, 1.0) for axis in space) if stack.steps else None
        if not 0 < math.prod(self.shape[1:]) <= MOST_PIXELS or len(self) > MOST_FRAMES:
            raise ValueError(
                f"its shape is {self.shape}; a movie may have up to {MOST_FRAMES:,} frames "
                f"of 1 to {MOST_PIXELS:,} pixels"
            )

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, t: int, /) -> np.ndarray:
        chosen = self._fixed | {"T": range(len(self))[operator.index(t)]}
        with reading(self._name):
            frame = np.asarray(self._array[tuple(chosen.get(axis, slice(None)) for axis in self._axes)])
        frame = frame.transpose([self._kept.index(axis) for axis in "ZYXS" if axis in self._kept])
        if self.is_colour:  # The last of two or four samples is opacity.
            frame = frame[..., : 3 if frame.shape[-1] > 2 else 1].mean(axis=-1)
        return frame.astype(self.dtype, copy=False)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[t] for t in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.fromiter(self, np.dtype((dtype or self.dtype, self.shape[1:])), len(self))

    def __repr__(self) -> str:
        return f"Movie({self._name}, shape={self.shape}, dtype={self.dtype}, spacing={self.spacing})"


class Delayed:
    """A movie whose first frame has the number ``first``. Earlier frames are blank."""

    def __init__(self, movie: Any, first: int) -> None:
        self.movie, self.first = movie, first
        self.shape, self.dtype = (first + len(movie), *movie.shape[1:]), movie.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, t: int, /) -> np.ndarray:
        t = range(len(self))[t] - self.first
        return self.movie[t] if t >= 0 else np.zeros(self.shape[1:], self.dtype)


def read_movie(source: Any, *, channel: int | None = None, axes: str | None = None) -> Any:
    """Open a movie without reading its frames.

    Parameters
    ----------
    source
        A TIFF, NumPy, Zarr, OME-Zarr or video file; a folder of frames, or a name such as ``"t*.tif"``; an
        array from NumPy, Dask or Zarr; or a list of frames. A single image is a movie of one frame.
    channel
        The channel to read, from 0, if there are several. Colour is read as grey unless one is picked.
    axes
        The order of the axes, such as "TZYX" or "TYXC", in place of what the file says. Axes that have no
        names are taken as (t, [z,] y, x).

    Returns
    -------
    Movie
        Or, for video, a `Video`, which is used in the same way.
    """
    name = existing(source) if is_path(source) else "the array"
    if not isinstance(name, str) and name.suffix.lower() in VIDEO:
        from optitrack.io.video import Video

        return Video(name)
    if isinstance(source, Movie | Delayed) or type(source).__name__ == "Video":
        return source
    with reading(name):
        stack = open_stack(source)
        return Movie(stack, _axes(stack, axes), channel, name)


def _axes(stack: Stack, given: str | None) -> str:
    """A distinct letter for each axis. Those outside TZCSYX have length one."""
    shape = tuple(stack.array.shape)
    if given is not None:
        axes = given.upper()
        if len(axes) == len(shape) + 1:  # Masks share the axes of their images, but for the channels.
            axes = axes.replace("C", "")
        elif len(axes) == len(shape) - 1 and (own := re.search("[CS]", stack.axes)) and own[0] not in axes:
            axes = axes[: own.start()] + own[0] + axes[own.start() :]
        if not (len(set(axes)) == len(axes) == len(shape) and set("YX") <= set(axes) <= set("TZCSYX")):
            raise ValueError(f"--axes needs one of T, Z, C, Y, X for each axis of {shape}, not {given!r}")
        return axes
    if len(shape) < 2:
        raise ValueError(f"an image has two axes or more, and this has the shape {shape}")
    letters = list(stack.axes)
    if "X" not in letters or "Y" not in letters:
        extra = "S" if len(shape) > 2 and shape[-1] in (1, 3, 4) and shape[-2] > 4 else ""
        letters = [*letters[: -2 - len(extra)], *"YX", *extra]
    free = [axis for axis in "TZ" if axis not in letters]
    for k, axis in enumerate(letters):
        if axis not in "TZCSYX" or axis in letters[:k]:
            if shape[k] > 1 and not free:
                raise ValueError(f"the axes of {shape} are not clear; name them, as in --axes TZCYX")
            letters[k] = free.pop(0) if free and (shape[k] > 1 or k == 0) else str(k)
    axes = "".join(letters)
    if "T" not in axes and (doubt := [a for a in "ZC" if a in axes and shape[axes.index(a)] > 1]):
        what = "z slices" if doubt[0] == "Z" else "channels"
        raise ValueError(
            f"it has no time axis: its axes are {axes} {shape}. If the {what} are really frames, give "
            f"--axes {axes.replace(doubt[0], 'T')}; if it is one time point, give --axes {axes}"
        )
    return axes


def write_movie(
    frames: Iterable[np.ndarray],
    path: File,
    *,
    spacing: Sequence[float] | None = None,
    count: int | None = None,
    note: str | None = None,
) -> None:
    """Write ([z,] y, x) frames one by one as a compressed TIFF that names its axes, whole or not at all.

    ``count`` is the number of frames, for an iterator that has no length. A 2D array is written as one image.
    ``note`` is ASCII text to keep in a private tag.
    """
    import tifffile

    check_output(path, suffixes=TIFF)
    single = isinstance(frames, np.ndarray) and frames.ndim == 2
    frames = [np.asarray(frames)] if single else frames
    if count is None:
        frames = frames if hasattr(frames, "__len__") else list(frames)
        count = operator.length_hint(frames)
    if not count:
        raise ValueError(f"there are no frames to write to {path}")
    rest = iter(frames)
    first = np.asarray(next(rest))
    dtype = np.dtype(np.uint8) if first.dtype == bool else first.dtype
    planes = (
        plane
        for frame in chain([first], rest)
        for plane in np.asarray(frame, dtype).reshape(-1, *first.shape[-2:])
    )
    axes = "ZYX"[-first.ndim :]
    large = count * first.nbytes > 2**32 - 2**27
    imagej = dtype.name in ("uint8", "uint16", "float32") and not large
    steps = dict(zip(axes, spacing, strict=True)) if spacing is not None and set(spacing) != {1} else {}
    metadata: dict[str, Any] = {"axes": "T" * (not single) + axes}
    if steps and imagej:
        metadata |= {"unit": "um", "spacing": steps.get("Z", 1.0)}
    elif steps:
        metadata |= {f"PhysicalSize{axis}": step for axis, step in steps.items()}
    with (
        whole_file(path) as scratch,
        tifffile.TiffWriter(scratch, bigtiff=large, imagej=imagej, ome=bool(steps) and not imagej) as tiff,
    ):
        tiff.write(
            planes,
            shape=first.shape if single else (count, *first.shape),
            dtype=dtype,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            resolution=(1 / steps["X"], 1 / steps["Y"]) if steps else None,
            metadata=metadata,
            extratags=[(NOTE_TAG, "s", 0, note, True)] if note else None,
        )

"""Image files of each kind, opened as arrays that read only what is indexed."""

import math
import re
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from optitrack.io.paths import TIFF, is_path, is_pattern, matches, reading

PICTURES = (*TIFF, ".png", ".jpg", ".jpeg", ".bmp", ".npy")
STACKS = (*PICTURES, ".btf", ".lsm", ".stk")
MICRONS = {"nm": 1e-3, "nanometer": 1e-3, "mm": 1e3, "millimeter": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6}


class Stack(NamedTuple):
    """An array, a letter for each axis ("?" if it has no name), and the pixel sizes that are known."""

    array: Any
    axes: str
    steps: dict[str, float]


def open_stack(source: Any) -> Stack:
    if not is_path(source):
        if not hasattr(source, "shape"):
            if not (hasattr(source, "__getitem__") and hasattr(source, "__len__") and len(source)):
                raise ValueError(f"a movie is a path, an array or a list of frames, not {source!r:.60}")
            source = _Series(len(source), source.__getitem__)
        return Stack(source, "?" * len(source.shape), {})
    path = Path(source)
    if is_zarr(path):
        return _zarr(path)
    if path.is_dir() or is_pattern(path):
        return _folder(path)
    if path.suffix.lower() == ".npy":
        return open_stack(np.load(path, mmap_mode="r"))
    if path.suffix.lower() not in STACKS:
        raise ValueError(f"a movie is a video, a Zarr store, a folder, or one of {', '.join(STACKS)}")
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg", ".bmp"):
        return _Tiff(path).stack()
    from PIL import Image

    with Image.open(path) as image:
        array = np.asarray(image)  # A palette image gives its indices, which are the labels.
    return Stack(array, "YXS"[: array.ndim], {})


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


class _Series:
    """Frames that are fetched one at a time, as one array."""

    def __init__(self, count: int, fetch: Callable[[int], Any]) -> None:
        first = np.asarray(fetch(0))
        self.fetch, self.shape, self.dtype = fetch, (count, *first.shape), first.dtype

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        if isinstance(index[0], slice):
            return np.stack([self[(k, *index[1:])] for k in range(self.shape[0])])
        frame = np.asarray(self.fetch(index[0]))
        if frame.shape != self.shape[1:]:
            raise ValueError(f"frame {index[0]} has the shape {frame.shape}, and the first {self.shape[1:]}")
        return frame[index[1:]]


def _folder(path: Path) -> Stack:
    files = [file for file in matches(path) if file.suffix.lower() in PICTURES]
    if not files:
        raise ValueError(f"it holds no images ({', '.join(PICTURES)})")
    kinds = {re.sub(r"\d+", "#", file.stem.lower()): file.name for file in files}
    numbers = zip(*(map(int, re.findall(r"\d+", file.stem)) for file in files), strict=False)
    counters = [counter for counter in numbers if len(set(counter)) > 1]
    if not is_pattern(path) and (
        len(kinds) > 1 or (counters and max(map(len, map(set, counters))) < len(files))
    ):
        examples = list(kinds.values()) if len(kinds) > 1 else [file.name for file in files]
        patterns = dict.fromkeys(f"'{path / re.sub(r'[0-9]+', '*', name, count=1)}'" for name in examples[:3])
        raise ValueError(
            f"its images are not one numbered series ({', '.join(examples[:3])}); pick the frames with a "
            f"quoted pattern such as {' or '.join(patterns)}"
        )
    frames = _frames(files, counters[0]) if len(counters) == 1 else dict(enumerate(files))
    first = open_stack(files[0])
    if len(files) == 1 and len(first.array.shape) > 2:
        return first
    series = _Series(max(frames) + 1, partial(_whole, frames))
    return Stack(series, "T" + first.axes.replace("T", "?"), first.steps)


def _frames(files: Sequence[Path], numbers: Sequence[int]) -> dict[int, Path]:
    """The file of each frame. Numbers that mostly rise evenly count frames; any others are times."""
    steps = np.diff(numbers)
    steps //= np.gcd.reduce(steps)
    skips = steps != 1
    minutes = np.array([number % 100 for number in numbers])
    is_clock = (minutes < 60).all() and (np.diff(minutes)[skips] < 0).all()
    if skips.mean() >= 0.5 or steps.min() < 1 or steps.sum() > 10 * len(files) or is_clock:
        return dict(enumerate(files))
    after = files[int(np.argmax(skips))].name
    warnings.warn(f"the file numbers skip after {after}; the missing frames are blank", stacklevel=2)
    return dict(zip([0, *np.cumsum(steps).tolist()], files, strict=True))


def _whole(files: dict[int, Path], k: int) -> np.ndarray:
    if k not in files:
        return np.zeros_like(_whole(files, 0))
    with reading(files[k]):
        array = open_stack(files[k]).array
        return array[(slice(None),) * len(array.shape)]


class _Tiff:
    """The pages of a TIFF as one array. It may be shared among threads, and pickled."""

    def __init__(self, path: Path) -> None:
        import tifffile

        self.path, self.lock = path.resolve(), threading.Lock()
        self.file: Any = tifffile.TiffFile(path)
        weakref.finalize(self, self.file.close)
        self.series = self.file.series
        if not self.series:
            raise ValueError("it holds no image")
        first = self.series[0]
        self.shape, self.dtype, self.axes = first.shape, first.dtype, first.axes
        if first.kind == "shaped" and not self.axes.endswith("YXS"):
            self.axes = self.axes.replace("S", "?")  # tifffile stores any three or four frames as colours.
        if len(self.series) > 1:
            if self.file.is_ome or any(each.shape != first.shape for each in self.series):
                raise ValueError(
                    f"it holds {len(self.series)} separate images; save the one to use by itself"
                )
            self.shape, self.axes = (len(self.series), *self.shape), "?" + self.axes  # Appended one by one.
        self.size = first.keyframe.size
        self.split = next(k for k in range(len(self.shape) + 1) if math.prod(self.shape[k:]) <= self.size)
        self.pages = math.prod(self.shape[: self.split]) // len(self.series)
        promised = (self.file.imagej_metadata or {}).get("images", 0)
        self.file.filehandle.seek(cast(int, self.file.pages.next_page_offset))
        dangling = any(self.file.filehandle.read(self.file.tiff.offsetsize)) and first.kind != "imagej"
        if dangling or max(promised, self.pages) > (len(first) if first.dataoffset is None else self.pages):
            raise ValueError("it is cut short: some of its images are missing")

    def __reduce__(self) -> tuple[Any, ...]:
        return _Tiff, (self.path,)

    def __getitem__(self, index: tuple[Any, ...]) -> np.ndarray:
        wanted = np.arange(self.pages * len(self.series)).reshape(self.shape[: self.split])[
            index[: self.split]
        ]
        with self.lock:
            pages = [
                self._page(int(k)).reshape(self.shape[self.split :])[index[self.split :]] for k in wanted.flat
            ]
        return np.stack(pages).reshape(wanted.shape + pages[0].shape) if wanted.shape else pages[0]

    def _page(self, k: int) -> np.ndarray:
        series, k = self.series[k // self.pages], k % self.pages
        if series.dataoffset is None:
            return cast(Any, series[k]).asarray()
        # Past 4 GB, ImageJ describes only the first page, and the others follow it.
        self.file.filehandle.seek(series.dataoffset + k * self.size * self.dtype.itemsize)
        return self.file.filehandle.read_array(self.file.byteorder + self.dtype.char, self.size)

    def stack(self) -> Stack:
        steps = {}
        if self.file.is_ome:
            from defusedxml.ElementTree import fromstring

            pixels = fromstring(self.file.ome_metadata).find(".//{*}Pixels").attrib
            for axis in "ZYX":
                if size := pixels.get(f"PhysicalSize{axis}"):
                    steps[axis] = float(size) * MICRONS.get(pixels.get(f"PhysicalSize{axis}Unit", ""), 1)
        elif (imagej := self.file.imagej_metadata or {}).keys() & {"unit", "spacing"}:
            across, down = self.series[0].keyframe.resolution
            sizes = {"Z": abs(imagej.get("spacing", 1)), "Y": 1 / (down or 1), "X": 1 / (across or 1)}
            for axis, size in sizes.items():
                unit = imagej.get(f"{axis.lower()}unit", imagej.get("unit", ""))
                steps[axis] = size * MICRONS.get(unit, 1)
        return Stack(self, self.axes, {axis: float(step) for axis, step in steps.items() if step > 0})


def _zarr(path: Path) -> Stack:
    try:
        import zarr
    except ImportError as error:
        raise ImportError("reading Zarr needs the zarr package, which the geff extra installs") from error

    node: Any = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        names: Any = getattr(node.metadata, "dimension_names", None) or node.attrs.get("_ARRAY_DIMENSIONS")
        return Stack(node, _letters(names or "?" * node.ndim), {})
    scales = node.attrs.get("ome", node.attrs).get("multiscales")
    if not scales:
        members = sorted(node.keys())
        if len(members) != 1:
            raise ValueError(
                f"it is a group; add the name of one of its members to the path: {', '.join(members)}"
            )
        return _zarr(path / members[0])
    finest = scales[0]["datasets"][0]
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in scales[0].get("axes", "tczyx")]
    sizes = np.array([MICRONS.get(axis.get("unit", ""), 1.0) for axis in axes])
    for change in (
        *finest.get("coordinateTransformations", ()),
        *scales[0].get("coordinateTransformations", ()),
    ):
        sizes *= change.get("scale", 1)
    letters = _letters([axis["name"] for axis in axes])
    return Stack(node[finest["path"]], letters, dict(zip(letters, sizes.tolist(), strict=True)))


def _letters(names: Sequence[str | None]) -> str:
    known = {"time": "T", "frame": "T", "channel": "C"} | {axis.lower(): axis for axis in "TCZYX"}
    return "".join(known.get(str(name).lower(), "?") for name in names)

"""Video files as lazy grey frames, through PyAV."""

import os
import threading
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

#: The most frames by which a codec stores one ahead of its turn.
REORDERED = 16


class DamagedVideoError(ValueError):
    """A video cannot be decoded from ``frame`` on."""

    def __init__(self, path: Path, frame: int, cause: str) -> None:
        super().__init__(path, frame, cause)
        self.frame = frame

    def __str__(self) -> str:
        return "{} fails at frame {}: {}".format(*self.args)


def pyav() -> ModuleType:
    """The ``av`` module, or an error that says how to get it."""
    try:
        import av
    except ImportError as error:
        raise ImportError("video needs PyAV: install optitrack-bio with the [video] extra") from error
    return av


class Video:
    """The frames of a video file in grey, turned as a player would show them.

    Iterating streams the file. ``video[t]`` seeks, and is as fast as iterating when frames are asked for in
    order. A frame that is damaged, or missing from a cut-off file, raises `DamagedVideoError`.

    Attributes
    ----------
    shape
        (frames, y, x).
    rate
        Frames per second.
    """

    ndim = 3

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        with self._opened(0) as stream:
            self.rate = float(stream.average_rate or stream.guessed_rate or 25)
            self._index(stream)
        self._lock, self._reader, self._at = threading.Lock(), self._decoded(0), 0
        self._frame = next(self._reader)
        self.shape, self.dtype = (self._length, *self._frame.shape), self._frame.dtype

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[np.ndarray]:
        return self._decoded(0)

    def __getitem__(self, t: int) -> np.ndarray:
        t = range(len(self))[t]
        with self._lock:
            at, self._at = self._at, len(self)  # A reader that fails is not used again.
            if t < at or self._keyframe(t) > at + 1:
                self._reader, at = self._decoded(t), t - 1
            for _ in range(t - at):
                self._frame = next(self._reader)
            self._at = t
            return self._frame.copy()

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Video, (self.path,)

    def __repr__(self) -> str:
        return f"Video({self.path.name}: {len(self):,} frames of {self.shape[1]}×{self.shape[2]})"

    @contextmanager
    def _opened(self, frame: int) -> Iterator[Any]:
        av = pyav()
        # Handing over an open file keeps FFmpeg from reading the name, or a playlist in it, as an address.
        with self.path.open("rb") as file:
            try:
                container = av.open(file, options={"protocol_whitelist": "none"})
            except (av.FFmpegError, OSError) as error:
                cause = "it is not a video, or was cut off before its index was written"
                raise DamagedVideoError(self.path, frame, cause) from error
            with container:
                if not container.streams.video:
                    raise ValueError(f"{self.path} holds no video")
                yield container.streams.video[0]

    def _index(self, stream: Any) -> None:
        """Count and time the frames without decoding them, and see whether the header promises more."""
        av, container = pyav(), stream.container
        stamps, keys, packets, end, broken = [], [], 0, 0.0, False
        try:
            for packet in container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.size and packet.stream is stream:
                    packets += 1
                    keys += [packet.pts] * packet.is_keyframe
                    stamps += [packet.pts] * (bool(keys) and not packet.is_discard)
        except av.FFmpegError:
            broken = True
        # AVI has no times of its own for frames that are stored out of order.
        reordered = container.format.name == "avi" and stream.codec_context.has_b_frames
        seconds = stream.frames / self.rate if stream.frames else (container.duration or 0) / av.time_base
        missing = round((seconds - end) * self.rate) if packets != stream.frames else 0
        missing = max(missing * (missing > 1 or stream.frames > 0), broken)
        self._stamps, self._keys, count = None, np.zeros(1, int), len(stamps)
        if keys and not reordered and None not in stamps and len(set(stamps)) == count:
            self._stamps = np.sort([stamp for stamp in stamps if stamp >= keys[0]])
            if missing and len(self._stamps) > 1:
                self._stamps = _with_lost_frames(self._stamps)
            self._keys, count = np.searchsorted(self._stamps, sorted(keys)), len(self._stamps)
        self._length = max(count + missing, stream.frames * (missing > 0), 1)

    def _keyframe(self, t: int) -> int:
        return int(self._keys[self._keys <= t].max(initial=0))

    def _decoded(self, start: int) -> Generator[np.ndarray, None, None]:
        av, stamps, t = pyav(), self._stamps, self._keyframe(start)
        grey, cause = av.video.reformatter.VideoReformatter(), "the file is cut off"
        with self._opened(start) as stream:
            try:
                if t and stamps is not None:
                    # Some containers land after the time asked for, so aim one keyframe early.
                    stream.container.seek(int(stamps[self._keyframe(t - 1)]), stream=stream)
                for frame in stream.container.decode(stream):
                    if stamps is not None and t < len(stamps) and frame.pts is not None:
                        if frame.pts < stamps[t]:
                            continue
                        if frame.pts > stamps[t]:
                            cause = "the frame is missing"
                            break
                    if frame.is_corrupt:
                        cause = "the frame is damaged"
                        break
                    if t >= start:
                        deep = frame.format.components[0].bits > 8
                        pixels = grey.reformat(frame, format="gray16le" if deep else "gray").to_ndarray()
                        yield np.rot90(pixels, round(frame.rotation / 90))
                    t += 1
            except av.FFmpegError:
                cause = "the data are damaged or cut off"
        if t < len(self):
            raise DamagedVideoError(self.path, t, cause)


def _with_lost_frames(stamps: np.ndarray) -> np.ndarray:
    """The times of a cut-off file's frames, and of those that were to be stored later but shown earlier."""
    steps = np.diff(stamps)
    lost = np.rint(steps / np.median(steps)).astype(int).clip(1, REORDERED) - 1
    lost[:-REORDERED] = 0
    return np.sort(np.append(stamps, np.repeat(stamps[:-1] + 1, lost)))

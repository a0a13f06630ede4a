"""Cutting a movie into windows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from optitrack.windows.source import Source


class Limits(NamedTuple):
    """What one kind of model may hold at once, so as to stay under 4 GB, and how far it must see.

    A window reads ``context`` frames beyond its own on each side, memory allowing. It reads on until they
    hold ``steadying`` detections, or are twice as many as its own.
    """

    hypotheses: int
    window_detections: int
    context: int
    steadying: int


#: For the default model, which estimates from what it reads; and for any other.
CALIBRATING, PRICED = Limits(2_400_000, 400_000, 30, 15_000), Limits(7_000_000, 150_000, 12, 0)
#: A movie of more detections than this is solved in windows, however few its hypotheses.
WHOLE_DETECTIONS = 500_000
#: Frames on each side of a cut that its seam decides.
SEAM = 3


class Window(NamedTuple):
    """Frames at which a window's zones meet. A hypothesis lies in the frame of its earliest detection.

    The window reads from ``read_start`` up to ``read_stop``, and owns ``start`` up to ``stop``.
    Its choices stand from ``keep_start`` up to ``keep_stop``, and the seams decide the rest. A seam may also
    need to start tracks up to ``offer_stop``.
    """

    read_start: int
    start: int
    keep_start: int
    offer_stop: int
    keep_stop: int
    stop: int
    read_stop: int


@dataclass(frozen=True)
class Plan:
    """Windows for a model whose links span ``reach`` frames at most."""

    windows: list[Window]
    reach: int

    @classmethod
    def of(cls, source: Source, reach: int, density: float, length: int | None, limits: Limits) -> "Plan":
        """Windows that own ``length`` frames or else fit in memory, at ``density`` hypotheses a detection."""
        most = limits.hypotheses / density
        budget = int(min(limits.window_detections, most))
        frames, seam = source.frames, max(SEAM, (reach + 1) // 2)
        if length is not None:
            seam = max(min(seam, (length - reach) // 2), (reach + 1) // 2)
        elif len(source) <= min(WHOLE_DETECTIONS, most):
            length = frames
        shortest = 2 * seam + reach

        def context(frame: int) -> int:
            count = int(source.counts[min(frame, frames - 1)])
            steadying = min(limits.steadying // count, 2 * (length or frames))
            return max(min(max(limits.context, steadying), budget // count // 6), reach + 2)

        cuts = [0]
        while cuts[-1] < frames:
            start = cuts[-1]
            full = source.frame_of(source.row(start - context(start)) + budget)
            stop = start + length if length else full - context(full) * (full < frames)
            stop = max(stop, start + shortest)
            cuts.append(stop if stop + seam + reach <= frames else frames)
        windows = [
            Window(
                max(start - context(start), 0),
                start,
                start and start + seam,
                start and start + seam + reach,
                stop - seam * (stop < frames),
                stop,
                min(stop + context(stop), frames),
            )
            for start, stop in pairwise(cuts)
        ]
        return cls(windows, reach)

    def __str__(self) -> str:
        lengths = sorted({window.stop - window.start for window in self.windows})
        return f"{len(self.windows):,} windows of up to {lengths[-1]:,} frames"

"""What the detectors of small animals share: fitting to examples, streaming a movie, and saving."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from optitrack import io
from optitrack.detectors import examples as marking
from optitrack.detectors.examples import Examples, grey
from optitrack.detectors.pixels import blobs_of
from optitrack.models.detections import Detections, Frames
from optitrack.models.files import whole_file
from optitrack.models.model import Described
from optitrack.solvers.progress import progress

FORMAT = 1
Movie = Frames | str | os.PathLike[str]


class IncompleteMovieError(ValueError):
    """A frame could not be read. ``detections`` holds what was found in the frames before it."""

    def __init__(self, message: str, detections: Detections) -> None:
        super().__init__(message)
        self.detections = detections


class Detector(Described, ABC):
    """Labels pixels, and reports each 8-connected group of them as an animal.

    Parameters
    ----------
    size
        An animal's width in pixels. By default it is measured at the dots.
    dark
        Whether animals are darker than their surroundings. By default the dots tell.
    roi
        Where to look: (top, left, bottom, right) in pixels, or a mask of a frame's shape.

    Attributes
    ----------
    fitted
        What `fit` learned, as plain values.
    """

    #: An example of each value in ``fitted``.
    learns: ClassVar[dict[str, Any]] = {"sign": 1, "width": 3.0, "areas": [3, 99], "training_f1": 1.0}

    def __init__(
        self,
        size: float | None = None,
        dark: bool | None = None,
        roi: Sequence[int] | np.ndarray | None = None,
    ) -> None:
        if size is not None and not 1 <= size <= 500:
            raise ValueError(f"size is an animal's width, from 1 to 500 pixels; got {size}")
        self.size, self.dark, self.roi = size, dark, roi
        self.fitted: dict[str, Any] = {}

    @abstractmethod
    def _learn(self, examples: Examples, inside: np.ndarray) -> dict[str, Any]:
        """The values to keep, among them `areas` and `training_f1`. ``inside`` is the region of interest."""

    @abstractmethod
    def _classified(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A uint8 code for each pixel, and a mask of the 256 codes that mean an animal."""

    def fit(
        self,
        movie: Movie,
        dots: pd.DataFrame | Detections | str | os.PathLike[str] | None = None,
        *,
        masks: Mapping[int, np.ndarray] | None = None,
    ) -> Self:
        """Learn from ``dots`` (``t, y, x``) on the animals of a few frames, or from ``masks`` by frame."""
        frames, sign = _opened(movie), {True: 1, False: -1, None: None}[self.dark]
        if dots is not None and masks is None:
            examples = marking.from_dots(frames, io.read_detections(dots), self.size, sign)
        elif masks is not None and dots is None:
            examples = marking.from_masks(frames, masks, sign)
        else:
            raise ValueError("a detector learns from either dots or masks")
        inside = self._inside(examples.frames[0].image.shape)
        if not any((each.mask & inside).any() for each in examples.frames):
            raise ValueError("no marked animal is inside the region of interest")
        self.fitted = {"sign": examples.sign, "width": examples.width} | self._learn(examples, inside)
        return self

    def predict(self, movie: Movie) -> Detections:
        """The animals of every frame, with columns ``t, y, x, area``. Only one frame is in memory at a time.

        Raises `IncompleteMovieError`, which holds the detections so far, at a frame that cannot be read.
        """
        self._require_fit()
        frames = _opened(movie)
        shape = grey(frames[0]).shape
        inside = None if self.roi is None else self._inside(shape)
        found: list[np.ndarray] = []

        def detections() -> Detections:
            table = pd.DataFrame(np.concatenate([np.empty((0, 3)), *found]), columns=["y", "x", "area"])
            table.insert(0, "t", np.repeat(np.arange(len(found)), [len(each) for each in found]))
            spacing = getattr(frames, "spacing", None)
            return Detections(
                table.astype({"area": np.int32}), spacing, images=frames, extent=(len(frames), *shape)
            )

        for t in progress(range(len(frames)), "Detecting"):
            try:
                frame = grey(frames[t])
                if frame.shape != shape:
                    raise ValueError(f"its shape is {frame.shape}, and the first frame's is {shape}")
            except (ValueError, OSError) as error:
                cause = str(error) if hasattr(error, "frame") else f"the movie fails at frame {t}: {error}"
                raise IncompleteMovieError(cause, detections()) from error
            blobs = blobs_of(*self._classified(frame), inside)
            found.append(
                blobs[(blobs[:, 2] >= self.fitted["areas"][0]) & (blobs[:, 2] <= self.fitted["areas"][1])]
            )
        return detections()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted detector as JSON."""
        self._require_fit()
        roi: Any = None if self.roi is None else np.asarray(self.roi).tolist()
        if np.ndim(roi) == 2:
            changes = np.flatnonzero(np.diff(np.ravel(roi) != 0, prepend=False))
            roi = {"shape": np.shape(roi), "changes": changes.tolist()}
        document = {"format": FORMAT, "detector": type(self).__name__, "roi": roi, "fitted": self.fitted}
        with whole_file(path) as scratch:
            scratch.write_text(json.dumps(document), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The detector that `save` wrote."""
        try:
            document = json.loads(Path(path).read_bytes())
            if document["format"] != FORMAT:
                raise ValueError(
                    f"it has format {document['format']}, and this version reads format {FORMAT}"
                )
            if document["detector"] != cls.__name__:
                raise ValueError(f"it holds the kind {document['detector']}")
            if isinstance(roi := document["roi"], dict):
                flips = np.bincount(roi["changes"], minlength=np.prod(roi["shape"]))
                roi = (np.cumsum(flips) % 2 > 0).reshape(roi["shape"])
            detector = cls(roi=roi)
            detector.fitted = {key: _like(like, document["fitted"][key]) for key, like in cls.learns.items()}
            if not 1 <= detector.fitted.get("radius", 1) <= 1000:
                raise ValueError("its radius is not from 1 to 1,000 pixels")
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is not a saved {cls.__name__} detector: {cause}") from error
        return detector

    def summary(self) -> Mapping[str, Sequence[object]]:
        if not self.fitted:
            return {"state": ["not fitted"]}
        shade, (least, most) = "dark" if self.fitted["sign"] > 0 else "bright", self.fitted["areas"]
        return {
            "animals": [f"{shade}, {self.fitted['width']:.1f} px wide, found as {least} to {most} pixels"],
            "training": [f"F1 {self.fitted['training_f1']:.3f} on the marked frames"],
        }

    def _require_fit(self) -> None:
        if not self.fitted:
            raise ValueError("the detector is not fitted: call fit with some dots or masks first")

    def _inside(self, shape: tuple[int, ...]) -> np.ndarray:
        roi, inside = np.asarray(self.roi), np.full(shape, self.roi is None)
        if roi.shape == shape:
            inside = roi != 0
        elif roi.shape == (4,) and (roi >= 0).all():
            top, left, bottom, right = roi.astype(int)
            inside[top:bottom, left:right] = True
        if not inside.any():
            raise ValueError(
                f"the region of interest must be top, left, bottom, right within, or a mask of, "
                f"a frame of {shape[0]} rows and {shape[1]} columns"
            )
        return inside


def _opened(movie: Movie) -> Frames:
    return io.read_movie(movie) if isinstance(movie, str | os.PathLike | np.ndarray) else movie


def _like(example: Any, value: Any) -> Any:
    array = np.asarray(value, np.asarray(example).dtype)
    if array.shape != np.shape(example) or not np.isfinite(array).all():
        raise ValueError(f"{value!r:.40} is not a value that a fit gives")
    return array.tolist()

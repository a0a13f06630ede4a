"""A global threshold, as a baseline."""

from typing import Any, ClassVar

import numpy as np
from skimage.filters import threshold_otsu

from optitrack.detectors.detector import Detector
from optitrack.detectors.examples import Examples
from optitrack.detectors.pixels import blobs_of

SET = np.arange(256) > 0


class Otsu(Detector):
    """The dark class of each frame's Otsu threshold. Fitting tunes an offset and the limits on area."""

    learns: ClassVar[dict[str, Any]] = Detector.learns | {"offset": 0.0}

    def _learn(self, examples: Examples, inside: np.ndarray) -> dict[str, Any]:
        levels = [each.image - threshold_otsu(each.image) for each in examples.frames]
        bodies = np.concatenate(
            [level[each.mask] for level, each in zip(levels, examples.frames, strict=True)]
        )
        offsets = [0.0, *np.quantile(bodies, np.linspace(0.05, 1, 20)).tolist()]
        f1 = np.array(
            [
                examples.f1([blobs_of((level <= offset).view(np.uint8), SET, inside) for level in levels])
                for offset in offsets
            ]
        )
        offset, limits = np.unravel_index(f1.argmax(), f1.shape)
        return {
            "offset": offsets[offset],
            "areas": examples.area_limits[limits].tolist(),
            "training_f1": f1.max(),
        }

    def _classified(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        image = np.multiply(frame, self.fitted["sign"], dtype=np.float32, order="C")
        return (image <= threshold_otsu(image) + self.fitted["offset"]).view(np.uint8), SET

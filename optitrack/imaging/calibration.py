"""Calibrating a restoration on a few frames and, where there are some, their masks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from optitrack.imaging.labels import closed, label_cells
from optitrack.imaging.restoration import levelled, restore_flat, self_calibrated
from optitrack.imaging.settings import Calibration, estimated, flattened
from optitrack.metrics.masks import detection_f1, dice, precision_recall
from optitrack.models.images import checked, same_shape
from optitrack.models.restoration import DIC, PhaseContrast
from optitrack.models.restoration.estimation import best_window

Frame = Mapping[str, np.ndarray]
#: The most frames that are looked at, without masks and with them.
SAMPLE, MASKED_SAMPLE = 3, 8
#: The search for the kernel and the weights runs on windows of about this many pixels in all.
SEARCH_PIXELS = 300_000
CLOSINGS = (0, 4, 8, 12, 20)


def calibrate(phase: Any = None, dic: Any = None, masks: Any = None, **known: Any) -> Calibration:
    """Estimate the polarity, the shear angle and the cells' size. With masks, fit the rest too.

    Parameters
    ----------
    phase, dic
        A frame or a sequence of frames of each modality that there is.
    masks
        The cells in the first of those frames, or all, as non-zero pixels. Empty masks are passed over. The
        kernel's scale, the weights and the making of masks are then chosen for the highest Dice. If the
        cells have labels of their own, so is the parting of those that touch, for the highest F1.
    **known
        Values that are not to be estimated: ``bright``, ``angle``, and the numbers of a `Calibration`.
    """
    stacks = {
        key: _frames(each)
        for key, each in {"phase": phase, "dic": dic, "masks": masks}.items()
        if each is not None
    }
    counts = {key: len(stack) for key, stack in stacks.items()}
    count = max((counts[key] for key in counts if key != "masks"), default=1)
    if any(n > count or (n < count and key != "masks") for key, n in counts.items()):
        raise ValueError("the numbers of frames differ: " + ", ".join(f"{k} {n}" for k, n in counts.items()))
    usable = (
        range(count) if masks is None else [t for t in range(counts["masks"]) if np.any(stacks["masks"][t])]
    )
    if not usable:
        raise ValueError("the masks are empty, so there is nothing to fit")
    spaced = np.linspace(0, len(usable) - 1, SAMPLE if masks is None else MASKED_SAMPLE).round().astype(int)
    chosen = [usable[k] for k in np.unique(spaced)]
    frames = [
        flattened(*(stacks[key][t] if key in stacks else None for key in ("phase", "dic"))) for t in chosen
    ]
    known = {name: value for name, value in known.items() if value is not None}
    if masks is None:
        return self_calibrated(frames, **known)
    truth = [checked(stacks["masks"][t], "a mask") for t in chosen]
    for frame, mask in zip(frames, truth, strict=True):
        same_shape({"image": next(iter(frame.values())).shape, "mask": mask.shape})
    return _fitted(estimated(frames, **known), frames, truth, known)


def _frames(movie: Any) -> Sequence[np.ndarray]:
    if not len(movie):
        raise ValueError("there are no frames to calibrate on")
    return movie if np.ndim(movie[0]) > 1 else [movie]


def _fitted(
    settings: Calibration, frames: Sequence[Frame], truth: Sequence[np.ndarray], known: Collection[str]
) -> Calibration:
    windows = [best_window(mask != 0, int((SEARCH_PIXELS / len(truth)) ** 0.5)) for mask in truth]
    crops = [
        {key: flat[at] for key, flat in frame.items()} for frame, at in zip(frames, windows, strict=True)
    ]
    wanted = [mask[at] for mask, at in zip(truth, windows, strict=True)]

    def at(point: tuple[int, ...]) -> Calibration:
        """The settings some steps away in polarity, magnification, smoothness, sparsity and reversals."""
        phase, dic, scale = settings.phase, settings.dic, 1.6 ** point[1]
        if isinstance(phase, PhaseContrast):
            phase = replace(phase.scaled(scale), bright=phase.bright != bool(point[0]))
        elif isinstance(dic, DIC):
            dic = replace(dic, sigma=dic.sigma * scale)
        smoothness, sparsity = settings.smoothness * 4.0 ** point[2], settings.sparsity * 3.0 ** point[3]
        weighted = replace(settings, smoothness=smoothness, sparsity=sparsity)
        return replace(weighted, phase=phase, dic=dic, reversals=settings.reversals != bool(point[4]))

    @cache
    def score(point: tuple[int, ...]) -> float:
        restored = [levelled(restore_flat(crop, at(point), rough=True).image, crop) for crop in crops]
        return max(
            precision_recall([closed(f, width) for f in restored], wanted)["f"].max() for width in (0, 8)
        )

    def climbed(point: tuple[int, ...]) -> tuple[int, ...]:
        free = [1, *(axis for axis, name in ((2, "smoothness"), (3, "sparsity")) if name not in known)]
        for axis, step in [(axis, step) for axis in free for step in (1, -1)] * 2:
            while abs(point[axis] + step) <= 4:
                moved = (*point[:axis], point[axis] + step, *point[axis + 1 :])
                if score(moved) < score(point) + 0.002:
                    break
                point = moved
        return point

    flips, halos = (
        (0,) if name in known or settings.phase is None else (0, 1) for name in ("bright", "reversals")
    )
    starts = [(flip, scale, 0, 0, halo) for flip in flips for scale in (-2, 0, 2) for halo in halos]
    settings = at(climbed(max(starts, key=score)))
    fixed = {name: getattr(settings, name) for name in ("threshold", "closing", "min_area") if name in known}
    results = [restore_flat(frame, settings) for frame in frames]
    restored = [levelled(result.image, result.flat) for result in results]
    settings = replace(settings, **best_masking(restored, truth, **fixed))
    if "valley" in known or all(len(np.unique(mask[mask != 0])) < 2 for mask in truth):
        return settings
    return max(
        (replace(settings, valley=valley) for valley in (0.6, 0.3, 0.0, 0.8)),
        key=lambda each: detection_f1(
            [replace(result, calibration=each).labels for result in results], truth
        ),
    )


def best_masking(images: Sequence[np.ndarray], truth: Sequence[np.ndarray], **fixed: Any) -> dict[str, Any]:
    """The closing, threshold and min_area that turn these images into masks of the highest Dice."""
    curves = {
        width: precision_recall([closed(image, width) for image in images], truth)
        for width in ([fixed["closing"]] if "closing" in fixed else CLOSINGS)
    }
    closing, curve = max(curves.items(), key=lambda item: item[1]["f"].max())
    threshold = fixed.get("threshold", float(curve["threshold"][curve["f"].idxmax()]))
    masks = [closed(image, closing) > threshold for image in images]
    areas = [fixed["min_area"]] if "min_area" in fixed else (20, 5, 40, 80, 160, 320, 640)
    min_area = max(areas, key=lambda area: dice([label_cells(mask, area) for mask in masks], truth))
    return {"closing": closing, "threshold": threshold, "min_area": min_area}

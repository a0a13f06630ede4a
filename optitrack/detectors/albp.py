"""Local binary patterns with a threshold that adapts to the light (Li 2016, chapter 2), and two baselines."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import ndimage

from optitrack.detectors.detector import Detector
from optitrack.detectors.examples import EIGHT, Examples
from optitrack.detectors.pixels import binary_patterns, blobs_of, window

CODES = np.arange(256)
BITS = (CODES[:, None] >> np.arange(8)) & 1
#: Each code under the eight turns of the ring, and their mirror images.
TURNED = np.array(
    [np.roll(bits, turn, axis=1) @ 2 ** np.arange(8) for bits in (BITS, BITS[:, ::-1]) for turn in range(8)]
)


class ALBP(Detector):
    """Adaptive local binary patterns, classified by a support vector machine.

    A pixel's code has a bit for each of eight neighbours on a ring that is brighter by T or more. T is a
    share of the contrast that an animal has at the local mean brightness, so it follows uneven and
    flickering light. Fitting chooses that share, the ring's radius and the SVM's class weight by how well
    the marked animals are found. See `Detector` for the parameters.

    Examples
    --------
    >>> from optitrack.simulate import arena
    >>> movie = arena(flies=6, frames=10, shape=(120, 160))
    >>> print(ALBP().fit(movie, movie.dots(0, 9)).predict(movie))
    60 points in 2D over 10 frames
    """

    learns: ClassVar[dict[str, Any]] = Detector.learns | {
        "radius": 1,
        "rule": [0.0] * 4,
        "accepted": [0] * 256,
    }
    #: The shares of an animal's contrast to try as the threshold.
    shares: ClassVar[Sequence[float]] = tuple(0.2 * 1.25 ** np.arange(11))
    #: How many background pixels an animal's pixel may outweigh.
    weights: ClassVar[Sequence[float]] = (2, 12)

    def _rule(self, means: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """(μ_L, μ_H, T_L, T_H) for a share of one, from the local mean and contrast at animals' pixels."""
        return _contrast_line(means, contrasts)

    def _learn(self, examples: Examples, inside: np.ndarray) -> dict[str, Any]:
        radii = sorted({max(round(examples.width * factor), 1) for factor in (0.7, 1, 1.4)})
        spared = _unmarked_animals(examples, radii[-1])
        masks = [each.mask & inside for each in examples.frames]
        backgrounds = [
            inside
            & (ndimage.distance_transform_edt(~_marked(each.mask, [each.centres, others])) > examples.length)
            for each, others in zip(examples.frames, spared, strict=True)
        ]
        trials = []
        for radius in radii:
            line = self._rule(*_contrasts(examples, radius))
            rules = [line * [1, 1, share, share] for share in self.shares]
            codes = [
                [binary_patterns(each.image, 1, radius, rule) for each in examples.frames] for rule in rules
            ]
            for k, rule in enumerate(rules):
                counts = _histogram(codes[k], masks), _histogram(codes[k], backgrounds)
                for accepted in _classifiers(*counts, self.weights):
                    # A few frames leave many settings level. Trying each at a lower and a higher threshold
                    # shows which has the most margin against stronger clutter and against blurred animals.
                    f1 = [
                        examples.f1([blobs_of(each, accepted, inside) for each in codes[other]], spared)
                        for other in np.clip([k, k - 1, k + 2], 0, len(rules) - 1)
                    ]
                    merit = np.dot([3, 1, 1], f1)
                    trials.append((merit.max(), radius, rule, accepted, merit.argmax(), f1[0]))
        _, radius, rule, accepted, limits, reached = max(trials, key=lambda trial: trial[0])
        return {
            "radius": radius,
            "rule": rule.tolist(),
            "accepted": accepted.astype(int).tolist(),
            "areas": examples.area_limits[limits].tolist(),
            "training_f1": float(reached[limits]),
        }

    def _classified(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        codes = binary_patterns(frame, self.fitted["sign"], self.fitted["radius"], self.fitted["rule"])
        return codes, np.array(self.fitted["accepted"], bool)

    def summary(self) -> Mapping[str, Sequence[object]]:
        if not self.fitted:
            return super().summary()
        dim, bright, low, high = self.fitted["rule"]
        return {
            **super().summary(),
            "threshold": [f"{low:.3g} at a local mean of {abs(dim):.3g}, to {high:.3g} at {abs(bright):.3g}"],
            "patterns": [
                f"{sum(self.fitted['accepted'])} of 256, on a ring of radius {self.fitted['radius']}"
            ],
        }


class TLBP(ALBP):
    """Local binary patterns with one threshold for the whole image, tuned as `ALBP` is."""

    def _rule(self, means: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        return np.array([means.min(), means.max(), contrasts.mean(), contrasts.mean()])


class LBP(TLBP):
    """Local binary patterns with a threshold of zero, otherwise tuned as `ALBP` is."""

    shares = (0.0,)
    weights = tuple(2.0 ** np.arange(13))  # Noise alone gives every code, so animals need far more weight.


def _contrasts(examples: Examples, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """The local mean at each marked pixel, and how much darker the pixel is."""
    side = window(radius)
    means = np.concatenate(
        [ndimage.uniform_filter(e.image, side, mode="nearest")[e.mask] for e in examples.frames]
    )
    return means.astype(float), means - np.concatenate([each.image[each.mask] for each in examples.frames])


def _contrast_line(means: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Contrast regressed on the local mean, as (μ_L, μ_H, contrast at μ_L, contrast at μ_H)."""
    ends, centred = np.array([means.min(), means.max()]), means - means.mean()
    # Where the marked animals are all lit alike, the slope leans to that of a shadow: in proportion.
    prior, trust = contrasts.mean() / max(abs(means.mean()), 1e-30), (0.1 * means.mean()) ** 2 + 1e-30
    slope = (np.mean(centred * contrasts) + trust * prior * np.sign(means.mean())) / (centred.var() + trust)
    line = contrasts.mean() + slope * (ends - means.mean())
    return np.array([*ends, *np.maximum(line, 0.2 * abs(contrasts.mean()))])


def _unmarked_animals(examples: Examples, radius: int) -> list[np.ndarray]:
    """Unmarked spots that are darker than their whole ring by over half of an animal's contrast."""
    rule, spots = _contrast_line(*_contrasts(examples, radius)) * [1, 1, 0.55, 0.55], []
    for each in examples.frames:
        codes = binary_patterns(each.image, 1, radius, rule)
        free = ~ndimage.binary_dilation(each.mask, EIGHT, 2)
        spots.append(blobs_of(codes, CODES == 255, free)[:, :2])
    return spots


def _marked(mask: np.ndarray, points: list[np.ndarray]) -> np.ndarray:
    marked = mask.copy()
    marked[tuple(np.rint(np.vstack(points)).astype(int).T)] = True
    return marked


def _histogram(codes: list[np.ndarray], masks: list[np.ndarray]) -> np.ndarray:
    return np.sum([np.bincount(c[mask], minlength=256) for c, mask in zip(codes, masks, strict=True)], axis=0)


def _classifiers(animal: np.ndarray, background: np.ndarray, weights: Sequence[float]) -> list[np.ndarray]:
    """The codes that an SVM on the eight bits accepts, for each weight of the animals' pixels.

    There are only 256 codes, so it trains on each with each label, weighted by count. Animals turn, so each
    of their codes counts for all its turns.
    """
    from sklearn.svm import SVC

    animal, tables = animal[TURNED].mean(axis=0), []
    for weight in weights:
        counts = np.concatenate([background, weight * animal]) + 1e-3
        # Only the balance within a code matters, and capping the common codes keeps the SVM quick.
        counts /= np.tile(np.maximum((counts[:256] + counts[256:]) / 30, 1), 2)
        svm = SVC(gamma=0.5).fit(np.vstack([BITS, BITS]), np.repeat([False, True], 256), sample_weight=counts)
        tables.append(svm.predict(BITS) & (CODES > 0))
    return tables

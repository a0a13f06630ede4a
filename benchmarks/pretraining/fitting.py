"""Maximum likelihood of whole lineages, by Adam.

The gradient of a lineage's negative log-probability by a hypothesis's cost is its label less its marginal
probability. Each movie is taken through the same passes as in use, and each pass gives a gradient, so the
networks learn from the context that they themselves produce.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from benchmarks.pretraining.examples import Example
from optitrack.models.default.candidates import ByKind, Candidates
from optitrack.models.default.features import Context
from optitrack.models.default.first_pass import first_pass
from optitrack.models.default.motion import Motion
from optitrack.models.default.movie import Movie
from optitrack.models.default.networks import (
    OUTPUTS,
    PASSES,
    Networks,
    activations,
    combine,
    describe,
    opening,
)
from optitrack.models.default.overrides import Overrides
from optitrack.solvers.progress import progress

HIDDEN = {"link": (64, 32), "division": (64, 32), "source": (48, 24), "target": (32, 16)}
AT_ONCE, BATCH, DECAY = 23, 3, 0.03


@dataclass(frozen=True)
class Lesson:
    """An example after the first pass, which no network affects."""

    motion: Motion
    found: Candidates
    labels: np.ndarray

    @classmethod
    def of(cls, example: Example) -> "Lesson":
        motion, found = first_pass(Movie(example.detections(), Overrides()))
        return cls(motion, found, np.concatenate(example.labels(found)))


def untrained(lesson: Lesson, rng: np.random.Generator) -> Networks:
    """Random networks that leave the plain costs almost as they are."""
    inputs, networks = describe(opening(lesson.motion, replace(lesson.found)), lesson.found), {}
    for name, outputs in OUTPUTS.items():
        sizes = (len(inputs[name]), *HIDDEN[name], outputs)
        networks[name] = [rng.normal(0, n**-0.5, (m, n + 1)).astype(np.float32) for n, m in pairwise(sizes)]
        networks[name][-1] *= 0.1
    return networks


def gradients(networks: Networks, lesson: Lesson) -> Iterator[Networks]:
    """The gradient at each pass over one movie, for the networks as they are by then."""
    found = replace(lesson.found)
    context = opening(lesson.motion, found)
    for done in range(1, PASSES + 1):
        values = {
            name: activations(networks[name], inputs) for name, inputs in describe(context, found).items()
        }
        beliefs = found.believe(combine(context, found, {name: each[-1] for name, each in values.items()}))
        error = lesson.labels - np.concatenate(beliefs.of)
        # Halving the errors of an easy movie matters about as much as halving those of a hard one.
        pulls = _output_gradients(found, found.split(error / (np.abs(error).sum() + 8) ** 0.65))
        yield {name: _backward(networks[name], values[name], pulls[name]) for name in networks}
        if done < PASSES:
            context = Context(context.motion, beliefs, done)


def _output_gradients(found: Candidates, error: ByKind) -> dict[str, np.ndarray]:
    """The transpose of `combine`."""
    movie = found.movie
    halves = np.bincount(found.pairs.ravel(), np.tile(error.division, 2), len(found.source))
    skips = (error.link + halves) * (movie.frame[found.target] - movie.frame[found.source] > 1)

    def side(ends: np.ndarray, rows: np.ndarray, share: float) -> np.ndarray:
        return np.stack(
            [
                ends,
                share * np.bincount(rows, halves, len(movie)),
                error.reject,
                np.bincount(rows, skips, len(movie)),
            ]
        )

    return {
        "link": error.link[None],
        "division": error.division[None],
        "source": side(error.disappear * (movie.frame < movie.frame[-1]), found.source, 0.5),
        "target": side(error.appear * (movie.frame > 0), found.target, 1.0),
    }


def _backward(layers: list[np.ndarray], values: list[np.ndarray], pull: np.ndarray) -> list[np.ndarray]:
    matter = np.flatnonzero(np.abs(pull).max(axis=0) > 4e-5)
    pull, found = pull[:, matter].astype(np.float32), []
    for layer, inputs in zip(layers[::-1], values[-2::-1], strict=True):
        inputs = inputs.take(matter, 1)
        found.append(np.column_stack([pull @ inputs.T, pull.sum(axis=1)]))
        pull = (layer[:, :-1].T @ pull) * (inputs > 0)
    return found[::-1]


def fit(start: Networks, draw: Callable[[], Lesson], steps: int, rate: float) -> Networks:
    """Networks after ``steps`` updates, at a learning rate that warms up to ``rate`` and falls to zero."""
    networks = {name: [layer.copy() for layer in layers] for name, layers in start.items()}
    layers = [layer for each in networks.values() for layer in each]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))

    def endless(skipped: int) -> Iterator[Networks]:
        yield from list(gradients(networks, draw()))[skipped:]
        while True:
            yield from gradients(networks, draw())

    streams = [endless(k % PASSES) for k in range(AT_ONCE)]
    for step in progress(range(1, steps + 1), "Fitting"):
        batch = [next(streams[(step * BATCH + k) % AT_ONCE]) for k in range(BATCH)]
        now = rate * min(step / 50, 1) * (1 - step / steps)
        flat = [[layer for each in gradient.values() for layer in each] for gradient in batch]
        for layer, mean, square, *parts in zip(layers, means, squares, *flat, strict=True):
            gradient = sum(parts)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            layer -= now * (mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6) + DECAY * layer)
    return networks


def averaged(members: list[Networks]) -> Networks:
    """Wider networks that give the mean of the members' outputs, which is steadier on unfamiliar movies."""
    joined = {}
    for name in OUTPUTS:
        first, *middle, last = zip(*(member[name] for member in members), strict=True)
        inner = [
            np.column_stack(
                [block_diag(*(w[:, :-1] for w in same)), np.concatenate([w[:, -1] for w in same])]
            )
            for same in middle
        ]
        mean = np.column_stack([*(w[:, :-1] for w in last), sum(w[:, -1] for w in last)]) / len(members)
        joined[name] = [np.vstack(first), *inner, mean]
    return joined

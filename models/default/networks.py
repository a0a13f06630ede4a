"""The small networks that turn features into corrections of the plain costs."""

import os
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from optitrack.models.default.candidates import ByKind, Candidates
from optitrack.models.default.features import Context, Features
from optitrack.models.default.first_pass import plain_costs
from optitrack.models.default.motion import Motion
from optitrack.models.files import whole_file
from optitrack.solvers.progress import progress
from optitrack.solvers.threads import together

FORMAT = 1
PASSES = 5
#: Items that go through a network at once, which keeps its layers in the processor's cache.
BATCH = 8192
SHIPPED = Path(__file__).with_name("networks.npz")
#: Each network's outputs. The two sides price a detection's ending, dividing, being false, and skipping.
OUTPUTS = {"link": 1, "division": 1, "source": 4, "target": 4}
#: For each network, its layers. A layer's last column is its bias.
Networks = dict[str, list[np.ndarray]]
#: A network's name, its features, and the number of items that they describe.
Inputs = Iterator[tuple[str, Features, int]]


@cache
def load(path: str | os.PathLike[str] | None = None) -> Networks:
    with np.load(path or SHIPPED, allow_pickle=False) as stored:
        if stored.get("format") != FORMAT:
            raise ValueError(f"{path} does not hold networks of format {FORMAT}")
        return {
            name: [stored[key].astype(np.float32) for key in sorted(stored) if key.startswith(name)]
            for name in OUTPUTS
        }


def save(networks: Networks, path: Path) -> None:
    arrays = {
        f"{name}{k}": layer.astype(np.float16) for name in networks for k, layer in enumerate(networks[name])
    }
    with whole_file(path) as scratch:
        np.savez_compressed(scratch, allow_pickle=False, format=FORMAT, **arrays)


def describe(context: Context, found: Candidates) -> dict[str, np.ndarray]:
    """The (features, items) input of each network."""
    inputs = chain(_events(context, found), _sides(context))
    return {name: _matrix(features, 0, count) for name, features, count in inputs}


def _events(context: Context, found: Candidates) -> Inputs:
    yield "link", (links := context.links(found)), len(found.source)
    yield "division", context.divisions(found, links), found.pairs.shape[1]


def _sides(context: Context) -> Inputs:
    yield "source", context.side(1), len(context.movie)
    yield "target", context.side(-1), len(context.movie)


def _matrix(features: Features, start: int, stop: int) -> np.ndarray:
    matrix = np.empty((len(features), stop - start), np.float32)
    for row, values in zip(matrix, features.values(), strict=True):
        row[:] = values[start:stop] if isinstance(values, np.ndarray) and len(values) > 1 else values
    return matrix.clip(-6, 6, out=matrix)


def activations(layers: list[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """The input and each layer's output, rectified but for the last."""
    values = [inputs]
    for layer in layers:
        output = layer[:, :-1] @ values[-1]
        output += layer[:, -1:]
        values.append(output if layer is layers[-1] else np.maximum(output, 0, out=output))
    return values


def combine(context: Context, found: Candidates, outputs: dict[str, np.ndarray]) -> ByKind:
    """The candidates' costs: the plain ones plus the networks' outputs."""
    movie, plain = found.movie, plain_costs(context.motion, found)
    (exits, mothers, false_out, skips_out), (entries, daughters, false_in, skips_in) = (
        outputs["source"],
        outputs["target"],
    )
    source, target, (first, second) = found.source, found.target, found.pairs
    skips = (skips_out[source] + skips_in[target]) * (movie.frame[target] - movie.frame[source] > 1)
    halves = mothers[source] / 2 + daughters[target] + skips
    return ByKind(
        plain.link + outputs["link"][0] + skips,
        plain.division + outputs["division"][0] + halves[first] + halves[second],
        plain.appear + entries * (movie.frame > 0),
        plain.disappear + exits * (movie.frame < movie.frame[-1]),
        # With a single frame there is no evidence against any detection.
        plain.reject + (false_out + false_in) * (len(movie.counts) > 1),
    )


def opening(motion: Motion, found: Candidates) -> Context:
    """What the plain costs say of the movie."""
    return Context(motion, found.believe(plain_costs(motion, found)), 0)


def calibrate(networks: Networks, motion: Motion, found: Candidates) -> Context:
    """Price the candidates and estimate the movie afresh, in turn. The last pricing is left to the model."""
    context = opening(motion, found)
    for done in progress(range(1, PASSES), "Calibrating"):
        costs = combine(context, found, run(networks, context, found))
        context = Context(context.motion, found.believe(costs), done)
    return context


def run(
    networks: Networks, context: Context, found: Candidates, earlier: dict[str, np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """Each network's output. The sides' do not depend on the candidates, and may come from ``earlier``."""

    def outputs(inputs: Inputs) -> dict[str, np.ndarray]:
        results = {}
        for name, features, count in inputs:
            results[name] = output = np.empty((OUTPUTS[name], count), np.float32)
            for start in range(0, count, BATCH):
                stop = min(start + BATCH, count)
                output[:, start:stop] = activations(networks[name], _matrix(features, start, stop))[-1]
        return results

    events, sides = together(
        [lambda: outputs(_events(context, found)), lambda: earlier or outputs(_sides(context))],
        1 if earlier else context.movie.threads,
    )
    return sides | events

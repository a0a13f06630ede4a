"""The small networks that turn features into corrections of the plain costs."""

import os
from functools import cache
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
SHIPPED = Path(__file__).with_name("networks.npz")
#: Each network's outputs. The two sides price a detection's ending, dividing, being false, and skipping.
OUTPUTS = {"link": 1, "division": 1, "source": 4, "target": 4}
#: For each network, its layers. A layer's last column is its bias.
Networks = dict[str, list[np.ndarray]]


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
    return _events(context, found) | _sides(context)


def _events(context: Context, found: Candidates) -> dict[str, np.ndarray]:
    links = context.links(found)
    return {
        "link": _matrix(links, len(found.source)),
        "division": _matrix(context.divisions(found, links), found.pairs.shape[1]),
    }


def _sides(context: Context) -> dict[str, np.ndarray]:
    count = len(context.movie)
    return {"source": _matrix(context.side(1), count), "target": _matrix(context.side(-1), count)}


def _matrix(features: Features, count: int) -> np.ndarray:
    matrix = np.empty((len(features), count), np.float32)
    for row, values in zip(matrix, features.values(), strict=True):
        row[:] = values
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

    def outputs(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: activations(networks[name], each)[-1] for name, each in inputs.items()}

    events, sides = together(
        [lambda: outputs(_events(context, found)), lambda: earlier or outputs(_sides(context))],
        1 if earlier else context.movie.threads,
    )
    return sides | events

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
import typer

import optitrack as ot
from benchmarks.common import Data, Json, cases, timed
from benchmarks.experiment import NOTE, experiment
from benchmarks.parts import show_parts
from optitrack.models.training import LabelledMovie, lineage_training, train
from optitrack.review import Review
from optitrack.review.simulated import SimulatedAnnotator, rehearse

#: The movie that is trained on, and the one that is then tracked.
EXPERIMENTS = [("epidermis-1", "epidermis-2"), ("embryo-1", "embryo-2")]
CORRECTIONS = [
    *EXPERIMENTS,
    ("epidermis-2", "epidermis-1"),
    ("embryo-2", "embryo-1"),
    ("embryo-1", "embryo-noisy"),
]
ANSWERS = 100


def _reviewed(model: ot.LineageModel, truth: ot.Lineage) -> pd.DataFrame:
    """The labels from a review in which the truth answers."""
    review = Review(model)
    deque(islice(rehearse(review, [SimulatedAnnotator(truth)]), ANSWERS + 1), 0)
    return review.labels


def _corrected(
    name: str, seen: ot.Lineage, unseen: list[ot.Lineage], base: Callable[[ot.Detections], ot.LineageModel]
) -> dict[str, Any]:
    def errors(model: Callable[[ot.Detections], ot.LineageModel]) -> int:
        return sum(
            int(ot.evaluate(model(each.cells).solve().lineage, each)["link_errors"]) for each in unseen
        )

    labels = {"no labels": None, f"{ANSWERS} answers": _reviewed(base(seen.cells), seen)}
    labels |= {f"{share} %": seen.links.sample(frac=share / 100, random_state=0) for share in (2, 20, 100)}
    trained = {kind: errors(train(seen.cells, links, base=base).model) for kind, links in labels.items()}
    return {"case": name, "untrained": errors(base), **trained}


def _corrections(data: Path) -> Iterator[dict[str, Any]]:
    named = {case.name: case for case in cases(data)}
    for seen, unseen in CORRECTIONS:
        case = named[seen]
        yield _corrected(f"{seen} → {unseen}", case.truth, [named[unseen].truth], case.default_model)
    settings = {"speed": 6, "missed": 0.05, "false": 0.05}
    first, *others = (ot.simulate.dividing_cells(40, 30, seed=seed, **settings).truth for seed in range(4))
    yield _corrected("simulated → three others", first, others, ot.default_model)


def _experiments(data: Path, draws: int, neighbours: int) -> Iterator[dict[str, Any]]:
    for pair in EXPERIMENTS:
        seen, unseen = cases(data, pair)
        yield from experiment(unseen.name, seen.truth, unseen.truth, draws, neighbours)


def _evaluations() -> Iterator[dict[str, Any]]:
    for frames in (20, 80, 320):
        movie = ot.simulate.dividing_cells(300, frames, capacity=300)
        hypotheses = ot.hypotheses(movie.cells, neighbours=3)
        form = lineage_training(LabelledMovie.of(hypotheses, movie.truth)).lower()
        seconds = timed(lambda form=form: form.function(form.start), repeats=5)[1]
        yield {"case": "simulated", "hypotheses": len(hypotheses), "ns_each": 1e9 * seconds / len(hypotheses)}


def training(
    data: Data,
    draws: Annotated[int, typer.Option(min=1, help="Random draws of the labels.")] = 10,
    neighbours: Annotated[int, typer.Option(min=2, help="Candidate links for each detection.")] = 3,
    part: Annotated[list[str] | None, typer.Option(help="Only experiment, corrections or speed.")] = None,
    as_json: Json = False,
) -> None:
    """Learning from few labels, with and without the path loss; and what train adds to the default model."""
    parts = {
        "experiment": _experiments(data, draws, neighbours),
        "corrections": _corrections(data),
        "speed": _evaluations(),
    }
    show_parts(parts, part, as_json)
    typer.echo(
        f"\nexperiment: {NOTE}\ncorrections: link errors after ot.train on some of another movie's links.\n"
        "speed: nanoseconds a hypothesis, for one evaluation of the loss and its gradient.",
        err=as_json,
    )

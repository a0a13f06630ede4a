from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import typer

import optitrack as ot
from benchmarks.common import Case, Data, Json, cases, show, timed
from benchmarks.experiment import NOTE, experiment
from optitrack.models.training import LabelledMovie, lineage_training, train

FAMILIES = ("epidermis", "embryo")


def _corrections(seen: Case, unseen: Case) -> Iterator[dict[str, Any]]:
    links = seen.truth.links[["source", "target"]]
    labels = {"no labels": None, "2 %": links.sample(frac=0.02, random_state=0)}
    labels |= {"20 %": links.sample(frac=0.2, random_state=0), "100 %": links}
    for name in ["untrained", *labels]:
        weights, seconds = None, np.nan
        if name in labels:
            weights, seconds = timed(lambda name=name: train(seen.truth.cells, labels[name]))
        scores = ot.evaluate(ot.track(unseen.truth.cells, weights=weights, verbose=False), unseen.truth)
        row = {"case": unseen.name, "trained_on": seen.name, "labels": name}
        yield row | {**scores[["link_errors", "division_f1"]], "seconds": seconds}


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
    as_json: Json = False,
) -> None:
    """Learning from few labels, with and without the path loss; and what train adds to the default model."""
    pairs = [cases(data, [f"{family}-1", f"{family}-2"]) for family in FAMILIES]
    tables = {
        NOTE: [row for a, b in pairs for row in experiment(b.name, a.truth, b.truth, draws, neighbours)],
        "ot.train on a random share of one movie's links, tested on another.": [
            row for pair in pairs for row in _corrections(*pair)
        ],
        "Nanoseconds a hypothesis, for one evaluation of the loss and its gradient.": list(_evaluations()),
    }
    if as_json:
        return show([row for rows in tables.values() for row in rows], as_json, *tables)
    for note, rows in tables.items():
        show(rows, as_json, note, "")
    return None

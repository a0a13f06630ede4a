"""Ramesh and Tasdizen's (2018) experiment: what the path constraint adds to a few labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import optitrack as ot
from optitrack.models.training import LabelledMovie, PathConstraint, lineage_training, plain_features
from optitrack.models.training.lineages import PUBLISHED
from optitrack.solvers.progress import progress

SCORES = [f"{event}_{score}" for event in ("move", "division") for score in ("precision", "recall", "f1")]
NOTE = (
    "Means over the draws. labels: % of move/division labels, drawn by class; five only: the links of five "
    "divisions and no others. gain: points of division F1 over "
    "the same draw without the path loss, with its standard error."
)


def experiment(
    name: str, trained_on: ot.Lineage, truth: ot.Lineage, draws: int, neighbours: int
) -> Iterator[dict[str, Any]]:
    """A row for each share of labels and use of the path loss, tracking the detections of ``truth``."""
    cells = truth.cells
    labelled = LabelledMovie.of(ot.hypotheses(trained_on.cells, neighbours=neighbours), trained_on)
    tested = LabelledMovie.of(ot.hypotheses(cells, neighbours=neighbours))
    features = plain_features(trained_on.cells, cells)
    links, mothers = trained_on.links, trained_on.cells.ids[trained_on.child_counts == 2]
    five = min(5 / max(np.nansum(labelled.labels["division"]), 1), 1)
    shares = {"20/five": (0.2, five), "20/20": (0.2, 0.2), "20/40": (0.2, 0.4), "20/60": (0.2, 0.6)}
    shares |= {"100/100": (1, 1)}
    supervised = [loss for loss in PUBLISHED if not isinstance(loss, PathConstraint)]

    def scores(movie: LabelledMovie, path: str) -> pd.Series:
        movies = [movie, tested] if path == "transductive" else [movie]
        weights = (
            lineage_training(movies, features, supervised if path == "none" else PUBLISHED).solve().weights
        )
        lineage = ot.LineageModel(tested.hypotheses, weights.costs).solve().lineage
        return ot.evaluate(lineage, truth)[[*SCORES, "TRA", "link_errors"]].astype(float)

    def drawn(labels: str, seed: int) -> LabelledMovie:
        if labels in shares:
            return labelled.sample(*shares[labels], seed)
        known = links["source"].isin(np.random.default_rng(seed).permutation(mothers)[:5])
        return LabelledMovie.of(labelled.hypotheses, links[known])

    for labels in progress(["five only", *shares], name):
        everything = labels == "100/100"
        samples = [drawn(labels, seed) for seed in range(1 if everything else draws)]
        paths = ["none", "inductive", *["transductive"] * everything]
        tables = {path: pd.DataFrame([scores(movie, path) for movie in samples]) for path in paths}
        for path, table in tables.items():
            gain = 100 * (table["division_f1"] - tables["none"]["division_f1"])
            gains = {"gain": gain.mean(), "error": gain.sem()} if path != "none" else {}
            yield {"case": name, "labels": labels, "path_loss": path, **table.mean(), **gains}

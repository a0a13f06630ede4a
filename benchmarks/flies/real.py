"""The cascade on real movies, and the identity scores beside motmetrics's."""

from pathlib import Path

import numpy as np
import pandas as pd

import optitrack as ot
from benchmarks.common import cases
from benchmarks.flies import baselines
from benchmarks.flies.simulated import Rows
from optitrack.detectors import ALBP
from optitrack.metrics import identity_scores, track_statistics
from optitrack.models.cascade import Cascade, cascade
from optitrack.plots import overlay

#: Model-labelled: a model marked the dark spots inside the vials in three frames. They are no ground truth.
DOTS = Path(__file__).with_name("climbing-dots.csv")


def climbing(data: Path, video: Path | None) -> Rows:
    """There is no truth, so this counts tracks, and can write the overlay to look at."""
    movie = data / "video" / "climbing-flies.mp4"
    cells = ALBP().fit(movie, DOTS).predict(movie)
    lineage = cascade(cells)
    if video:
        overlay(lineage, video)
    tracks = track_statistics(lineage)
    climbers = tracks[tracks["displacement"] > 30]
    reach_end = int((climbers["last"] == cells.t[-1]).sum())
    yield {
        "detections": len(cells),
        "tracks": len(tracks),
        "climbing": len(climbers),
        "to_last_frame": reach_end,
    }


def centroids(data: Path) -> Rows:
    """Identity switches on annotated centroids, beside trackpy at its best setting for each."""
    for name in ("two-flies", "three-flies"):
        table = pd.read_csv(data / "video" / f"{name}.csv").rename(
            columns={"frame": "t", "track": "track_id"}
        )
        for every in (1, 5):
            truth = table[table["t"] % every == 0].sample(frac=1, random_state=0)
            cells = ot.Detections(truth[["t", "y", "x"]])
            ours, *theirs = (
                identity_scores(tracker(cells), truth, 1)["switches"]
                for tracker in (cascade, *baselines.grid("trackpy", (20, 40, 60, 100)))
            )
            yield {"movie": name, "every": every, "cascade": ours, "trackpy": min(theirs)}


def cells(data: Path) -> Rows:
    """Link errors and division F1 on the lineage cases. The default model's networks never saw the case."""
    for case in cases(data):
        run = Cascade(case.truth.cells)
        row = {"case": case.name, "taken_to_divide": run.divides}
        for name, lineage in {
            "cascade": run.lineage,
            "lineage": case.default_model().solve().lineage,
        }.items():
            scores = ot.evaluate(lineage, case.truth)
            row |= {f"{name}_errors": scores["link_errors"], f"{name}_division_f1": scores["division_f1"]}
        yield row | {"laptrack_tuned": case.peers["laptrack_tuned"]}


def tud() -> Rows:
    """MOTA and IDF1 on the two sequences that motmetrics ships."""
    import motmetrics

    for folder in sorted((Path(motmetrics.__file__).parent / "data").glob("TUD-*")):
        truth, result = (motmetrics.io.loadtxt(folder / name) for name in ("gt.txt", "test.txt"))
        events = motmetrics.MOTAccumulator()
        for frame in truth.index.union(result.index).get_level_values(0).unique():
            a, b = (
                each[each.index.get_level_values(0) == frame].iloc[:, :4].droplevel(0)
                for each in (truth, result)
            )
            distance = 1 - motmetrics.distances.boxiou(a.to_numpy()[:, None], b.to_numpy()[None])
            events.update(a.index, b.index, np.where(distance > 0.5, np.nan, distance), frameid=frame)
        theirs = motmetrics.metrics.create().compute(events, metrics=["mota", "idf1", "num_switches"]).iloc[0]
        ours = identity_scores(_boxes(result), _boxes(truth))
        yield {
            "sequence": folder.name,
            **{name: ours[name] for name in ("mota", "idf1", "switches")},
            **theirs.add_prefix("motmetrics_"),
        }


def _boxes(table: pd.DataFrame) -> pd.DataFrame:
    table = table.reset_index().rename(
        columns={"FrameId": "t", "Id": "track_id", "Height": "height", "Width": "width"}
    )
    return table.assign(y=table["Y"] + table["height"] / 2, x=table["X"] + table["width"] / 2)

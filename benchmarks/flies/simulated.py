"""Detection and linking on simulated video."""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

import optitrack as ot
from benchmarks.common import timed
from benchmarks.flies import baselines
from optitrack.detectors import ALBP, LBP, TLBP, Otsu
from optitrack.metrics import identity_scores
from optitrack.models.cascade import cascade
from optitrack.simulate import arena

Rows = Iterator[dict[str, Any]]
#: A detection stands for a fly within a body's length of it.
REACH = 6.0
TRAINING_SEED, SEEDS = 100, (101, 102, 103)
SHOWN = ["purity", "effectiveness", "mota", "idf1", "switches"]


def fitted(kind: type[ALBP] | type[Otsu]) -> Any:
    movie = arena(seed=TRAINING_SEED)
    return kind().fit(movie, movie.dots(0, 250, 500))


def detection() -> Rows:
    """Each detector, fitted to dots in one arena, on every 40th frame of three others."""
    movies = [arena(frames=2400, seed=seed) for seed in SEEDS]
    frames = [movie[t] for movie in movies for t in range(0, 2400, 40)]
    y, x = np.concatenate([movie.positions[::40] for movie in movies]).reshape(-1, 2).T
    truth = pd.DataFrame({"t": np.arange(len(y)) // 52, "y": y, "x": x, "track_id": np.arange(len(y))})
    for kind in (ALBP, TLBP, LBP, Otsu):
        detector = fitted(kind)
        found, seconds = timed(lambda: detector.predict(frames), 3 if kind is ALBP else 1)  # noqa: B023
        scores = identity_scores(found.to_dataframe().assign(track_id=found.ids), truth, REACH)
        measured = {name: scores[name] for name in ("precision", "recall")}
        yield {"detector": kind.__name__, **measured, "frames_per_second": len(frames) / seconds}


def tracking(frames: int) -> Rows:
    """From video to tracks. Each baseline takes its setting of fewest switches on the first 500 frames."""
    detector, tuned, rows = fitted(ALBP), {}, []
    for seed in SEEDS:
        movie = arena(frames=frames, seed=seed)
        cells, truth = detector.predict(movie), movie.truth.to_dataframe()
        if not tuned:
            part, known = cells.select(cells.t < 500), truth[truth["t"] < 500]
            cascade(part)  # Loads the compiled code.
            for name in ("Hungarian", "trackpy"):
                trials = [
                    (baselines.scored(lineage, known, REACH, shortest)["switches"], tracker, shortest)
                    for tracker in baselines.grid(name, (15, 25, 35, 50))
                    for lineage in [tracker(part)]
                    for shortest in (1, 10)
                ]
                tuned[name] = min(trials, key=lambda trial: trial[0])[1:]
        for name, (tracker, shortest) in ({"cascade": (cascade, 1)} | tuned).items():
            lineage, seconds = timed(lambda: tracker(cells))  # noqa: B023
            settings = getattr(tracker, "keywords", {}) | ({"shortest": shortest} if shortest > 1 else {})
            label = " ".join([name, *(f"{key}={value}" for key, value in settings.items())])
            rows.append(
                {"tracker": label, **baselines.scored(lineage, truth, REACH, shortest), "seconds": seconds}
            )
    table = pd.DataFrame(rows).groupby("tracker", sort=False)
    summary = table.agg(dict.fromkeys(SHOWN, "mean") | {"switches": "sum", "seconds": "sum"})
    yield from summary.reset_index().to_dict("records")


def speed() -> Rows:
    """Against `trackpy.link` in its plainest setting, on simulated detections."""
    for flies, frames in ((5, 300), (52, 2400), (300, 300)):
        side = max(flies / 52, 1) ** 0.5
        cells = arena(flies, frames, (int(480 * side), int(848 * side)), seed=SEEDS[0]).detections()
        ours = timed(lambda: cascade(cells.select(slice(None))), 2)[1]  # noqa: B023
        theirs = timed(lambda: baselines.trackpy_particles(cells, 31, 0), 2)[1]  # noqa: B023
        yield {
            "flies": flies,
            "frames": frames,
            "cascade_s": ours,
            "trackpy_s": theirs,
            "ratio": theirs / ours,
        }


def length(counts: tuple[int, ...]) -> Rows:
    """82 flies, from simulated detections. Each movie is read and linked in a process of its own."""
    context = multiprocessing.get_context("spawn")
    for frames in counts:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
        ):
            path = Path(folder) / "detections.parquet"
            pool.submit(_simulate, frames, path).result()
            yield {"frames": frames} | pool.submit(_link, path).result()


def _simulate(frames: int, path: Path) -> None:
    arena(82, frames, seed=SEEDS[0]).detections().to_dataframe().to_parquet(path)


def _link(path: Path) -> dict[str, Any]:
    cells = ot.Detections(pd.read_parquet(path))
    pyarrow.default_memory_pool().release_unused()  # What the reader has finished with.
    cascade(cells.select(cells.t < 200))
    start = time.process_time()
    tracks = int(cascade(cells).track_ids.max())
    seconds = time.process_time() - start
    # getrusage would start from the peak of the process that spawned this one.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    each = seconds / len(cells) * 1e6
    return {
        "detections": len(cells),
        "tracks": tracks,
        "cpu_seconds": seconds,
        "µs_each": each,
        "peak_GB": peak / 1e9,
    }

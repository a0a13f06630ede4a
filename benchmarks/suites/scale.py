import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import typer

import optitrack as ot
from benchmarks.common import Json, cases, timed
from benchmarks.parts import show_parts
from optitrack.models import costs
from optitrack.tracking import track_file


def fixed(cells: ot.Detections) -> ot.LineageModel:
    """Distance costs that do not depend on the movie."""
    terms = [costs.Distance(2), costs.Gap(3), costs.Division(3), costs.Appear(8), costs.Disappear(8)]
    return ot.LineageModel(ot.hypotheses(cells, 15, max_gap=1, neighbours=3), terms)


MODELS = {"default": None, "fixed": fixed}


def _simulated(detections: int, cells: int) -> ot.Detections:
    frames = max(detections // cells, 2)
    return ot.simulate.dividing_cells(cells, frames, capacity=cells, cycle=60, missed=0.01, false=0.01).cells


def _write(detections: int, cells: int, path: Path) -> int:
    movie = _simulated(detections, cells)
    ot.write(movie, path)
    return len(movie)


def _track(path: Path, model: str) -> dict[str, Any]:
    ot.track(_simulated(1000, 50), model=MODELS[model], verbose=False)  # Loads the compiled code.
    began = time.process_time()
    result, seconds = timed(
        lambda: track_file(path, path.with_stem("tracks"), model=MODELS[model], verbose=False)
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    windows = result.origin.get("windows", ["whole"])[0].split(";")[0]
    return {
        "solved": windows,
        "seconds": seconds,
        "cpu_seconds": time.process_time() - began,
        "peak_GB": peak / 1e9,
    }


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call it in a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _growth(sizes: list[int], cells: int, model: str) -> Iterator[dict[str, Any]]:
    least = None
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "detections.csv"
            count = _apart(_write, size, cells, path)
            row = _apart(_track, path, model)
        least = least or row
        yield {
            "case": "simulated",
            "model": model,
            "detections": count,
            **row,
            "growth": row["seconds"] / least["seconds"],
            "cpu_growth": row["cpu_seconds"] / least["cpu_seconds"],
        }


def _agreement(data: Path | None, model: str) -> Iterator[dict[str, Any]]:
    movies = {"simulated": _simulated(10**5, 300)}
    movies |= {case.name: case.read() for case in (cases(data) if data else ())}
    for name, cells in movies.items():
        if len(cells.frames) < 80:
            continue
        whole, row = ot.track(cells, model=MODELS[model], verbose=False), {}
        for count in (3, 8):
            length = -(-len(cells.frames) // count)
            windowed = ot.track(cells, model=MODELS[model], window=length, verbose=False)
            row[f"{count}_windows_%"] = (
                100 * ot.evaluate(windowed, whole)["missing_links"] / len(whole.source)
            )
        yield {"case": name, "model": model, "detections": len(cells), **row}


def _cluster(model: str) -> Iterator[dict[str, Any]]:
    from distributed import LocalCluster

    cells = _simulated(10**5, 300)
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None, **local) as cluster:
        alone, together = (
            ot.track(cells, model=MODELS[model], window=84, scheduler=scheduler, verbose=False).to_dataframe()
            for scheduler in (None, cluster)
        )
    yield {"case": "simulated", "model": model, "detections": len(cells), "same": together.equals(alone)}


def scale(
    model: Annotated[str, typer.Option(help="default, or fixed for plain distance costs.")] = "default",
    cells: Annotated[int, typer.Option(min=1, help="Simulated cells in each frame.")] = 1000,
    size: Annotated[
        list[int] | None, typer.Option(min=1, help="Detections, in place of 100,000 and 1,000,000.")
    ] = None,
    data: Annotated[Path | None, typer.Option(exists=True, help="Also window the long real cases.")] = None,
    part: Annotated[list[str] | None, typer.Option(help="Only growth, windows or cluster.")] = None,
    as_json: Json = False,
) -> None:
    """Time and memory on large movies; windows against the whole; a cluster against one process."""
    if model not in MODELS:
        raise typer.BadParameter(f"the model is one of {', '.join(MODELS)}")
    parts = {
        "growth": _growth(size or [10**5, 10**6], cells, model),
        "windows": _agreement(data, model),
        "cluster": _cluster(model),
    }
    show_parts(parts, part, as_json)
    typer.echo(
        "\ngrowth: from CSV to CSV in a new process; the last columns are times over the first row's.\n"
        "windows: the share of the whole-movie optimum's links that the windowed lineage lacks.\n"
        "cluster: whether two Dask workers give the very table that one process does.",
        err=as_json,
    )

import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import typer

import optitrack as ot
from benchmarks.common import Json, cases, show, timed
from optitrack.models import costs
from optitrack.tracking import track_file


def fixed(cells: ot.Detections) -> ot.LineageModel:
    """Distance costs that do not depend on the movie."""
    terms = [costs.Distance(2), costs.Gap(3), costs.Division(3), costs.Appear(8), costs.Disappear(8)]
    return ot.LineageModel(ot.hypotheses(cells, 30, max_gap=1, neighbours=3), terms)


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
    result, seconds = timed(
        lambda: track_file(path, path.with_stem("tracks"), model=MODELS[model], verbose=False)
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    windows = result.origin.get("windows", ["whole"])[0].split(";")[0]
    return {"solved": windows, "seconds": seconds, "peak_GB": peak / 1e9}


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
        least = least or row["seconds"]
        yield {
            "case": "simulated",
            "model": model,
            "detections": count,
            **row,
            "growth": row["seconds"] / least,
        }


def _agreement(name: str, cells: ot.Detections, model: str) -> dict[str, Any]:
    whole = ot.track(cells, model=MODELS[model], verbose=False)
    windowed = ot.track(cells, model=MODELS[model], window=-(-len(cells.frames) // 3), verbose=False)
    return {
        "case": name,
        "model": model,
        "detections": len(cells),
        "solved": windowed.origin["windows"][0].split(";")[0],
        "differing_%": 100 * ot.evaluate(windowed, whole)["missing_links"] / len(whole.source),
    }


def scale(
    model: Annotated[str, typer.Option(help="default, or fixed for plain distance costs.")] = "default",
    cells: Annotated[int, typer.Option(min=1, help="Simulated cells in each frame.")] = 1000,
    ten_million: Annotated[bool, typer.Option("--ten-million", help="Also track ten million.")] = False,
    data: Annotated[Path | None, typer.Option(exists=True, help="Also window the long real cases.")] = None,
    as_json: Json = False,
) -> None:
    """Time and memory from 100,000 detections up, and how far windows are from the global optimum."""
    if model not in MODELS:
        raise typer.BadParameter(f"the model is one of {', '.join(MODELS)}")
    rows = list(_growth([10**5, 10**6, *[10**7] * ten_million], cells, model))
    movies = {"simulated": _simulated(10**5, 300)} | {
        case.name: case.read() for case in (cases(data) if data else ())
    }
    rows += [_agreement(name, movie, model) for name, movie in movies.items() if len(movie.frames) >= 80]
    show(
        rows,
        as_json,
        "seconds and peak_GB: from CSV to CSV, in a new process. growth: seconds over the first row's.",
        "differing_%: the share of the whole-movie optimum's links that the windowed lineage lacks.",
    )

import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from scipy import ndimage

from benchmarks.common import Json, timed
from benchmarks.parts import Rows, show_parts
from optitrack import io, metrics, simulate
from optitrack.imaging import calibrate, restore
from optitrack.imaging.calibration import CLOSINGS, best_masking
from optitrack.imaging.labels import closed, label_cells
from optitrack.models.restoration import flatten
from optitrack.models.restoration.preparation import typical
from optitrack.solvers import Options, solve, worker
from optitrack.solvers.backend import find
from optitrack.solvers.forms.quadratic import NonnegativeQP

Images = Sequence[np.ndarray]
#: Two objectives are equal if both are this near the optimum.
EQUAL = 1e-3


def restoration(
    data: Annotated[
        Path | None, typer.Option(exists=True, help="The folder of real data, which holds phase/.")
    ] = None,
    part: Annotated[
        list[str] | None, typer.Option(help="agreement, speed, simulated or real. May be repeated.")
    ] = None,
    patience: Annotated[
        float,
        typer.Option(help="Stop a rival after this many seconds, once it has lost by the target ratio."),
    ] = 30,
    as_json: Json = False,
) -> None:
    """Restoration: the backends' agreement and speed, and accuracy on simulated and real images."""
    parts = {"agreement": _agreement(), "speed": _speed(patience), "simulated": _simulated()}
    if data:
        parts["real"] = _real(data / "phase")
    show_parts(parts, part, as_json)


def _problem(shape: tuple[int, int]) -> NonnegativeQP:
    """The last round of a co-restoration, to be solved from cold."""
    pair = simulate.phase_dic_pair(shape, cells=max(shape[0] * shape[1] // 2500, 3), seed=100)
    return restore(pair.phase, pair.dic).model.lower()


def _agreement() -> Rows:
    form = _problem((48, 48))
    optimum = solve(form, "cvxpy:CLARABEL").objective
    for name in ("native", "multiplicative", "scipy", "cvxpy"):
        result = solve(form, name)
        yield {"solver": name, "status": result.status, "above Clarabel": result.objective / optimum - 1}


def _history(name: str, form: NonnegativeQP, limit: float | None) -> Sequence[tuple[float, float]]:
    """The seconds and the objective at each of a backend's iterates."""
    backend = find(name, NonnegativeQP)
    backend.load()
    answer, seconds = timed(lambda: backend.solve(form, Options(time_limit=limit)))
    assert answer.vector is not None
    return answer.history or [(seconds, form.objective(answer.vector))]


def _speed(patience: float) -> Rows:
    for shape, rivals in {
        (128, 128): {"cvxpy": 1000},
        (1040, 1388): {"scipy": 10, "multiplicative": 100},
    }.items():
        form = _problem(shape)
        optimum = solve(form, "native", Options(gap=1e-5)).objective

        def race(
            name: str, limit: float | None, form: NonnegativeQP = form, optimum: float = optimum
        ) -> tuple[float, float]:
            """The seconds to an equal objective, or to the limit; and the excess over the optimum then."""
            try:
                history = worker.call(_history, name, form, limit, timeout=limit and 1.5 * limit)
            except TimeoutError:
                return limit or np.nan, np.inf
            seconds, value = next((at for at in history if at[1] <= optimum * (1 + EQUAL)), history[-1])
            return seconds, value / optimum - 1

        native, excess = min(race("native", None) for _ in range(3))
        tracemalloc.start()
        solve(form, "native")
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        size = "{} × {}".format(*shape)
        yield {
            "size": size,
            "solver": "native",
            "seconds": native,
            "excess": excess,
            "ratio": "1",
            "MB": megabytes,
        }
        for name, target in rivals.items():
            seconds, excess = race(name, max(patience, 1.1 * target * native))
            ratio = "over " * (excess > EQUAL) + f"{seconds / native:,.0f}"
            yield {"size": size, "solver": name, "seconds": seconds, "excess": excess, "ratio": ratio}


def _simulated() -> Rows:
    pairs = [simulate.phase_dic_pair(angle=37.0 * k, noise=0.01 + 0.005 * k, seed=100 + k) for k in range(8)]
    truth, settings = [pair.labels for pair in pairs], [calibrate(pair.phase, pair.dic) for pair in pairs]
    methods = {"phase alone": (1, 0, "evidence"), "DIC alone": (0, 1, "evidence"), "both": (1, 1, "evidence")}
    methods |= {f"both, {rule} weights": (1, 1, rule) for rule in ("residual", "printed")}
    for name, (phase, dic, rule) in methods.items():
        found = [
            restore(
                pair.phase if phase else None, pair.dic if dic else None, calibration=each, weighting=rule
            )
            for pair, each in zip(pairs, settings, strict=True)
        ]
        labels = [each.labels for each in found]
        row = {
            "method": name,
            "Dice": metrics.dice(labels, truth),
            "cell F1": metrics.detection_f1(labels, truth),
        }
        row["best Dice"] = metrics.precision_recall(
            [each.image / typical(each.image) for each in found], truth
        )["f"].max()
        for event in ("mitotic", "flat", "pre-mitotic") if phase and dic else ():
            scores = [
                metrics.eda(each.labels, each.cells["class"], pair.labels, pair.classes, event)
                for each, pair in zip(found, pairs, strict=True)
            ]
            row[f"EDA {event}"] = np.average(scores, weights=[len(pair.classes) for pair in pairs])
        yield row


def _real(folder: Path) -> Rows:
    from skimage.filters import threshold_otsu

    def local_spread(width: int) -> Callable[[np.ndarray], np.ndarray]:
        def spread(image: np.ndarray) -> np.ndarray:
            mean, square = (ndimage.uniform_filter(flatten(image) ** power, width) for power in (1, 2))
            return np.sqrt((square - mean**2).clip(0))

        return spread

    baselines: dict[str, list[Callable[[np.ndarray], np.ndarray]]] = {
        "flattening": [lambda image: -flatten(image), flatten, lambda image: np.abs(flatten(image))],
        "local s.d.": [local_spread(width) for width in (3, 5, 9, 15, 25)],
    }
    for name in ("fibroblasts", "myoblasts"):
        files = sorted(folder.glob(f"{name}-*.tif"))
        images, masks = (
            [frame for file in files if ("masks" in file.name) == which for frame in io.read_movie(file)]
            for which in (False, True)
        )
        half = len(images) // 2
        otsu = [image > threshold_otsu(image) for image in images]
        sides = max(
            [otsu, [~mask for mask in otsu]], key=lambda side: metrics.dice(side[:half], masks[:half])
        )
        row = {"images": name, "raw Otsu": metrics.dice(sides[half:], masks[half:])}
        for baseline, filters in baselines.items():
            row[baseline] = _fitted_baseline(filters, images, masks, half)
        for label, truth in {"restored, no masks": None, "restored": masks[:half]}.items():
            settings = calibrate(images[:half], masks=truth)
            labels = [restore(image, calibration=settings).labels for image in images[half:]]
            row[label] = metrics.dice(labels, masks[half:])
            row[f"cell F1, {label}"] = metrics.detection_f1(labels, masks[half:])
        yield row


def _fitted_baseline(
    filters: Sequence[Callable[[np.ndarray], np.ndarray]], images: Images, masks: Images, half: int
) -> float:
    """The test Dice of the filter that trains best, with masks fitted as a restoration's are.

    It is also fitted with a plain closing in place of the rounded one, and gets the better of the two scores.
    """

    def dice(values: Images, fit: dict[str, Any], part: slice) -> float:
        found = [closed(image, fit["closing"]) > fit["threshold"] for image in values[part]]
        return metrics.dice([label_cells(mask, fit["min_area"]) for mask in found], masks[part])

    def tested(choices: Iterable[Images], **fixed: int) -> float:
        fits = ((values, best_masking(values[:half], masks[:half], **fixed)) for values in choices)
        return dice(*max(fits, key=lambda each: dice(*each, slice(half))), slice(half, None))

    filtered = [list(map(apply, images)) for apply in filters]
    plain = ([ndimage.grey_closing(image, w + 1) for image in each] for each in filtered for w in CLOSINGS)
    return max(tested(filtered), tested(plain, closing=0))

"""Questions to an error-free lineage, with simulated annotators who answer from the truth."""

import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import optitrack as ot
from benchmarks.common import Case, Data, Json, Only, cases, show, timed
from optitrack.review import Published, Ranking, Review, SimulatedAnnotator, rehearse

CASES, LONG_CASE = ("nuclei-fast", "epidermis-1", "embryo-2"), "myoblasts-long"
ALONE, TEAM = {"a": 0.0}, {"a": 0.0, "b": 0.0, "c": 0.2}  # Each annotator's error rate.
RUNS = {
    "random": (lambda: Published(recommend=False, propagate=False), ALONE),
    "random+propagation": (lambda: Published(recommend=False), ALONE),
    "recommended": (lambda: Published(propagate=False), ALONE),
    "recommended+propagation": (Published, ALONE),
    "default": (Ranking, ALONE),
    "default, 3 annotators": (Ranking, TEAM),
}
Plot = Annotated[Path, typer.Option(help="Where to draw errors left against questions.")]
WaitOnly = Annotated[bool, typer.Option("--wait-only", help="Only time the wait for the next question.")]


def review(
    data: Data,
    only: Only = None,
    plot: Plot = Path("results/review.png"),
    wait_only: WaitOnly = False,
    as_json: Json = False,
) -> None:
    """Questions needed to remove half and 90 % of the link errors, and the wait for the next question."""
    if wait_only:
        show(map(_wait, cases(data, only or [LONG_CASE])), as_json)
        return
    rows, curves = [], {}
    for case in cases(data, only or CASES):
        solution, truth = case.default_model().solve(), _truth(case)
        for name, (strategy, rates) in RUNS.items():
            team = [SimulatedAnnotator(truth, who, rate) for who, rate in rates.items()]
            session, errors = Review(solution, strategy=strategy()), []
            estimate = session.progress.errors_left if name == "default" else None
            for left in rehearse(session, team):
                errors.append(left)
                if left <= errors[0] / 10:
                    break
            curves.setdefault(case.name, {})[name] = errors
            rows.append(
                {
                    "case": case.name,
                    "strategy": name,
                    "initial_errors": errors[0],
                    "questions_to_half": _questions(errors, 0.5),
                    "questions_to_90": _questions(errors, 0.1),
                    "errors_left": errors[-1],
                    "estimated_at_start": estimate,
                    "estimated_left": session.progress.errors_left if name == "default" else None,
                }
            )
    _draw(curves, plot)
    waits = [
        ", ".join(f"{name} {value}" for name, value in _wait(case).items())
        for case in cases(data)
        if case.name == LONG_CASE and not only
    ]
    show(rows, as_json, *waits, f"The annotators are simulated. The curves are in {plot}.")


def _truth(case: Case) -> ot.Lineage:
    """In the noisy cases, the detections with no link are the false ones that were added."""
    truth = case.truth
    false = (truth.parent_counts + truth.child_counts == 0) & case.name.endswith("-noisy")
    return ot.Lineage(truth.cells, truth.source, truth.target, rejected=false)


def _questions(errors: list[int], share: float) -> int | None:
    return next((count for count, left in enumerate(errors) if left <= share * errors[0]), None)


def _wait(case: Case) -> dict[str, Any]:
    """The time from an answer, stored on disk, to the next question with its alternatives.

    A full solve finds, prices and chooses the hypotheses of the whole movie. The solver alone only chooses.
    """
    model, oracle = case.default_model(), SimulatedAnnotator(case.truth)
    solution = model.solve()
    _, alone = timed(lambda: ot.LineageModel(model.hypotheses, model.costs).solve().lineage, 5)
    _, full = timed(lambda: case.default_model(case.truth.cells.assign()).solve().lineage, 2)
    with tempfile.TemporaryDirectory() as folder:
        in_memory, on_disk = (
            _waits(Review(solution, path), oracle) for path in (None, Path(folder) / "review.sqlite")
        )
    times = {
        "wait_ms": np.mean(on_disk),
        "longest_wait_ms": max(on_disk),
        "wait_without_disk_ms": np.mean(in_memory),
        "full_solve_ms": full,
        "solver_alone_ms": alone,
    }
    return {
        "case": case.name,
        **{name: round(1e3 * seconds, 1) for name, seconds in times.items()},
        "wait_over_full_solve": round(np.mean(on_disk) / full, 4),
        "wait_over_solver_alone": round(np.mean(on_disk) / alone, 3),
    }


def _waits(session: Review, oracle: SimulatedAnnotator, count: int = 200) -> list[float]:
    question, waits = session.next(), []
    for _ in range(count):
        start = time.perf_counter()
        question.answer(oracle(question))
        question = session.next()
        _ = question.candidates
        waits.append(time.perf_counter() - start)
    return waits


def _draw(curves: dict[str, dict[str, list[int]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((max(4.2 * len(curves), 6.5), 4.2), layout="constrained")
    axes = figure.subplots(1, len(curves), squeeze=False)[0]
    for ax, (case, runs) in zip(axes, curves.items(), strict=True):
        for name, errors in runs.items():
            ax.plot(errors, label=name, drawstyle="steps-post", linewidth=1.2 + (name == "default"))
        ax.axhline(runs["default"][0] / 10, color="0.6", linestyle=":")
        ax.set_xscale("symlog", linthresh=10, linscale=0.4)
        ax.set(title=case, xlabel="questions", ylabel="link errors left", xlim=(0, None), ylim=(0, None))
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)

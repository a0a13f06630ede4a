"""Tracking in one call."""

import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optitrack import io
from optitrack.io.paths import TABLES, File, format_of
from optitrack.io.writing import check_fit
from optitrack.models.default import default_model
from optitrack.models.detections import Detections
from optitrack.models.lineage import Lineage
from optitrack.models.lineage_model import LineageModel
from optitrack.windows import plan
from optitrack.windows.checkpoint import Checkpoint
from optitrack.windows.cluster import Workers, connected
from optitrack.windows.results import Streamed, gather
from optitrack.windows.run import Run
from optitrack.windows.source import InMemory, Source

if TYPE_CHECKING:
    from optitrack.models.training import Weights

ModelSource = File | Callable[[Detections], LineageModel] | None
#: With more detections than this, the model is first tried for size on a sample.
PROBED_DETECTIONS = 125_000


def model_for(
    cells: Detections, *, model: ModelSource = None, weights: "File | Weights | None" = None, **overrides: Any
) -> LineageModel:
    """The model that `track` solves: from a recipe, from trained weights, or else the default."""
    if sum([model is not None, weights is not None, bool(overrides)]) > 1:
        raise ValueError("a model file, weights and overrides of the default each decide the costs: give one")
    if model is not None:
        return model(cells) if callable(model) else LineageModel.load(model, cells)
    if isinstance(weights, str | os.PathLike):
        from optitrack.models.training import Weights

        weights = Weights.load(weights)
    return default_model(cells, **overrides) if weights is None else weights.model(cells)


def track(
    cells: Any,
    *,
    method: str = "lineage",
    solver: str = "auto",
    model: ModelSource = None,
    weights: "File | Weights | None" = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    window: int | None = None,
    checkpoint: File | None = None,
    verbose: bool = True,
    **overrides: Any,
) -> Lineage:
    """Link detections into a lineage. No parameter is needed: the scales come from the movie.

    Parameters
    ----------
    cells
        Detections, or anything that `read_detections` reads. Of candidates that overlap, some are chosen as
        in `track_candidates`, unless a ``model`` is given.
    method
        "lineage" decides the whole movie at once. "cascade" joins tracklets, and suits small animals.
    solver, time_limit
        The backend, and the seconds after which it returns its best lineage so far.
    model, weights
        In place of the default model: a TOML recipe or a function from detections to a model; or trained
        weights, or their file.
    scheduler
        A Dask client, or a scheduler's address, that measures the masks and solves the windows.
    window
        Solve overlapping windows of this many frames, and join them. A movie too large to solve whole is cut
        into windows without this. ``lineage.origin`` then says so.
    checkpoint
        A folder that keeps each solved window, so that the same call resumes after an interruption.
    verbose
        Whether to print what was estimated, on standard error.
    **overrides
        Values to use in place of estimates. See `default_model`.
    """
    job = _Job(method, solver, model, weights, time_limit, window, checkpoint, verbose, overrides)
    with connected(scheduler) as workers, tempfile.TemporaryDirectory() as scratch:
        result = job.start(_opened(cells, None, None, Path(scratch), workers), workers)
        return gather(result) if isinstance(result, Run) else result


def track_file(
    source: Any,
    output: File,
    *,
    images: Any = None,
    spacing: Sequence[float] | None = None,
    reading: Mapping[str, Any] | None = None,
    writing: Mapping[str, Any] | None = None,
    in_memory: bool = False,
    method: str = "lineage",
    solver: str = "auto",
    model: ModelSource = None,
    weights: "File | Weights | None" = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    window: int | None = None,
    checkpoint: File | None = None,
    verbose: bool = True,
    **overrides: Any,
) -> Lineage | Streamed:
    """Read, track and write a movie, which may be larger than memory if the output is a table.

    Solved windows are kept beside the output until it is written, so the same call resumes after an
    interruption. The other parameters are those of `read_detections` and `track`.

    Parameters
    ----------
    reading, writing
        Further options for `read_detections` and `write`.
    in_memory
        Return a `Lineage` in any case. Otherwise a table of several windows is written as it is solved, and
        only its counts and ``origin`` are returned.
    """
    job = _Job(method, solver, model, weights, time_limit, window, checkpoint, verbose, overrides)
    output, writing = Path(output), dict(writing or {})
    io.check_output(output, [source, images, model, weights], writing.get("format"))
    format = format_of(output, writing.get("format"))
    # The system's own temporary folder is often held in memory.
    beside = next(parent for parent in output.resolve().parents if parent.exists())
    with (
        connected(scheduler) as workers,
        tempfile.TemporaryDirectory(prefix=".optitrack-", dir=beside) as scratch,
    ):
        movie = _opened(source, images, spacing, Path(scratch), workers, **reading or {})
        check_fit(movie.read(0, min(movie.frames, 1)), output, format, bool(writing.get("interpolate")))
        run = job.start(movie, workers)
        if not isinstance(run, Run):
            io.write(run, output, **writing)
            return run
        several = len(run.plan.windows) > 1
        if checkpoint is None and several:
            with suppress(ValueError):  # A model that holds a function cannot be resumed.
                run.checkpoint = Checkpoint.of(output.with_name(f"{output.name}.windows"), run.recipe)
        result: Lineage | Streamed
        plain = not any(value for name, value in writing.items() if name not in ("format", "drop_rejected"))
        if several and plain and format in TABLES and not in_memory:
            result = Streamed(run)
            parts = result.tables()
            if writing.get("drop_rejected"):
                parts = (part[part["track_id"] >= 0] for part in parts)
            io.write_table(parts, output, format)
        else:
            result = gather(run)
            io.write(result, output, **writing)
    if checkpoint is None and run.checkpoint:
        run.checkpoint.clear()
    return result


def _opened(
    source: Any, images: Any, spacing: Any, scratch: Path, workers: Workers, **options: Any
) -> Source:
    if isinstance(source, Detections) and images is None and spacing is None:
        return InMemory(source)
    from optitrack.windows.spool import open_source

    return open_source(source, images, spacing, scratch, workers, **options)


@dataclass(frozen=True)
class _Job:
    method: str
    solver: str
    model: ModelSource
    weights: "File | Weights | None"
    time_limit: float | None
    window: int | None
    checkpoint: File | None
    verbose: bool
    overrides: Mapping[str, Any]

    def __post_init__(self) -> None:
        if self.method not in ("lineage", "cascade"):
            raise ValueError(f"there is no method {self.method!r}; use lineage or cascade")
        if self.window is not None and not (isinstance(self.window, Integral) and self.window > 0):
            raise ValueError(f"window must be a whole number of frames above 0, not {self.window!r}")
        for name in ("model", "weights", "window", "checkpoint"):
            if self.method == "cascade" and getattr(self, name) is not None:
                raise ValueError(f"{name} cannot be used with the cascade method")
        if self.checkpoint is not None and Path(self.checkpoint).is_file():
            raise ValueError(f"the checkpoint {self.checkpoint} must be a folder, and is a file")

    def start(self, source: Source, workers: Workers) -> Lineage | Run:
        """The lineage if it is solved whole and here; otherwise the run that will solve it."""
        if self.model is None and isinstance(source, InMemory) and "logit" in source.cells:
            from optitrack.imaging import joint, rivals

            if len(rivals.rivals(source.cells)):
                source = InMemory(joint.chosen(source.cells, self.solver, self.time_limit))
        if self.method == "cascade":
            from optitrack.models.cascade import cascade

            return cascade(source.whole(), solver=self.solver, **self.overrides)

        def make(cells: Detections) -> LineageModel:
            return model_for(cells, model=self.model, weights=self.weights, **self.overrides)

        asked = self.window is not None or self.checkpoint is not None or workers.is_cluster
        if len(source) > (0 if asked else min(plan.WHOLE_DETECTIONS, PROBED_DETECTIONS)):
            run = Run.of(
                source, make, workers, length=self.window, solver=self.solver, time_limit=self.time_limit
            )
            if run is None and asked:
                raise ValueError(
                    "a model with constraints, or with hypotheses that no search found, is solved whole "
                    "and on this machine; leave out window, scheduler and checkpoint"
                )
            if run and (asked or len(run.plan.windows) > 1):
                if self.checkpoint is not None:
                    run.checkpoint = Checkpoint.of(Path(self.checkpoint), run.recipe)
                self._say(run.findings)
                return run
        cells = source.whole()
        problem = make(cells)
        if self.verbose and problem.hypotheses.search:
            self._say(problem.hypotheses.search.findings(cells))
        return problem.solve(self.solver, time_limit=self.time_limit).lineage

    def _say(self, lines: Sequence[str]) -> None:
        if self.verbose and lines:
            print(*lines, sep="\n", file=sys.stderr)

"""A run over all the windows of a movie."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from optitrack.models.default import Plausible
from optitrack.models.detections import Detections
from optitrack.models.lineage_model import LineageModel
from optitrack.solvers.progress import progress
from optitrack.windows.checkpoint import Checkpoint, load, save
from optitrack.windows.cluster import Job, Workers
from optitrack.windows.plan import CALIBRATING, PRICED, Plan, Window
from optitrack.windows.solving import Recipe, lying, reach_of, solve_seam, solve_window
from optitrack.windows.source import Source

SAMPLE_DETECTIONS = 10_000


@dataclass
class Run:
    """Iterating over it solves the windows and their seams, and yields the lineage's events in order."""

    source: Source
    recipe: Recipe
    plan: Plan
    workers: Workers
    findings: list[str]
    checkpoint: Checkpoint | None = None
    cost: float = 0.0
    resumed: int = 0
    stopped: int = 0
    backends: set[str] = field(default_factory=set)

    @classmethod
    def of(
        cls,
        source: Source,
        model_for: Callable[[Detections], LineageModel],
        workers: Workers,
        *,
        length: int | None,
        solver: str,
        time_limit: float | None,
    ) -> "Run | None":
        """Plan a run by trying the model on a sample. None if constraints tie the whole movie together."""
        middle = source.frame_of(len(source) // 2)
        half = max(SAMPLE_DETECTIONS // (2 * int(source.counts[middle])), 4)
        model = model_for(source.excerpt(middle - half, middle + half))
        h, search = model.hypotheses, model.hypotheses.search
        if model.constraints or search is None:
            return None
        reach = max(reach_of(h), getattr(search, "max_gap", 0) + 1)
        limits = CALIBRATING if isinstance(search, Plausible) else PRICED
        plan = Plan.of(source, reach, len(h) / len(h.cells), length, limits)
        findings = search.findings(h.cells)
        if findings and len(h.cells) < len(source):
            findings = [f"Estimated from frames {h.cells.t[0]} to {h.cells.t[-1]}:", *findings]
        findings += [f"Solving {len(source):,} detections in {plan}."] * (len(plan.windows) > 1)
        return cls(source, Recipe(search, model.costs, solver, time_limit), plan, workers, findings)

    def __iter__(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each frame up to which the lineage has become final, and the events that made it so."""
        source, before = self.source, None
        solved = progress(self._solved(), "Solving windows", len(self.plan.windows))
        for window, events in zip(self.plan.windows, solved, strict=True):
            rows = Window(*map(source.row, window))
            final = kept = lying(events[events["chosen"]], rows.keep_start, rows.keep_stop)
            if before is not None:
                start, kept_before, offered_before = before
                offered = np.concatenate([offered_before, lying(events, rows.start, rows.offer_stop)])
                cells = source.excerpt(start, window.offer_stop + self.plan.reach)
                seam = solve_seam(offered, np.concatenate([kept_before, kept]), cells, source.row(start))
                final = np.concatenate([seam, kept])
            before = window.keep_stop, kept, lying(events, rows.keep_stop, rows.stop)
            self.cost += final["cost"].sum()
            yield window.keep_stop, final

    def _solved(self) -> Iterator[np.ndarray]:
        recipe, limit = self.recipe, self.recipe.time_limit
        recipe = dataclasses.replace(recipe, time_limit=limit and limit / len(self.plan.windows))
        unsaved: deque[Path | None] = deque()

        def jobs() -> Iterator[Job]:
            for window in self.plan.windows:
                cells = self.source.excerpt(window.read_start, window.read_stop)
                rows = Window(*map(self.source.row, window))
                path = self.checkpoint.path(cells, rows) if self.checkpoint else None
                known = path and load(path)
                self.resumed += bool(known)
                unsaved.append(None if known else path)
                yield (dict, known) if known else (solve_window, recipe, cells, rows, self.plan.reach)

        for solved in self.workers.run(jobs()):
            if path := unsaved.popleft():
                save(path, solved)
            self.stopped += bool(solved["stopped"])
            self.backends.add(str(solved["backend"]))
            yield solved["events"]

    @property
    def origin(self) -> dict[str, list[str]]:
        """What made the lineage, once the run is over."""
        several = len(self.plan.windows) > 1
        status = "windowed, feasible" if several else "feasible" if self.stopped else "optimal"
        notes = [
            f"{self.plan}; total cost {self.cost:.10g}, with no bound for the whole movie" * several,
            f"{self.stopped:,} stopped by the time limit" * bool(self.stopped),
            f"{self.resumed:,} resumed from a checkpoint" * bool(self.resumed),
        ]
        return {
            "model": [str(term) for term in self.recipe.costs],
            "solver": [f"{', '.join(sorted(self.backends))}: {status}"],
            "windows": [note for note in notes if note],
        }

"""From a run's events to a lineage in memory, or to a tracks table that is written as it becomes final."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from optitrack.io.parsed import notes
from optitrack.io.writing import annotated
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import DIVISION, MERGE, REJECT
from optitrack.models.lineage import Lineage, Probabilities
from optitrack.models.model import Described
from optitrack.windows.run import Run
from optitrack.windows.solving import EVENT, lying


def gather(run: Run) -> Lineage:
    """The whole lineage."""
    lineage = _lineage(run.source.whole(), np.concatenate([events for _, events in run]), 0)
    lineage.origin = dict(run.origin)
    return lineage


def _lineage(cells: Detections, events: np.ndarray, start: int) -> Lineage:
    """What the events make of some detections that begin at row ``start`` of the movie."""
    kind = events["kind"]
    parts = [(kind <= MERGE, 0, 0, 0), (kind == DIVISION, 0, 1, 1), (kind == MERGE, 1, 0, 1)]
    source, target, probability = (
        np.concatenate([events[name][part[0], part[k]] for part in parts])
        for k, name in enumerate(["source", "target", "link_probability"], 1)
    )
    order = np.argsort(target, kind="stable")
    rejected, division = np.zeros(len(cells), bool), np.full(len(cells), np.nan)
    rejected[events["target"][kind == REJECT, 0] - start] = True
    division[events["source"][kind == DIVISION, 0] - start] = events["probability"][kind == DIVISION]
    probabilities = Probabilities(probability[order], division)
    return Lineage(
        cells, source[order] - start, target[order] - start, rejected=rejected, probabilities=probabilities
    )


@dataclass(repr=False)
class Streamed(Described):
    """A lineage that is written part by part, and never held whole. It keeps only its counts."""

    run: Run
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def origin(self) -> dict[str, list[str]]:
        return self.run.origin

    def tables(self) -> Iterator[pd.DataFrame]:
        """Solve, and yield the consecutive parts of the table that `Lineage.to_dataframe` would give."""
        source, reach, done = self.run.source, self.run.plan.reach, 0
        events, written = np.zeros(0, EVENT), np.zeros((0, 2), np.int64)
        for stop, final in self.run:
            # A part is decoded together with the frames that link into it, and those that it links to.
            first, start = source.row(done - reach), source.row(done)
            events = np.concatenate([lying(events, first, start), final])
            written = written[len(written) - (start - first) :]
            lineage = _lineage(source.excerpt(done - reach, stop + reach), events, first)
            table = lineage.to_dataframe().iloc[: source.row(stop) - first].copy()
            written = self._renumbered(table[["track_id", "parent_track_id"]].to_numpy(), written)
            table[["track_id", "parent_track_id"]] = written
            part = table.iloc[start - first :]
            new, time = lineage.source >= start - first, lineage.cells.time
            self.counts.update(
                links=int(new.sum()),
                divisions=int((final["kind"] == DIVISION).sum()),
                gaps=int((new & (time[lineage.target] - time[lineage.source] > 1)).sum()),
                rejected=int((part["track_id"] < 0).sum()),
            )
            done = stop
            lineage.origin = {heading: self.origin[heading] for heading in ("model", "solver")}
            yield annotated(part, notes(lineage))

    def _renumbered(self, local: np.ndarray, written: np.ndarray) -> np.ndarray:
        """The movie's (track, parent track) for each of a part's own, whose first few are ``written``."""
        known, inherited = np.full((2, local.max(initial=0) + 2), -1), local[: len(written), 0]
        known[:, inherited] = written.T
        new = np.setdiff1d(local[:, 0], np.append(inherited, -1))
        known[0, new] = self.counts["tracks"] + 1 + np.arange(len(new))
        self.counts["tracks"] += len(new)
        is_new = np.isin(local[:, 0], new)
        parents = np.where(is_new, known[0, local[:, 1]], known[1, local[:, 0]])
        return np.column_stack([known[0, local[:, 0]], parents])

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in self.counts.items() if count)

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {"detections": [f"{len(self.run.source):,}"], "found": [self], **self.origin}

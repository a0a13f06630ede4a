"""The default model's search and cost terms, which all draw on one calibration of the movie."""

from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from optitrack.models.costs.batch import Batch
from optitrack.models.costs.cost import Cost
from optitrack.models.default.overrides import RATES, Overrides
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import Hypotheses
from optitrack.models.lineage_model import LineageModel
from optitrack.models.parts import register
from optitrack.models.search import Search

if TYPE_CHECKING:
    from optitrack.models.default.calibration import Calibration

EVENTS = ("move", "gap", "division", "appear", "disappear", "reject")


@register
@dataclass(frozen=True)
class Plausible(Search):
    """Finds the hypotheses that stand a chance, once drift and flow are followed."""

    overrides: Overrides = field(default=Overrides())

    def __call__(self, cells: Detections) -> Hypotheses:
        return replace(
            self.calibration(cells).hypotheses() if len(cells) else Hypotheses.of(cells), search=self
        )

    def calibration(self, cells: Detections) -> "Calibration":
        return cells.derived(self._calibrate, key=self)

    def _calibrate(self, cells: Detections) -> "Calibration":
        from optitrack.models.default.calibration import Calibration

        return Calibration(cells, self.overrides)

    @property
    def max_gap(self) -> int:
        return self.overrides.max_gap

    def allows_divisions(self) -> bool:
        return self.overrides.division_rate != 0

    def findings(self, cells: Detections) -> list[str]:
        if len(cells.frames) < 2:
            return []
        shown = {
            name: f"{name}="
            + (
                f"({', '.join(f'{each + 0:.2g}' for each in value)})"
                if isinstance(value, tuple)
                else f"{value:.3g}"
            )
            for name, value in self.calibration(cells).estimates.items()
        }
        rates = [shown.pop(name) for name in RATES]
        return [f"Estimated motion: {', '.join(shown.values())}", f"Estimated events: {', '.join(rates)}"]


@register
@dataclass(frozen=True)
class Calibrated(Cost):
    """The negative log-odds of each hypothesis of one ``kind``, as the networks read the movie."""

    kind: str
    overrides: Overrides = field(default=Overrides(), repr=False)

    def __post_init__(self) -> None:
        if self.kind not in EVENTS:
            raise ValueError(f"Calibrated prices one of {', '.join(EVENTS)}, not {self.kind!r}")
        super().__post_init__()

    @property
    def name(self) -> str:
        return self.kind

    @property
    def kinds(self) -> tuple[str, ...]:
        return (self.kind,)

    def __call__(self, h: Batch) -> np.ndarray:
        return Plausible(self.overrides).calibration(h.cells).price(h)


def default_model(cells: Detections, **overrides: Any) -> LineageModel:
    """The model behind `optitrack.track`, calibrated on these detections and open to change.

    Parameters
    ----------
    cells
        The detections. Masks, and ``area``, ``intensity`` and ``elongation`` columns, are used if present.
    **overrides
        Values to use in place of estimates: ``step, tails, persistence, drift, jolts, flow, division_rate,
        entry_rate, exit_rate, missed_rate, false_rate, max_distance, max_gap``. See `Overrides`.

    Examples
    --------
    >>> cells = Detections({"t": [0, 0, 1, 1], "y": [0, 50, 1, 51], "x": [0, 0, 1, -1]})
    >>> print(default_model(cells, division_rate=0).solve().lineage)
    2 tracks, 2 links
    """
    known = [each.name for each in fields(Overrides)]
    if unknown := set(overrides) - set(known):
        raise ValueError(f"the default model has no setting {unknown.pop()!r}; use one of {', '.join(known)}")
    given = Overrides(**overrides)
    kinds = [kind for kind in EVENTS if kind != "reject" or given.false_rate != 0]
    return LineageModel(Plausible(given)(cells), [Calibrated(kind, given) for kind in kinds])

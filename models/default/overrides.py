"""What a user may fix instead of having it estimated."""

from dataclasses import dataclass

import numpy as np

from optitrack.models.parts import Part, register

RATES = ("division_rate", "entry_rate", "exit_rate", "missed_rate", "false_rate")


@register
@dataclass(frozen=True)
class Overrides(Part):
    """Values that replace the default model's estimates. None means estimate it.

    Parameters
    ----------
    step
        The typical distance that a cell moves in a frame apart from drift and flow, in the spacing's units.
    tails
        The standard deviation of the logarithm of the step: 0.6 for Gaussian steps, more for heavy tails.
    persistence
        The share of its own velocity that a cell keeps from one frame to the next.
    drift
        The ([z,] y, x) shift of the whole field in each frame, or 0 for none.
    jolts
        The largest sudden shift of the stage to look for, in distances between cells. 0 looks for none.
    flow
        The share of its neighbours' motion that a cell follows.
    division_rate, entry_rate, exit_rate, missed_rate, false_rate
        Events per detection. A rate of 0 for divisions, missed or false detections rules them out.
    max_distance
        The longest link, in the spacing's units.
    max_gap
        How many frames in a row a cell may be missing from.
    networks
        A file of networks to use in place of those that are shipped.
    """

    step: float | None = None
    tails: float | None = None
    persistence: float | None = None
    drift: tuple[float, ...] | float | None = None
    jolts: float = 12.0
    flow: float | None = None
    division_rate: float | None = None
    entry_rate: float | None = None
    exit_rate: float | None = None
    missed_rate: float | None = None
    false_rate: float | None = None
    max_distance: float | None = None
    max_gap: int = 2
    networks: str | None = None

    def __post_init__(self) -> None:
        ranges = dict.fromkeys(("step", "tails", "jolts", "max_distance"), (0.0, np.inf))
        ranges |= dict.fromkeys((*RATES, "flow"), (0, 1)) | {"persistence": (-1, 1), "max_gap": (0, 50)}
        for name, (least, most) in ranges.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value}")
        if self.max_gap % 1:
            raise ValueError(f"max_gap must be a whole number, not {self.max_gap}")
        object.__setattr__(self, "max_gap", int(self.max_gap))
        if self.drift is not None and np.ndim(self.drift):
            object.__setattr__(self, "drift", tuple(np.asarray(self.drift).ravel().tolist()))
        if self.networks is not None:
            object.__setattr__(self, "networks", str(self.networks))

"""What goes into every solve, and what comes out of it."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np


class SolveError(RuntimeError):
    """A backend failed, or the answer of a failed solve was asked for."""


class UnsupportedError(ValueError):
    """The backend does not accept this standard form."""


class Status(StrEnum):
    """How a solve ended."""

    OPTIMAL = "optimal"
    CONVERGED = "converged"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    NO_SOLUTION = "no solution"


@dataclass(frozen=True)
class Options:
    """Settings of a solve, spelled the same for every backend.

    Parameters
    ----------
    time_limit
        Seconds after which the best answer so far is returned.
    gap
        Relative distance from the bound at which an answer is good enough.
    threads, seed
        Passed to the backends that honour them.
    start
        The ``state`` of an earlier result on a similar form, to start warm from.
    isolate
        Run in a process that can be stopped, even if the backend does not need one.
    """

    time_limit: float | None = None
    gap: float | None = None
    threads: int | None = None
    seed: int | None = None
    start: Any = None
    isolate: bool = False

    def __post_init__(self) -> None:
        for name, least in {"time_limit": 0, "gap": 0, "threads": 1, "seed": 0}.items():
            value = getattr(self, name)
            if value is not None and not value >= least:
                raise ValueError(f"{name} must be at least {least}, not {value}")

    @property
    def seconds(self) -> float:
        """The time limit, which is infinite if there is none."""
        return math.inf if self.time_limit is None else self.time_limit


@dataclass(frozen=True)
class Answer:
    """What a backend claims. `solve` checks it and makes a `Result` of it.

    ``history`` holds (seconds, objective) pairs, where the backend iterates.
    """

    status: Status
    vector: np.ndarray | None = None
    bound: float = -math.inf
    limit: str | None = None
    state: Any = None
    history: tuple[tuple[float, float], ...] = ()

    @classmethod
    def of(cls, vector: np.ndarray | None, bound: float = -math.inf, *, proved: bool) -> "Answer":
        """The answer of a search that either proved its optimum or ran out of time."""
        if proved:
            return cls(Status.OPTIMAL, vector, bound)
        return cls(Status.NO_SOLUTION if vector is None else Status.FEASIBLE, vector, bound, "time")


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """The record of a solve.

    ``limit`` names what stopped it early ("time", "gap" or "iterations"), if anything did.
    ``objective`` is recomputed in float64, and no answer can be cheaper than ``bound``.
    """

    status: Status
    backend: str
    objective: float = math.nan
    bound: float = -math.inf
    limit: str | None = None
    lower_seconds: float = 0.0
    solve_seconds: float = 0.0
    vector: np.ndarray | None = field(default=None, repr=False)
    state: Any = field(default=None, repr=False)
    history: tuple[tuple[float, float], ...] = field(default=(), repr=False)

    @property
    def gap(self) -> float:
        """Distance between the objective and the bound, relative to the larger of them."""
        return relative_gap(self.objective, self.bound)

    @property
    def x(self) -> np.ndarray:
        """The solution vector. Raises `SolveError` if the solve found none."""
        if self.vector is None:
            raise SolveError(self.failure())
        return self.vector

    def failure(self) -> str:
        """Why there is no answer."""
        if self.status is Status.INFEASIBLE:
            return "the model is infeasible"
        return f"{self.backend} found no solution" + (f" within its {self.limit} limit" if self.limit else "")


def relative_gap(objective: float, bound: float) -> float:
    """(objective − bound) / max(|objective|, |bound|), or NaN where either is unknown."""
    if not (math.isfinite(objective) and math.isfinite(bound)):
        return math.nan
    return 0.0 if objective <= bound else (objective - bound) / max(abs(objective), abs(bound))

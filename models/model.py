"""What all models share: how they are solved and shown, and what a solution is."""

import dataclasses
import html
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.form import Form
from optitrack.solvers.result import Options, Result

MOST_LINES = 12


class Described(ABC):
    """Prints itself from `summary`, as text and as notebook HTML."""

    @abstractmethod
    def summary(self) -> Mapping[str, Sequence[object]]:
        """The lines to show under each heading."""

    def _sections(self) -> dict[str, list[str]]:
        return {
            heading: [str(line) for line in lines[:MOST_LINES]]
            + [f"and {len(lines) - MOST_LINES:,} more"] * (len(lines) > MOST_LINES)
            for heading, lines in self.summary().items()
            if len(lines)
        }

    def __repr__(self) -> str:
        sections = self._sections()
        width = max(map(len, sections), default=0) + 2
        rows = [f"  {key:{width}}" + f"\n  {'':{width}}".join(lines) for key, lines in sections.items()]
        return "\n".join([type(self).__name__, *rows])

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th style="vertical-align:top">{html.escape(heading)}</th>'
            f'<td style="text-align:left">{"<br>".join(map(html.escape, lines))}</td></tr>'
            for heading, lines in self._sections().items()
        )
        return f"<table><caption><b>{type(self).__name__}</b></caption>{rows}</table>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Described, Result):
    """The record of a solve, with its model. Each model's subclass decodes ``x`` into its own result."""

    model: "Model[Any]"

    @classmethod
    def of(cls, model: "Model[Any]", result: Result) -> Self:
        return cls(model=model, **{key.name: getattr(result, key.name) for key in dataclasses.fields(Result)})

    def summary(self) -> Mapping[str, Sequence[object]]:
        solved = self.vector is not None
        return {
            "status": [self.status + (f", stopped by the {self.limit} limit" if self.limit else "")],
            "objective": [f"{self.objective:.8g} (bound {self.bound:.8g}, gap {self.gap:.2g})"] * solved,
            "cause": [] if solved else [self.failure()],
            "solver": [
                f"{self.backend}: {self.lower_seconds:.3g} s to lower, {self.solve_seconds:.3g} s to solve"
            ],
        }


S = TypeVar("S", bound=Solution)


class Model(Described, Generic[S]):
    """An immutable description of a decision. It lowers to a standard form and decodes the result.

    Subclasses are frozen dataclasses with ``eq=False, repr=False``.
    """

    @abstractmethod
    def lower(self) -> Form:
        """The standard form. Models keep it, so calling this again is free."""

    @abstractmethod
    def decode(self, result: Result) -> S:
        """This model's solution for a backend's result."""

    def run(self, backend: str, options: Options) -> Result:
        """Solve the standard form. A model that needs several rounds overrides this."""
        return solve(self.lower(), backend, options)

    def solve(
        self,
        backend: str = "auto",
        *,
        time_limit: float | None = None,
        gap: float | None = None,
        threads: int | None = None,
        seed: int | None = None,
    ) -> S:
        """Solve the model.

        Parameters
        ----------
        backend
            A backend's name, or "auto" for the fastest exact one.
        time_limit
            Seconds of solving after which the best answer so far is returned, with its gap.
        gap
            Relative distance from the bound at which an answer is good enough.
        threads, seed
            Passed to the backend.
        """
        options = Options(time_limit, gap, threads, seed)
        start = time.perf_counter()
        self.lower()
        lowering = time.perf_counter() - start
        result = self.run(backend, options)
        return self.decode(dataclasses.replace(result, lower_seconds=result.lower_seconds + lowering))

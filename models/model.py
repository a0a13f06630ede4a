"""What all models share: how they are declared from terms, solved, explained and shown."""

import dataclasses
import html
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from optitrack.models.files import whole_file
from optitrack.models.parts import Term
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

    def explain(self) -> pd.DataFrame:
        """A row for each term: its ``weight``, its ``value`` in the objective, and that value's ``share``."""
        values = np.array(self.model.term_values(self.x), float)
        share = np.abs(values) / (np.abs(values).sum() or 1)
        columns = {"weight": [term.weight for term in self.model.terms], "value": values, "share": share}
        return pd.DataFrame(columns, index=pd.Index(self.model.term_names, name="term"))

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
    """An immutable description of a decision, whose objective is a sum of named, weighted ``terms``.

    It lowers to a standard form and decodes the result. Subclasses are frozen dataclasses with
    ``eq=False, repr=False``, which call ``_keep_terms`` when they are made.
    """

    terms: Sequence[Any]
    #: What the model's own field calls its terms.
    _terms_field: ClassVar[str] = "terms"

    def _keep_terms(self, family: type[Term], *, required: bool = True) -> None:
        terms = tuple(getattr(self, self._terms_field))
        for name in ("terms", self._terms_field):
            object.__setattr__(self, name, terms)
        if required and not terms:
            raise ValueError(f"a {type(self).__name__} needs at least one term")
        for term in terms:
            if not isinstance(term, family):
                raise TypeError(f"{term!r} is among the {self._terms_field}, but is not a {family.__name__}")

    @property
    def term_names(self) -> list[str]:
        """The name of each term, numbered where one repeats."""
        names = [term.name for term in self.terms]
        return [name + f" {names[:k].count(name) + 1}" * (name in names[:k]) for k, name in enumerate(names)]

    def _named(self, wanted: Iterable[str]) -> dict[str, Any]:
        named = dict(zip(self.term_names, self.terms, strict=True))
        for name in wanted:
            if name not in named:
                raise ValueError(f"there is no term {name!r}; the model has {', '.join(named)}")
        return named

    def with_terms(self, terms: Sequence[Term]) -> Self:
        """The model with these terms in place of its own."""
        return dataclasses.replace(self, **{self._terms_field: terms})  # type: ignore[type-var]

    def add_terms(self, *terms: Term) -> Self:
        """The model with more terms."""
        return self.with_terms([*self.terms, *terms])

    def without_terms(self, *names: str) -> Self:
        """The model without the terms of these names."""
        return self.with_terms([term for name, term in self._named(names).items() if name not in names])

    def with_weights(self, weights: Mapping[str, float] | None = None, **more: float) -> Self:
        """The model with new weights for the terms of these names."""
        weights = {**(weights or {}), **more}
        named = self._named(weights)
        named |= {name: dataclasses.replace(named[name], weight=weight) for name, weight in weights.items()}
        return self.with_terms(list(named.values()))

    @abstractmethod
    def term_values(self, x: np.ndarray) -> Sequence[float]:
        """Each term's weighted part of the objective, at a point of the standard form."""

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

    def explain(self, *what: Any, **settings: Any) -> pd.DataFrame:
        """Solve, and give the solution's ``explain``."""
        return self.solve().explain(*what, **settings)

    def write_mps(self, path: str | os.PathLike[str]) -> None:
        """Write a model that is a binary program as an MPS file. Column ``c17`` is ``solution.x[17]``."""
        from optitrack.solvers.mps import write_mps

        with whole_file(path) as scratch:
            write_mps(self.lower(), scratch)

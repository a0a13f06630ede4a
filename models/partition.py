"""Choosing hypotheses that cover every port once: the problem behind lineages and tracklet association."""

import dataclasses
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import Any, Self

import numpy as np

from optitrack.models.constraints import Constraint
from optitrack.models.costs.cost import Cost
from optitrack.models.hypothesis import DIVISION, MERGE, REJECT, Hypotheses
from optitrack.models.model import Model, S
from optitrack.models.parts import Term
from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.binary import BinaryProgram, Rows
from optitrack.solvers.forms.flow import MinCostFlow
from optitrack.solvers.forms.form import Form
from optitrack.solvers.result import Options, Result, SolveError, Status


@dataclass
class _Memory:
    """Work that a model hands on to those derived from it, so that they price and solve only what is new."""

    values: dict[int, np.ndarray] = field(default_factory=dict)  # Of each term by position, unweighted.
    columns: Hypotheses | None = None
    cost: np.ndarray | None = None  # Of those columns.
    rows: Sequence[Rows] = ()  # Of the first constraints, over those columns.
    start: Any = None  # The solver's state on the model that this one came from.
    state: Any = None

    @property
    def latest(self) -> Any:
        return self.start if self.state is None else self.state


@dataclass(frozen=True, eq=False, repr=False)
class PartitionModel(Model[S]):
    """Choose the hypotheses of least total cost that cover each port once and obey the constraints."""

    hypotheses: Hypotheses
    costs: Sequence[Cost]
    constraints: Sequence[Constraint] = ()
    _memory: _Memory = field(default_factory=_Memory, init=False)

    other_forms = (MinCostFlow,)
    _terms_field = "costs"

    def __post_init__(self) -> None:
        if not isinstance(self.hypotheses, Hypotheses):
            raise TypeError("a model takes hypotheses first: pass optitrack.hypotheses(cells)")
        self._keep_terms(Cost, required=False)
        object.__setattr__(self, "constraints", tuple(self.constraints))
        for part in self.constraints:
            if not isinstance(part, Constraint):
                raise TypeError(f"{part!r} is among the constraints, but is not a Constraint")

    def with_terms(self, terms: Sequence[Term]) -> Self:
        """The model with these cost terms. Those that this one has priced are not priced again."""
        model, memory = dataclasses.replace(self, costs=terms), self._memory  # type: ignore[arg-type]
        known = {self.costs[k].identity(): values for k, values in memory.values.items()}
        if model._prices_rejects == self._prices_rejects:
            vars(model._memory).update(vars(memory), cost=None, state=None, start=memory.latest)
        elif self._prices_rejects:
            known = {key: values[self.hypotheses.kind != REJECT] for key, values in known.items()}
        else:
            return model
        keys = [term.identity() for term in model.costs]
        model._memory.values = {k: known[key] for k, key in enumerate(keys) if key in known}
        return model

    def add_costs(self, *costs: Cost) -> Self:
        """The model with more cost terms, as from `add_terms`."""
        return self.add_terms(*costs)

    def add_constraints(self, *constraints: Constraint) -> Self:
        """The model with more constraints. If this one was solved, the new one starts from its answer."""
        model = dataclasses.replace(self, constraints=(*self.constraints, *constraints))
        vars(model._memory).update(vars(self._memory), state=None, start=self._memory.latest)
        return model

    @property
    def _prices_rejects(self) -> bool:
        return any("reject" in term.kinds for term in self.costs)

    @property
    def _searched(self) -> Hypotheses:
        # A reject that costs nothing would beat every link.
        return self.hypotheses if self._prices_rejects else self.hypotheses.without_rejects

    @cached_property
    def _added(self) -> Hypotheses:
        return _missing(self._searched, self.constraints, self.hypotheses)

    @cached_property
    def columns(self) -> Hypotheses:
        """The hypothesis behind each variable: those searched for, then those that the constraints need."""
        memory = self._memory
        if memory.columns is None or len(memory.columns) != len(self._searched) + len(self._added):
            memory.columns, memory.cost, memory.rows = self._searched + self._added, None, ()
        return memory.columns

    def _searched_values(self, position: int) -> np.ndarray:
        if position not in self._memory.values:
            self._memory.values[position] = self.costs[position].values(self._searched)
        return self._memory.values[position]

    def _added_values(self, term: Cost) -> np.ndarray:
        added = self._added
        values = term.values(added)
        if not self._prices_rejects and (rejects := added.kind == REJECT).any():
            # An unpriced reject costs what a track of that one detection would.
            first, last = added.target[rejects, 0], added.source[rejects, 0]
            ends = Hypotheses.of(added.cells, appear=first, disappear=last, reject=())
            values[rejects] = term.values(ends).reshape(2, -1).sum(axis=0)
        return values

    def shares(self) -> dict[str, np.ndarray]:
        """Each term's weighted share of the cost of each of the `columns`."""
        return dict(zip(self.term_names, self._shares(), strict=True))

    def _shares(self) -> Iterator[np.ndarray]:
        for position, term in enumerate(self.costs):
            values = self._searched_values(position)
            yield term.weight * (np.append(values, self._added_values(term)) if len(self._added) else values)

    def term_values(self, x: np.ndarray) -> Sequence[float]:
        return [share @ x for share in self.shares().values()]

    @cached_property
    def cost(self) -> np.ndarray:
        """The cost of each of the `columns`."""
        size = len(self.columns)
        if self._memory.cost is None:
            self._memory.cost = sum(self._shares(), np.zeros(size))
        return self._memory.cost

    @cached_property
    def _rows(self) -> Sequence[Rows]:
        columns, known = self.columns, self._memory.rows
        self._memory.rows = [*known, *(each.rows(columns) for each in self.constraints[len(known) :])]
        return self._memory.rows

    @cached_property
    def program(self) -> BinaryProgram:
        """The model as a binary program, without the rows of lazy constraints."""
        return BinaryProgram(self.cost, Rows.stack([self.columns.cover, *self._rows]))

    @cached_property
    def _form(self) -> Form:
        if self.constraints or ((self.columns.kind == DIVISION) | (self.columns.kind == MERGE)).any():
            return self.program
        return self.columns.flow(self.cost)

    def lower(self) -> Form:
        """A min-cost flow if there are no divisions, merges or constraints; else a binary program."""
        return self._form

    def run(self, backend: str, options: Options) -> Result:
        if options.isolate:  # Backends are being compared, so each stands on its own.
            return self._run(self.lower(), self.constraints, backend, options)
        options = dataclasses.replace(options, start=self._memory.start)
        result = self._run(self.lower(), self.constraints, backend, options)
        if result.status is Status.NO_SOLUTION and result.limit == "time" and result.backend != "native":
            # The native backend can give a valid answer and a bound at once.
            rescue = self._run(self.lower(), self.constraints, "native", Options(time_limit=0))
            result = dataclasses.replace(rescue, solve_seconds=result.solve_seconds + rescue.solve_seconds)
        self._memory.state = result.state
        return result

    def _run(self, form: Form, constraints: Sequence[Constraint], backend: str, options: Options) -> Result:
        """Solve, add the rows that lazy constraints find violated, and repeat."""
        seconds, bound, began = 0.0, -np.inf, time.perf_counter()
        allowed = options.time_limit
        while True:
            result = solve(form, backend, options)
            seconds, bound = seconds + result.solve_seconds, max(bound, result.bound)
            if result.vector is None:
                return dataclasses.replace(result, solve_seconds=seconds, bound=bound)
            chosen = result.x > 0
            cuts = [rows for each in constraints if len(rows := each.violations(self.columns, chosen))]
            if not cuts:
                return dataclasses.replace(result, solve_seconds=seconds, bound=min(bound, result.objective))
            if not any(rows.violated(result.x).any() for rows in cuts):
                raise SolveError("a lazy constraint returned rows that the solution does not violate")
            assert isinstance(form, BinaryProgram)
            form = BinaryProgram(form.cost, Rows.stack([form.rows, *cuts]))
            left = None if allowed is None else max(allowed - (time.perf_counter() - began), 0)
            options = dataclasses.replace(options, start=result.state, time_limit=left)

    def write_mps(self, path: str | os.PathLike[str]) -> None:
        """Write the binary program as an MPS file. Column ``c17`` is the hypothesis ``columns[17]``."""
        for constraint in self.constraints:
            if type(constraint).violations is not Constraint.violations:
                raise ValueError(f"MPS cannot hold {constraint}, whose rows are found while solving")
        super().write_mps(path)

    def conflicts(self) -> list[Constraint]:
        """Constraints that cannot all hold, though they could without any one of them. Empty if all can."""

        def infeasible(kept: list[int]) -> bool:
            form = BinaryProgram(self.cost, Rows.stack([self.columns.cover, *(self._rows[k] for k in kept)]))
            options = Options(gap=np.inf, start=self._memory.start)  # Any valid answer will do.
            return self._run(form, [self.constraints[k] for k in kept], "auto", options).vector is None

        everything = list(range(len(self.constraints)))
        if not everything or not infeasible(everything):
            return []
        return [self.constraints[k] for k in sorted(_minimal([], everything, infeasible))]

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {**self.hypotheses.summary(), "costs": self.costs, "constraints": self.constraints}


def _minimal(kept: list[int], suspects: list[int], infeasible: Callable[[list[int]], bool]) -> list[int]:
    """A minimal part of ``suspects`` that is infeasible with ``kept``, by halving (Junker's QuickXplain)."""
    if kept and infeasible(kept):
        return []
    if len(suspects) == 1:
        return suspects
    first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    second = _minimal(kept + first, second, infeasible)
    return _minimal(kept + second, first, infeasible) + second


def _missing(present: Hypotheses, constraints: Sequence[Constraint], searched: Hypotheses) -> Hypotheses:
    """The hypotheses that the constraints need and ``present`` lacks."""
    needs = [constraint.needs(present.cells) for constraint in constraints]
    forced = defaultdict(set)
    for source, target in (link for need in needs for link in need.links):
        forced[source].add(target)
    links, divisions = [], []
    for source, targets in forced.items():
        known = set(present.target[present.leaving(source, "move", "gap"), 0].tolist())
        links += [(source, target) for target in sorted(targets - known)]
        if searched.search is None or searched.search.allows_divisions():
            # A new link may be one half of a division, and two forced links are one.
            wanted = {
                tuple(sorted(pair)) for pair in (*combinations(targets, 2), *product(targets - known, known))
            }
            pairs = np.sort(present.target[present.leaving(source, "division")])
            divisions += [(source, *pair) for pair in sorted(wanted - set(map(tuple, pairs.tolist())))]
    rejects = np.concatenate([[], *(need.rejects for need in needs)]).astype(int)
    if len(rejects):
        rejects = np.setdiff1d(rejects, present.target[present.kind == REJECT, 0])
    return Hypotheses.of(
        present.cells, links=links, divisions=divisions, appear=(), disappear=(), reject=rejects
    )

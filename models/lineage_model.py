"""Lineage inference over a whole movie, and its solution."""

import os
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from optitrack.models.constraints import Constraint, Exclusion
from optitrack.models.costs.cost import Cost
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import DIVISION, REJECT
from optitrack.models.lineage import Lineage, Probabilities
from optitrack.models.model import Solution
from optitrack.models.partition import PartitionModel
from optitrack.models.recipe import load_recipe, save_recipe
from optitrack.models.search import Nearby, Search
from optitrack.solvers.result import Result, Status


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LineageSolution(Solution):
    """A solved model: ``lineage`` is the answer, and `explain` says why."""

    model: PartitionModel

    @cached_property
    def conflicts(self) -> list[Constraint]:
        """The constraints that contradict each other, if the model is infeasible."""
        return self.model.conflicts() if self.status is Status.INFEASIBLE else []

    def failure(self) -> str:
        if len(self.conflicts) == 1:
            return f"no lineage made of these hypotheses can obey {self.conflicts[0]}"
        if self.conflicts:
            return f"these constraints contradict each other: {', '.join(map(str, self.conflicts))}"
        return super().failure()

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The probability of each of the model's columns, reading costs as negative log-probabilities."""
        from optitrack.solvers.marginals import marginals

        return marginals(self.model.program, self.state)

    @cached_property
    def lineage(self) -> Lineage:
        """The chosen links. Raises `SolveError` if there is no solution."""
        columns = np.flatnonzero(self.x)
        chosen, cells = self.model.columns.select(columns), self.model.columns.cells
        _, source, target = chosen.links()
        order = np.argsort(target, kind="stable")
        source, target = source[order], target[order]
        rejected, kept = np.zeros(len(cells), bool), np.ones(len(cells), bool)
        rejected[chosen.target[chosen.kind == REJECT, 0]] = True
        for constraint in self.model.constraints:
            if isinstance(constraint, Exclusion):
                members = constraint.members(cells)
                kept[members] = ~rejected[members]

        def probabilities() -> Probabilities:
            *links, holds = self.model.columns.distinct_links
            keys = pd.Index(links[0] * len(cells) + links[1])
            link = (self.probabilities @ holds.tocsr())[
                keys.get_indexer(source.astype(np.int64) * len(cells) + target)
            ]
            division, divides = np.full(len(cells), np.nan), chosen.kind == DIVISION
            division[chosen.source[divides, 0]] = self.probabilities[columns[divides]]
            return Probabilities(link.clip(0, 1), division[kept])

        row = np.cumsum(kept) - 1
        return Lineage(
            cells if kept.all() else cells.select(kept),
            row[source],
            row[target],
            rejected=rejected[kept],
            probabilities=probabilities,
            origin={
                "model": [str(part) for part in (*self.model.costs, *self.model.constraints)],
                "solver": [f"{self.backend}: {self.status}" + f", gap {self.gap:.2g}" * bool(self.limit)],
            },
        )

    def explain(self, id: int | None = None, runners_up: int = 3) -> pd.DataFrame:
        """Each term's weight, value and share or, given an ``id``, why that detection is linked as it is.

        Returns
        -------
        DataFrame
            For the way "in" to the detection and the way "out" of it, the chosen hypothesis and then the
            cheapest ``runners_up``, each with its probability, its total cost and every term's share. A
            cheaper hypothesis can lose because another detection needs its partner more.
        """
        if id is None:
            return super().explain()
        h, cost = self.model.columns, self.model.cost
        row = int(h.cells.rows(id))
        sides = {"in": h.entering(row), "out": h.leaving(row)}
        ranked = [each[np.lexsort((cost[each], -self.x[each]))][: runners_up + 1] for each in sides.values()]
        shown = np.concatenate(ranked)
        table = h.select(shown).to_dataframe()
        table.insert(0, "side", np.repeat(list(sides), list(map(len, ranked))))
        if (table["second_source"] < 0).all():
            del table["second_source"]
        table = table.assign(
            chosen=self.x[shown] > 0, probability=self.probabilities[shown], total=cost[shown]
        )
        shares = pd.DataFrame({name: share[shown] for name, share in self.model.shares().items()})
        return pd.concat([table, shares], axis=1)


class LineageModel(PartitionModel[LineageSolution]):
    """Choose the moves, divisions, starts, ends and rejects of least total cost over a whole movie.

    Parameters
    ----------
    hypotheses
        The candidate events, from `optitrack.hypotheses`.
    costs
        Terms from `optitrack.models.costs`. Detections can be rejected as false only if a term prices that.
    constraints
        Rules from `optitrack.models.constraints`.

    Examples
    --------
    >>> from optitrack.models import costs, hypotheses
    >>> cells = Detections({"t": [0, 1, 1], "y": [0, 0, 0], "x": [0, -2, 2]})
    >>> terms = [costs.Distance(), costs.Division(1), costs.Appear(6), costs.Disappear(6)]
    >>> print(LineageModel(hypotheses(cells), terms).solve().lineage)
    3 tracks, 2 links, 1 divisions
    """

    def decode(self, result: Result) -> LineageSolution:
        return LineageSolution.of(self, result)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recipe (search, costs and constraints, but no detections) as TOML."""
        if self.hypotheses.search is None:
            raise ValueError("these hypotheses did not come from a search, so no recipe can make them again")
        save_recipe(
            path,
            "LineageModel",
            hypotheses=self.hypotheses.search,
            costs=self.costs,
            constraints=self.constraints,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], cells: Detections) -> "LineageModel":
        """The model that a TOML recipe describes, for these detections."""
        recipe = load_recipe(path, "LineageModel", hypotheses=Search, costs=Cost, constraints=Constraint)
        search, costs, constraints = (
            recipe.get("hypotheses", Nearby()),
            recipe.get("costs"),
            recipe.get("constraints", []),
        )
        if not (
            isinstance(search, Search) and costs and isinstance(costs, list) and isinstance(constraints, list)
        ):
            raise ValueError(
                f"cannot load the model {path}: it needs one [hypotheses] and at least one [[costs]]"
            )
        return cls(search(cells), costs, constraints)

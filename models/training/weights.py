"""What training yields, and its file."""

import dataclasses
import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from optitrack.models.constraints import Constraint
from optitrack.models.costs.cost import Cost, Function
from optitrack.models.costs.events import Constant
from optitrack.models.detections import Detections
from optitrack.models.files import whole_file
from optitrack.models.lineage_model import LineageModel
from optitrack.models.model import Described
from optitrack.models.parts import from_recipe, to_recipe
from optitrack.models.search import Search
from optitrack.models.training.context import Context
from optitrack.models.training.labels import CLASSIFIERS
from optitrack.models.training.learned import Learned

FORMAT = 1
CONTEXT_ARRAYS = ("slopes", "lows", "highs")


@dataclass(frozen=True, eq=False, repr=False)
class Weights(Described):
    """A trained lineage model, with no detections in it.

    Attributes
    ----------
    search
        Finds the hypotheses.
    base
        Cost terms that training left as they were.
    learned, bias
        The terms that it added, and its constant cost of a link and of a division.
    context
        What it learned from the default model's own features.
    constraints
        Those of the model that was trained.
    notes
        What it was trained on.
    """

    search: Search | None
    base: Sequence[Cost]
    learned: Sequence[Learned]
    bias: Sequence[float] = (0.0, 0.0)
    context: Sequence[Context] = ()
    constraints: Sequence[Constraint] = ()
    notes: Sequence[str] = ()

    @property
    def costs(self) -> list[Cost]:
        """All the cost terms."""
        constants = map(Constant, map(float, self.bias), CLASSIFIERS.values())
        return [*self.base, *self.learned, *self.context, *constants]

    def model(self, cells: Detections) -> LineageModel:
        """The model for these detections. Raises if they lack something that the weights were trained on."""
        model = LineageModel(self._search()(cells), self.costs, self.constraints)
        try:
            model.cost  # noqa: B018
        except ValueError as error:
            cause = error
            while isinstance(cause.__cause__, ValueError) and "cost term" in str(cause.__cause__):
                cause = cause.__cause__
            raise ValueError(
                f"these weights need a feature that the input lacks ({cause}); "
                "give it the masks, images or columns that they were trained with, or train without those"
            ) from error
        return model

    def _search(self) -> Search:
        if self.search is None:
            raise ValueError("the hypotheses trained on did not come from a search; use Weights.costs")
        return self.search

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a NumPy archive of plain arrays. Of a user's function, only the name is kept."""
        parts: dict[str, Any] = {
            "search": to_recipe(self._search()),
            "base": [_described(term) for term in self.base],
            "learned": [{"kind": each.kind, "term": _described(each.term)} for each in self.learned],
            "context": [to_recipe(each) for each in self.context],
            "constraints": [to_recipe(each) for each in self.constraints],
        }
        arrays: dict[str, Any] = {"format": FORMAT, "bias": self.bias}
        for k, each in enumerate(self.learned):
            arrays |= {f"slopes_{k}": each.slopes, f"knots_{k}": each.knots}
        for k, recipe in enumerate(parts["context"]):
            arrays[f"context_{k}"] = [recipe.pop(name) for name in CONTEXT_ARRAYS]
        arrays["parts"] = json.dumps(parts)
        with whole_file(path) as scratch, scratch.open("wb") as file:
            np.savez(file, notes=np.array(self.notes, str), **arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str], terms: Sequence[Cost] = ()) -> "Weights":
        """Read weights, running no code. ``terms`` supplies the users' functions that they name."""
        with Path(path).open("rb") as file:
            if not zipfile.is_zipfile(file):
                raise ValueError(f"{path} is not a file of weights; optitrack train writes those")
            file.seek(0)
            try:
                return cls._of(np.load(file, allow_pickle=False), terms)
            except (KeyError, TypeError, zipfile.BadZipFile) as error:
                raise ValueError(f"{path} is not a whole file of lineage weights: {error}") from error
            except ValueError as error:
                raise ValueError(f"cannot load the weights {path}: {error}") from error

    @classmethod
    def _of(cls, arrays: Mapping[str, np.ndarray], terms: Sequence[Cost]) -> "Weights":
        if (version := arrays["format"].tolist()) != FORMAT:
            raise ValueError(f"it has format {version}, and this version of optitrack reads format {FORMAT}")
        parts = json.loads(str(arrays["parts"]))
        learned = [
            Learned(
                _restored(each["term"], terms),
                each["kind"],
                *(tuple(arrays[f"{name}_{k}"].tolist()) for name in ("slopes", "knots")),
            )
            for k, each in enumerate(parts["learned"])
        ]
        base = [_restored(each, terms) for each in parts["base"]]
        search = from_recipe(parts["search"], Search)  # type: ignore[type-abstract]
        context = [
            from_recipe(
                each | dict(zip(CONTEXT_ARRAYS, arrays[f"context_{k}"].tolist(), strict=True)), Context
            )
            for k, each in enumerate(parts["context"])
        ]
        rules = [from_recipe(each, Constraint) for each in parts["constraints"]]
        return cls(search, base, learned, arrays["bias"].tolist(), context, rules, arrays["notes"].tolist())

    def summary(self) -> Mapping[str, Sequence[object]]:
        priced = {
            name: [", ".join(each.term.name for each in self.learned if each.kind == kind) or "none"]
            for name, kind in CLASSIFIERS.items()
        }
        return {
            "trained on": self.notes,
            "builds on": [", ".join(term.name for term in self.base)],
            **{f"{name} features": names for name, names in priced.items()},
            "context": [f"{len(each.features)} features of each {each.kind}" for each in self.context],
            "constraints": self.constraints,
        }


def _described(term: Cost) -> dict[str, Any]:
    if isinstance(term, Learned):  # Weights that were trained further may hold a function at any depth.
        return to_recipe(dataclasses.replace(term, term=Constant(0))) | {"term": _described(term.term)}
    return {"function": term.name, "weight": term.weight} if isinstance(term, Function) else to_recipe(term)


def _restored(recipe: Mapping[str, Any], terms: Sequence[Cost]) -> Cost:
    if "function" in recipe:
        name = recipe["function"]
        for term in terms:
            if term.name == name:
                return dataclasses.replace(term, weight=recipe["weight"])
        raise ValueError(f"they need the function {name}; in Python, use Weights.load(path, terms=[{name}])")
    if recipe["type"] == "Learned":
        slopes, knots = tuple(recipe["slopes"]), tuple(recipe["knots"])
        return Learned(
            _restored(recipe["term"], terms), recipe["kind"], slopes, knots, weight=recipe["weight"]
        )
    return from_recipe(recipe, Cost)  # type: ignore[type-abstract]

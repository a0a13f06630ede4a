"""The parts that models are declared from, and the registry that lets a file name them."""

import dataclasses
import importlib
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, Self, TypeVar

import numpy as np

from optitrack.solvers.plugins import load_plugins


@dataclass(frozen=True, repr=False)
class Part:
    """An immutable piece of a model, such as a term or a constraint. Its fields are its settings."""

    def __init_subclass__(cls) -> None:
        if "__repr__" not in vars(cls):  # Keeps @dataclass from writing a wordier one.
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    @property
    def name(self) -> str:
        return type(self).__name__

    def settings(self) -> dict[str, Any]:
        """The value of each field."""
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}

    def __repr__(self) -> str:
        shown = [
            f"{each.name}=" * (each.default is not dataclasses.MISSING) + _brief(value)
            for each in dataclasses.fields(self)
            if each.repr and not _is_default(value := getattr(self, each.name), each.default)
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Term(Part):
    """A named, weighted summand of an objective. ``2 * term`` doubles its weight."""

    weight: float = field(default=1.0, kw_only=True, repr=False)

    __array_ufunc__ = None  # So that a NumPy number times a term is a term.

    def __post_init__(self) -> None:
        if not math.isfinite(self.weight):
            raise ValueError(f"the weight of {self.name} must be a finite number, not {self.weight}")
        object.__setattr__(self, "weight", float(self.weight))

    def identity(self) -> Hashable:
        """A key that this term shares with its reweighted copies, for as long as it exists."""
        return type(self), *(
            (name, id(value))
            for name, value in vars(self).items()
            if name != "weight" and not isinstance(getattr(type(self), name, None), cached_property)
        )

    def __mul__(self, factor: float) -> Self:
        return dataclasses.replace(self, weight=self.weight * factor)

    __rmul__ = __mul__

    def __neg__(self) -> Self:
        return self * -1

    def __repr__(self) -> str:
        return f"{self.weight:.4g} * " * (self.weight != 1) + super().__repr__()


P = TypeVar("P", bound=Part)
_REGISTERED: list[type[Part]] = []


def register(part: type[P]) -> type[P]:
    """Class decorator that lets a TOML recipe name this part. Its fields must be plain values or parts."""
    _REGISTERED.append(part)
    return part


def is_registered(part: Part) -> bool:
    return type(part) in _REGISTERED


def to_recipe(part: Part) -> dict[str, Any]:
    """A part's type and settings as plain values."""
    if not is_registered(part):
        raise ValueError(f"{part.name} cannot be saved: only parts registered with @register go in a recipe")
    return {"type": type(part).__name__} | {
        key: _plain(value, part) for key, value in part.settings().items() if value is not None
    }


def from_recipe(recipe: Any, family: type[P], *, nested: bool = False) -> P:
    """The part that `to_recipe` described: a ``family`` or, if it is ``nested`` in one, preferably so."""
    _register_all()
    settings = dict(recipe) if isinstance(recipe, Mapping) else {}
    name = str(settings.pop("type", None))
    known: dict[str, Any] = {part.__name__: part for part in _REGISTERED if nested}
    known |= {part.__name__: part for part in _REGISTERED if issubclass(part, family)}
    if name not in known:
        raise ValueError(f"unknown {family.__name__.lower()} type {name!r}; use one of {', '.join(known)}")
    homes = {part.__module__ for part in _REGISTERED if part.__name__ == name and issubclass(part, family)}
    if len(homes) > 1:
        raise ValueError(f"{' and '.join(sorted(homes))} each register a {name}; rename one")
    try:
        return known[name](**{key: _restored(value, family) for key, value in settings.items()})
    except TypeError as error:
        raise ValueError(f"bad settings for {name}: {error}") from error


@cache
def _register_all() -> None:
    for module in ("costs", "constraints", "search", "default", "training"):
        importlib.import_module(f"optitrack.models.{module}")
    load_plugins("optitrack.parts")


def _plain(value: Any, owner: Part) -> Any:
    if isinstance(value, Part):
        return to_recipe(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(each, owner) for each in value]
    if isinstance(value, str | int | float):
        return value
    raise ValueError(f"{owner.name} cannot be saved: a recipe cannot hold a {type(value).__name__}")


def _restored(value: Any, family: type[Part]) -> Any:
    if isinstance(value, Mapping):
        return from_recipe(value, family, nested=True)
    return tuple(_restored(each, family) for each in value) if isinstance(value, list) else value


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, str | int | float | tuple | Part) and value == default)


def _brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list | tuple | np.ndarray):
        return f"({', '.join(map(_brief, value))})" if len(value) <= 4 else f"<{len(value):,} items>"
    if isinstance(value, np.generic):
        return str(value)
    return getattr(value, "__name__", None) or repr(value)

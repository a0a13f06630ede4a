"""What a backend is, and how one is found by name."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from functools import cache
from typing import Any, ClassVar, Generic, TypeVar

from optitrack.solvers import backends as builtin
from optitrack.solvers.forms.form import Form
from optitrack.solvers.plugins import load_plugins
from optitrack.solvers.result import Answer, Options, UnsupportedError

F = TypeVar("F", bound=Form)
_CLASSES: dict[tuple[str, type[Form]], type["Backend[Any]"]] = {}


class Backend(ABC, Generic[F]):
    """A way to solve one standard form. Defining a subclass with a ``name`` registers it.

    Backends of different forms may share a name. A backend imports its library inside `solve`, so that
    listing the backends loads none.
    """

    name: ClassVar[str]
    form: ClassVar[type[Form]]
    #: Which of "time_limit", "gap", "threads" and "seed" it obeys.
    honours: ClassVar[tuple[str, ...]] = ()
    #: Modules to import before the clock starts.
    libraries: ClassVar[tuple[str, ...]] = ()
    #: Whether Ctrl-C stops it. If not, it runs in a process that we can stop.
    interruptible: ClassVar[bool] = True
    #: "auto" takes the backend of the lowest rank.
    rank: ClassVar[int] = 100

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" not in vars(cls):
            return
        if not isinstance(getattr(cls, "form", None), type) or cls.name == "auto" or ":" in cls.name:
            raise TypeError(f'{cls.__name__} needs a form, and a name that is not "auto" and has no colon')
        if not _is_builtin(cls):
            _import_builtin()
            if (taken := _CLASSES.get((cls.name, cls.form))) and _is_builtin(taken):
                raise TypeError(f"the name {cls.name!r} is taken by a built-in backend")
        _CLASSES[cls.name, cls.form] = cls

    def __init__(self, engine: str | None = None) -> None:
        #: What follows the colon in a name such as "cvxpy:GUROBI".
        self.engine = engine

    @classmethod
    def engines(cls) -> list[str]:
        """The installed engines that may follow its name and a colon. Overriding this allows the colon."""
        return []

    def load(self) -> None:
        """Import or compile what `solve` needs."""
        for library in self.libraries:
            importlib.import_module(library)

    @abstractmethod
    def solve(self, form: F, options: Options) -> Answer:
        """Solve a form that has at least one variable."""


def _is_builtin(backend: type[Backend[Any]]) -> bool:
    return backend.__module__.startswith(f"{builtin.__name__}.")


def _import_builtin() -> None:
    for module in pkgutil.iter_modules(builtin.__path__):
        importlib.import_module(f"{builtin.__name__}.{module.name}")


@cache
def _discover() -> None:
    _import_builtin()
    load_plugins("optitrack.backends")


def backends() -> list[type[Backend[Any]]]:
    """Every registered backend, in the order that "auto" prefers them."""
    _discover()
    return sorted(_CLASSES.values(), key=lambda backend: (backend.rank, backend.name))


def catalogue(*, engines: bool = False) -> list[dict[str, Any]]:
    """A record for each backend and form, as ``optitrack solvers`` prints. ``engines`` loads libraries."""
    forms = sorted({backend.form for backend in backends()}, key=lambda form: form.title)
    return [
        {
            "solver": backend.name,
            "form": form.title,
            "converts_to": [wider.title for wider in form.widenings()[1:]],
            "honours": list(backend.honours),
            "auto": [each.title for each in forms if type(find("auto", each)) is backend],
            "package": backend.__module__.partition(".")[0],
        }
        | ({"engines": backend.engines()} if engines else {})
        for form in forms
        for backend in backends()
        if backend.form is form
    ]


def _takes_engines(backend: type[Backend[Any]]) -> bool:
    return any("engines" in vars(base) for base in backend.__mro__ if base is not Backend)


def find(name: str, form: type[Form]) -> Backend[Any]:
    """The backend of this name for the narrowest form that ``form`` converts to."""
    forms = form.widenings()
    able = [backend for backend in backends() if backend.form in forms]
    if name == "auto":
        return able[0]()
    name, _, engine = name.partition(":")
    named = [backend for backend in able if backend.name == name]
    if named and engine and not any(_takes_engines(each) for each in backends() if each.name == name):
        raise ValueError(f"{name} has no engines; try cvxpy:{engine} or pulp:{engine}")
    if named:
        return min(named, key=lambda backend: forms.index(backend.form))(engine or None)
    choices = ", ".join(dict.fromkeys(backend.name for backend in able))
    if any(backend.name == name for backend in backends()):
        raise UnsupportedError(f"{name} cannot solve a {form.title}; use one of {choices}")
    raise ValueError(f"there is no solver called {name!r}; use one of {choices}, or an engine as cvxpy:NAME")

"""What a backend is, and how one is found by name."""

import importlib
import pkgutil
from abc import ABC, abstractmethod
from functools import cache
from importlib.metadata import entry_points
from typing import Any, ClassVar, Generic, TypeVar

from optitrack.solvers import backends as builtin
from optitrack.solvers.forms.form import Form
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
        if "name" in vars(cls):
            _CLASSES[cls.name, cls.form] = cls

    def __init__(self, engine: str | None = None) -> None:
        #: What follows the colon in a name such as "cvxpy:GUROBI".
        self.engine = engine

    def load(self) -> None:
        """Import or compile what `solve` needs."""
        for library in self.libraries:
            importlib.import_module(library)

    @abstractmethod
    def solve(self, form: F, options: Options) -> Answer:
        """Solve a form that has at least one variable."""


@cache
def _discover() -> None:
    for module in pkgutil.iter_modules(builtin.__path__):
        importlib.import_module(f"{builtin.__name__}.{module.name}")
    for plugin in entry_points(group="optitrack.backends"):
        plugin.load()


def backends() -> list[type[Backend[Any]]]:
    """Every registered backend, in the order that "auto" prefers them."""
    _discover()
    return sorted(_CLASSES.values(), key=lambda backend: (backend.rank, backend.name))


def find(name: str, form: type[Form]) -> Backend[Any]:
    """The backend of this name for the narrowest form that ``form`` converts to."""
    forms = form.widenings()
    able = [backend for backend in backends() if backend.form in forms]
    if name == "auto":
        return able[0]()
    name, _, engine = name.partition(":")
    named = [backend for backend in able if backend.name == name]
    if named:
        return min(named, key=lambda backend: forms.index(backend.form))(engine or None)
    choices = ", ".join(dict.fromkeys(backend.name for backend in able))
    if any(backend.name == name for backend in backends()):
        raise UnsupportedError(f"{name} cannot solve a {form.title}; use one of {choices}")
    raise ValueError(f"there is no solver called {name!r}; use one of {choices}")

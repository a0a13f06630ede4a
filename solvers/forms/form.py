"""What every standard form can do."""

from abc import ABC, abstractmethod
from typing import ClassVar, TypeVar

import numpy as np

F = TypeVar("F", bound="Form")


class Form(ABC):
    """A problem of minimising an objective over a vector.

    A form may be a special case of a ``wider`` one, and then every backend of that one solves it too.
    """

    title: ClassVar[str]
    wider: ClassVar["type[Form] | None"] = None
    #: Whether the variables are 0 or 1. Answers are then rounded before they are checked.
    binary: ClassVar[bool] = True

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of variables."""

    @abstractmethod
    def objective(self, x: np.ndarray) -> float:
        """The objective at ``x``, in float64."""

    @abstractmethod
    def is_feasible(self, x: np.ndarray) -> bool:
        """Whether ``x`` meets every constraint."""

    def widen(self) -> "Form":
        """The same problem in the ``wider`` form, with this form's variables first."""
        raise NotImplementedError

    def widened_to(self, kind: type[F]) -> F:
        """The same problem as one of its `widenings`."""
        form = self
        while not isinstance(form, kind):
            form = form.widen()
        return form

    def warm_up(self) -> None:  # noqa: B027
        """Load what evaluating the form needs, so that the first backend to be timed does not pay for it."""

    def differences(self, x: np.ndarray, other: np.ndarray) -> int:
        """How many variables two answers disagree on: by over 1 % of the largest, if they are real."""
        tolerance = 0.5 if self.binary else 0.01 * np.abs(other).max(initial=0)
        return int(np.count_nonzero(np.abs(x.astype(float) - other) > tolerance))

    @classmethod
    def widenings(cls) -> "list[type[Form]]":
        """This form and those that it converts to, narrowest first."""
        return [cls, *(cls.wider.widenings() if cls.wider else [])]

"""The cost term, and how it prices hypotheses."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from optitrack.models.costs.batch import Batch
from optitrack.models.detections import listed
from optitrack.models.hypothesis import KINDS, Hypotheses
from optitrack.models.parts import Term

PRICEABLE = ("link", *KINDS)


@dataclass(frozen=True)
class Cost(Term, ABC):
    """A term of a lineage's or tracklet association's objective.

    A "link" term prices every source-target pair within a move, gap, division or merge. A term of any other
    kind adds to the hypotheses of that kind.
    """

    @property
    def kinds(self) -> tuple[str, ...]:
        """What it prices."""
        return ("link",)

    @abstractmethod
    def __call__(self, h: Batch) -> ArrayLike:
        """The unweighted cost of each member of the batch, or one number for them all."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.kinds or not set(self.kinds) <= set(PRICEABLE):
            raise ValueError(f"{self.name} prices nothing: {self.kinds} is not among {', '.join(PRICEABLE)}")

    def checked(self, h: Batch) -> np.ndarray:
        """The term's values on a batch, or an error that names the term."""
        if not len(h):
            return np.zeros(0)
        try:
            returned = self(h)
            values = np.asarray(returned, float)
        except (KeyError, TypeError, ValueError) as error:
            cause = error.args[0] if isinstance(error, KeyError) else error
            raise ValueError(f"cost term {self.name} failed: {cause}") from error
        if returned is None or values.shape not in ((), (len(h),)):
            got = "nothing" if returned is None else f"shape {values.shape}"
            raise ValueError(f"cost term {self.name} returned {got} for a batch of {len(h):,}")
        values = np.broadcast_to(values, len(h))
        if not np.isfinite(values).all():
            ids = np.unique(h.source["id"][~np.isfinite(values)])
            raise ValueError(f"cost term {self.name} is NaN or infinite for a {h.kind} at id {listed(ids)}")
        return values

    def values(self, hypotheses: Hypotheses) -> np.ndarray:
        """The term's unweighted share of each hypothesis."""
        total = np.zeros(len(hypotheses))
        for kind in self.kinds:
            if kind == "link":
                source, target, holds = hypotheses.distinct_links
                total += holds @ self.checked(Batch.of(kind, hypotheses.cells, source, target))
            else:
                which = np.flatnonzero(hypotheses.kind == KINDS.index(kind))
                total[which] += self.checked(Batch.of_events(kind, hypotheses.select(which)))
        return total


@dataclass(frozen=True)
class Function(Cost):
    """A user's function as a term."""

    function: Callable[[Batch], ArrayLike]
    priced: tuple[str, ...]

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))

    @property
    def kinds(self) -> tuple[str, ...]:
        return self.priced

    def __call__(self, h: Batch) -> ArrayLike:
        return self.function(h)

    def __repr__(self) -> str:
        return f"{self.weight:.4g} * " * (self.weight != 1) + self.name


def term(*kinds: str) -> Callable[[Callable[[Batch], ArrayLike]], Cost]:
    """Decorator that makes a cost term of a function over a `Batch`.

    Examples
    --------
    >>> @term("link")
    ... def size_change(h):
    ...     return abs(h.target["area"] - h.source["area"]) / h.source["area"]
    >>> 2 * size_change
    2 * size_change
    """
    if not all(isinstance(kind, str) for kind in kinds):
        raise TypeError('say what the term prices, as in @costs.term("link")')
    return lambda function: Function(function, kinds)

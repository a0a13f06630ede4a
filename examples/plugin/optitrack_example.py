import numpy as np

from optitrack.models import Hypotheses, constraints, costs, register
from optitrack.solvers import Answer, Backend, BinaryProgram, Options, Rows, solve


@register
class Upstream(costs.Cost):
    def __call__(self, h: costs.Batch) -> np.ndarray:
        return np.maximum(-h.displacement[:, -1], 0)  # How far a link goes against a flow along x.


@register
class NoGaps(constraints.Constraint):
    def rows(self, h: Hypotheses) -> Rows:
        return Rows.of([h.is_a("gap")], upper=0)


class Hasty(Backend[BinaryProgram]):
    name, form = "hasty", BinaryProgram

    def solve(self, form: BinaryProgram, options: Options) -> Answer:
        found = solve(form, "native", Options(gap=0.01))  # Your own solver goes here.
        return Answer(found.status, found.vector, found.bound, found.limit)

"""Simulated programs that are hard on a solver."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import optitrack as ot
from optitrack.models import constraints, costs


def fixed_costs(step: float) -> list[costs.Cost]:
    """Distance and constants, for a movie whose cells move about ``step`` in a frame."""
    return [costs.Distance(step), costs.Division(2), costs.Appear(6), costs.Disappear(6)]


def walkers(count: int, frames: int, step: float) -> pd.DataFrame:
    """Random walks, one to a unit square, with steps of this standard deviation."""
    rng = np.random.default_rng(0)
    paths = rng.uniform(0, count**0.5, (count, 2)) + rng.normal(0, step, (frames, count, 2)).cumsum(axis=0)
    return pd.DataFrame(paths.reshape(-1, 2), columns=["y", "x"]).assign(t=np.repeat(range(frames), count))


def hard_cases() -> Iterator[tuple[str, ot.LineageModel]]:
    terms = [*fixed_costs(0.3), costs.DivisionGeometry(0.3), costs.Gap(2), costs.Reject(6)]
    dense = ot.Detections(walkers(1000, 8, 0.25).sample(frac=0.97, random_state=0))
    yield "dense (simulated)", ot.LineageModel(ot.hypotheses(dense, max_gap=1, neighbours=3), terms)
    fast = ot.Detections(walkers(300, 25, 0.7).sample(frac=0.97, random_state=0))
    yield "fast (simulated)", ot.LineageModel(ot.hypotheses(fast, neighbours=5), terms)

    # Each cell is a candidate, and so is each of its halves; their scores overlap.
    rng, whole = np.random.default_rng(1), walkers(100, 25, 0.12)
    half, count = rng.normal(0, 0.1, (len(whole), 2)), len(whole)
    table = pd.concat([whole.assign(**whole[["y", "x"]] + side * half) for side in (0, 1, -1)])
    nested = ot.Detections(table.assign(logit=rng.normal(np.repeat([4, 0.5, 0.5], count), 1.5)))
    paths = constraints.Exclusion([(k % count, k) for k in range(count, 3 * count)])
    terms = [*fixed_costs(0.15), costs.Column("logit", "reject"), costs.Constant(-1)]
    yield "nested (simulated)", ot.LineageModel(ot.hypotheses(nested, neighbours=4), terms, [paths])

    capped = constraints.Linear(lambda h: h.is_a("division"), upper=20)
    terms = [*fixed_costs(0.3), costs.DivisionGeometry(0.3)]
    yield "user row (simulated)", ot.LineageModel(ot.hypotheses(dense, neighbours=3), terms, [capped])

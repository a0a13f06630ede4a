"""How the default model's links change when a movie is changed in ways that should not matter."""

import numpy as np

import optitrack as ot
from benchmarks.common import Case
from optitrack.models.neighbours import FrameTree


def robustness(case: Case) -> dict[str, float]:
    """For the case as points: links changed by new units, axes and row order together, and by a jolt.

    ``jolt_cost`` is the extra errors when the stage jumps five cell spacings at the middle frame, as a share
    of that frame's links.
    """
    cells, rng = case.truth.cells, np.random.default_rng(0)
    axes = list(cells.axes)
    table = cells.to_dataframe()[["id", "t", *axes]]

    def links(changed: object) -> set[tuple[int, int]]:
        found = case.default_model(ot.Detections(changed)).solve().lineage  # type: ignore[arg-type]
        return _pairs(found)

    plain, true = links(table), _pairs(case.truth)
    swapped = table.rename(columns=dict(zip(axes, axes[::-1], strict=True))).sample(frac=1, random_state=0)
    changed = [plain ^ links(swapped.assign(**swapped[axes] * factor)) for factor in (0.01, 100)]

    middle = cells.t[len(cells) // 2]
    here = cells.t == middle
    spacing = np.median(
        FrameTree(cells.positions, cells.t).nearest(cells.positions[here], cells.t[here], 2)[0][:, 1]
    )
    jolt = rng.normal(size=len(axes))
    jolted = table.assign(
        **table[axes] + np.outer(cells.t >= middle, 5 * spacing * jolt / np.linalg.norm(jolt))
    )
    extra = len(links(jolted) ^ true) - len(plain ^ true)
    return {"changed_links": max(map(len, changed)), "jolt_cost": extra / here.sum()}


def _pairs(lineage: ot.Lineage) -> set[tuple[int, int]]:
    return set(
        zip(
            lineage.cells.ids[lineage.source].tolist(),
            lineage.cells.ids[lineage.target].tolist(),
            strict=True,
        )
    )

"""Timing optitrack and its peers on one case."""

from typing import Any

import numpy as np
import pandas as pd
import tifffile

import optitrack as ot
from benchmarks.common import Case, timed
from benchmarks.hard_cases import fixed_costs
from benchmarks.rivals import run_laptrack, run_motile, run_overlap


def race(case: Case, motile_limit: int, frames: int | None = None) -> dict[str, Any]:
    """Our times end at the finished tracks table, probabilities included."""
    table = pd.read_csv(case.folder / "detections.csv").drop(columns="label", errors="ignore")
    table = table[table["t"] < (frames or np.inf)]
    settings = case.peers
    reach = settings["link_px"]

    def fixed(table: pd.DataFrame, max_gap: int) -> float:
        solution = ot.LineageModel(
            ot.hypotheses(ot.Detections(table), reach, max_gap), fixed_costs(reach / 6)
        ).solve()
        solution.lineage.to_dataframe()
        return solution.objective

    def default(source: Any) -> pd.DataFrame:
        return ot.track(source, verbose=False).to_dataframe()

    laptrack = timed(lambda: run_laptrack(table, settings))[1]
    fixed_seconds = timed(lambda: fixed(table, int(settings["gap_px"] > 0)), 2)[1]
    default_seconds = timed(lambda: default(table), 2)[1]
    row = {
        "case": case.name,
        "laptrack_seconds": laptrack,
        "fixed_vs_laptrack": laptrack / fixed_seconds,
        "default_seconds": default_seconds,
        "default_vs_laptrack": laptrack / default_seconds,
    }
    if motile_limit:
        part = table[table["t"] <= np.sort(table["t"])[:motile_limit][-1]]
        theirs, seconds = timed(lambda: run_motile(part, reach * (1 + 1e-9), reach / 6))
        ours, our_seconds = timed(lambda: fixed(part, 0), 2)
        row |= {
            "motile_seconds": seconds,
            "fixed_vs_motile": seconds / our_seconds,
            "cost_difference": ours / theirs - 1,
        }
    if (case.folder / "masks.tif").exists():
        masks = tifffile.imread(case.folder / "masks.tif")[:frames]
        row["default_vs_overlap"] = timed(lambda: run_overlap(masks))[1] / timed(lambda: default(masks), 2)[1]
    return row

"""Errors of the default model, and how well its probabilities know them."""

from benchmarks.common import Data, Json, Only


def accuracy(data: Data, only: Only = None, as_json: Json = False) -> None:
    """Score the default model beside the peers, on networks that never saw each case's family."""
    import numpy as np
    import pandas as pd

    import optitrack as ot
    from benchmarks.common import cases, geometric_mean, show, timed
    from benchmarks.robustness import robustness

    rows, links, divisions = [], [], []
    for case in cases(data, only):
        truth = case.truth
        lineage, seconds = timed(lambda case=case: case.default_model().solve().lineage)  # type: ignore[misc]
        scores, peers = ot.evaluate(lineage, truth), case.peers
        rows.append(
            {
                "case": case.name,
                "link_errors": scores.link_errors,
                "laptrack_tuned": peers["laptrack_tuned"],
                "ratio": scores.link_errors / peers["laptrack_tuned"],
                "laptrack_default": peers["laptrack_default"],
                "division_f1": scores.division_f1,
                "best_peer_f1": peers["best_division_f1"],
                "tra": scores.TRA,
                **robustness(case),
                "seconds": seconds,
            }
        )
        parent = np.full(len(truth.cells), -1)
        parent[truth.target] = truth.source
        right = parent[lineage.target] == lineage.source
        links.append(pd.DataFrame({"probability": lineage.probabilities.link, "right": right}))
        whole = (np.bincount(lineage.source, right, len(parent)) == 2) & (truth.child_counts == 2)
        divisions.append(
            pd.DataFrame({"probability": lineage.probabilities.division, "right": whole}).dropna()
        )

    table, pooled = pd.DataFrame(rows), pd.concat(links).sort_values("probability")
    over = table["case"][table["link_errors"] > 1.1 * table["laptrack_tuned"] + 3]
    ratio, wrong = geometric_mean(table["ratio"].clip(1e-3)), ~pooled["right"].to_numpy()
    caught = wrong[: len(wrong) // 10].sum() / max(wrong.sum(), 1)
    notes = [
        f"Link errors over laptrack_tuned, geometric mean: {ratio:.3f} (target 0.75)",
        f"Cases above 1.1 times laptrack_tuned plus 3: {', '.join(over) or 'none'}",
        f"Mean division F1: {table['division_f1'].mean():.3f} (target 0.85)",
        f"Share of the wrong links that are in the least probable tenth: {caught:.3f} (target 0.8)",
    ]
    for name, events in {"links": pooled, "divisions": pd.concat(divisions)}.items():
        bins = events.groupby((events["probability"].clip(0, 0.999) * 10).astype(int).rename("tenth"))
        notes += [f"Calibration of {name}:", bins.mean().assign(count=bins.size()).round(3).to_string()]
    show(table, as_json, *notes)

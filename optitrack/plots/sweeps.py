"""How a score changes with a model's weights and terms."""

from typing import cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def plot_sweep(table: pd.DataFrame, score: str | None = None) -> Figure:
    """Draw the table of `optitrack.ablate`, or of `optitrack.sweep` over one or two weights.

    ``score`` is the column to show. By default it is the first score, which for lineages is ``link_errors``.
    """
    scores = [name for name in table if name != "status"]
    score = score or next((name for name in scores if name != "objective"), "objective")
    if score not in scores:
        raise ValueError(f"there is no score {score!r}; use one of {', '.join(scores)}")
    if table.index.nlevels > 2:
        raise ValueError("a picture holds two weights at most; fix the others with table.xs(...)")
    values, label = table[score].astype(float), score.replace("_", " ")
    ablation = table.index.names == ["without"]
    figure, ax = plt.subplots(figsize=(6, 1 + 0.35 * len(table) if ablation else 3.8), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    if ablation:
        names = ["all terms" if name == "nothing" else f"without {name}" for name in values.index]
        bars = ax.barh(names, values, color=["0.6" if name == "all terms" else "C0" for name in names])
        ax.bar_label(bars, list(map(_short, values)), padding=3, fontsize="small")
        ax.set(xlabel=label)
        ax.margins(x=0.1)
        ax.yaxis.set_inverted(True)
    elif table.index.nlevels == 1:
        values = values.sort_index()
        ax.plot(values.to_numpy(), "o-")
        ax.set_xticks(range(len(values)), map(_short, values.index))
        ax.set(xlabel=f"weight of {values.index.name}", ylabel=label)
    else:
        _grid(ax, values[~values.index.duplicated()].unstack(), label)
    return figure


def _grid(ax: Axes, grid: pd.DataFrame, label: str) -> None:
    image = ax.imshow(grid, cmap="Blues", origin="lower", aspect="auto")
    for (row, column), value in np.ndenumerate(grid.to_numpy()):
        colour = "white" if cast(float, image.norm(value)) > 0.6 else "black"
        ax.text(column, row, _short(value), ha="center", va="center", color=colour, fontsize="small")
    ax.set_xticks(range(grid.shape[1]), map(_short, grid.columns))
    ax.set_yticks(range(grid.shape[0]), map(_short, grid.index))
    ax.set(xlabel=f"weight of {grid.columns.name}", ylabel=f"weight of {grid.index.name}")
    ax.set_title(label.capitalize() if label.islower() else label, loc="left")


def _short(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"

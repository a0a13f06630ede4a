"""Solvers side by side."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def plot_comparison(table: pd.DataFrame) -> Figure:
    """Draw the table of `optitrack.compare`: each solver's time and, for those that iterate, its progress."""
    history = {
        name: steps for name, steps in table.attrs.get("history", {}).items() if name in set(table["solver"])
    }
    size = (11 if history else 7, max(1.2 + 0.35 * len(table), 3.6 if history else 0))
    figure, axes = plt.subplots(1, 1 + bool(history), figsize=size, layout="constrained", squeeze=False)
    table = table.sort_values("solve_seconds")
    colours = {name: f"C{k}" if history else "C0" for k, name in enumerate(table["solver"])}
    _times(axes[0, 0], table, colours)
    if history:
        ax, curves = axes[0, 1], {name: np.array(steps) for name, steps in history.items()}
        best = np.nanmin([*table["objective"], *(curve[:, 1].min() for curve in curves.values())])
        for name, curve in curves.items():
            excess = ((curve[:, 1] - best) / (abs(best) or 1)).clip(1e-9)
            ax.loglog(curve[:, 0], excess, ".-", markersize=3, color=colours[name], label=name)
        ax.set(xlabel="seconds", ylabel="objective above the best, relative")
        ax.set_title("Convergence", loc="left")
        ax.legend(frameon=False)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _times(ax: Axes, table: pd.DataFrame, colours: dict[str, str]) -> None:
    seconds = table["solve_seconds"].to_numpy(float, na_value=np.nan).clip(1e-5)
    known = seconds[np.isfinite(seconds)] if np.isfinite(seconds).any() else np.ones(1)
    low, high = known.min() / 3, known.max()
    done = table["status"].isin(["optimal", "converged"])
    fills = [colours[name] if ok else "0.75" for name, ok in zip(table["solver"], done, strict=True)]
    ax.barh(table["solver"], np.nan_to_num(seconds - low), left=low, color=fills, height=0.65)
    for row, (time, record) in enumerate(zip(seconds, table.itertuples(), strict=True)):
        text = f" {_duration(time)}, {record.status}" if np.isfinite(time) else f" {record.status}"
        if isinstance(limit := getattr(record, "limit", None), str):
            gap = getattr(record, "gap", np.nan)
            text += f", gap {gap:.2g}" if gap > 0 else f" ({limit} limit)"
        ax.text(np.fmax(time, low), row, text, va="center", fontsize="small")
    ax.set(xscale="log", xlim=(low, high * (high / low) ** 0.6), xlabel="seconds")
    ax.set_title("Time to solve", loc="left")
    ax.yaxis.set_inverted(True)

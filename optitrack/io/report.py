"""One HTML page that shows a lineage and needs no other file."""

import base64
import io
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from optitrack.io.parsed import unbranched
from optitrack.io.paths import File, check_output
from optitrack.models.files import whole_file
from optitrack.models.lineage import Lineage
from optitrack.plots import plot_tracks, plot_tree

SUFFIXES = (".html", ".htm")
DOUBTS, CLOSE_UPS = 20, 6
BLUE, ORANGE = "#3573b9", "#e8871e"
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #222 }}
body {{ max-width: 62rem; margin: 2rem auto; padding: 0 1rem }}
h1, td {{ overflow-wrap: anywhere }} h2 {{ margin-top: 2.2rem; border-bottom: 1px solid #ddd }}
img {{ max-width: 100% }} table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
th, td {{ padding: .15rem .8rem; text-align: right; border-bottom: 1px solid #eee }}
.counts {{ display: flex; flex-wrap: wrap; gap: .6rem }} .counts b {{ display: block; font-size: 1.4rem }}
.counts div {{ background: #f2f5f9; border-radius: 6px; padding: .5rem 1rem }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""


def write_report(lineage: Lineage, path: File, title: str = "Tracking report") -> None:
    """Write a page of tracks, trees, counts, speeds, cycle lengths, doubtful links, model and solver."""
    check_output(path, lineage.cells.sources, suffixes=SUFFIXES)
    sections = {
        "Tracks": _tracks,
        "Lineage trees": _trees,
        "Counts, speeds and cycle lengths": _statistics,
        "Least certain links": _doubts,
    }
    body = [_counts(lineage)]
    if (~lineage.rejected).any():
        body += [f"<h2>{heading}</h2>\n{section(lineage)}" for heading, section in sections.items()]
    body.append(f"<h2>Model and solver</h2>\n{_origin(lineage)}")
    with whole_file(Path(path)) as scratch:
        page = PAGE.format(title=escape(title), body="\n".join(body))
        scratch.write_text(page, encoding="utf-8", errors="replace")


def speeds(lineage: Lineage) -> np.ndarray:
    """Distance per frame along each link that neither divides nor merges."""
    cells, runs = lineage.cells, unbranched(lineage)
    plain = runs[lineage.source] == runs[lineage.target]
    source, target = lineage.source[plain], lineage.target[plain]
    distances = np.linalg.norm(cells.positions[target] - cells.positions[source], axis=1)
    return distances / (cells.t[target] - cells.t[source])


def cycle_lengths(lineage: Lineage) -> np.ndarray:
    """Frames from a mother's division to her daughter's, for each daughter seen to divide."""
    t, runs = lineage.cells.t, unbranched(lineage)
    born = np.full(runs.max(initial=0) + 1, np.nan)
    dividing = (lineage.child_counts[lineage.source] > 1) & (lineage.parent_counts[lineage.target] == 1)
    born[runs[lineage.target[dividing]]] = t[lineage.source[dividing]]
    lengths = (t - born[runs])[lineage.child_counts > 1]
    return lengths[np.isfinite(lengths)]


def _picture(figure: Figure, description: str) -> str:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=130, metadata={"Software": None})
    return (
        f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}">'
    )


def _counts(lineage: Lineage) -> str:
    cells = lineage.cells
    counts = {
        "detections": len(cells),
        "frames": len(cells.frames),
        "tracks": len(np.unique(lineage.track_ids[~lineage.rejected])),
        "links": len(lineage.source),
        "divisions": (lineage.child_counts > 1).sum(),
        "merges": (lineage.parent_counts > 1).sum(),
        "gaps": (cells.time[lineage.target] - cells.time[lineage.source] > 1).sum(),
        "rejected": lineage.rejected.sum(),
    }
    tiles = "".join(f"<div><b>{count:,}</b> {name}</div>" for name, count in counts.items())
    return f'<div class="counts">{tiles}</div>'


def _tracks(lineage: Lineage) -> str:
    views = ["yx", "zx"] if "z" in lineage.cells.axes else ["yx"]
    figure = Figure((10, 8 if len(views) == 1 else 4.5), layout="constrained")
    for view, ax in zip(views, figure.subplots(1, len(views), squeeze=False)[0], strict=True):
        plot_tracks(lineage, ax, view=view)
    caption = "Each family has a colour. Dots are divisions, and crosses rejected detections."
    if (lineage.probabilities.link < 0.9).any():
        caption += " Links with a probability under 0.9 run from yellow to red."
    return f"<p>{caption}</p>{_picture(figure, 'Tracks over the image')}"


def _trees(lineage: Lineage) -> str:
    figure = Figure((10, 7), layout="constrained")
    plot_tree(lineage, figure.subplots())
    return _picture(figure, "Lineage trees")


def _statistics(lineage: Lineage) -> str:
    figure = Figure((10, 3), layout="constrained")
    population, *histograms = figure.subplots(1, 3)
    population.plot(
        *np.unique(lineage.cells.t[~lineage.rejected], return_counts=True), ".-", ms=3, color=BLUE
    )
    population.set(xlabel="frame", ylabel="objects", ylim=0)
    in_pixels = set(lineage.cells.spacing) == {1} and lineage.cells.shapes is not None
    unit = "pixels" if in_pixels else "length units"
    measures = {
        ("speed", f"{unit} per frame", "links"): speeds(lineage),
        ("cycle length", "frames", "whole cycles"): cycle_lengths(lineage),
    }
    lines = []
    for ax, ((name, unit, what), values) in zip(histograms, measures.items(), strict=True):
        ax.set(xlabel=f"{name} ({unit})", ylabel=what)
        if not len(values):
            ax.text(0.5, 0.5, f"no {what}", ha="center", transform=ax.transAxes)
            ax.set(xticks=[], yticks=[])
            continue
        stride = np.gcd.reduce(np.diff(list(lineage.cells.frames)))
        step = stride * np.ceil((np.ptp(values) / stride + 1) / 40) * (name != "speed")
        bins = np.arange(values.min() - stride / 2, values.max() + step, step).tolist() if step else 40
        ax.hist(values, bins, color=BLUE)
        if step:
            ax.set_xlim(values.min() - 2 * step, values.max() + 2 * step)
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        low, median, high = np.percentile(values, [25, 50, 75])
        lines.append(
            f"The median {name} is {median:.3g} {unit} (quartiles {low:.3g} and {high:.3g}), "
            f"over {len(values):,} {what}."
        )
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
        if ax.has_data():
            ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    picture = _picture(figure, "Objects in each frame, speeds and cycle lengths")
    return f"{picture}<p>{escape(' '.join(lines))}</p>"


def _doubts(lineage: Lineage) -> str:
    cells, sure = lineage.cells, lineage.probabilities.link
    if not np.isfinite(sure).any():
        return "<p>These links come with no probabilities.</p>"
    worst = np.argsort(sure, kind="stable")[: min(DOUBTS, int(np.isfinite(sure).sum()))]
    source, target = lineage.source[worst], lineage.target[worst]
    events = [lineage.child_counts[source] > 1, lineage.parent_counts[target] > 1]
    events.append(cells.time[target] - cells.time[source] > 1)
    table = pd.DataFrame(
        {
            "probability": [f"{value:.3f}" for value in sure[worst]],
            "event": np.select(events, ["division", "merge", "gap"], "move"),
            "from id": cells.ids[source],
            "to id": cells.ids[target],
            "track": lineage.track_ids[target],
            "frame": cells.t[target],
            **{axis: cells[axis][target] for axis in cells.axes},
        }
    )
    return (
        f"<p>{(sure < 0.9).sum():,} of {len(sure):,} links have a probability under 0.9. Below, the "
        "source of each link is ringed in the upper frame, and its target in the lower.</p>"
        + _close_ups(lineage, source[:CLOSE_UPS], target[:CLOSE_UPS])
        + table.to_html(index=False, border=0, float_format="{:.1f}".format)
    )


def _close_ups(lineage: Lineage, sources: np.ndarray, targets: np.ndarray) -> str:
    cells, figure = lineage.cells, Figure((10, 3.8), layout="constrained")
    grid, plane = figure.add_gridspec(2, CLOSE_UPS), np.column_stack([cells["x"], cells["y"]])
    for k, ends in enumerate(zip(sources, targets, strict=True)):
        centre = plane[list(ends)].mean(axis=0)
        away = np.sort(np.abs(plane[cells.frames[cells.t[ends[1]]]] - centre).max(axis=1))[:5]
        reach = 1.2 * max(away[-1], np.abs(plane[ends[0]] - centre).max()) or 10
        for side, row in enumerate(ends):
            ax, t = figure.add_subplot(grid[side, k]), int(cells.t[row])
            rows = np.arange(len(cells))[cells.frames[t]]
            if cells.images is not None or (cells.shapes is not None and cells.extent):
                frame = _frame(lineage, t, rows)
                (left, top), (right, bottom) = (
                    np.maximum(centre + r, 0).astype(int) for r in (-reach, reach + 2)
                )
                if (crop := frame[top:bottom, left:right]).size:
                    box = (left - 0.5, left + crop.shape[1] - 0.5, top + crop.shape[0] - 0.5, top - 0.5)
                    ax.imshow(crop, cmap="gray", extent=box, interpolation="nearest")
            ax.plot(*plane[rows].T, ".", color=BLUE)
            ax.plot(*plane[row], "o", ms=14, mfc="none", mew=2, color=ORANGE)
            ax.set(
                xlim=centre[0] + [-reach, reach],
                ylim=centre[1] + [reach, -reach],
                xticks=[],
                yticks=[],
                aspect=1,
            )
            ax.set_title(f"id {cells.ids[row]}, frame {t}", fontsize=9)
    return _picture(figure, "The two ends of each of the least certain links")


def _frame(lineage: Lineage, t: int, rows: np.ndarray) -> np.ndarray:
    """The image, or else the masks in shades of grey, flattened along z."""
    cells = lineage.cells
    if cells.images is not None:
        frame = np.asarray(cells.images[t])
    else:
        assert cells.shapes is not None and cells.extent is not None
        frame = np.zeros(cells.extent[1:], np.uint16)
        cells.shapes.paint(frame, rows, (100 + rows * 59 % 156).astype(np.uint16))
    return frame.max(axis=0) if frame.ndim == 3 else frame


def _origin(lineage: Lineage) -> str:
    if not lineage.origin:
        return (
            "<p>The file does not say what made these tracks. optitrack records that in Parquet, geff and "
            "TrackMate XML, and in the page of <code>optitrack track --report</code>, but not in CSV.</p>"
        )
    return "".join(
        f"<h3>{escape(heading.capitalize())}</h3><ul>"
        + "".join(f"<li><code>{escape(str(line))}</code></li>" for line in lines)
        + "</ul>"
        for heading, lines in lineage.origin.items()
    )

from pathlib import Path
from typing import Annotated

import typer

from benchmarks.common import Data, Json, show


def flies(
    data: Data = Path("../shared/data"),
    part: Annotated[list[str] | None, typer.Option(help="Run only this part. May be repeated.")] = None,
    frames: Annotated[int, typer.Option(help="The length of each simulated video that is tracked.")] = 2400,
    longest: Annotated[
        bool, typer.Option("--longest", help="Also link 82 flies over 220,000 frames.")
    ] = False,
    overlay: Annotated[Path | None, typer.Option(help="Where to write the climbing flies' overlay.")] = None,
    as_json: Json = False,
) -> None:
    """Detecting and tracking small animals."""
    from benchmarks.flies import real, simulated

    parts = {
        "detection": ("Simulated video", simulated.detection()),
        "tracking": (f"Simulated video, 52 flies, 3 × {frames:,} frames", simulated.tracking(frames)),
        "speed": ("Simulated detections", simulated.speed()),
        "length": ("Simulated detections, 82 flies", simulated.length((2200, 22_000, *[220_000] * longest))),
        "climbing": ("Real video (FreeClimber)", real.climbing(data, overlay)),
        "centroids": ("Identity switches on real centroids (DREEM)", real.centroids(data)),
        "cells": ("Real cells", real.cells(data)),
        "tud": ("Our scores beside motmetrics's", real.tud()),
    }
    if unknown := set(part or ()) - set(parts):
        raise typer.BadParameter(f"there is no part {unknown.pop()}; use {', '.join(parts)}")
    everything = []
    for name in part or parts:
        title, rows = parts[name]
        if as_json:
            everything += [{"part": name} | row for row in rows]
        else:
            print(f"\n{name}: {title}", flush=True)
            show(rows, False)
    if as_json:
        show(everything, True)

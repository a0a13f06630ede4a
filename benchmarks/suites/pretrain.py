"""Fit the default model's networks."""

from typing import Annotated

import typer

from benchmarks.common import HELD_OUT, Data


def pretrain(
    data: Data,
    worlds: Annotated[int, typer.Option(help="Simulated movies.")] = 2500,
    steps: Annotated[int, typer.Option(help="Updates on simulated movies alone.")] = 8000,
    final_steps: Annotated[int, typer.Option(help="Further updates with the real cases mixed in.")] = 1200,
) -> None:
    """Remake the shipped networks, and for each family of cases a copy that never saw it."""
    from benchmarks.pretraining.course import course
    from optitrack.models.default import networks

    for left_out, fitted in course(data, worlds, steps, final_steps):
        path = networks.SHIPPED if left_out is None else HELD_OUT / f"{left_out}.npz"
        networks.save(fitted, path)
        print(f"Wrote {path}", flush=True)

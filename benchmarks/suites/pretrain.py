"""Fit the default model's networks."""

from typing import Annotated

import typer

from benchmarks.common import HELD_OUT, Data

MEMBERS = 2


def pretrain(
    data: Data,
    worlds: Annotated[int, typer.Option(help="Simulated movies.")] = 3000,
    steps: Annotated[int, typer.Option(help="Updates on simulated movies alone.")] = 10_000,
    final_steps: Annotated[int, typer.Option(help="Further updates with the real cases mixed in.")] = 1200,
) -> None:
    """Remake the shipped networks, and for each family of cases a copy that never saw it."""
    from concurrent.futures import ProcessPoolExecutor
    from functools import partial

    from threadpoolctl import threadpool_limits

    from benchmarks.pretraining.course import course
    from benchmarks.pretraining.fitting import averaged
    from optitrack.models.default import networks

    with ProcessPoolExecutor(MEMBERS, initializer=threadpool_limits, initargs=(1,)) as pool:
        members = list(pool.map(partial(course, data, worlds, steps, final_steps), range(MEMBERS)))
    for left_out in members[0]:
        path = networks.SHIPPED if left_out is None else HELD_OUT / f"{left_out}.npz"
        networks.save(averaged([member[left_out] for member in members]), path)
        print(f"Wrote {path}")

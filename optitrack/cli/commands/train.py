from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def train(
    source: inputs.Input,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to write the weights, as in weights.npz.")
    ],
    links: Annotated[
        Path | None,
        typer.Option(
            help="The links that you have checked, by id: source,target and perhaps linked (1, or 0 for a "
            "false link). Some are enough."
        ),
    ] = None,
    images: inputs.Images = None,
    masks: inputs.Masks = None,
    spacing: inputs.Spacing = None,
    model: Annotated[
        Path | None, typer.Option(help="A TOML recipe to build on, in place of the default model.")
    ] = None,
    weights: Annotated[Path | None, typer.Option(help="Earlier weights to train further.")] = None,
    settings: inputs.Settings = None,
    solver: Annotated[str, typer.Option(help="The backend: scipy or scipy.trust.")] = "auto",
    columns: inputs.Columns = None,
    frame_interval: inputs.FrameInterval = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
) -> None:
    """Learn costs from checked links, for track --weights."""
    from functools import partial

    from optitrack import io, tracking
    from optitrack.models import training

    base = partial(tracking.model_for, model=model, weights=weights, **inputs.overrides(settings))
    io.check_output(output, [source, links, images, masks, model, weights], suffixes=())
    labels = None if links is None else io.read_links(links)
    if labels is not None and labels.empty:
        raise ValueError(f"{links} holds no links; leave out --links to train with no labels")
    cells = io.read_detections(
        source,
        images,
        spacing,
        masks=masks,
        columns=columns,
        frame_interval=frame_interval,
        channel=channel,
        axes=axes,
    )
    trained = training.train(cells, labels, base=base, solver=solver)
    trained.save(output)
    print(f"{output}: trained on", "; ".join(trained.notes))

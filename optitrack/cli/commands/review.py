from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def review(
    source: inputs.Input,
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            help="The corrected tracks (.csv, .tsv, .parquet) or a folder. Answers are kept beside them.",
        ),
    ],
    images: inputs.Images = None,
    masks: inputs.Masks = None,
    spacing: inputs.Spacing = None,
    method: inputs.Method = "lineage",
    solver: inputs.Solver = "auto",
    model: inputs.ModelFile = None,
    weights: inputs.WeightsFile = None,
    settings: inputs.Settings = None,
    time_limit: inputs.TimeLimit = None,
    columns: inputs.Columns = None,
    frame_interval: inputs.FrameInterval = None,
    channel: inputs.Channel = None,
    axes: inputs.Axes = None,
    strategy: Annotated[str, typer.Option(help="default, or published for Li's recommender.")] = "default",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any that is free.")] = 0,
) -> None:
    """Track a movie and correct it in the browser, or take up an earlier review."""
    import contextlib
    import signal
    import time

    from optitrack import io, tracking
    from optitrack.review import Published, Ranking, Review
    from optitrack.review.server import Outputs, Page

    strategies = {"default": Ranking, "published": Published}
    if strategy not in strategies:
        raise ValueError(f"there is no strategy {strategy!r}; use {' or '.join(strategies)}")
    overrides = inputs.overrides(settings)
    files = Outputs.at(output, [source, images, masks, model, weights])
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
    if method == "lineage":
        problem = tracking.model_for(cells, model=model, weights=weights, **overrides)
        start: object = problem.solve(solver, time_limit=time_limit)
    else:
        start = tracking.track(cells, method=method, solver=solver, model=model, weights=weights, **overrides)
    session = Review(start, files.journal, strategy=strategies[strategy](), solver=solver)
    files.export(session)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Page(session, output, host, port) as page, contextlib.suppress(KeyboardInterrupt):
        print(
            f"{session!r}\nAnswers are saved in {files.journal}. Ctrl-C exports and stops.\nOpen {page.url}",
            flush=True,
        )
        while True:
            time.sleep(3600)
    print(files.export(session))

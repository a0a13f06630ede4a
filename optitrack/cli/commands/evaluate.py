from pathlib import Path
from typing import Annotated

import typer

from optitrack.cli import inputs


def evaluate(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A tracks table, or any lineage format.")],
    truth: Annotated[
        Path,
        typer.Argument(
            metavar="TRUTH",
            help="The same, a folder with detections.csv and links.csv, or a table of source,target ids.",
        ),
    ],
    max_distance: Annotated[
        float | None, typer.Option(help="Match detections by position, within this distance.")
    ] = None,
    as_json: inputs.Json = False,
) -> None:
    """Score tracks against the truth."""
    from optitrack import metrics

    scores = metrics.evaluate(result, truth, max_distance=max_distance)
    print(scores.to_json(indent=1) if as_json else scores.to_string(float_format="{:.4f}".format))

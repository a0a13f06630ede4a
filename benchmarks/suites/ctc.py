from pathlib import Path
from typing import Annotated

import typer

import optitrack as ot
from benchmarks.common import Json, show
from benchmarks.experiment import NOTE, experiment


def ctc(
    folder: Annotated[Path, typer.Argument(exists=True, help="A training set, holding 01_GT/ and 02_GT/.")],
    draws: Annotated[int, typer.Option(min=1, help="Random draws of the labels.")] = 10,
    neighbours: Annotated[int, typer.Option(min=2, help="Candidate links for each detection.")] = 3,
    as_json: Json = False,
) -> None:
    """The training experiment on Cell Tracking Challenge data: train on sequence 01 and test on 02.

    The detections are the annotated objects of NN_GT/TRA, with intensities from NN/ if it is there.
    """
    lineages = []
    for sequence in ("01", "02"):
        annotations, images = folder / f"{sequence}_GT" / "TRA", folder / sequence
        if not annotations.is_dir():
            raise typer.BadParameter(f"there is no {annotations}; give the folder of one training set")
        lineages.append(ot.read_lineage(annotations, images if images.is_dir() else None))
    first, second = lineages
    show(experiment(folder.resolve().name, first, second, draws, neighbours), as_json, NOTE)

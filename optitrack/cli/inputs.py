"""Arguments and options that several commands share. Each is passed as it is to `optitrack.io`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer


def assignments(items: Sequence[str], option: str) -> dict[str, str]:
    """The ``NAME=VALUE`` items of an option."""
    pairs = [item.partition("=") for item in items]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise ValueError(f"{option} takes NAME=VALUE, not {' '.join(items)!r}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _columns(text: str) -> dict[str, str]:
    try:
        return assignments(re.split(r"[,\s]+(?=\w+=)", text.strip()), "it")
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def _spacing(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise typer.BadParameter(f"it takes the numbers Z Y X or Y X, not {text!r}") from None


def gathered(arguments: Sequence[str]) -> list[str]:
    """The arguments, with the several values of ``--spacing`` or ``--columns`` joined into one."""
    values = {"--spacing": r"[-+]?[\d.]+(e[-+]?\d+)?", "--columns": r"\w+=.*"}
    joined: list[str] = []
    for argument in arguments:
        if len(joined) > 1 and joined[-2] in values and re.fullmatch(values[joined[-2]], argument):
            joined[-1] += f" {argument}"
        else:
            joined.append(argument)
    return joined


Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="Detections: a table, or masks as a TIFF, a Zarr store or a folder of frames."
    ),
]
Tracks = Annotated[
    Path,
    typer.Argument(
        metavar="TRACKS",
        help="A lineage: a tracks table, CTC folder, geff, TrackMate XML or MOTChallenge file.",
    ),
]
Images = Annotated[Path | None, typer.Option("--images", help="The movie that the detections come from.")]
Links = Annotated[Path | None, typer.Option("--links", help="A table of source and target ids.")]
Masks = Annotated[
    Path | None, typer.Option("--masks", help="The masks that the table's label column refers to.")
]
Spacing = Annotated[
    Any,
    typer.Option(
        "--spacing",
        parser=_spacing,
        metavar="[Z] Y X",
        help="The size of a pixel, in place of the file's own.",
    ),
]
Columns = Annotated[
    Any,
    typer.Option(
        "--columns",
        parser=_columns,
        metavar="ROLE=NAME,...",
        help="Which column is which: t=Slice,x=XM,y=YM.",
    ),
]
FrameInterval = Annotated[
    float | None,
    typer.Option(
        "--frame-interval", help="The time between frames, for a table of times with no frame column."
    ),
]
Channel = Annotated[int | None, typer.Option("--channel", help="The channel to read, counting from 0.")]
Axes = Annotated[
    str | None,
    typer.Option("--axes", help="The order of a stack's axes, such as TZYX, in place of the file's own."),
]
Output = Annotated[
    Path,
    typer.Option(
        "--output",
        "-o",
        help="Where to write: .csv, .tsv, .parquet, .geff, .xml (TrackMate), .txt (MOTChallenge), "
        ".tif (masks) or a folder (CTC).",
    ),
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        help="csv, tsv, parquet, ctc, geff, trackmate, mot or masks. By default, the name decides.",
    ),
]
Interpolate = Annotated[bool, typer.Option("--interpolate", help="Add a position for each frame of a gap.")]
DropRejected = Annotated[bool, typer.Option("--drop-rejected", help="Leave out detections judged false.")]
Method = Annotated[
    str, typer.Option("--method", help="lineage for cells, or cascade for small animals that touch.")
]
Solver = Annotated[str, typer.Option("--solver", help="The backend. auto is the fastest exact one.")]
ModelFile = Annotated[
    Path | None, typer.Option("--model", help="A TOML recipe, in place of the default model.")
]
WeightsFile = Annotated[Path | None, typer.Option("--weights", help="Weights from optitrack train.")]
TimeLimit = Annotated[
    float | None,
    typer.Option("--time-limit", help="Seconds after which a solver gives its best answer so far."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="A number to use in place of an estimate. May be repeated."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def overrides(settings: Sequence[str] | None) -> dict[str, Any]:
    """The numbers and truth values that ``--set`` gives, by name."""
    import inspect

    from optitrack.tracking import track_file

    values: dict[str, Any] = {}
    for name, text in assignments(settings or (), "--set").items():
        if (key := name.replace("-", "_")) in inspect.signature(track_file).parameters:
            raise ValueError(f"--set changes estimates of the model, and {name} is not one")
        truth = {"true": True, "false": False}.get(text.lower())
        try:
            values[key] = truth if truth is not None else int(text) if text.isdecimal() else float(text)
        except ValueError:
            raise ValueError(f"--set {name} needs a number, true or false, not {text!r}") from None
    return values

"""What the benchmarks share: the real cases, timing and printing."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
import pandas as pd
import typer

import optitrack as ot

T = TypeVar("T")
HELD_OUT = Path(__file__).parent / "pretraining" / "held-out"
Data = Annotated[Path, typer.Option(exists=True, help="The folder of real data, which holds lineage/.")]
Json = Annotated[bool, typer.Option("--json", help="Print the rows as JSON.")]
Only = Annotated[list[str] | None, typer.Option("--case", help="Run only this case. May be repeated.")]


@dataclass(frozen=True)
class Case:
    """A folder with detections.csv, the true links.csv and perhaps masks.tif."""

    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def family(self) -> str:
        """Cases of one family come from the same movie or laboratory."""
        return self.name.split("-")[0]

    def read(self) -> "ot.Detections":
        """The masks if there are any, and otherwise the points, with the ids that links.csv uses."""
        table = pd.read_csv(self.folder / "detections.csv")
        if not (self.folder / "masks.tif").exists():
            return ot.Detections(table)
        cells = ot.read_detections(self.folder / "masks.tif")
        return cells.assign(
            id=table.set_index(["t", "label"])["id"].loc[zip(cells.t, cells["label"], strict=True)].to_numpy()
        )

    @cached_property
    def truth(self) -> "ot.Lineage":
        return ot.Lineage.from_links(self.read(), pd.read_csv(self.folder / "links.csv"))

    def default_model(self, cells: "ot.Detections | None" = None) -> "ot.LineageModel":
        """The default model, on networks that never saw this case's family if there are such."""
        networks = HELD_OUT / f"{self.family}.npz"
        return ot.default_model(
            self.truth.cells if cells is None else cells, networks=networks if networks.exists() else None
        )

    @property
    def peers(self) -> pd.Series:
        """Other trackers' scores."""
        return pd.read_csv(self.folder.parent / "peers.csv", index_col="case").loc[self.name]


def cases(data: Path, only: Iterable[str] | None = None) -> list[Case]:
    """The lineage cases in ``data`` or its lineage/ folder."""
    folder = data / "lineage" if (data / "lineage").is_dir() else data
    found = [Case(links.parent) for links in sorted(folder.glob("*/links.csv"))]
    found = [case for case in found if not only or case.name in only]
    if not found:
        raise typer.BadParameter(f"{folder} holds no such case")
    return found


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[T, float]:
    """What ``work`` returns, and the least seconds that it took."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def geometric_mean(values: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(values)))))


def show(rows: Iterable[Mapping[str, Any]] | pd.DataFrame, as_json: bool, *notes: str) -> None:
    """Print the rows as a table or a JSON list. Notes go below the table, or to standard error."""
    table = pd.DataFrame(rows)
    if as_json:
        print(json.dumps(json.loads(table.to_json(orient="records")), indent=1))
    else:
        print(
            table.to_string(
                index=False, float_format=lambda value: f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
            )
        )
    for note in notes:
        typer.echo(note, err=as_json)

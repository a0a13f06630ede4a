"""Solved windows on disk, each named by a digest of everything that decided it."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optitrack.models.files import whole_file
from optitrack.models.parts import to_recipe
from optitrack.windows.plan import Window
from optitrack.windows.solving import Recipe
from optitrack.windows.source import Excerpt

FORMAT = 1


@dataclass
class Checkpoint:
    """A folder of solved windows. Those of another input, model or release are never found."""

    folder: Path
    settings: str
    used: list[Path] = field(default_factory=list)

    @classmethod
    def of(cls, folder: Path, recipe: Recipe) -> "Checkpoint":
        """Raises if the model holds a function, since nothing tells whether that has changed."""
        parts = [to_recipe(part) for part in (recipe.search, *recipe.costs)]
        settings = [FORMAT, version("optitrack-bio"), parts, recipe.solver, recipe.time_limit]
        return cls(folder, json.dumps(settings))

    def path(self, cells: Excerpt, rows: Window) -> Path:
        table = cells.to_dataframe()
        frame = [
            self.settings,
            rows,
            list(table),
            cells.spacing,
            cells.extent,
            cells.step,
            cells.field.tolist(),
        ]
        digest = hashlib.sha256(repr(frame).encode())
        digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
        if cells.shapes is not None:
            digest.update(cells.shapes.runs.tobytes() + cells.shapes.starts.tobytes())
        self.used.append(self.folder / f"window-{digest.hexdigest()[:32]}.npz")
        return self.used[-1]

    def clear(self) -> None:
        """Remove this run's windows, and the folder if that empties it."""
        for path in self.used:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()


def load(path: Path) -> dict[str, np.ndarray] | None:
    """A solved window, or None if it is missing or damaged."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        return dict(np.load(file, allow_pickle=False))
    return None


def save(path: Path, solved: Mapping[str, Any]) -> None:
    with whole_file(path) as scratch:
        np.savez(scratch, **solved)

"""The files of a review."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from optitrack import io
from optitrack.io.paths import TABLES
from optitrack.review.session import Review


class Outputs(NamedTuple):
    """The corrected tracks, the labels for training, and the answers."""

    tracks: Path
    labels: Path
    journal: Path

    @classmethod
    def at(cls, output: str | os.PathLike[str], inputs: Iterable[Any] = ()) -> "Outputs":
        """A table of tracks with the other two beside it, or a folder for all three."""
        path, inputs = Path(output), list(inputs)
        if path.is_dir() or not path.suffix:
            files = cls(path / "tracks.csv", path / "labels.csv", path / "review.sqlite")
        else:
            files = cls(path, path.with_suffix(".labels.csv"), path.with_suffix(".review.sqlite"))
        io.check_output(files.tracks, inputs, among=TABLES)
        for file in files[1:]:
            io.check_output(file, inputs, suffixes=())
        return files

    def export(self, review: Review) -> str:
        with review.lock:
            io.write(review.lineage, self.tracks)
            io.write_table(review.labels, self.labels)
        return f"Wrote {self.tracks} and {self.labels}"

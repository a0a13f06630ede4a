"""Reading an input that may not fit in memory, by way of a scratch folder."""

import math
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optitrack import io
from optitrack.io.columns import standardise, unused
from optitrack.io.masks import measure
from optitrack.io.paths import is_path
from optitrack.models.detections import Detections
from optitrack.models.shapes import Shapes
from optitrack.solvers.progress import progress
from optitrack.windows.cluster import Workers
from optitrack.windows.source import InMemory, Source, field_of

#: Inputs up to these sizes are read whole.
TABLE_BYTES, MASK_PIXELS = 2**25, 2**31
#: Masks are measured in blocks of about this many pixels, and detections are stored in files of so many rows.
BLOCK_PIXELS, FILE_ROWS = 2**25, 25_000
GIVEN_ID = "\0id"


class Spool(Source):
    """Detections that arrive in parts, in any order of time, and wait in a private folder.

    They come back as `Detections` would have made them from all the parts at once.
    """

    def __init__(self, parts: Iterable[Detections], folder: Path) -> None:
        self._files: list[tuple[int, int, Path]] = []
        counts: Counter[int] = Counter()
        heads, fields, ids, total = [], [], [], 0
        for part in parts:
            self._like = part
            table = part.to_dataframe().assign(id=part.ids + total)
            for start in range(0, len(part), FILE_ROWS):
                rows = np.arange(start, min(start + FILE_ROWS, len(part)))
                path = folder / str(len(self._files))
                path.write_bytes(pickle.dumps((table.take(rows), part.shapes and part.shapes.select(rows))))
                self._files.append((part.t[rows[0]], part.t[rows[-1]], path))
            counts.update({t: rows.stop - rows.start for t, rows in part.frames.items()})
            heads.append(table.iloc[:1].copy())
            fields.append(field_of(part))
            ids += [_as_ids(table[GIVEN_ID])] if GIVEN_ID in table else []
            total += len(part)
        self.numbers, self.counts = np.array(sorted(counts.items()), np.int64).reshape(-1, 2).T
        self.field = np.array([np.min(fields, axis=0)[0], np.max(fields, axis=0)[1]])
        self._head = pd.concat([head for head in heads if len(head)] or heads)
        self._keeps_ids = bool(np.diff(np.sort(np.concatenate([[-1], *ids]))).all())

    def read(self, start: int, stop: int) -> Detections:
        if not self._files:
            return self._like
        first, last = self.numbers[[start, stop - 1]]
        tables, shapes = [], []
        for earliest, latest, path in self._files:
            if earliest <= last and latest >= first:
                table, pixels = pickle.loads(path.read_bytes())
                rows = np.flatnonzero(table["t"].between(first, last))
                tables.append(table.take(rows))
                shapes += [pixels.select(rows)] if pixels else []
        # A column is text if it is so in any part.
        types = {
            name: "string" if kind == np.dtype(object) else kind for name, kind in self._head.dtypes.items()
        }
        table, like = pd.concat(tables).astype(types), self._like
        if GIVEN_ID in table:
            table = table.drop(columns="id") if self._keeps_ids else table
            table = table.rename(columns={GIVEN_ID: "id" if self._keeps_ids else unused(table, "id")})
        pixels = Shapes.concatenate(shapes) if shapes else None
        return Detections(table, like.spacing, shapes=pixels, images=like.images, extent=like.extent)


def _as_ids(column: pd.Series) -> np.ndarray:
    """The column as whole numbers if `Detections` would keep it as ids, and otherwise a lone -1."""
    probe = Detections({"id": column.to_numpy(), "t": 0, "y": 0.0, "x": 0.0})
    return np.array([-1]) if "input_id" in probe else probe.ids.copy()


def open_source(
    source: Any, images: Any, spacing: Sequence[float] | None, folder: Path, workers: Workers, **options: Any
) -> Source:
    """What `read_detections` would read. A large table or mask movie goes through ``folder``."""
    given = {name: value for name, value in options.items() if value is not None}
    kind = None if isinstance(source, Detections) else io.kind_of(source)
    if kind == "masks" and set(given) <= {"channel", "axes"}:
        masks, movie = _opened(source, **given), None if images is None else _opened(images, **given)
        if workers.is_cluster or math.prod(masks.shape) > MASK_PIXELS:
            local = not all(is_path(each) for each in (source, images) if each is not None)
            return Spool(_measured(masks, movie, spacing, workers, local), folder)
    large = kind == "table" and is_path(source) and Path(source).stat().st_size > TABLE_BYTES
    if large and images is None and set(given) <= {"columns"}:
        return Spool(progress(_tabled(source, spacing, given.get("columns")), "Reading"), folder)
    return InMemory(io.read_detections(source, images, spacing, **options))


def _opened(source: Any, **options: Any) -> Any:
    return io.read_movie(Path(source).absolute() if is_path(source) else source, **options)


def _tabled(path: Any, spacing: Sequence[float] | None, columns: Any) -> Iterator[Detections]:
    done = 0
    for part in io.read_table_parts(path):
        try:
            table = standardise(part, columns).rename(columns={"id": GIVEN_ID})
            steps = part.attrs.get("optitrack", {}).get("spacing") if spacing is None else spacing
            if steps is not None and len(steps) == 2 and "z" in table and table["z"].nunique() == 1:
                steps = [1.0, *steps]  # Many programs give a 2D movie a constant z.
            yield Detections(table, steps)
        except ValueError as error:
            where = f", in the part that starts at row {done:,}" * bool(done)
            raise ValueError(f"cannot read {path}{where}: {error}") from error
        done += len(part)


@dataclass(frozen=True)
class Block:
    """Some frames of a movie, as a movie."""

    frames: Any
    times: range
    shape: tuple[int, ...]
    spacing: Sequence[float] | None
    is_colour: bool

    @classmethod
    def of(cls, movie: Any, times: range, local: bool) -> "Block":
        """A ``local`` movie is no file that a worker could open, so the block takes its frames along."""
        frames = {t: movie[t] for t in times} if local else movie
        known = getattr(movie, "spacing", None), getattr(movie, "is_colour", False)
        return cls(frames, times, (len(times), *movie.shape[1:]), *known)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, t: int) -> np.ndarray:
        return self.frames[self.times[t]]


def _measured(
    masks: Any, images: Any, spacing: Sequence[float] | None, workers: Workers, local: bool
) -> Iterator[Detections]:
    if images is not None and images.shape != masks.shape:
        raise ValueError(f"the images have the shape {images.shape}, and the masks {masks.shape}")
    size = max(BLOCK_PIXELS // math.prod(masks.shape[1:]), 1)
    blocks = [range(start, min(start + size, len(masks))) for start in range(0, len(masks), size)]
    jobs = (
        (_measure, Block.of(masks, times, local), images and Block.of(images, times, local), spacing)
        for times in blocks
    )
    for table, shapes, steps in progress(workers.run(jobs), "Reading masks", len(blocks)):
        yield Detections(table, steps, shapes=shapes, images=images, extent=masks.shape)


def _measure(
    masks: Block, images: Block | None, spacing: Sequence[float] | None
) -> tuple[pd.DataFrame, Shapes | None, Sequence[float]]:
    try:
        cells = measure(masks, images, spacing)
    except ValueError as error:
        where = f"counting from frame {masks.times[0]}, " * bool(masks.times[0])
        raise ValueError(f"{where}{error}") from error
    return cells.to_dataframe().assign(t=cells.t + masks.times[0]), cells.shapes, cells.spacing

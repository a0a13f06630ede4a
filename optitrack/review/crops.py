"""The neighbourhood of a question in a few frames, as SVG."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.image import imsave

from optitrack.models.detections import Detections
from optitrack.models.shapes import START, STOP, Shapes, Y, Z
from optitrack.review.draft import Draft

SIZE = 300  # Of a panel, in the units of its SVG.
MOST_POINTS, MOST_PIXELS = 300, 600


@dataclass(frozen=True)
class Crop:
    """A cube of the movie, from ``low`` to ``high`` in pixels. The axis ``vertical`` is drawn downwards."""

    cells: Detections
    low: np.ndarray
    high: np.ndarray
    vertical: int = -2

    @classmethod
    def around(cls, cells: Detections, rows: list[int], vertical: int) -> "Crop":
        points = cells.positions[rows]
        least = 12 * min(cells.spacing) if cells.extent else 0
        if cells.shapes is not None:
            boxes = cells.shapes.boxes[rows]
            least = max(
                least, 0.7 * float((np.ptp(boxes, axis=1)[:, -len(cells.axes) :] * cells.spacing).max())
            )
        half = np.ptp(points, axis=0).max() / 2
        half = half + max(0.4 * half, least) or 10 * min(cells.spacing)
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        return cls(cells, (centre - half) / cells.spacing, (centre + half) / cells.spacing, vertical)

    def place(self, pixels: np.ndarray) -> np.ndarray:
        """Where points are drawn, as (x, y)."""
        return (SIZE * (pixels - self.low) / (self.high - self.low))[..., [-1, self.vertical]]

    def pixels(self, rows: np.ndarray | slice | int) -> np.ndarray:
        return self.cells.positions[rows] / self.cells.spacing

    def rows(self, t: int) -> np.ndarray:
        """The detections of a frame that lie in the cube, the most central last."""
        frame = self.cells.frames[t]
        away = np.abs((self.pixels(frame) - self.low) / (self.high - self.low) - 0.5).max(axis=1)
        order = np.argsort(away)[:MOST_POINTS]
        return frame.start + order[away[order] <= 0.5][::-1]

    @property
    def _first(self) -> np.ndarray:
        return np.floor(self.low).clip(0).astype(int)

    @property
    def _stop(self) -> np.ndarray:
        return np.maximum(np.ceil(self.high).astype(int) + 1, self._first)

    def image(self, t: int) -> np.ndarray:
        """The frame's pixels in the cube, projected by their maximum."""
        assert self.cells.images is not None
        part = np.asarray(self.cells.images[t])[tuple(map(slice, self._first, self._stop))]
        return part.max(axis=-5 - self.vertical) if part.ndim == 3 and part.size else part

    def _in_pixels(self, content: str) -> str:
        """SVG whose units are the cube's pixels, from the corner of the first."""
        corner = self.place(self._first - 0.5)
        scale = self.place(self._first + 0.5) - corner
        return f'<g transform="matrix({scale[0]} 0 0 {scale[1]} {corner[0]} {corner[1]})">{content}</g>'

    def picture(self, image: np.ndarray, darkest: float, brightest: float) -> str:
        step, file = max(image.shape) // MOST_PIXELS + 1, io.BytesIO()
        imsave(
            file,
            image[::step, ::step],
            darkest,
            brightest + (brightest - darkest) / 3,
            "gray",
            "png",
            pil_kwargs={"compress_level": 1},
        )
        source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        size = 'height="{}" width="{}"'.format(*image.shape)
        return self._in_pixels(f'<image href="{source}" {size} preserveAspectRatio="none"/>')

    def outlines(self, rows: np.ndarray) -> str:
        assert self.cells.shapes is not None
        shapes, first, size = self.cells.shapes.select(rows), self._first, self._stop - self._first
        height, width = size[self.vertical], size[-1]
        runs = np.zeros_like(shapes.runs)  # On a canvas with a margin, which takes whatever lies outside.
        runs[:, Y] = (shapes.runs[:, Y if self.vertical == -2 else Z] - first[self.vertical] + 1).clip(
            0, height + 1
        )
        runs[:, START:] = (shapes.runs[:, [START, STOP]] - first[-1] + 1).clip(0, width + 2)
        canvas, order = np.zeros((height + 2, width + 2), np.int32), np.arange(len(rows))
        Shapes(runs, shapes.starts).paint(canvas, order, order + 1)
        canvas = canvas[1:-1, 1:-1]
        across = (f"M{x} {y + 1}h1" for y, x in np.argwhere(np.diff(canvas, axis=0)).tolist())
        down = (f"M{x + 1} {y}v1" for y, x in np.argwhere(np.diff(canvas, axis=1)).tolist())
        return self._in_pixels(f'<path class="outline" d="{"".join([*across, *down])}"/>')


def panels(
    draft: Draft, port: int, numbers: dict[int, int], frames: list[int], vertical: int
) -> Iterator[str]:
    """An SVG for each frame. ``numbers`` has the number of each candidate's row."""
    cells, rows = draft.cells, [port // 2, *numbers]
    linked = [
        partner // 2 for row in rows[:3] for side in (0, 1) for partner in draft.present(2 * row + side)
    ]
    crop = Crop.around(cells, rows + linked, vertical)
    images = {} if cells.images is None else {t: image for t in frames if (image := crop.image(t)).size}
    if images:
        greys = np.nanpercentile(np.concatenate([*map(np.ravel, images.values())], dtype=float), [0.5, 99.8])
    for t in frames:
        parts = [crop.picture(images[t], *greys)] if t in images else []
        if cells.shapes is not None and len(crop.rows(t)):
            parts.append(crop.outlines(crop.rows(t)))
        parts += _marks(draft, port, numbers, crop, t)
        yield f'<svg viewBox="0 0 {SIZE} {SIZE}" role="img" aria-label="frame {t}">{"".join(parts)}</svg>'


def _marks(draft: Draft, port: int, numbers: dict[int, int], crop: Crop, t: int) -> Iterator[str]:
    """A dot for each detection, with a tail along its link towards the subject's frame."""

    def at(row: int) -> str:
        return "{:.1f} {:.1f}".format(*crop.place(crop.pixels(row)))

    cells, subject = draft.cells, port // 2
    ours = {partner // 2 for side in (0, 1) for partner in draft.present(port ^ side)}
    later = int(t - cells.t[subject])
    if later:
        yield f'<circle class="ghost" transform="translate({at(subject)})" r="13"/>'
    for row in sorted(crop.rows(t).tolist(), key=lambda row: row in numbers or row == subject):
        for partner in draft.present(2 * row + (later < 0)):
            style = "tail ours" if partner // 2 == subject else "tail"
            yield f'<path class="{style}" d="M{at(row)}L{at(partner // 2)}"/>'
        role = "subject" if row == subject else "candidate" if row in numbers else "other"
        clickable = f' data-id="{cells.ids[row]}"' * (later > 0 if port & 1 else later < 0)
        number = f'<text x="15" y="-9">{numbers[row]}</text>' if row in numbers else ""
        yield (
            f'<g class="{role}{" ours" * (row in ours)}" transform="translate({at(row)})"{clickable}>'
            f'<title>id {cells.ids[row]}</title><circle class="ring" r="{13 if row == subject else 9}"/>'
            f'<circle class="dot" r="2.5"/>{number}</g>'
        )

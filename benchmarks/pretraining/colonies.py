"""Simulated colonies: a few round or rod-shaped cells that multiply and push each other outwards."""

import numpy as np

from benchmarks.pretraining.examples import between
from benchmarks.pretraining.worlds import World, repel

#: A rod is this row of beads, from end to end.
BEADS = np.linspace(-1, 1, 6)


class Colony(World):
    def __init__(self, rng: np.random.Generator, size: int) -> None:
        super().__init__(rng, size)
        self.aspect = between(rng, 2, 8, 0.7) or 1.0
        self.axes = 3 if self.aspect == 1 and rng.random() < 0.3 else 2
        self.plane, self.count = np.array([self.axes == 3, 1, 1]), int(between(rng, 1, 25))
        self.side, self.scatter = self.count ** (1 / self.axes), between(rng, 1, 8)
        self.cycle, self.cycle_spread = between(rng, 3.5, 20), between(rng, 0.08, 0.35)
        self.size, self.frames = int(between(rng, 0.2, 1) * size), 150
        self.toy = self.packed = self.markers = False
        self.margin = self.twins = self.flow = self.birth = self.parting = self.swell = self.jolt = 0.0
        self.radius, self.shrink, self.drawn_share = 0.5, 0.5, 0.5
        self.step, self.death = between(rng, 0.01, 0.1), between(rng, 0.001, 0.01, 0.2)
        self.wobble, self.sizes = between(rng, 0.01, 0.08), between(rng, 0.05, 0.25)
        self.span_spread, self.lopsided = between(rng, 0.03, 0.15), between(rng, 0.01, 0.1)
        self.blur, self.drift = 0.2 * self.step * self.plane, 0.3 * self.drift * self.plane

    def newcomers(self, count: int) -> np.ndarray:
        cells = super().newcomers(count)
        cells["position"] *= self.scatter
        return cells

    def _half_sizes(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Half the length and half the width of each cell. Rods grow only in length."""
        volume = self.volume(cells)
        if self.aspect == 1:
            return (self.radius * volume ** (1 / self.axes),) * 2
        return self.radius * self.aspect**0.5 * volume, np.full(len(cells), self.radius / self.aspect**0.5)

    def cleavage(self, mothers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        length = self._half_sizes(mothers)[0][:, None]
        if self.aspect == 1:
            return 0.7 * length * self.direction(len(mothers)), self.direction(2 * len(mothers))
        axes = np.tile(mothers["axis"], (2, 1)) + 0.1 * self.noise(2 * len(mothers))
        return length / 2 * mothers["axis"], axes

    def settle(self, cells: np.ndarray, rounds: int) -> None:
        length, width = self._half_sizes(cells)
        places = BEADS if self.aspect > 1 else np.zeros(1)
        along = np.outer((length - width).clip(0.01), places)[:, :, None]
        position, axis = cells["position"].copy(), cells["axis"].copy()
        for _ in range(25):
            axis /= np.linalg.norm(axis, axis=1, keepdims=True)
            beads = position[:, None] + along * axis[:, None]
            pushed = beads.copy()
            repel(pushed.reshape(-1, 3), np.repeat(width, len(places)), 0.9)
            position += (pushed - beads).mean(axis=1)
            axis += ((pushed - beads) * along).sum(axis=1) / ((along**2).sum(axis=1) + 0.1)
        cells["position"], cells["length"] = position, np.log(length / width) / 2
        cells["axis"] = axis / np.linalg.norm(axis, axis=1, keepdims=True)

"""The passes that fit the default model to one movie, and what they found."""

from functools import cached_property

import numpy as np
import pandas as pd

from optitrack.models.costs.batch import Batch, lengths
from optitrack.models.default import networks
from optitrack.models.default.candidates import Candidates
from optitrack.models.default.first_pass import first_pass
from optitrack.models.default.movie import Movie
from optitrack.models.default.overrides import RATES, Overrides
from optitrack.models.detections import Detections
from optitrack.models.hypothesis import Hypotheses


class Calibration:
    """Candidates for some detections, and the context that prices them or any other hypothesis."""

    def __init__(self, cells: Detections, overrides: Overrides) -> None:
        self.movie, self.networks = Movie(cells, overrides), networks.load(overrides.networks)
        motion, self.found = first_pass(self.movie)
        self.context = networks.calibrate(self.networks, motion, self.found)
        self.outputs = networks.run(self.networks, self.context, self.found)
        self.costs = networks.combine(self.context, self.found, self.outputs)

    def hypotheses(self) -> Hypotheses:
        return self.found.hypotheses(self.movie.order)

    @cached_property
    def _keys(self) -> tuple[pd.Index, pd.Index]:
        found = self.found
        return pd.Index(found.source * len(self.movie) + found.target), pd.Index(self._pair_keys(found.pairs))

    def _pair_keys(self, pairs: np.ndarray) -> np.ndarray:
        return pairs.min(axis=0) * len(self.found.source) + pairs.max(axis=0)

    def price(self, h: Batch) -> np.ndarray:
        """The cost of each hypothesis of a batch: looked up for a candidate, and computed for any other."""
        source, *targets = (self.movie.rank[side.rows] for side in (h.source, h.target, h.second_target))
        if h.kind in ("appear", "disappear", "reject"):
            return getattr(self.costs, h.kind)[source]
        kind, targets = ("division", targets) if h.kind == "division" else ("link", targets[:1])
        links = np.array([self._keys[0].get_indexer(source * len(self.movie) + target) for target in targets])
        place = self._keys[1].get_indexer(self._pair_keys(links)) if kind == "division" else links[0]
        costs = np.append(getattr(self.costs, kind), 0.0)[place]
        if len(new := np.flatnonzero(place < 0)):
            pairs = np.arange(2 * len(new) * (kind == "division")).reshape(2, -1)
            others = Candidates(
                self.movie,
                np.tile(source[new], len(targets)),
                np.ravel([each[new] for each in targets]),
                pairs,
            )
            outputs = networks.run(self.networks, self.context, others, self.outputs)
            costs[new] = getattr(networks.combine(self.context, others, outputs), kind)
        return costs

    @cached_property
    def estimates(self) -> dict[str, float | tuple[float, ...]]:
        """What was estimated, under the names of `Overrides`. ``jolts`` is the largest, in cell spacings."""
        movie, motion, given = self.movie, self.context.motion, self.movie.overrides
        elapsed = np.diff(movie.time[movie.starts[:-1]])[:, None]
        shifts = movie.shifts[1:] + motion.drift[:-1] * elapsed
        drift = np.median(shifts / elapsed, axis=0) if len(shifts) else motion.drift[0]
        jolts = lengths(shifts - drift * elapsed) / movie.frame_mean(movie.spacing)[:-1]
        return {
            "step": float(np.median(motion.step)) * movie.unit if given.step is None else given.step,
            "tails": motion.tails,
            "persistence": float(self.context.past.persistence.sum()),
            "drift": tuple(movie.in_input_units(drift).tolist()),
            "jolts": float(jolts.max(initial=0)),
            "flow": motion.following,
            **{name: self.context.rates[name] for name in RATES},
        }

"""The result of tracking: detections and the links between them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optitrack.models.detections import Detections, listed
from optitrack.models.model import Described

if TYPE_CHECKING:
    import networkx as nx


class Probabilities(NamedTuple):
    """How sure each link is, and each detection's division (NaN where it does not divide)."""

    link: np.ndarray
    division: np.ndarray


class Lineage(Described):
    """Detections and links. A detection with several children divides; one with two parents is a merge.

    Parameters
    ----------
    cells
        The detections.
    source, target
        The rows of ``cells`` that each link joins, earlier to later. `from_links` takes ids.
    rejected
        A mask of the detections judged false.
    probabilities
        Given outright, or as a function to call when they are first needed.
    track_ids
        A track for each detection, where the links alone cannot tell, as after a merge.
    origin
        Lines that say what made the lineage, under headings such as "model" and "solver".
    """

    def __init__(
        self,
        cells: Detections,
        source: ArrayLike,
        target: ArrayLike,
        *,
        rejected: np.ndarray | None = None,
        probabilities: Probabilities | Callable[[], Probabilities] | None = None,
        track_ids: np.ndarray | None = None,
        origin: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.cells = cells
        self.source, self.target = np.asarray(source, np.int64), np.asarray(target, np.int64)
        self.rejected = np.zeros(len(cells), bool) if rejected is None else rejected
        self.origin = dict(origin or {})
        self._probabilities, self._track_ids = probabilities, track_ids
        t = cells.t.astype(np.min_scalar_type(-1 - int(np.abs(cells.t).max(initial=0))))  # Spares memory.
        backward = t[self.source] >= t[self.target]
        if backward.any():
            raise ValueError(
                f"links must go forward in time; not so into id {listed(cells.ids[self.target[backward]])}"
            )

    @classmethod
    def from_links(cls, cells: Detections, links: pd.DataFrame | ArrayLike, **settings: Any) -> "Lineage":
        """A lineage from pairs of ids, or from a table of ``source, target[, probability]``."""
        if not isinstance(links, pd.DataFrame):
            links = pd.DataFrame(np.reshape(links, (-1, 2)), columns=["source", "target"])
        links = links.drop_duplicates(["source", "target"])
        if "probability" in links:
            known = Probabilities(links["probability"].to_numpy(float), np.full(len(cells), np.nan))
            settings = {"probabilities": known} | settings
        return cls(cells, cells.rows(links["source"]), cells.rows(links["target"]), **settings)

    @property
    def probabilities(self) -> Probabilities:
        """In the order of the links and of the detections; NaN where unknown."""
        if self._probabilities is None:
            return Probabilities(np.full(len(self.source), np.nan), np.full(len(self.cells), np.nan))
        if callable(self._probabilities):
            self._probabilities = self._probabilities()
        return self._probabilities

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_probabilities": self.probabilities}

    @property
    def detections(self) -> pd.DataFrame:
        """The table of detections."""
        return self.cells.to_dataframe()

    @property
    def links(self) -> pd.DataFrame:
        """The table of links: ``source, target, probability``, by id."""
        ids = self.cells.ids
        return pd.DataFrame(
            {"source": ids[self.source], "target": ids[self.target], "probability": self.probabilities.link}
        )

    @cached_property
    def child_counts(self) -> np.ndarray:
        return np.bincount(self.source, minlength=len(self.cells))

    @cached_property
    def parent_counts(self) -> np.ndarray:
        return np.bincount(self.target, minlength=len(self.cells))

    @cached_property
    def track_ids(self) -> np.ndarray:
        """Each detection's track, from 1 up, or -1 if rejected. Divisions and merges end tracks."""
        if self._track_ids is not None:
            return self._track_ids
        plain = (self.child_counts[self.source] == 1) & (self.parent_counts[self.target] == 1)
        first = np.arange(len(self.cells))
        first[self.target[plain]] = self.source[plain]
        while not np.array_equal(further := first[first], first):
            first = further
        numbers = np.cumsum((first == np.arange(len(first))) & ~self.rejected)
        return np.where(self.rejected, -1, numbers[first])

    @cached_property
    def track_links(self) -> np.ndarray:
        """(k, 2) pairs of a parent track and its child track."""
        pairs = np.column_stack([self.track_ids[self.source], self.track_ids[self.target]])
        return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)

    def to_dataframe(self, *, interpolate: bool = False) -> pd.DataFrame:
        """The tracks table, with a row per detection.

        Its columns are ``id, t, [z,] y, x, [label,] track_id, parent_track_id, parent_id,
        [second_parent_id,] link_probability, division_probability`` and then the input's others.
        ``interpolate`` adds a row on the straight line for each frame that a link skips, marked in an
        ``interpolated`` column.
        """
        if interpolate:
            filled = self._with_gaps_filled()
            table = filled.to_dataframe()
            return table.assign(interpolated=~table["id"].isin(self.cells.ids))
        if (self.parent_counts > 2).any():
            crowded = listed(self.cells.ids[self.parent_counts > 2])
            raise ValueError(f"a tracks table holds two parents at most, and id {crowded} has more")
        count, tracks = len(self.cells), self.track_ids
        last_link, first_link = np.full(count, -1), np.full(count, len(self.source))
        np.maximum.at(last_link, self.target, np.arange(len(self.source)))
        np.minimum.at(first_link, self.target, np.arange(len(self.source)))
        parent_ids, parent_rows = (
            np.append(self.cells.ids[self.source], -1),
            np.append(self.source, 0)[first_link],
        )

        # A track's parent is the track of its first detection's parent.
        numbers, firsts, member = np.unique(tracks, return_index=True, return_inverse=True)
        parent_tracks = np.where(
            (self.parent_counts[firsts] > 0) & (numbers >= 0), tracks[parent_rows[firsts]], -1
        )
        ours = {
            "track_id": tracks,
            "parent_track_id": parent_tracks[member],
            "parent_id": parent_ids[first_link],
        }
        if (self.parent_counts == 2).any():
            ours["second_parent_id"] = np.where(self.parent_counts == 2, parent_ids[last_link], -1)
        ours["link_probability"] = np.append(self.probabilities.link, np.nan)[first_link]
        ours["division_probability"] = self.probabilities.division

        table = self.cells.to_dataframe()
        split = 2 + len(self.cells.axes) + ("label" in table)
        return pd.concat([table.iloc[:, :split], pd.DataFrame(ours), table.iloc[:, split:]], axis=1)

    def _with_gaps_filled(self) -> "Lineage":
        cells, steps = self.cells, self.cells.time[self.target] - self.cells.time[self.source]
        link = np.repeat(np.arange(len(steps)), steps)  # One piece for each step of each link.
        done = np.arange(len(link)) - np.repeat(np.cumsum(steps) - steps, steps)
        new = done > 0
        a, b, share = self.source[link[new]], self.target[link[new]], done[new] / steps[link[new]]
        added = {
            name: cells[name][a] + share * (cells[name][b] - cells[name][a]) for name in ("t", *cells.axes)
        }
        added |= {"id": cells.ids.max(initial=-1) + 1 + np.arange(len(a)), "t": np.rint(added["t"])}
        table = cells.to_dataframe()
        whole = [name for name in table.select_dtypes("integer") if name not in added]
        table = pd.concat([table.astype(dict.fromkeys(whole, "Int64")), pd.DataFrame(added)])
        filled = Detections(table, cells.spacing, extent=cells.extent, sources=cells.sources)

        starts = cells.ids[self.source[link]]
        starts[new] = added["id"]
        ends = np.where(done == steps[link] - 1, cells.ids[self.target[link]], np.roll(starts, -1))
        order = np.argsort(filled.rows(table["id"]))
        owner = np.where(self.parent_counts[b] > 1, a, b)
        return Lineage(
            filled,
            filled.rows(starts),
            filled.rows(ends),
            track_ids=np.append(self.track_ids, self.track_ids[owner])[order],
            probabilities=Probabilities(
                self.probabilities.link[link], np.append(self.probabilities.division, share * np.nan)[order]
            ),
        )

    def to_networkx(self) -> "nx.DiGraph":
        """A directed graph over ids, with the tracks table on its nodes and ``probability`` on its edges."""
        import networkx as nx

        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(self.to_dataframe().set_index("id").to_dict("index").items())
        graph.add_weighted_edges_from(self.links.itertuples(index=False), weight="probability")
        return graph

    def to_napari(self) -> tuple[np.ndarray, dict[int, list[int]]]:
        """``data, graph`` for ``viewer.add_tracks(data, graph=graph)``, without the rejected detections."""
        data = np.column_stack([self.track_ids, *(self.cells[name] for name in ("t", *self.cells.axes))])
        data = data[~self.rejected]
        graph: dict[int, list[int]] = {}
        for parent, child in self.track_links.tolist():
            graph.setdefault(child, []).append(parent)
        return data[np.argsort(data[:, 0], kind="stable")], graph

    def __str__(self) -> str:
        counts = {
            "tracks": len(np.unique(self.track_ids[~self.rejected])),
            "links": len(self.source),
            "divisions": np.count_nonzero(self.child_counts > 1),
            "merges": np.count_nonzero(self.parent_counts > 1),
            "gaps": np.count_nonzero(self.cells.time[self.target] - self.cells.time[self.source] > 1),
            "rejected": np.count_nonzero(self.rejected),
        }
        return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "tracks")

    def summary(self) -> Mapping[str, Sequence[object]]:
        return {"detections": [self.cells], "found": [self], **self.origin}

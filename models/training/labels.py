"""From the links that someone has checked to a label on each candidate move and division."""

import dataclasses
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from optitrack.models.costs.cost import Cost
from optitrack.models.detections import Detections, listed
from optitrack.models.hypothesis import DIVISION, Hypotheses
from optitrack.models.lineage import Lineage

Links: TypeAlias = pd.DataFrame | Lineage | ArrayLike | None
#: What each classifier's costs price.
CLASSIFIERS = {"move": "link", "division": "division"}
ANSWERS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


@dataclass(frozen=True, eq=False)
class LabelledMovie:
    """A movie's candidate moves and divisions, each labelled 1, 0 or NaN (unknown).

    Attributes
    ----------
    candidates, labels
        Under "move" (every link, a division's two included) and "division".
    unreachable
        How many true links are not among the candidates.
    """

    hypotheses: Hypotheses
    candidates: dict[str, Hypotheses]
    labels: dict[str, np.ndarray]
    unreachable: int = 0
    _values: dict[tuple[int, str], tuple[Cost, np.ndarray]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, hypotheses: Hypotheses, links: Links = None) -> "LabelledMovie":
        """Label the hypotheses from a lineage, pairs of ids, or a table of ``source, target[, linked]``.

        A true link rules out every other link into its target. It rules out other links from its source only
        if the labels follow whole tracks: scattered links may each be one half of a division.
        """
        cells, count = hypotheses.cells, len(hypotheses.cells)
        true, false = checked_links(cells, links)
        parent, children = np.full(count, -1), np.bincount(true[:, 0], minlength=count)
        parent[true[:, 1]] = true[:, 0]
        ongoing = true[cells.time[true[:, 1]] < cells.time[true[:, 1]].max(initial=0), 1]
        whole_tracks = np.count_nonzero(children[ongoing]) > 0.85 * len(ongoing)
        settled = children >= (1 if whole_tracks else 2)

        def denied(source: np.ndarray, target: np.ndarray) -> np.ndarray:
            return np.isin(source.astype(np.int64) * count + target, false @ [count, 1])

        source, target, _ = hypotheses.distinct_links
        known = (parent[target] >= 0) | settled[source] | denied(source, target)
        move = np.where(known, parent[target] == source, np.nan)

        divisions = hypotheses.select(hypotheses.kind == DIVISION)
        mother, pair = divisions.source[:, :1], divisions.target
        # Taking a pair as known once one link is false would label far more of the false than of the true.
        known = settled[mother[:, 0]] if whole_tracks else (parent[pair] >= 0).all(axis=1)
        known = known | denied(mother, pair).any(axis=1)
        division = np.where(known, (parent[pair] == mother).all(axis=1), np.nan)

        return cls(
            hypotheses,
            {"move": as_hypotheses(cells, source, target), "division": divisions},
            {"move": move, "division": division},
            len(true) - int(np.nansum(move)),
        )

    def sample(self, move: float, division: float, seed: int = 0) -> "LabelledMovie":
        """The movie with these shares of its labels, drawn from the true and from the false separately."""
        random, labels = np.random.default_rng(seed), {}
        for name, share in {"move": move, "division": division}.items():
            labels[name] = np.full(len(self.labels[name]), np.nan)
            for answer in (0, 1):
                rows = np.flatnonzero(self.labels[name] == answer)
                labels[name][random.permutation(rows)[: round(share * len(rows))]] = answer
        return dataclasses.replace(self, labels=labels)

    def values(self, term: Cost, classifier: str) -> np.ndarray:
        """A term's unweighted value on each candidate of a classifier. Samples of the movie share them."""
        key = id(term), classifier  # The term is kept too, so that its id is not reused.
        if key not in self._values:
            self._values[key] = term, term.values(self.candidates[classifier])
        return self._values[key][1]

    def __str__(self) -> str:
        links, divisions = (int(np.nansum(labels)) for labels in self.labels.values())
        beyond = f" ({self.unreachable:,} more links are no candidates)" * bool(self.unreachable)
        return f"{self.hypotheses.cells}, with {links:,} true links and {divisions:,} divisions{beyond}"


def as_hypotheses(cells: Detections, source: np.ndarray, *targets: np.ndarray) -> Hypotheses:
    """Just these links or, given two targets, just these divisions."""
    rows = np.column_stack([source, *targets])
    links, divisions = (rows, ()) if len(targets) == 1 else ((), rows)
    return Hypotheses.of(cells, links=links, divisions=divisions, appear=(), disappear=(), reject=())


def checked_links(cells: Detections, links: Links) -> tuple[np.ndarray, np.ndarray]:
    """The (source, target) rows of the true links, and of the false."""
    table = _table(links)
    try:
        rows = cells.rows(_ids(cells, table[["source", "target"]].to_numpy()))
    except ValueError as error:
        raise ValueError(f"the labels name unknown detections: {error}") from error

    def refuse(which: ArrayLike, fault: str) -> None:
        if len(bad := table[np.asarray(which)]):
            raise ValueError(f"{fault}: {listed([f'{a} → {b}' for a, b in bad.iloc[:, :2].to_numpy()])}")

    true = table["linked"].to_numpy(bool)
    refuse(cells.t[rows[:, 0]] >= cells.t[rows[:, 1]], "a link's target must be later than its source")
    refuse(table.duplicated(["source", "target"]), "the labels contradict each other, as both linked and not")
    refuse(
        true & table.duplicated(["target", "linked"], keep=False),
        "the labels contradict each other, giving one detection two parents",
    )
    return rows[true], rows[~true]


def _ids(cells: Detections, given: np.ndarray) -> np.ndarray:
    """Ids for labels that hold text: the input's own names, or numbers. Anything else stays as it is."""
    if given.dtype.kind in "iuf":
        return given
    names = pd.Series(
        cells.ids, cells["input_id"].astype(str) if "input_id" in cells else cells.ids.astype(str)
    )
    known = names[~names.index.duplicated(keep=False)].to_dict()
    return np.array([known.get(str(name), str(name)) for name in given.ravel()], object).reshape(-1, 2)


def _table(links: Links) -> pd.DataFrame:
    if isinstance(links, Lineage):
        links = links.cells.ids[np.column_stack([links.source, links.target])]
    if not isinstance(links, pd.DataFrame):
        pairs = np.asarray(() if links is None else links)
        if pairs.size and pairs.shape[1:] != (2,):
            raise ValueError("labels are a lineage, pairs of ids, or a table of source, target[, linked]")
        links = pd.DataFrame(pairs.reshape(-1, 2), columns=["source", "target"])
    table = pd.DataFrame(links).rename(columns=lambda name: str(name).strip().lower())
    if not {"source", "target"} <= set(table):
        raise ValueError(f"labels need the columns source and target; found {listed(table.columns, 20)}")
    given = table.get("linked", pd.Series(1, table.index))
    linked = given.astype(str).str.strip().str.lower().map(ANSWERS)
    if linked.isna().any():
        raise ValueError(f"linked must be 1 or 0 in every row, not {listed(given[linked.isna()].unique())}")
    return table[["source", "target"]].assign(linked=linked).drop_duplicates()

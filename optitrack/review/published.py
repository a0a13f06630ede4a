"""The recommender of Li (2016, Algorithm 5), with its printed slips mended. A node is a port."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain

import numpy as np

from optitrack.models.hypothesis import GAP
from optitrack.review.claims import Partners
from optitrack.review.draft import Draft
from optitrack.review.ledger import Vote
from optitrack.review.strategy import Strategy, descending

CLUSTERS = 4
#: The start seeks this many wrong and this many correct nodes in each cluster, in at most so many questions.
EXAMPLES, MOST_TRIES = 2, 10
HEAVIEST = 8


class Published(Strategy):
    """Each annotator's ridge regression on node features picks the doubtful nodes of highest degree.

    Parameters
    ----------
    recommend
        If False, nodes are drawn at random.
    propagate
        If False, an answer only cuts the links that contradict it.
    threshold, batch
        The score ω above which a node is doubtful, and the number μ of questions in a round.
    audit
        The share of each round that is drawn from the nodes presumed right.
    """

    def __init__(
        self,
        recommend: bool = True,
        propagate: bool = True,
        *,
        threshold: float = 0.5,
        batch: int = 20,
        audit: float = 0.1,
        seed: int = 0,
    ) -> None:
        self.recommend, self.propagate = recommend, propagate
        self.threshold, self.batch, self.audit = threshold, batch, audit
        self._random = np.random.default_rng(seed)
        #: The size of the uncertain pool in each round.
        self.pool_sizes: list[int] = []
        self._rounds: defaultdict[str, deque[int]] = defaultdict(deque)
        self._asked: defaultdict[str, list[int]] = defaultdict(list)
        self._mistakes: defaultdict[str, dict[int, np.ndarray]] = defaultdict(dict)  # Their old features.
        self._weight: dict[int, int] = {}
        self._started: set[str] = set()
        self._solved: list[np.ndarray] = []
        self._features: np.ndarray | None = None
        self._scale: tuple[np.ndarray, np.ndarray] | None = None

    @cached_property
    def _open(self) -> np.ndarray:
        """Ports that have no answer, but for those that lead out of the movie."""
        time, ports = self.draft.cells.time, self.draft.everything
        return time[ports // 2] != np.where(ports & 1, time.max(initial=0), 0)

    @property
    def features(self) -> np.ndarray:
        """The standardised features of every node. The first is the cost, and the last the degree."""
        if self._features is None:
            raw = node_features(self.draft)
            self._scale = self._scale or (raw.mean(axis=0), raw.std(axis=0) + 1e-9)
            self._features = (raw - self._scale[0]) / self._scale[1]
        return self._features

    @cached_property
    def _clusters(self) -> list[np.ndarray]:
        """Each cluster's nodes, taking turns between the costliest, where errors are, and any at random."""
        from sklearn.cluster import KMeans

        ports = np.flatnonzero(self._open)
        count = min(CLUSTERS, len(np.unique(self.features[ports], axis=0)))
        labels = KMeans(count, n_init=3, random_state=0).fit_predict(self.features[ports]) if count else []
        groups = [ports[labels == k] for k in range(count)]
        return [
            np.column_stack(
                [group[np.argsort(-self.features[group, 0])], self._random.permutation(group)]
            ).ravel()
            for group in groups
        ]

    def hear(self, vote: Vote) -> None:
        name = vote.answer.annotator
        self._asked[name].append(vote.port)
        if self.recommend and vote.partners != self.draft.present(vote.port):
            self._mistakes[name][vote.port] = self.features[vote.port].copy()

    def update(self, standing: Mapping[int, Partners | None], solved: np.ndarray) -> None:
        for port, verdict in standing.items():
            votes = self.ledger.votes[port]
            self._open[port] = not votes
            if len(votes) > 1:
                self._weight[port] = min(2 ** (len(votes) - 1), HEAVIEST)
            for name, mistakes in self._mistakes.items():
                if name not in votes or verdict not in (None, votes[name].partners):
                    mistakes.pop(port, None)
        if len(solved):
            self._features = None
            self._solved += [solved] * self.propagate

    def ports(self, annotator: str) -> Iterator[int]:
        if self.recommend and annotator not in self._started:
            yield from self._start(annotator)
            self._started.add(annotator)
        queue = self._rounds[annotator]
        for again in (False, True):
            if again:
                queue.extend(self._round(annotator))
            while queue:
                if self._open[port := queue.popleft()] and not self.draft.facts.settle(np.array(port)):
                    yield port
        yield from np.flatnonzero(self._open).tolist()

    def _start(self, annotator: str) -> Iterator[int]:
        for nodes in self._clusters:
            asked = np.intersect1d(self._asked[annotator], nodes)
            wrong = np.isin(asked, list(self._mistakes[annotator])).sum()
            if min(wrong, len(asked) - wrong) < EXAMPLES and len(asked) < MOST_TRIES:
                yield from nodes[self._open[nodes]].tolist()

    def _round(self, annotator: str) -> list[int]:
        unseen = self._open & ~self.draft.facts.settle(self.draft.everything)
        if not self.recommend or not self._mistakes[annotator]:
            return self._draw(unseen, self.batch * (1 if self.recommend else 50))
        score = self._scores(annotator)
        fresh = unseen.copy()  # What has just been solved again is presumed right for a round.
        fresh[np.concatenate([np.empty(0, int), *self._solved])] = False
        self._solved = []
        uncertain = fresh & (score >= self.threshold / 2)
        self.pool_sizes.append(int(uncertain.sum()))
        audits = self._draw(unseen & ~uncertain, round(self.audit * self.batch))
        # Doubtful nodes go by degree, with ties by score. The others fill the round, by score.
        degree = (self.features[:, -1] - self.features[:, -1].min() + 1) * 1e6
        ranked = descending(np.where(fresh, score + degree * (score > self.threshold), -np.inf))
        return list(
            chain((port for _, port in zip(range(self.batch - len(audits)), ranked, strict=False)), audits)
        )

    def _draw(self, among: np.ndarray, count: int) -> list[int]:
        ports = np.flatnonzero(among)
        return self._random.choice(ports, min(count, len(ports)), replace=False).tolist()

    def _scores(self, annotator: str) -> np.ndarray:
        """Ridge regression with a free intercept and balanced classes. Mended nodes count as correct."""
        mistakes, asked = self._mistakes[annotator], np.array(self._asked[annotator])
        ports = np.append(list(mistakes), asked[~self._open[asked]])
        x = np.vstack([*mistakes.values(), self.features[ports[len(mistakes) :]]])
        y = np.arange(len(ports)) < len(mistakes)
        weight = len(y) / 2 / np.where(y, y.sum(), (~y).sum())
        for port, factor in self._weight.items():
            weight[ports == port] *= factor
        centre, mean = weight @ x / weight.sum(), weight @ y / weight.sum()
        weighted = (x - centre).T * weight
        profile = np.linalg.solve(weighted @ (x - centre) + np.eye(x.shape[1]), weighted @ (y - mean))
        return self.features @ profile + (mean - centre @ profile)


def node_features(draft: Draft) -> np.ndarray:
    """Li's Table 4.1 for each port: c_s, the detection's own features, c_g, l, c_t, c_h and the degree."""
    pool, cells, ports = draft.pool, draft.cells, draft.everything
    rows, partner = ports // 2, draft.partners(ports)[:, 0]
    step = np.linalg.norm(cells.positions[rows] - cells.positions[partner // 2], axis=1) * (partner >= 0)
    # The cascade's gate starts at a tenth of the mean step, and grows by 30 % until the link is made.
    enlargements = np.log((10 * step / (step.mean() or 1)).clip(1)) / np.log(1.3)
    enlargements[partner < 0] = enlargements.max()
    if draft.recorded is not None:
        enlargements = draft.recorded["enlargements"].to_numpy(float)[rows]

    tracks = draft.lineage().track_ids + 1
    length = np.bincount(tracks)[tracks]
    links = pool.ports[(pool.kind <= GAP) & pool.allowed][:, [0, 2]]
    counts = np.bincount(links.ravel(), minlength=len(ports))
    shortest = np.where(counts > 0, length.max(), length[rows])
    np.minimum.at(shortest, links.ravel(), length[links[:, ::-1].ravel() // 2])
    successors, predecessors = counts[ports | 1], counts[ports & ~1]
    own = [np.nan_to_num(cells[name].astype(float))[rows] for name in ("area", "intensity") if name in cells]
    return np.column_stack(
        [
            pool.cost[draft.holder[ports]],
            step,
            cells.border_distance[rows],
            *own,
            enlargements,
            shortest,
            successors,
            predecessors,
            successors + predecessors,
        ]
    )

"""The corrections to a model's costs that make its labels most probable, among all lineages.

The log-probability of the labels has the gradient Σ (q − p) × features over the candidates, where p is a
candidate's probability and q its probability given the labels. Each round finds both, and solves a
`TrainingModel` that has this gradient and treats the candidates as independent.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from optitrack.models.costs.batch import Batch
from optitrack.models.costs.cost import Cost
from optitrack.models.default import Plausible
from optitrack.models.hypothesis import DIVISION, REJECT, Hypotheses
from optitrack.models.lineage_model import LineageModel
from optitrack.models.training.context import Context, described
from optitrack.models.training.evidence import Evidence
from optitrack.models.training.examples import Examples
from optitrack.models.training.labels import CLASSIFIERS, LabelledMovie
from optitrack.models.training.learned import hinges
from optitrack.models.training.lineages import Opinion
from optitrack.models.training.losses import Arrays, Loss, Trial, Trials
from optitrack.models.training.model import TrainingModel, TrainingSolution
from optitrack.models.training.weights import Weights
from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.binary import BinaryProgram
from optitrack.solvers.marginals import marginals
from optitrack.solvers.progress import progress

#: Rounds stop once one fails to bring the probabilities this much closer to the labels.
ROUNDS, LEAST_GAIN, STEPS = 12, 0.02, (0.6, 0.2, 0.05)
#: The prior's deviation, in logits for each deviation of a feature: a term that the user chose,
#: which may know what the model does not; any other term; and a feature of the context.
CHOSEN_SCALE, TERM_SCALE, CONTEXT_SCALE = 3.0, 0.3, 0.12
#: Factors on that prior's precision, and the sets of frames that choose among them.
CAUTIONS, FOLDS = (1.0, 0.25, 5.0, 40.0), (0, 1, 2)
#: The cost that rules a hypothesis out, beyond what any is worth.
FORBIDDEN = 40.0


@dataclass(frozen=True, eq=False)
class Lesson:
    """A movie's model, with changes to the logits of its candidate moves and divisions."""

    model: LineageModel
    movie: LabelledMovie
    true: np.ndarray
    false: np.ndarray

    def changes(self, weights: Weights) -> Arrays:
        """What the learned terms and the bias do to the logits, from the values that the movie has kept."""
        movie, changes = self.movie, {}
        for (name, kind), bias in zip(CLASSIFIERS.items(), weights.bias, strict=True):
            shares = (each.of(movie.values(each.term, name)) for each in weights.learned if each.kind == kind)
            changes[name] = -sum(shares, np.full(len(movie.labels[name]), bias))
        return changes

    @cached_property
    def _holds(self) -> sparse.csr_array:
        return self.movie.hypotheses.distinct_links[2].tocsr()

    def _program(self, changes: Arrays | None, forbidden: np.ndarray | bool = False) -> BinaryProgram:
        h, cost = self.movie.hypotheses, self.model.cost.copy()
        if changes:
            cost -= self._holds @ changes["move"]
            cost[h.kind == DIVISION] -= changes["division"]
        if np.any(forbidden):
            cost += (FORBIDDEN + np.ptp(cost[h.kind > DIVISION])) * forbidden
        return BinaryProgram(cost, self.model.program.rows)

    def opinion(self, changes: Arrays | None = None, forbidden: np.ndarray | bool = False) -> Opinion:
        """How probable each candidate is, given its rivals."""
        h, p = self.movie.hypotheses, marginals(self._program(changes, forbidden))
        real = np.ones(len(h.cells))
        real[h.target[h.kind == REJECT, 0]] -= p[h.kind == REJECT]
        chances = {"move": p @ self._holds, "division": p[h.kind == DIVISION]}
        return Opinion({name: logit(each.clip(1e-6, 1 - 1e-6)) for name, each in chances.items()}, real)

    @cached_property
    def untrained(self) -> Opinion:
        return self.opinion()

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.of(self.movie.hypotheses, self.true, self.false, expit(self.untrained.logits["move"]))

    @property
    def slant(self) -> float:
        """Large if most labels contradict the model: they were chosen for that, so the rest is right."""
        return 4 * self.evidence.missed**4

    def mistakes(self, changes: Arrays | None = None) -> int:
        """How many hypotheses of the best lineage the labels contradict."""
        return int(solve(self._program(changes)).x @ self.evidence.ruled_out)

    def unjudged(self, name: str) -> np.ndarray:
        """A mask of a classifier's candidates of which the labels say nothing."""
        h, judged = self.movie.hypotheses, self.evidence.judged
        return ~judged[h.kind == DIVISION] if name == "division" else ~judged @ self._holds > 0


@dataclass(frozen=True, eq=False)
class Surprise(Loss):
    """−Σ ln(1 − p + p·eˡ) over a classifier's candidates, where labels add ``evidence`` l to each logit.

    Up to a constant, it is the cross-entropy if the evidence is certain, and nothing if there is none.
    """

    classifier: str
    evidence: np.ndarray

    def __call__(self, trials: Trials) -> tuple[float, Arrays]:
        trial = trials[self.classifier]
        free, given = trial.logits, trial.logits + self.evidence
        value = (np.logaddexp(0, free) - np.logaddexp(0, given)).sum()
        return value, {self.classifier: (expit(free) - expit(given)) @ trial.examples.design}


@dataclass(frozen=True, eq=False)
class Restraint(Loss):
    """A Gaussian prior with this ``precision`` matrix on a classifier's weights plus those ``so_far``."""

    classifier: str
    precision: np.ndarray
    so_far: np.ndarray

    def __call__(self, trials: Trials) -> tuple[float, Arrays]:
        total = self.so_far + trials[self.classifier].weights
        return total @ self.precision @ total / 2, {self.classifier: self.precision @ total}


class _Design:
    """One classifier's features on all movies, scaled so that their weights have a standard prior."""

    def __init__(
        self,
        name: str,
        lessons: Sequence[Lesson],
        start: Weights,
        opinions: Sequence[Opinion],
        chosen: Sequence[Cost],
    ) -> None:
        self.kind, movies = CLASSIFIERS[name], [lesson.movie for lesson in lessons]
        self.learned = [each for each in start.learned if each.kind == self.kind]
        self.ends = np.cumsum([len(movie.labels[name]) for movie in movies])
        times = [movie.hypotheses.cells.time[movie.candidates[name].source[:, 0]] for movie in movies]
        self.fold = np.unique(np.concatenate(times), return_inverse=True)[1] % len(FOLDS)
        columns = [
            column
            for each in self.learned
            for column in hinges(np.concatenate([m.values(each.term, name) for m in movies]), each.knots).T
        ]
        self.context, values = _context(start, self.kind, [movie.candidates[name] for movie in movies])
        of_terms = [CHOSEN_SCALE if id(each.term) in map(id, chosen) else TERM_SCALE for each in self.learned]
        scales = np.repeat([*of_terms, CONTEXT_SCALE], [*(len(e.slopes) for e in self.learned), len(values)])
        self.rows = np.array([*columns, *values], np.float32).reshape(len(scales), self.ends[-1]).T

        logits = np.concatenate([opinion.logits[name] for opinion in opinions])
        likely = self.rows[logits >= min(-7, np.quantile(logits, 0.8))] if len(logits) else np.zeros((1, 0))
        self.mean, spread = likely.mean(axis=0, dtype=float), likely.std(axis=0, dtype=float)
        self.factors = scales / np.where(spread > 1e-5 * np.abs(self.mean), spread, np.inf)
        self.rows -= self.mean
        self.rows *= self.factors

        # The model's own beliefs count as weak labels where there are no others.
        trust = [each.unjudged(name) * (0.02 + each.slant) for each in lessons]
        stiffness = np.concatenate(trust) * expit(logits) * expit(-logits)
        rows = np.flatnonzero(stiffness > 1e-6)
        design = np.column_stack([self.rows[rows], np.ones(len(rows))])
        self.prior = np.diag(np.append(np.ones(len(scales)), TERM_SCALE**-2))
        self.anchor = (design.T * stiffness[rows]) @ design

    def changes(self, weights: np.ndarray) -> list[np.ndarray]:
        """What these weights add to the logits of each movie."""
        return np.split(self.rows @ weights[:-1].astype(np.float32) + weights[-1], self.ends[:-1])

    def added_to(self, start: Weights, weights: np.ndarray) -> Weights:
        slopes = -weights[:-1] * self.factors
        bias = np.add(
            start.bias, (np.array([*CLASSIFIERS.values()]) == self.kind) * -(weights[-1] + slopes @ self.mean)
        )
        *parts, rest = np.split(slopes, np.cumsum([len(each.slopes) for each in self.learned], dtype=int))
        learned = [each for each in start.learned if each.kind != self.kind] + [
            dataclasses.replace(each, slopes=tuple((each.slopes + part).tolist()))
            for each, part in zip(self.learned, parts, strict=True)
        ]
        context = [dataclasses.replace(self.context, slopes=tuple(rest.tolist()))] if self.context else []
        return dataclasses.replace(
            start, learned=learned, bias=bias.tolist(), context=[*start.context, *context]
        )


def _context(
    start: Weights, kind: str, candidates: Sequence[Hypotheses]
) -> tuple[Context | None, list[np.ndarray]]:
    """A term with no slopes yet, and the values of its features, if the model is the default."""
    if not isinstance(search := start.search, Plausible):
        return None, []
    blocks = [
        {name: values.astype(np.float32) for name, values in block.items()}
        for h in candidates
        for block in described(search, Batch.of_events(kind, h))
    ]
    names = list(blocks[0]) if blocks else []
    features = {name: np.concatenate([block.pop(name) for block in blocks]) for name in names}
    ranges = {name: np.quantile(values, [0.001, 0.999]).tolist() for name, values in features.items()}
    if not (ranges := {name: (low, high) for name, (low, high) in ranges.items() if high > low + 1e-4}):
        return None, []
    looks = set.intersection(*(set(search.calibration(h.cells).movie.looks) for h in candidates))
    lows, highs = zip(*ranges.values(), strict=True)
    term = Context(kind, search, tuple(sorted(looks)), tuple(ranges), (0.0,) * len(ranges), lows, highs)
    return term, [features[name].clip(*ends) for name, ends in ranges.items()]


def corrected(
    lessons: Sequence[Lesson], start: Weights, chosen: Sequence[Cost], solver: str
) -> tuple[Weights, list[Arrays]]:
    """``start`` with corrections from the labels, and all that it then does to each lesson's logits."""
    before = [lesson.changes(start) for lesson in lessons]
    opinions = [lesson.opinion(changes) for lesson, changes in zip(lessons, before, strict=True)]
    designs = {name: _Design(name, lessons, start, opinions, chosen) for name in CLASSIFIERS}

    def changes(weights: Arrays) -> list[Arrays]:
        added = {name: design.changes(weights[name]) for name, design in designs.items()}
        return [{name: each[name] + added[name][k] for name in designs} for k, each in enumerate(before)]

    def logits(weights: Arrays) -> Mapping[str, np.ndarray]:
        """Each classifier's (2, candidates) logits, without the labels and given them."""
        found = [
            [lesson.opinion(each, mask) for mask in (lesson.evidence.unasked, lesson.evidence.ruled_out)]
            for lesson, each in zip(lessons, changes(weights), strict=True)
        ]
        return {name: np.hstack([[each.logits[name] for each in pair] for pair in found]) for name in designs}

    weights = {name: np.zeros(len(design.prior)) for name, design in designs.items()}
    current = logits(weights)
    caution = max(_caution(designs, weights, current, solver), *(2 * each.slant for each in lessons))
    for _ in progress(range(ROUNDS), "Training"):
        trials = _round(designs, weights, current, caution).solve(solver).trials
        last = _disagreement(current)
        for share in STEPS:
            tried = {name: each + share * trials[name].weights for name, each in weights.items()}
            if _disagreement(revised := logits(tried)) < last:
                weights, current = tried, revised
                break
        if _disagreement(current) >= (1 - LEAST_GAIN) * last:
            break
    for name, design in designs.items():
        start = design.added_to(start, weights[name])
    return start, changes(weights)


def _round(
    designs: Mapping[str, _Design],
    so_far: Arrays,
    logits: Arrays,
    caution: float,
    folds: Sequence[int] = FOLDS,
) -> TrainingModel[TrainingSolution]:
    examples, losses = {}, list[Loss]()
    for name, design in designs.items():
        free, given = logits[name]
        rows = np.flatnonzero((np.abs(expit(free) - expit(given)) > 1e-3) & np.isin(design.fold, folds))
        examples[name] = Examples(design.rows[rows], offset=free[rows], standardise=False)
        precision = caution * design.prior + design.anchor
        losses += [Surprise(name, (given - free)[rows]), Restraint(name, precision, so_far[name])]
    return TrainingModel(examples, losses)


def _caution(designs: Mapping[str, _Design], zero: Arrays, logits: Arrays, solver: str) -> float:
    """The factor on the prior's precision at which a round best predicts the labels of frames left out."""

    def surprise(caution: float, fold: int) -> float:
        fitted = _round(designs, zero, logits, caution, np.setdiff1d(FOLDS, fold).tolist()).solve(solver)
        left_out = _round(designs, zero, logits, caution, [fold])
        trials = {name: Trial(each, fitted.trials[name].weights) for name, each in left_out.examples.items()}
        return sum(loss(trials)[0] for loss in left_out.losses if isinstance(loss, Surprise))

    return min(CAUTIONS, key=lambda caution: sum(surprise(caution, fold) for fold in FOLDS))


def _disagreement(logits: Arrays) -> float:
    """How much the labels change the probabilities."""
    return sum(np.square(expit(free) - expit(given)).sum() for free, given in logits.values())

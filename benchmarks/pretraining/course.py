"""What the networks are fitted to, and in what order."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.common import Case, cases
from benchmarks.pretraining.examples import Example
from benchmarks.pretraining.fitting import Lesson, fit, untrained
from benchmarks.pretraining.worlds import World
from optitrack.models.default.networks import Networks
from optitrack.solvers.progress import progress

#: Detections in a lesson, and the hypotheses beyond which it is too hard to be worth its time.
SIZE, MOST_HYPOTHESES = 1500, 25_000
EXCERPTS, REAL_SHARE = 120, 0.45


def simulated(count: int) -> list[Lesson]:
    lessons = []
    for seed in progress(range(count), "Simulating"):
        rng = np.random.default_rng([0, seed])
        if len((example := World(rng, SIZE).example()).t) > 1:
            lessons.append(Lesson.of(example.spoiled(rng)))
    return [lesson for lesson in lessons if len(lesson.labels) < MOST_HYPOTHESES]


def excerpts(family: list[Case]) -> list[Lesson]:
    rng, examples = np.random.default_rng(1), [Example.of(case.truth) for case in family]
    return [
        Lesson.of(examples[k % len(examples)].excerpt(rng, 2 * SIZE).spoiled(rng)) for k in range(EXCERPTS)
    ]


def drawing(simulations: list[Lesson], families: list[list[Lesson]]) -> Callable[[], Lesson]:
    rng = np.random.default_rng(2)

    def draw() -> Lesson:
        pool = (
            families[rng.integers(len(families))] if families and rng.random() < REAL_SHARE else simulations
        )
        return pool[rng.integers(len(pool))]

    return draw


def course(data: Path, worlds: int, steps: int, final_steps: int) -> Iterator[tuple[str | None, Networks]]:
    """The networks that saw every family of cases (None), and then those that left out each."""
    found, simulations = cases(data), simulated(worlds)
    real = {
        name: excerpts([case for case in found if case.family == name])
        for name in dict.fromkeys(case.family for case in found)
    }
    base = fit(untrained(simulations[0], np.random.default_rng(3)), drawing(simulations, []), steps, 4e-3)
    for left_out in (None, *real):
        families = [lessons for name, lessons in real.items() if name != left_out]
        yield left_out, fit(base, drawing(simulations, families), final_steps, 1.2e-3)

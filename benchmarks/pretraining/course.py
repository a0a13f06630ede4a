"""What the networks are fitted to, and in what order."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import Case, cases
from benchmarks.pretraining.colonies import Colony
from benchmarks.pretraining.examples import Example
from benchmarks.pretraining.fitting import Lesson, fit, untrained
from benchmarks.pretraining.worlds import World
from optitrack.models.default.networks import Networks

#: Detections in a lesson, and the hypotheses beyond which it is too hard to be worth its time.
SIZE, MOST_HYPOTHESES = 1500, 25_000
EXCERPTS, REAL_SHARE, COLONY_SHARE = 120, 0.45, 0.08


def simulated(count: int, rng: np.random.Generator) -> list[Lesson]:
    lessons = []
    for _ in range(count):
        world = Colony if rng.random() < COLONY_SHARE else World
        if len((example := world(rng, SIZE).example()).t) > 1:
            lessons.append(Lesson.of(example.spoiled(rng)))
    return [lesson for lesson in lessons if len(lesson.labels) < MOST_HYPOTHESES]


def excerpts(family: list[Case], rng: np.random.Generator) -> list[Lesson]:
    examples = [Example.of(case.truth) for case in family]
    return [
        Lesson.of(examples[k % len(examples)].excerpt(rng, 2 * SIZE).spoiled(rng)) for k in range(EXCERPTS)
    ]


def drawing(
    simulations: list[Lesson], families: list[list[Lesson]], rng: np.random.Generator
) -> Callable[[], Lesson]:
    def draw() -> Lesson:
        pool = (
            families[rng.integers(len(families))] if families and rng.random() < REAL_SHARE else simulations
        )
        return pool[rng.integers(len(pool))]

    return draw


def course(data: Path, worlds: int, steps: int, final_steps: int, seed: int) -> dict[str | None, Networks]:
    """The networks that saw every family of cases (None), and those that left out each."""
    rng, found = np.random.default_rng(seed), cases(data)
    real = {
        name: excerpts([case for case in found if case.family == name], rng)
        for name in dict.fromkeys(case.family for case in found)
    }
    simulations = simulated(worlds, rng)
    base = fit(untrained(simulations[0], rng), drawing(simulations, [], rng), steps, 4e-3)
    fitted = {}
    for left_out in (None, *real):
        families = [lessons for name, lessons in real.items() if name != left_out]
        fitted[left_out] = fit(base, drawing(simulations, families, rng), final_steps, 1.2e-3)
    return fitted

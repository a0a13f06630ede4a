"""The default model, on simulated movies that it never saw and on tiny ones with one right answer."""

import numpy as np
import pandas as pd
import pytest

import optitrack as ot
from optitrack.models import constraints, costs
from optitrack.models.default.nearest import nearest
from optitrack.simulate import dividing_cells


def links(source, **overrides):
    found = ot.track(source, verbose=False, **overrides).links
    return set(zip(found.source, found.target, strict=True))


def table(rows):
    return pd.DataFrame(rows, columns=["t", "y", "x"])


def walkers(count=60, frames=12, step=1.0, seed=0):
    """Particles about 20 apart, and their true links."""
    rng = np.random.default_rng(seed)
    paths = rng.uniform(0, 30 * count**0.5, (count, 2)) + rng.normal(0, step, (frames, count, 2)).cumsum(
        axis=0
    )
    rows = np.column_stack([np.repeat(range(frames), count), paths.reshape(-1, 2)])
    return table(rows), {(row, row + count) for row in range(count * (frames - 1))}


@pytest.fixture(scope="module")
def movie():
    return dividing_cells(count=30, frames=30, missed=0.02, false=0.02, seed=5)


def test_it_tracks_dividing_cells_with_missed_and_false_detections(movie):
    scores = ot.evaluate(ot.track(movie.cells, verbose=False), movie.truth)
    assert scores.link_errors < 0.02 * scores.true_links
    assert scores.division_f1 > 0.85


@pytest.mark.parametrize("factor", [0.01, 100])
def test_units_axes_and_row_order_do_not_matter(movie, factor):
    plain = movie.cells.to_dataframe()[["id", "t", "y", "x"]].round()
    changed = plain.assign(y=plain.x * factor, x=plain.y * factor).sample(frac=1, random_state=0)
    assert links(changed) == links(plain)


@pytest.mark.parametrize("step", [0, 0.01, 1])
def test_particles_do_not_divide(step):
    particles, true = walkers(step=step)
    found = links(particles)
    assert len({source for source, _ in found}) == len(found)
    assert len(found ^ true) <= 0.01 * len(true)


@pytest.mark.parametrize("count", [8, 60, 400])
def test_a_jolt_of_the_stage_changes_nothing(count):
    particles, _ = walkers(count, frames=6)
    assert links(particles.assign(x=particles.x + 120 * (particles.t > 2))) == links(particles)


TINY = {
    "nothing": ([], set()),
    "one detection": ([(4, 1, 1)], set()),
    "one frame": ([(0, 0, 0), (0, 5, 5)], set()),
    "one link": ([(0, 0, 0), (1, 3, 4)], {(0, 1)}),
    "one still cell": ([(t, 7, 7) for t in range(4)], {(0, 1), (1, 2), (2, 3)}),
    "missing frames": ([(t, 0, 2 * t) for t in (0, 1, 2, 3, 6)], {(0, 1), (1, 2), (2, 3), (3, 4)}),
    "every second frame": (
        [(t, 0, t) for t in range(7)] + [(t, 60, t) for t in (0, 2, 4, 6)],
        {(k, k + 1) for k in (0, 1, 2, 3, 4, 5, 7, 8, 9)},
    ),
    "one division": (
        [(t, 20, 20 + t) for t in range(4)]
        + [(t, 20 + side * (t - 1), 20 + t) for side in (-1, 1) for t in (4, 5, 6)],
        {(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6), (3, 7), (7, 8), (8, 9)},
    ),
    "crossing": (
        [(t, 3 * t, 3 * t) for t in range(10)] + [(t, 27 - 3 * t, 3 * t) for t in range(10)],
        {(k, k + 1) for k in range(19) if k != 9},
    ),
    "one leaves and another comes": (
        [(t, 0, t) for t in range(8)]
        + [(t, 90, t) for t in range(4)]
        + [(t, 40, 150 + t) for t in range(4, 8)],
        {(k, k + 1) for k in range(15) if k not in (7, 11)},
    ),
}


@pytest.mark.parametrize("name", TINY)
def test_tiny_movies(name):
    rows, true = TINY[name]
    assert links(table(rows)) == true
    assert not ot.track(table(rows), verbose=False).rejected.any()


def test_two_detections_at_one_place_make_two_tracks():
    lineage = ot.track(table([(t, 5, t) for t in range(5)] * 2), verbose=False)
    assert np.bincount(lineage.track_ids).tolist() == [0, 5, 5]


def test_estimates_are_printed_in_the_movies_units(capsys):
    particles, _ = walkers(200, step=2)
    cells = ot.Detections(particles.assign(x=particles.x + 3 * particles.t))
    ot.track(cells)
    assert "step=" in capsys.readouterr().err
    estimates = ot.default_model(cells).hypotheses.search.calibration(cells).estimates
    assert estimates["step"] == pytest.approx(
        2 * 1.06, rel=0.1
    )  # The geometric mean of a Rayleigh distribution.
    assert estimates["drift"] == pytest.approx((0, 3), abs=0.3)
    assert abs(estimates["persistence"]) < 0.1
    assert estimates["division_rate"] < 0.002


def test_overrides(movie):
    def found(**overrides):
        lineage = ot.track(movie.cells, verbose=False, **overrides)
        time, where = movie.cells.time, movie.cells.positions
        return {
            "divisions": (lineage.child_counts == 2).sum(),
            "gaps": (time[lineage.target] - time[lineage.source] > 1).sum(),
            "rejects": lineage.rejected.sum(),
            "long": (np.linalg.norm(where[lineage.target] - where[lineage.source], axis=1) > 5.001).sum(),
        }

    assert all(found().values())
    assert not any(found(division_rate=0, missed_rate=0, false_rate=0, max_distance=5).values())
    assert found(max_gap=0)["gaps"] == 0
    given = {
        "step": 3.0,
        "tails": 0.9,
        "persistence": 0.5,
        "flow": 0.5,
        "entry_rate": 0.1,
        "drift": (1.0, 0.0),
    }
    estimates = ot.default_model(movie.cells, **given).hypotheses.search.calibration(movie.cells).estimates
    assert {name: estimates[name] for name in given} == {name: pytest.approx(given[name]) for name in given}
    with pytest.raises(ValueError, match="no setting 'speed'"):
        found(speed=1)
    with pytest.raises(ValueError, match="division_rate must be from 0 to 1"):
        found(division_rate=2)


def test_it_is_a_model_like_any_other(movie, tmp_path):
    model = ot.default_model(movie.cells, max_gap=1).add_costs(0.1 * costs.Distance())
    first, last = movie.cells.ids[[0, -1]]
    forced = model.add_constraints(constraints.Link(first, last))
    assert (first, last) in forced.solve().lineage.to_networkx().edges
    forced.save(tmp_path / "model.toml")
    again = ot.LineageModel.load(tmp_path / "model.toml", ot.Detections(movie.cells.to_dataframe()))
    assert again.solve("highs").objective == pytest.approx(forced.solve().objective)


def test_nearest_equals_sorting_all_distances():
    rng = np.random.default_rng(0)
    points, queries = rng.normal(size=(50, 3)), rng.normal(size=(30, 3))
    points = points[np.argsort(points[:, 0])]
    rows, _ = nearest(points, np.array([0, 50]), queries, np.zeros(30, int), 4)
    assert (rows == np.argsort(np.linalg.norm(queries[:, None] - points, axis=2))[:, :4]).all()


@pytest.mark.parametrize("name", ["epidermis-1", "nuclei-fast", "embryo-noisy"])
def test_real_movies_beat_laptracks_defaults_on_networks_that_never_saw_them(data, name):
    from benchmarks.common import cases

    (case,) = cases(data, [name])
    assert (
        ot.evaluate(case.default_model().solve().lineage, case.truth).link_errors
        < case.peers.laptrack_default
    )


def test_a_jolt_is_found_in_a_restless_sheet(data):
    table = pd.read_csv(data / "lineage" / "epidermis-1" / "detections.csv")
    jolt = 80 * np.array([np.sin(9.9), np.cos(9.9)])
    jolted = table.assign(**table[["y", "x"]] + np.outer(table.t >= 9, jolt))
    true = set(map(tuple, pd.read_csv(data / "lineage" / "epidermis-1" / "links.csv").to_numpy().tolist()))
    # A half-found jolt costs about 40 more errors here. Near ties come and go by a few.
    assert len(links(jolted) ^ true) < len(links(table) ^ true) + 15

"""`TrackletModel` against enumeration, and its parts against worked examples."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import optitrack as ot
from optitrack.models import constraints, costs
from optitrack.models.strips import Strips
from optitrack.models.tracklets import Gates, Tracklets
from optitrack.solvers.dispatch import solve
from optitrack.solvers.forms.assignment import Assignment
from optitrack.solvers.result import Status

PROGRAMS = ["auto", "native", "highs", "scipy", "ortools.cp_sat", "ortools.scip", "pulp", "cvxpy"]
ASSIGNMENTS = [*PROGRAMS, "ortools.flow", "networkx"]
TERMS = [
    costs.Distance(),
    costs.Gap(0.5),
    *(costs.Constant(3, kind) for kind in ("appear", "disappear")),
    costs.Division(-0.5),
    costs.Merge(-0.25),
    costs.Reject(5.5),
]


def scattered(seed, count=7):
    """Tracklets of one or two detections, and each one's (t, y, x) at its head and tail."""
    rng = np.random.default_rng(seed)
    heads = np.column_stack([rng.integers(0, 5, count), rng.uniform(0, 4, (count, 2))])
    long = rng.random(count) < 0.5
    tails = heads + long[:, None] * np.column_stack([np.ones(count), rng.normal(0, 0.5, (count, 2))])
    cells = ot.Detections(dict(zip("tyx", np.vstack([heads, tails[long]]).T, strict=True)), extent=(6, 4, 4))
    previous = np.full(len(cells), -1)
    previous[cells.rows(count + np.arange(long.sum()))] = cells.rows(np.flatnonzero(long))
    return Tracklets(cells, previous), heads, tails


def cheapest(heads, tails, branching):
    """The least cost under TERMS, with every event written out from the coordinates alone."""
    every = range(len(heads))
    gap = heads[None, :, 0] - tails[:, None, 0] - 1
    cost = cdist(tails[:, 1:], heads[:, 1:]) + 0.5 * gap
    links = [(i, j) for i in every for j in every if 0 <= gap[i, j] <= 1]
    events = [(cost[i, j], {("out", i), ("in", j)}) for i, j in links]
    events += [(3, {(side, i)}) for i in every for side in ("in", "out")]
    events += [(5.5, {("in", i), ("out", i)}) for i in every]
    for (i, j), (k, m) in ((a, b) for a in links for b in links if a < b and branching):
        if i == k or j == m:
            ports = {("out", i), ("out", k), ("in", j), ("in", m)}
            events.append((cost[i, j] + cost[k, m] - (0.5 if i == k else 0.25), ports))

    @cache
    def best(left):
        if not left:
            return 0
        return min(
            cost + best(left - ports) for cost, ports in events if min(left) in ports and ports <= left
        )

    return best(frozenset((side, i) for i in every for side in ("in", "out")))


def model_of(tracklets, branching):
    gates = Gates(99, max_gap=1, neighbours=20, divisions=branching, merges=branching, sibling_gap=1)
    return ot.TrackletModel(gates(tracklets), TERMS)


@pytest.mark.parametrize(
    ("backend", "branching"), [(name, True) for name in PROGRAMS] + [(name, False) for name in ASSIGNMENTS]
)
def test_every_backend_finds_the_enumerated_optimum(backend, branching):
    kinds = set()
    for seed in range(6):
        tracklets, heads, tails = scattered(seed)
        model = model_of(tracklets, branching)
        solution = model.solve(backend)
        assert branching or isinstance(model.lower(), Assignment)
        assert solution.status is Status.OPTIMAL
        assert solution.objective == pytest.approx(cheapest(heads, tails, branching), abs=1e-5)
        found = solution.lineage
        plain = ot.Lineage(found.cells, found.source, found.target, rejected=found.rejected)
        assert found.track_ids.tolist() == plain.track_ids.tolist()
        kinds |= set(model.columns.to_dataframe()["kind"][solution.x > 0])
    assert kinds >= {"move", "gap", "appear", "disappear", "reject", *["division", "merge"] * branching}


@pytest.mark.parametrize("branching", [True, False])
def test_compare_shows_the_backends_agreeing(branching):
    tracklets, heads, tails = scattered(0)
    table = ot.compare(model_of(tracklets, branching))
    solved = table[table["status"] == "optimal"]
    assert set(solved["solver"]) >= set((PROGRAMS if branching else ASSIGNMENTS)[1:])
    assert solved["objective"].to_numpy(float) == pytest.approx(cheapest(heads, tails, branching), abs=1e-5)


def test_an_assignment_keeps_pairs_that_cost_nothing_and_reports_when_there_is_none():
    form = Assignment(np.array([0.0, 1, 1, 0]), np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1]))
    assert solve(form, "scipy").x.tolist() == [1, 0, 0, 1]
    crowded = Assignment(np.ones(2), np.array([0, 1]), np.array([0, 0]))
    assert solve(crowded, "scipy").status is Status.INFEASIBLE


@pytest.fixture
def two_runs():
    table = {"t": [0, 1, 2, 4, 5], "y": [0] * 5, "x": [0, 1, 3, 8, 12], "area": [5, 6, 7, 8, 9]}
    return Tracklets(ot.Detections(table, spacing=(1, 2)), np.array([-1, 0, 1, -1, 3]))


def test_tracklets_are_a_table_of_their_ends(two_runs):
    table = two_runs.to_dataframe()
    assert table["id"].tolist() == [0, 2, 3, 4]
    assert table["area"].tolist() == [5, 7, 8, 9]
    assert table["tracklet_length"].tolist() == [3, 3, 2, 2]
    assert table["velocity_x"].tolist() == [0, 1.5, 0, 4]
    assert table["onward_velocity_x"].tolist() == [1.5, 0, 4, 0]
    assert two_runs.velocity()[:, 1].tolist() == [0, 3, 0, 8]


def test_a_users_term_prices_tracklets_and_is_explained(two_runs):
    @costs.term("link")
    def growth(h):
        return h.target["area"] - h.source["area"]

    solution = ot.TrackletModel(Gates(20, 1)(two_runs), [2 * growth, costs.Appear(5)]).solve()
    assert solution.lineage.track_ids.tolist() == [1] * 5
    assert solution.explain(3)["growth"].iloc[0] == 2


def test_a_constraint_inside_a_tracklet_is_refused(two_runs):
    with pytest.raises(ValueError, match="no tracklet's end"):
        ot.TrackletModel(Gates(20)(two_runs), TERMS, [constraints.NoLink(0, 1)])


@pytest.mark.parametrize("axes", [2, 3])
def test_strips_find_the_same_neighbours_as_all_distances(axes):
    rng = np.random.default_rng(axes)
    points, time = rng.integers(0, 12, (90, axes)), np.sort(rng.choice([0, 1, 3, 10**9], 90))
    queries, when = rng.uniform(-3, 15, (200, axes)).round(), rng.choice([-1, 0, 1, 2, 3, 10**9], 200)
    radius = rng.choice([0, 2, 5, np.inf], 200)
    every = cdist(queries, points)
    every[(when[:, None] != time) | (every > radius[:, None])] = np.inf
    distances, rows = Strips(points, time).nearest(queries, when, 3, radius)
    assert distances == pytest.approx(np.sort(every)[:, :3])
    assert np.where(rows < 0, np.inf, np.take_along_axis(every, rows, 1)) == pytest.approx(distances)

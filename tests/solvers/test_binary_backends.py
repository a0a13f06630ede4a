"""One suite of problems, run on every backend and checked against brute force."""

import functools
import itertools

import numpy as np
import pytest

from optitrack.solvers import BinaryProgram, MinCostFlow, Options, Rows, Status, solve
from optitrack.solvers.backend import find
from optitrack.solvers.native import pieces, relaxation

BINARY = ["native", "highs", "scipy", "ortools.cp_sat", "ortools.scip", "pulp", "cvxpy"]
COSTS = {
    "plain": lambda rng, n: rng.uniform(0, 10, n),
    "ties": lambda rng, n: rng.integers(0, 3, n).astype(float),
    "zero": lambda rng, n: np.zeros(n),
    "negative": lambda rng, n: rng.normal(-1, 3, n),
    "tiny": lambda rng, n: rng.uniform(0, 1e-8, n),
    "mixed": lambda rng, n: rng.uniform(0, 1, n) * rng.choice([1e-3, 1, 1e4], n),
}


def random_program(rng, costs, ports=5, size=13):
    """Set partitioning with odd cycles, and perhaps an exclusion row and a general one."""
    matrix = np.zeros((ports, size))
    matrix[:, :ports] = np.diag(rng.random(ports) < 0.85)
    for column in range(ports, size):
        matrix[rng.choice(ports, rng.integers(2, 4), replace=False), column] = 1
    parts = [Rows.of(matrix, 1, 1)]
    if rng.random() < 0.4:
        parts.append(Rows.sums([rng.choice(size, 3, replace=False)], size, lower=2))
    if rng.random() < 0.4:
        lower = rng.choice([-np.inf, -0.5, 1])
        parts.append(
            Rows.of(rng.integers(-4, 5, (1, size)) / rng.choice([1, 4]), lower, rng.choice([1, 2.5, np.inf]))
        )
    cost = costs(rng, size)
    cost[:ports] = np.abs(cost[:ports]) * 3
    return BinaryProgram(cost, Rows.stack(parts))


@functools.cache
def every_answer(size):
    return ((np.arange(2**size) >> np.arange(size)[:, None]) & 1).astype(float)


def brute_force(program):
    rows, answers = program.rows, every_answer(program.size)
    activity = rows.matrix @ answers
    valid = ((activity >= rows.lower[:, None]) & (activity <= rows.upper[:, None])).all(axis=0)
    return (program.cost @ answers[:, valid]).min() if valid.any() else None


def assert_finds(result, best):
    if best is None:
        assert result.status is Status.INFEASIBLE
    else:
        assert result.status is Status.OPTIMAL
        assert result.objective == pytest.approx(best, rel=1e-6, abs=0)
        assert result.gap == 0


@pytest.mark.parametrize("costs", COSTS)
@pytest.mark.parametrize("backend", BINARY)
def test_binary_programs_equal_brute_force(backend, costs):
    rng, outcomes = np.random.default_rng(1), set()
    for _ in range(300 if backend == "native" else 25):
        program = random_program(rng, COSTS[costs])
        result = solve(program, backend)
        assert_finds(result, brute_force(program))
        outcomes.add(result.status)
    assert outcomes == {Status.OPTIMAL, Status.INFEASIBLE}


@pytest.mark.parametrize("costs", COSTS)
def test_native_is_exact_with_halves_and_wide_rows(costs, monkeypatch):
    monkeypatch.setattr(pieces, "LEAST_HALVED", 2)
    monkeypatch.setattr(pieces, "MOST_NARROW", 5)
    monkeypatch.setattr(relaxation, "LEAST_SHARED", 0)
    rng = np.random.default_rng(4)
    for _ in range(100):
        program = random_program(rng, COSTS[costs], ports=7)
        result = solve(program, "native")
        assert_finds(result, brute_force(program))
        assert np.array_equal(result.vector, solve(program, "native", Options(threads=1)).vector)


@pytest.mark.parametrize("costs", COSTS)
def test_native_is_exact_from_a_warm_start(costs):
    rng = np.random.default_rng(5)
    for _ in range(30):
        program = random_program(rng, COSTS[costs])
        first = result = solve(program, "native")
        while result.vector is not None and len(program.rows) < 11:
            count, columns = rng.integers(2), rng.choice(program.size, rng.integers(1, 4), replace=False)
            rows = Rows.stack([program.rows, Rows.sums([columns], program.size, count, count)])
            program = BinaryProgram(program.cost if rng.random() < 0.8 else program.cost[::-1].copy(), rows)
            result = solve(program, "native", Options(start=result.state))
            assert_finds(result, brute_force(program))
            assert_finds(solve(program, "native", Options(start=first.state)), brute_force(program))


@pytest.mark.parametrize("backend", BINARY)
def test_a_fractional_relaxation_is_made_whole(backend):
    # Half of each pair covers the triangle for 1.5; whole numbers need a pair and a single.
    rows = Rows.of([[1, 1, 0, 1, 0, 0], [0, 1, 1, 0, 1, 0], [1, 0, 1, 0, 0, 1]], 1, 1)
    assert_finds(solve(BinaryProgram(np.array([1, 1, 1, 5, 6, 7.0]), rows), backend), 6)


@pytest.mark.parametrize("backend", BINARY)
def test_programs_without_variables_or_rows(backend):
    assert_finds(solve(BinaryProgram(np.zeros(0), Rows.sums([], 0)), backend), 0)
    assert_finds(solve(BinaryProgram(np.zeros(0), Rows.sums([np.zeros(0, int)], 0, 1, 1)), backend), None)
    assert_finds(solve(BinaryProgram(np.array([-1.0, 2]), Rows.sums([], 2)), backend), -1)
    assert_finds(solve(BinaryProgram(np.ones(2), Rows.of([[0, 0], [1, 1]], 1, 1)), backend), None)


@pytest.mark.parametrize("costs", COSTS)
@pytest.mark.parametrize("backend", ["ortools.flow", "networkx", "native", "highs"])
def test_flows_equal_brute_force(backend, costs):
    """Fractions of a unit decide these, so a backend that truncated its costs would fail."""
    rng = np.random.default_rng(2)
    tail, head = np.array(list(itertools.product(range(4), range(4, 8)))).T
    for _ in range(10):
        cost = COSTS[costs](rng, 16) / 10
        best = min(cost.reshape(4, 4)[range(4), order].sum() for order in itertools.permutations(range(4)))
        assert_finds(solve(MinCostFlow(cost, tail, head, np.repeat([1, -1], 4)), backend), best)
    assert_finds(solve(MinCostFlow(cost[:4], tail[:4], head[:4], np.repeat([1, -1], 4)), backend), None)


def hard_program(ports=150, size=2500):
    """Random exact cover, which no solver proves in seconds."""
    rng = np.random.default_rng(0)
    matrix = np.hstack([np.eye(ports), rng.random((ports, size)) < 5 / ports])
    cost = np.append(np.full(ports, 30.0), rng.uniform(4, 5, size))
    return BinaryProgram(cost, Rows.of(matrix, 1, 1))


@pytest.mark.parametrize("backend", BINARY)
def test_a_time_out_is_never_called_optimal(backend):
    result = solve(hard_program(), backend, Options(time_limit=0.3))
    assert result.limit == "time"
    assert result.status in (Status.FEASIBLE, Status.NO_SOLUTION)
    assert result.vector is None or result.bound < result.objective


@pytest.mark.parametrize("backend", ["native", "highs", "scipy", "pulp", "cvxpy"])
def test_a_gap_is_reported_as_a_limit(backend):
    result = solve(hard_program(60, 600), backend, Options(gap=0.99))
    assert (result.status, result.limit) == (Status.FEASIBLE, "gap")
    assert 0 < result.gap <= 0.99


@pytest.mark.parametrize("backend", ["highs", "scipy", "pulp", "cvxpy"])
def test_highs_does_not_stop_at_its_default_gap(backend):
    rng = np.random.default_rng(3)
    program = random_program(rng, COSTS["plain"], ports=30, size=200)
    # Paying 1e4 for each port puts every answer within 1e-4 of the best.
    dear = BinaryProgram(program.cost + 1e5 * program.rows.matrix[:30].sum(axis=0), program.rows)
    assert program.objective(solve(dear, backend).x) == pytest.approx(solve(program, "native").objective)


def test_highs_takes_a_new_thread_count():
    program = random_program(np.random.default_rng(0), COSTS["plain"])
    for threads in (1, 2, 1):
        assert_finds(solve(program, "highs", Options(threads=threads)), brute_force(program))


def test_highs_and_ortools_share_a_process():
    program = random_program(np.random.default_rng(0), COSTS["plain"])
    answers = [
        find(name, BinaryProgram).solve(program, Options()) for name in ("highs", "ortools.scip", "highs")
    ]
    assert [program.objective(np.rint(each.vector)) for each in answers] == [
        pytest.approx(brute_force(program))
    ] * 3

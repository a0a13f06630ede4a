"""Answers are checked, failures are rows, and solves can be stopped."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import pytest

from optitrack.solvers import (
    Answer,
    Backend,
    BinaryProgram,
    Options,
    Rows,
    SolveError,
    Status,
    compare,
    dispatch,
    solve,
)
from optitrack.solvers.forms.binary import integer_costs


class Special(BinaryProgram):
    """A form of its own, so that the faulty backends below turn up in no other comparison."""


Special.widenings = classmethod(lambda cls: [BinaryProgram, Special])
Special.__module__ = "__main__"  # Sent to the worker by value.
PROGRAM = Special(np.array([1.0, 2.0]), Rows.of([[1, 1]], 1, 1))


def faulty(name, act):
    members = {"name": name, "form": Special, "solve": lambda *_: act(), "__module__": "__main__"}
    return type(name, (Backend,), members)


faulty("liar", lambda: Answer(Status.OPTIMAL, np.ones(2)))
faulty("second_best", lambda: Answer(Status.FEASIBLE, np.array([0, 1])))
faulty("crasher", lambda: os._exit(3))
faulty("sleeper", lambda: time.sleep(60))


@dataclass
class Plain:
    form: BinaryProgram

    def lower(self):
        return self.form

    def run(self, backend, options):
        return solve(self.form, backend, options)


def test_a_wrong_answer_is_not_believed():
    with pytest.raises(SolveError, match="liar returned an answer that breaks the constraints"):
        solve(PROGRAM, "liar")


def test_a_failed_solve_has_no_answer():
    with pytest.raises(SolveError, match="infeasible"):
        _ = solve(BinaryProgram(np.ones(1), Rows.of([[1]], 2, 2))).x


def test_each_kind_of_failure_is_a_row(monkeypatch):
    monkeypatch.setattr(dispatch, "GRACE", 0.3)
    table = compare(
        Plain(PROGRAM), ["liar", "crasher", "sleeper", "networkx", "second_best", "highs"], time_limit=1
    )
    assert table.status.tolist() == ["error", "error", "no solution", "unsupported", "feasible", "optimal"]
    assert "exit code 3" in table.message[1]
    assert table.limit[2] == "time"
    assert table.differences[4:].tolist() == [2, 0]


def test_bad_names_and_options():
    with pytest.raises(ValueError, match="no solver called 'hihgs'; use one of native, highs"):
        compare(Plain(PROGRAM), ["hihgs"])
    with pytest.raises(ValueError, match="time_limit must be at least 0"):
        Options(time_limit=-1)
    with pytest.warns(UserWarning, match="native ignores the seed"):
        solve(PROGRAM, "native", Options(seed=1))


def test_whole_number_costs_keep_their_digits_or_refuse():
    whole, factor = integer_costs(np.array([1e-8, 0.3e-8]), 2**40)
    assert whole / factor == pytest.approx([1e-8, 0.3e-8], rel=1e-9, abs=0)
    with pytest.raises(OverflowError):
        integer_costs(np.ones(2), 1000)


ENDLESS = """
import sys, numpy as np
from optitrack.solvers import *
rng = np.random.default_rng(0)
matrix = np.hstack([np.eye(150), rng.random((150, 2500)) < 1 / 30])
program = BinaryProgram(np.append(np.full(150, 30.0), rng.uniform(4, 5, 2500)), Rows.of(matrix, 1, 1))
solve(program, sys.argv[1], Options(time_limit=0))
print("solving", flush=True)
try:
    solve(program, sys.argv[1])
except KeyboardInterrupt:
    print(solve(BinaryProgram(np.ones(1), Rows.of([[1]], 1, 1)), sys.argv[1]).status)
"""


@pytest.mark.parametrize("backend", ["native", "scipy"])
def test_ctrl_c_stops_a_solve_and_the_next_one_works(backend):
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS, backend], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == "solving\n"
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "optimal\n"
        finally:
            process.kill()

import subprocess
import sys

import pytest

HEAVY = {"numba", "llvmlite", "cvxpy", "ortools", "highspy", "pulp", "networkx", "sklearn", "matplotlib"}
RUN = "from optitrack.cli import main\ntry: main({})\nexcept SystemExit as end: assert not end.code"


@pytest.mark.parametrize(
    ("code", "also"),
    [
        ("import optitrack", {"numpy"}),
        (RUN.format(["--help"]), {"numpy"}),
        (RUN.format(["track", "--help"]), {"numpy"}),
        (RUN.format(["solvers"]), set()),
    ],
    ids=["import", "help", "track help", "solvers"],
)
def test_no_solver_and_no_compiler_is_loaded(code, also):
    script = f"{code}\nimport sys; print(*sys.modules, file=sys.stderr)"
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    loaded = set(ran.stderr.split())
    assert "optitrack" in loaded
    assert not loaded & (HEAVY | also)

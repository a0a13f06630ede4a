"""A separately installed package adds a cost term, a constraint and a backend."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
# The cell at x = 10 could go 2 upstream or 3 downstream. The one at y = 50 is missed in frame 1.
CELLS = "id,t,y,x\n0,0,0,10\n1,1,0,8\n2,1,0,13\n3,0,50,0\n4,2,50,0\n"
MODEL = """
hypotheses = {type = "Nearby", max_distance = 5, max_gap = 1, divisions = false}
costs = [{type = "Distance"}, {type = "Appear", cost = 9}, {type = "Disappear", cost = 9}%s]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder that pip has installed the example into, with no network."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")
    options = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", "install", "-q", *options, "--target", folder / "site", source]
    subprocess.run(command, check=True)
    return folder / "site"


def python(site, folder, *arguments):
    ran = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return ran


def test_the_example_is_under_thirty_lines():
    lines = [line for file in EXAMPLE.glob("*.*") for line in file.read_text().splitlines()]
    assert 10 < len(lines) < 30


def test_the_command_line_and_a_toml_model_use_it(site, tmp_path, cli):
    (tmp_path / "cells.csv").write_text(CELLS)
    (tmp_path / "plain.toml").write_text(MODEL % "")
    (tmp_path / "model.toml").write_text(
        MODEL % ', {type = "Upstream", weight = 2}' + 'constraints = [{type = "NoGaps"}]'
    )

    def parents(name):
        return pd.read_csv(tmp_path / name, index_col="id")["parent_id"].sort_index().tolist()

    track = ["track", tmp_path / "cells.csv", "--model"]
    assert cli(*track, tmp_path / "plain.toml", "-o", tmp_path / "plain.csv").code == 0
    assert parents("plain.csv") == [-1, 0, -1, -1, 3]
    assert "type 'Upstream'" in cli(*track, tmp_path / "model.toml", "-o", tmp_path / "none.csv").err

    ran = python(site, tmp_path, "-m", "optitrack", *track, "model.toml", "--solver", "hasty", "-o", "a.csv")
    assert "hasty: " in ran.stdout
    assert parents("a.csv") == [-1, -1, 0, -1, -1]
    assert "from optitrack_example" in python(site, tmp_path, "-m", "optitrack", "solvers").stdout


def test_it_passes_the_contract_tests(site, tmp_path):
    checks = "import optitrack as ot; ot.check_backend('hasty'); import optitrack_example as e"
    python(site, tmp_path, "-c", f"{checks}; ot.check_cost(e.Upstream())")


def test_a_broken_plug_in_stops_nothing_else(site, tmp_path):
    broken = shutil.copytree(site, tmp_path / "site", ignore=shutil.ignore_patterns("__pycache__"))
    (broken / "optitrack_example.py").write_text("import absent_library")
    ran = python(broken, tmp_path, "-m", "optitrack", "solvers")
    assert "native" in ran.stdout
    assert "plug-in optitrack_example is left out" in ran.stderr
    assert "absent_library" in ran.stderr

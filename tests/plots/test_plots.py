import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import optitrack as ot


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def small():
    cells = ot.Detections({"t": [0, 1, 1, 2], "y": [0, 0, 0, 1], "x": [0, -2, 2, 2]})
    links = pd.DataFrame({"source": [0, 0, 2], "target": [1, 2, 3], "probability": [0.4, 1, 1]})
    return ot.Lineage.from_links(cells, links)


def test_the_tree_puts_a_mother_between_her_daughters_and_marks_doubt():
    ax = ot.plots.plot_tree(small())
    drawn = np.concatenate([line.get_xydata() for line in ax.lines]).reshape(-1, 3, 2)[:, :2]
    assert drawn.tolist() == [[[0, 0.5], [1, 0]], [[0, 0.5], [1, 1]], [[1, 1], [2, 1]]]
    assert np.array_equal(ax.collections[0].get_segments(), drawn[:1])


def test_a_volume_is_shown_from_two_sides():
    movie = ot.simulate.dividing_cells(4, 3, ndim=3, radius=3)
    shown = [ax.images[0].get_array() for ax in ot.plot(movie.truth).axes if ax.images]
    assert np.array_equal(shown, [movie.images[2].max(axis=0), movie.images[2].max(axis=1)])


@pytest.mark.parametrize("count", [0, 1])
def test_a_lineage_without_links(count):
    figure = ot.plot(ot.Lineage(small().cells.select(slice(count)), [], []))
    figure.canvas.draw()
    assert figure.get_suptitle() == f"{count} tracks"


def test_a_comparison_shows_failures_and_convergence():
    table = pd.DataFrame(
        {
            "solver": ["a", "b"],
            "status": ["error", "converged"],
            "objective": [None, 2.0],
            "solve_seconds": [None, 0.5],
        }
    )
    table.attrs["history"] = {"b": [(0.1, 4.0), (0.5, 2.0)]}
    times, convergence = ot.plot(table).axes
    assert [text.get_text().strip() for text in times.texts] == ["500 ms, converged", "error"]
    assert convergence.lines[0].get_ydata()[0] == 1


def test_the_demo_runs_twice_but_spares_other_files(cli, tmp_path):
    assert [cli("demo", "-o", tmp_path).code for _ in range(2)] == [0, 0]
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["TRA"] > 0.98
    assert (
        ot.evaluate(tmp_path / "tracks.csv", tmp_path / "truth.csv")["link_errors"] == scores["link_errors"]
    )
    assert plt.imread(tmp_path / "lineage.png").std() > 0.1
    (tmp_path / "scores.json").unlink()
    assert "not from an earlier demo" in cli("demo", "-o", tmp_path).err

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

import optitrack as ot
from optitrack.models import constraints, costs
from optitrack.tracking import track_file
from optitrack.windows import plan, run, spool
from optitrack.windows.cluster import Workers


def total_cost(lineage):
    return float(re.search(r"total cost ([-\d.e+]+)", lineage.origin["windows"][0])[1])


@pytest.mark.parametrize("window", [1, 9, 20])
def test_windows_find_the_global_optimum_of_an_easy_movie_and_do_not_claim_it(cells, recipe, window):
    whole = ot.LineageModel.load(recipe, cells).solve()
    windowed = ot.track(cells, model=recipe, window=window)
    pd.testing.assert_frame_equal(windowed.to_dataframe(), whole.lineage.to_dataframe(), atol=5e-3)
    assert total_cost(windowed) == pytest.approx(whole.objective)
    assert "windowed" in windowed.origin["solver"][0]
    assert "optimal" not in repr(windowed)


@pytest.mark.parametrize("seed", range(4))
def test_seams_join_windows_that_disagree(seed, tmp_path):
    random = np.random.default_rng(seed)
    t = random.choice(random.choice(45, 36, replace=False), 300)
    cells = ot.Detections({"t": t, "y": random.random(300), "x": random.random(300)})

    @costs.term("link", "division", "appear", "disappear", "reject")
    def whim(h):
        return np.random.default_rng(h.cells.t[0]).normal(size=len(h))

    def model(cells):
        return ot.LineageModel(ot.hypotheses(cells, max_gap=seed, neighbours=2), [whim])

    lineage = ot.track(cells, model=model, window=5 + seed)
    assert lineage.parent_counts.max() == 1
    assert lineage.child_counts.max() == 2
    assert not (lineage.parent_counts + lineage.child_counts)[lineage.rejected].any()
    streamed = track_file(cells, tmp_path / "tracks.parquet", model=model, window=5 + seed)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "tracks.parquet"), lineage.to_dataframe())
    assert str(streamed) == str(lineage)
    assert [path.name for path in tmp_path.iterdir()] == ["tracks.parquet"]

    chosen = np.concatenate(
        [
            e
            for _, e in run.Run.of(
                spool.InMemory(cells), model, Workers(), length=5, solver="auto", time_limit=None
            )
        ]
    )
    for side in ("source", "target"):
        assert sorted(chosen[side][chosen[side] >= 0]) == list(range(len(cells)))


def test_windows_switch_on_by_themselves(cells, recipe, monkeypatch):
    assert "windows" not in ot.track(cells, model=recipe).origin
    monkeypatch.setattr(plan, "WHOLE_DETECTIONS", 1000)
    monkeypatch.setattr(run, "PRICED", plan.PRICED._replace(window_detections=900))
    sizes, solve = [], run.solve_window
    monkeypatch.setattr(run, "solve_window", lambda *job: sizes.append(len(job[1])) or solve(*job))
    assert "windowed" in ot.track(cells, model=recipe).origin["solver"][0]
    assert len(sizes) > 2
    assert max(sizes[:-1]) <= 900


@pytest.mark.parametrize("density", [5, 15, 40])
def test_a_denser_movie_gets_shorter_windows(density):
    source = spool.InMemory(ot.Detections({"t": np.arange(600_000) // 500, "y": 0.0, "x": 0.0}))
    windows = plan.Plan.of(source, 3, density, None, plan.CALIBRATING).windows
    most = 500 * density * max(window.read_stop - window.read_start for window in windows)
    assert 0.8 < most / plan.CALIBRATING.hypotheses < 1.05


def test_a_window_with_a_single_link():
    cells = ot.Detections({"t": [0, 1], "y": 0, "x": [0, 1]})
    assert len(ot.track(cells, window=5).source) == 1


def test_one_window_is_the_whole_movie(cells, recipe):
    assert ot.track(cells, model=recipe, window=500).origin["solver"] == ["native: optimal"]


def test_the_default_model_in_windows_agrees_with_the_whole():
    cells = ot.simulate.dividing_cells(10, 90, cycle=40).cells
    assert ot.evaluate(ot.track(cells, window=45), ot.track(cells))["link_errors"] <= 2


def test_what_cannot_be_windowed_is_refused(cells, recipe):
    def constrained(cells):
        return ot.LineageModel.load(recipe, cells).add_constraints(constraints.MinCycle(5))

    with pytest.raises(ValueError, match="constraints"):
        ot.track(cells, model=constrained, window=10)
    with pytest.raises(ValueError, match="whole number of frames"):
        ot.track(cells, window=0)


class Interrupted(Exception):
    pass


def test_a_run_resumes_from_its_own_windows_only(cells, recipe, tmp_path, monkeypatch):
    calls, solve, output = [], run.solve_window, tmp_path / "tracks.csv"

    def attempt(cells, model, most=99):
        def counted(*job):
            if len(calls) == most:
                raise Interrupted
            calls.append(job)
            return solve(*job)

        calls.clear()
        monkeypatch.setattr(run, "solve_window", counted)
        return track_file(cells, output, model=model, window=10)

    with pytest.raises(Interrupted):
        attempt(cells, recipe, most=3)
    kept = sorted((tmp_path / "tracks.csv.windows").iterdir())
    assert (len(kept), output.exists()) == (3, False)

    attempt(cells.assign(x=cells["x"] + 1e-3), recipe)
    assert len(calls) == 5
    attempt(cells, lambda cells: ot.LineageModel.load(recipe, cells).with_weights(Gap=1.01))
    assert len(calls) == 5

    kept[0].write_bytes(kept[0].read_bytes()[:300])
    assert "2 resumed from a checkpoint" in attempt(cells, recipe).origin["windows"]
    assert (len(calls), list(tmp_path.iterdir())) == (3, [output])
    resumed = output.read_bytes()
    attempt(cells, recipe)
    assert output.read_bytes() == resumed


@pytest.mark.parametrize("ids", ["own", "none", "text", "repeated"])
def test_a_table_read_in_parts_gives_the_same_file(cells, recipe, tmp_path, monkeypatch, ids):
    table = (
        cells.to_dataframe().sample(frac=1, random_state=0).assign(note="7", t=lambda table: 5 * table["t"])
    )
    table.loc[table.index[-1], "note"] = "last"
    given = {
        "own": 3 * table["id"],
        "text": "c" + table["id"].astype(str),
        "repeated": np.arange(len(table)) % 700,
    }
    table = table.assign(id=given[ids]) if ids in given else table.drop(columns="id")
    table.to_csv(source := tmp_path / "cells.csv", index=False)
    ot.write(ot.track(ot.read_detections(source), model=recipe, window=16), tmp_path / "whole.csv")

    monkeypatch.setattr(spool, "TABLE_BYTES", 0)
    monkeypatch.setattr(spool, "FILE_ROWS", 300)
    monkeypatch.setattr(ot.io, "read_table_parts", partial(ot.io.read_table_parts, size=2**14))
    track_file(source, tmp_path / "parts.csv", model=recipe, window=16)
    assert (tmp_path / "parts.csv").read_text().splitlines() == (
        tmp_path / "whole.csv"
    ).read_text().splitlines()


def test_masks_read_in_blocks_give_the_same_lineage(recipe, tmp_path, monkeypatch):
    movie = ot.simulate.dividing_cells(5, 20, masks=True)
    masks, images = np.array(movie.masks), np.array(movie.images)
    masks[4:8] = 0
    whole = ot.track(ot.read_detections(masks, images), model=recipe)
    monkeypatch.setattr(spool, "MASK_PIXELS", 0)
    monkeypatch.setattr(spool, "BLOCK_PIXELS", 4 * masks[0].size)
    track_file(masks, tmp_path / "tracks.parquet", images=images, model=recipe, window=8)
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "tracks.parquet"), whole.to_dataframe(), atol=1e-4
    )
    track_file(masks, tmp_path / "tracks.tif", model=recipe, window=8)
    assert np.array_equal(np.asarray(ot.io.read_movie(tmp_path / "tracks.tif")) > 0, masks > 0)


def test_a_streamed_parquet_file_keeps_its_spacing_and_says_it_is_windowed(
    cells, recipe, tmp_path, monkeypatch
):
    monkeypatch.setattr(spool, "TABLE_BYTES", 0)
    ot.write(ot.Detections(cells.to_dataframe(), spacing=(1, 1.5)), tmp_path / "cells.parquet")
    track_file(tmp_path / "cells.parquet", tmp_path / "tracks.parquet", model=recipe, window=30)
    lineage = ot.read_lineage(tmp_path / "tracks.parquet")
    assert lineage.cells.spacing == (1, 1.5)
    assert lineage.origin["solver"] == ["native: windowed, feasible"]

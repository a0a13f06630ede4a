import os
import signal

import pandas as pd
import pytest

import optitrack as ot
from optitrack.models import costs
from optitrack.windows import spool

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(
            n_workers=2, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **settings
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_masks_on_a_cluster_give_the_same_file_as_one_machine(client, recipe, cli, tmp_path, monkeypatch):
    ot.io.write_movie(ot.simulate.dividing_cells(5, 24, masks=True).masks, masks := tmp_path / "masks.tif")
    monkeypatch.setattr(spool, "BLOCK_PIXELS", 1)
    command = ["track", masks, "--model", recipe, "--window", 8]
    assert "windowed" in cli(*command, "-o", tmp_path / "here.csv").out
    with distributed.get_task_stream(client) as tasks:
        assert cli(*command, "--scheduler", client.scheduler.address, "-o", tmp_path / "there.csv").code == 0
    assert len(tasks.data) == 24 + 3
    assert (tmp_path / "there.csv").read_text() == (tmp_path / "here.csv").read_text()


def test_a_worker_that_is_killed_mid_run_changes_nothing(client, cells, recipe, tmp_path):
    here, mark = os.getpid(), tmp_path / "killed"

    @costs.term("link")
    def fatal_once(h):
        if os.getpid() != here and h.cells.t[0] > 0 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 0

    def model(cells):
        return ot.LineageModel.load(recipe, cells).add_costs(fatal_once)

    alone = ot.track(cells, model=model, window=8)
    together = ot.track(cells, model=model, window=8, scheduler=client)
    assert mark.exists()
    pd.testing.assert_frame_equal(together.to_dataframe(), alone.to_dataframe(), check_exact=True)
    assert client.status == "running"

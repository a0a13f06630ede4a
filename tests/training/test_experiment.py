import json

import optitrack as ot
from benchmarks.suites.ctc import ctc


def test_the_experiment_runs_on_a_challenge_folder(tmp_path, capsys):
    for seed, sequence in enumerate(["01", "02"]):
        movie = ot.simulate.dividing_cells(8, 14, cycle=10, masks=True, seed=seed)
        ot.write(movie.truth, folder := tmp_path / f"{sequence}_GT" / "TRA")
        for path in list(folder.iterdir()):
            path.rename(folder / path.name.replace("res_track", "man_track").replace("mask", "man_track"))
    ctc(tmp_path, draws=1, as_json=True)
    rows = json.loads(capsys.readouterr().out)
    assert [(row["labels"], row["path_loss"]) for row in rows[-3:]] == [
        ("100/100", path) for path in ("none", "inductive", "transductive")
    ]
    assert min(row["TRA"] for row in rows) > 0.98

import json
import runpy

import numpy as np
import pandas as pd
import pytest
import tifffile

import optitrack as ot
from optitrack.simulate import dividing_cells


def scrambled(cells, seed=0):
    """A lineage with errors of every kind: each detection picks one of its nearest earlier neighbours."""
    random, links = np.random.default_rng(seed), []
    for row in np.flatnonzero(cells.t > 0):
        earlier = np.flatnonzero(cells.t == max(cells.t[row] - 1 - (random.random() < 0.1), 0))
        ranked = earlier[np.argsort(np.linalg.norm(cells.positions[earlier] - cells.positions[row], axis=1))]
        if random.random() < 0.95:
            links.append((ranked[int(random.random() < 0.1)], row))
    return ot.Lineage(cells, *np.transpose(links))


@pytest.fixture(scope="module")
def movie():
    return dividing_cells(10, 10, cycle=8, missed=0.05, radius=5, masks=True)


def test_a_worked_example():
    cells = ot.Detections({"t": [0, 0, 1, 1, 1, 2, 2], "y": 0, "x": [0, 20, -2, 2, 20, 2, 20]})
    truth = ot.Lineage.from_links(cells, [(0, 2), (0, 3), (1, 4), (3, 5), (4, 6)])
    result = ot.Lineage.from_links(cells, [(0, 2), (1, 3), (1, 4), (3, 5), (4, 6)])
    scores = ot.evaluate(result, truth)
    assert scores[["link_errors", "wrong_links", "missing_links"]].tolist() == [2, 1, 1]
    assert scores[["move_precision", "move_recall", "division_f1"]].tolist() == [2 / 3, 2 / 3, 0]
    # One edge to delete, one to add, and two that change between a move and a division.
    assert scores[["DET", "LNK", "TRA"]].tolist() == pytest.approx([1, 1 - 4.5 / 7.5, 1 - 4.5 / 77.5])
    # True tracks 0, 2, 3-5 and 1-4-6 against 0-2, 1, 3-5 and 4-6, with one switch.
    identity = scores[["purity", "effectiveness", "MOTA", "IDF1"]].tolist()
    assert identity == pytest.approx([3.5 / 4, (3 + 2 / 3) / 4, 6 / 7, 5 / 7])


def write_challenge(lineage, masks, folder, prefix, listing):
    cells, track, rows = lineage.cells, np.zeros(len(lineage.cells), int), []
    parent = dict(zip(lineage.target, lineage.source, strict=True))
    for row, t in enumerate(cells.t):
        before = parent.get(row)
        if before is not None and lineage.child_counts[before] == 1 and cells.t[before] == t - 1:
            track[row] = track[before]
            rows[track[row] - 1][2] = t
        else:
            track[row] = len(rows) + 1
            rows.append([track[row], t, t, 0 if before is None else track[before]])
    folder.mkdir(parents=True)
    np.savetxt(folder / listing, rows, fmt="%d")
    for t, here in cells.frames.items():
        names = np.zeros(masks.max() + 1, np.uint16)
        names[cells["label"][here]] = track[here]
        tifffile.imwrite(folder / f"{prefix}{t:03}.tif", names[masks[t]])


@pytest.mark.parametrize("seed", [0, 1])
def test_challenge_measures_equal_the_reference(movie, seed, tmp_path):
    from ctc_metrics import evaluate_sequence

    masks = np.roll(np.asarray(movie.masks), 1 + seed, axis=2)
    masks[3][masks[3] == 2] = 1  # Merged, lost and false masks.
    masks[5][np.isin(masks[5], [2, 3])] = 4
    masks[6][masks[6] == 5] = 0
    masks[7, :2, :2] = 99
    result = scrambled(ot.read_detections(masks), seed)
    write_challenge(result, masks, tmp_path / "result", "mask", "res_track.txt")
    write_challenge(
        movie.truth, np.asarray(movie.masks), tmp_path / "truth" / "TRA", "man_track", "man_track.txt"
    )
    names = ["TRA", "DET", "LNK"]
    expected = evaluate_sequence(str(tmp_path / "result"), str(tmp_path / "truth"), names, threads=1)
    assert all(expected[f"AOGM_{edit}"] for edit in ("NS", "FN", "FP", "ED", "EA", "EC"))
    assert ot.evaluate(result, movie.truth)[names].tolist() == pytest.approx(
        [expected[name] for name in names]
    )


def test_link_errors_equal_the_scorer_that_comes_with_the_data(data, cli, tmp_path):
    scorer, case = runpy.run_path(data.parent / "tools" / "score_links.py"), data / "lineage" / "epidermis-1"
    tracks = tmp_path / "tracks.csv"
    ot.write(scrambled(ot.read_detections(case / "masks.tif")), tracks)
    expected = scorer["score"](case, scorer["read_links"](case, tracks))
    for truth in (case, case / "links.csv"):
        scores = json.loads(cli("evaluate", tracks, truth, "--json").out)
        assert scores["link_errors"] == expected["link_errors"]
        assert round(scores["division_f1"], 3) == expected["division_f1"] > 0


def remade(lineage, change):
    return ot.Lineage(ot.Detections(change(lineage.detections)), lineage.source, lineage.target)


@pytest.mark.parametrize(
    ("change", "way"),
    [
        (lambda table: table.assign(id=table["id"][::-1].to_numpy()), "frame and label"),
        (lambda table: table.drop(columns="label").assign(x=table["x"] * 0.3, y=table["y"] * 0.3 + 9), "id"),
        (lambda table: table.assign(z=0, label=1), "id"),
        # Labels and ids that exist on both sides, but name other cells.
        (lambda table: table.assign(**table.groupby("t")[["id", "label"]].transform(np.roll, 1)), "position"),
    ],
)
def test_detections_are_matched_by_what_can_be_trusted(movie, change, way):
    result = scrambled(movie.cells)
    scores, expected = ot.evaluate(remade(result, change), movie.truth), ot.evaluate(result, movie.truth)
    assert scores["matched_by"] == way
    assert scores[:"LNK"].equals(expected[:"LNK"])


def test_matching_by_position_is_optimal_not_greedy():
    result, truth = (ot.Detections({"t": 0, "y": 0, "x": x}) for x in ([1.0, 3.1, 50], [0.0, 1.9, 9]))
    assert ot.metrics.match(result, truth, max_distance=2).found.tolist() == [0, 1, -1]


def test_swapped_axes_are_an_error_not_a_bad_score(movie):
    swapped = remade(movie.truth, lambda table: table.rename(columns={"x": "y", "y": "x"}))
    with pytest.raises(ValueError, match="do not seem to show the same movie"):
        ot.evaluate(swapped, movie.truth)


def test_bare_links(movie, cli, tmp_path):
    result = scrambled(movie.cells)
    ot.write(result, tmp_path / "tracks.csv")
    movie.truth.links.to_csv(tmp_path / "true.csv", index=False)
    ran = cli("evaluate", tmp_path / "tracks.csv", tmp_path / "true.csv", "--json")
    assert json.loads(ran.out)["link_errors"] == ot.evaluate(result, movie.truth)["link_errors"] > 0
    with pytest.raises(ValueError, match="do not fit the result's ids"):
        ot.evaluate(result, pd.DataFrame({"source": [0], "target": [10**6]}))


def test_nothing_found(movie):
    nothing = ot.Lineage(movie.cells.select(slice(0)), [], [])
    scores = ot.evaluate(nothing, movie.truth)
    assert scores[["link_errors", "TRA"]].tolist() == [len(movie.truth.source), 0]
    assert np.isnan(ot.evaluate(nothing, nothing)["TRA"])

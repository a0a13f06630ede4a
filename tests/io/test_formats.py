from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import tifffile

import optitrack as ot
from optitrack import io

FULL = ["a.csv", "a.tsv", "a.parquet", "a.geff", "a.xml"]


@pytest.mark.parametrize("name", FULL)
def test_round_trips_keep_everything(tmp_path, lineage, name):
    ot.write(lineage, tmp_path / name)
    back = ot.read_lineage(tmp_path / name)
    pd.testing.assert_frame_equal(back.to_dataframe(), lineage.to_dataframe(), check_exact=True)
    assert back.rejected.tolist() == lineage.rejected.tolist()
    if name[-2:] != "sv":
        assert (back.origin, back.cells.spacing) == (lineage.origin, (0.5, 0.25))


@pytest.mark.parametrize("name", [*FULL, "a.tif"])
def test_round_trips_keep_identity_through_merges(tmp_path, merged, pairs, name):
    ot.write(merged, tmp_path / name)
    back = ot.read_lineage(tmp_path / name)
    assert pairs(back) == pairs(merged)
    assert back.track_ids[np.lexsort((back.cells["y"], back.cells.t))].tolist() == [1, 2, 1, 2, 1]


@pytest.mark.parametrize("name", [*FULL, "a.tif", "ctc"])
def test_no_detections(tmp_path, name):
    ot.write(ot.Lineage(ot.read_detections(np.zeros((2, 8, 8), np.uint16)), [], []), tmp_path / name)
    assert len(ot.read_lineage(tmp_path / name).cells) == 0


@pytest.mark.parametrize("name", ["a.tif", "ctc"])
@pytest.mark.parametrize("drop", [False, True])
def test_masks_keep_their_shapes_and_links(tmp_path, masks, lineage, pairs, name, drop):
    ot.write(lineage, tmp_path / name, drop_rejected=drop)
    written = np.asarray(io.read_movie(tmp_path / name))
    assert np.array_equal(written > 0, (masks > 0) & ~((masks == 9) & drop))
    assert pairs(ot.read_lineage(tmp_path / name, spacing=(0.5, 0.25))) == pairs(lineage)
    if name == "a.tif":
        assert np.array_equal(written, np.array([0, 1, 2, 0, 3, 0, 0, 4, 0, 0 if drop else 5])[masks])


def test_ctc_is_what_its_scorer_reads(tmp_path, lineage):
    from ctc_metrics.scripts.evaluate import evaluate_sequence

    ot.write(lineage, result := tmp_path / "01_RES")
    lines = ["1 0 1 0", "2 0 1 0", "3 1 1 0", "4 2 2 1", "5 2 2 1", "6 4 4 2", "7 4 4 4", "8 4 4 5"]
    assert (result / "res_track.txt").read_text().splitlines() == lines
    assert tifffile.imread(result / "mask005.tif").dtype == np.uint16
    (truth := tmp_path / "01_GT" / "TRA").mkdir(parents=True)
    for file in result.iterdir():
        (truth / file.name.replace("mask", "man_track").replace("res_", "man_")).write_bytes(
            file.read_bytes()
        )
    scores = evaluate_sequence(str(result), str(truth.parent), ["Valid", "TRA"], threads=1)
    assert (scores["Valid"], scores["TRA"]) == (1, 1)
    assert len(ot.read_lineage(truth.parent).source) == 7


def test_geff_is_what_its_library_reads(tmp_path, lineage):
    import geff
    from geff.validate.data import ValidationConfig

    ot.write(lineage, tmp_path / "a.geff")
    graph, metadata = geff.read(
        tmp_path / "a.geff", data_validation=ValidationConfig(graph=True, tracklet=True)
    )
    assert set(graph.edges) == set(lineage.to_networkx().edges)
    assert (graph.nodes[5]["t"], graph.nodes[5]["y"], graph.nodes[5]["x"]) == (0, 6, 10)
    assert [axis.scale for axis in metadata.axes] == [None, 0.5, 0.25]


def test_trackmate_gets_declared_numbers_in_physical_units(tmp_path, lineage):
    ot.write(lineage, tmp_path / "a.xml")
    model = ElementTree.parse(tmp_path / "a.xml").find("Model")
    declared = {each.get("feature") for each in model.find("FeatureDeclarations/SpotFeatures")}
    spots = [{k: float(v) for k, v in spot.items() if k not in ("ID", "name")} for spot in model.iter("Spot")]
    assert all(set(spot) <= declared for spot in spots)
    assert (spots[0]["POSITION_Y"], spots[0]["POSITION_X"]) == (3, 2.5)
    assert [len(track) for track in model.iter("Track")] == [5, 2]
    assert [each.get("TRACK_ID") for each in model.find("FilteredTracks")] == ["0", "1"]


def test_hidden_trackmate_tracks_are_rejected(tmp_path, lineage):
    ot.write(lineage, path := tmp_path / "a.xml")
    path.write_text(path.read_text("utf-8").replace('<TrackID TRACK_ID="1" />', ""), "utf-8")
    back = ot.read_lineage(path)
    assert (len(back.source), back.cells.ids[back.rejected].tolist()) == (5, [15, 35, 45, 75])


def test_xml_expands_no_entities(tmp_path):
    (tmp_path / "a.xml").write_text('<!DOCTYPE a [<!ENTITY b "c">]><TrackMate>&b;</TrackMate>')
    with pytest.raises(ValueError, match="entities"):
        ot.read_lineage(tmp_path / "a.xml")


def test_mot_keeps_motmetrics_own_score(tmp_path):
    import motmetrics as mm

    folder = Path(mm.__file__).parent / "data" / "TUD-Campus"
    for name in ("gt.txt", "test.txt"):
        ot.write(ot.read_lineage(folder / name), tmp_path / name)
        ours, theirs = (mm.io.loadtxt(each / name).sort_index() for each in (tmp_path, folder))
        pd.testing.assert_frame_equal(ours.iloc[:, :4], theirs.iloc[:, :4], check_dtype=False)


def test_mot_boxes_count_from_one(tmp_path, masks):
    cells = ot.read_detections(masks * (masks == 2))
    ot.write(ot.Lineage(cells, [0, 1], [1, 2]), tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text().splitlines()[0] == "1,1,4,17,3,4,1,-1,-1,-1"
    assert np.array_equal(ot.read_lineage(tmp_path / "a.txt").cells.positions, cells.positions)


def test_networkx(lineage):
    back = ot.read_lineage(lineage.to_networkx())
    pd.testing.assert_frame_equal(back.to_dataframe(), lineage.to_dataframe())
    graph = nx.Graph([((1, 0), (0, 0))])
    nx.set_node_attributes(graph, {node: {"time": node[0], "pos": (2, node[0])} for node in graph})
    assert ot.read_lineage(graph).to_dataframe()[["x", "input_id", "parent_id"]].to_numpy().tolist() == [
        [0, "(0, 0)", -1],
        [1, "(1, 0)", 1],
    ]


@pytest.mark.parametrize("name", FULL)
def test_interpolation_fills_gaps(tmp_path, lineage, name):
    ot.write(lineage, tmp_path / name, interpolate=True)
    back = ot.read_lineage(tmp_path / name).to_dataframe()
    assert back.loc[back["track_id"] == 2, "x"].tolist() == [4, 5, 6, 7, 8]


def test_formats_refuse_by_name(tmp_path, lineage, merged):
    points = ot.Lineage(ot.Detections({"t": [0], "z": 1, "y": 0, "x": 0, "id": 2**31}), [], [])
    for what, name, message in [
        (merged, "ctc", "CTC format cannot hold merges, as at id 2"),
        (lineage, "a.txt", "MOTChallenge cannot hold divisions"),
        (points, "a.txt", "3D"),
        (points, "a.tif", "needs shapes"),
        (points, "a.xml", "holds ids"),
        (lineage, "a.docx", "cannot tell a format"),
    ]:
        with pytest.raises(ValueError, match=message):
            ot.write(what, tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_more_tracks_than_sixteen_bits(tmp_path):
    labels = np.arange(1, 66_001, dtype=np.uint32).reshape(1, 220, 300)
    lineage = ot.Lineage(ot.read_detections(labels), [], [])
    with pytest.raises(ValueError, match=r"65,535 tracks.*66,000"):
        ot.write(lineage, tmp_path / "ctc")
    ot.write(lineage, tmp_path / "a.tif")
    assert np.array_equal(io.read_movie(tmp_path / "a.tif"), labels)


def test_untracked_masks_are_no_lineage(masks):
    with pytest.warns(UserWarning, match="one track"):
        assert len(ot.read_lineage(masks).source) == 5
    masks[1] = np.array([0, 2, 1, *range(3, 10)])[masks[1]]
    with pytest.raises(io.NoLinksError):
        ot.read_lineage(masks[:2])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("btrack.csv", "1,399 points in 2D over 500 frames"),
        ("trackpy.csv", "3,000 points in 2D over 100 frames"),
        ("mosaic.csv", "6 tracks, 175 links, 3 gaps"),
        ("imagej-manual-tracking.csv", "40 tracks, 12,537 links, 102 gaps"),
        ("trackmate-spots.csv", "13 tracks, 1,987 links, 57 gaps"),
        ("ecoli.geff", "145 tracks, 523 links, 71 divisions"),
    ],
)
@pytest.mark.filterwarnings("ignore:track 25, 38 goes back")
def test_other_programs_files(data, name, expected):
    read = ot.read_lineage if "tracks" in expected else ot.read_detections
    assert str(read(data / "formats" / name)) == expected


@pytest.mark.parametrize("name", ["3d", "gaps", "merges"])
def test_trackmate_files_agree_with_their_own_statistics(data, name):
    path = data / "formats" / f"trackmate-{name}.xml"
    lineage, tracks = ot.read_lineage(path), list(ElementTree.parse(path).iter("Track"))
    found = {
        "SPLITS": (lineage.child_counts > 1).sum(),
        "MERGES": (lineage.parent_counts > 1).sum(),
        "GAPS": (lineage.cells.t[lineage.target] - lineage.cells.t[lineage.source] > 1).sum(),
        "SPOTS": (lineage.child_counts + lineage.parent_counts > 0).sum(),
    }
    assert found == {key: sum(int(track.get(f"NUMBER_{key}")) for track in tracks) for key in found}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cellprofiler.csv", "no positions"),
        ("imagej-results.csv", "no frame column"),
        ("imagej-zcyx.tif", "no time axis"),
        ("imagej-tyx.tif", "an image, not masks"),
    ],
)
def test_other_programs_files_that_hold_no_detections(data, name, message):
    with pytest.raises(ValueError, match=message):
        ot.read_detections(data / "formats" / name)


def test_imagej_files(data):
    assert io.read_movie(data / "formats" / "imagej-tyx.tif").shape == (3, 313, 313)
    volume = io.read_movie(data / "formats" / "imagej-zcyx.tif", axes="ZCYX", channel=1)
    assert (volume.shape, volume.spacing) == ((1, 25, 50, 50), (2, 1, 1))

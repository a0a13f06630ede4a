import json

import numpy as np
import pandas as pd
import pytest

import optitrack as ot
from optitrack import io
from optitrack.io.report import cycle_lengths, speeds


@pytest.fixture
def table(tmp_path):
    rows = [(t, 40.0 * k + 0.1 * (t % 3), t + 7.0 * k) for t in range(6) for k in range(4)]
    pd.DataFrame(rows, columns=["when", "row", "column"]).to_csv(tmp_path / "cells.csv", index=False)
    return tmp_path / "cells.csv"


def test_track_takes_two_spacings_and_columns_before_its_input(cli, table, tmp_path):
    options = ["--spacing", 2, 0.5, "--columns", "t=when", "y=row,x=column"]
    ran = cli("track", *options, table, "-o", tmp_path / "a.parquet", "--plot", tmp_path / "a.png")
    assert ran.code == 0, ran.err
    assert "4 tracks, 20 links" in ran.out
    assert ot.read_lineage(tmp_path / "a.parquet").cells.spacing == (2, 0.5)
    assert (tmp_path / "a.png").read_bytes()[:4] == b"\x89PNG"


def test_compare_prints_valid_json(cli, table):
    ran = cli("compare", table, "--columns", "t=when,y=row,x=column", "--solver", "networkx", "--json")
    (row,) = json.loads(ran.out, parse_constant=pytest.fail)
    assert {"solver", "status", "objective", "solve_seconds"} <= set(row)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "cells.csv"], "overwrite the input"),
        (["-o", "alias.csv"], "overwrite the input"),
        (["-o", "."], "not empty"),
        (["-o", "a.docx"], "cannot tell a format"),
        (["-o", "cells.csv/a.csv"], "not a folder"),
        (["-o", "a.csv", "--format", "excel"], "excel"),
        (["-o", "a.csv", "--set", "max_gap"], "NAME=VALUE"),
        (["-o", "a.csv", "--set", "solver=1"], "not one"),
        (["-o", "a.csv", "--columns", "t"], "NAME=VALUE"),
        (["-o", "a.csv", "--spacing", "wide"], "Z Y X"),
        (["-o", "a.csv", "--colour"], "--colour"),
        (["-o", "a.csv"], "no positions"),
        ([], "--output"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(cli, table, monkeypatch, arguments, message):
    monkeypatch.chdir(table.parent)
    table.with_name("alias.csv").symlink_to(table)
    before = {file: file.read_bytes() for file in table.parent.iterdir()}
    ran = cli("track", "cells.csv", *arguments)
    assert ran.code != 0
    assert len(ran.err.splitlines()) == 1
    assert message in ran.err
    assert {file: file.read_bytes() for file in table.parent.iterdir()} == before


def test_write_spares_what_was_read(tmp_path, masks):
    (tmp_path / "frames").mkdir()
    for t, frame in enumerate(masks):
        io.write_movie(frame, tmp_path / "frames" / f"{t}.tif")
    for source in ("frames", "frames/*.tif"):
        cells = ot.read_detections(tmp_path / source).select(slice(3))
        for _ in range(2):
            ot.write(cells, tmp_path / "frames" / "cells.csv")
        with pytest.raises(ValueError, match="overwrite the input"):
            ot.write(ot.Lineage(cells, [], []), tmp_path / "frames" / "2.tif")


def test_convert_joins_a_table_to_its_masks(cli, tmp_path, masks, lineage, pairs):
    ot.write(lineage, tmp_path / "tracks.csv")
    io.write_movie(masks, tmp_path / "masks.tif")
    (tmp_path / "ctc").mkdir()
    ran = cli("convert", tmp_path / "tracks.csv", "--masks", tmp_path / "masks.tif", "-o", tmp_path / "ctc")
    assert ran.code == 0, ran.err
    assert pairs(ot.read_lineage(tmp_path / "ctc", spacing=(0.5, 0.25))) == pairs(lineage)


def test_the_report_stands_alone_and_escapes_text(cli, tmp_path, lineage):
    ot.write(lineage, tmp_path / "<i>.parquet")
    assert cli("report", tmp_path / "<i>.parquet", "-o", tmp_path / "a.html").code == 0
    page = (tmp_path / "a.html").read_text("utf-8")
    assert page.count("src=") == page.count('src="data:image/png') == 4
    for text in (
        "&lt;i&gt;.parquet",
        "Distance(&lt;b&gt;)",
        "native: optimal",
        "<b>1</b> divisions",
        "0.300",
    ):
        assert text in page


def test_speeds_and_cycle_lengths():
    cells = ot.Detections({"t": [0, 1, 1, 3, 4, 4], "y": 0, "x": [0, 1, -1, 7, 8, 6]}, spacing=(1, 2))
    lineage = ot.Lineage(cells, [0, 0, 1, 3, 3], [1, 2, 3, 4, 5])
    assert speeds(lineage).tolist() == [6]
    assert np.array_equal(cycle_lengths(lineage), [3])

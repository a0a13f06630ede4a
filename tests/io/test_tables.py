import numpy as np
import pandas as pd
import pytest

import optitrack as ot
from optitrack import io

ROWS = ["0,1.5,2.25,µ", "0,11.5,12.5,b", "1,2.5,3.125,c", "1,12.0,13.0,d"]
CLEAN = "\n".join(["t,y,x,note", *ROWS, ""])
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 't,y,x,note\n0,"1,5","2,25",µ\n0,"11,5","12,5",b\n1,"2,5","3,125",c\n1,12,13,d',
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "case and units": CLEAN.replace("t,y,x", " Frame ,Y (µm), X [px]"),
    "spaces": CLEAN.replace(",", " , ", 14).replace(" , µ", ",µ").replace(" , b", ",b").replace(" , c", ",c"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Experiment 7, well 3\n\n" + CLEAN,
    "padded title": "Spots,,,\nDate:,2024,,\n,,,\n" + CLEAN,
    "comments": "# made by hand\n# " + CLEAN + "# end\n",
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "units row": CLEAN.replace("note\n", "note\n(frame),(µm),(µm),\n"),
    "index": "\n".join([",t,y,x,note", *(f"{k},{row}" for k, row in enumerate(ROWS))]),
    "row names from R": "\n".join(["t,y,x,note", *(f'"{k + 1}",{row}' for k, row in enumerate(ROWS))]),
    "trailing delimiters": "\n".join(["t,y,x,note", *(f"{row}," for row in ROWS)]),
    "space after each comma": CLEAN.replace(",", ", "),
    "two files joined": CLEAN.replace("b\n", "b\nt,y,x,note\n"),
    "total row": CLEAN + "Total,27.5,30.875,\n",
    "decimal frames": CLEAN.replace("\n0,", "\n0.0,").replace("\n1,", "\n1.0,"),
    "unsorted": "\n".join(["t,y,x,note", ROWS[2], ROWS[0], ROWS[3], ROWS[1]]),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.filterwarnings("ignore:the summary under the table")
def test_a_table_as_people_save_it(saved, way):
    table = ot.read_detections(saved(SAVED[way])).to_dataframe().drop(columns="id")
    assert table.to_dict("list") == {
        "t": [0, 0, 1, 1],
        "y": [1.5, 11.5, 2.5, 12.0],
        "x": [2.25, 12.5, 3.125, 13.0],
        "note": ["µ", "b", "c", "d"],
    }


@pytest.mark.parametrize("way", ["semicolons", "UTF-16", "byte-order mark", "title", "index", "CRLF"])
def test_parts_make_up_the_whole(saved, way):
    parts = list(io.read_table_parts(saved(SAVED[way]), size=8))
    assert len(parts) > 1
    assert pd.concat(parts).to_dict("list") == io.read_table(saved(SAVED[way])).to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        "t;y;x;area\n999;1,5;2,125;590\n1.000;1,5;3,125;42.890\n",
        't,y,x,area\n999,1.5,2.125,590\n"1,000",1.5,3.125,"42,890"\n',
        "t;y;x;area\n999;1.5;2.125;590\n1,000;1.5;3.125;42,890\n",
        "t\ty\tx\tarea\n999\t1,5\t2,125\t590\n1\u00a0000\t1,5\t3,125\t42\u202f890\n",
    ],
    ids=["points", "commas", "commas and semicolons", "spaces"],
)
def test_other_columns_show_which_mark_groups_thousands(saved, text):
    assert io.read_table(saved(text)).to_numpy().tolist() == [
        [999, 1.5, 2.125, 590],
        [1000, 1.5, 3.125, 42890],
    ]


@pytest.mark.parametrize(
    ("last", "count"), [("", 0), (",,", 0), ("t,y,x", 0), ("1,NA,2.5", 1), ("1,,2.5", 1)]
)
def test_oddities_far_down_a_column_of_decimals(saved, last, count):
    table = io.read_table(saved("t,y,x\n" + "0,0.5,1.5\n" * 300 + f"{last}\n2,0.5,1.5\n"))
    assert (len(table), table["y"].isna().sum(), table["y"].sum()) == (301 + count, count, 150.5)


@pytest.mark.parametrize(
    "header",
    [
        "frame,y,x",
        "FRAME,POSITION_Y,POSITION_X",
        "Slice,YM,XM",
        "ImageNumber,Location_Center_Y,Location_Center_X",
        "ImageNumber,AreaShape_Center_Y,AreaShape_Center_X",
        "frame,centroid-0,centroid-1",
        "axis-0,axis-1,axis-2",
        "Time,Centroid Y,Centroid X",
    ],
)
def test_other_programs_names(saved, header):
    cells = ot.read_detections(saved(f"{header}\n3,4,5\n"))
    assert cells.to_dataframe().to_numpy().tolist() == [[0, 3, 4, 5]]


def test_codes_that_look_like_numbers_come_back(saved):
    table = io.read_table(saved("t,y,x,code,day\n0,1.5,2.5,0x10,01.02.2024\n0,1.5,2.5,0x11,02.02.2024\n"))
    assert table[["code", "day"]].iloc[0].tolist() == ["0x10", "01.02.2024"]


def test_imagej_calls_its_text_xls(saved):
    assert ot.read_detections(saved(" \tX\tY\tSlice\n1\t5\t4\t3\n", "Results.xls")).t.tolist() == [3]
    with pytest.raises(ValueError, match="workbook"):
        ot.read_detections(saved(b"PK\3\4", "Results.xlsx"))


def test_regionprops_in_3d_and_a_mapping():
    table = pd.DataFrame({"centroid-0": [1, 5], "centroid-1": 2, "centroid-2": 3, "when": 0, "t": 0.5})
    cells = ot.read_detections(table, columns={"t": "When"})
    assert cells.positions.tolist() == [[1, 2, 3], [5, 2, 3]]
    assert cells["input_t"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("time,y,x\n0,1,1\n0.5,1,1\n", "--frame-interval .perhaps 0.5"),
        ("Time (s),y,x\n0,1,1\n30,1,1\n", "holds times"),
        ("y,x\n1,2\n", "no frame column.*--columns t="),
        ("t,a,b\n1,2,3\n", "no positions"),
        ("0,1,2\n1,2,3\n", "no header"),
        ("t,y,x\n0,1,1\n1,NaN,1\n2,1,1\n3,,1\n", "y is not a finite number in row 1, 3"),
        ("t,y,x\n0,1,1\n1,1,1\n2,1", "'2,1' has 2 values"),
        ("t,y,x,x\n0,1,1,1\n", "x appears twice"),
        ("t,y,pos_x,centroid_x\n0,1,1,1\n", "--columns x=pos_x"),
        ('t,y,x\n0,1,"1,234"\n', "1,234.*thousand"),
        ('t,y,x,cell\n0,"2,125","1,234",1.1\n', "2,125.*thousand"),
        ("X,Y,Slice,Frame\n1,1,1,1\n1,1,2,1\n", "Frame is 1 in every row.*--columns t=Slice"),
        ("ImageNumber,X,Y,Metadata_Frame\n1,1,1,0\n2,1,1,0\n", "--columns t=ImageNumber"),
        ("X,Y,Metadata_Frame,Metadata_T\n1,1,0,1\n1,1,0,2\n", "--columns t=Metadata_T"),
        ("t,y,x\n1e300,1,1\n", "no frame number"),
        ("a,,\n,,b\n", "no positions"),
        ("t,y,x\n0,1,#DIV/0!\n", "row 0.*DIV"),
        ("1,1,5,5,2,2,1,\n2,1,?,5,2,2,1,\n", "column 3 is not a number in row 1"),
        ("", "empty"),
        (b"\x89PNG\0\0\x81", "neither a text table"),
    ],
)
def test_the_cause_is_named(saved, content, message):
    with pytest.raises(ValueError, match=f"table.csv: .*{message}"):
        ot.read_detections(saved(content))


def test_times_with_an_interval(saved):
    path = saved("Time (s),y,x\n10.01,1,1\n10.49,1,1\n11.5,1,1\n")
    cells = ot.read_detections(path, frame_interval=0.5)
    assert cells.t.tolist() == [20, 21, 23]
    assert cells["Time (s)"].tolist() == [10.01, 10.49, 11.5]
    with pytest.raises(ValueError, match="between frames"):
        ot.read_detections(path, frame_interval=1)


def test_users_values_come_back_as_they_were(saved, tmp_path):
    text = (
        "id,t,z,y,x,code,count,huge,ratio,flag\n"
        "9007199254740993,0,7.0,0.1,0.30000000000000004,007,,123456789012345678901,3.0,True\n"
        "4,1,7.0,1e-7,2.0,010,9007199254740993,5,,False\n"
    )
    cells = ot.read_detections(saved(text), spacing=(5, 1, 1))
    assert cells.axes == ("y", "x")
    ot.write(cells, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text


def test_text_ids_and_clashing_names_are_kept(saved):
    cells = ot.read_detections(saved("ID,t,y,x,track_id\na7,0,1,1,5\nb2,1,1,1,6\n"))
    assert cells.ids.tolist() == [0, 1]
    assert (cells["input_id"].tolist(), cells["input_track_id"].tolist()) == (["a7", "b2"], [5, 6])


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_formulas_stay_text(tmp_path, name):
    words = ["=1+1", "+a", "-b", "@c", "\t=d", "'=e", "'f", "a;=b"]
    table = pd.DataFrame({"=name": words, "number": -1.5})
    io.write_table(table, tmp_path / name)
    as_seen = pd.read_csv(tmp_path / name, sep="," if "csv" in name else "\t")
    assert not any(cell[0] in "=+-@\t" for cell in [*as_seen, *as_seen.iloc[:, 0]])
    assert as_seen["number"].tolist() == [-1.5] * len(words)
    assert io.read_table(tmp_path / name).to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_writing_in_parts_is_whole_or_nothing(tmp_path, name):
    def parts(fail):
        yield pd.DataFrame({"a": [1], "b": [0.5]})
        yield pd.DataFrame({"a": [2], "b": [1 / (not fail)]})

    io.write_table(parts(False), tmp_path / name)
    with pytest.raises(ZeroDivisionError):
        io.write_table(parts(True), tmp_path / name)
    assert io.read_table(tmp_path / name).to_dict("list") == {"a": [1, 2], "b": [0.5, 1]}
    assert [file.name for file in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    "content",
    [
        "id,t,y,x,parent_id\n5,0,0,0,-1\n6,1,0,0,5\n7,2,0,0,6\n8,3,1,0,6\n",
        "id,t,y,x,parent\na,0,0,0,\nb,1,0,0,a\nc,2,0,0,b\nd,3,1,0,b\n",
        "track_id,t,y,x,parent_track_id\n0,0,0,0,-1\n0,1,0,0,-1\n1,2,0,0,0\n2,3,1,0,0\n",
        "ID t x y z parent root\n1 0 0 0 0 1 1\n1 1 0 0 0 1 1\n2 2 0 0 0 1 1\n3 3 0 1 0 1 1\n",
        "ImageNumber,ObjectNumber,Location_Center_X,Location_Center_Y,TrackObjects_Label_50,"
        "TrackObjects_ParentImageNumber_50,TrackObjects_ParentObjectNumber_50\n"
        "1,1,0,0,1,0,0\n2,1,0,0,1,1,1\n3,1,0,0,1,2,1\n4,1,0,1,1,2,1\n",
    ],
    ids=["ultrack", "text ids", "parent tracks", "btrack", "CellProfiler"],
)
def test_ways_to_say_what_follows_what(saved, content):
    lineage = ot.read_lineage(saved(content))
    assert sorted(zip(lineage.source, lineage.target, strict=True)) == [(0, 1), (1, 2), (1, 3)]
    assert lineage.track_ids.tolist() == [1, 1, 2, 3]


def test_trackmate_tables_need_their_edges_where_tracks_divide(saved):
    spots = saved("ID,TRACK_ID,POSITION_X,POSITION_Y,FRAME\n7,0,0,0,1\n8,0,0,1,1\n9,0,0,0,0\n")
    with pytest.raises(ValueError, match="--links"):
        ot.read_lineage(spots)
    edges = saved("LABEL,SPOT_SOURCE_ID,SPOT_TARGET_ID\nLabel,Source,Target\na,9,7\nb,8,9\n", "edges.csv")
    assert ot.read_lineage(spots, links=edges).links[["source", "target"]].to_numpy().tolist() == [
        [9, 7],
        [9, 8],
    ]


def test_edited_parents_overrule_stale_tracks(saved):
    lineage = ot.read_lineage(saved("id,t,y,x,track_id,parent_id\n0,0,0,0,4,-1\n1,1,0,0,4,-1\n"))
    assert lineage.track_ids.tolist() == [1, 2]
    assert lineage.cells["input_track_id"].tolist() == [4, 4]


@pytest.mark.parametrize("first", [0, 1, 1000])
def test_images_follow_the_tables_frame_numbers(first):
    images = np.arange(3)[:, None, None] * np.ones((3, 5, 5))
    cells = ot.read_detections({"t": first + np.arange(3), "y": 1, "x": 1}, images)
    assert [cells.images[t][0, 0] for t in cells.t] == [0, 1, 2]

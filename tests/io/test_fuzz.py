"""Damaged files are read, or refused with a message of ours. They never crash a reader."""

import os
import random
import re

import pytest

import optitrack as ot

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "25"))
JUNK = [*',;\t"\n\r #-.\0<>', "", "\n\n", "nan", "1e999", "-1", "0", "0.5", "9" * 30, "x", "\xff", "True"]
#: How `reading` reports an error that no check of ours foresaw.
UNFORESEEN = re.compile(r": (Index|Key|Type|Attribute|Overflow|ZeroDivision|Assertion|Arrow\w*)Error: ")


def damaged(text, chance):
    pieces = re.findall(r"[\w.]+|[^\w.]", text)
    for _ in range(chance.choice([1, 1, 2, 6])):
        at = chance.randrange(len(pieces) + 1)
        pieces[at : at + chance.choice([0, 1, 1, 1, 8, 9999])] = [
            chance.choice(chance.choice([JUNK, pieces or JUNK]))
        ]
    return "".join(pieces)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "tracks.csv", "a.txt", "a.xml", "ctc"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_files(tmp_path, lineage, name):
    path = tmp_path / name
    if name == "tracks.csv":
        ot.io.write_table(lineage.to_dataframe().drop(columns="parent_id").iloc[:, :7], path)
    else:
        ot.write(ot.Lineage(lineage.cells, [0], [2]) if name == "a.txt" else lineage, path)
    file = path / "res_track.txt" if name == "ctc" else path
    text, chance = file.read_text("latin-1"), random.Random(0)
    for _ in range(ROUNDS):
        file.write_text(content := damaged(text, chance), "latin-1")
        try:
            table = ot.read_lineage(path).to_dataframe()
        except ValueError as error:
            assert name in str(error) or "two parents at most" in str(error)
            assert not UNFORESEEN.search(str(error)), content
        else:
            assert table["parent_id"].isin([-1, *table["id"]]).all()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.xml", "UTF-8", "UTF-x", "well-formed"),
        ("a.xml", '"format": 1', '"format": ', "well-formed"),
        ("a.xml", '"format": 1', '"format": 2', "reads format 1"),
        ("ctc/res_track.txt", "8 4 4 5", "8 4 4 " + "9" * 30, "label first last parent"),
        ("a.xml", 'POSITION_X="2.5"', 'POSITION_X="x"', "x is not a finite number in row 0"),
        ("ctc/res_track.txt", "8 4 4 5", "", "label 8 is in only one"),
    ],
)
def test_findings(tmp_path, lineage, name, old, new, message):
    ot.write(lineage, path := tmp_path / name.split("/")[0])
    (tmp_path / name).write_text((tmp_path / name).read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(ValueError, match=message):
        ot.read_lineage(path)

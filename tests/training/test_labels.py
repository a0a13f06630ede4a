import numpy as np
import pandas as pd
import pytest

import optitrack as ot
from optitrack.models.training import LabelledMovie

# 10 moves to 20, which divides into 30 and 31. 11 moves to 21 and on to 32.
CELLS = ot.Detections(
    {"id": [10, 11, 20, 21, 30, 31, 32], "t": [0, 0, 1, 1, 2, 2, 2], "y": 0, "x": [0, 9, 0, 9, -1, 1, 9]}
)
TRUTH = [(10, 20), (11, 21), (20, 30), (20, 31), (21, 32)]


def labelled(links, name, answer):
    movie = LabelledMovie.of(ot.hypotheses(CELLS), links)
    table = movie.candidates[name].to_dataframe()[movie.labels[name] == answer]
    return {tuple(id for id in row[1:] if id >= 0) for row in table.itertuples(index=False)}


def test_whole_tracks_label_everything():
    assert labelled(TRUTH, "move", 1) == set(TRUTH)
    assert len(labelled(TRUTH, "move", 0)) == 5
    assert labelled(TRUTH, "division", 1) == {(20, 30, 31)}
    assert len(labelled(TRUTH, "division", 0)) == 7


def test_a_scattered_link_may_be_half_of_a_division():
    assert labelled([(20, 30)], "move", 0) == {(21, 30)}
    assert labelled([(20, 30)], "division", 0) == set()


def test_a_false_link_rules_out_its_divisions():
    links = pd.DataFrame({"source": [20], "target": [32], "linked": [0]})
    assert labelled(links, "move", 0) == {(20, 32)}
    assert labelled(links, "division", 0) == {(20, 30, 32), (20, 31, 32)}
    assert labelled(links, "move", 1) == set()


def test_a_link_that_is_no_candidate_is_counted():
    assert LabelledMovie.of(ot.hypotheses(CELLS), [(10, 30), (11, 21)]).unreachable == 1


def test_samples_are_drawn_by_class():
    labels = LabelledMovie.of(ot.hypotheses(CELLS), TRUTH).sample(0.4, 1).labels
    assert [np.sum(labels["move"] == answer) for answer in (0, 1)] == [2, 2]
    assert not np.isnan(labels["division"]).any()


@pytest.mark.parametrize(
    ("links", "message"),
    [
        ([(10, 99)], "unknown detections: there is no detection with id 99"),
        ([(10, 20), ("x", 21)], "no detection with id x$"),
        ([(20, 10)], "later than its source: 20 → 10"),
        ([(10, 11)], "later than its source"),
        ([(10, 20), (11, 20)], "two parents: 10 → 20, 11 → 20"),
        (pd.DataFrame({"source": 10, "target": 20, "linked": [1, 0]}), "both linked and not: 10 → 20"),
        (pd.DataFrame({"source": 10, "target": 20, "linked": [0.5]}), "1 or 0 in every row, not 0.5"),
        (pd.DataFrame({"a": [10], "b": [20]}), "columns source and target"),
        ([(10, 20, 1)], "pairs of ids"),
    ],
)
def test_bad_labels_are_refused(links, message):
    with pytest.raises(ValueError, match=message):
        LabelledMovie.of(ot.hypotheses(CELLS), links)

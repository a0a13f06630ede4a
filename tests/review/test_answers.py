import sqlite3

import numpy as np
import pytest

import optitrack as ot
from optitrack.models import constraints
from optitrack.review import ContradictionError, Review, SimulatedAnnotator


def links(review):
    return set(map(tuple, review.lineage.links[["source", "target"]].to_numpy().tolist()))


@pytest.fixture
def review(plain_model, crossing):
    return Review(plain_model(crossing))


def test_one_answer_mends_its_neighbour_and_undo_restores_both(review):
    before = links(review)
    review.answer(10, "out", 21)
    assert links(review) ^ before == {(10, 20), (11, 21), (10, 21), (11, 20)}
    table = review.lineage.to_dataframe().set_index("id")
    assert table.loc[[21, 20], "parent_review"].tolist() == ["confirmed", "presumed"]
    assert table.loc[21, "link_probability"] == 1 > table.loc[20, "link_probability"] > 0.9
    assert review.progress[:4] == (1, 1, 1, 7)
    assert (review.undo().id, review.next().id) == (10, 10)
    assert links(review) == before
    assert review.progress[:4] == (0, 0, 0, 8)


@pytest.mark.parametrize(
    ("id", "side", "partners"),
    [
        (10, "out", [23]),
        (10, "out", [20, 33]),
        (10, "out", [20, 21, 22]),
        (10, "out", []),
        (23, "in", [10]),
        (20, "in", []),
        (20, "in", None),
    ],
)
def test_any_answer_is_obeyed_though_the_model_never_considered_it(review, id, side, partners):
    before = links(review)
    review.answer(id, side, partners)
    ours = {link[side == "out"] for link in links(review) if link[side == "in"] == id}
    assert ours == set(partners or ())
    assert review.lineage.rejected.sum() == (partners is None)
    assert review.lineage.parent_counts.max() == 1
    review.undo()
    assert links(review) == before


def test_local_solves_equal_solving_the_whole_movie_under_constraints(plain_model, movie):
    model, oracle = plain_model(movie.cells), SimulatedAnnotator(movie.truth)
    review, rules = Review(model), []
    for _ in range(40):
        question = review.next()
        said, id = oracle(question), question.id
        question.answer(said)
        if said is None:
            rules += [constraints.NoDetection(id)]
        elif question.side == "in":
            rules += [constraints.Link(said[0], id) if said else constraints.Appear(id)]
        elif len(said) == 1:
            rules += [constraints.Link(id, said[0]), constraints.NoDivision(id)]
        else:
            rules += [constraints.Division(id, tuple(said)) if said else constraints.Disappear(id)]
    whole = model.add_constraints(*rules).solve("highs").lineage
    assert review.progress.corrections > 5
    assert ot.evaluate(review.lineage, whole)["link_errors"] == 0


def test_the_odds_of_an_option_are_those_of_the_best_lineage_that_has_it(review, plain_model, crossing):
    review.answer(21, "out", 30)
    model = plain_model(crossing, constraints.Link(21, 30), constraints.NoDivision(21))
    rules = {
        (20,): [constraints.Link(10, 20), constraints.NoDivision(10)],
        (21,): [constraints.Link(10, 21), constraints.NoDivision(10)],
        (): [constraints.Disappear(10)],
    }
    kept, swapped, ended = (model.add_constraints(*each).solve("highs").objective for each in rules.values())
    chance = dict(review.ask(10, "out").options)
    assert np.log(chance[20,] / chance[21,]) == pytest.approx(swapped - kept)
    assert 7 < np.log(chance[20,] / chance[()]) <= ended - kept  # The search for dear ones is cut short.


@pytest.mark.parametrize(
    "later",
    [(10, "out", 20), (21, "in", 11), (11, "out", 21), (20, "in", 10), (21, "out", None), (10, "in", None)],
)
def test_a_contradiction_names_the_earlier_answer_and_changes_nothing(review, later):
    review.answer(12, "out", 22, "ada")
    first = review.answer(10, "out", 21, "ada")
    before = links(review)
    with pytest.raises(ContradictionError, match="answer 2 by ada: 10 becomes 21") as raised:
        review.answer(*later, "bo")
    assert raised.value.earlier == [first]
    assert (links(review), review.progress.answers) == (before, 2)

    review.answer(*later, "ada", insist=True)
    assert review.answers["number"].tolist() == [1, 3]
    review.undo("ada")
    assert (links(review), review.answers["number"].tolist()) == (before, [1, 2])


def test_a_dispute_returns_to_everyone_and_the_majority_decides(review):
    review.answer(10, "out", 20, "ada")
    review.answer(10, "out", 21, "bo", insist=True)
    assert review.progress.disputes == 1
    assert not review.answers["stands"].any()
    question = review.next("cy")
    assert (question.id, question.side) == (10, "out")
    question.answer(21, insist=True)
    assert review.answers["stands"].tolist() == [False, True, True]
    assert (10, 21) in links(review)
    assert review.progress.disputes == 0


def test_random_answers_and_undos_always_leave_a_lineage_that_obeys_those_that_stand(review, crossing):
    random, start, done = np.random.default_rng(0), links(review), []
    for _ in range(120):
        row, name = random.integers(12), random.choice(["a", "b", "c"])
        side = random.choice(["in", "out"])
        others = crossing.ids[crossing.t > crossing.t[row] if side == "out" else crossing.t < crossing.t[row]]
        partners = random.permutation(others)[: random.integers(4 if side == "out" else 2)]
        review.answer(crossing.ids[row], side, None if random.random() < 0.1 else partners, name, insist=True)
        done.append(name)
        if random.random() < 0.3:
            review.undo(done.pop(random.integers(len(done))))
        assert review.draft.lineage().parent_counts.max() <= 1
        for answer in review.answers.query("stands").itertuples():
            assert review.ask(answer.id, answer.side).present == answer.partners
    for name in done:
        review.undo(name)
    assert links(review) == start


def test_the_models_own_constraints_hold(plain_model, crossing):
    review = Review(plain_model(crossing, constraints.NoLink(11, 20), constraints.MinCycle(5)))
    review.answer(10, "out", 21)
    assert (11, 20) not in links(review)
    review.answer(12, "out", [22, 23])
    before = links(review)
    for answer in [(20, "in", 11), (22, "out", [32, 33])]:
        with pytest.raises(ot.SolveError, match="constraints of the model"):
            review.answer(*answer)
    assert (links(review), len(review.answers)) == (before, 2)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((10, "out", 11), "not in a later frame"),
        ((10, "out", 99), "no detection with id 99"),
        ((10, "out", 20.5), "whole number"),
        ((10, "up", 20), "a side is"),
        ((30, "in", [20, 21]), "cannot have 2 parents"),
        ((10, "out", 20, " "), "needs a name"),
    ],
)
def test_bad_answers_are_refused(review, answer, message):
    with pytest.raises(ValueError, match=message):
        review.answer(*answer)
    assert review.answers.empty


def test_labels(review):
    review.answer(10, "out", 21)
    assert sorted(review.labels.to_numpy().tolist()) == [
        [10, 20, 0],
        [10, 21, 1],
        [10, 30, 0],
        [10, 31, 0],
        [11, 21, 0],
    ]


def test_any_lineage_can_be_the_start(crossing):
    given = [(10, 21), (11, 20), (20, 30), (21, 30), (12, 23), (13, 22)]
    review = Review(ot.Lineage.from_links(crossing, given))
    assert links(review) == set(given)
    review.answer(12, "out", 22)
    assert links(review) == {*given[:4], (12, 22), (13, 23)}
    review.answer(31, "in", [10, 11], insist=True)
    assert {(10, 31), (11, 31)} <= links(review)


def test_a_review_is_taken_up_and_shared_through_its_file(plain_model, crossing, tmp_path):
    model, name = plain_model(crossing), "O'Neil\"); DROP TABLE events; --"
    first, second = (Review(model, tmp_path / "review.sqlite") for _ in range(2))
    first.answer(10, "out", 21, name)
    second.answer(22, "in", None, "bo")
    first.answer(13, "out", [], name)
    second.undo(name)
    third = Review(model, tmp_path / "review.sqlite")
    assert third.answers["annotator"].tolist() == [name, "bo"]
    assert links(first) == links(second) == links(third)


def test_files_that_are_not_this_review_are_left_alone(plain_model, crossing, tmp_path):
    Review(plain_model(crossing.select(slice(8))), tmp_path / "other")
    Review(plain_model(crossing), tmp_path / "later")
    sqlite3.connect(tmp_path / "later").execute("PRAGMA user_version = 99")
    sqlite3.connect(tmp_path / "foreign").execute("CREATE TABLE t (a)")
    (tmp_path / "text").write_text("id,t,y,x\n" * 50)
    causes = {
        "other": "other detections",
        "later": "later release",
        "foreign": "not a review",
        "text": "not a database",
    }
    for name, cause in causes.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises((ValueError, OSError), match=cause):
            Review(plain_model(crossing), tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("count", [0, 4])
def test_a_movie_with_no_links_has_no_questions(plain_model, crossing, count):
    review = Review(plain_model(crossing.select(slice(count))))
    assert review.next() is None
    assert (len(review.lineage.to_dataframe()), len(review.labels), review.progress.errors_left) == (
        count,
        0,
        0,
    )

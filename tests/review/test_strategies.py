from itertools import islice

import numpy as np
import pytest

import optitrack as ot
from optitrack.models.cascade import Cascade
from optitrack.models.lineage import Probabilities
from optitrack.review import Published, Ranking, Review, SimulatedAnnotator, rehearse


def curve(review, *annotators, most=2000):
    errors = []
    for left in islice(rehearse(review, annotators), most):
        errors.append(left)
        if not left:
            break
    return np.array(errors)


def test_every_strategy_ends_without_errors_and_the_default_gets_there_soonest(plain_model, movie):
    model, oracle = plain_model(movie.cells), SimulatedAnnotator(movie.truth)
    strategies = [
        Ranking(),
        Published(),
        Published(propagate=False),
        Published(False),
        Published(False, False),
    ]
    curves = [curve(Review(model, strategy=strategy), oracle) for strategy in strategies]
    assert curves[0][0] == ot.evaluate(model.solve().lineage, movie.truth)["link_errors"] > 20
    assert [errors[-1] for errors in curves] == [0] * 5
    areas = [errors.sum() for errors in curves]
    assert areas[0] < areas[1] < areas[4]


def test_a_confirmation_clears_the_doubt_on_the_other_half_of_a_swap(plain_model, crossing):
    review = Review(plain_model(crossing.select(slice(8))))
    assert review.progress.errors_left > 0.5
    review.next().confirm()
    assert review.progress.errors_left < 0.05


def test_without_propagation_an_answer_only_cuts(plain_model, crossing):
    review = Review(plain_model(crossing), strategy=Published(propagate=False))
    review.answer(10, "out", 21)
    assert [review.ask(*question).present for question in [(11, "out"), (20, "in"), (20, "out")]] == [
        (),
        (),
        (30,),
    ]


def test_the_estimate_of_errors_learns_from_the_answers(plain_model, movie):
    sure, unsure = (Review(plain_model(movie.cells)) for _ in range(2))
    true, estimated = 0, 0
    for left in islice(rehearse(unsure, [SimulatedAnnotator(movie.truth)]), 25):
        sure.next().confirm()
        true, estimated = true + left, estimated + unsure.progress.errors_left
    assert 3 * sure.progress.errors_left < unsure.progress.errors_left
    assert true / 3 < estimated < 3 * true


def test_a_given_lineage_is_asked_about_where_it_has_doubts_of_its_own(crossing):
    plain = ot.Lineage.from_links(crossing, [(10, 20), (11, 21), (12, 22), (13, 23), (22, 32), (23, 33)])
    for doubted in range(4):
        chance = np.where(plain.target == crossing.rows([22, 23, 32, 33])[doubted], 0.5, 1.0)
        given = ot.Lineage(
            crossing, plain.source, plain.target, probabilities=Probabilities(chance, np.full(12, np.nan))
        )
        review = Review(given)
        assert review.lineage.probabilities.link == pytest.approx(chance, abs=1e-5)
        while (question := review.next()).id % 10 < 2:
            question.skip()
        assert max(question.id, *question.present) == [22, 23, 32, 33][doubted]


def test_the_result_of_the_cascade_can_be_reviewed_by_either_strategy(movie):
    cascade = Cascade(movie.cells)
    for strategy in (Ranking(), Published()):
        errors = curve(Review(cascade, strategy=strategy), SimulatedAnnotator(movie.truth))
        assert errors[0] == ot.evaluate(cascade.lineage, movie.truth)["link_errors"] > errors[-1] == 0


@pytest.mark.parametrize("strategy", [Ranking, Published])
def test_annotators_get_different_questions_and_keep_them(plain_model, movie, strategy):
    review = Review(plain_model(movie.cells), strategy=strategy())
    questions = [review.next(name) for name in "abcdef"]
    assert len({question.id for question in questions}) == 6
    assert [review.next(name) for name in "abcdef"] == questions
    questions[0].skip()
    assert review.next("a").id not in {question.id for question in questions[1:]}
    assert review.next("a").port != questions[0].port


def test_a_careless_annotator_is_outvoted(plain_model, movie):
    team = [SimulatedAnnotator(movie.truth, name, rate) for name, rate in {"a": 0, "b": 0, "c": 0.2}.items()]
    review = Review(plain_model(movie.cells))
    assert curve(review, *team)[-1] == 0
    assert set(review.answers.query("not stands")["annotator"]) == {"c"}

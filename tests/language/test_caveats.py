"""The mark "association", and any warning, follows a number wherever it goes."""

import json

import pytest

from causalang import Interpreter
from causalang.frontends.console import as_json

BIASED = "(estimate ATE(t, y) with check = false)"


@pytest.fixture
def model():
    model = Interpreter()
    model.run(
        "latent u; u ~ Normal(0, 1); t ~ Bernoulli(logistic(2 * u)); x ~ Normal(0, 1)\n"
        f"y := 3 * u + 0 * t + x + Normal(0, 1); simulate 400; let e = {BIASED}"
    )
    return model


@pytest.mark.parametrize(
    ("declarations", "question"),
    [
        ("", "e"),
        ("", "round(e, 2)"),
        ("", "why high(e) - 1"),
        ("", f"2 * {BIASED}"),
        ("", "1 * (regress(y ~ t) with term = t)"),
        ("let f = e + 1; let e = 0", "f"),
        ("model other", "e > 0"),
        ("found(t, e).", "found(t, ?v)"),
        (f"found(?v) :- ?v = {BIASED}.\nlarge(?v) :- found(?v), ?v > 0.", "large(?v)"),
        (f"found(?v) :- ?v = {BIASED}.\nlet all = found(?v)", "all"),
    ],
)
def test_the_mark_follows(model, declarations, question):
    model.run(declarations)
    for _ in range(2):  # the second answer may come from what was remembered
        answer = model.query(question)
        assert answer.association is True
        assert repr(answer).count("rests on an association") == 1


@pytest.mark.parametrize("question", ["e", "1 + 1", "2 * (estimate ATE(x, y))", "plain(?v)"])
def test_other_numbers_stay_unmarked(model, question):
    model.run(f"found(?v) :- ?v = {BIASED}.\nplain(1).\nfound(?v)\nlet e = 3\nfound(?v)")
    assert "association" not in model.query(question).to_dict()


def test_a_value_in_a_sentence_keeps_its_mark(model):
    for question in (BIASED, "round(e, 2)"):
        assert model.query(question).in_a_sentence().endswith(" (an association, not an effect)")


def test_bounds_in_a_sentence_are_a_range_and_no_set():
    model = Interpreter()
    model.run('t -> y; t <-> y\ndata """\nt,y\n0,0\n0,1\n1,1\n1,1\n1,0\n"""')
    assert model.query("bounds ATE(t, y)").in_a_sentence() == "-0.4 to 0.6"
    assert str(model.run("let r = bounds ATE(t, y)\nr")[0]) == "-0.4 to 0.6"


def test_a_warning_follows_too():
    model = Interpreter()
    model.run("latent u; u ~ Normal(0, 1); z ~ Normal(0, 1); t := z / 50 + u + Normal(0, 1)")
    model.run("y := t + u + Normal(0, 1); simulate 300")
    question = "estimate ATE(t, y) via iv"  # with a weak instrument
    (warning,) = model.query(question).warnings
    model.run(f"let e = {question}")
    answer = model.query("e / 2")
    assert answer.warnings == [warning] and warning in answer.in_a_sentence()


def test_json_holds_only_finite_numbers():
    written = as_json({"value": [1.5, float("nan")], "se": -float("inf"), "text": "NaN"})
    assert json.loads(written) == {"value": [1.5, None], "se": None, "text": "NaN"}

"""Small programs on which fuzzing once found a fault."""

import random

import pytest

from causalang import Interpreter
from causalang.dsl.source import Source
from tests.fuzz.faults import Trial
from tests.support import last

STUDY = "c ~ Normal(0, 1); t ~ Bernoulli(0.5); y := t + c + Normal(0, 1); simulate 50\n"


@pytest.mark.parametrize(
    "program",
    [
        "power(sd = 1e-320, n = 100)",
        "power(sd = 1e308, n = 2)",
        STUDY + "regress(y ~ (c if t = 1 else 1e308))",
        STUDY + "y := 1e200 * (t + Normal(0, 1)); simulate 9; decompose(t, y) via stratification",
        STUDY + "y := 1e200 * exp(c); E[y]",
        STUDY + "Var[{}]; P(t) in {1}",
        STUDY + "x := 1e200 * c; P(x > 3); Corr[x, c]; x := 1e-200 * c; P(x > 0); Corr[x, c]",
        STUDY + "x := Uniform(1, 1e308); simulate 50; regress(x ~ c)",
        STUDY + "let b = P(t); show(b); regress(y ~ b); E[y | t = b]; m := b",
        "z -> t -> {s, y}; {z, s} -> y; s <-> t; latent t; selected s; why identifiable(t, y)",
        STUDY + "repeat 3: (compare ATT(t, y))",
        STUDY + "s ~ Bernoulli(0.5); selected s; simulate 50; simpson(t, y | s)",
        STUDY + "x := 1e200 * c; simulate 50; simpson(x, y | t)",
        STUDY + "x := 1e200 * Normal(0, 1); simulate 50; plot regress(y ~ x)",
        STUDY + "x := 1e200 * Normal(0, 1); x -> y; simulate 50; sensitivity ATE(t, y)",
        STUDY + "bind y = 1e308 + y if t else y; bind r = residual(y ~ c)",
        STUDY + "estimate Corr[1e308, y[t = 1] - y[t = 0]]",
        STUDY + "bind y = 5; plot compare {regress(y ~ t), regress(y ~ t + c)}",
        STUDY + "estimate P(t | do(t))",
        STUDY + "s := c > 9; selected s; simulate 1000",
    ],
)
def test_no_fault_comes_back(program):
    trial = Trial(random.Random(0))
    trial.run(program)
    assert trial.faults == []


def test_a_named_table_can_still_be_compared():
    program = "a -> b; let first = equivalence; model other; b -> a; first = equivalence"
    assert last(program).value is True


@pytest.mark.parametrize("question", ["plot {c}", "estimate P({} | y[t = 0] = 0)"])
def test_an_odd_question_gets_words_or_a_plain_error(question):
    world = "c ~ Bernoulli(0.5); t ~ Bernoulli(0.2 + c / 2); y := t + c\n"
    rows = "simulate 60\n" * question.startswith("estimate")
    (event,) = Interpreter().execute(Source(world + rows + question))
    assert str(event).strip() and getattr(event, "code", "") != "internal"

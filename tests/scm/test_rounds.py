"""Rounds of `repeat` that are run together give what each gives alone."""

import numpy as np
import pytest

from causalang import Interpreter
from causalang.interpreter import rounds
from causalang.scm.streams import Streams, stream

ROUNDS = 40
WORLD = """\
x ~ Normal(0, 1); z ~ Bernoulli(0.5); g ~ Choice("a": 0.3, "b": 0.4, "c": 0.3)
t ~ Bernoulli(logistic(x / 2 + z - 0.5)); coin := Bernoulli(0.5); rare ~ Bernoulli(0.1)
y := 2 * t + coin + rare + x + z + (g = "a") + Exponential(1)
won ~ Bernoulli(logistic(t + coin + x - 1)); visits ~ Poisson(exp(x / 2))
took := coin + rare + Normal(0, 0.3) > 0.5; gain := took + rare + Normal(0, 1)
P(wet = 1 | z = 0) = 0.2; P(wet = 1 | z = 1) = 0.7
"""
TOGETHER = [
    "regress(y ~ t + x)",
    "regress(y ~ 0 + t + g + x * z + x^2 + wet)",
    "regress(won ~ t + x) with family = logit",
    "regress(y ~ t + x) with se = classical, term = t",
    "regress((y[coin = 1] - y[coin = 0] + x) ~ z)",
    "estimate E[y]",
    "estimate P(won = 1)",
    "estimate Var(y)",
    "estimate Corr(x, y)",
    "estimate ATE(took, gain) via iv with instrument = coin",
    "estimate ATE(x, y) with terms = {}",
    "estimate ATE(t, y) via regression with terms = {}, adjust = {x, z}",
    "estimate ATE(t, y) via ipw with terms = {}, adjust = {x, z}, link = probit",
    "estimate ATT(t, y) with terms = {x^2}, adjust = {x, z}",
    "estimate ATE(t, won) with terms = {}, adjust = {x, z}",
    "estimate ATE(coin, y) via difference",
    "estimate ATE(coin, won) via difference",
    "estimate ATT(coin, y) via difference with redraw = coin",
    "low(estimate E[y]) < 3 < high(estimate E[y])",
    "abs((estimate E[y]) - 2) / se(estimate E[y])",
]
OTHERS = [
    "regress(y ~ rare + visits)",
    "regress(log(y) ~ x)",
    "regress(y ~ t) with cluster = g",
    "estimate E[y | g]",
    "estimate E[y | x > 0]",
    "estimate ATE(rare, y) via difference",
    "estimate ATE(coin, y) / E[y]",
    "estimate ATT(t, y) via matching with terms = {}",
]


def outcomes(program, monkeypatch, together):
    """What each round gave, and how many were run alone."""
    found, alone, run = {}, [], rounds.Rounds.run

    def watched(self, *args):
        for numbers, answer in (every := run(self, *args)):
            alone.extend(numbers * (len(numbers) == 1))
            for place, number in enumerate(numbers):
                found[number] = dict(own(answer, place))
        return every

    def own(answer, place):
        if not isinstance(answer, dict):
            yield "refusal", str(answer)
            return
        for key, estimate in answer.items():
            for name, value in estimate._asdict().items():
                yield (key, name), value[place].item() if getattr(value, "ndim", 0) else value

    with monkeypatch.context() as patch:
        patch.setattr(rounds.Rounds, "run", watched)
        patch.setattr(rounds, "_MOST_TOGETHER", together)
        patch.setattr("causalang.scm.sampling.DEFAULT_DRAWS", 4000)
        Interpreter().query(program)
    return found, len(alone)


def near(value):
    return pytest.approx(value, rel=1e-9, abs=1e-11) if isinstance(value, float) else value


def compared(program, monkeypatch):
    together, alone = outcomes(program, monkeypatch, ROUNDS)
    apart, _ = outcomes(program, monkeypatch, 1)
    assert sorted(together) == list(range(ROUNDS))
    for number, expected in apart.items():
        assert together[number] == {key: near(value) for key, value in expected.items()}, number
    return alone


@pytest.mark.parametrize("question", TOGETHER)
def test_most_rounds_are_run_together(question, monkeypatch):
    """Where this fails, let `Rounds._in_batch` raise, to see which line is the cause."""
    assert compared(f"{WORLD}simulate 300; repeat {ROUNDS}: {question}", monkeypatch) < ROUNDS / 2


def test_tall_samples_are_run_together(monkeypatch):
    program = f"{WORLD}simulate 2500; repeat {ROUNDS}: regress(y ~ t)"
    assert compared(program, monkeypatch) == 1


@pytest.mark.parametrize("question", TOGETHER + OTHERS)
def test_tiny_samples_keep_their_own_numbers_and_refusals(question, monkeypatch):
    compared(f"{WORLD}simulate 24 with seed = 3; repeat {ROUNDS}: {question}", monkeypatch)


@pytest.mark.parametrize(
    "statements",
    [
        "keep x > -2.5",
        "bind y = y - fitted(y ~ x)",
        "bind x = x if z else 0",
        "s := x + y > 2; selected s",
        "w ~ Normal(0, x + 2.8)",  # out of range in some samples
    ],
)
def test_the_steps_before_the_question(statements, monkeypatch):
    before, after = ("", statements) if statements[:4] in ("keep", "bind") else (statements, "")
    program = f"{WORLD}{before}\nsimulate 20\n{after}\nrepeat {ROUNDS}: regress(y ~ t + x)"
    compared(program, monkeypatch)


@pytest.mark.parametrize("method", ["standard_normal", "random", "poisson"])
def test_streams_draw_together_what_each_draws_alone(method):
    keys, rates = [("key", n) for n in range(500)], np.arange(1500.0).reshape(500, 3)
    own = [(rate,) * (method == "poisson") for rate in (*rates, rates.ravel())]
    apart = [getattr(stream(key), method)(*own[n], 3) for n, key in enumerate(keys)]
    assert np.array_equal(getattr(Streams(keys), method)(*own[-1], 1500), np.concatenate(apart))

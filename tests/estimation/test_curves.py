"""Smooth effects along a number, and dose-response curves."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

from causalang import Interpreter
from tests.estimation.regime_worlds import BY_AGE, by_age, saturating
from tests.support import error_of, last

pytestmark = pytest.mark.usefixtures("folder")


def people(effect=lambda age: age / 20, n=1500):
    return by_age(effect, np.random.default_rng(1), n)


def test_straight_lines_are_the_textbook_interaction():
    frame = people()
    question = (
        "{age} -> {t, y}; t -> y\nestimate ATE(t, y | age = 40) via regression with terms = {}"
    )
    fit = smf.ols("y ~ t * I(age - 40)", frame).fit(cov_type="HC1")
    answer = last(question, data=frame)
    assert (answer.value, answer.se) == approx((fit.params["t"], fit.bse["t"]))


@pytest.mark.parametrize("method", ["aipw", "ipw", "regression"])
@pytest.mark.parametrize("kind", ["ATE", "ATT", "ATO"])
def test_the_error_is_that_of_the_estimate_s_slope_in_each_cluster(method, kind):
    frame = people(n=400).assign(g=np.arange(400) % 4)
    question = f"estimate {kind}(t, y | age = 40) via {method} with terms = {{age^2}}, cluster = g"

    def answer(w):
        frame.assign(w=w).to_csv("d.csv", index=False)
        return last(f'{BY_AGE}data "d.csv" with weights = w\n{question}')

    whole = answer(1)
    slopes = [(answer(1 + 1e-4 * (frame.g == g)).value - whole.value) / 1e-4 for g in range(4)]
    assert whole.se == approx(np.sqrt(np.square(slopes).sum() * 4 / 3), rel=0.01)


def test_a_curve_follows_a_bend_and_agrees_with_its_points():
    frame = people(lambda age: ((age - 45) / 10) ** 2)
    curve = last(BY_AGE + "estimate ATE(t, y | age)", data=frame)
    assert curve.n == len(frame) and curve.terms
    assert all(abs(r["value"] - ((r["age"] - 45) / 10) ** 2) < 3.5 * r["se"] for r in curve.value)
    point = last(BY_AGE + "estimate ATE(t, y | age = 40)", data=frame)
    assert point.ci == approx(next(row["ci"] for row in curve.value if row["age"] == 40))


def test_units_and_row_order_change_nothing():
    frame = people(lambda age: np.sin(age / 8))
    other = frame.assign(age=frame.age * 12 + 24_000).sample(frac=1, random_state=0)
    first = last(BY_AGE + "estimate ATE(t, y | age = 40)", data=frame)
    second = last(BY_AGE + "estimate ATE(t, y | age = 24480)", data=other)
    assert second.ci == approx(first.ci, rel=1e-4)


def test_the_rows_at_a_value_still_answer_where_they_can():
    frame = people().assign(age=lambda f: f.age // 4)
    answer = last(BY_AGE + "estimate ATE(t, y | age = 10)", data=frame)
    assert answer.n == (frame.age == 10).sum() and "smooth" not in answer.to_dict()
    rows = last(BY_AGE + "estimate ATE(t, y | age)", data=frame).value
    assert [row["n"] for row in rows] == frame.age.value_counts().sort_index().tolist()


def test_a_dose_response_curve():
    frame = saturating(np.random.default_rng(0))
    rows = last("x -> {dose, y}; dose -> y\nestimate E[y | do(dose)]", data=frame).value
    assert len(rows) >= 8
    assert all(abs(r["value"] - 4.5 + 4 * np.exp(-r["dose"])) < 3.5 * r["se"] for r in rows)


@pytest.mark.parametrize(
    ("question", "code"),
    [
        ("estimate ATE(t, y | age = 90)", "overlap"),
        ("keep age < 30 or age > 60\nestimate ATE(t, y | age = 45)", "overlap"),
        ("estimate ATE(t, y | age = 40, x = 0)", "unsuited-method"),
        ("estimate ATE(t, y | age = 40) via matching", "unsuited-method"),
        ("t <-> y\nestimate ATE(t, y | age)", "not-identified"),
    ],
)
def test_refusals(question, code):
    assert error_of(BY_AGE + question, data=people()).code == code


@pytest.mark.parametrize("question", ["ATE(t, y | a{})", "ATE(m, y | a{})", "E[y | do(a{})]"])
def test_a_curve_takes_little_more_memory_than_one_of_its_points(question):
    a, *noise = np.random.default_rng(1).normal(size=(4, 20_000))
    t = 1.0 * (a + 2 * noise[0] > 0)
    m = a + t + noise[1]
    model, peaks = Interpreter(data={"a": a, "t": t, "m": m, "y": a * a + t + m + noise[2]}), []
    model.run("a -> {t, m, y}; t -> {m, y}; m -> y")
    model.query("estimate " + question.format(" = 1"))  # for the imports
    for value in (" = 1", ""):
        tracemalloc.start()
        model.query(f"estimate {question.format(value)} with terms = {{a^2}}")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_a_knot_in_a_short_tail_costs_few_digits():
    rng = np.random.default_rng(3)
    age = 25 + np.floor(rng.gamma(1.5, 12, 1500))
    t = rng.integers(2, size=1500)
    frame = pd.DataFrame({"age": age, "t": t, "y": t * np.sin(age / 8) + rng.normal(size=1500)})
    first, second = (
        Interpreter(data=rows).query("{age, t} -> y; estimate ATE(t, y | age = 26.5)").value
        for rows in (frame, frame[::-1])
    )
    assert first == approx(second, abs=2e-6)

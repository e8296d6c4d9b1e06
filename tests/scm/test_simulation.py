"""`simulate`, `show`, `repeat`, `fit`, and the true value beside an estimate."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from causalang import Interpreter
from tests.scm.worlds import Tables
from tests.support import error_of, last

approx = pytest.approx

WORLD = "z ~ Normal(0, 1); t ~ Bernoulli(logistic(z)); y := t * (2 + z) + z + Normal(0, 1)\n"


def rows(program, columns=""):
    return last(f"{program}\nshow({columns}) with limit = 100000").to_frame()


def test_rows_depend_only_on_the_seed_and_the_variable():
    first = rows(WORLD + "simulate 20 with seed = 3")
    assert first.equals(rows("w ~ Poisson(1); " + WORLD + "simulate 20 with seed = 3", "z, t, y"))
    assert not first.equals(rows(WORLD + "simulate 20 with seed = 4"))
    assert rows(WORLD + "simulate 20").equals(rows(WORLD + "simulate 20"))


@pytest.mark.parametrize("seed", range(4))
def test_tables_are_drawn_with_their_probabilities(seed):
    world = Tables(seed)
    counts = rows(world.program() + "\nsimulate 10000", "a, b, c, d, e, f").value_counts()
    for chance, case in world.cases({}):
        expected = 10000 * chance
        assert counts.get(tuple(case.values()), 0) == approx(
            expected, abs=5 * expected**0.5 + 2 * bool(chance)
        )


@pytest.mark.parametrize("more", ["", "keep z > 0", "selected s"])
def test_potential_outcomes_belong_to_the_rows_shown(more):
    frame = rows(WORLD + f"s := y > 1; simulate 50; {more}", "z, t, y, y[t = 0], y[t = 1]")
    assert np.allclose(frame["y[t = 1]"] - frame["y[t = 0]"], 2 + frame["z"])
    assert np.allclose(np.where(frame["t"], frame["y[t = 1]"], frame["y[t = 0]"]), frame["y"])


def test_potential_outcomes_need_equations_and_a_simulation():
    program = "t ~ Bernoulli(0.5); y ~ Normal(t, 1); simulate 5; show(y[t = 1])"
    assert error_of(program).code == "undetermined"
    frame = pd.DataFrame({"t": [0, 1], "y": [1.5, None], "g": ["a", "b"]})
    assert error_of("t -> y; show(y[t = 1])", data=frame).code == "not-simulated"
    assert last("show", data=frame).value[1] == {"t": 1, "y": None, "g": "b"}


@pytest.mark.parametrize("order", ["selected s; simulate 300", "simulate 300; selected s"])
def test_a_selected_sample_holds_only_selected_units(order):
    frame = rows(WORLD + f"s := y > 3; {order}")
    assert len(frame) == 300
    assert frame["y"].min() > 3


def test_simulations_past_the_limit():
    assert error_of(WORLD + "simulate 1e12").code == "limit"
    assert error_of("s := Bernoulli(0); selected s; simulate 100000").code == "limit"
    assert error_of("s ~ Normal(0, 1); selected s; simulate 5").code == "type"


def test_the_truth_is_that_of_the_mechanisms_that_drew_the_rows():
    assert last(WORLD + "simulate 500; y := 7 * t + z; estimate ATE(t, y)").truth == approx(2)


def test_the_truth_describes_the_kept_units():
    expected = 2 + np.sqrt(2 / np.pi)
    assert last(WORLD + "simulate 2000; keep z > 0; estimate ATE(t, y)").truth == approx(expected)
    selected = last(WORLD + "s := z > 0; selected s; simulate 2000; estimate ATE(t, y)")
    assert selected.truth == approx(expected, abs=0.01)


def test_the_truth_of_a_bound_name():
    assert last("x ~ Normal(1, 2); simulate 50; bind d = 3 * x; estimate E[d]").truth == approx(3)
    hidden = last("x ~ Normal(1, 2); simulate 50; bind x = 3 * x; estimate E[x]")
    assert hidden.to_dict().get("truth", 3) == approx(3)


def test_repeat_shows_the_central_limit():
    answer = last("x ~ Uniform(0, 1); simulate 48; repeat 400: estimate E[x]")
    assert answer.truth == 0.5
    assert answer.value == approx(0.5, abs=0.008)
    assert answer.sd == approx(1 / 24, rel=0.12)
    assert 0.91 < answer.coverage < 0.98


@pytest.mark.parametrize("asked", ["estimate E[y]", "estimate Var(y)", "regress(y ~ t)"])
def test_a_round_with_no_interval_does_not_hold_the_truth(asked):
    """In nine samples of ten the outcome never varies."""
    world = "t ~ Bernoulli(0.5); y := 5 + (Uniform(0, 1) < t / 100); simulate 20\n"
    answer = last(f"{world}repeat 100: {asked}").to_dict()
    row = answer["value"][-1] if isinstance(answer["value"], list) else answer
    assert 0 < row["coverage"] < 0.25


def test_a_round_with_no_finite_number_is_refused():
    answer = last("y := 5 + Bernoulli(0.03); simulate 20; repeat 40: low(estimate E[y])")
    assert 10 < answer.refused < 35 and 4 < answer.value < 5.1 and answer.sd < 1


def test_an_unbounded_interval_holds_the_truth():
    world = "x ~ Normal(0.01, 1); y ~ Normal(0, 1); simulate 20\n"
    assert last(world + "repeat 60: estimate E[y] / E[x]").coverage > 0.85


def test_repeat_shows_an_omitted_variable():
    program = (
        "z ~ Normal(0, 1); x := z + Normal(0, 1); y := 2 * x + 3 * z + Normal(0, 1); simulate 200\n"
    )
    _, slope = last(program + "repeat 60: regress(y ~ x)").value
    assert (slope["term"], slope["truth"], slope["coverage"]) == ("x", 2, 0)
    assert slope["bias"] == approx(1.5, abs=0.1)


def test_repeat_depends_only_on_the_seed_and_changes_nothing():
    model = Interpreter()
    before = model.query(WORLD + "simulate 30; estimate E[y]").value
    first = model.query("repeat 20: estimate E[y]").value
    assert model.query("repeat 20: estimate E[y]").value == first
    assert model.query("repeat 20 with seed = 9: estimate E[y]").value != first
    assert model.query("estimate E[y]").value == before


def test_rounds_can_be_sent_elsewhere(monkeypatch):
    program = WORLD + "simulate 60; keep z > -1; repeat 14: estimate E[y | t]"
    here = last(program).value

    def elsewhere(function, items, *_):
        return pickle.loads(pickle.dumps(list(map(pickle.loads(pickle.dumps(function)), items))))

    monkeypatch.setattr("causalang.interpreter.rounds.spread", elsewhere)
    assert last(program).value == here


def test_repeat_counts_the_samples_that_were_refused():
    answer = last(
        "t ~ Bernoulli(0.15); y := t + Normal(0, 1); simulate 12; repeat 60: estimate ATE(t, y)"
    )
    assert 0 < answer.refused < 60
    assert "refused in" in str(answer)


@pytest.mark.parametrize(
    ("statements", "code"),
    [
        ("repeat 5: estimate E[y]", "no-data"),
        ("simulate 9; repeat 5: E[y]", "arguments"),
        ("simulate 9; repeat 5: describe", "arguments"),
        ("simulate 9; repeat 5000: estimate E[w]", "missing-column"),
    ],
)
def test_what_cannot_be_repeated(statements, code):
    assert error_of(WORLD + statements).code == code


def test_fit_learns_relative_frequencies():
    frame = pd.DataFrame(
        {"x": ["a", "a", "b", "b"], "y": ["Yes", "No", "Yes", "No"], "n": [3, 1, 2, 6]}
    )
    frame = frame.loc[frame.index.repeat(frame["n"])]
    assert last('x -> y; fit; P(y = "Yes" | x = "b")', data=frame).value == 0.25
    assert last('x -> y; fit with prior = 1; P(y = "Yes" | x = "b")', data=frame).value == approx(
        0.3
    )


def test_fit_agrees_with_statsmodels():
    frame = rows(WORLD + 'g ~ Choice("a": 0.3, "b": 0.3, "c": 0.4); simulate 300')
    model = Interpreter(data=frame)
    model.run("z -> t; {z, t, g} -> y; fit")
    line, logit = smf.ols("y ~ z + t + g", frame).fit(), smf.logit("t ~ z", frame).fit(disp=0)
    unit = pd.DataFrame({"z": [0.5], "t": [1], "g": ["c"]})
    assert model.query('E[y | z = 0.5, t = 1, g = "c"]').value == approx(line.predict(unit)[0])
    assert model.query('Var[y | do(z = 0, t = 0, g = "a")]').value == approx(line.scale)
    assert model.query("P(t = 1 | do(z = 0.5))").value == approx(logit.predict(unit)[0])
    assert model.query("Var[z]").value == approx(frame["z"].var())


def test_a_score_that_is_fitted_as_a_number_is_one_for_its_children():
    program = "z ~ Normal(0, 1); k ~ Binomial(4, logistic(z)); y ~ Normal(3 * k, 1); simulate 2000"
    assert last(program + "; fit; E[y]").value == approx(6, abs=0.3)


@pytest.mark.parametrize(
    ("program", "code"),
    [
        ("latent a; a -> y", "latent"),
        ("a <-> y", "latent"),
        ("a -> y; keep a = 1", "selection"),
        ("a -> w", "missing-column"),
        ("{a, b} -> y", "empty-cell"),
        ("a -> gaps", "missing-values"),
    ],
)
def test_what_cannot_be_fitted(program, code):
    frame = pd.DataFrame({"a": [0, 0, 1], "b": [0, 1, 1], "y": [0, 1, 1], "gaps": [1, None, 0]})
    assert error_of(program + "; fit", data=frame).code == code


def test_a_fitted_table_too_large_for_memory():
    frame = pd.DataFrame({f"x{i}": [0, 1] for i in range(40)} | {"wide": [0, 1]})
    error = error_of("{" + ", ".join(frame.columns[:-1]) + "} -> wide; fit", data=frame)
    assert error.code == "limit"
    assert "wide" in error.message

"""Closed forms, against matrix algebra and scipy."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from causalang import Interpreter
from tests.support import error_of, last

approx = pytest.approx
SIZE = 6


def random_model(seed):
    rng = np.random.default_rng(seed)
    slopes = np.tril(rng.normal(size=(SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.6), -1).round(2)
    means, sds = rng.normal(size=SIZE).round(2), rng.uniform(0.5, 2, SIZE).round(2)
    model = Interpreter()
    for i in range(SIZE):
        terms = [f"{slope} * x{j}" for j, slope in enumerate(slopes[i]) if slope]
        model.run(f"x{i} := " + " + ".join([*terms, f"Normal({means[i]}, {sds[i]})"]))
    return model, slopes, means, np.diag(sds**2)


def reach(slopes, cut=None):
    """Each variable as weights on the noise, with one variable's parents cut away."""
    slopes = slopes.copy()
    if cut is not None:
        slopes[cut] = 0
    return np.linalg.inv(np.eye(SIZE) - slopes)


@pytest.mark.parametrize("seed", range(15))
def test_conditioning_and_counterfactuals(seed):
    model, slopes, means, noise = random_model(seed)
    actual, seen = reach(slopes), [1, 4]
    gain = noise @ actual[seen].T @ np.linalg.inv(actual[seen] @ noise @ actual[seen].T)
    means = means + gain @ (np.array([0.5, -1]) - actual[seen] @ means)
    noise = noise - gain @ actual[seen] @ noise
    covariance = actual @ noise @ actual.T
    imagined = reach(slopes, cut=2)[5]
    expected = {
        "E[x3": actual[3] @ means,
        "Var[x5": covariance[5, 5],
        "Cov[x0, x5 - x3": covariance[0, 5] - covariance[0, 3],
        "Corr[x2, x5": covariance[2, 5] / np.sqrt(covariance[2, 2] * covariance[5, 5]),
        "E[x2 * x5": covariance[2, 5] + (actual[2] @ means) * (actual[5] @ means),
        "P[x3 > 1": stats.norm.sf(1, actual[3] @ means, np.sqrt(covariance[3, 3])),
        "E[x5[x2 = 3]": imagined @ np.where(np.arange(SIZE) == 2, 3, means),
    }
    for question, value in expected.items():
        answer = model.query(question + " | x1 = 0.5, x4 = -1]")
        assert (answer.value, answer.exact) == (approx(value, abs=1e-9), True), question
    assert model.query("ATE(x1, x5)").value == approx(actual[5, 1], abs=1e-9)


LINE = "x ~ Normal(1, 2); y ~ Normal(3 * x, 1)\n"


def test_a_range_of_a_normal_variable():
    part = stats.truncnorm(-0.5, 1, 1, 2)
    expected = {
        "E[y | 0 < x < 3]": 3 * part.mean(),
        "Var[y | x > 0, x <= 3]": 9 * part.var() + 1,
        "P(x > 1 | 0 < x < 3)": part.sf(1),
        "P(y - 3 * x > 1 | x > 0)": stats.norm.sf(1),
        "P(x > 41)": stats.norm.sf(20),
        "P(y > 3 | x > 1)": 0.5 + np.arcsin(6 / np.sqrt(37)) / np.pi,
        "P(x < 1, x + 1e-4 * (y - 3 * x) > 1)": np.arctan(1e-4 / 2) / (2 * np.pi),
        "P(x = 1)": 0,
        "P(x > 0, x < -1)": 0,
    }
    for question, value in expected.items():
        answer = last(LINE + question)
        assert (answer.value, answer.exact) == (approx(value, rel=1e-9, abs=0), True), question
    assert error_of(LINE + "E[y | x > 2, x < 1]").code == "impossible-evidence"


def test_evidence_that_repeats_itself_is_checked():
    program = "a ~ Normal(0, 1); b ~ Normal(0, 1); s := 0.1 * a + 0.2 * b; d := 3 * s\n"
    assert last(program + "E[a | s = 0.1, d = 0.3]").value == approx(0.2)
    assert error_of(program + "E[a | s = 0.1, d = 0.4]").code == "impossible-evidence"


def test_inner_quantities_given_a_continuous_variable():
    assert last(LINE + "E[E[y | x]]").value == approx(3)
    assert last("x ~ Exponential(2); y := 3 * x; E[E[y | x]]").value == approx(1.5)
    assert last(LINE + "Var[E[x | y]] + E[Var[x | y]]").value == approx(4)


def test_a_constant_effect_is_exact_however_the_treatment_is_chosen():
    program = "u ~ Normal(0, 1); t ~ Bernoulli(logistic(u)); y := 2 * t + u^2 + Normal(0, 1)\n"
    for question in ("ATE(t, y)", "ATT(t, y)", "ATU(t, y | u > 1)"):
        answer = last(program + question)
        assert (answer.value, answer.exact) == (2, True)
    assert error_of(program + "ATT(t, y | u^2 < -1)").code == "rare-evidence"


def test_noise_added_to_finite_variables_leaves_means_exact():
    program = "s ~ Bernoulli(0.5); t ~ Bernoulli(0.2 + 0.6 * s)\n"
    program += "m := t * (1 if s else 5) + Exponential(2); y ~ Normal(10 * s + m, 2)\n"
    for question, value in {"ATE(t, y)": 3, "ATT(t, y)": 1.8, "E[y | t = 1]": 10.3}.items():
        answer = last(program + question)
        assert (answer.value, answer.exact) == (approx(value), True)
    assert [row["value"] for row in last(program + "E[y | t]").value] == approx([2.5, 10.3])
    assert not last(program + "E[y | m > 1] with draws = 2000").exact


def test_a_treatment_that_depends_on_the_noise_is_not_set_aside():
    program = "u ~ Normal(0, 1); t := u > 0; y := 2 * t + u\nE[y | t = 1]"
    answer = last(program)
    assert answer.value == approx(2 + np.sqrt(2 / np.pi), abs=4 * answer.se)


@pytest.mark.parametrize(
    "program",
    ["x ~ StudentT(2); Var[x]", "x ~ StudentT(1); y := x + 1; E[y]", "x ~ StudentT(2); E[x^2]"],
)
def test_moments_that_are_not_finite(program):
    assert error_of(program).code == "not-finite"


def test_heavy_tails_that_do_not_matter():
    program = "u ~ StudentT(1); t ~ Bernoulli(0.5); y := t + u\n"
    assert last(program + "ATE(t, y)").value == 1
    assert last("x ~ StudentT(2); E[x]").value == 0


def test_a_correlation_needs_variation():
    for first in ("x ~ Normal(0, 1)", "x ~ Bernoulli(0.3)", "x ~ Poisson(2)"):
        assert (
            "does not vary"
            in error_of(f"{first}; y ~ Binomial(2, 0.5); Corr[x, y | x = 1]").message
        )


def test_the_mean_of_a_threshold_on_normal_noise_is_exact():
    model = Interpreter()
    model.run("x ~ Normal(0, 1); t := x + Normal(0, 2) > 0; y := 2 * t + x + Normal(0, 1)")
    rise = NormalDist(0, 5**0.5).cdf(1) - 0.5
    assert model.query("ATE(x, y)").value == pytest.approx(1 + 2 * rise, abs=1e-12)
    given = 2 * NormalDist(0, 2).cdf(0.5) + 0.5
    assert model.query("E[y | x = 0.5]").value == pytest.approx(given, abs=1e-12)
    # Sheppard's formula for two normal variables that are both above their means.
    above = 2 * (0.5 + math.asin(5**-0.5) / math.pi) + (2 / math.pi) ** 0.5
    assert model.query("E[y | x > 0]").value == pytest.approx(above, abs=1e-9)

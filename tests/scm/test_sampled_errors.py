"""What a sampled true value says of its own error."""

from tests.support import last

WORLD = "u ~ Exponential(1); t ~ Bernoulli(logistic(u)); y := max(0.3 * t + u, -5) + Normal(0, 1)\n"


def said(answer):
    return " ".join(str(answer).split())


def test_a_value_that_is_the_same_for_every_unit_has_no_error():
    answer = last(WORLD + "E[y[t = 0] | t = 1, y = 3] with draws = 20000")
    assert (answer.value, answer.se) == (2.7, 0) and "all agreed" in said(answer)


def test_rounding_does_not_make_the_draws_agree():
    answer = last(WORLD + "round(ATT(t, y^2), 0)")
    assert answer.value == 1 and "too small to show" in said(answer)

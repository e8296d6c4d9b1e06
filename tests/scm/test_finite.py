"""Exact answers in finite models, against a list of every case."""

import random
from math import comb

import pytest

from causalang import CausalError, Interpreter
from tests.scm.worlds import NAMES, Equations, Tables, mean, spelt
from tests.support import error_of, last

approx = pytest.approx


def check(model, question, expected):
    if expected is None:
        with pytest.raises(CausalError) as caught:
            model.query(question)
        assert caught.value.code == "impossible-evidence", question
    else:
        answer = model.query(question)
        assert (answer.value, answer.exact) == (approx(expected, abs=1e-12), True), question


def loaded(program):
    model = Interpreter()
    model.run(program)
    return model


@pytest.mark.parametrize("seed", range(25))
def test_seeing_and_doing_in_random_tables(seed, monkeypatch):
    if seed % 2:  # every sum is then a product of matrices, as those of large tables are
        monkeypatch.setattr("causalang.scm.elimination._MANY_PAIRS", 0)
    world, rng = Tables(seed), random.Random(seed)
    model = loaded(world.program())
    for _ in range(8):
        events, seen, do = (
            {name: rng.choice(world.levels[name]) for name in rng.sample(NAMES, rng.randint(*size))}
            for size in ((1, 5), (0, 2), (0, 2))
        )
        cases = list(world.cases(do))
        given = ", ".join(filter(None, [spelt(seen), do and f"do({spelt(do)})"]))
        given = f" | {given}" * bool(given)

        def agrees(values):
            return lambda case: values.items() <= case.items()

        expected = mean(cases, agrees(events), agrees(seen))
        check(model, f"P({spelt(events)}{given})", expected)
        check(model, f"E[{spelt(events).replace(',', ' and')}{given}]", expected)


@pytest.mark.parametrize("seed", range(10))
def test_a_table_has_a_row_for_each_possible_group(seed):
    world = Tables(seed)
    model = loaded(world.program())
    expected = {}
    for a in world.levels["a"]:
        cases = list(world.cases({"a": a}))
        for e in world.levels["e"]:
            for c in world.levels["c"]:
                expected[a, e, c] = mean(
                    cases, lambda x, c=c: x["c"] == c, lambda x, e=e: x["e"] == e
                )
    rows = model.query("P(c | e, do(a))").value
    assert {(row["a"], row["e"], row["c"]): row["value"] for row in rows} == approx(
        {key: value for key, value in expected.items() if value is not None}
    )


@pytest.mark.parametrize("seed", range(15))
def test_counterfactuals_in_random_equations(seed):
    world, rng = Equations(seed), random.Random(seed)
    model, units = loaded(world.program()), list(world.units())
    t, m, y = sorted(rng.sample(NAMES, 3))
    seen = {name: rng.randint(0, 1) for name in rng.sample(NAMES, 2)}

    def agrees(unit):
        return seen.items() <= unit().items()

    def nested(unit, outer, inner):
        return unit(**{t: outer, m: unit(**{t: inner})[m]})[y]

    def effect(unit):
        return unit(**{t: 1})[y] - unit(**{t: 0})[y]

    questions = {
        f"P({y}[{t} = 0] = 1 | {spelt(seen)})": mean(units, lambda u: u(**{t: 0})[y], agrees),
        f"P({y}[{t} = 1] > {y}[{t} = 0])": mean(units, lambda u: effect(u) > 0),
        f"E[{y} | {y}[{t} = 1] = 1, {m}[{t} = 0] = 0]": mean(
            units, lambda u: u()[y], lambda u: u(**{t: 1})[y] and not u(**{t: 0})[m]
        ),
        f"E[{y}[{t} = 1, {m}[{t} = 0]] | {spelt(seen)}]": mean(
            units, lambda u: nested(u, 1, 0), agrees
        ),
        f"E[{y}[{t} = 1 - {t}]]": mean(units, lambda u: u(**{t: 1 - u()[t]})[y]),
        f"E[{y}[{t} = {m}]]": mean(units, lambda u: u(**{t: u()[m]})[y]),
        f"Var[{y}[{t} = 1] - {y}[{t} = 0]]": mean(units, lambda u: effect(u) ** 2)
        - mean(units, effect) ** 2,
        f"ATE({t}, {y})": mean(units, effect),
        f"ATT({t}, {y})": mean(units, effect, lambda u: u()[t]),
        f"ATU({t}, {y})": mean(units, effect, lambda u: not u()[t]),
        f"NDE({t}, {m}, {y})": mean(units, lambda u: nested(u, 1, 0) - nested(u, 0, 0)),
        f"NIE({t}, {m}, {y})": mean(units, lambda u: nested(u, 1, 1) - nested(u, 1, 0)),
    }
    for question, expected in questions.items():
        check(model, question, expected)


def table(name, parents, chances):
    """P(name = 1) for the parents 00, 01, 10, 11."""
    rows = (zip(parents, f"{row:0{len(parents)}b}", strict=False) for row in range(len(chances)))
    conditions = (", ".join(f"{parent} = {bit}" for parent, bit in row) for row in rows)
    return "".join(
        f"P({name} = 1{' | ' * bool(given)}{given}) = {chance}\n"
        for given, chance in zip(conditions, chances, strict=True)
    )


Y = (0.1, 0.4, 0.5, 0.9)


def test_a_condition_beside_an_intervention_is_not_summed_over():
    program = table("c", "", [0.5]) + table("x", "c", [0.2, 0.8]) + table("w", "c", [0.3, 0.7])
    assert last(program + table("y", "xw", Y) + "P(y = 1 | do(x = 1), w = 1)").value == approx(0.9)


def test_several_interventions_and_one_on_an_effect():
    program = table("a", "", [0.5]) + table("b", "a", [0.2, 0.8]) + table("y", "ab", Y)
    assert last(program + "P(y = 1 | do(a = 1, b = 1))").value == approx(0.9)
    assert last(program + "P(a = 1 | do(b = 1))").value == approx(0.5)


def test_impossible_evidence():
    for first in ("a ~ Bernoulli(0.5)", "a ~ Normal(0, 1)"):
        assert error_of(f"{first}; b := a; E[a | a = 0, b = 1]").code == "impossible-evidence"
    assert error_of("a ~ Bernoulli(0.5); P(a = 1 | a = 2)").code == "impossible-evidence"


def test_evidence_that_does_not_bear_on_the_question_must_still_be_possible():
    copied = "P({0} = 1 | a = 0) = 0; P({0} = 1 | a = 1) = 1\n".format
    model = loaded("P(x = 1) = 0.3; P(a = 1) = 0.5\n" + copied("b") + copied("c"))
    check(model, "P(x = 1 | b = 1, c = 1)", 0.3)
    check(model, "P(x = 1 | b = 1, c = 0)", None)
    check(model, "P(x = 1 | b = 1, do(a = 0))", None)


def test_evidence_that_underflows_one_way_and_then_the_other():
    signs = [1] * 700 + [0] * 699
    program = table("h", "", [0.5]) + "".join(table(f"x{i}", "h", [0.1, 0.9]) for i in range(1399))
    evidence = ", ".join(f"x{i} = {sign}" for i, sign in enumerate(signs))
    model = loaded(program)
    check(model, f"P(h = 1 | {evidence})", 0.9)
    check(model, f"E[h | {evidence}]", 0.9)


def test_a_long_sum_is_taken_apart():
    coins = "".join(f"x{i} ~ Bernoulli(0.5)\n" for i in range(60))
    model = loaded(coins + "s := " + " + ".join(f"x{i}" for i in range(60)))
    check(model, "P(s = 30)", comb(60, 30) / 2**60)
    check(model, "P(x0 = 1 | s = 45)", 0.75)


def test_a_long_chain_needs_no_recursion():
    program = table("x0", "", [1]) + "".join(
        table(f"x{i + 1}", [f"x{i}"], [0, 0.9999]) for i in range(2000)
    )
    check(loaded(program), "E[x2000]", 0.9999**2000)


def test_only_the_relevant_mechanisms_are_needed():
    program = "var z; x ~ Bernoulli(0.3); y := x + z + Normal(0, 1); P(w = 1 | x = 0) = 0.5\n"
    check(loaded(program), "E[x]", 0.3)
    assert "z has no mechanism" in error_of(program + "E[y]").message


def test_cases_that_never_happen_give_no_error():
    model = loaded("n ~ Binomial(3, 0.5); k ~ Binomial(n, 0.5)")
    check(model, "E[k / n | n > 0]", 0.5)
    assert error_of("n ~ Binomial(3, 0.5); E[1 / n]").code == "not-finite"


def test_text_levels_under_an_intervention_that_rules_some_out():
    program = 'x ~ Bernoulli(0.5); z := "a" if x else Choice("b": 0.25, "c": 0.75); y := z = "a"\n'
    model = loaded(program)
    check(model, 'P(z = "a" | do(x = 0))', 0)
    check(model, 'P(z in {"a", "b"})', 0.625)
    check(model, 'E[y | do(x = 0)] + E[y | do(z = "a")]', 1)
    assert error_of(program + 'P(z = "d")').code == "unknown-level"


def test_a_computed_level_equals_the_written_one():
    model = loaded("a ~ Binomial(3, 0.5); x := 0.1 * a; over := x > 0.3; simulate 100")
    check(model, "P(x = 0.3)", 0.125)
    check(model, "E[over]", 0)
    assert model.query("estimate E[over]").value == 0


def test_inner_quantities():
    model = loaded(
        "z ~ Bernoulli(0.3); t ~ Bernoulli(0.2 + 0.5 * z); y ~ Binomial(4, 0.1 + 0.3 * t + 0.4 * z)"
    )
    check(model, "E[E[y | t]] - E[y]", 0)
    check(model, "Var[E[y | t]] + E[Var[y | t]] - Var[y]", 0)
    check(model, "E[E[y | t = 1, z]] - E[y | do(t = 1)]", 0)
    check(model, "E[(y - E[y])^2] - Var[y]", 0)
    check(model, "E[ATE(t, y | z)]", 1.2)


def test_a_table_with_too_many_rows_names_its_variables():
    coins = "".join(f"x{i} ~ Bernoulli(0.5)\n" for i in range(40))
    error = error_of(coins + "P(" + ", ".join(f"x{i}" for i in range(40)) + ")")
    assert error.code == "limit"
    assert "x0" in error.message

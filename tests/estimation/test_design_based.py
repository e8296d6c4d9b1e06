"""Fisher's test and Neyman's repeated assignment, against plain enumeration."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from causalang import Interpreter
from causalang.stats.permutations import Arrangements
from tests.support import error_of, last

WORLD = """
x ~ Normal(0, 1); t := Bernoulli(0.5)
y := x + t * (1 + 2 * x) + Normal(0, 1)
simulate 60
"""


def typed(**columns):
    return f'data """\n{pd.DataFrame(columns).to_csv(index=False)}"""'


def assignments(t, cells):
    places = [np.flatnonzero(cells == cell) for cell in np.unique(cells)]
    for chosen in product(*(combinations(at, t[at].sum()) for at in places)):
        yield np.isin(np.arange(len(t)), [unit for some in chosen for unit in some]).astype(int)


def difference(t, y):
    return y[t == 1].mean() - y[t == 0].mean()


def share_as_far(statistic, t, others):
    return np.mean([abs(statistic(other)) >= abs(statistic(t)) - 1e-9 for other in others])


@pytest.mark.parametrize("seed", range(5))
def test_every_arrangement_comes_once(seed):
    random = np.random.default_rng(seed)
    labels, cells = random.integers(3, size=7), random.integers(2, size=7)
    orders = (list(order) for order in permutations(range(7)))
    expected = {tuple(labels[order]) for order in orders if (cells[order] == cells).all()}
    ways = Arrangements(labels, cells)
    assert sorted(map(tuple, np.vstack(list(ways.every())))) == sorted(expected)
    assert ways.count == len(expected)
    assert set(map(tuple, np.vstack(list(ways.some(4000, random))))) == expected


@pytest.mark.parametrize("seed", range(5))
def test_an_exact_p_counts_ties(seed):
    random = np.random.default_rng(seed)
    t, y = random.permutation([1] * 4 + [0] * 6), 1000 + random.integers(6, size=10) / 10
    found = last(f"t -> y\n{typed(t=t, y=y)}\nestimate ATE(t, y) with permutations = 210")
    expected = share_as_far(lambda a: difference(a, y), t, assignments(t, 0 * t))
    assert found.p == pytest.approx(expected)
    assert found.enumerated


def test_the_lady_tasting_tea_from_counts():
    table = typed(milk=[1, 1, 0, 0], says=[1, 0, 1, 0], n=[3, 1, 1, 3])
    found = last(
        f"milk -> says\n{table} with counts = n\nestimate ATE(milk, says) with permutations = 99"
    )
    assert found.p == pytest.approx(34 / 70)


@pytest.mark.parametrize("kind", ["ATE", "ATT"])
def test_a_treatment_moves_within_the_cells_of_its_causes(kind):
    g, t = np.repeat([0, 1], [5, 7]), np.array([1, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0, 0])
    y = np.random.default_rng(1).normal(size=12) + 4 * g + t
    weights = np.bincount(g, t if kind == "ATT" else None)

    def stratified(a):
        return np.average([difference(a[g == k], y[g == k]) for k in (0, 1)], weights=weights)

    table = typed(g=g, t=t, y=y)
    found = last(f"g -> {{t, y}}; t -> y\n{table}\nestimate {kind}(t, y) with permutations = 999")
    assert found.p == pytest.approx(share_as_far(stratified, t, assignments(t, g)))


def test_a_model_is_fitted_again_for_each_assignment():
    random, t = np.random.default_rng(2), np.repeat([0, 1], 4)
    x = random.normal(size=8)
    y = x + t + random.normal(size=8)

    def standardised(a):
        high, low = (np.polyval(np.polyfit(x[a == k], y[a == k], 1), x.mean()) for k in (1, 0))
        return high - low

    found = last(
        f"{{x, t}} -> y\n{typed(x=x, t=t, y=y)}\n"
        "estimate ATE(t, y) via cuped with before = x, permutations = 70"
    )
    assert found.p == pytest.approx(share_as_far(standardised, t, assignments(t, 0 * t)))


def test_clusters_move_whole():
    school, own = np.repeat(np.arange(8), [2, 3, 4, 2, 5, 3, 2, 4]), np.tile([0, 1], 4)
    y = np.random.default_rng(3).normal(size=len(school)) + school % 3 + own[school]
    found = last(
        f"t -> y\n{typed(school=school, t=own[school], y=y)}\n"
        "estimate ATE(t, y) with cluster = school, permutations = 1000"
    )
    expected = share_as_far(lambda a: difference(a[school], y), own, assignments(own, 0 * own))
    assert (found.p, found.permutations) == (pytest.approx(expected), 70)


def test_a_third_arm_stays_where_it_is():
    arm, y = np.repeat(["a", "b", "c"], 3), np.array([1, 4, 2, 5, 3, 8, 90, 70, 80.0])
    found = last(
        f"arm -> y\n{typed(arm=arm, y=y)}\n"
        'estimate ATE(arm, y) with treated = "b", control = "a", permutations = 99'
    )
    t = np.repeat([0, 1], 3)
    expected = share_as_far(lambda a: difference(a, y[:6]), t, assignments(t, 0 * t))
    assert found.p == pytest.approx(expected)


def test_random_assignments_come_near_the_exact_p():
    t, y = np.repeat([0, 1], 9), np.random.default_rng(4).normal(size=18)
    program = f"t -> y\n{typed(t=t, y=y + t / 2)}\nestimate ATE(t, y) with permutations = "
    drawn, exact = (last(program + number) for number in ("10000", "50000"))
    assert not drawn.enumerated
    assert drawn.p == pytest.approx(exact.p, abs=0.015)


def test_many_counted_units_agree_with_the_hypergeometric():
    table = typed(t=[1, 1, 0, 0], y=[1, 0, 1, 0], n=[50_400, 949_600, 50_000, 950_000])
    found = last(f"t -> y\n{table} with counts = n\nestimate ATE(t, y) with permutations = 20000")
    expected = 2 * stats.hypergeom.sf(50_399, 2_000_000, 100_400, 1_000_000)
    assert found.p == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("more", "question", "code"),
    [
        ("t <-> x", "estimate ATE(t, y) with permutations = 99", "not-randomised"),
        ("x -> t", "estimate ATE(t, y) with permutations = 99", "not-randomised"),
        ("", "estimate E[y] with permutations = 99", "arguments"),
        ("", "estimate ATE(t, y) with redraw = t", "arguments"),
        ("t := x > 0", "repeat 9: estimate ATE(t, y) with redraw = t", "not-randomised"),
        ("keep y > 0", "repeat 9: estimate E[y] with redraw = t", "selection"),
        (
            typed(t=[0, 1], x=[0, 0], y=[1, 2]),
            "repeat 9: estimate ATE(t, y) with redraw = t",
            "not-simulated",
        ),
    ],
)
def test_refusals(more, question, code):
    assert error_of(f"{WORLD}\n{more}\n{question}").code == code


def test_a_unit_with_one_potential_outcome_has_no_true_effect():
    table = typed(y0=[3, None, 4, 9, 6, 2, 8], y1=[4, 9, 4, 15, 5, 7, 9], t=[1, 1, 1, 1, 0, 0, 0])
    question = "repeat 30: estimate ATE(t, y) with redraw = t"
    error = error_of(f"t -> y\n{table}\nbind y = y1 if t else y0\n{question}")
    assert error.code == "missing-values" and "lacks a potential outcome" in error.message


def test_a_table_of_potential_outcomes_gives_neymans_variance():
    y0, y1 = np.array([3, 5, 4, 9, 6, 2, 8.0]), np.array([4, 9, 4, 15, 5, 7, 9.0])
    found = last(
        f"t -> y\n{typed(y0=y0, y1=y1, t=[1, 1, 1, 0, 0, 0, 0])}\nbind y = y1 if t else y0\n"
        "repeat 1000: estimate ATE(t, y) with redraw = t"
    )
    variance = y1.var(ddof=1) / 3 + y0.var(ddof=1) / 4 - (y1 - y0).var(ddof=1) / 7
    assert found.rounds == 35
    assert [found.value, found.truth] == pytest.approx([(y1 - y0).mean()] * 2)
    assert found.sd**2 * 34 / 35 == pytest.approx(variance)


def test_redrawing_keeps_the_simulated_units():
    model = Interpreter()
    model.run(WORLD + "bind double = 2 * y")
    units = pd.DataFrame(model.query("show(x, y[t = 1] - y[t = 0]) with limit = 60").value)
    x, gain = units.to_numpy().T
    found = model.query("repeat 150: estimate ATE(t, y) via difference with redraw = t")
    assert found.truth == pytest.approx(gain.mean())
    assert abs(found.bias) < 4 * found.sd / 150**0.5
    assert model.query("repeat 5: estimate E[x] with redraw = t").sd < 1e-12
    part = model.query("repeat 5 with redraw = t: estimate ATE(t, y | x > 0) via difference")
    assert part.truth == pytest.approx(gain[x > 0].mean())


def test_a_long_table_permutes_within_a_cause_that_is_not_adjusted_for():
    world = (
        "var g: categorical; g ~ Binomial(3, 0.5); h ~ Bernoulli(0.5); b ~ Bernoulli(0.5)\n"
        "t ~ Bernoulli(0.3 + 0.4 * b); y := g + Normal(0, 1); simulate 600\n"
    )
    table, one = (
        last(f"{world}estimate ATE(t, y | {given}) with permutations = 50")
        for given in ("g, h", "g = 0, h = 0")
    )
    assert table.value[0]["p"] == one.p

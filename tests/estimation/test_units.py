"""Rows that belong together, outside an effect's own error: plain means, `regress`, the
diagnostics, and matched sets."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

from tests.estimation import uneven
from tests.estimation.test_errors import in_files, rng
from tests.estimation.uneven import ATE, PAIRED
from tests.support import error_of, last


def clustered(formula, frame, name="user"):
    return smf.ols(formula, frame).fit(cov_type="cluster", cov_kwds={"groups": frame[name]})


def test_regress_finds_the_units_that_a_term_was_given_to():
    frame = uneven.users(rng()).assign(x=lambda d: rng(1).normal(size=len(d)))
    found, off = (last("regress(y ~ x + t)" + o, data=frame) for o in ("", " with cluster = {}"))
    assert (found.cluster, off.cluster) == ("user", None) and "are alike" in str(found)
    assert [row["se"] for row in found.value] == approx(clustered("y ~ x + t", frame).bse.tolist())
    assert off.value[2]["se"] < found.value[2]["se"] / 2


@pytest.mark.parametrize(
    ("program", "name"),
    [
        ("t -> y; estimate E[y]", "user"),
        ("var y; estimate E[y]", "user_id"),
        ("var y; estimate E[y]", "用户ID"),
    ],
)
def test_a_plain_mean_finds_them_by_a_cause_or_by_their_name(program, name, tmp_path):
    frame = uneven.users(rng()).rename(columns={"user": name})
    expected = name, approx(clustered("y ~ 1", frame, name).bse.iloc[0])
    for found in (last(program, data=frame), last(in_files(frame, tmp_path) + program)):
        assert (found.cluster, found.se) == expected
    assert last(program + " with cluster = {}", data=frame).se == approx(frame.y.sem())


def test_each_cell_of_a_table_has_the_same_clusters():
    frame = uneven.users(rng()).assign(user=lambda d: d.user.mask(d.index < 5))
    frame["y"] += 50 * frame.t
    found = last("var t, y; estimate E[y | t]", data=frame)
    apart = frame.assign(user=frame.user.fillna(frame.index.to_series() + 1000))
    assert (found.cluster, found.n) == ("user", len(frame))
    for row in found.value:
        assert row["se"] == approx(clustered("y ~ 1", apart[apart.t == row["t"]]).bse.iloc[0])


def test_a_cell_with_one_unit_has_no_interval_unless_it_is_about_that_unit():
    frame = uneven.users(rng()).rename(columns={"user": "id"})
    frame["g"] = np.where(frame.id == 0, "lone", "rest")
    lone, rest = last("var g, y; estimate E[y | g]", data=frame).value
    assert lone["se"] is None and rest["se"] > 0
    own = last("var id, y; estimate E[y | id = 0]", data=frame)
    assert own.se == approx(frame.y[frame.id == 0].sem())


@pytest.mark.parametrize(
    "asked", ["estimate E[y]", "estimate E[y | old]", "regress(y ~ old)", "regress(y ~ age)"]
)
def test_independent_rows_keep_the_textbooks_error(asked):
    age, city, noise = rng().integers(20, 80, 3000), rng(1).integers(50, size=3000), rng(2)
    y = (age / 20) ** 2 + noise.normal(size=50)[city] + noise.normal(size=3000)
    frame = pd.DataFrame({"age": age, "agesq": age**2, "old": 1 * (age > 50), "city": city, "y": y})
    frame = frame.assign(id=frame.index, visitor_id=noise.integers(500, size=3000))
    assert last("old -> y; " + asked, data=frame).cluster is None


def test_balance_tests_by_the_units_that_were_assigned():
    frame = uneven.users(rng(), spread=1).assign(w=lambda d: rng(1).normal(size=150)[d.user])
    frame["city"] = rng(2).choice(list("abc"), 150)[frame.user]
    program = "{t, w, city} -> y; balance(t, y) with ratio = 1"
    found, off = (last(program + o, data=frame) for o in ("", ", cluster = {}"))
    for row, formula in zip(found.value[::3], ("I(1 * (city == 'a')) ~ t", "w ~ t"), strict=True):
        assert row["p"] == approx(clustered(formula, frame).pvalues["t"], abs=0.01)
    assert found.ratio_p == 1 and min(off.ratio_p, *(row["p"] for row in off.value)) < 0.001


def test_sensitivity_has_the_clustered_error_and_the_same_robustness_value():
    frame = uneven.users(rng())
    found, off = (
        last("t -> y; sensitivity ATE(t, y)" + o, data=frame) for o in ("", " with cluster = {}")
    )
    assert (found.value, found.se) == approx((off.value, clustered("y ~ t", frame).bse["t"]))
    assert found.robustness_of_significance < off.robustness_of_significance
    assert found.e_value_of_interval < off.e_value_of_interval


def test_one_lost_village_is_no_evidence_that_the_arms_lose_unequally():
    frame = uneven.users(rng(), 30, 15, 0).iloc[np.arange(240).repeat(5)]
    frame = frame.assign(y=frame.y.mask(frame.user == frame.user[frame.t == 1].iloc[0]))
    assert last(ATE, data=frame).dropped == 40
    assert "unequally" in error_of(ATE + " with cluster = {}", data=frame).message


@pytest.mark.parametrize("count", [8, 300])
@pytest.mark.parametrize("spell", [lambda pair: pair, lambda pair: "p" + pair.astype(str)])
def test_matched_pairs_get_the_paired_t_interval(count, spell):
    frame = uneven.pairs(rng(), count)
    wide = frame.pivot(index="pair", columns="t", values="y")
    found = last(PAIRED, data=frame.assign(pair=spell(frame.pair)))
    assert found.ci == approx(stats.ttest_rel(wide[1], wide[0]).confidence_interval())


@pytest.mark.parametrize("graph", ["", "x -> y; "])
def test_pairs_stay_whole_in_a_bootstrap_and_in_permutations(graph):
    frame = uneven.pairs(rng(), 60)
    usual = last(graph + PAIRED, data=frame)
    assert last(graph + PAIRED + " with bootstrap = 60", data=frame).se == approx(
        usual.se, rel=0.25
    )
    assert last(graph + PAIRED + " with permutations = 50", data=frame).p < 0.05


def test_pairs_may_be_broken_and_have_a_confounder_of_their_own():
    frame = uneven.pairs(rng(), 300, 1).iloc[7:]
    found = last("x -> {t, y}; " + PAIRED + " with terms = {}", data=frame)
    assert found.value == approx(smf.ols("y ~ t + x + C(pair)", frame).fit().params["t"])
    assert found.adjust == ["pair", "x"] and found.se < 0.15

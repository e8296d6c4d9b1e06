"""Intervals and tests that allow for small cells, long tails, first stages and clusters."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import chi2

from causalang import CausalError, Interpreter
from tests.estimation import uneven
from tests.estimation.uneven import ATE, FORMULA, IV, REGRESS, TEST


def ask(frame, program):
    return Interpreter(data=frame).query(program)


def said(answer):
    return " ".join(str(answer).split())


def ends(row):
    return row["low"], row["high"]


def test_small_cells_get_back_the_spread_that_their_means_hide():
    frame = pd.DataFrame(
        {"x": [0] * 7 + [1] * 6, "t": [1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0]}
    ).assign(y=np.random.default_rng(1).normal(size=13))
    ours = ask(frame, FORMULA)
    assert "widened" in said(ours) and not ours.to_dict()["warnings"]
    cells = frame.groupby(["x", "t"]).y
    squares = (frame.y - cells.transform("mean")) ** 2
    pooled = squares.groupby(frame.t).sum() / (frame.groupby("t").size() - 2)  # in each arm
    weights = (frame.x.value_counts() / 13).reindex([0, 0, 1, 1]).to_numpy() / cells.size()
    se = np.sqrt(ours.se**2 + pooled @ (weights**2).groupby("t").sum())
    assert 2.17 < (ours.ci[1] - ours.value) / se < 3.2  # t, on 3 to 12 degrees of freedom
    counted = f'data """\n{frame.assign(n=1).to_csv(index=False)}""" with counts = n\n'
    assert ask(None, counted + FORMULA).ci == pytest.approx(ours.ci)


def test_cells_of_one_row_each_give_no_interval():
    frame = pd.DataFrame({"x": [0, 0, 1, 1, 2, 2], "t": [0, 1] * 3, "y": [1, 2.5, 2, 4, 3, 4.3]})
    ours = ask(frame, "var x: categorical; " + FORMULA).to_dict()
    assert ours["value"] == pytest.approx(1.6) and ours["se"] is None


@pytest.mark.parametrize("asked", ["", " with treated = 0, control = 2"])
def test_a_middling_instrument_gets_the_anderson_rubin_interval(asked):
    ours = ask(uneven.middling_instrument(np.random.default_rng(2), strength=0.15), IV + asked)
    assert ours.first_stage_f > 10 and "first stage is not strong" in said(ours)
    assert list(ours.ci) == pytest.approx(ours.robust_ci, rel=1e-3)


def test_a_weak_instrument_warns_of_the_estimate_that_it_cannot_repair():
    ours = ask(uneven.middling_instrument(np.random.default_rng(2), strength=0.03), IV)
    assert "instrument is weak" in ours.to_dict()["warnings"][0]
    frame = uneven.middling_instrument(np.random.default_rng(2), strength=0.03)
    assert "LATE; unbounded" in said(ask(frame, "z -> t -> y; t <-> y; compare ATE(t, y)"))


@pytest.mark.parametrize(
    "draw",
    [
        uneven.revenue,
        uneven.windfalls,
        uneven.skewed_dose,
        partial(uneven.events, n=2000, share=0.05, chances=(0.01, 0.02)),
        partial(uneven.revenue, n=2000, share=0.5, lift=4),
    ],
)
def test_regress_repairs_an_interval_as_estimate_does(draw):
    frame = draw(np.random.default_rng(3))
    ours, peer = ask(frame, REGRESS), smf.ols("y ~ t", frame).fit(cov_type="HC1")
    slope = ours.value[1]
    assert (slope["estimate"], slope["se"]) == pytest.approx((peer.params.t, peer.bse.t))
    assert "Interval and p of t:" in said(ours)
    effect = ask(frame, ATE + " with terms = {}")
    assert ends(slope) == pytest.approx(effect.ci, abs=0.02 * slope["se"])
    fivefold = ask(frame.assign(t=5 * frame.t + 1), REGRESS).value[1]
    assert np.multiply(ends(fivefold), 5) == pytest.approx(ends(slope))


def test_regress_repairs_the_small_level_of_a_category():
    rng = np.random.default_rng(4)
    frame = uneven.revenue(rng).assign(t=rng.choice(list("abc"), 10_000, p=[0.48, 0.48, 0.04]))
    assert 'Interval and p of t = "c": widened' in said(ask(frame, REGRESS))


def test_regress_is_the_textbooks_where_nothing_is_amiss():
    frame = uneven.plain(np.random.default_rng(5), noise="exponential")
    peer = smf.ols("y ~ t + g10", frame).fit(cov_type="HC1", use_t=True)
    ours = ask(frame, "regress(y ~ t + g10)")
    assert np.array(list(map(ends, ours.value))) == pytest.approx(peer.conf_int().to_numpy())


@pytest.mark.parametrize("question", [ATE, REGRESS])
def test_few_clusters_are_allowed_for_and_not_warned_of(question):
    rng = np.random.default_rng(6)
    for spread in (0, 1.5):
        ours = said(ask(uneven.sites(rng, spread=spread), question + " with cluster = site"))
        assert "Warning" not in ours and ("widened" in ours) == bool(spread)


def as_events(frame):
    """The same graph holds, since d is made anew."""
    b, c = 1 * (frame.b > 0), 1 * (frame.c > 0)
    noise = frame.d - frame.b - frame.c
    return frame.assign(a=np.digitize(frame.a, [-0.5, 0.5]), b=b, c=c, d=1 * (b + c + noise > 1))


@pytest.mark.parametrize("recode", [lambda frame: frame, as_events])
def test_a_right_graph_is_seldom_rejected_where_users_have_many_rows(recode):
    rng = np.random.default_rng(7)

    def rejections(program, **world):
        frames = (recode(uneven.histories(rng, **world)) for _ in range(40))
        return sum(any(row["rejected"] for row in ask(f, program).value) for f in frames)

    assert rejections(TEST) <= 5
    assert rejections(TEST + " with cluster = {}") >= 18
    assert rejections(TEST, effect=1) >= 34


def test_a_named_cluster_gives_the_clustered_score_test():
    frame = uneven.histories(np.random.default_rng(8))
    frame.loc[:9, "c"] = np.nan
    (row,) = ask(frame, "test(a, c) with cluster = user").value
    frame = frame.dropna()
    sums = ((frame.a - frame.a.mean()) * (frame.c - frame.c.mean())).groupby(frame.user).sum()
    assert row["cluster"] == "user"
    assert row["p"] == pytest.approx(chi2.sf(sums.sum() ** 2 / (sums**2).sum(), 1))
    with pytest.raises(CausalError, match="usr"):
        ask(frame, "test(a, c) with cluster = usr")
    with pytest.raises(CausalError, match="3 clusters"):
        ask(frame.assign(user=frame.user % 3), "test(a, c) with cluster = user")


@pytest.mark.parametrize("is_binary", [False, True])
def test_a_formula_with_tiny_cells_covers(is_binary):
    rng, truth, held = np.random.default_rng(9), 0.2 if is_binary else 1, []
    for _ in range(300):
        frame = uneven.small_cells(rng, is_binary=is_binary)
        if frame.groupby(["x", "t"]).ngroups == 12:  # an empty cell is refused
            low, high = ask(frame, FORMULA).ci
            held.append(low <= truth <= high)
    assert np.mean(held) >= 0.92


def test_revenue_that_the_treatment_quadruples_is_covered():
    draw, program, truth = uneven.SCENARIOS["revenue, even arms, quadrupled"]
    rng = np.random.default_rng(1)
    intervals = (ask(draw(rng), program).ci for _ in range(1500))  # it lies near the floor
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.92

"""Lost outcomes, blanks and `keep`: against weights worked out by hand, and known truths."""

import warnings

import numpy as np
import pytest
import statsmodels.formula.api as smf
from causaldata import nhefs
from scipy import stats
from scipy.special import expit

from benchmarks.alarms import alarms
from causalang.estimation.missing import p_of_independence
from tests.estimation.incomplete import (
    ATE,
    BY_MEDIATOR,
    GRAPH,
    LOST,
    SCENARIOS,
    SOUND,
    blanked,
    by_m,
    by_x,
    complete,
    dose,
    new_users,
)
from tests.support import error_of, last

LINES = " with terms = {}"


def drawn(world, seed=0):
    return world(np.random.default_rng(seed))


def words(answer):
    return " ".join(str(answer).split())


def test_nhefs_gives_the_books_value_once_the_graph_says_who_was_lost():
    frame = nhefs.load_pandas().data
    names = [
        "sex",
        "race",
        "age",
        "education",
        "smokeintensity",
        "smokeyrs",
        "exercise",
        "active",
        "wt71",
    ]
    frame = frame[[*names, "qsmk", "wt82_71"]].astype(float)
    graph = f"{{{', '.join(names)}}} -> {{qsmk, wt82_71, lost}}; qsmk -> {{wt82_71, lost}}\n"
    graph += "bind lost = missing(wt82_71)\n"
    how = " via ipw with terms = {age^2, smokeintensity^2, smokeyrs^2, wt71^2}"
    effect = last(graph + "estimate ATE(qsmk, wt82_71)" + how, data=frame)
    assert effect.value == pytest.approx(3.4965, abs=5e-5)
    means = "E[wt82_71 | do(qsmk = 1, lost = 0)] - E[wt82_71 | do(qsmk = 0, lost = 0)]"
    spelt = last(f"{graph}estimate {means}{how}", data=frame)
    assert (spelt.value, spelt.se) == pytest.approx((effect.value, effect.se))
    dropped = last(f"{graph}estimate ATE(qsmk, wt82_71){how}, missing = drop", data=frame)
    assert (dropped.value, dropped.n) == (pytest.approx(3.4405, abs=5e-5), 1566)


def standardised(frame):
    frame = frame.assign(seen=1 * frame.y.notna())
    frame["v"] = 1 / smf.logit("seen ~ t + x + m", frame).fit(disp=0).predict()
    rows = frame[frame.seen == 1]
    fit = smf.wls("y ~ t * x", rows, weights=rows.v).fit()
    gaps = fit.predict(rows.assign(t=1)) - fit.predict(rows.assign(t=0))
    return np.average(gaps, weights=rows.v)


def test_weights_and_their_error_are_those_of_two_fits_by_hand():
    frame = drawn(by_m)[:120]
    found = last(BY_MEDIATOR + ATE + " via regression" + LINES, data=frame)
    assert found.value == pytest.approx(standardised(frame))
    folds = [standardised(frame.drop(i)) for i in frame.index]
    assert found.se == pytest.approx(np.std(folds) * 119**0.5, rel=0.1)


@pytest.mark.parametrize("method", ["aipw", "ipw", "regression", "stratification"])
def test_every_spelling_of_the_loss_and_every_way_to_store_it_agree(method, tmp_path):
    frame, ask = drawn(by_x), f"{ATE} via {method}"
    usual = last(LOST + ask, data=frame)
    seen = GRAPH + "bind seen = not missing(y); {t, x} -> seen\n"
    means = f"estimate E[y | do(t = 1, c = 1)] - E[y | do(t = 0, c = 1)] via {method}"
    frame.to_csv(tmp_path / "d.csv", index=False)
    others = [
        last(seen + ask, data=frame[::-1]),
        last(LOST + "lost -> y\n" + ask, data=frame),
        last(f'data "{tmp_path / "d.csv"}"\n{LOST}{ask}'),
    ]
    for other in others:
        assert (other.value, other.se) == pytest.approx((usual.value, usual.se))
    column = last(GRAPH + "{t, x} -> c\n" + means, data=frame.assign(c=frame.y.notna()))
    assert column.value == pytest.approx(usual.value, abs=0.3 * usual.se)


def test_counts_weigh_as_repeated_rows_do_and_the_bootstrap_agrees(tmp_path):
    frame = drawn(by_m).assign(k=np.arange(1000) % 3 + 1)
    frame.to_csv(tmp_path / "d.csv", index=False)
    program = BY_MEDIATOR + ATE + LINES
    counted = last(f'data "{tmp_path / "d.csv"}" with counts = k\n{program}')
    repeated = last(program, data=frame.loc[frame.index.repeat(frame.k)][list("xtmy")])
    assert counted.value == pytest.approx(repeated.value)
    plain, drawn_anew = (last(program + more, data=frame) for more in ("", ", bootstrap = 200"))
    assert drawn_anew.se == pytest.approx(plain.se, rel=0.15)


def test_an_outcome_that_was_filled_in_is_not_lost():
    frame = drawn(by_x)
    filled = last(GRAPH + ATE, data=frame.fillna(0)).value
    assert last(LOST + "estimate ATE(t, coalesce(y, 0))", data=frame).value == filled
    assert last(LOST + "y -> lost; bind y = coalesce(y, 0)\n" + ATE, data=frame).value == filled


def test_the_known_part_of_a_change_may_cause_the_loss():
    change = last(LOST + "estimate ATE(t, y - x)", data=drawn(by_x))
    assert change.value == pytest.approx(last(LOST + ATE, data=drawn(by_x)).value)
    assert change.lost == drawn(by_x).y.isna().sum()


def test_a_mean_had_nobody_been_lost():
    frame = drawn(blanked("y", lambda d: 0.1 + 0.6 * (d.x > 0), 5000))
    graph = "x -> {y, lost}; bind lost = missing(y)\n"
    found = last(graph + "estimate E[y | do(lost = 0)]", data=frame)
    truth = drawn(lambda rng: complete(rng, 5000)).y.mean()
    assert found.value == pytest.approx(truth, abs=0.1)
    assert frame.y.mean() < truth - 0.4


@pytest.mark.parametrize("edges", ["y -> lost", "y <-> lost", "latent u; u -> {y, lost}"])
def test_losses_that_the_outcome_decides_are_refused(edges):
    program = f"{LOST}{edges}\n{ATE}"
    assert error_of(program, data=drawn(by_x)).code == "missing-values"
    assert last(program + " with check = false", data=drawn(by_x)).association


def test_a_kind_of_unit_that_is_always_lost_is_refused():
    frame = drawn(blanked("y", lambda d: 1.0 * (d.x > 1)))
    assert "hardly ever" in error_of(LOST + ATE, data=frame).message


def test_a_silent_graph_weights_only_where_that_moves_the_answer():
    world, program, _ = SCENARIOS["lost, with a silent graph"]
    frame = drawn(world)
    found, dropped = (last(program + more, data=frame) for more in ("", " with missing = drop"))
    assert found.value - dropped.value > 2 * found.se
    assert found.ci[0] < 1 < found.ci[1]
    fitted = GRAPH + "regress(y ~ t + x)"
    marks = (last(fitted + more, data=frame).value[1] for more in ("", " with missing = drop"))
    assert [row["causal"] for row in marks] == [None, True]
    frame = drawn(blanked("y", lambda d: 0.03))
    assert last(fitted, data=frame).value[1]["causal"]
    assert last(program, data=frame).value == last(program, data=frame.dropna()).value


@pytest.mark.parametrize("ask", [ATE, "estimate E[y | do(t = 1)] / E[y | do(t = 0)]"])
def test_arms_that_lose_rows_unequally_are_refused(ask):
    frame = drawn(blanked("y", lambda d: 0.085 * d.t, 4000))
    assert frame.y.isna().mean() < 0.05
    assert "unequally" in error_of(GRAPH + ask, data=frame).message
    assert last(GRAPH + ask + " with missing = drop", data=frame).dropped == frame.y.isna().sum()


@pytest.mark.parametrize(
    "counts", [[[1, 14], [0, 999]], [[3, 17], [9, 900]], [[40, 400], [20, 420]]]
)
def test_the_test_of_unequal_losses_is_near_fishers(counts):
    exact = stats.fisher_exact(counts).pvalue
    assert 0.5 < p_of_independence(np.array(counts)) / exact < 8


@pytest.mark.parametrize("kind", ["number", "text", "binary"])
def test_blanks_in_a_variable_that_adds_precision_get_an_indicator(kind):
    frame = drawn(new_users)
    blank, high = frame.y0.isna(), frame.y0 > 0
    values = {"number": frame.y0, "text": high.map({True: "a", False: "b"}), "binary": 1.0 * high}
    frame["y0"] = values[kind].mask(blank)
    found = last("{t, y0} -> y\n" + ATE + " via regression" + LINES, data=frame)
    rows = frame.assign(y0=frame.y0.fillna(frame.y0.dropna().iloc[0]), blank=blank)
    fit = smf.ols("y ~ t * (y0 + blank)", rows).fit()
    gaps = fit.predict(rows.assign(t=1)) - fit.predict(rows.assign(t=0))
    assert (found.value, found.n) == (pytest.approx(gaps.mean()), len(frame))
    old = last("{t, y0} -> y\n" + ATE + " with missing = drop", data=frame)
    assert old.value == pytest.approx(0.5, abs=0.2)


def test_blanks_that_follow_the_arm_leave_the_variable_out():
    world, program, _ = SCENARIOS["blanks that follow the arm"]
    found = last(program, data=drawn(world))
    assert (found.adjust, found.value) == (["x"], last(GRAPH + ATE, data=drawn(world)).value)


@pytest.mark.parametrize("ask", [ATE, "estimate E[y]", "estimate E[y | t]"])
def test_rows_that_keep_lost_to_a_blank_count(ask):
    frame, program = drawn(blanked("w", lambda d: 0.2)), f"{GRAPH}w -> y; keep w > -100\n{ask}"
    with pytest.warns(UserWarning):
        assert error_of(program, data=frame).code == "missing-values"
        assert last(program + " with missing = drop", data=frame).n == frame.w.count()


@pytest.mark.parametrize(
    "kept",
    ["keep m > 1", "keep m > 1 and x < 2", "bind big = m > 1; keep big", "keep not missing(v)"],
)
def test_a_keep_outside_the_graph_is_refused_where_it_follows_the_treatment(kept):
    frame = drawn(complete)
    frame["v"] = frame.w.where(frame.m > 1)
    assert error_of(f"{GRAPH}{kept}\n{ATE}", data=frame).code == "selection"
    shown = last(f"{GRAPH}{kept}\n{ATE} with check = false", data=frame)
    assert shown.failed_checks == ["selection"] and shown.warnings


@pytest.mark.parametrize(
    ("world", "model", "options", "is_causal"),
    [
        (by_x, GRAPH, "", None),
        (by_x, GRAPH, " with missing = drop", True),
        (by_x, LOST, "", True),
        (by_m, BY_MEDIATOR, "", None),
        (blanked("y", lambda d: 0.085 * d.t, 4000), GRAPH, "", None),
        (blanked("y", lambda d: 0.02), GRAPH, "", True),
        (complete, GRAPH + "keep m > 1\n", "", None),
        (complete, GRAPH + "keep w > 0\n", "", True),
    ],
)
def test_regress_judges_its_rows_before_it_marks(world, model, options, is_causal):
    frame = drawn(world)
    found = last(
        f"{model}regress(y ~ t + x){options}", data=frame.assign(y=frame.y - frame.t * frame.x)
    )
    assert found.value[1]["causal"] is is_causal
    assert ("Not marked causal" in words(found)) == (not is_causal)


def test_a_name_for_the_blanks_with_no_edges_says_nothing():
    frame = drawn(blanked("y", lambda d: 0.02))
    found = last(GRAPH + "var lost; bind lost = missing(y)\n" + ATE, data=frame)
    assert found.value == last(GRAPH + ATE, data=frame).value


@pytest.mark.parametrize("name", SOUND)
def test_checks_seldom_fire_where_nothing_is_wrong(name):
    assert sum(alarms(name, 25)) <= 1


@pytest.mark.parametrize(
    "model",
    [
        BY_MEDIATOR + "w -> y\n",
        LOST + "{w, g} -> y; keep k > -1\n",
        LOST + "keep k > -1 and v > -9\n",
    ],
)
def test_many_files_give_the_answer_of_one_frame(model, folder):
    rng = np.random.default_rng(5)
    frame = by_m(rng).assign(k=rng.normal(size=1000), g=rng.choice(["a", "b", None], 1000))
    frame = frame.assign(
        w=frame.w.mask(frame.index % 7 == 0), v=frame.k.mask(frame.index % 50 == 0)
    )
    for number, part in frame.sort_values("y").groupby(np.arange(1000) // 200):
        part.to_parquet(f"{number}.parquet")
    with warnings.catch_warnings(action="ignore"):  # of the rows that cannot meet the `keep`
        files, whole = last(f'data "*.parquet"\n{model}{ATE}'), last(model + ATE, data=frame)
    assert (files.value, files.se, files.n) == pytest.approx((whole.value, whole.se, whole.n))


def test_a_large_table_of_several_blocks_with_blanks_and_losses():
    frame = drawn(blanked("y", lambda d: expit(0.7 * d.m - 1.5), 200_000))
    frame["w"] = frame.w.mask(frame.index % 5 == 0)
    found = last(BY_MEDIATOR + "w -> y\n" + ATE + LINES, data=frame)
    assert found.value == pytest.approx(1, abs=3 * found.se)
    assert found.se < 0.012


def test_a_mean_under_a_dose_moves_with_the_outcomes_origin():
    """The weights of the rows that remain do not add up to a whole number."""
    frame, program = drawn(dose), BY_MEDIATOR + "estimate E[y | do(t = 1)]"
    near, far = (last(program, data=frame.assign(y=frame.y + k)) for k in (0, 1e6))
    assert (far.value - 1e6, far.se) == pytest.approx((near.value, near.se), abs=1e-4)


@pytest.mark.parametrize(
    ("asked", "moves"), [("E[y | do(t = 1), m > 0]", 1), ("Var[y | do(t = 1)]", 0)]
)
def test_nothing_depends_on_the_origin_of_an_outcome_that_is_lost(asked, moves):
    frame = by_m(np.random.default_rng(0))
    program = f"{BY_MEDIATOR}estimate {asked}"
    near, far = (last(program, data=frame.assign(y=frame.y + shift)) for shift in (0, 1000))
    assert (far.value - 1000 * moves, far.se) == pytest.approx((near.value, near.se), rel=1e-4)

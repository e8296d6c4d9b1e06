"""Errors and intervals where the textbook's would not hold, and only there."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from causalang import Interpreter
from tests.estimation import scenarios, uneven
from tests.estimation.uneven import ATE, RATIO
from tests.support import error_of, last


def rng(seed=0):
    return np.random.default_rng(seed)


def counted(*cells):
    """Events and units in the treated arm, then in the control arm."""
    pairs = zip((1, 0), cells[::2], cells[1::2], strict=True)
    return pd.concat(pd.DataFrame({"t": t, "y": 1 * (np.arange(n) < k)}) for t, k, n in pairs)


def typed(frame, options):
    return f'data """\n{frame.to_csv(index=False)}""" with {options}\n'


def in_files(frame, folder, count=3):
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), count)):
        frame.iloc[rows].to_csv(folder / f"{number}.csv", index=False)
    return f'data "{folder.as_posix()}/*.csv"\n'


@pytest.mark.parametrize(
    "name",
    [
        "6 of 40 villages treated",
        "revenue, a 5% trial that doubles it",
        "revenue, a plain mean",
        "a long tail in one arm",
        "matches that are poor in the tails",
        "a dose for each of 30 uneven villages",
        "12 uneven sites, each with both arms",
        "an instrument with an F of about 15",
        "rare events, a ratio",
    ],
)
def test_intervals_cover(name):
    draw, program, truth = uneven.SCENARIOS[name]
    source = rng(1)
    ends = [last(program, data=draw(source)).ci for _ in range(300)]
    assert np.mean([low is None or low <= truth <= high for low, high in ends]) >= 0.92


@pytest.mark.parametrize("spell", [lambda user: user, lambda user: "u" + user.astype(str)])
def test_units_with_many_rows_are_found(spell, tmp_path):
    frame = uneven.users(rng())
    frame = frame.assign(user=spell(frame.user), day=np.arange(len(frame)) % 7, row=frame.index)
    named = last(ATE + " with cluster = user", data=frame)
    for found in (last(ATE, data=frame), last(in_files(frame.sort_values("t"), tmp_path) + ATE)):
        assert (found.cluster, found.se) == ("user", approx(named.se))
    off = last(ATE + " with cluster = {}", data=frame)
    assert (off.cluster, off.se) == (None, approx(last(ATE, data=frame[["t", "y"]]).se))
    assert off.se < named.se / 2


def test_units_are_found_where_no_file_repeats_one(tmp_path):
    user = np.tile(np.arange(30_000), 2)
    frame = pd.DataFrame({"user": user, "t": user % 2, "y": rng().normal(size=len(user))})
    assert last(in_files(frame, tmp_path, 2) + ATE).cluster == "user"
    frame.loc[30_000:, "t"] = rng().integers(2, size=30_000)
    assert last(in_files(frame, tmp_path, 2) + ATE).cluster is None


def test_the_coarsest_is_taken_unless_it_is_so_by_chance():
    frame = uneven.schools(rng())
    first, second = frame.school[frame.t == 1].unique()[:2]
    frame["altitude"] = frame.school.replace(first, second)
    assert last(ATE, data=frame.drop(columns="x")).cluster == "school"


def test_a_blank_unit_costs_no_row():
    frame = uneven.users(rng())
    blank = frame.index < 200
    found = last(ATE, data=frame.assign(user=frame.user.mask(blank)))
    apart = frame.assign(user=frame.user.mask(blank, frame.index.to_series() + 1000))
    assert (found.n, found.se) == (
        len(frame),
        approx(last(ATE + " with cluster = user", data=apart).se),
    )


def test_other_columns_are_not_taken():
    frame = scenarios.randomised(rng())[["t", "y"]]
    row = np.arange(len(frame))
    frame = frame.assign(
        few=frame.t * 4 + row % 4,
        dose=frame.t * (1 + row % 20),
        effect=frame.t * 20 + row % 20,
        unreadable=np.where(row == 3, "about 12", row.astype(str)),
        n=50,
        row=row,
    )
    assert last(typed(frame, "counts = n") + "t -> effect; " + ATE).cluster is None


def test_the_square_of_a_dose_is_no_group():
    frame = pd.DataFrame({"t": rng().integers(20, 60, 500), "y": rng(1).normal(size=500)})
    assert last(ATE, data=frame.assign(square=frame.t**2)).cluster is None


def test_an_instrument_that_was_assigned_by_group_is_clustered():
    frame = scenarios.instrumented(rng())
    frame["village"] = frame.z * 20 + frame.index % 20
    assert (
        last(scenarios.INSTRUMENTED + "estimate ATE(t, y) via iv", data=frame).cluster == "village"
    )


@pytest.mark.parametrize("world", [scenarios.randomised, scenarios.confounded, scenarios.binary])
def test_nothing_amiss_gives_the_textbooks_interval(world):
    answer = last(ATE, data=(frame := world(rng())))
    reach = stats.t.ppf(0.975, len(frame) - 2) * answer.se
    assert answer.ci == approx([answer.value - reach, answer.value + reach])


@pytest.mark.parametrize("cells", [(55, 55, 55, 55), (55, 55, 55, 56), (0, 200, 9, 1000)])
def test_rare_outcomes_get_newcombes_interval(cells):
    expected = confint_proportions_2indep(*cells, method="newcomb")
    assert last(ATE, data=counted(*cells)).ci == approx(expected, rel=0.05)


def test_the_mean_of_an_event_is_its_probability():
    frame = counted(55, 55, 55, 56)
    for asked in ("E[y | t = 1]", "P(y = 1 | t = 1)", "E[y > 0 | t = 1]"):
        found = last(f"t -> y; estimate {asked}", data=frame).ci
        assert found == approx(proportion_confint(55, 55, method="wilson"))
    low, high = last("t -> y; estimate P(y = 0 | do(t = 0))", data=frame).ci
    assert 0 < low < 1 / 56 < high


@pytest.mark.parametrize("sign", "-/")
def test_a_constant_part_leaves_arithmetic_its_interval(sign):
    frame = pd.DataFrame({"t": [0, 1] * 30})
    frame["y"] = 7 + frame.t * np.linspace(2, 4, 60)
    ends = np.array(last("estimate E[y | t = 1]", data=frame).ci)
    answer = last(f"estimate E[y | t = 1] {sign} E[y | t = 0]", data=frame)
    assert answer.ci == pytest.approx(ends - 7 if sign == "-" else ends / 7, rel=2e-3)
    assert answer.p < 1e-6


def test_a_coefficient_of_a_constant_outcome_has_no_lower_end():
    frame = counted(0, 20, 0, 30).assign(y=4.5)
    assert last("low(regress(y ~ t) with term = t) > -1", data=frame).value is False


@pytest.mark.parametrize(
    "asked", ["E[y]", "ATE(t, y)", "ATE(t, y) with bootstrap = 20", "E[y | t = 1] - E[y]"]
)
def test_a_constant_outcome_has_no_interval(asked):
    answer = last(f"t -> y; estimate {asked}", data=counted(0, 20, 0, 30).assign(y=4.5))
    assert answer.to_dict()["ci"] == [None, None] and "the same in every row" in str(answer)


def test_spreads_and_correlations_stay_possible():
    frame = pd.DataFrame({"a": [1, 2, 3, 4.5, 40, 6], "b": [1.5, 1, 4, 3, 5, 7]})
    assert last("var a, b; estimate Var[a]", data=frame).ci[0] > 0
    low, high = last("var a, b; estimate Corr[a, b]", data=frame).ci
    assert -1 < low < high < 1


def test_a_ratio_of_means_has_fiellers_interval_and_tests_1():
    frame = scenarios.randomised(rng(), 2000)
    arms = frame.groupby("t").y
    (b, a), (vb, va) = arms.mean(), arms.sem() ** 2

    def excess(r):
        return abs(a - r * b) / np.sqrt(va + r * r * vb) - stats.t.ppf(0.975, 1998)

    ratio, lift = last(RATIO, data=frame), last(RATIO + " - 1", data=frame)
    expected = optimize.brentq(excess, 0, a / b), optimize.brentq(excess, a / b, 9)
    assert ratio.ci == approx(expected, rel=1e-4) and lift.ci == approx(np.subtract(ratio.ci, 1))
    assert np.log([ratio.p, lift.p]) == approx(np.log(last(ATE, data=frame).p), rel=0.01)


def test_a_ratio_of_rare_events_is_not_negative_and_has_a_width():
    low, high = last(RATIO, data=counted(2, 600, 14, 2400)).ci
    assert 0 < low < 4 / 7 < high
    low, high = last(RATIO, data=counted(0, 600, 14, 2400)).ci
    assert low == 0 and high > 0.5


def test_a_divisor_that_may_be_0_leaves_a_ratio_unbounded():
    frame = scenarios.randomised(rng())
    frame["y"] -= frame.y[frame.t == 0].mean() - 0.01
    assert last(RATIO, data=frame).to_dict()["ci"] == [None, None]


def test_an_arm_without_a_sale_borrows_the_others_tail():
    frame = uneven.revenue(rng(), 2000, 0.98)
    frame.loc[frame.t == 0, "y"] = 0
    answer = last(ATE, data=frame)
    assert answer.ci[0] < 0 < answer.value - 2 * answer.se and answer.p > 0.05
    assert "errs on the wide side" in " ".join(str(answer).split())


def test_successes_of_trials_are_so_many_units(tmp_path):
    frame = uneven.visits(rng())
    units = frame.loc[frame.index.repeat(frame.visits)]
    units = units.assign(y=1 * (units.groupby(level=0).cumcount() < units.y))
    expected = last(uneven.ADJUSTED, data=units[["t", "x", "y"]])
    reading = in_files(frame.assign(row=frame.index), tmp_path).strip()
    found = last(f"{reading} with trials = visits, successes = y\n{uneven.ADJUSTED}")
    assert (found.value, found.se, found.n) == approx((expected.value, expected.se, 5000))


@pytest.mark.parametrize("bad", [-1, 2.5, 10**6, None])
def test_impossible_successes_name_their_row(bad):
    frame = uneven.visits(rng()).astype({"y": float})
    frame.loc[2, "y"] = bad
    error = error_of(typed(frame, "trials = visits, successes = y"))
    assert error.code == "counts" and "row " in error.message


@pytest.mark.parametrize("rate", ["bind r = 100 * y / visits", "bind r = share"])
def test_a_rate_under_counts_is_refused(rate):
    frame = uneven.visits(rng()).eval("share = y / visits")
    error = error_of(typed(frame, "counts = visits") + f"{rate}; t -> r; estimate ATE(t, r)")
    assert error.code == "rate-with-counts" and "trials = visits" in error.hint


@pytest.mark.parametrize("cluster", ["{}", "user"])
def test_the_bootstrap_follows_the_rows_and_not_their_order(cluster, tmp_path):
    frame = uneven.users(rng(), 40, 20).round()
    other = frame.sample(frac=1, random_state=1)
    other["user"] = "u" + (other.user * 7 % 41).astype(str)
    program = f"{ATE} with bootstrap = 30, cluster = {cluster}"
    first = last(program, data=frame)
    assert last(program, data=other).se == approx(first.se)
    assert last(in_files(other, tmp_path) + program).ci == approx(first.ci)


def test_an_error_that_two_clusters_cancel_is_left_blank():
    x, y = rng().normal(size=(2, 10))
    frame = pd.DataFrame({"s": list("aaaaabbbbb"), "m": list("vwxyz" * 2), "x": x, "y": y})
    row = last("regress(y ~ x + s + m) with cluster = s", data=frame).value[1]
    assert (row["term"], row["se"], row["low"], row["p"]) == ("x", None, None, None)


@pytest.mark.parametrize(
    ("dose", "truth"),
    [
        ("u < 0.1 + 0.3 * z", 1),
        ("u < 0.4 - 0.3 * z", 1),
        ("Bernoulli(0.1 + 0.6 * z * u)", 8 / 3),
        ("5 * z * u + Normal(0, 1)", 8 / 3),
    ],
)
def test_the_true_value_beside_iv_is_the_compliers(dose, truth):
    program = f"""latent u; u ~ Uniform(0, 1); z ~ Bernoulli(0.5); d := {dose}
    y := 4 * u * d + Normal(0, 1); simulate 2000; estimate ATE(d, y) via iv"""
    assert last(program).truth == approx(truth, rel=0.01)


def test_a_sum_of_others_can_be_tested():
    model = Interpreter()
    model.run("""a ~ Normal(0, 1); b ~ Normal(0, 1); s := a + b
    y := s + Normal(0, 1); w := y + a + Normal(0, 1); simulate 500""")
    assert not any(row["rejected"] for row in model.query("test").value)
    (whole,), (part,) = (model.query(f"test(y, w | {z})").value for z in ("a, b, s", "a, b"))
    assert whole["size"] == approx(part["size"]) and whole["rejected"]
    assert not model.query("test(s, w | a, b)").value[0]["rejected"]


def test_many_subgroups_are_each_their_own_estimate():
    frame = scenarios.confounded(rng(), 2000)
    frame["g"] = [f"g{number % 10}" for number in frame.index]
    program = scenarios.CONFOUNDED + "var g; estimate ATE(t, y | g"
    row, alone = last(program + ")", data=frame).value[3], last(program + '= "g3")', data=frame)
    assert (row["value"], row["se"]) == approx((alone.value, alone.se))


@pytest.mark.parametrize("asked", ["test", "discover via ges", "discover via lingam"])
def test_400_variables_are_refused_before_any_work(asked):
    frame = pd.DataFrame(rng().random((10, 400))).add_prefix("v")
    assert error_of(f"{' -> '.join(frame)}\n{asked}", data=frame).code == "limit"


def test_an_empty_cell_in_blocks_is_a_lack_of_overlap(tmp_path):
    frame = pd.DataFrame({"g": [0, 0, 0, 0, 1, 1], "t": [0, 1, 0, 1, 1, 1], "y": np.arange(6) / 2})
    program = "g -> {t, y}; t -> y; estimate ATE(t, y) via formula"
    assert error_of(in_files(frame, tmp_path, 2) + program).code == "overlap"


def test_strata_that_are_pairs_get_the_paired_error():
    y = rng().normal(size=(8, 2))
    frame = pd.DataFrame({"pair": np.repeat(list("abcdefgh"), 2), "t": [0, 1] * 8, "y": y.ravel()})
    answer = last("pair -> {t, y}; t -> y; estimate ATE(t, y) via stratification", data=frame)
    assert answer.se == approx(stats.sem(y[:, 1] - y[:, 0]))

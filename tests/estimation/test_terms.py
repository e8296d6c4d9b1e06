"""Terms that the data choose, and overlap."""

from functools import reduce

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

from causalang.data.block import add
from causalang.stats.quantiles import histograms
from tests.estimation.bent_worlds import BY_METHOD, WORLDS, normal, program, straight, world
from tests.support import error_of, last


def draw(name, rows=1500, seed=0):
    return WORLDS[name](np.random.default_rng(seed), rows)


def ask(frame, question="estimate ATE(t, y)"):
    return last(program(frame, question), data=frame)


def test_the_errors_are_right_where_lines_are_not():
    frames = [draw(name, 600, [i, j]) for i, name in enumerate(WORLDS) for j in range(8)]
    answers = map(ask, frames)
    z = np.array(
        [(a.value - f.attrs["truth"]) / a.se for a, f in zip(answers, frames, strict=True)]
    )
    assert np.mean(np.abs(z) < 1.96) >= 0.925 and 0.87 < z.std() < 1.1


@pytest.mark.parametrize("name", BY_METHOD)
def test_every_method_finds_its_terms(name):
    sample, text, truth = BY_METHOD[name]
    answer = last(text, data=sample(np.random.default_rng(2), 4000))
    assert answer.terms and abs(answer.value - truth) < 3 * answer.se


def test_where_lines_are_right_the_answer_is_the_textbooks():
    frames = [straight(np.random.default_rng(seed), 800) for seed in range(50)]
    plain = [frame for frame in frames if not ask(frame).terms]
    assert len(plain) >= 45
    assert ask(plain[0]).value == ask(plain[0], "estimate ATE(t, y) with terms = {}").value


@pytest.mark.parametrize("name", ["a threshold on a sum", "a circle"])
def test_a_bend_across_the_axes_takes_few_terms_and_leaves_no_bias(name):
    answers = [ask(draw(name, 3000, seed)) for seed in range(12)]
    assert abs(np.mean([(answer.value - 1) / answer.se for answer in answers])) < 0.9
    assert np.median([len(answer.terms) for answer in answers]) < 8
    assert "a bend in a combination of x0 and x1" in " ".join(str(answers[0]).split())


@pytest.mark.parametrize("name", ["a staircase", "a sawtooth", "a fast wave", "two high ratings"])
def test_terms_that_pay_only_together_are_found_in_a_small_sample(name):
    frames = [draw(name, 500, seed) for seed in range(60)]
    gaps = [(a.value - f.attrs["oracle"]) / a.se for f in frames for a in [ask(f)]]
    assert abs(np.mean(gaps)) < 0.4


@pytest.mark.parametrize("name", ["a circle", "the greater of two"])
def test_a_slanted_edge_leaves_no_bias_in_a_large_sample(name):
    frame = draw(name, 40_000)
    answer = ask(frame)
    assert answer.value == approx(frame.attrs["oracle"], abs=answer.se / 3)
    assert len(answer.terms) < 20


@pytest.mark.parametrize("name", ["ATT, a tree", "two doses, on a faint plateau"])
def test_a_bend_that_one_test_would_miss_is_still_covered(name):
    sample, text, truth = BY_METHOD[name]
    ends = [last(text, data=sample(np.random.default_rng(seed), 500)).ci for seed in range(80)]
    assert np.mean([low < truth < high for low, high in ends]) >= 0.9


def test_an_interval_allows_for_a_kink_at_the_named_dose():
    sample, text, truth = BY_METHOD["a dose, at a kink"]
    ends = [last(text, data=sample(np.random.default_rng(seed), 8000)).ci for seed in range(40)]
    assert np.mean([low < truth < high for low, high in ends]) >= 0.9


def test_a_dose_far_from_a_kink_keeps_its_narrow_interval():
    rng = np.random.default_rng(0)
    d = 10 * rng.random(2000)
    frame = pd.DataFrame({"d": d, "y": np.minimum(d, 4) + rng.normal(size=2000)})
    near, far = (last(f"d -> y; estimate E[y | do(d = {at})]", data=frame) for at in (4, 8))
    assert np.ptp(far.ci) == approx(2 * 1.96 * far.se, rel=0.01)
    assert "more flexible curve" in str(near) and "more flexible curve" not in str(far)


def test_weights_that_may_be_off_by_chance_keep_their_number_and_get_a_wider_error():
    strong = world(lambda a, b: 2 * a + 2 * b, lambda a, b: 1.3 * a + 0.8 * b, normal(2))
    frames = [strong(np.random.default_rng(seed), 2000) for seed in range(100)]
    question = "estimate ATE(t, y) via ipw"
    pairs = [(ask(f, question), ask(f, question + " with terms = {}")) for f in frames]
    kept = [(own, plain) for own, plain in pairs if own.value == plain.value]
    assert len(kept) >= 82 and any(own.se > plain.se for own, plain in kept)
    assert np.mean([own.ci[0] < 1 < own.ci[1] for own, _ in pairs]) >= 0.92


def test_a_wavy_surface_gets_a_grid():
    frames = [draw("a chessboard", 2000, seed) for seed in range(8)]
    assert (
        abs(np.mean([(a.value - f.attrs["oracle"]) / a.se for f in frames for a in [ask(f)]])) < 0.4
    )


@pytest.mark.parametrize("kept", [(100, 400), (5, 20)])
def test_a_filled_blank_is_no_bend(kept, monkeypatch):
    monkeypatch.setattr("causalang.estimation.terms._KEPT", kept)
    frame = straight(np.random.default_rng(0), 2000)
    frame["w"] = frame.y - frame.t + np.random.default_rng(1).normal(size=2000)
    frame["y"] += 3 * (blank := np.arange(2000) % 4 == 0)
    frame.loc[blank, "w"] = np.nan
    answer = last("{x0, x1, x2, x3} -> {t, y}; {t, w} -> y; estimate ATE(t, y)", data=frame)
    assert not [term for term in answer.terms if "w" in term]


def test_many_faint_terms_of_one_kind_are_all_taken():
    assert {f"x{i}^2" for i in range(10)} <= set(ask(draw("ten faint squares", 600)).terms)
    frame = draw("35 cells of two codes", 600)
    cells = sm.OLS(frame.y, pd.get_dummies(7 * frame.x0 + frame.x1).assign(t=frame.t) * 1.0).fit()
    answer = ask(frame)
    assert sum(" * " in term for term in answer.terms) >= 24
    assert answer.value == approx(cells.params["t"], abs=answer.se)


@pytest.mark.parametrize(
    "name", ["a wave", "a corner", "a logarithm", "a slope by city", "a wave in a sum", "a circle"]
)
def test_order_units_origins_and_counts_change_nothing(name, folder):
    frame = draw(name)
    usual = ask(frame)
    changed = frame.sample(frac=1, random_state=0).assign(x1=lambda f: f.x1 * 1000 + 2e6)
    changed["x0"] = changed.x0.str[::-1] if "city" in name else changed.x0 / 7 - 40
    other = ask(changed.rename(columns={"x0": "z"}))
    assert (other.value, other.se) == approx((usual.value, usual.se), rel=1e-6)
    counted = frame.assign(n=np.arange(len(frame)) % 3 + 1)
    counted.to_csv(folder / "d.csv", index=False)
    from_counts = last(f'data "{folder / "d.csv"}" with counts = n\n' + program(frame))
    assert from_counts.value == approx(ask(frame.loc[frame.index.repeat(counted.n)]).value)


@pytest.mark.parametrize("name", ["a product", "a corner", "a logarithm", "35 cells of two codes"])
def test_a_search_on_some_of_the_rows_loses_no_bend_and_ignores_order(name, monkeypatch):
    monkeypatch.setattr("causalang.estimation.terms._KEPT", (20, 60))
    frame = draw(name, 30_000)
    quick = ask(frame)
    changed = frame.sample(frac=1, random_state=0).assign(x2=lambda f: f.x2 * 1000 + 2e6)
    assert ask(changed.rename(columns={"x0": "z"})).value == approx(quick.value, rel=1e-6)
    assert quick.value == approx(frame.attrs["oracle"], abs=quick.se)


@pytest.mark.parametrize("name", ["Kang and Schafer", "the greater of two", "a wave in a product"])
def test_a_long_search_ignores_order_and_units(name):
    for seed in range(3):
        frame = draw(name, 2000, seed)
        changed = frame.sample(frac=1, random_state=0).assign(x0=lambda f: f.x0 * 1000 + 2e4)
        usual, other = ask(frame), ask(changed.rename(columns={"x1": "z"}))
        assert other.value == approx(usual.value, abs=usual.se / 1000)


@pytest.mark.parametrize("name", ["a corner", "a circle"])
def test_the_terms_can_be_written_back_and_the_diagnostics_share_them(name):
    frame = draw(name)
    answer = ask(frame)
    written = ask(frame, f"estimate ATE(t, y) with terms = {{{', '.join(answer.terms)}}}")
    assert written.value == approx(answer.value, abs=answer.se / 5)
    lines = "estimate ATE(t, y) with terms = {}"
    assert answer.straight == ask(frame, lines).value
    assert "With the data's terms" in ask(frame, "why " + lines).why
    for question in ("balance(t, y)", "overlap(t, y)", "sensitivity ATE(t, y)"):
        assert ask(frame, question).terms == answer.terms
    assert len(ask(frame, "balance(t, y)").value) == 4 + len(answer.terms)


def test_quantiles_from_batches_are_exact(monkeypatch):
    monkeypatch.setitem(histograms.__globals__, "_MOST_VALUES", 256)
    rng = np.random.default_rng(0)
    x, counts = rng.standard_cauchy(9000).round(3), rng.integers(1, 4, 9000).astype(float)

    def in_batches(function):
        return reduce(add, (function([x[i::30]], counts[i::30]) for i in range(30)))

    ((edges, sizes, _),) = histograms(in_batches, [16])
    units = x.repeat(counts.astype(int))
    assert list(edges) == list(np.quantile(units, np.arange(17) / 16, method="inverted_cdf"))
    assert list(sizes.cumsum()) == [(units <= edge).sum() for edge in edges]


def test_a_few_units_in_rare_levels_are_carried_and_counted():
    frame = straight(np.random.default_rng(0), 2000).assign(g="common")
    frame.loc[frame.index[frame.t == 0][:6], "g"] = ["a", "a", "b", "b", "b", "c"]
    for via in ("aipw", "ipw", "regression", "matching", "stratification"):
        answer = ask(frame, f"estimate ATE(t, y) via {via}")
        assert answer.carried >= 6 and abs(answer.value - 1) < 3 * answer.se
    frame.loc[frame.index[frame.t == 0][:200], "g"] = "a"
    assert "ATT" in error_of(program(frame), data=frame).hint


def test_poor_overlap_points_to_the_ato_which_weights_by_p_times_one_less_p():
    frame = world(lambda a: a, lambda a: 4 * a, normal(1))(np.random.default_rng(0), 2000)
    assert "ATO(t, y)" in error_of(program(frame), data=frame).hint
    p = sm.Logit(frame.t, sm.add_constant(frame[["x0", "x1"]])).fit(disp=0).predict()
    weights = np.where(frame.t, 1 - p, p)
    expected = sm.WLS(frame.y, sm.add_constant(frame.t), weights).fit().params["t"]
    answer = ask(frame, "estimate ATO(t, y) via ipw with terms = {}")
    assert answer.value == approx(expected)
    assert answer.population["x0"] == approx(np.average(frame.x0, weights=p * (1 - p)))
    for via in ("ipw", "aipw", "regression"):
        question = f"estimate ATO(t, y) via {via} with terms = {{}}"
        drawn = ask(frame, question + ", bootstrap = 150")
        assert ask(frame, question).se == approx(drawn.se, rel=0.15)


def test_a_dose_beyond_the_data_needs_a_form_of_the_users_own():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"d": rng.random(500), "y": rng.normal(size=500)})
    question = "d -> y; estimate E[y | do(d = 3)]"
    assert error_of(question, data=frame).code == "overlap"
    assert last(question + " with terms = {}", data=frame).warnings


def test_a_coefficient_is_marked_causal_only_if_the_form_fits():
    rng = np.random.default_rng(0)
    g, push, noise = rng.integers(5, size=2000), *rng.normal(size=(2, 2000))
    bend, graph = (g - 2) ** 2, "g -> {t, y}; t -> y\n"

    def is_causal(t, formula):
        frame = pd.DataFrame({"g": g, "t": t, "y": t + 2 * bend + noise})
        return last(f"{graph}regress({formula})", data=frame).value[1]["causal"]

    assert is_causal(bend + push, "y ~ t + g") is None
    assert is_causal(bend + push, "y ~ t + g + g^2") is True
    assert is_causal(push, "y ~ t + g") is True  # the bend confounds nothing


def test_the_true_ato_weights_the_effect_by_the_mechanisms_own_chance():
    answer = last("""
        x ~ Bernoulli(0.5); t ~ Bernoulli(0.5 + 0.4 * x); y := t * (1 + 2 * x) + Normal(0, 1)
        simulate 500; estimate ATO(t, y)""")
    assert answer.truth == approx((0.25 * 1 + 0.09 * 3) / (0.25 + 0.09), abs=0.01)


def test_overlap_names_the_outcome_as_it_was_asked():
    frame = world(lambda a: a, lambda a: 4 * a, normal(1))(np.random.default_rng(0), 2000)
    assert "ATO(t, y)," in " ".join(str(ask(frame, "overlap(t, y)")).split())


def test_fixed_effects_follow_a_bend_in_the_dose():
    rng, unit = np.random.default_rng(0), np.arange(1200) // 6
    level, push, noise = rng.normal(size=200)[unit], *rng.normal(size=(2, 1200))
    frame = pd.DataFrame({"u": unit, "d": level + push})
    question = (
        "d -> y; estimate ATE(d, y) via fixed_effects with unit = u, treated = 2, control = 0"
    )
    bent = last(question, data=frame.assign(y=frame.d**2 + level + noise))
    assert abs(bent.value - 4) < 3 * bent.se < 0.6
    linear = frame.assign(y=frame.d + level + noise)
    assert last(question, data=linear).value == last(question + ", terms = {}", data=linear).value


def test_weights_within_matched_pairs_get_the_paired_error():
    y = np.random.default_rng(0).normal(size=(8, 2))
    frame = pd.DataFrame({"pair": np.repeat(list("abcdefgh"), 2), "t": [0, 1] * 8, "y": y.ravel()})
    paired = np.std(y[:, 1] - y[:, 0], ddof=1) / 8**0.5
    assert ask(frame, "estimate ATE(t, y) via ipw").se == approx(paired, rel=0.02)
    assert ask(frame).se == approx(paired)

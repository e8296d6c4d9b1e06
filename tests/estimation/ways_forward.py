r"""Refusals, each with what a user would do on reading each part of its hint.

A way is keyed by a pattern that the hint must hold. It is `old => new`, a change to the program in
which `\1` is a group of the pattern; with no `old`, it is added at the end. It leads to an answer,
or to the different refusal whose code follows `!`. `test_hints.py` follows them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from causalang.estimation.methods.synth import MOST_UNITS
from tests.estimation import incomplete, regime_worlds, uneven
from tests.estimation.incomplete import ATE, DID, GRAPH, LOST, PANEL, WITHIN, blanked, panel


class Refusal(NamedTuple):
    world: Callable
    program: str
    ways: dict[str, str]


def mixed(rng, n=600):
    frame = incomplete.complete(rng, n)
    return frame.assign(
        g=rng.choice(list("abc"), n),
        b=rng.integers(2, size=n),
        y0=frame.w + rng.normal(size=n),
        d=frame.x + rng.normal(size=n),
        k=frame.t + (frame.w > 0),
        zero=0,
        twin=frame.x,
        many=rng.integers(20, 60, n),
    )


def wide(rng):
    return mixed(rng, 9000).assign(code=[f"c{i // 4}" for i in range(9000)])


def discrete(rng):
    return 1 * (mixed(rng).drop(columns="g") > 0.3)


def scored(rng, n=3000):
    """A score of 0 decides `t`, and bears on `near` too. Where `g` is 1, units raise theirs."""
    r, g, noise = rng.uniform(-1, 1, n), rng.integers(2, size=n), rng.normal(size=n)
    raised = np.where((g == 1) & (r > -0.3), np.abs(r), r)
    frame = pd.DataFrame({"r": r, "t": 1 * (r > 0), "y": r + (r > 0) + noise, "g": g})
    return frame.assign(
        raised=raised,
        passes=1 * (raised > 0),
        near=1 * (rng.random(n) < 0.3 + 0.4 * (r > 0)),
        coin=rng.integers(2, size=n),
        grade=np.ceil(4 * r) - 0.5,
        word=np.where(r > 0, "high", "low"),
    )


def one_treated(rng, units=12, periods=14, start=10, drift=0.0):
    """With `drift`, the treated unit is of a size that no blend of the others reaches."""
    frame = panel(rng, units, periods, (99,))
    is_it = frame.id == 0
    t = 1 * (is_it & (frame.time >= start))
    size = 1 + drift * is_it
    return frame.assign(t=t, size=size, y=size * (20 + frame.time + rng.normal(size=len(t))) + t)


def villages(rng):
    """Only one of the treated villages is in the north."""
    frame = uneven.users(rng, 40, 20).assign(x=lambda d: rng.normal(size=len(d)))
    first = frame.user[frame.t == 1].iloc[0]
    return frame.assign(north=1 * ((frame.t == 0) | (frame.user == first)), all=1)


def blocks(rng):
    frame = mixed(rng).assign(block=np.arange(600) % 6)
    return frame.assign(t=1 * (rng.random(600) < 0.2 + 0.1 * frame.block))


def bent(rng, n=3000):
    x = rng.normal(size=n)
    t = 1 * (rng.random(n) < expit(np.abs(x) * 1.5 - 1))
    return pd.DataFrame({"x": x, "t": t, "y": 3 * np.abs(x) + t + rng.normal(size=n)})


def picked(rng):
    level, first, second = rng.normal(size=(3, 2000))
    t = 1 * (rng.random(2000) < expit(level + first))
    return pd.DataFrame({"y0": level + first, "t": t, "y": level + second + t})


def two_instruments(rng, n=3000):
    a, b, noise = rng.normal(size=(3, n))
    t = 0.05 * (a + b) + noise
    return pd.DataFrame({"a": a, "b": b, "t": t, "y": t + a - b + rng.normal(size=n), "zero": 0})


def typed(frame, options):
    return f'data """\n{frame.to_csv(index=False)}""" with {options}\n'


def changed(world, **columns):
    return lambda rng: world(rng).assign(**columns)


def few(count):
    return lambda rng: mixed(rng, count).assign(t=np.arange(count) % 2)


def staggered(rng):
    return panel(rng, starts=(2, 4), growth=2)


_RANDOM = np.random.default_rng(0)
_TOTALS = typed(uneven.visits(_RANDOM), "counts = visits")
_SURVEY = typed(mixed(_RANDOM, 200).assign(v=lambda d: np.exp(d.w / 3)), "weights = v")
_TRIAL = "t -> y\n"
_RD = "t -> y\nestimate ATE(t, y) via rd with running = r, cutoff = 0"
_SYNTH = PANEL + DID.replace("did", "synth")
_POLICY = regime_worlds.FEEDBACK + "estimate E[y | do(a0 = 1, a1 = (l > 0))]"
_DOSE = "x -> {d, y}; d -> y\n"
_IV = "x -> t -> y; t <-> y\n"
_CHECK = {"`(check = false)`": r"=> , \1"}
_feedback = regime_worlds.bent_feedback

OF_CLUSTERS = [
    Refusal(
        villages,
        _TRIAL + "var north; estimate ATE(t, y | north = 1)",
        {"ask about more rows": " | north = 1 =>", "add `(cluster = {})`": r"=> with \1"},
    ),
    Refusal(villages, _TRIAL + ATE + " with cluster = all", {"has many values": "= all => = user"}),
    Refusal(villages, _TRIAL + ATE + " with cluster = t", {"several clusters": "= t => = user"}),
    Refusal(
        blocks,
        _TRIAL + ATE + " with permutations = 20, cluster = block",
        {
            "leave out `cluster`, and draw an arrow": ", cluster = block => ; block -> t; "
            + ATE
            + " with permutations = 20"
        },
    ),
    Refusal(
        blocks,
        "{x, block} -> t -> y\n" + ATE + " with permutations = 20",
        {"make the group its only cause": "{x, block} => block"},
    ),
]

OF_TOTALS_AND_WEIGHTS = [
    Refusal(
        mixed,
        _TOTALS + "bind r = y / visits; t -> r; estimate ATE(t, r)",
        {
            "`with (trials = .*?)` in place": r"counts = visits => \1 && r) => y) && -> r => -> y",
            "leave out `counts`": "with counts = visits =>",
        },
    ),
    Refusal(
        mixed,
        _SURVEY + _TRIAL + ATE + " with permutations = 20",
        {"leave out permutations": "with permutations = 20 =>"},
    ),
    Refusal(mixed, _SURVEY + GRAPH + ATE + " via matching", {"leave out via": "via matching =>"}),
]

OF_REGIMES = [
    Refusal(
        _feedback,
        _POLICY.replace("(l > 0)", "1") + " with adjust = {x}",
        {"leave out `adjust`": "with adjust = {x} =>"},
    ),
    Refusal(
        _feedback, _POLICY + " via matching", {"the methods for it are (\\w+)": r"matching => \1"}
    ),
    Refusal(
        _feedback, _POLICY + " with adjust = {x}", {"leave out adjust": "with adjust = {x} =>"}
    ),
    Refusal(
        changed(_feedback, v=lambda d: d.l),
        "latent v; v -> {a1, y}\n" + _POLICY,
        {"measure a variable": "latent v; =>"},
    ),
    Refusal(
        _feedback, _POLICY.replace("(l > 0)", "2 * (l > 0)"), {"its values are 0, 1": "2 * =>"}
    ),
    Refusal(
        changed(_feedback, a1=lambda d: 1 * (d.l < 0)),
        _POLICY,
        {"nearer to what was done": "l > 0 => l < 0", "sets fewer treatments": ", a1 = (l > 0) =>"},
    ),
    Refusal(
        _feedback,
        _POLICY.replace("E[y", "E[y[x = 0]"),
        {"inside `do`": "y[x = 0] | do( => y | do(x = 0, "},
    ),
    Refusal(
        mixed,
        _DOSE + "estimate E[y | do(d = x + 0.1)] via ipw",
        {"use `via (regression)`": r"ipw => \1"},
    ),
]

OF_CUTOFFS = [
    Refusal(
        scored,
        _TRIAL + ATE + " via rd",
        {"write `with running = score, cutoff = 60`": "=> with running = r, cutoff = 0"},
    ),
    Refusal(scored, _RD + ", bandwidth = 0", {"leave out `bandwidth`": ", bandwidth = 0 =>"}),
    Refusal(
        scored,
        "t -> near\n" + _RD + ", adjust = {near}",
        {"leave it out of `adjust`": ", adjust = {near} =>"},
    ),
    Refusal(scored, _RD.replace("= r", "= word"), {"a column of numbers": "word => r"}),
    Refusal(scored, _RD.replace("= 0", "= 60"), {"in the units of `running`": "60 => 0"}),
    Refusal(
        scored, _RD.replace("= r", "= grade"), {"3 if you give `bandwidth`": "=> , bandwidth = 5"}
    ),
    Refusal(scored, _RD + ", bandwidth = 0.001", {"widen `bandwidth`": "0.001 => 0.3"}),
    Refusal(
        scored,
        _RD.replace("= 0", "= 0.5"),
        {
            "write `(cutoff = .*?)`": r"cutoff = 0.5 => \1",
            "`bind` a treatment": "estimate => bind t = r > 0.5; estimate",
        },
    ),
    Refusal(
        scored,
        _RD.replace("t -> y", "coin -> y").replace("(t,", "(coin,"),
        {"`(bind passed = .*?)` and that": r"estimate ATE(coin => \1; estimate ATE(passed"},
    ),
    Refusal(
        scored,
        "g -> passes -> y; estimate ATE(passes, y) via rd with running = raised, cutoff = 0",
        {
            "`plot` this": "estimate => plot estimate",
            "before anyone could change it": "raised => r",
            "`keep` a group": "estimate => keep g = 0; estimate",
            **_CHECK,
        },
    ),
    Refusal(scored, "near -> y; " + _RD, {"`(t -> near)`": r"estimate => \1; estimate"}),
]

OF_PANELS = [
    Refusal(
        lambda r: panel(r, 600, trend=lambda x: x),
        PANEL + WITHIN,
        {
            "`(plot .*?)`": WITHIN + r" => \1",
            "give the graph what sets": "estimate => x -> {t, y}; estimate",
        },
    ),
    Refusal(
        one_treated,
        _TRIAL + "estimate ATT(t, y) via synth",
        {"`with unit = state, time = year`": "=> with unit = id, time = time"},
    ),
    Refusal(lambda r: one_treated(r, start=2), _SYNTH, {"use `via (did)`": r"synth => \1"}),
    Refusal(panel, _SYNTH, {"use `via (did)`": r"synth => \1"}),
    Refusal(
        changed(one_treated, t=lambda d: 1 * (d.id < 2) * (d.time >= 10)),
        _SYNTH,
        {"`keep` one of them": "estimate => keep id != 1; estimate"},
    ),
    Refusal(
        lambda r: one_treated(r, MOST_UNITS + 1, 5, 4),
        _SYNTH,
        {"`keep` the units": "estimate => keep id < 30; estimate"},
    ),
    Refusal(
        lambda r: one_treated(r, drift=2),
        _SYNTH,
        {
            "`plot` this": "estimate => plot estimate",
            "an outcome per head": "estimate => bind y = y / size; estimate",
            **_CHECK,
        },
    ),
    Refusal(
        changed(one_treated, y=lambda d: d.y + 30 * (d.id == 0)),
        _SYNTH,
        {"or `via (did)`": r"synth => \1"},
    ),
    Refusal(
        changed(
            lambda r: one_treated(r, 40),
            y=lambda d: d.y + 9 * d.time * (d.id < 3) + d.time * d.id % 3,
        ),
        PANEL + DID,
        {"use `via (synth)`": r"did => \1"},
    ),
    Refusal(
        panel,
        PANEL + "estimate ATT(t, y) via did",
        {"`with unit = id, time = year`": "=> with unit = id, time = time"},
    ),
    Refusal(
        mixed,
        _TRIAL + "estimate ATT(t, y) via did with before = g",
        {"`before` names an earlier": "= g => = y0"},
    ),
    Refusal(
        picked,
        "y0 -> {t, y}; t -> y; estimate ATT(t, y) via did with before = y0",
        {"leave out `via did` and `before`": "via did with before = y0 =>"},
    ),
    Refusal(
        changed(
            panel,
            after=lambda d: 1 * (d.time > 2),
            group=lambda d: 1 * (d.x > 0),
            t=lambda d: 1 * (d.x > 0),
        ),
        PANEL + DID,
        {"`(bind t = group \\* after)`": r"estimate => \1; estimate"},
    ),
    Refusal(
        staggered,
        PANEL + DID,
        {
            "`keep` the periods": "estimate => keep time < 4; estimate",
            "`(missing = drop)`": r"=> , \1",
        },
    ),
    Refusal(
        staggered,
        PANEL + "var time; " + DID.replace("y)", "y | time = 5)"),
        {
            "`keep` the periods": (
                "estimate ATT(t, y | time = 5) => keep time < 4; estimate ATT(t, y)"
            )
        },
    ),
    Refusal(
        lambda r: panel(r, 600, trend=lambda x: x),
        PANEL + DID,
        {
            "`plot` this": "estimate => plot estimate",
            "give the graph what sets": "estimate => x -> {t, y}; estimate",
            "`keep` controls": "estimate => keep abs(x) < 0.2; estimate",
        },
    ),
    Refusal(
        lambda r: panel(r, starts=(2, 4, 99), growth=2),
        PANEL + WITHIN,
        {"use `(estimate .*?)`": WITHIN + r" => \1"},
    ),
    Refusal(panel, PANEL + ATE + " via fixed_effects", {"(with unit = id)": r"=> \1"}),
    Refusal(
        panel, PANEL + WITHIN.replace("= time", "= id"), {"two columns": "time = id => time = time"}
    ),
    Refusal(
        changed(panel, t=lambda d: d.y.round(1) % 3),
        PANEL + WITHIN + ", terms = {t^2}",
        {"out of `terms`": "t^2 =>"},
    ),
    Refusal(
        panel,
        PANEL + WITHIN.replace("= time", "= y"),
        {"`(help fixed_effects)`": WITHIN.replace("= time", "= y") + r" => \1"},
    ),
    Refusal(
        changed(panel, row=lambda d: d.index),
        PANEL + WITHIN.replace("= id", "= row"),
        {"with `unit`": "= row => = id"},
    ),
    Refusal(
        panel,
        PANEL + DID + ", by = event, bootstrap = 20",
        {"takes one|write one such as": ", bootstrap = 20 =>"},
    ),
]

OF_EXPERIMENTS = [
    Refusal(
        mixed,
        GRAPH + ATE + " via difference with adjust = {x}",
        {
            "use `via (aipw)`": r"difference => \1",
            "leave out `adjust`": "with adjust = {x} => !invalid-adjustment",
        },
    ),
    Refusal(
        mixed, GRAPH + ATE + " via difference", {"leave out `via` to adjust": "via difference =>"}
    ),
    Refusal(
        mixed,
        _IV + ATE + " via difference",
        {"leave out `via` to see": "via difference => !not-identified"},
    ),
    Refusal(mixed, _TRIAL + ATE + " via cuped", {"(with before = y0)": r"=> \1"}),
    Refusal(
        mixed,
        _TRIAL + ATE + " via cuped with before = y",
        {"`before` names an earlier": "= y => = y0"},
    ),
    Refusal(
        mixed,
        "g -> y; " + _TRIAL + ATE + " via cuped with before = g",
        {"`via (regression)`": r"cuped with before = g => \1"},
    ),
    Refusal(
        picked,
        _TRIAL + ATE + " via cuped with before = y0",
        {"`estimate ATT\\(...\\) via (did)": r"ATE => ATT && cuped => \1"},
    ),
    Refusal(
        mixed,
        _TRIAL + "estimate E[y | do(t = 1)] with permutations = 20",
        {"ask for (ATE\\(t, y\\))": r"E[y | do(t = 1)] => \1"},
    ),
    Refusal(
        mixed,
        _IV + ATE + " via iv with permutations = 20",
        {"leave out `permutations`": "with permutations = 20 =>"},
    ),
    Refusal(
        lambda r: mixed(r, 120_000),
        _TRIAL + ATE + " via cuped with before = y0, permutations = 100000",
        {"leave out `permutations`": ", permutations = 100000 =>"},
    ),
    Refusal(
        changed(few(14), b=lambda d: d.index // 7, t=lambda d: 1 * d.index.isin([0, 1, 7])),
        "{t, b} -> y\n" + ATE + " via stratification with permutations = 100",
        {
            "fewer variables": "= 100 => = 100, adjust = {}",
            "use `via (difference)`": r"stratification => \1",
        },
    ),
    Refusal(
        few(4),
        _TRIAL + ATE + " with bootstrap = 200",
        {"leave out `bootstrap`": "with bootstrap = 200 =>"},
    ),
    Refusal(
        mixed,
        GRAPH + ATE + " via matching with bootstrap = 20",
        {"leave out `bootstrap`": "with bootstrap = 20 =>"},
    ),
    Refusal(
        few(8),
        "{x, w, d} -> {t, y}; t -> y\n" + ATE + " via regression with terms = {x^2}, check = false",
        {"fewer `terms` and adjusted": "{x, w, d} => x && x^2 =>"},
    ),
    Refusal(
        uneven.pairs,
        "var pair: categorical; " + uneven.PAIRED + " via regression with terms = {}",
        {"use `via (stratification)`": r"regression with terms = {} => \1"},
    ),
]

OF_THE_GRAPH = [
    Refusal(
        mixed, GRAPH + "estimate ATE(y, t > 0)", {"the treatment comes first": "y, t > 0 => t, y"}
    ),
    Refusal(
        mixed,
        GRAPH + "t -> m -> y; keep m > 0\n" + ATE,
        {
            "use all the rows": "keep m > 0 =>",
            "settled before": "m > 0 => x > 0",
            "`(with check = false)`": r"=> \1",
        },
    ),
    Refusal(
        mixed, GRAPH + ATE + " with adjust = {x, t}", {"leave it out of `adjust`": "x, t} => x}"}
    ),
    Refusal(
        mixed,
        GRAPH + "var w; " + ATE + " with terms = {w^2}",
        {"put it in `adjust`": "terms => adjust = {x, w}, terms"},
    ),
    Refusal(
        mixed, GRAPH + ATE + " with strata = 4", {"goes with `(via \\w+)`": r"with => \1 with"}
    ),
    Refusal(
        mixed, "latent x; " + GRAPH + "estimate E[x]", {"do not declare it latent": "latent x; =>"}
    ),
    Refusal(
        mixed,
        GRAPH + "bind e = propensity(t ~ x)\n" + ATE + " via iv with adjust = {e}",
        {"write (\\{x\\})": r"{e} => \1 !no-instrument"},
    ),
    Refusal(
        bent,
        GRAPH
        + "bind e = propensity(t ~ x)\n"
        + ATE
        + " via stratification with adjust = {e}, terms = {}",
        {
            "write `(bind .*?)`": r"estimate => \1; estimate",
            "leave out `adjust`": "with adjust = {e}, terms = {} =>",
        },
    ),
    Refusal(
        mixed,
        "w -> x -> d -> y; w <-> d; w <-> y; estimate E[y | do(d = 1)]",
        {
            "`identify` shows": "estimate => identify",
            "group the treatment": "estimate => bind d = d > 0; estimate !not-discrete",
        },
    ),
    Refusal(
        mixed,
        GRAPH + ATE + " via frontdoor",
        {
            "leave out `via`": "via frontdoor =>",
            "`(why frontdoor.*?)`": "x -> => var m; x -> && " + ATE + r" via frontdoor => \1",
        },
    ),
    Refusal(
        mixed,
        "d -> g -> y; d <-> y; estimate ATE(d, y)",
        {"group the treatment": "estimate => bind d = d > 0; estimate"},
    ),
    Refusal(
        changed(mixed, g=lambda d: d.g.mask((d.t == 0) & (d.g == "c"), "b")),
        "t -> g -> y; t <-> y\n" + ATE,
        {"merge rare values with `bind`": 'estimate => bind g = g = "a"; estimate'},
    ),
    Refusal(
        mixed,
        _IV + "w -> y; " + ATE + " via iv with instrument = w",
        {"`(instruments\\(t, y\\))`": ATE + r" via iv with instrument = w => \1"},
    ),
    Refusal(
        mixed,
        "x -> k -> y; k <-> y; var k: categorical; estimate ATE(k, y) via iv with treated = 1, "
        "control = 0",
        {
            "declare it numeric": "categorical => numeric",
            "merge levels with `bind`": "var k: categorical => bind k = k > 0",
        },
    ),
    Refusal(
        two_instruments,
        "{a, zero} -> t -> y; t <-> y\n" + ATE + " via iv with instrument = zero",
        {"lists the other candidates": "= zero => = a"},
    ),
    Refusal(
        two_instruments,
        "{a, b} -> t -> y; t <-> y\n" + ATE + " via iv",
        {"with `instrument`": "=> with instrument = a"},
    ),
    Refusal(
        discrete,
        "t -> y; t <-> y\n" + ATE + " via formula",
        {"write: (bounds .*)": ATE + r" via formula => \1"},
    ),
]

OF_QUESTIONS = [
    Refusal(mixed, _DOSE + "estimate ATT(d, y)", {"ask for the (ATE)": r"ATT => \1"}),
    Refusal(
        mixed,
        "t -> g; estimate ATE(t, g)",
        {"as in (ATE\\(.*?\\))": r"ATE(t, g) => \1", "or (P\\(.*?\\))": r"ATE(t, g) => \1"},
    ),
    Refusal(
        mixed,
        _TRIAL + "estimate E[y] via ipw",
        {"ask for (ATE\\(t, y\\))": r"E[y] => \1", "or (E\\[.*\\])": r"E[y] => \1"},
    ),
    Refusal(
        mixed,
        _TRIAL + "var x; estimate E[y | x > 99]",
        {"`(describe)`": r"estimate E[y | x > 99] => \1"},
    ),
    Refusal(
        mixed,
        "var x, zero; estimate Corr[x, zero]",
        {"`(describe)`": r"estimate Corr[x, zero] => \1"},
    ),
    Refusal(
        mixed,
        "var y, x; estimate P(y | x)",
        {
            "such as (x > 0)": r"y | x => y > 0 | \1",
            "group it with `bind`": "estimate => bind x = x > 0; bind y = y > 0; estimate",
            "`(var x: categorical)`": r"estimate P(y => \1; estimate E[y && x) => x]",
        },
    ),
    Refusal(
        mixed,
        _DOSE + "estimate Var[y | do(d = 1)]",
        {"group the treatment": "estimate => bind d = d > 0; estimate"},
    ),
    Refusal(
        mixed,
        _DOSE + "estimate E[y | do(d = 99)]",
        {"within that range": "99 => 1", "`(terms = {})`": r"=> with \1"},
    ),
    Refusal(
        mixed,
        "twin -> {x, y}; x -> y; estimate ATE(x, y)",
        {"adjust for fewer variables": "twin -> {x, y}; =>"},
    ),
    Refusal(
        mixed,
        GRAPH + "estimate ATE(t, y | x = 0.5) via matching",
        {
            "a range of x": "= 0.5 => > 0.5",
            "group it with `bind`": (
                "estimate ATE(t, y | x = 0.5 => bind high = x > 0.5; var high; estimate ATE(t, y | "
                "high = 1"
            ),
        },
    ),
    Refusal(
        mixed,
        GRAPH + "w -> y; estimate ATE(t, y | x = 0.5, w = 0.5)",
        {"a range of x": "x = 0.5 => x > 0"},
    ),
    Refusal(
        mixed, GRAPH + "estimate ATE(t, y | x = 9.5)", {"a value that has units": "9.5 => 0.5"}
    ),
    Refusal(
        mixed,
        "var y, x, b; t -> y; estimate E[E[y | b] | do(t = 1)]",
        {"the inner quantity alone": "E[E[y | b] | do(t = 1)] => E[y | b]"},
    ),
    Refusal(
        wide,
        "code -> {t, y}; t -> y\n" + ATE,
        {
            "merge levels with `bind`": (
                'estimate => bind code = code in {"c1", "c2", "c3", "c4"}; estimate'
            ),
            "`via (fixed_effects)`": r"=> via \1 with unit = code",
            "`via (stratification)`": r"=> via \1 !overlap",
        },
    ),
    Refusal(
        changed(discrete, t=lambda d: d.t * (1 - d.x * d.b)),
        "{x, b} -> {t, y}; t -> y\n" + ATE + " via stratification",
        {
            "ask for the (ATT)": r"ATE => \1",
            "`keep` a range": "estimate => keep x * b = 0; estimate",
        },
    ),
    Refusal(
        changed(discrete, t=lambda d: d.t * (1 - d.x * d.b)),
        "{x, b} -> {t, y}; t -> y\n" + ATE + " via formula",
        {"ask about a subgroup": "ATE(t, y) => ATE(t, y | b = 0)"},
    ),
    Refusal(
        mixed,
        "bind c = round(w * 2); bind e = round(d); var c, e: categorical; keep abs(w) < 1.7 and "
        "abs(d) < 2.4; {c, e, g} -> {t, y}; t -> y\n" + ATE + " via stratification",
        {"use `via (aipw)`": r"stratification => \1"},
    ),
    Refusal(
        mixed, GRAPH + ATE + " via stratification with strata = 200", {"use fewer than": "200 => 5"}
    ),
    Refusal(
        mixed,
        GRAPH + ATE + " via formula",
        {
            "`(bind x = round\\(x\\))`": r"estimate => \1; keep abs(x) < 2; estimate",
            "other methods": "via formula =>",
        },
    ),
]

OF_LOST_ROWS = [
    Refusal(
        incomplete.by_x,
        GRAPH + ATE,
        {
            "`(bind lost = .*?)`.*`(t -> lost)`": r"estimate => \1; \2; estimate",
            "`(bind y = .*?)`": r"estimate => \1; estimate",
            "`(with missing = drop)`": r"=> \1",
        },
    ),
    Refusal(
        changed(mixed, g=lambda d: d.g.mask(d.w > 1)),
        "g -> {t, y}; t -> y\n" + ATE,
        {"`(bind g = .*?)`": r"estimate => \1; estimate"},
    ),
    Refusal(
        blanked("w", lambda d: 0.2),
        GRAPH + "keep w > 0\n" + ATE,
        {"or missing\\(x\\)": "w > 0 => w > 0 or missing(w)"},
    ),
    Refusal(
        incomplete.by_m,
        LOST + "latent m; m -> {y, lost}\n" + ATE,
        {"measure a variable": "latent m; =>", "`(bind y = .*?)`": r"estimate => \1; estimate"},
    ),
    Refusal(incomplete.by_x, LOST + ATE + " via matching", {"use `via (aipw)`": r"matching => \1"}),
    Refusal(
        blanked("y", lambda d: 1.0 * (d.x > 1)),
        LOST + ATE,
        {
            "`keep` the kinds": "estimate => keep x < 1; estimate",
            "`(missing = drop)`": r"=> with \1",
        },
    ),
    Refusal(
        mixed,
        GRAPH + "keep m > 0\n" + ATE,
        {
            "`(m -> t)`": r"estimate => \1; estimate",
            "`(t -> m)`": r"estimate => \1; estimate !selection",
        },
    ),
    Refusal(
        blanked("w", lambda d: 0.5 * d.t),
        GRAPH + "w -> y; keep not missing(w)\n" + ATE,
        {"leave out this `keep`": "keep not missing(w) =>", "`(missing = drop)`": r"=> with \1"},
    ),
]

OF_OTHER_QUESTIONS = [
    Refusal(
        mixed,
        "var many, k: categorical; bind z = round(30 * x); var z: categorical; z -> many -> k; "
        "many <-> k; bounds P(k = 1 | do(many = 30), z = 0)",
        {
            "merge some of their values": (
                "bounds => bind z = x > 0; bind many = max(min(many, 31), 30); bounds"
            )
        },
    ),
    Refusal(
        lambda r: wide(r)[:800],
        "var y, code; estimate Var[E[y | code]]",
        {"merge values with `bind`": 'estimate => bind code = code = "c1"; estimate'},
    ),
    Refusal(
        one_treated,
        _SYNTH.replace("y) via", "y) - ATT(t, -y) via"),
        {"each part alone": "- ATT(t, -y) =>"},
    ),
    Refusal(mixed, "regress(y ~ x + twin)", {"leave twin out": "+ twin =>"}),
    Refusal(
        mixed,
        "regress(y ~ x) with family = logit",
        {"as in (\\(y > 0\\) ~ x)": r"y ~ x => \1", "leave out `family`": "with family = logit =>"},
    ),
    Refusal(
        mixed,
        "regress((x > 0) ~ x + w) with family = logit",
        {"leave out the term": "x + w => w", "leave out `family`": "with family = logit =>"},
    ),
    Refusal(
        wide,
        "{t, code} -> y; balance(t, y) with adjust = {}",
        {"merge levels with `bind`": 'balance => bind code = code = "c1"; balance'},
    ),
    Refusal(
        changed(mixed, copy=lambda d: d.y),
        "copy -> y; t -> y; sensitivity ATE(t, y)",
        {"a copy of the outcome in `adjust`": "=> with adjust = {}"},
    ),
    Refusal(
        mixed,
        "t -> y; t <-> y; x -> t; bounds ATE(t, y)",
        {"as in (ATE.*?\\))": r"ATE(t, y) => \1"},
    ),
    Refusal(
        changed(discrete, y=lambda d: d.y.mask(d.w > 0)),
        "t -> y; t <-> y; bounds ATE(t, y)",
        {"write: (keep .*)": r"bounds => \1; bounds"},
    ),
    Refusal(
        wide, "x -> {t, y}; t -> y; simpson(t, y | x)", {"`(bind .*?)`": r"simpson => \1; simpson"}
    ),
]

REFUSALS = [case for name, cases in list(globals().items()) if name[:3] == "OF_" for case in cases]

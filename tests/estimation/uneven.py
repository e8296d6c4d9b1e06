"""Worlds in which the estimate is sound, and the textbook's interval is not.

`SCENARIOS` is as in `scenarios.py`.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

ATE = "t -> y\nestimate ATE(t, y)"
ADJUSTED = "x -> {t, y}; t -> y\nestimate ATE(t, y)"
RATIO = "t -> y\nestimate E[y | do(t = 1)] / E[y | do(t = 0)]"
PAIRED = "pair -> {t, y}; " + ATE
FORMULA = ADJUSTED + " via formula"
IV = "z -> t -> y; t <-> y\nestimate ATE(t, y) via iv"
REGRESS = "regress(y ~ t)"
TEST = "a -> b -> d; c -> d\ntest"
_SPEND = 0.05 * np.exp(3 + 1.5**2 / 2)


def users(rng, count=150, treated=75, spread=0.5):
    """Each has some rows, in no order. `spread` is that of the logarithm of their number."""
    user = rng.permutation(
        np.arange(count).repeat(np.ceil(rng.lognormal(2, spread, count)).astype(int))
    )
    t, level, effect = rng.permutation(count) < treated, *rng.normal(size=(2, count))
    y = (level + t * (1 + 0.5 * effect))[user] + rng.normal(size=len(user))
    return pd.DataFrame({"user": user, "t": 1 * t[user], "y": y})


def schools(rng, count=30):
    """Four classes in each, and a confounder of the whole school."""
    room = np.arange(4 * count).repeat(8)
    x, level, effect = rng.normal(size=(3, count))
    t, school = rng.random(count) < expit(0.5 * x), room // 4
    y = (x + level + t * (1 + 0.5 * effect))[school] + rng.normal(size=len(room))
    return pd.DataFrame(
        {"room": room, "school": school, "x": x[school], "t": 1 * t[school], "y": y}
    )


def pairs(rng, count=100, confounding=0.0):
    """One of each is treated: with `confounding`, more likely the one with the higher x."""
    x, noise, own = rng.normal(size=(3, count, 2))
    first = rng.random(count) < expit(confounding * (x[:, 0] - x[:, 1]))
    t = np.column_stack([first, ~first])
    y = rng.normal(0, 2, (count, 1)) + confounding * x + t * (1 + 0.5 * own) + noise
    columns = {"pair": np.arange(count).repeat(2), "x": x, "t": 1 * t, "y": y}
    frame = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    return frame.sample(frac=1, random_state=0)


def revenue(rng, n=10_000, share=0.95, lift=1.2):
    t = rng.random(n) < share
    y = (rng.random(n) < 0.05) * rng.lognormal(3, 1.5, n) * np.where(t, lift, 1)
    return pd.DataFrame({"t": 1 * t, "y": y})


def costs(rng, n=1000):
    """Few are treated, and that doubles a long-tailed cost, whose mean was 2 exp(0.72)."""
    x = rng.uniform(1, 3, n)
    t = rng.random(n) < 0.03 * x
    return pd.DataFrame({"x": x, "t": 1 * t, "y": x * rng.lognormal(0, 1.2, n) * (1 + t)})


def windfalls(rng, n=400):
    """Only the treated have a long tail."""
    t = 1 * (rng.random(n) < 0.5)
    gain = (rng.random(n) < 0.2) * rng.lognormal(1, 1.5, n)
    return pd.DataFrame({"t": t, "y": rng.normal(size=n) + t * gain})


def doses_by_village(rng, count=30):
    village = np.arange(count).repeat(np.ceil(rng.lognormal(2.5, 0.9, count)).astype(int))
    t, level = rng.normal(size=(2, count))[:, village]
    return pd.DataFrame({"village": village, "t": t, "y": t + level + rng.normal(size=len(t))})


def far_matches(rng, n=500):
    x = rng.normal(size=n)
    t = 1 * (rng.random(n) < expit(1.5 * x))
    return pd.DataFrame({"x": x, "t": t, "y": t * (1 + x / 2) + 3 * x + rng.normal(size=n)})


def events(rng, n=3000, share=0.2, chances=(0.005, 0.01)):
    t = 1 * (rng.random(n) < share)
    return pd.DataFrame({"t": t, "y": 1 * (rng.random(n) < np.take(chances, t))})


def confounded_events(rng, n=2000):
    x = rng.uniform(0, 2, n)
    t = rng.random(n) < expit(x - 2.5)
    return pd.DataFrame({"x": x, "t": 1 * t, "y": 1 * (rng.random(n) < 0.01 * x * (1 + 0.5 * t))})


def visits(rng):
    t, x = np.indices((2, 3)).reshape(2, -1)
    count = rng.multinomial(5000, [0.3, 0.15, 0.05, 0.1, 0.15, 0.25])
    y = rng.binomial(count, 0.05 + 0.03 * x + 0.02 * t * x)
    return pd.DataFrame({"t": t, "x": x, "visits": count, "y": y})


def small_cells(rng, n=100, is_binary=False):
    """Twelve cells, of which the rarest has one or two of 100 rows."""
    x = rng.integers(6, size=n)
    t = 1 * (rng.random(n) < 0.1 + 0.15 * x)
    y = t * (1 + (x - 2.5) / 3) + x + rng.normal(size=n)
    if is_binary:
        y = 1 * (rng.random(n) < 0.2 + 0.2 * t + 0.05 * x)
    return pd.DataFrame({"x": x, "t": t, "y": y})


def middling_instrument(rng, n=1000, strength=0.12, confounding=2):
    """The first stage's F is about 15."""
    z, hidden = rng.normal(size=(2, n))
    t = strength * z + hidden
    return pd.DataFrame({"z": z, "t": t, "y": t + confounding * hidden + rng.normal(0, 0.5, n)})


def sites(rng, count=12, spread=1):
    """Each has both arms, and its own effect."""
    site = np.arange(count).repeat(np.ceil(rng.lognormal(3, spread, count)).astype(int) + 2)
    t, (level, effect) = rng.integers(2, size=len(site)), rng.normal(size=(2, count))[:, site]
    y = level + t * (1 + effect / 2) + rng.normal(size=len(t))
    return pd.DataFrame({"site": site, "t": t, "y": y})


def skewed_dose(rng, n=300):
    t = rng.lognormal(0, 1, n)
    return pd.DataFrame({"t": t, "y": t + rng.lognormal(0, 1.5, n)})


def histories(rng, count=100, likeness=1, effect=0):
    """Of `a -> b -> d; c -> d`, with an `effect` of a on d. Each user has one value of a."""
    user = np.arange(count).repeat(np.ceil(rng.lognormal(2.5, 0.5, count)).astype(int))
    a, *own = rng.normal(size=(4, count))[:, user]
    b, c, d = likeness * np.array(own) + rng.normal(size=(3, len(user)))
    b += a
    return pd.DataFrame({"user": user, "a": a, "b": b, "c": c, "d": d + b + c + effect * a})


SCENARIOS = {
    "users with many rows": (users, ATE, 1),
    "users with very uneven rows": (partial(users, count=60, treated=30, spread=1.2), ATE, 1),
    "6 of 40 villages treated": (partial(users, count=40, treated=6), ATE, 1),
    "classes within schools": (schools, ADJUSTED + " with terms = {}", 1),
    "users, a plain mean": (users, "t -> y\nestimate E[y | t = 1]", 1),
    "a dose for each of 30 uneven villages": (doses_by_village, ATE + " with terms = {}", 1),
    "matches that are poor in the tails": (far_matches, ADJUSTED + " via matching", 1),
    "12 uneven sites, each with both arms": (sites, ATE + " with cluster = site", 1),
    "a formula with tiny cells": (small_cells, FORMULA, 1),
    "a formula with tiny cells, 0/1 outcome": (partial(small_cells, is_binary=True), FORMULA, 0.2),
    "an instrument with an F of about 15": (middling_instrument, IV, 1),
    "12 matched pairs": (partial(pairs, count=12), PAIRED, 1),
    "twins, with a confounder": (partial(pairs, confounding=1), "x -> {t, y}; " + PAIRED, 1),
    "revenue, a plain mean": (partial(revenue, n=1000, lift=1), "var y\nestimate E[y]", _SPEND),
    "revenue, a 5% holdout": (revenue, ATE, 0.2 * _SPEND),
    "revenue, a 5% trial that doubles it": (partial(revenue, share=0.05, lift=2), ATE, _SPEND),
    "revenue, even arms": (partial(revenue, share=0.5), ATE, 0.2 * _SPEND),
    "revenue, even arms, quadrupled": (
        partial(revenue, n=2000, share=0.5, lift=4),
        ATE,
        3 * _SPEND,
    ),
    "a skewed dose, and long-tailed noise": (skewed_dose, ATE + " with terms = {}", 1),
    "revenue, a lift over a holdout": (revenue, RATIO + " - 1", 0.2),
    "a long tail in one arm": (windfalls, ATE, 0.2 * np.exp(1 + 1.5**2 / 2)),
    "long-tailed costs, few treated": (costs, ADJUSTED, 2 * np.exp(0.72)),
    "rare events, a difference": (events, ATE, 0.005),
    "rare events, a ratio": (events, RATIO, 2),
    "rare events, confounded": (confounded_events, ADJUSTED, 0.005),
    "nearly all successes": (partial(events, n=110, share=0.5, chances=(0.95, 0.99)), ATE, 0.04),
}


def plain(rng, n=400, share=0.5, noise="normal"):
    """Each row is assigned by itself. The other columns have groups of every size."""
    t = 1 * (rng.random(n) < share)
    others = {f"g{k}": rng.integers(k, size=n) for k in (10, n // 2, 5 * n, 20 * n)}
    return pd.DataFrame({"t": t, "y": t + getattr(rng, noise)(size=n), **others})


SOUND = {  # and the words that show a repair
    "columns with groups of every size": (plain, ATE, "Clusters"),
    "40 rows, with such columns": (partial(plain, n=40), ATE, "Clusters"),
    "a small arm, and normal noise": (partial(plain, share=0.1), ATE, "widened"),
    "an arm of 120, and exponential noise": (
        partial(plain, share=0.3, noise="exponential"),
        ATE,
        "widened",
    ),
    "common events": (partial(events, n=400, share=0.3, chances=(0.2, 0.3)), ATE, "Wilson"),
    "regress, a small arm and normal noise": (partial(plain, share=0.1), REGRESS, "Interval"),
    "regress, an arm of 120 and exponential noise": (
        partial(plain, share=0.3, noise="exponential"),
        REGRESS,
        "Interval",
    ),
    "regress, common events": (
        partial(events, n=400, share=0.3, chances=(0.2, 0.3)),
        REGRESS,
        "Interval",
    ),
    "regress, a skewed dose and normal noise": (
        lambda rng: skewed_dose(rng).assign(y=rng.normal(size=300)),
        REGRESS,
        "Interval",
    ),
    "even arms, and exponential noise": (
        partial(plain, n=200, noise="exponential"),
        ATE,
        "widened",
    ),
    "a formula whose least cell has about 17 rows": (
        partial(small_cells, n=1000),
        FORMULA,
        "widened",
    ),
    "an F of about 40, and no confounding": (
        partial(middling_instrument, strength=0.2, confounding=0),
        IV,
        "Interval",
    ),
    "12 even sites": (partial(sites, spread=0), ATE + " with cluster = site", "widened"),
    "test, users whose rows are not alike": (partial(histories, likeness=0), TEST, "allows"),
    "60 like villages": (partial(users, count=60, treated=30, spread=0.2), ATE, "widened"),
}

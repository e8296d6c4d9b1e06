"""One estimate many times over: in subgroups, in bootstrap draws, and in the rounds of `repeat`."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import race
from causalang import Interpreter

GRAPH = "x -> {t, y}; {t, coin, group} -> y\n"
GROUPS, DRAWS, ROUNDS = 60, 2000, 1000
WORLD = "x ~ Normal(0, 1); t := {}; y := 2 * t + x + Normal(0, 1); simulate {}\n"


def world(size):
    rng = np.random.default_rng(size)
    x, coin, group = (
        rng.normal(size=size),
        rng.integers(2, size=size),
        rng.integers(GROUPS, size=size),
    )
    t = (x + rng.logistic(size=size) > 0).astype(int)
    y = x + t + coin + rng.normal(size=size)
    return pd.DataFrame({"x": x, "t": t, "coin": coin, "group": group, "y": y})


def ours(frame, question):
    return lambda: Interpreter(data=frame).query(GRAPH + question)


def subgroups():
    frame, peer = world(1_500_000), "pandas' groupby"

    def effects():
        arms = frame.groupby(["group", "coin"]).y.agg(["mean", "sem"]).unstack()
        return arms["mean"][1] - arms["mean"][0], np.hypot(arms["sem"][0], arms["sem"][1])

    yield race(
        f"{GROUPS} means with their errors, 1,500,000 rows",
        peer,
        ours(frame, "estimate E[y | group]"),
        lambda: frame.groupby("group").y.agg(["mean", "sem"]),
        1,
    )
    question = "estimate ATE(coin, y | group) via difference"
    yield race(f"an effect in each of {GROUPS} subgroups", peer, ours(frame, question), effects, 1)


def bootstraps():
    from statsmodels.api import Logit, add_constant

    frame = world(5000)
    x, t, coin, y = (frame[name].to_numpy() for name in ("x", "t", "coin", "y"))

    def difference(rows):
        outcome, treated = y[rows], coin[rows] == 1
        return outcome[treated].mean() - outcome[~treated].mean()

    def ipw(rows):
        outcome, treated = y[rows], t[rows]
        p = Logit(treated, add_constant(x[rows])).fit(disp=0).predict()
        means = [np.average(outcome, weights=w) for w in (treated / p, (1 - treated) / (1 - p))]
        return means[0] - means[1]

    for estimator, treatment, peer in ((difference, "coin", "numpy"), (ipw, "t", "statsmodels")):
        method, rng = estimator.__name__, np.random.default_rng(1)
        adjust = ", adjust = {x}" * (estimator is ipw)
        yield race(
            f"bootstrap = {DRAWS} of {method}, 5,000 rows",
            f"a {peer} loop",
            ours(
                frame, f"estimate ATE({treatment}, y) via {method} with bootstrap = {DRAWS}{adjust}"
            ),
            lambda f=estimator, rng=rng: [f(rng.integers(5000, size=5000)) for _ in range(DRAWS)],
            2,
            rounds=2,
        )


def repeats():
    from statsmodels.api import OLS, add_constant

    def loop(columns, assign, units):
        rng = np.random.default_rng(1)
        for _ in range(ROUNDS):
            x = rng.normal(size=units)
            t = assign(x, rng)
            y = 2 * t + x + rng.normal(size=units)
            OLS(y, add_constant(np.column_stack(columns(t, x)))).fit(cov_type="HC1").conf_int()

    questions = {
        "regress(y ~ t + x)": lambda t, x: [t, x],
        "estimate ATE(t, y) via regression with terms = {}": lambda t, x: [
            t,
            x,
            t * (x - x.mean()),
        ],
    }
    probit = "x + Normal(0, 2) > 0", lambda x, rng: x + rng.normal(0, 2, len(x)) > 0
    # Here the true effect of x, which `regress` shows, has to be sampled.
    logit = "Uniform(0, 1) < logistic(x)", lambda x, rng: rng.random(len(x)) < 1 / (1 + np.exp(-x))
    for question, columns in questions.items():
        for units, (mechanism, assign) in (40, probit), (100, probit), (500, probit), (100, logit):
            program = f"{WORLD.format(mechanism, units)}repeat {ROUNDS}: {question}"
            yield race(
                f"repeat {ROUNDS}: {question}, {units} rows, t := {mechanism}",
                "a statsmodels loop",
                lambda program=program: Interpreter().query(program),
                partial(loop, columns, assign, units),
                2,
            )


def comparisons():
    yield from subgroups()
    yield from bootstraps()
    yield from repeats()

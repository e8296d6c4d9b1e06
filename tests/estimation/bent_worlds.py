"""Worlds that straight lines do not fit, in which the effect differs between units.

`WORLDS` maps a name to a function of a generator and a number of rows, which gives a table. Its
columns beside `t` and `y` are all confounders, and its `attrs["truth"]` is the ATE. Most also
have an `attrs["oracle"]`, the doubly robust estimate from the true models, against which a few
draws show a bias.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit

_CODES = np.random.default_rng(5).normal(size=50)


def normal(k):
    return lambda rng, n: list(rng.normal(size=(k, n)))


def first(draw):
    """One variable of its own kind, and two normal ones."""
    return lambda rng, n: [draw(rng, n), *rng.normal(size=(2, n))]


def table(variables, t, y, truth):
    frame = pd.DataFrame({f"x{i}": x for i, x in enumerate(variables)} | {"t": t * 1, "y": y})
    frame.attrs["truth"] = truth
    return frame


def world(outcome, log_odds, draw=None, noise=None, effect=None, binary=False):
    """A last, normal variable changes the effect, unless `effect` says how it differs."""
    draw = draw or normal(3)

    def means(xs, own):
        untreated, gain = outcome(*xs), effect(*xs) if effect else 1 + 0.5 * own
        return (
            (expit(untreated), expit(untreated + gain)) if binary else (untreated, untreated + gain)
        )

    @cache
    def truth():
        if not (binary or effect):
            return 1.0
        rng = np.random.default_rng(0)
        untreated, treated = means(draw(rng, 2_000_000), rng.normal(size=2_000_000))
        return float(np.mean(treated - untreated))

    def sample(rng, n):
        xs, own = draw(rng, n), rng.normal(size=n)
        chance, (untreated, treated) = expit(log_odds(*xs)), means(xs, own)
        t = rng.random(n) < chance
        mean = np.where(t, treated, untreated)
        if binary:
            y = 1 * (rng.random(n) < mean)
        else:
            y = mean + (noise(rng, *xs) if noise else rng.normal(size=n))
        frame, weights = table([*xs, own], t, y, truth()), np.where(t, chance, chance - 1)
        frame.attrs["oracle"] = float(np.mean(treated - untreated + (y - mean) / weights))
        return frame

    return sample


def kang_schafer(rng, n):
    """Kang and Schafer (2007), with their missingness as the treatment. It has no effect."""
    a, b, c, d = rng.normal(size=(4, n))
    t = rng.random(n) < expit(-a + 0.5 * b - 0.25 * c - 0.1 * d)
    seen = np.exp(a / 2), b / (1 + np.exp(a)) + 10, (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2
    return table(seen, t, 210 + 27.4 * a + 13.7 * (b + c + d) + rng.normal(size=n), 0.0)


def _mixed(rng, n):
    """With the effect's own variable, 60 columns. Some letters occur only a few times."""
    letters = np.array(list("abcdefghijklmn"))[np.minimum(rng.geometric(0.4, (14, n)), 14) - 1]
    return [*rng.normal(size=(30, n)), *(1 * (rng.random((15, n)) < 0.3)), *letters]


mixed = world(
    lambda *x: x[0] ** 2 + x[1] * x[2] + np.sin(2 * x[3]) + x[30] * x[4] + (x[45] == "b"),
    lambda *x: 0.3 * (x[0] ** 2 - 1) + 0.4 * x[1] * x[2] + 0.5 * (x[45] == "b") + 0.3 * x[5],
    _mixed,
)
straight = world(lambda a, b, c: a + b + 0.5 * c, lambda a, b, c: 0.6 * a - 0.4 * b)


def _lognormal(rng, n):
    return np.exp(rng.normal(size=n))


def _whole(high):
    return first(lambda rng, n: rng.integers(high, size=n))


def _cities(rng, n):
    return [rng.choice(["Oslo", "Lima", "Pune", "Kobe"], n), *rng.normal(size=(2, n))]


def uniform(k, low, high):
    return lambda rng, n: list(rng.uniform(low, high, (k, n)))


def _people(rng, n):
    """Age, income, children, sex and region."""
    age = rng.integers(18, 80, n)
    income, children = np.exp(rng.normal(10 + age / 100, 0.7)), rng.poisson(1.3, n)
    region = rng.choice(list("ABCDE"), n, p=[0.4, 0.3, 0.15, 0.1, 0.05])
    return [age, income, children, rng.integers(2, size=n), region]


def alike(shape, share, shift, draw=None, **more):
    """A world whose log odds of treatment are a `share` of its outcome, and a `shift`."""
    return world(shape, lambda *x: share * shape(*x) + shift, draw, **more)


WORLDS = {
    "a square": world(lambda a, b, c: a * a + b, lambda a, b, c: 0.4 * (a * a - 1)),
    "a faint square": world(lambda a, b, c: 0.1 * a * a + b, lambda a, b, c: 0.2 * (a * a - 1)),
    "a cube": world(lambda a, b, c: 0.4 * a**3 + b, lambda a, b, c: 0.8 * a),
    "a wave": world(lambda a, b, c: 2 * np.sin(2 * a) + b, lambda a, b, c: np.sin(2 * a) + 0.3 * b),
    "a bump": world(
        lambda a, b, c: 3 * np.exp(-2 * a * a), lambda a, b, c: 2 * np.exp(-2 * a * a) - 1
    ),
    "a plateau": world(lambda a, b, c: 2 * np.tanh(3 * a) + b, lambda a, b, c: np.tanh(3 * a)),
    "an exponential": world(lambda a, b, c: np.exp(0.8 * a) + b, lambda a, b, c: 0.7 * a),
    "a kink": world(lambda a, b, c: 2 * abs(a - 0.3) + b, lambda a, b, c: abs(a - 0.3) - 0.8),
    "a step": world(lambda a, b, c: 3 * (a > 0.37) + b, lambda a, b, c: 2 * (a > 0.37) - 0.8),
    "a staircase": world(lambda a, b, c: np.floor(a) * 2, lambda a, b, c: 0.6 * np.floor(a) + 0.3),
    "a product": world(lambda a, b, c: 2 * a * b + c, lambda a, b, c: 0.6 * a * b),
    "a product of three": world(lambda a, b, c: 2 * a * b * c, lambda a, b, c: 0.5 * a * b * c),
    "a corner": world(
        lambda a, b, c: 3 * (a > 0.2) * (b < 0.5), lambda a, b, c: 1.5 * (a > 0.2) * (b < 0.5) - 0.5
    ),
    "the greater of two": world(
        lambda a, b, c: 3 * np.maximum(a, b), lambda a, b, c: np.maximum(a, b) - 0.5
    ),
    "a distance": world(lambda a, b, c: 2 * np.hypot(a, b), lambda a, b, c: np.hypot(a, b) - 1.2),
    "one or the other": world(
        lambda a, b, c: 3 * (a != b),
        lambda a, b, c: 2.6 * (a != b) - 1.3,
        lambda rng, n: [*rng.integers(2, size=(2, n)), rng.normal(size=n)],
    ),
    "a slope by city": world(
        lambda a, b, c: b * (2 * (a == "Oslo") - (a == "Lima")),
        lambda a, b, c: b * ((a == "Oslo") - 0.5 * (a == "Lima")),
        _cities,
    ),
    "a logarithm": world(
        lambda a, b, c: 2 * np.log(a), lambda a, b, c: 0.7 * np.log(a), first(_lognormal)
    ),
    "a root, with many zeros": world(
        lambda a, b, c: np.sqrt(a) + 2 * (a > 0),
        lambda a, b, c: 1.5 * (a > 0) - 0.8,
        first(lambda rng, n: _lognormal(rng, n) * (rng.random(n) < 0.6)),
    ),
    "a ratio": world(
        lambda a, b, c: 2 * a / b,
        lambda a, b, c: a / b - 1,
        uniform(3, 1, 4),
    ),
    "50 codes": world(lambda a, b, c: 2 * _CODES[a], lambda a, b, c: 0.6 * _CODES[a], _whole(50)),
    "24 hours": world(
        lambda a, b, c: 2 * np.sin(a * np.pi / 12) + (a == 12),
        lambda a, b, c: np.sin(a * np.pi / 12),
        _whole(24),
    ),
    "Friedman's function": world(
        lambda a, b, c, d: 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d,
        lambda a, b, c, d: 2 * np.sin(np.pi * a * b) - 1 + c - d,
        uniform(4, 0, 1),
    ),
    "a bent effect": world(
        lambda a, b, c: a + b, lambda a, b, c: 0.8 * a, effect=lambda a, b, c: a * a + (b > 0)
    ),
    "uneven, heavy noise": world(
        lambda a, b, c: a * a,
        lambda a, b, c: abs(a) - 0.8,
        noise=lambda rng, a, b, c: (0.5 + abs(b)) * rng.standard_t(4, len(a)),
    ),
    "few treated": world(lambda a, b, c: a * a + b, lambda a, b, c: 0.6 * abs(a) - 2.5),
    "a yes or no": world(
        lambda a, b, c: a * a - 1 + b, lambda a, b, c: 0.4 * (a * a - 1), binary=True
    ),
    "a yes or no, by a product": world(
        lambda a, b, c: 1.5 * a * b - 1, lambda a, b, c: 0.6 * a * b, binary=True
    ),
    "a threshold on a sum": world(
        lambda a, b, c: 2 * (a + b > 0.3), lambda a, b, c: 1.5 * (a + b > 0.3) - 0.7
    ),
    "a wave in a sum": world(
        lambda a, b, c: 2 * np.sin(a + b + c), lambda a, b, c: np.sin(a + b + c)
    ),
    "a wave in a product": world(
        lambda a, b, c: 2 * np.sin(a * b) + c, lambda a, b, c: np.sin(a * b)
    ),
    "a circle": world(
        lambda a, b, c: 2 * (a * a + b * b < 1.4), lambda a, b, c: 1.5 * (a * a + b * b < 1.4) - 0.7
    ),
    "ten faint squares": world(
        lambda *x: 0.15 * np.square(x).sum(axis=0),
        lambda *x: 0.12 * np.square(x).sum(axis=0) - 1.2,
        normal(10),
    ),
    "35 cells of two codes": world(
        lambda a, b: _CODES[7 * a + b],
        lambda a, b: 0.6 * _CODES[7 * a + b],
        lambda rng, n: [rng.integers(5, size=n), rng.integers(7, size=n)],
    ),
    "a sawtooth": alike(lambda a, b: 2 * (a % 1), 1, -1, uniform(2, 0, 4)),
    "a fast wave": alike(lambda a, b: np.sin(5 * a), 0.8, 0, uniform(2, -2, 2)),
    "opposite signs": alike(lambda a, b, c: 2 * ((a > 0) != (b > 0)), 0.8, -0.8),
    "a chessboard": alike(
        lambda a, b: 1.5 * np.sin(2 * a) * np.sin(2 * b), 0.9, 0, uniform(2, -2, 2)
    ),
    "weekend hours": alike(
        lambda day, hour: 1.5 * (day > 4) * np.cos(hour * np.pi / 12) + (hour > 17),
        0.7,
        -0.2,
        lambda rng, n: [rng.integers(7, size=n), rng.integers(24, size=n)],
    ),
    "three ridges": alike(
        lambda a, b, c, d: (
            2 * np.tanh(a - b + 0.5) + 1.5 * np.maximum(c + d, 0) - np.tanh(2 * a + d)
        ),
        0.45,
        -0.5,
        normal(4),
    ),
    "a tree": alike(lambda a, b, c: np.where(a > 0, 1 + 2 * (b > 0.5), -2 * (c < -0.4)), 0.5, -0.2),
    "the least of three": alike(lambda *x: 2 * np.min(x, axis=0), 0.5, 0.8),
    "two high ratings": alike(
        lambda a, b, c: 1.5 * (a > 3) * (b > 3) + (c == 3),
        0.8,
        -0.4,
        lambda rng, n: list(rng.integers(1, 6, (3, n))),
    ),
    "heavy tails": alike(
        lambda a, b: 2 * np.arctan(a) + np.sqrt(abs(b)),
        0.45,
        -0.3,
        lambda rng, n: list(rng.standard_t(3, (2, n))),
    ),
    "a survey, yes or no": alike(
        lambda age, income, children, sex, region: (
            1.2 * (age >= 65) + np.log(income) - 11.5 + 0.8 * sex * (children > 1)
        ),
        0.75,
        0.3,
        _people,
        binary=True,
    ),
    "Nie and Wager": world(
        lambda a, b, c, d, e: np.sin(np.pi * a * b) + 2 * (c - 0.5) ** 2 + d + e / 2,
        lambda a, b, c, d, e: logit(np.sin(np.pi * a * b).clip(0.1, 0.9)),
        uniform(5, 0, 1),
        effect=lambda a, b, c, d, e: (a + b) / 2,
    ),
    "Kang and Schafer": kang_schafer,
}


def program(frame, question="estimate ATE(t, y)"):
    confounders = ", ".join(name for name in frame if name not in ("t", "y"))
    return f"{{{confounders}}} -> {{t, y}}; t -> y\n{question}"


def _dosed(rng, n, curve):
    x, own, push, noise = rng.normal(size=(4, n))
    d = 0.5 * (x * x - 1) + push
    return pd.DataFrame({"x": x, "d": d, "y": curve(d) * (1 + 0.3 * own) + x * x + noise})


def _instrumented(rng, n):
    x, u, own, noise = rng.normal(size=(4, n))
    z = rng.random(n) < expit(abs(x) * 1.5 - 1)
    t = rng.random(n) < expit(3 * z - 1.5 + u)
    return pd.DataFrame({"x": x, "z": z * 1, "t": t * 1, "y": t * (1 + own) + x * x + u + noise})


def _mediated(rng, n, hidden=False):
    """m is normal, and t raises its mean from 0 to 1. So m^2 rises by 1, apart from x."""
    x, own, push, noise = rng.normal(size=(4, n))
    t = rng.random(n) < expit(abs(x) - 0.8)
    m = t + push
    y = m * m + x * x + (0 if hidden else t * (2 + own)) + noise
    return pd.DataFrame({"x": x, "t": t * 1, "m": m, "y": y})


def _asked(name, question):
    return WORLDS[name], program(WORLDS[name](np.random.default_rng(0), 5), question), 1.0


_DOSE, _MEDIATION = "x -> {d, y}; d -> y\nestimate ", "x -> {t, y}; t -> {m, y}; m -> y\nestimate "
_VIA = "estimate ATE(t, y) via "

BY_METHOD = {
    "ipw, a square": _asked("a square", _VIA + "ipw"),
    "ipw, an exponential": _asked("an exponential", _VIA + "ipw"),
    "regression, a wave": _asked("a wave", _VIA + "regression"),
    "matching, a product": _asked("a product", _VIA + "matching"),
    "Mahalanobis, a kink": _asked("a kink", _VIA + "matching with distance = mahalanobis"),
    "bands, a logarithm": _asked("a logarithm", _VIA + "stratification"),
    "ATT, a corner": _asked("a corner", "estimate ATT(t, y)"),
    "ATT, a tree": _asked("a tree", "estimate ATT(t, y)"),
    "ATO, a cube": _asked("a cube", "estimate ATO(t, y)"),
    "one more unit, a square": (partial(_dosed, curve=np.square), _DOSE + "ATE(d, y)", 1.0),
    "a dose, on a wave": (partial(_dosed, curve=np.sin), _DOSE + "E[y | do(d = 1)]", 1 + np.sin(1)),
    "two doses, on a plateau": (
        partial(_dosed, curve=np.tanh),
        _DOSE + "ATE(d, y) with treated = 1, control = -1",
        2 * np.tanh(1),
    ),
    "two doses, on a faint plateau": (
        partial(_dosed, curve=lambda d: np.tanh(d) / 2),
        _DOSE + "ATE(d, y) with treated = 1, control = -1",
        np.tanh(1),
    ),
    "a dose, at a kink": (
        partial(_dosed, curve=partial(np.minimum, 0.5)),
        _DOSE + "E[y | do(d = 0.5)]",
        1.5,
    ),
    "iv, a square": (_instrumented, "x -> {z, y}; z -> t -> y; t <-> y\n" + _VIA + "iv", 1.0),
    "frontdoor, a square": (
        partial(_mediated, hidden=True),
        "t -> m -> y; t <-> y\nestimate ATE(t, y)",
        1.0,
    ),
    "NDE, squares": (_mediated, _MEDIATION + "NDE(t, m, y)", 2.0),
    "NIE, squares": (_mediated, _MEDIATION + "NIE(t, m, y)", 1.0),
}
"""A function as in `WORLDS`, a program, and the truth."""

"""Worlds in which rows are lost, kept or laid out in a panel, each with a known answer.

`SCENARIOS` are for coverage. In `SOUND` nothing is wrong, so a refusal or repair is a false alarm.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

GRAPH = "x -> {t, y}; t -> y\n"
LOST = GRAPH + "bind lost = missing(y); {t, x} -> lost\n"
BY_MEDIATOR = GRAPH + "t -> m -> y; bind lost = missing(y); {t, m} -> lost\n"
ATE = "estimate ATE(t, y)"
PANEL = "t -> y; t <-> y\n"
DID = "estimate ATT(t, y) via did with unit = id, time = time"
WITHIN = "estimate ATE(t, y) via fixed_effects with unit = id, time = time"


def complete(rng, n=1000):
    """The effect is 1 + x, of which 1 on average goes through m."""
    x, w = rng.normal(size=(2, n))
    t = 1 * (rng.random(n) < expit(0.5 * x))
    m = t + rng.normal(size=n)
    y = x + w + m + t * x + rng.normal(size=n)
    return pd.DataFrame({"x": x, "w": w, "t": t, "m": m, "y": y})


def blanked(name, chance, n=1000):
    def draw(rng):
        frame = complete(rng, n)
        return frame.assign(**{name: frame[name].mask(rng.random(n) < chance(frame))})

    return draw


by_x = blanked("y", lambda d: expit(0.7 * d.x + 0.5 * d.t - 1.3))
by_m = blanked("y", lambda d: expit(0.7 * d.m - 0.3 * d.t - 1.3))
by_curve = blanked("y", lambda d: 0.1 + 0.5 * (np.abs(d.m - 0.5) > 1) * d.t, 2000)


def dose(rng, n=1000):
    x = rng.normal(size=n)
    t = 0.5 * x + rng.normal(size=n)
    m = t + rng.normal(size=n)
    y = np.where(rng.random(n) < expit(0.5 * m - 1.3), np.nan, x + m + rng.normal(size=n))
    return pd.DataFrame({"x": x, "t": t, "m": m, "y": y})


def new_users(rng, n=1500):
    """The 20% who have no past gain 3, and the others 0.5."""
    t, past = rng.integers(2, size=n), rng.normal(size=n)
    new = rng.random(n) < 0.2
    y = past + t * np.where(new, 3, 0.5) + rng.normal(size=n)
    return pd.DataFrame({"t": t, "y0": np.where(new, np.nan, past), "y": y})


def panel(rng, units=150, periods=6, starts=(3, 99), trend=None, growth=0.0, kept=1.0):
    """Units with a high x start early. `trend` is what x adds in each period."""
    x, time = rng.normal(size=(units, 1)), np.arange(periods)
    rank = expit(x + 1.5 * rng.logistic(size=(units, 1)))
    start = np.array(starts)[((1 - rank) * len(starts)).astype(int)]
    t = time >= start
    effect = 1 + growth * (time - start) + 0.5 * rng.normal(size=(units, 1))
    noise = 0.5 * rng.normal(size=(units, periods)).cumsum(axis=1)
    y = x + 0.3 * time + t * effect + noise + (trend(x) * time if trend else 0)
    columns = {"id": np.arange(units)[:, None], "time": time, "x": x, "t": 1 * t, "y": y}
    frame = pd.DataFrame({k: np.broadcast_to(v, y.shape).ravel() for k, v in columns.items()})
    return frame[(frame.time == 0) | (rng.random(len(frame)) < kept)]


def lingering(rng):
    """The treatment stops after two periods, and its effect does not."""
    frame = panel(rng, periods=8, starts=(2, 4, 99))
    return frame.assign(t=frame.t * (frame.groupby("id").t.cumsum() <= 2))


def switching(rng):
    frame = panel(rng, starts=(99,))
    t = (frame.time > 0) * rng.integers(2, size=len(frame))
    return frame.assign(t=t, y=frame.y + t)


def two_treated(rng):
    frame = panel(rng, 30, 8, (99,))
    t = 1 * (frame.id < 2) * (frame.time > 3)
    return frame.assign(t=t, y=frame.y + t)


def bent_keep(rng, n=2000):
    """Who is kept and who is treated both bend in x, and have nothing else in common."""
    x = rng.normal(size=n)
    t = 1 * (rng.random(n) < expit(np.abs(x) * 1.5 - 1))
    y = x + t + rng.normal(size=n)
    return pd.DataFrame({"x": x, "t": t, "y": y, "k": np.abs(x) + rng.normal(size=n) / 2})


def small_arm(rng, n=600):
    t = 1 * (rng.random(n) < 0.04)
    return pd.DataFrame({"t": t, "y": np.where(rng.random(n) < 0.025, np.nan, rng.normal(t))})


SCENARIOS = {
    **{
        f"lost outcomes, {method}": (by_x, f"{LOST}{ATE} via {method}", 1.0)
        for method in ("aipw", "ipw", "regression", "stratification")
    },
    "lost by a mediator": (by_m, BY_MEDIATOR + ATE, 1.0),
    "lost by a mediator, ipw": (by_m, BY_MEDIATOR + ATE + " via ipw", 1.0),
    "lost by a bend in one arm": (by_curve, BY_MEDIATOR + ATE, 1.0),
    "lost by a mediator, a dose": (dose, BY_MEDIATOR + ATE, 1.0),
    "lost, with a silent graph": (
        blanked("y", lambda d: 0.8 * expit(2.5 * d.x - 5), 20_000),
        GRAPH + ATE,
        1.0,
    ),
    "blanks, for precision": (new_users, "{t, y0} -> y\n" + ATE, 1.0),
    "blanks, cuped": (new_users, f"t -> y\n{ATE} via cuped with before = y0", 1.0),
    "blanks that follow the arm": (
        blanked("w", lambda d: 0.6 * d.t * (d.y < 1)),
        GRAPH + "w -> y\n" + ATE,
        1.0,
    ),
    "did, trends by a covariate": (lambda r: panel(r, trend=lambda x: 0.3 * x), GRAPH + DID, 1.0),
    "did, trends by a curve": (
        lambda r: panel(r, 600, trend=lambda x: 0.3 * np.maximum(x, 0) ** 2),
        GRAPH + DID,
        1.0,
    ),
    "did, 2 of 30 units treated": (two_treated, PANEL + DID, 1.0),
    "did, an effect that lingers": (lingering, PANEL + DID, 1.0),
    "fixed_effects, trends by a covariate": (
        lambda r: panel(r, trend=lambda x: 0.3 * x),
        GRAPH + WITHIN,
        1.0,
    ),
}

SOUND = {
    "4% of outcomes lost at random": (blanked("y", lambda d: 0.04, 5000), GRAPH + ATE, "Complete"),
    "2.5% lost, with an arm of 24": (small_arm, "t -> y\n" + ATE, None),
    "blanks that follow a confounder": (
        blanked("w", lambda d: expit(d.x - 1)),
        GRAPH + "w -> y\n" + ATE,
        "is left out",
    ),
    "keep, unrelated to the arms": (complete, GRAPH + "keep w > 0\n" + ATE, None),
    "keep, by a bend in a confounder": (bent_keep, GRAPH + "keep k > 0.6\n" + ATE, None),
    "earlier trends, 150 units": (panel, PANEL + DID, None),
    "earlier trends, 16 units": (lambda r: panel(r, 16, 10, (6, 99)), PANEL + DID, None),
    "earlier trends, given a covariate": (
        lambda r: panel(r, trend=lambda x: 0.3 * x),
        GRAPH + DID,
        None,
    ),
    "earlier trends, 2 units treated": (two_treated, PANEL + DID, None),
    "earlier trends, with rows missing": (
        lambda r: panel(r, 80, starts=(2, 4, 99), kept=0.8),
        PANEL + DID,
        None,
    ),
    "a treatment that goes on and off": (switching, PANEL + DID, "lingers"),
    "staggered starts, 150 units": (lambda r: panel(r, starts=(2, 4, 99)), PANEL + WITHIN, None),
    "staggered starts, 24 units": (lambda r: panel(r, 24, starts=(2, 4, 99)), PANEL + WITHIN, None),
    "one start, with rows missing": (lambda r: panel(r, kept=0.8), PANEL + WITHIN, None),
    "one trend for all": (panel, GRAPH + WITHIN, "Own trends"),
}
"""The last item is what a report says only after a repair."""

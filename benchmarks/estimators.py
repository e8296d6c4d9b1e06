"""Estimates from text, against statsmodels, linearmodels and DoubleML.

Each of our timings starts from a frame and a new interpreter, and includes the standard error.
`ipw`, `aipw` and `iv` fit the peers' straight lines, unless the job says otherwise.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import race
from causalang import Interpreter

EXAMPLES = Path(__file__).parent.parent / "examples"
COVARIATES = [f"x{i}" for i in range(10)]
GRAPH = f"{{{', '.join(COVARIATES)}}} -> {{t, y}}; t -> y; z -> t\n"

NHEFS_SCRIPT = """
import numpy as np, pandas as pd, statsmodels.formula.api as smf
d = pd.read_csv("nhefs.csv").dropna(subset="wt82_71")
p = smf.logit("qsmk ~ sex + race + C(education) + C(exercise) + C(active) + age + I(age**2)"
    " + smokeintensity + I(smokeintensity**2) + smokeyrs + I(smokeyrs**2) + wt71 + I(wt71**2)",
    d).fit(disp=0).predict()
fit = smf.wls("wt82_71 ~ qsmk", d, weights=np.where(d.qsmk, 1 / p, 1 / (1 - p))).fit(cov_type="HC1")
print(fit.params, fit.bse)
"""


def world(size):
    rng = np.random.default_rng(size)
    x, z = rng.normal(size=(size, len(COVARIATES))), rng.normal(size=size)
    t = rng.random(size) < 1 / (1 + np.exp(-0.2 * x.sum(axis=1) - z))
    y = t * (2 + x[:, 0]) + x.sum(axis=1) + rng.normal(size=size)
    group = rng.integers(100, size=size)
    return pd.DataFrame(dict(zip(COVARIATES, x.T, strict=True), z=z, t=t * 1.0, y=y, group=group))


def ours(frame, question, times=1):
    return lambda: [Interpreter(data=frame).query(GRAPH + question) for _ in range(times)]


def logit(frame, times=1):
    from statsmodels.api import Logit, add_constant

    return lambda: [
        Logit(frame.t, add_constant(frame[COVARIATES])).fit(disp=0) for _ in range(times)
    ]


def double_ml(frame):
    from doubleml import DoubleMLData, DoubleMLIRM
    from sklearn.linear_model import LinearRegression, LogisticRegression

    def run():
        data = DoubleMLData(frame, "y", "t", COVARIATES)
        DoubleMLIRM(data, LinearRegression(), LogisticRegression()).fit()

    return run


def two_stage(frame):
    from linearmodels import IV2SLS

    return lambda: (
        IV2SLS(frame.y, frame[COVARIATES].assign(one=1), frame.t, frame.z).fit().std_errors
    )


def clustered(frame):
    from statsmodels.api import OLS, add_constant

    groups = {"groups": frame.group}
    return lambda: OLS(frame.y, add_constant(frame.t)).fit(cov_type="cluster", cov_kwds=groups).bse


def command(*arguments):
    return lambda: subprocess.run(
        [sys.executable, *arguments], cwd=EXAMPLES, check=True, capture_output=True
    )


def comparisons():
    yield race(
        "The NHEFS example, start to finish",
        "a statsmodels script",
        command("-m", "causalang", "run", "nhefs.causal"),
        command("-c", NHEFS_SCRIPT),
        target=2,
    )
    choosing = "estimate ATE(t, y) via ipw"
    ipw, aipw = (f"estimate ATE(t, y) via {method} with terms = {{}}" for method in ("ipw", "aipw"))
    small, large = world(500), world(1_000_000)
    peer = "statsmodels' Logit alone"
    yield race("ipw, 500 rows, 100 times", peer, ours(small, ipw, 100), logit(small, 100))
    yield race("ipw, 1,000,000 rows", peer, ours(large, ipw), logit(large), target=4)
    yield race("ipw choosing its terms, the same", peer, ours(large, choosing), logit(large), 2, 1)
    peer = "DoubleML, linear learners"
    yield race("aipw, 500 rows", peer, ours(small, aipw), double_ml(small), target=5)
    yield race("aipw, 1,000,000 rows", peer, ours(large, aipw), double_ml(large), 5, rounds=1)
    given = f"estimate ATE(t, y) via iv with instrument = z, adjust = {{{', '.join(COVARIATES)}}}"
    lines, peer = ours(large, given + ", terms = {}"), "linearmodels"
    yield race("iv, 1,000,000 rows", peer, lines, two_stage(large), 2, 2)
    yield race(
        "iv choosing its terms, the same", peer, ours(large, given), two_stage(large), rounds=1
    )
    raw = "estimate ATE(t, y) via difference with check = false, cluster = group"
    yield race(
        "clustered difference, 1,000,000 rows",
        "statsmodels' OLS",
        ours(large, raw),
        clustered(large),
        2,
    )

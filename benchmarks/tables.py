"""Reading tables, and estimates on more rows than are held in memory.

Each job is a whole process, from its start to its answer. Ours must stay under `MEMORY_TARGET`.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import IN_PROCESSOR_TIME, Comparison

FILES = 20
ROWS_IN_A_FILE = 1_000_000
MEMORY_TARGET = 500e6
GRAPH = "{a, b, c} -> {t, y}\nt -> y\ncoin -> y\n"

PANDAS_IPW = """
import numpy as np, pandas as pd, statsmodels.api as sm
d = pd.read_parquet("logs", columns=["t", "y", "a", "b", "c"])
p = sm.Logit(d.t, sm.add_constant(d[["a", "b", "c"]])).fit(disp=0).predict()
print(np.average(d.y, weights=d.t / p) - np.average(d.y, weights=(1 - d.t) / (1 - p)))
"""
PANDAS_DIFFERENCE = """
import pandas as pd
arms = pd.read_{}.groupby("coin").y.agg(["mean", "var", "size"])
print(arms["mean"][1] - arms["mean"][0])
"""
DUCKDB_DIFFERENCE = """
import duckdb
query = "select avg(y), var_samp(y), count(*) from 'logs/*.parquet' group by coin order by coin"
control, treated = duckdb.sql(query).fetchall()
print(treated[0] - control[0])
"""


# A child's peak memory starts from its parent's, so a small process stands between.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, peak)
"""


def logs(rows, seed):
    random = np.random.default_rng(seed)
    a, b, c = random.normal(size=(3, rows))
    t = (random.random(rows) < 1 / (1 + np.exp(-0.5 * a + 0.3 * b))).astype(int)
    coin = random.integers(0, 2, rows)
    y = 2 * t + a + b - c + 0.1 * coin + random.normal(size=rows)
    return pa.table({"t": t, "y": y, "a": a, "b": b, "c": c, "coin": coin})


def measured(folder, *arguments):
    """The seconds, the peak memory in bytes and the output of a Python process."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    command = [sys.executable, "-c", LAUNCHER, sys.executable, *arguments]
    *_, output, usage = subprocess.check_output(command, cwd=folder, env=environment).splitlines()
    elapsed, worked, peak = map(float, usage.split())
    return worked if IN_PROCESSOR_TIME else elapsed, peak, json.loads(output)


def against(folder, job, data, question, peers, rounds=1):
    (folder / "job.causal").write_text(f'{GRAPH}data "{data}"\n{question}\n')
    command = ("-m", "causalang", "run", "job.causal", "--json")
    ours, peak, answer = min(
        (measured(folder, *command) for _ in range(rounds)), key=lambda run: run[0]
    )
    assert peak < MEMORY_TARGET, f"{job} took {peak / 1e6:.0f} MB"
    for peer, script in peers.items():
        theirs, their_peak, value = min(measured(folder, "-c", script) for _ in range(rounds))
        assert math.isclose(answer["value"], value, rel_tol=1e-6), (job, answer, value)
        yield Comparison(
            f"{job} ({peak / 1e6:,.0f} MB)", f"{peer} ({their_peak / 1e6:,.0f} MB)", ours, theirs
        )


def comparisons():
    difference = "estimate ATE(coin, y) via difference"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for rows in (2000, ROWS_IN_A_FILE):
            pyarrow.csv.write_csv(logs(rows, 0), folder / "one.csv")
            peers = {"pandas": PANDAS_DIFFERENCE.format('csv("one.csv")')}
            yield from against(
                folder, f"A difference, CSV of {rows:,} rows", "one.csv", difference, peers, 3
            )
        (folder / "logs").mkdir()
        for number in range(FILES):
            pyarrow.parquet.write_table(
                logs(ROWS_IN_A_FILE, number), folder / f"logs/{number}.parquet"
            )
        size, data = f"Parquet of {FILES * ROWS_IN_A_FILE:,} rows", "logs/*.parquet"
        peers = {
            "pandas": PANDAS_DIFFERENCE.format('parquet("logs", columns=["coin", "y"])'),
            "DuckDB": DUCKDB_DIFFERENCE,
        }
        yield from against(folder, f"A difference, {size}", data, difference, peers)
        peers = {"pandas and statsmodels, with no error": PANDAS_IPW}
        yield from against(
            folder,
            f"IPW, {size}",
            data,
            "estimate ATE(t, y) via ipw with adjust = {a, b, c}",
            peers,
        )

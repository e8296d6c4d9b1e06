"""Each row of a table of estimates must be the answer to that subgroup's own question."""

import numpy as np
import pandas as pd
import pytest

from causalang import CausalError, Interpreter
from causalang.data import block
from causalang.data.streaming import StreamedTable
from causalang.estimation import subgroups
from causalang.stats.codes import Runs

GRAPH = "x -> {t, y}; {coin, rare, dose, t, g, town, code, half} -> {y, spend, won, flat, far}\n"


def world(size=3000, blanks=0.0):
    rng = np.random.default_rng(size)
    g, x = rng.integers(3, 15, size), rng.normal(size=size)
    frame = pd.DataFrame(
        {
            "g": g,
            "x": x,
            "town": rng.choice([*"abc"], size),
            "code": rng.choice([-7, 2, 40, 10**6], size),
            "half": rng.choice([0.5, 1.5, 4.25], size),
            "coin": rng.integers(2, size=size),
            "rare": 1 * (rng.random(size) < 0.15),
            "dose": rng.choice(["low", "mid", "top"], size),
            "t": 1 * (x + rng.logistic(size=size) > 0),
            "y": x + rng.normal(size=size),
            "spend": rng.lognormal(0, 2, size),
            "won": 1.0 * (rng.random(size) < 0.004 * (g - 3)),
            "flat": np.where(g < 6, 0.1, np.where(g < 9, rng.integers(2, size=size), x)),
            "far": 1e9 * (g % 2) + rng.normal(size=size),
            "school": rng.integers(40, size=size),
            "n": rng.integers(1, 5, size),
        }
    )
    for name in ("g", "x", "town", "half", "y", "coin", "won") if blanks else ():
        frame[name] = frame[name].mask(rng.random(size) < blanks)
    return frame


QUESTIONS = [
    ("E[y | {}]", "g"),
    ("E[y | x > 0, {}]", "town half"),
    ("E[spend | {}]", "code"),
    ("E[flat | {}]", "g"),
    ("E[far | {}]", "g"),
    ("P(won = 1 | {})", "g"),
    ("Var(y | {})", "g"),
    ("E[y | {}] with cluster = school", "g"),
    ("ATE(coin, y | {}) via difference", "g town"),
    ("ATE(coin, far | {}) via difference", "g"),
    ("ATE(coin, flat | {}) via difference", "g"),
    ("ATE(rare, spend | {}) via difference", "g"),
    ("ATE(rare, won | {}) via difference", "g"),
    ('ATE(dose, y | {}) via difference with treated = "top", control = "low"', "half"),
    ("E[spend | do(rare = 1), {}] via difference", "g"),
    ("ATE(coin, y | {}) via difference with cluster = school", "g"),
    ("ATE(coin, spend | {}) via ipw with adjust = {{}}", "g"),
    ("ATE(t, y | {}) via regression with terms = {{}}, adjust = {{x}}", "g"),
]


def check(model, question, names):
    rows = model.query("estimate " + question.format(", ".join(names))).value
    assert len(rows) > 2
    for row in rows:
        condition = ", ".join(f"{name} = {row[name]!r}".replace("'", '"') for name in names)
        alone = model.query("estimate " + question.format(condition))
        expected = [alone.value, alone.se, alone.p, alone.n, *alone.ci]
        found = [row["value"], row["se"], row["p"], row["n"], *row["ci"]]
        found, expected = np.array([found, expected], float)  # an unknown error is NaN
        np.testing.assert_allclose(found, expected, 1e-5 if "far" in question else 1e-9, 1e-12)


@pytest.mark.parametrize(("question", "by"), QUESTIONS)
@pytest.mark.parametrize("storage", ["frame", "blanks", "counts"])
def test_each_row_is_its_own_estimate(question, by, storage, monkeypatch, tmp_path):
    monkeypatch.setattr(block, "BLOCK_ROWS", 700)
    world(blanks=0.004 * (storage == "blanks")).to_parquet(tmp_path / "rows.parquet")
    model = Interpreter()
    model.run(
        f'{GRAPH}data "{tmp_path.as_posix()}/rows.parquet"'
        + " with counts = n" * (storage == "counts")
    )
    check(model, question, by.split())


def test_the_census_of_each_cell_is_that_of_its_rows(monkeypatch):
    monkeypatch.setattr(block, "BLOCK_ROWS", 100)
    shared, seen = subgroups.Subgroups.sample, []

    def compared(self, cell, reader, needs_rows):
        sample, plain = shared(self, cell, reader, False), shared(self, cell, reader, True)
        assert type(sample) is not type(plain)
        assert sample.census[:6] == plain.census[:6]
        ours, theirs = (sorted(s.census.outcome_values) for s in (sample, plain))
        assert (ours[0], ours[-1], min(len(ours), 3)) == (
            theirs[0],
            theirs[-1],
            min(len(theirs), 3),
        )
        seen.append(sample.census.undecided)
        return sample

    monkeypatch.setattr(subgroups.Subgroups, "sample", compared)
    frame = world(blanks=0.1)
    frame.loc[frame.won.eq(0).idxmax(), "won"] = 1e-13  # a third value, which moves no sum
    model = Interpreter(data=frame)
    model.run(GRAPH)
    for quantity in (
        "E[won | x > 0, town, half]",
        "ATE(coin, y | g, town) via difference",
        "E[flat | g]",
    ):
        model.query(f"estimate {quantity} with missing = drop")
    assert len(seen) == 9 + 36 + 12 and min(seen) > 0


def test_a_row_with_no_value_is_named_with_its_cell():
    frame = world()
    frame.loc[frame.g.eq(7).idxmax(), "spend"] = 0
    with pytest.raises(CausalError, match="for g = 7"):
        Interpreter(data=frame).query(GRAPH + "estimate E[log(spend) | g]")


def test_files_are_read_no_more_often_for_more_subgroups(tmp_path, monkeypatch):
    frame, passes, plain = world(), [], StreamedTable._sum
    for number, part in enumerate((frame[:1000], frame[1000:])):
        part.to_parquet(tmp_path / f"{number}.parquet")
    monkeypatch.setattr(subgroups, "MOST_SORTED", 10)
    monkeypatch.setattr(StreamedTable, "_sum", lambda *given: passes.append(1) or plain(*given))
    model = Interpreter()
    model.run(f'{GRAPH}data "{tmp_path.as_posix()}/*.parquet"')
    rows = model.query("estimate ATE(rare, spend | g) via difference").value
    means = frame.groupby(["rare", "g"]).spend.mean()
    assert [row["value"] for row in rows] == pytest.approx(list(means[1] - means[0]))
    assert len(passes) < len(rows) / 2


def test_subgroups_of_several_files_are_those_of_pandas(tmp_path):
    rng = np.random.default_rng(0)
    towns = rng.choice([*"abcdefghij", None], 3000, p=[0.099] * 10 + [0.01])
    frame = pd.DataFrame(
        {"town": towns, "t": rng.integers(2, size=3000), "y": rng.normal(size=3000)}
    )
    frame[:1000].to_csv(tmp_path / "1.csv", index=False)
    frame[1000:].to_csv(tmp_path / "2.csv", index=False)
    model = Interpreter()
    model.run(f'{{t, town}} -> y\ndata "{tmp_path.as_posix()}/*.csv"')
    rows = model.query("estimate ATE(t, y | town) via difference").value
    means = frame.groupby(["t", "town"]).y.mean()
    expected = (means[1] - means[0]).to_dict()
    assert {row["town"]: row["value"] for row in rows} == pytest.approx(expected)


@pytest.mark.parametrize(("height", "count"), [(0, 3), (1, 1), (4096, 70), (70_000, 90_000)])
def test_runs_are_those_of_a_stable_sort(height, count):
    rng = np.random.default_rng(height)
    codes, values = rng.integers(count, size=height, dtype=np.int32), rng.normal(size=height)
    runs = Runs.of(codes, count)
    np.testing.assert_array_equal(runs.order, codes.argsort(kind="stable"))
    totals = runs.reduce(np.add, values[runs.order])
    np.testing.assert_allclose(totals, np.bincount(codes, values, count), atol=1e-12)

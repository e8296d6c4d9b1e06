"""Draws that are made together, from a fit nearby, or from rows on disk, against plain ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from causalang import CausalError, Interpreter
from causalang.data import block
from causalang.estimation import bootstrap, inference, standard_order
from causalang.stats.bootstrap import Resampling

GRAPH = "{x, town} -> {t, y}; {t, coin} -> y\n"


def world(size=600):
    rng = np.random.default_rng(size)
    x, coin = rng.normal(size=size).round(1), rng.integers(2, size=size)
    t = 1 * (x + rng.logistic(size=size) > 0)
    y = (20 + x + t + coin + rng.normal(size=size)).round(1)
    return pd.DataFrame(
        {
            "x": x,
            "t": t,
            "coin": coin,
            "y": np.where(rng.random(size) < 0.02, np.nan, y),
            "town": rng.choice([*"abc"], size),
            "school": rng.integers(40, size=size),
            "n": rng.choice([1, 2, 7, 50], size),
            "w": rng.uniform(0.5, 3, size),
        }
    )


@pytest.fixture
def drawn(monkeypatch):
    """The values of the draws of a question."""
    found = []
    monkeypatch.setattr(
        inference, "draws_of", lambda *given: found.append(bootstrap.draws_of(*given)) or found[-1]
    )

    def ask(program, data=None):
        Interpreter(data=data).query(GRAPH + program)
        return found.pop()[0]

    return ask


def saved(frame, folder, files=1):
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), files)):
        frame.iloc[rows].to_parquet(folder / f"{number}.parquet")
    return f'data "{folder.as_posix()}/*.parquet"'


@pytest.mark.parametrize("units", [1, 2, 9, 32, 33, 500, 10**9])
def test_counts_are_poisson(units):
    counts = np.array([1.0, units] * 50)
    draws = Resampling(3, range(4000)).row_sums(np.eye(100), counts, (1, 0))
    for mean, own in ((1, draws[:, ::2]), (units, draws[:, 1::2])):
        values, below = np.unique(own, return_counts=True)
        assert np.abs(below.cumsum() / own.size - stats.poisson.cdf(values, mean)).max() < 0.005
        assert own.var() == pytest.approx(mean, rel=0.015)
    assert np.abs(np.corrcoef(draws.T) - np.eye(100)).max() < 0.08


@pytest.mark.parametrize("storage", ["", " with counts = n", " with weights = w"])
@pytest.mark.parametrize("cluster", ["{}", "school"])
@pytest.mark.parametrize(
    "quantity",
    ["ATE(coin, y | x > 0) via difference", "P(y > 21)", "E[y | coin = 1] / E[y | coin = 0]"],
)
def test_draws_made_together_are_those_made_singly(
    quantity, cluster, storage, drawn, monkeypatch, tmp_path
):
    monkeypatch.setattr(block, "BLOCK_ROWS", 250)
    program = f"{saved(world(), tmp_path)}{storage}\nestimate {quantity}"
    program += f" with bootstrap = 25, cluster = {cluster}, missing = drop"
    with monkeypatch.context() as patch:
        patch.setattr(bootstrap, "_draw", lambda *_: pytest.fail("a draw was made singly"))
        together = drawn(program)
    monkeypatch.setattr(inference.Inference, "plain_means", None)
    assert together == pytest.approx(drawn(program), rel=1e-10) and np.std(together) > 0


def test_draws_that_empty_an_arm_are_counted():
    frame = pd.DataFrame({"t": [0, 0, 0, 1, 1], "y": [1.0, 2, 4, 7, 9.5]})
    with pytest.raises(CausalError, match="draws gave no answer"):
        Interpreter(data=frame).query("t -> y; estimate ATE(t, y) with bootstrap = 100")


@pytest.mark.parametrize("method", ["ipw", "aipw"])
def test_a_start_from_the_first_draw_hardly_moves_a_draw(method, drawn, monkeypatch):
    frame = world().dropna().eval("y = 1 * (y > 21)")
    frame.loc[frame.index[:4], ["town", "t"]] = [["d", 0], ["d", 1]] * 2  # which some draws lack
    program = f"estimate ATE(t, y) via {method} with bootstrap = 60, terms = {{}}, check = false"
    warm, only = drawn(program, frame), Resampling.only
    monkeypatch.setattr(Resampling, "only", lambda self, n: self.starts.clear() or only(self, n))
    assert warm == pytest.approx(drawn(program, frame), abs=np.std(warm) / 100)


@pytest.mark.parametrize("cluster", ["{}", "school"])
@pytest.mark.parametrize("quantity", ["ATE(coin, y) via difference", "ATE(t, y) via ipw"])
@pytest.mark.parametrize("digits", [1, -1])  # with few, most rows have many equals
def test_a_table_too_large_to_sort_is_drawn_alike_in_any_order(
    quantity, cluster, digits, drawn, monkeypatch, tmp_path
):
    monkeypatch.setattr(standard_order, "MOST_SORTED", 100)
    monkeypatch.setattr(standard_order, "_HEAP", 150)
    frame = world().eval("y = 3 * y").round({"y": digits, "x": max(digits, 0)})
    other = frame.sample(frac=1, random_state=1).eval("school = (school * 7) % 40 + 0.5")
    question = f"\nestimate {quantity} with cluster = {cluster}, missing = drop"
    question += ", terms = {}" * ("ipw" in quantity)
    draws = 20 if "ipw" in quantity else 2000
    program = f"{question}, bootstrap = {draws}"
    values = drawn(saved(frame, tmp_path / "a", 2) + program)
    assert values == pytest.approx(drawn(saved(other, tmp_path / "b", 3) + program), abs=1e-7)
    assert values == pytest.approx(drawn(program, other), abs=1e-7)
    plain = Interpreter(data=frame).query(GRAPH + question)
    assert np.std(values) == pytest.approx(plain.se, rel=3.5 / np.sqrt(draws))
    assert np.mean(values) == pytest.approx(plain.value, abs=4 * plain.se / np.sqrt(draws))
